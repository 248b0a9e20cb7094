/* Back projection by gridding (backend/gridding.h): where it is chosen, and its tables. */
#pragma once

#include "backend/backend.h"
#include "backend/gridding.h"

#define TL_GRIDDING_NAME "Fourier gridding" /* as a kernel's */

/* Leaves `shape` as zeros for the direct path. `problem` is NULL for a helix. Only the maps across the slices
 * count, so all slabs and devices choose alike. */
tl_status tl_choose_gridding(const tl_backprojection *problem, const tl_reconstruct_options *options,
                             tl_gridding_shape *shape, tl_error *error);

/* How many of these slices have their spectra on the device together. */
int64_t tl_gridded_at_once(const tl_context *context, int64_t slices);

/* At least what tl_grid_views takes on the device. */
int64_t tl_gridding_floats(const tl_context *context, const tl_gridding_shape *shape, int64_t views,
                           int64_t slices);

/* Fills `volume` from all the views, and waits for the device. */
tl_status tl_grid_views(tl_context *context, const tl_backprojection *problem, const tl_gridding_shape *shape,
                        const tl_view_batch *views, float *volume, tl_progress_span progress,
                        tl_error *error);
