#include "solve/operator.h"

#include "geometry/scan.h"

tl_operator tl_operator_between(tl_vector_space *space, const tl_scan *scan, const tl_grid *grid)
{
    return (tl_operator){.space = space,
                         .scan = scan,
                         .grid = *grid,
                         .voxels = tl_element_count(grid->size),
                         .views = scan->options.views,
                         .pixels = scan->options.rows * scan->options.columns};
}

/* Forward kernels keep the volume in another order, and transposes a batch of views. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels)
{
    return (voxels + voxels / 8 + tl_min(views, TL_MAX_BATCH) * pixels) * (int64_t)sizeof(float);
}

static tl_status apply_plan(const tl_operator *self, bool forward, const tl_array *volume,
                            const tl_array *projections, const int64_t *views, tl_error *error)
{
    tl_apply_options subset = tl_apply_defaults();
    subset.views = views;
    subset.view_count = projections->shape[0];
    return forward ? tl_project(self->state, volume, projections, &subset, error)
                   : tl_backproject(self->state, projections, volume, &subset, error);
}

static void free_plan(tl_operator *self) { tl_projector_free(self->state); }

void tl_open_resident_operator(tl_operator *self, tl_vector_space *space, const tl_scan *scan,
                               const tl_grid *grid, tl_model model)
{
    *self = tl_operator_between(space, scan, grid);
    if (space->status != TL_OK) return;
    tl_projector_options options = tl_projector_defaults();
    options.model = model;
    tl_projector *plan = NULL;
    space->status = tl_projector_create(space->context, scan, grid, &options, &plan, space->error);
    if (space->status != TL_OK) return;
    tl_projector_info info = tl_projector_info_defaults();
    tl_projector_describe(plan, &info);
    self->model = info.model;
    self->apply = apply_plan;
    self->close = free_plan;
    self->state = plan;
}

void tl_close_operator(tl_operator *self)
{
    if (self->close) self->close(self);
}

static void apply(const tl_operator *self, bool forward, const float *volume, const float *projections,
                  tl_views views)
{
    tl_vector_space *space = self->space;
    if (space->status != TL_OK) return;
    const tl_scan_options *shape = &self->scan->options;
    const tl_array voxels = tl_volume_array(space, &self->grid, volume),
                   pixels = tl_contiguous_array((void *)projections, TL_FLOAT32, space->device,
                                                (const int64_t[]){views.count, shape->rows, shape->columns});
    space->status = self->apply(self, forward, &voxels, &pixels, views.list, space->error);
}

void tl_forward(const tl_operator *self, const float *volume, float *projections, tl_views views)
{
    apply(self, true, volume, projections, views);
}

void tl_back(const tl_operator *self, const float *projections, float *volume, tl_views views)
{
    apply(self, false, volume, projections, views);
}
