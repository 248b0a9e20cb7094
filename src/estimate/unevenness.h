/* How uneven the uniform parts of some slices are, for any mixture of several versions of those slices. A
 * part is what edges enclose, and each has its own level, so that other materials do not pass for shading. */
#pragma once

#include "core/array.h"

enum { TL_FITTED_TERMS = 4 };

typedef struct tl_mixture {
    double of[TL_FITTED_TERMS]; /* zeros after the count */
    int count;
} tl_mixture;

typedef struct tl_unevenness {
    /* Of the versions within each part, once most noise is averaged out. */
    double covariance[TL_FITTED_TERMS][TL_FITTED_TERMS];
    double means[TL_FITTED_TERMS];
    double share; /* of the object that lies in such parts */
} tl_unevenness;

/* `slices` is contiguous floats: all of the first version, and then of each other. It finds the parts in
 * `mixture`, and splits each that has more than `least_explained` of its variance between two levels. */
tl_status tl_measure_unevenness(const tl_array *slices, const tl_mixture *mixture, double least_explained,
                                tl_unevenness *measured, tl_error *error);

/* The standard deviation over the mean. */
double tl_unevenness_of(const tl_unevenness *measured, const tl_mixture *mixture);
