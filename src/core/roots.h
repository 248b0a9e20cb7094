/* The roots of unity, for the tables of a transform. */
#pragma once

#include "core/numbers.h"

#include <complex.h>

/* Fills in exp(-2 pi i k / length) for k below `count`, which is a power of two. Each is a product of a few
 * exact ones, as a sine for each would take longer than a GPU's filter does. */
static inline void tl_fill_roots(double complex *roots, int64_t count, int64_t length)
{
    roots[0] = 1;
    for (int64_t known = 1; known < count; known *= 2) {
        const double complex turn = cexp(-2 * TL_PI * (double)known / (double)length * (double complex)I);
        for (int64_t k = 0; k < known; k++) roots[known + k] = roots[k] * turn;
    }
}
