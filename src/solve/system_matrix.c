#include "solve/system_matrix.h"

#include "geometry/scan.h"
#include "stream/project_arrays.h"

static tl_status apply(const tl_operator *linear, bool forward, const float *volume, const float *rays,
                       tl_views views)
{
    const tl_system_matrix *self = (const tl_system_matrix *)linear;
    const tl_vector_space *space = linear->space;
    const tl_scan_options *shape = &self->scan->options;
    const tl_array voxels = tl_volume_array(space, &self->grid, volume),
                   pixels = tl_contiguous_array((void *)rays, TL_FLOAT32, space->device,
                                                (const int64_t[]){views.count, shape->rows, shape->columns});
    tl_apply_options subset = tl_apply_defaults();
    subset.views = views.list;
    subset.view_count = views.count;
    return forward ? tl_project(self->plan, &voxels, &pixels, &subset, space->error)
                   : tl_backproject(self->plan, &pixels, &voxels, &subset, space->error);
}

static tl_status forward(const tl_operator *self, float *rays, const float *volume, tl_views views)
{
    return apply(self, true, volume, rays, views);
}

static tl_status adjoint(const tl_operator *self, float *volume, const float *rays, tl_views views)
{
    return apply(self, false, volume, rays, views);
}

void tl_open_system_matrix(tl_system_matrix *self, tl_vector_space *space, const tl_scan *scan,
                           const tl_grid *grid, tl_model model, int64_t bytes)
{
    const tl_scan_options *shape = &scan->options;
    const tl_operator linear = {
        space,   tl_element_count(grid->size), shape->views, shape->rows * shape->columns, forward,
        adjoint, .columns = shape->columns};
    *self = (tl_system_matrix){linear, scan, .grid = *grid};
    tl_projector_options options = tl_projector_defaults();
    options.model = model;
    if (space->status == TL_OK)
        space->status = tl_projector_create(space->context, scan, grid, &options, &self->plan, space->error);
    if (space->status != TL_OK) return;
    self->model = self->plan->info.model;
    self->linear.signed_weights = self->model == TL_MODEL_WARPED;
    if (bytes) space->status = tl_keep_to_slabs(self->plan, scan, bytes, &self->slabs, space->error);
}
