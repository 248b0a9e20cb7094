/* The similarity of two pictures on the host, and its derivative by each moving pixel. */
#pragma once

#include "estimate/register/metrics.h"
#include <tomolith/register.h>

/* The scales stay as they are while the moving picture changes, so that the derivative is exact. */
typedef struct tl_picture_scales {
    tl_metric metric;
    int bins;
    tl_value_map moving, fixed;
} tl_picture_scales;

tl_picture_scales tl_scale_pictures(tl_metric metric, const float *moving, const float *fixed, int64_t count);

/* Replaces the moving pixels with the derivatives. Pixels that are NaN in either picture are left out. */
double tl_compare_pictures(const tl_picture_scales *scales, float *moving, const float *fixed, int64_t count);
