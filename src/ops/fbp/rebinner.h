/* Turns a helix's frames into line integrals on its parallel fans. */
#pragma once

#include "backend/rebinning.h"
#include "geometry/detector.h"
#include "ops/fbp/job.h"

/* Gives a point on a new pixel's ray in view 0, and may change the pixel's gain from 1. */
typedef tl_vector (*tl_ray_point)(const void *user, int64_t column, int64_t row, double *gain);

typedef struct tl_rebin_layout {
    int64_t rows, columns;
    int64_t most_views; /* in one run */
    tl_ray_point point;
    const void *user;
} tl_rebin_layout;

typedef struct tl_rebinner {
    tl_fbp_job *job;
    tl_rebinning problem;
    tl_place *places;
    tl_staging staged_places;
    void *views; /* on the device */
} tl_rebinner;

/* For a job that has started. Free the rebinner even if this fails, and once no kernel is running. */
tl_status tl_rebinner_init(tl_rebinner *rebinner, tl_fbp_job *job, const tl_rebin_layout *layout,
                           tl_error *error);
void tl_rebinner_free(tl_rebinner *rebinner);

/* `frames` were fetched from `first_frame` on. `moments` are on the device, or NULL. `views` stay valid
 * until the next run. */
tl_status tl_rebinner_run(tl_rebinner *rebinner, const tl_array *frames, int64_t first_frame,
                          const tl_moment *moments, int64_t count, tl_array *views, tl_error *error);
