/* Slices side by side on one grey scale, each under a number. */
#pragma once

#include "core/status.h"
#include <tomolith/array.h>

typedef struct tl_sheet_picture {
    tl_array slice; /* contiguous floats on the host */
    double voxel, label;
} tl_sheet_picture;

/* Fails if that many slices of this size would make too large a picture. */
tl_status tl_check_contact_sheet(int64_t count, int64_t columns, int64_t rows, tl_error *error);

tl_status tl_write_contact_sheet(const char *path, const tl_sheet_picture *pictures, int64_t count,
                                 bool overwrite, tl_error *error);
