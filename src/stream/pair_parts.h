/* What a pair's cut makes of its volume and its rays. */
#pragma once

#include "stream/pair_flow.h"

enum { TL_COPIED_TOGETHER = 32 }; /* kernels copy their input in up to this many slices or rows at once */

/* Layers of the volume, and the rays that go with them. It has no rows if none of them meets those layers. */
typedef struct tl_pair_part {
    int64_t first, layers;
    tl_scan_window rays;
    int64_t first_slice, slices; /* of a wall: all, or those that its band sees */
} tl_pair_part;

static inline int64_t tl_count_pair_slabs(const tl_pair_job *job)
{
    return tl_ceil_div(job->grid->size[job->cut.axis], job->cut.layers);
}

/* An output is made in one turn, and is the sum of its terms. */
int64_t tl_count_pair_outputs(const tl_pair_job *job);
tl_pair_part tl_pair_output(const tl_pair_job *job, int64_t index);
int64_t tl_count_pair_terms(const tl_pair_job *job, const tl_pair_part *output);
tl_pair_part tl_pair_term(const tl_pair_job *job, const tl_pair_part *output, int64_t index);

/* Where a part lies in the volume, whose frames are its slices. */
tl_scan_window tl_pair_voxels(const tl_pair_job *job, const tl_pair_part *part);

/* The rows of all views that one of the volume's slabs needs. */
int64_t tl_pair_slab_rows(const tl_pair_job *job, int64_t slab);
