/* Corrects each chunk of views as it comes, and reconstructs the slabs. A tile's need is in the corrected
 * scan, and its chunks are in the recorded one. */
#include "stream/slabs.h"

#include "backend/buffer.h"
#include "core/clock.h"
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "ops/correct/metal.h"
#include "ops/fbp/fbp.h"
#include "stream/reading.h"

#include <stdlib.h>

enum { SHORTEST_BATCH = 8 };

typedef struct fbp_stage {
    tl_stage stage;
    const tl_slab_job *job;
    tl_window_data *fields;  /* the flats and darks that were read for each slab in hand; or NULL */
    tl_field *field_of_view; /* where the one tile of work in memory leaves it; or NULL */
} fbp_stage;

/* Rings and a helix need all of a slab's views in one chunk. */
static bool takes_views_together(const tl_slab_job *job)
{
    return job->corrections.settings.rings || job->fbp_plan.together;
}

static tl_grid grid_of(const tl_slab_job *job, tl_region out)
{
    return tl_grid_slices(&job->grid, out.start[0], out.shape[0]);
}

static tl_status needs(void *user, tl_region out, tl_region *need, tl_error *error)
{
    const tl_slab_job *job = ((const fbp_stage *)user)->job;
    const tl_grid grid = grid_of(job, out);
    tl_scan_window window;
    TL_TRY(tl_fbp_window(job->corrections.scan, &grid, &window, error));
    *need = tl_region_of_window(window, job->corrections.scan->options.columns);
    return TL_OK;
}

static tl_scan_window to_correct(const tl_slab_job *job, tl_region part)
{
    return tl_window_to_correct(&job->corrections, tl_window_of_region(part));
}

static tl_region reads(void *user, const tl_tile *tile, tl_region part)
{
    (void)tile;
    const tl_slab_job *job = ((const fbp_stage *)user)->job;
    return tl_region_of_window(tl_window_to_read(&job->corrections, to_correct(job, part)),
                               job->data.scan->options.columns);
}

/* For tl_correction_job. A smaller batch stands for fewer pixels. */
static int64_t pixels_at_a_time(const tl_slab_job *job, const tl_tile *tile, tl_region read)
{
    enum { MOST_PIXELS = 1 << 25, ROWS = 32 };
    const int64_t rows = tl_ceil_div(ROWS * tile->chunk, job->fbp_plan.batch);
    return tl_min(read.shape[0] * tl_min(rows, read.shape[1]) * read.shape[2], MOST_PIXELS);
}

static tl_fbp_load load_of(const tl_tile *tile)
{
    return (tl_fbp_load){tl_window_of_region(tile->need), tile->out.shape[0], tile->chunk};
}

static int64_t scratch_bytes(void *user, const tl_tile *tile)
{
    enum { COPIES = 3, PHASE_FRAMES = 16, PAIRED_VIEWS = 2 };
    const fbp_stage *self = user;
    const tl_slab_job *job = self->job;
    const tl_fbp_load load = load_of(tile);
    int64_t bytes = 0;
    const tl_context *each = job->context;
    for (int64_t i = 0; i < job->setting.devices; i++, each = each->next)
        bytes = tl_max(bytes, tl_fbp_work_bytes(each, &job->fbp_plan, &load));
    if (job->corrections.only_crops) return bytes;
    const tl_scan_window corrected = to_correct(job, tl_part_of_need(&self->stage, tile, 0));
    const tl_region read = tl_chunk_of(&self->stage, tile, 0);
    const int64_t frames = job->corrections.settings.flat_groups + PHASE_FRAMES + PAIRED_VIEWS;
    return bytes + ((corrected.views + PAIRED_VIEWS) * corrected.rows * tile->need.shape[2] +
                    COPIES * pixels_at_a_time(job, tile, read) + frames * read.shape[1] * read.shape[2]) *
                       (int64_t)sizeof(float);
}

static int64_t field_bytes(void *user, const tl_tile *tile)
{
    const fbp_stage *self = user;
    const tl_region read = tl_chunk_of(&self->stage, tile, 0);
    const tl_array *flats = &self->job->measured.flats, *darks = &self->job->measured.darks;
    const int64_t bytes = read.shape[1] * read.shape[2] *
                          (flats->shape[0] * (int64_t)tl_type_size(flats->type) +
                           darks->shape[0] * (int64_t)tl_type_size(darks->type));
    return tile->out.shape[0] < self->stage.shape[0] ? 2 * bytes : bytes;
}

static tl_status read_fields(void *user, tl_tile *tile, tl_error *error)
{
    const fbp_stage *self = user;
    return tl_read_fields(&self->job->data, tl_window_of_region(tl_chunk_of(&self->stage, tile, 0)),
                          (tl_progress_span){0}, &self->fields[tile->index], error);
}

/* One slab in the making. */
typedef struct slab {
    const fbp_stage *of;
    const tl_tile *tile;
    tl_source *in;
    const tl_array *to;
    tl_buffer integrals;
    int32_t device; /* of those */
    int64_t chunk;  /* that is in hand; or -1 */
    tl_measurement in_hand;
    int64_t repaired;       /* by the corrections */
    double done, corrected; /* shares of the progress: now, and before any back projection */
} slab;

static bool note_progress(void *state, double done)
{
    slab *self = state;
    self->done = fmax(self->done, done);
    return tl_report_span(&self->in->progress, self->done);
}

/* Without a budget, the integrals stay on a GPU only if that leaves room for the volume and the batches. */
static tl_status hold_integrals(slab *self, tl_array *integrals, tl_error *error)
{
    const int64_t spare = (int64_t)2 << 30;
    tl_context *context = self->in->context;
    const tl_memory_table *memory = context->backend->memory;
    const int64_t bytes = tl_byte_count(integrals->shape, TL_FLOAT32) +
                          (self->to->device == TL_HOST ? tl_byte_count(self->to->shape, TL_FLOAT32) : 0);
    tl_context_enter(context);
    const bool stays = self->in->worker || context->device == TL_HOST ||
                       bytes + spare <= context->info.memory - memory->in_use(context);
    self->device = stays ? context->device : TL_HOST;
    tl_status status = memory->wait(context, error);
    if (status == TL_OK) status = tl_buffer_hold(context, self->device, &self->integrals, integrals, error);
    tl_context_leave(context);
    return status;
}

static tl_status correct(slab *self, tl_region read, tl_error *error)
{
    tl_context *context = self->in->context;
    const tl_slab_job *job = self->of->job;
    const tl_scan_window window = to_correct(job, tl_part_of_need(&self->of->stage, self->tile, self->chunk));
    tl_correction_job correction = {
        .plan = &job->corrections,
        .measured = self->in_hand,
        .window = window,
        .integrals = tl_host_array(NULL, TL_FLOAT32, window.views, window.rows, self->tile->need.shape[2]),
        .progress = {note_progress, self, 0, self->corrected},
        .chunk_pixels = self->in->worker ? pixels_at_a_time(job, self->tile, read) : 0};
    TL_TRY(hold_integrals(self, &correction.integrals, error));
    double started = tl_now();
    tl_prepare_report done;
    TL_TRY(tl_correct(context, &correction, &done, error));
    self->in_hand = (tl_measurement){.projections = correction.integrals,
                                     .first_view = window.first_view,
                                     .first_row = window.first_row,
                                     .values = TL_VALUES_LINE_INTEGRALS};
    self->repaired += done.repaired_pixels;
    self->in->report->outliers += done.outliers;
    self->in->report->correct_seconds += tl_now() - started;
    tl_release_chunk(self->in);
    return TL_OK;
}

static tl_status take_chunk(slab *self, tl_error *error)
{
    const tl_slab_job *job = self->of->job;
    const tl_region read = tl_chunk_of(&self->of->stage, self->tile, ++self->chunk);
    tl_measurement *measured = &self->in_hand;
    *measured = job->measured;
    if (self->of->fields) {
        measured->flats = self->of->fields[self->tile->index].flats;
        measured->darks = self->of->fields[self->tile->index].darks;
    } else {
        tl_slice_measurement(measured, 1, read.start[1], read.shape[1]);
    }
    measured->first_view = read.start[0];
    measured->first_row = read.start[1];
    TL_TRY(tl_take_chunk(self->in, &measured->projections));
    tl_crop_measurement(&job->corrections, measured);
    return job->corrections.only_crops ? TL_OK : correct(self, read, error);
}

static tl_status supply(void *state, int64_t view, tl_array *frames, int64_t *first_view, tl_error *error)
{
    slab *self = state;
    if (self->tile->chunks > 1 && self->chunk != (view - self->tile->need.start[0]) / self->tile->chunk)
        TL_TRY(take_chunk(self, error));
    *frames = self->in_hand.projections;
    *first_view = self->in_hand.first_view;
    return TL_OK;
}

static void release(void *state) { tl_release_chunk(((const slab *)state)->in); }

static void feed_in_chunks(slab *self, tl_fbp_input *input)
{
    const tl_slab_job *job = self->of->job;
    const tl_fbp_load load = load_of(self->tile);
    input->helix_pixels = tl_helix_pixels(&job->fbp_plan, &load);
    input->batch = job->cut.batch;
    input->first_slice = self->tile->out.start[0];
    input->whole_slices = job->grid.size[2];
    input->whole_batch = job->fbp_plan.batch;
    input->supply = supply;
    input->filtered = release;
    input->supplier = self;
}

/* With its first chunk in hand. */
static tl_status reconstruct(slab *self, tl_error *error)
{
    const tl_slab_job *job = self->of->job;
    const tl_measurement *measured = &self->in_hand;
    const tl_grid grid = grid_of(job, self->tile->out);
    tl_progress_span progress = {note_progress, self, self->corrected, 1};
    tl_fbp_input input = {.scan = job->corrections.scan,
                          .grid = &grid,
                          .projections = measured->projections,
                          .volume = *self->to,
                          .flats = measured->flats,
                          .darks = measured->darks,
                          .options = job->options,
                          .field = self->of->field_of_view,
                          .first_view = measured->first_view,
                          .first_row = measured->first_row};
    if (job->fbp_plan.backprojection) input.options.backprojection = job->fbp_plan.backprojection;
    input.options.values = measured->values;
    input.options.air = measured->air;
    input.options.progress = self->in->progress.progress ? tl_report_span : NULL;
    input.options.progress_user = &progress;
    if (self->in->worker) feed_in_chunks(self, &input);
    TL_TRY(tl_fbp(self->in->context, &input, self->in->report, error));
    return tl_restore_metal(self->in->context, job->corrections.settings.found_metal, &grid, self->to, error);
}

static tl_status run(void *user, const tl_tile *tile, tl_source *in, const tl_array *to, tl_error *error)
{
    const double correcting_share = 0.3;
    slab self = {user, tile, in, to, .chunk = -1};
    if (tile->chunks == 1 && !self.of->job->corrections.only_crops) self.corrected = correcting_share;
    tl_status status = take_chunk(&self, error);
    if (status == TL_OK) status = reconstruct(&self, error);
    in->report->repaired_pixels += self.repaired;
    tl_context_enter(in->context);
    tl_buffer_free(in->context, self.device, &self.integrals);
    tl_context_leave(in->context);
    if (self.of->fields) tl_window_data_free(&self.of->fields[tile->index]);
    return status;
}

static void open_stage(fbp_stage *self, const tl_slab_job *job)
{
    const tl_fbp_plan *fbp_plan = &job->fbp_plan;
    const bool gridded = fbp_plan->gridding.length > 0,
               independent = fbp_plan->map_class == TL_MAPS_SLICES && !gridded;
    const int64_t grain = job->context->device == TL_HOST ? (independent ? 32 : 16)
                          : gridded                       ? TL_GRIDDED_ON_GPU
                                                          : 64;
    int64_t shortest = tl_min(SHORTEST_BATCH, fbp_plan->batch);
    /* The tensor cores round their sums by the length of the batch, so theirs stays that of the whole. */
    for (const tl_context *each = job->context; each; each = each->next)
        if (each->device != TL_HOST && independent) shortest = fbp_plan->batch;
    *self = (fbp_stage){.job = job};
    self->stage = (tl_stage){self,
                             needs,
                             scratch_bytes,
                             run,
                             .shape = {job->grid.size[2], job->grid.size[1], job->grid.size[0]},
                             .input_type = job->measured.projections.type,
                             .output_type = TL_FLOAT32,
                             .frames = {.grain = grain},
                             .chunk = {shortest, .most = fbp_plan->batch},
                             .in_one_chunk = takes_views_together(job),
                             .smallest = gridded ? "one slice at a time, by the backprojection fourier,"
                                                 : "one slice at a time",
                             .reads = reads,
                             .begin = job->data.projections ? read_fields : NULL,
                             .host_bytes = field_bytes};
}

tl_status tl_cut_slabs(tl_slab_job *job, const tl_slab_cut *earlier, bool binding, tl_error *error)
{
    job->setting = tl_setting_of(job->context, job->in_place ? 1 : tl_count_devices(job->context));
    job->setting.ranks = job->parts;
    if (job->data.projections) job->setting.rows_decoded = tl_reader_decoded_rows(job->data.projections);
    job->setting.in_place = job->in_place;
    job->setting.narrows = job->narrows;
    fbp_stage self;
    open_stage(&self, job);
    bool kept = false;
    if (earlier) {
        job->tiling = (tl_tiling){tl_min(earlier->slices, job->grid.size[2]), job->grid.size[1],
                                  .chunk = earlier->batch};
        TL_TRY(tl_keep_tiles(&self.stage, &job->setting, &job->tiling, &kept, error));
        kept |= binding;
    }
    if (!kept) TL_TRY(tl_plan_tiles(&self.stage, &job->setting, &job->tiling, error));
    job->cut = (tl_slab_cut){job->tiling.frames, job->tiling.chunk};
    job->slabs = tl_count_tiles(&self.stage, &job->tiling);
    return TL_OK;
}

static tl_status read_views(void *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    return tl_reader_read(reader, start, into, error);
}

tl_status tl_run_slabs(const tl_slab_job *job, const tl_sink *sink, tl_report *report, tl_error *error)
{
    fbp_stage self;
    open_stage(&self, job);
    tl_array_end array = {.array = job->measured.projections};
    tl_execution execution = {
        &self.stage, &job->setting,
        job->tiling, {&array, tl_read_array},
        sink,        .progress = {job->options.progress, job->options.progress_user, 0, 1}};
    if (job->data.projections) {
        execution.feed = (tl_feed){job->data.projections, read_views};
        self.fields = tl_allocate(job->slabs, sizeof *self.fields, error);
        if (!self.fields) return TL_ERROR_MEMORY;
    } else {
        TL_TRY(tl_pool_create(tl_pool_size(job->context->pool), &array.pool, error));
    }
    *report = tl_slab_job_report(job);
    const tl_status status = tl_execute(&execution, report, error);
    for (int64_t i = 0; self.fields && i < job->slabs; i++) tl_window_data_free(&self.fields[i]);
    free(self.fields);
    tl_pool_free(array.pool);
    return status;
}

/* Planning takes milliseconds, so a generous guess comes first: all the views, widened, and some spectra. */
static bool gridding_surely_fits(const tl_slab_job *job, const tl_array *volume)
{
    enum { WIDENED = 3, SPECTRA = 5, SMALL_BYTES = 256 << 20 };
    tl_context *context = job->context;
    const int64_t views = tl_byte_count(job->measured.projections.shape, TL_FLOAT32),
                  voxels = tl_byte_count(volume->shape, TL_FLOAT32), slices = volume->shape[0],
                  bytes = WIDENED * views + (volume->device == context->device ? 0 : voxels) +
                          SPECTRA * (views + voxels) / slices * tl_gridded_at_once(context, slices);
    return !context->memory && (bytes < SMALL_BYTES || bytes <= tl_context_device_budget(context));
}

tl_status tl_cut_in_memory(tl_slab_job *job, const tl_array *volume, tl_error *error)
{
    const tl_scan *scan = job->corrections.scan;
    if (tl_scan_is_cone(scan) || gridding_surely_fits(job, volume)) return TL_OK;
    TL_TRY(tl_plan_fbp(scan, &job->grid, &job->options, &job->fbp_plan, error));
    if (!job->fbp_plan.gridding.length) return TL_OK;
    job->setting.devices = 1;
    fbp_stage self;
    open_stage(&self, job);
    self.stage.in_one_chunk = true;
    const int64_t budget = tl_context_device_budget(job->context), all = volume->shape[0];
    tl_tile tile = {.out = tl_whole_region(volume->shape), .chunk = job->fbp_plan.batch, .chunks = 1};
    for (int64_t *slices = tile.out.shape; *slices > 1; job->cut.slices = *slices = tl_ceil_div(*slices, 2)) {
        tile.out.start[0] = (all - *slices) / 2;
        TL_TRY(needs(&self, tile.out, &tile.need, error));
        const int64_t apart =
            volume->device == job->context->device ? 0 : tl_region_bytes(tile.out, TL_FLOAT32);
        if (scratch_bytes(&self, &tile) + apart <= budget) break;
    }
    return TL_OK;
}

/* Small calls are many, so this makes no plan, and finds the rows in sight only to spare corrections. */
tl_status tl_run_in_memory(const tl_slab_job *job, const tl_array *volume, tl_report *report, tl_error *error)
{
    fbp_stage self;
    tl_field field;
    open_stage(&self, job);
    self.stage.in_one_chunk = true;
    self.field_of_view = &field;
    const tl_scan *scan = job->corrections.scan;
    const int64_t all = volume->shape[0], step = job->cut.slices ? job->cut.slices : all;
    const tl_progress_span progress = {job->options.progress, job->options.progress_user, 0, 1};
    *report = tl_slab_job_report(job);
    for (int64_t first = 0; first < all; first += step, report->slabs++) {
        const tl_array part = tl_array_slice(volume, 0, first, tl_min(step, all - first));
        tl_tile tile = {0, tl_whole_region(part.shape),
                        tl_region_of_window(tl_whole_window(scan), scan->options.columns), .chunks = 1};
        tile.out.start[0] = first;
        if (!job->corrections.only_crops) TL_TRY(needs(&self, tile.out, &tile.need, error));
        const tl_source in = {job->context, report,
                              tl_part_of_span(progress, first, first + part.shape[0], all),
                              .whole = job->measured.projections};
        const int64_t repaired = report->repaired_pixels;
        TL_TRY(tl_execute_whole(&self.stage, &tile, in, &part, error));
        report->repaired_pixels += repaired;
    }
    tl_warn_of_missing_rays(job->context, &field, &job->grid, job->options.mask);
    return TL_OK;
}
