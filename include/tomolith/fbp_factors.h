/* Filtered back projection as a product of simple linear steps, for a caller that needs its transpose. */
#ifndef TOMOLITH_FBP_FACTORS_H
#define TOMOLITH_FBP_FACTORS_H

#include "reconstruct.h"

/* The steps, from line integrals to a volume:
 *   1. Multiply by `ray_weights`.
 *   2. Put each row on a circle as long as `fade`, from index `start`. Repeat its end values out to the
 *      circle's ends, and multiply by `fade`.
 *   3. Multiply the circle's spectrum by `response`. Keep the columns of `scan`, from index `kept`.
 *   4. For each term, multiply by its `pixel_weights`, apply tl_backproject with `scan` and the distance
 * model, and multiply each slice by its `voxel_weights`. Add up the terms. The arrays are contiguous float32
 * on the host. */
typedef struct tl_fbp_factors {
    size_t size;
    tl_scan *scan;          /* wider than the real one, if the detector is offset */
    tl_array ray_weights;   /* [view][row][column] */
    tl_array fade;          /* [length] */
    tl_array response;      /* [length / 2 + 1] */
    tl_array pixel_weights; /* [term][view][row][column of `scan`] */
    tl_array voxel_weights; /* [term][y][x] */
    int64_t start, kept;
    tl_weighting weighting;
    double covered_degrees;
} tl_fbp_factors;

static inline tl_fbp_factors tl_fbp_factors_defaults(void)
{
    tl_fbp_factors factors;
    memset(&factors, 0, sizeof factors);
    factors.size = sizeof factors;
    return factors;
}

/* For a scan in one plane, with a flat, upright detector. Of the options, only the filter, its cut-off and
 * the padding count. After a failure there is nothing to free. */
TL_API tl_status tl_fbp_factors_create(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                       const tl_reconstruct_options *options, tl_fbp_factors *factors,
                                       tl_error *error);
TL_API void tl_fbp_factors_free(tl_fbp_factors *factors);

#endif
