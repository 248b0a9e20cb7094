/* Tells whether two runs are of the same job. */
#pragma once

#include "stream/slabs.h"
#include <tomolith/volume_file.h>

typedef struct tl_fingerprint {
    uint64_t inputs;  /* each file's name, length and time of change, and a few of their rows */
    uint64_t options; /* the version, and all that decides the values; not the devices or the memory */
} tl_fingerprint;

/* Before the file's window is settled. */
tl_status tl_take_fingerprint(const tl_slab_job *job, const tl_volume_file_options *file,
                              tl_fingerprint *print, tl_error *error);
