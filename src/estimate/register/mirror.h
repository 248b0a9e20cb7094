/* An array on the host, and the same on the context's device. For a CPU the two are one. */
#pragma once

#include "backend/buffer.h"

/* It starts zeroed. */
typedef struct tl_mirror {
    tl_array host, device;
    tl_buffer buffer;
} tl_mirror;

/* Makes room on the device for `host`, which is contiguous and stays the caller's. */
tl_status tl_mirror_hold(tl_context *context, tl_mirror *mirror, tl_array host, tl_error *error);

/* The same, and copies it there. */
tl_status tl_mirror_upload(tl_context *context, tl_mirror *mirror, tl_array host, tl_error *error);

/* Waits for the device's kernels. */
tl_status tl_mirror_download(tl_context *context, const tl_mirror *mirror, tl_error *error);
void tl_mirror_free(tl_context *context, tl_mirror *mirror);
