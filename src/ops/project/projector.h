/* The plan for a matched pair, on any back end. */
#pragma once

#include "backend/buffer.h"
#include "core/progress.h"
#include "core/region.h"
#include "geometry/virtual_detector.h"

/* What stands in for one of the caller's arrays, where the kernels cannot use it as it is. */
typedef struct tl_stand_in {
    tl_buffer floats; /* on the host */
    tl_buffer device; /* on a GPU */
} tl_stand_in;

struct tl_projector {
    tl_context *context;
    tl_rays rays;
    tl_projection problem;
    tl_projector_info info;
    int64_t *all_views;
    const tl_projector_table *kernels;
    void *state;
    tl_projector *inner; /* whose kernels these build on; or NULL */
    int shape;           /* benchmarks set this to try other block shapes */
    tl_stand_in volume, projections;
    tl_scan *scan; /* a copy, where arrays that do not fit can go in slabs; or NULL */
    tl_grid grid;
    int64_t slab_bytes;        /* that its slabs take, if it always goes in slabs; or 0 */
    tl_progress_span progress; /* of the item in hand, during a call that has one */
    int64_t run_views;         /* between reports or copies, where that is fixed; or 0 */
};

/* The plan for a slab of the grid, as [z][y][x], with the weights of the whole. */
tl_status tl_projector_create_for_slab(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                       tl_region slab, const tl_projector_options *options,
                                       tl_projector **projector, tl_error *error);

/* Fills in a plan that has its context, for kernels other than the back end's own. */
tl_status tl_projector_state_problem(tl_projector *plan, const tl_scan *scan, const tl_grid *grid,
                                     const tl_projector_options *options, tl_error *error);

/* Decides TL_MODEL_AUTO for the `rays` of a scan and a slab, and refuses a model that does not apply. It lays
 * the detector of the warped model, which the caller frees even if this fails. */
tl_status tl_choose_model(const tl_rays *rays, const tl_scan *scan, const tl_grid *grid, const tl_grid *slab,
                          tl_model *model, tl_virtual_detector *detector, tl_error *error);

/* The default among those whose weights have one sign. */
static inline tl_model tl_positive_model(const tl_rays *rays)
{
    return rays->standing ? TL_MODEL_DISTANCE : TL_MODEL_JOSEPH;
}
