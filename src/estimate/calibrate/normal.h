/* The normal equations of a geometry's changes, for a volume that stays as it is. Each view's own shifts are
 * eliminated first, which leaves a small system for what the views share. */
#pragma once

#include "estimate/calibrate/trial.h"

/* Products of one view's derivatives by each mode: with each other, and with some other frame. */
typedef double tl_gram[TL_MODES][TL_MODES];
typedef double tl_products[TL_MODES];

/* What a change costs, for each unit squared. It holds back what the data cannot tell. */
typedef struct tl_prior {
    double common[TL_MODES], shifts[TL_SHIFT_NUMBERS];
} tl_prior;

enum { TL_MOST_SHARED = TL_MODES + TL_SHIFT_NUMBERS * TL_DRIFT_TERMS };

typedef struct tl_normal {
    const tl_gram *grams;
    int64_t views;
    tl_freedom freedom;
    tl_prior prior;
    struct {
        int mode, term; /* of a drift; or -1 for a common change */
    } shared[TL_MOST_SHARED];
    int count;
    double factors[TL_MOST_SHARED * TL_MOST_SHARED];
} tl_normal;

void tl_normal_init(tl_normal *normal, const tl_gram *grams, int64_t views, const tl_freedom *freedom,
                    const tl_prior *prior);

/* The step that best matches the frames that have these dots. Unless `from` is NULL, the prior acts on its
 * sum with the step. */
void tl_normal_solve(const tl_normal *normal, const tl_products *dots, const tl_changes *from,
                     tl_changes *step);
