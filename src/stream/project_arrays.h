/* A projector between two host arrays, which takes about `bytes` on the device. */
#pragma once

#include "ops/project/projector.h"

/* About what a plan takes on a GPU beside its arrays. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels);

/* It also settles an automatic `model`. */
tl_status tl_count_slabs_within(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                tl_model *model, int64_t bytes, int64_t *slabs, tl_error *error);

/* `views` are those that the projections hold, or NULL for all. */
tl_status tl_apply_within(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_model model,
                          int64_t bytes, bool forward, const tl_array *volume, const tl_array *projections,
                          const int64_t *views, tl_error *error);

/* The same for a plan that has its scan, on arrays of any type and strides. */
tl_status tl_apply_in_slabs(tl_projector *plan, bool forward, const tl_array *volume,
                            const tl_array *projections, const tl_application *use, int64_t bytes,
                            tl_error *error);
