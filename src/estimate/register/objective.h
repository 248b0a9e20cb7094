/* A similarity as a function of the transform: climbing it, and judging its peak. */
#pragma once

#include "estimate/register/motions.h"

enum { TL_MOST_PARTS = 128 };

typedef enum tl_detail {
    TL_VALUE_ALONE,
    TL_WITH_GRADIENT, /* in any number of parts */
    TL_IN_PARTS       /* in many, each from its own region of the images */
} tl_detail;

typedef struct tl_similarity {
    double value; /* 0 where there is nothing to compare */
    int parts;
    tl_affine gradients[TL_MOST_PARTS]; /* their sum is that by the entries of a motion's field */
} tl_similarity;

typedef struct tl_objective {
    tl_status (*measure)(void *self, const tl_affine *transform, tl_detail detail, tl_similarity *similarity,
                         tl_error *error);
    void *self;
    tl_motions motions;
    int64_t evaluations;
} tl_objective;

/* `slopes` is by the amounts of the motions, and may be NULL. */
tl_status tl_evaluate(tl_objective *objective, const tl_affine *transform, double *value, double *slopes,
                      tl_error *error);

/* Moves the transform uphill by BFGS, until its steps are under `tolerance` voxels or it has gone a few. */
tl_status tl_climb(tl_objective *objective, double tolerance, tl_affine *transform, double *distance,
                   tl_error *error);

/* Both errors are those of positions, in voxels. */
typedef struct tl_peak {
    double value;
    double error; /* from the curvature at the top */
    double doubt; /* from the fall further out, where a peak of noise counts as flat; or infinity */
} tl_peak;

tl_status tl_judge_peak(tl_objective *objective, const tl_affine *transform, tl_peak *peak, tl_error *error);

static inline double tl_inner_product(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}
