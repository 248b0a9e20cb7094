/* Sets the voxels outside a cylinder to zero. */
#pragma once

#include "backend/backend.h"

typedef struct tl_masking {
    float *volume; /* contiguous, in device memory */
    int64_t size[3];
    tl_affine placement; /* from a voxel's index to a frame whose z is the cylinder's axis */
    double radius;
    tl_range heights;
} tl_masking;

TL_INLINE void tl_mask_voxel(const tl_masking *job, int64_t line, int64_t x)
{
    const int64_t y = line % job->size[1], z = line / job->size[1];
    double at[3];
    for (int i = 0; i < 3; i++)
        at[i] = tl_linear_form(job->placement.rows[i], (double)x, (double)y, (double)z);
    if (at[0] * at[0] + at[1] * at[1] > job->radius * job->radius || at[2] < job->heights.low ||
        at[2] > job->heights.high)
        job->volume[line * job->size[0] + x] = 0;
}
