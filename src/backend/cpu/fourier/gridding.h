/* The CPU's steps of backend/gridding.h. Lanes are slices, and scratch holds only those in use. */
#pragma once

#include "backend/cpu/filter/spectrum.h"
#include "backend/gridding.h"
#include "core/pool.h"

enum { TL_GRIDDING_STEPS = 3 };

typedef struct tl_transform {
    int64_t length, odd;
    tl_spectrum even;  /* for the power of two */
    float (*roots)[2]; /* the cosine and sine of -2 pi i / length */
    int32_t *places;   /* where each frequency ends up */
} tl_transform;

/* Spectra are [view][frequency][part][slice], and the grid is [y / 2][line][y % 2][part][slice]. */
typedef struct tl_lane_gridding {
    tl_gridding job; /* of no more slices than lanes */
    tl_transform of_rows, along[2];
    float *scratch; /* tl_strip_points vectors of points for each thread */
} tl_lane_gridding;
