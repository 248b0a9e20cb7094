#include "stream/projector_stage.h"

#include "backend/vectors.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "ops/project/warped.h"
#include <tomolith/radiograph.h>

enum {
    SLICE_RUN = 16,       /* which kernels take at once */
    GPU_BRICK = 64,       /* likewise */
    COPIED_TOGETHER = 32, /* kernels copy their input in up to this many slices or rows at once */
    BORDER = 8,           /* around such a copy */
    FEW_SLICES = 8,       /* a CPU copies up to this many twice, with a wider border */
    LINES_BORDER = 56
};

static bool is_on_cpus(const tl_projector_stage *self)
{
    const tl_context *each = self->setting.context;
    for (int64_t i = 0; i < self->setting.devices; i++, each = each->next)
        if (each->device != TL_HOST) return false;
    return true;
}

static tl_region whole_volume(const tl_projector_stage *self)
{
    return tl_whole_region((int64_t[]){self->grid->size[2], self->grid->size[1], self->grid->size[0]});
}

/* The rows of these views that see some slices. */
static tl_region footprint(const tl_projector_stage *self, int64_t first, int64_t slices, tl_region views)
{
    const int64_t *size = self->grid->size;
    if (size[2] == 1) return views;
    return tl_region_of_window(tl_slab_footprint(self->scan, self->rays.maps, views.start[0], views.shape[0],
                                                 first, (const int64_t[]){size[0], size[1], slices},
                                                 self->reach),
                               views.shape[2]);
}

/* How many slices from one end of the volume these rays miss. */
static int64_t count_unseen(const tl_projector_stage *self, tl_region rays, bool from_the_top)
{
    const int64_t slices = self->grid->size[2];
    int64_t unseen = 0;
    for (int64_t most = slices; unseen < most;) {
        const int64_t tried = (unseen + most + 1) / 2;
        const tl_region rows = footprint(self, from_the_top ? slices - tried : 0, tried, rays);
        if (rows.shape[1] > 0 && rows.start[1] < rays.start[1] + rays.shape[1] &&
            rays.start[1] < rows.start[1] + rows.shape[1])
            most = tried - 1;
        else
            unseen = tried;
    }
    return unseen;
}

/* One slice with one row would count as a problem in two dimensions, so this gives none or at least two. */
static tl_region slices_seen(const tl_projector_stage *self, tl_region rays)
{
    tl_region seen = whole_volume(self);
    const int64_t all = seen.shape[0], below = count_unseen(self, rays, false);
    seen.shape[0] = tl_max(all - below - count_unseen(self, rays, true), 0);
    if (seen.shape[0] == 1) seen.shape[0] = tl_min(2, all);
    seen.start[0] = tl_min(below, all - seen.shape[0]);
    return seen;
}

static tl_region rows_read(void *user, const tl_tile *tile, tl_region views)
{
    return footprint(user, tile->out.start[0], tile->out.shape[0], views);
}

static tl_status needs(void *user, tl_region out, tl_region *need, tl_error *error)
{
    (void)error;
    const tl_projector_stage *self = user;
    const tl_scan_options *scan = &self->scan->options;
    const tl_region all_views = tl_whole_region((int64_t[]){scan->views, scan->rows, scan->columns});
    *need = !self->forward             ? footprint(self, out.start[0], out.shape[0], all_views)
            : self->stage.shares_input ? whole_volume(self)
                                       : slices_seen(self, out);
    return TL_OK;
}

/* The rays that go with a chunk. Forward, slices reach only some rows of whole views. */
static tl_region rays_of(const tl_projector_stage *self, const tl_tile *tile, tl_region chunk)
{
    if (!self->forward) return chunk;
    const bool narrower =
        self->stage.chunk_axis == 0 && tile->chunks > 1 && tile->out.shape[1] == self->stage.shape[1];
    return narrower ? footprint(self, chunk.start[0], chunk.shape[0], tile->out) : tile->out;
}

/* The forward kernels' copy of a slab. */
static int64_t copy_bytes(const tl_projector_stage *self, tl_region slab)
{
    const int64_t slices = slab.shape[0];
    int64_t copied = tl_round_up(slices, COPIED_TOGETHER);
    if (is_on_cpus(self))
        copied = tl_max(slices <= SLICE_RUN ? SLICE_RUN : copied, slices + slices / SLICE_RUN);
    const int64_t once = (copied + 4) * (slab.shape[1] + BORDER) * (slab.shape[2] + BORDER),
                  twice = 2 * tl_min(slices, FEW_SLICES) * (slab.shape[1] + LINES_BORDER) *
                          (slab.shape[2] + LINES_BORDER);
    return (is_on_cpus(self) ? tl_max(once, twice) : once) * (int64_t)sizeof(float);
}

/* The warped model's images of some rays, with room for one view that is larger than its share. */
static int64_t warping_bytes(const tl_projector_stage *self, tl_region rays, tl_region slab)
{
    if (self->projector.model != TL_MODEL_WARPED) return 0;
    const double view = (double)((rays.shape[1] + BORDER) * (rays.shape[2] + BORDER)) / self->fineness;
    return (tl_warped_floats(tl_element_count(slab.shape), rays.shape[0], rays.shape[1] * rays.shape[2]) +
            2 * (int64_t)view) *
           (int64_t)sizeof(float);
}

static int64_t scratch_bytes(void *user, const tl_tile *tile)
{
    enum { SAMPLED_CHUNKS = 8 };
    const tl_projector_stage *self = user;
    if (!tile->chunks) return 0;
    tl_region part = tl_part_of_need(&self->stage, tile, 0);
    if (!self->forward) {
        part.shape[1] = tl_round_up(tl_max(part.shape[1], tile->out.shape[0]) + 4, COPIED_TOGETHER);
        part.shape[2] += BORDER;
        return tl_region_bytes(part, TL_FLOAT32) + warping_bytes(self, part, tile->out);
    }
    int64_t apart = 0;
    for (int64_t i = 0, count = tl_min(tile->chunks, SAMPLED_CHUNKS); i < count; i++) {
        const int64_t index = i * (tile->chunks - 1) / tl_max(count - 1, 1);
        const tl_region rays = rays_of(self, tile, tl_part_of_need(&self->stage, tile, index));
        if (rays.shape[1] < tile->out.shape[1]) apart = tl_max(apart, tl_region_bytes(rays, TL_FLOAT32));
    }
    return copy_bytes(self, part) + apart + warping_bytes(self, tile->out, part);
}

static tl_status plan_part(const tl_projector_stage *self, tl_context *context, tl_region slab,
                           tl_region rays, tl_projector **plan, tl_error *error)
{
    tl_scan *part = NULL, *turned = NULL;
    tl_status status = tl_part_of_scan(self->scan, tl_window_of_region(rays), &part, error);
    if (status == TL_OK && self->directions)
        status = tl_scan_in_volume_axes(part, self->directions, self->grid->centre, &turned, error);
    if (status == TL_OK)
        status = tl_projector_create_for_slab(context, turned ? turned : part, self->grid, slab,
                                              &self->projector, plan, error);
    tl_scan_free(turned);
    tl_scan_free(part);
    return status;
}

static tl_status run_step(tl_context *context, tl_vector_call call, tl_error *error)
{
    return context->backend->vector->step(context, &call, error);
}

typedef struct addition {
    tl_array to, from; /* each frame is contiguous */
} addition;

static tl_vector_call adding(const addition *sum, int64_t frame)
{
    return (tl_vector_call){TL_DESCEND,
                            sum->from.strides[0],
                            .a = tl_array_slice(&sum->to, 0, frame, 1).data,
                            .x = tl_array_slice(&sum->from, 0, frame, 1).data,
                            .lower = -INFINITY,
                            .upper = INFINITY};
}

static void add_frame(void *argument, int64_t frame, int worker)
{
    (void)worker;
    const tl_vector_call call = adding(argument, frame);
    for (int64_t i = 0; i < call.count; i++) call.a[i] += call.x[i];
}

/* One tile in the making, as the sum of what each chunk gives. */
typedef struct summing {
    const tl_projector_stage *of;
    tl_source *in;
    const tl_array *to;
    bool begun;
    tl_projector *plan; /* whose kernels are running */
    tl_buffer apart;
} summing;

static tl_status begin_sum(summing *self, tl_error *error)
{
    if (self->begun) return TL_OK;
    self->begun = true;
    return run_step(self->in->context,
                    (tl_vector_call){TL_PRODUCT, tl_element_count(self->to->shape), .a = self->to->data},
                    error);
}

/* Kernels fill whole frames, so a footprint of fewer rows is made apart. */
static tl_status add_rows(summing *self, const tl_array *slices, tl_region rays, tl_apply_options options,
                          tl_error *error)
{
    tl_context *context = self->in->context;
    addition sum = {.to = tl_array_slice(self->to, 1, rays.start[1], rays.shape[1])};
    sum.from = sum.to;
    options.add = false;
    TL_TRY(tl_buffer_hold(context, context->device, &self->apart, &sum.from, error));
    TL_TRY(begin_sum(self, error));
    TL_TRY(tl_project(self->plan, slices, &sum.from, &options, error));
    if (context->device == TL_HOST) tl_pool_run(context->pool, rays.shape[0], add_frame, &sum);
    for (int64_t view = 0; view < rays.shape[0] && context->device != TL_HOST; view++)
        TL_TRY(run_step(context, adding(&sum, view), error));
    return TL_OK;
}

/* Starts a chunk's kernels. A CPU reports in runs of views that, as they decide the rounding, do not follow
 * its threads. */
static tl_status add_chunk(summing *self, tl_region rays, tl_progress_span progress, tl_error *error)
{
    const int64_t updates_in_a_run = (int64_t)1 << 33;
    tl_array chunk;
    TL_TRY(tl_take_chunk(self->in, &chunk));
    if (!self->plan) return TL_OK; /* no ray meets it */
    tl_apply_options options = tl_apply_defaults();
    options.add = self->begun;
    if (chunk.device == TL_HOST) {
        options.progress = tl_report_span;
        options.progress_user = &progress;
        self->plan->run_views =
            tl_round_up(updates_in_a_run / tl_element_count(self->plan->grid.size) + 1, COPIED_TOGETHER);
    }
    if (self->of->forward && rays.shape[1] < self->to->shape[1])
        return add_rows(self, &chunk, rays, options, error);
    self->begun = true;
    return (self->of->forward ? tl_project : tl_backproject)(self->plan, &chunk, self->to, &options, error);
}

static tl_status end_chunk(summing *self, tl_status status, tl_error *error)
{
    tl_context *context = self->in->context;
    if (status == TL_OK) status = context->backend->memory->wait(context, error);
    tl_projector_free(self->plan);
    self->plan = NULL;
    tl_release_chunk(self->in);
    return status;
}

/* A GPU's plan takes its memory only at its first use, so the next is made while the kernels run. */
static tl_status run(void *user, const tl_tile *tile, tl_source *in, const tl_array *to, tl_error *error)
{
    const tl_projector_stage *of = user;
    summing self = {of, in, .to = to};
    tl_status status = TL_OK;
    for (int64_t index = 0; index < tile->chunks && status == TL_OK; index++) {
        const tl_region chunk = tl_chunk_of(&of->stage, tile, index), rays = rays_of(of, tile, chunk);
        if (chunk.shape[1] == 0) continue;
        tl_progress_span progress = tl_part_of_span(in->progress, index, index + 1, tile->chunks);
        tl_projector *next = NULL;
        if (to->device == TL_HOST) status = end_chunk(&self, status, error);
        if (status == TL_OK && rays.shape[1] > 0)
            status = plan_part(of, in->context, of->forward ? chunk : tile->out, rays, &next, error);
        status = end_chunk(&self, status, error);
        self.plan = next;
        if (status == TL_OK && !tl_report_span(&progress, 0)) status = TL_CANCELLED;
        if (status == TL_OK) status = add_chunk(&self, rays, progress, error);
    }
    if (status == TL_OK) status = begin_sum(&self, error);
    status = end_chunk(&self, status, error);
    in->context->backend->memory->release(in->context, self.apart.memory);
    return status;
}

static tl_status find_rays(tl_projector_stage *self, tl_error *error)
{
    tl_scan *turned = NULL;
    if (self->directions)
        TL_TRY(tl_scan_in_volume_axes(self->scan, self->directions, self->grid->centre, &turned, error));
    const tl_scan *scan = turned ? turned : self->scan;
    tl_virtual_detector detector = {0};
    tl_status status = tl_rays_init(&self->rays, scan, self->grid, error);
    if (status == TL_OK)
        status = tl_choose_model(&self->rays, scan, self->grid, self->grid, &self->projector.model, &detector,
                                 error);
    if (self->projector.model == TL_MODEL_WARPED)
        self->reach = detector.reach, self->fineness = detector.fineness;
    tl_virtual_detector_free(&detector);
    tl_scan_free(turned);
    return status;
}

/* A cone's kernels lose on thin slabs of slices: a CPU's work along columns of voxels, and a GPU's rays pass
 * from one slab into the next. Slabs along y keep the columns whole. */
static bool prefers_y_slabs(const tl_projector_stage *self)
{
    const tl_model model = self->projector.model;
    if (!self->rays.space.cone || self->setting.rows_decoded || model == TL_MODEL_SAMPLED) return false;
    return !is_on_cpus(self) || model == TL_MODEL_DISTANCE || model == TL_MODEL_WARPED ||
           (model == TL_MODEL_JOSEPH && self->rays.ray_class != TL_RAYS_GENERAL);
}

static int64_t bytes_to_hold(const tl_projector_stage *self, tl_region slab)
{
    return tl_region_bytes(slab, TL_FLOAT32) + copy_bytes(self, slab);
}

static void limit_forward(tl_projector_stage *self)
{
    enum { FEWEST_ROWS = 8 };
    const tl_setting *setting = &self->setting;
    tl_stage *stage = &self->stage;
    const bool on_cpus = is_on_cpus(self), cone = self->rays.space.cone;
    const int64_t host = setting->budget.host / setting->devices;
    const int64_t room = setting->context->device == TL_HOST ? host : setting->budget.gpu;
    stage->shares_input = stage->in_one_chunk = bytes_to_hold(self, whole_volume(self)) <= room / 4 * 3;
    if (stage->shares_input) return;
    stage->chunk_axis = prefers_y_slabs(self);
    stage->chunk = (tl_lengths){3, .grain = stage->chunk_axis ? 1 : SLICE_RUN, .last = 2};
    /* A CPU would visit the same voxels of a cone for each block of rows. */
    stage->cuts_rows = self->writes_rows && (!on_cpus || !cone || setting->rows_decoded);
    stage->rows = on_cpus ? (tl_lengths){FEWEST_ROWS, .last = 2}
                          : (tl_lengths){COPIED_TOGETHER, .grain = COPIED_TOGETHER, .last = 2};
    /* It also takes all of a tile's rows for each chunk, so it has one chunk where a few rows allow that. */
    tl_region thin = tl_whole_region(stage->shape);
    thin.shape[1] = tl_min(thin.shape[1], FEWEST_ROWS);
    thin.start[1] = (stage->shape[1] - thin.shape[1]) / 2;
    if (!stage->cuts_rows || !on_cpus || cone) return;
    const tl_region seen = slices_seen(self, thin);
    stage->in_one_chunk = seen.shape[0] > 0 && bytes_to_hold(self, seen) <= room / 2;
}

static void limit_adjoint(tl_projector_stage *self)
{
    enum { BATCHES = 4, FEWEST_PIXELS = 32 << 20 };
    const tl_scan_options *scan = &self->scan->options;
    tl_stage *stage = &self->stage;
    stage->reads = rows_read;
    stage->frames = (tl_lengths){3, .grain = is_on_cpus(self) ? SLICE_RUN : GPU_BRICK, .last = 2};
    stage->rows = (tl_lengths){3, .last = 2};
    stage->cuts_rows = self->writes_rows && is_on_cpus(self) && prefers_y_slabs(self);
    if (stage->cuts_rows) stage->frames.grain = stage->shape[0];
    /* However much memory there is, the views come in a few batches, so that their reading is hidden. */
    stage->chunk.most =
        tl_max(tl_ceil_div(scan->views, BATCHES), FEWEST_PIXELS / (scan->rows * scan->columns));
}

tl_status tl_plan_projector_stage(tl_projector_stage *self, tl_error *error)
{
    TL_TRY(find_rays(self, error));
    const tl_scan_options *scan = &self->scan->options;
    const int64_t views[3] = {scan->views, scan->rows, scan->columns};
    const tl_region volume = whole_volume(self);
    tl_stage *stage = &self->stage;
    *stage = (tl_stage){self,
                        needs,
                        scratch_bytes,
                        run,
                        .input_type = TL_FLOAT32,
                        .output_type = TL_FLOAT32,
                        .smallest = "a few slices and one view"};
    memcpy(stage->shape, self->forward ? views : volume.shape, sizeof views);
    (self->forward ? limit_forward : limit_adjoint)(self);
    TL_TRY(tl_plan_tiles(stage, &self->setting, &self->tiling, error));
    const int64_t layers = self->forward ? volume.shape[stage->chunk_axis] : scan->views;
    self->slabs = tl_max(tl_count_tiles(stage, &self->tiling),
                         stage->in_one_chunk ? 1 : tl_ceil_div(layers, self->tiling.chunk));
    return TL_OK;
}

tl_status tl_run_projector_stage(const tl_projector_stage *self, tl_feed feed, const tl_sink *sink,
                                 tl_progress_span progress, tl_report *report, tl_error *error)
{
    *report = tl_report_defaults();
    report->slabs = self->slabs;
    return tl_execute(
        &(tl_execution){&self->stage, &self->setting, self->tiling, feed, sink, .progress = progress}, report,
        error);
}
