/* Least squares for a model's volume and its geometry together. Conjugate gradients run on the volume, and
 * the geometry's best step is taken out of every direction, which is variable projection. */
#pragma once

#include "estimate/calibrate/model.h"

typedef struct tl_descent {
    tl_freedom freedom;
    tl_prior prior;
    int iterations;
} tl_descent;

/* Lowers the misfit of a model that was just opened or linearised. It moves the volume, and fills in the step
 * that the geometry should take from `from`. */
tl_status tl_descend_model(tl_fit_model *model, const tl_descent *descent, const tl_changes *from,
                           tl_changes *step, tl_error *error);

/* The energy of what `change` does to the projections. */
double tl_change_energy(const tl_fit_model *model, const tl_changes *change);

/* The share of that energy which neither the volume nor the free changes can mimic. It loses the residual. */
tl_status tl_distinct_share(tl_fit_model *model, const tl_descent *descent, const tl_changes *change,
                            double *share, tl_error *error);
