/* The operator for a problem that fits the host but not the GPU. Each slab of the volume crosses once, and
 * meets just the rows in its shadow, a batch of views at a time. */
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "project/projector.h"
#include "reconstruct/iterative/operator.h"
#include "reconstruct/iterative/part_of_scan.h"

#include <stdlib.h>

/* One slice with one row would count as a problem in two dimensions. */
enum { THINNEST = 2 };

typedef struct slab {
    int64_t first;
    tl_grid grid;
    tl_scan_window shadow; /* it has no rows if no ray meets the slab */
    tl_scan *scan;
} slab;

typedef struct slabs {
    slab *each;
    int64_t *all_views, batch;
    tl_array volume, projections; /* on the device, for the thickest slab and a whole batch */
} slabs;

static tl_array reshaped(const tl_array *buffer, const tl_array *like)
{
    return tl_contiguous_array(buffer->data, TL_FLOAT32, buffer->device, like->shape);
}

static tl_status apply_batches(const tl_operator *self, tl_projector *plan, const slab *part, bool forward,
                               const tl_array *volume, const tl_array *projections, const int64_t *views,
                               tl_error *error)
{
    const slabs *state = self->state;
    tl_context *context = self->space->context;
    const tl_array slices = tl_array_slice(volume, 0, part->first, part->grid.size[2]),
                   their_slices = reshaped(&state->volume, &slices),
                   rows = tl_array_slice(projections, 1, part->shadow.first_row, part->shadow.rows);
    if (forward) TL_TRY(tl_context_copy(context, &their_slices, &slices, error));
    for (int64_t first = 0; first < rows.shape[0]; first += state->batch) {
        const tl_array batch = tl_array_slice(&rows, 0, first, tl_min(state->batch, rows.shape[0] - first)),
                       their_batch = reshaped(&state->projections, &batch);
        tl_apply_options subset = tl_apply_defaults();
        subset.views = views + first;
        subset.view_count = batch.shape[0];
        subset.add = forward ? part != state->each : first > 0;
        if (!forward || subset.add) TL_TRY(tl_context_copy(context, &their_batch, &batch, error));
        TL_TRY(forward ? tl_project(plan, &their_slices, &their_batch, &subset, error)
                       : tl_backproject(plan, &their_batch, &their_slices, &subset, error));
        if (forward) TL_TRY(tl_context_copy(context, &batch, &their_batch, error));
    }
    return forward ? TL_OK : tl_context_copy(context, &slices, &their_slices, error);
}

static tl_status create_plan(const tl_operator *self, const tl_scan *scan, const tl_grid *grid,
                             tl_projector **plan, tl_error *error)
{
    tl_projector_options options = tl_projector_defaults();
    options.model = self->model;
    return tl_projector_create(self->space->context, scan, grid, &options, plan, error);
}

/* A plan's scratch is as large as its slab, so only one lives at a time. */
static tl_status apply(const tl_operator *self, bool forward, const tl_array *volume,
                       const tl_array *projections, const int64_t *views, tl_error *error)
{
    const slabs *state = self->state;
    if (forward) tl_fill(self->space, projections->data, tl_element_count(projections->shape), 0);
    for (const slab *part = state->each; part < state->each + self->slabs; part++) {
        if (!part->scan) {
            tl_array slices = tl_array_slice(volume, 0, part->first, part->grid.size[2]);
            if (!forward) tl_fill(self->space, slices.data, tl_element_count(slices.shape), 0);
            continue;
        }
        tl_projector *plan = NULL;
        TL_TRY(create_plan(self, part->scan, &part->grid, &plan, error));
        tl_status status = apply_batches(self, plan, part, forward, volume, projections,
                                         views ? views : state->all_views, error);
        tl_projector_free(plan);
        TL_TRY(status);
    }
    return TL_OK;
}

static tl_status cut_slabs(tl_operator *self, slabs *state, tl_error *error)
{
    tl_view_map *maps = tl_allocate(self->views, sizeof *maps, error);
    tl_status status = maps ? tl_scan_maps(self->scan, &self->grid, maps, error) : TL_ERROR_MEMORY;
    for (int64_t i = 0; i < self->slabs && status == TL_OK; i++) {
        slab *part = &state->each[i];
        part->first = i * self->grid.size[2] / self->slabs;
        part->grid = self->grid;
        part->grid.size[2] = (i + 1) * self->grid.size[2] / self->slabs - part->first;
        part->grid.centre[2] =
            tl_grid_position(&self->grid, 2, (double)part->first + (double)(part->grid.size[2] - 1) / 2);
        part->shadow =
            tl_slab_shadow(self->scan, maps, 0, self->scan->options.views, part->first, part->grid.size);
        if (part->shadow.rows > 0) status = tl_part_of_scan(self->scan, part->shadow, &part->scan, error);
    }
    free(maps);
    return status;
}

static tl_status decide_model(tl_operator *self, tl_error *error)
{
    tl_rays rays;
    tl_status status = tl_rays_init(&rays, self->scan, &self->grid, error);
    if (self->model == TL_MODEL_AUTO) self->model = tl_usual_model(&rays);
    tl_rays_free(&rays);
    return status;
}

static tl_status lay_out(tl_operator *self, int64_t bytes, tl_error *error)
{
    slabs *state = self->state = tl_allocate(1, sizeof *state, error);
    if (!state) return TL_ERROR_MEMORY;
    const int64_t *size = self->grid.size, plane = size[0] * size[1], single = sizeof(float);
    state->batch = tl_clamp(bytes / 4 / single / self->pixels, 1, self->views);
    int64_t for_slices =
        bytes - state->batch * self->pixels * single - tl_plan_bytes(0, state->batch, self->pixels);
    int64_t thickest = for_slices / (plane * single + tl_plan_bytes(plane, 0, 0));
    if (thickest < tl_min(THINNEST + 1, size[2]))
        return TL_FAIL(
            error, TL_ERROR_MEMORY,
            "%.3g MiB on %s is too little for even a few slices and one view: allow more, or use the CPU",
            (double)tl_max(bytes, 0) / (1 << 20), self->space->context->info.name);
    int64_t count = tl_ceil_div(size[2], thickest);
    state->each = tl_allocate(count, sizeof *state->each, error);
    state->all_views = tl_allocate(self->views, sizeof *state->all_views, error);
    if (!state->each || !state->all_views) return TL_ERROR_MEMORY;
    self->slabs = count;
    for (int64_t view = 0; view < self->views; view++) state->all_views[view] = view;
    TL_TRY(decide_model(self, error));
    TL_TRY(cut_slabs(self, state, error));
    state->volume = tl_host_array(NULL, TL_FLOAT32, tl_ceil_div(size[2], count), size[1], size[0]);
    state->projections = tl_host_array(NULL, TL_FLOAT32, state->batch, 1, self->pixels);
    TL_TRY(tl_context_allocate(self->space->context, &state->volume, error));
    return tl_context_allocate(self->space->context, &state->projections, error);
}

static void close_slabs(tl_operator *self)
{
    slabs *state = self->state;
    if (!state) return;
    for (int64_t i = 0; i < self->slabs; i++) tl_scan_free(state->each[i].scan);
    tl_context_release(self->space->context, &state->volume);
    tl_context_release(self->space->context, &state->projections);
    free(state->each);
    free(state->all_views);
    free(state);
}

void tl_open_slab_operator(tl_operator *self, tl_vector_space *space, const tl_scan *scan,
                           const tl_grid *grid, tl_model model, int64_t bytes)
{
    *self = tl_operator_between(space, scan, grid);
    self->model = model;
    self->apply = apply;
    self->close = close_slabs;
    if (space->status == TL_OK) space->status = lay_out(self, bytes, space->error);
}
