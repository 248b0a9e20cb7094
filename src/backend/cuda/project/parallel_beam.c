/* Batches the views for the tensor-core pair, and owns its scratch. */
#include "backend/cuda/project/parallel_beam.h"

#include "core/memory.h"

#include <stdlib.h>

typedef struct slices {
    void *scratch;
    tl_strip_tiling strips;  /* forward */
    tl_tensor_tiling bricks; /* back, as is the gain */
    double most_gain;
} slices;

static void destroy(void *state)
{
    slices *self = state;
    if (!self) return;
    cudaFree(self->scratch);
    free(self);
}

/* A lone slice has none to share its weights with. */
static bool is_stack(const tl_cuda_pair *pair)
{
    const tl_rays *rays = pair->problem.rays;
    return pair->problem.options.model == TL_MODEL_DISTANCE && rays->ray_class == TL_RAYS_SLICES &&
           rays->space.size[2] > 1;
}

static bool suits_forward(const tl_cuda_pair *pair)
{
    tl_strip_tiling tiling;
    return is_stack(pair) && tl_fit_strips(pair, &tiling);
}

static tl_status create_forward(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    slices *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    tl_fit_strips(pair, &self->strips);
    return tl_cuda_allocate(pair->context, self->strips.scratch_bytes, &self->scratch, error);
}

static tl_track track_of(const tl_rays *rays, int view)
{
    return tl_track_view(&rays->maps[view], rays->views[view].axis, rays->space.columns);
}

/* Keeps the batch in order of angle, so that neighbours meet in a bundle. */
static void insert_view(const tl_rays *rays, tl_bundled_views *batch, int view, int place)
{
    tl_track track = track_of(rays, view);
    int at = batch->count++;
    for (; at > 0; at--) {
        tl_track before = track_of(rays, batch->views[at - 1]);
        /* As a scan turns, slopes fall past one axis and rise past the other: this order saves moves.
         */
        bool follows = batch->axis ? before.slope >= track.slope : before.slope <= track.slope;
        if (before.mirrored == track.mirrored ? follows : track.mirrored) break;
        batch->views[at] = batch->views[at - 1];
        batch->places[at] = batch->places[at - 1];
    }
    batch->views[at] = view;
    batch->places[at] = place;
}

/* How many of the views can share a block. Their strips drift apart by as many columns as they disagree about
 * a voxel, and that is most at a corner of the volume. */
static int bundle_size(const tl_rays *rays, const tl_strip_tiling *tiling, const int *views, int most)
{
    const int axis = rays->views[views[0]].axis;
    double low[4], high[4], widest = 0;
    for (int count = 0; count < most; count++) {
        tl_track track = track_of(rays, views[count]);
        double spread = 0;
        for (int corner = 0; corner < 4; corner++) {
            double across = (double)((corner & 1) * rays->space.size[!axis]),
                   plane = (double)((corner >> 1) * (rays->space.size[axis] - 1)),
                   column = (across - track.start - plane * track.slope) / track.pitch;
            low[corner] = count ? fmin(low[corner], column) : column;
            high[corner] = count ? fmax(high[corner], column) : column;
            spread = fmax(spread, high[corner] - low[corner]);
        }
        widest = fmax(widest, track.pitch);
        if (count && (TL_STRIP_TILES * tiling->tile_columns + spread) * widest + 2 > tiling->room)
            return count;
    }
    return most;
}

static void form_bundles(const tl_rays *rays, const tl_strip_tiling *tiling, tl_bundled_views *batch)
{
    for (int at = 0; at < batch->count;) {
        at += bundle_size(rays, tiling, batch->views + at, (int)tl_min(batch->count - at, TL_BUNDLE_VIEWS));
        batch->starts[++batch->bundles] = (uint16_t)at;
    }
}

static tl_status project_axis(const tl_cuda_pair *pair, const slices *self, const tl_application *use,
                              int axis, tl_error *error)
{
    const tl_rays *rays = pair->problem.rays;
    for (int64_t next = 0; next < use->count;) {
        tl_bundled_views batch = {.axis = axis};
        const int64_t first = next, end = tl_min(use->count, first + INT32_MAX);
        for (; next < end && batch.count < self->strips.batch; next++)
            if (rays->views[use->views[next]].axis == axis)
                insert_view(rays, &batch, (int)use->views[next], (int)(next - first));
        if (!batch.count) continue;
        form_bundles(rays, &self->strips, &batch);
        TL_CUDA(tl_launch_strips(pair, use->volume,
                                 use->projections + first * rays->space.rows * rays->space.columns, &batch,
                                 self->strips, self->scratch));
    }
    return TL_OK;
}

static tl_status run_forward(const tl_cuda_pair *pair, void *state, const tl_application *use,
                             tl_error *error)
{
    const slices *self = state;
    const tl_ray_space *space = &pair->problem.rays->space;
    if (!use->add)
        TL_CUDA(cudaMemsetAsync(use->projections, 0,
                                (size_t)(use->count * space->rows * space->columns) * sizeof(float),
                                pair->gpu->stream));
    TL_CUDA(tl_launch_find_largest(pair->gpu, use->volume, space->size[1] * space->size[2],
                                   (int)space->size[0], space->size[0], self->scratch));
    TL_TRY(project_axis(pair, self, use, 0, error));
    return project_axis(pair, self, use, 1, error);
}

static int64_t back_batch(const tl_cuda_pair *pair)
{
    const int64_t most_bytes = 256 << 20;
    return tl_min(
        tl_clamp(most_bytes / (pair->problem.rays->space.columns * TL_PACKED_BYTES), 1, TL_MAX_BATCH),
        pair->problem.usual_views);
}

static bool suits_adjoint(const tl_cuda_pair *pair)
{
    tl_tensor_tiling tiling;
    return is_stack(pair) && tl_fit_tensor_transpose(pair->problem.rays, back_batch(pair), &tiling);
}

static tl_status create_adjoint(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const tl_rays *rays = pair->problem.rays;
    slices *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    tl_fit_tensor_transpose(rays, back_batch(pair), &self->bricks);
    for (int64_t view = 0; view < rays->count; view++)
        self->most_gain =
            fmax(self->most_gain, tl_slice_gain(rays->space.voxel, &rays->views[view], &rays->maps[view]) *
                                      fabs(rays->maps[view].row[2]));
    return tl_cuda_allocate(pair->context, self->bricks.scratch_bytes, &self->scratch, error);
}

static tl_status run_adjoint(const tl_cuda_pair *pair, void *state, const tl_application *use,
                             tl_error *error)
{
    const slices *self = state;
    const tl_ray_space *space = &pair->problem.rays->space;
    const int64_t batch = back_batch(pair);
    for (int64_t first = 0; first < use->count; first += batch) {
        tl_view_list list = tl_list_views(use, first, batch);
        tl_cuda_backprojection job = {
            .maps = pair->maps,
            .views = use->projections + first * space->rows * space->columns,
            .pitch = space->columns,
            .count = list.count,
            .rows = (int)space->rows,
            .columns = (int)space->columns,
            .volume = use->volume,
            .slice_stride = space->size[0] * space->size[1],
            .size = {(int)space->size[0], (int)space->size[1], (int)space->size[2]},
            .add = use->add || first > 0,
        };
        TL_CUDA(tl_launch_tensor_transpose(pair, &job, &list, self->most_gain, self->bricks, self->scratch));
    }
    return TL_OK;
}

static const char *const FORWARD_SHAPES[] = {"32 columns x 16 views x 64 slices", NULL};
static const char *const BACK_SHAPES[] = {"16 x 16 x 64 voxels", NULL};

const tl_cuda_operator tl_cuda_parallel_forward = {
    "tensor cores", FORWARD_SHAPES, suits_forward, create_forward, run_forward, destroy, false};
const tl_cuda_operator tl_cuda_parallel_adjoint = {"tensor cores", BACK_SHAPES, suits_adjoint, create_adjoint,
                                                   run_adjoint,    destroy,     false};
