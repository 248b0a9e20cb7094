/* The boxes of an image that parts of a resampling read. All regions count voxels. */
#pragma once

#include "stream/resample_stage.h"

/* Without any displacement. */
tl_region tl_box_for(const tl_resampling *self, tl_region part);

/* What the box and the sampler take. */
int64_t tl_sampling_bytes(const tl_resampling *self, const tl_region *tile, const tl_region *source);

tl_status tl_read_box(const tl_resampling *self, const tl_region *source, const tl_array *into,
                      tl_error *error);

typedef struct tl_box_list {
    tl_region *parts, *boxes; /* each for free() */
    int64_t count;
} tl_box_list;

/* Adds to the list. `vectors` has the displacements from `first_slice` of the output on, or no data. */
tl_status tl_list_boxes(const tl_resampling *self, tl_region part, const tl_array *vectors,
                        int64_t first_slice, tl_box_list *list, tl_error *error);
