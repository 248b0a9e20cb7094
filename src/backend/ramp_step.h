/* The dual step of the primal-dual solver, for the host and the GPU alike:
 *
 *   duals += (1 / w + C)^-1 (residuals - duals) / w
 *
 * C stands for the inverse of a ramp filter along each row. It is `flat` times the identity, plus `ramp`
 * between any two pixels for each block of 2, 4, 8, ... pixels that holds both. So a sweep up that tree and
 * one down it solve the system exactly, for any weights, which no convolution could. */
#pragma once

#include "core/numbers.h"

/* A longer row is cut into spans, each with a tree of its own. */
enum { TL_LONGEST_SPAN = 1024 };

typedef struct tl_ramp_call {
    int64_t views, rows, columns;
    float *duals;
    const float *residuals; /* times the weights */
    const float *weights;   /* or NULL */
    float flat, ramp;
    const double *caution; /* C is multiplied by 1 plus this */
} tl_ramp_call;

/* Node 1 is the root, and node i has the children 2 i and 2 i + 1. */
typedef struct tl_ramp_tree {
    float weights[2 * TL_LONGEST_SPAN], sums[2 * TL_LONGEST_SPAN];
} tl_ramp_tree;

TL_INLINE int64_t tl_spans_in_row(const tl_ramp_call *call)
{
    return tl_ceil_div(call->columns, TL_LONGEST_SPAN);
}

TL_INLINE void tl_meet_lanes(void)
{
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
}

/* `lanes` threads of a GPU share a span. On the host there is one. */
TL_INLINE void tl_ramp_span(const tl_ramp_call *call, int64_t span, tl_ramp_tree *tree, int lane, int lanes)
{
    const int64_t spans = tl_spans_in_row(call), line = span / spans,
                  column = span % spans * call->columns / spans, first = line * call->columns + column;
    const int count = (int)((span % spans + 1) * call->columns / spans - column);
    int leaves = 2;
    while (leaves < count) leaves *= 2;
    /* Each view's blocks begin elsewhere, by the golden ratio, so that their edges do not add up. */
    const int shift = (int)(line / call->rows * 633 % TL_LONGEST_SPAN * leaves / TL_LONGEST_SPAN);
    const float scale = 1 + (float)*call->caution, flat = scale * call->flat, ramp = scale * call->ramp;
    float *weights = tree->weights, *sums = tree->sums;

    for (int i = lane; i < leaves; i += lanes) {
        const int leaf = leaves + ((i + shift) & (leaves - 1));
        const float w = i >= count      ? 0
                        : call->weights ? call->weights[first + i]
                                        : 1,
                    share = 1 / (1 + w * flat);
        weights[leaf] = share * w;
        sums[leaf] = i >= count ? 0 : share * (call->residuals[first + i] - call->duals[first + i]);
    }
    for (int level = leaves / 2; level > 0; level /= 2) {
        const float own = level == 1 ? ramp * (float)spans : ramp; /* the root stands for all longer blocks */
        tl_meet_lanes();
        for (int i = level + lane; i < 2 * level; i += lanes) {
            const int left = 2 * i;
            const float w = weights[left] + weights[left + 1], share = 1 / (1 + w * own);
            weights[i] = share * w;
            sums[i] = share * (sums[left] + sums[left + 1]);
        }
    }
    /* On the way down, a sum gives way to what its block and those above it add to each pixel. */
    if (lane == 0) sums[1] *= ramp * (float)spans;
    for (int level = 2; level < leaves; level *= 2) {
        tl_meet_lanes();
        for (int i = level + lane; i < 2 * level; i += lanes)
            sums[i] = sums[i / 2] + ramp * (sums[i] - weights[i] * sums[i / 2]);
    }
    tl_meet_lanes();
    for (int i = lane; i < count; i += lanes) {
        const int leaf = leaves + ((i + shift) & (leaves - 1));
        call->duals[first + i] += sums[leaf] - weights[leaf] * sums[leaf / 2];
    }
}
