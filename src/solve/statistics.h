/* What a few of the views tell: how noisy the data are, and how far the object reaches. */
#pragma once

#include "solve/margins.h"
#include "solve/space.h"

enum { TL_SAMPLED_VIEWS = 32 };

typedef struct tl_data_statistics {
    double noise; /* the standard deviation of a line integral through the object */
    tl_silhouette silhouettes[TL_SAMPLED_VIEWS];
    int64_t silhouette_count;
} tl_data_statistics;

/* `weights` is in the shape of `data`, or NULL. Rays whose weight is zero do not count. */
void tl_gather_statistics(tl_vector_space *space, const tl_array *data, const float *weights,
                          tl_data_statistics *statistics);
