/* What a few of the views tell: how noisy the data are, and how far the object reaches. */
#pragma once

#include "solve/margins.h"
#include "solve/space.h"

enum { TL_SURVEYED_VIEWS = 32 };

typedef struct tl_survey {
    double noise; /* the standard deviation of a line integral through the object */
    tl_silhouette silhouettes[TL_SURVEYED_VIEWS];
    int64_t silhouette_count;
} tl_survey;

/* `weights` is in the shape of `data`, or NULL. Rays whose weight is zero do not count. */
void tl_survey_data(tl_vector_space *space, const tl_array *data, const float *weights, tl_survey *survey);
