/* Rings need a row's every view, and phase retrieval a view's every row. So the first pass takes chunks of
 * rows, and the second, which only phase retrieval needs, chunks of views. */
#include "ops/correct/correct.h"

#include "ops/correct/metal.h"
#include "ops/correct/tables.h"

enum { CHUNK_PIXELS = 1 << 25, THREAD_PIXELS = 1 << 20 }; /* work stops only between chunks */

typedef struct corrector {
    tl_context *context;
    const tl_correction_job *job;
    const tl_correction_table *kernels;
    tl_measurement measured; /* just what the window needs */
    int64_t chunk_pixels, chunk_rows;
    tl_correction_tables tables;
    tl_staging staging;
    tl_buffer raw, cleaned, result, work;
    tl_buffer on_host;
} corrector;

static tl_status hold_floats(corrector *self, tl_buffer *buffer, const int64_t shape[3], tl_array *array,
                             tl_error *error)
{
    *array = tl_contiguous_array(NULL, TL_FLOAT32, self->context->device, shape);
    return tl_buffer_hold(self->context, self->context->device, buffer, array, error);
}

static tl_status hold_work(corrector *self, int64_t count, float **work, tl_error *error)
{
    tl_array array;
    TL_TRY(hold_floats(self, &self->work, (int64_t[]){1, 1, count}, &array, error));
    *work = array.data;
    return TL_OK;
}

/* The part itself, if the kernels can work in it, or else memory of its shape. */
static tl_status lines_for(corrector *self, const tl_array *part, tl_array *lines, tl_error *error)
{
    *lines = *part;
    const bool is_copied = self->job->plan->settings.found_metal && part->device != TL_HOST;
    if (part->device == self->context->device && part->strides[2] == 1 &&
        part->strides[1] == part->shape[2] && (!is_copied || tl_array_is_contiguous(part)))
        return TL_OK;
    return hold_floats(self, &self->result, part->shape, lines, error);
}

static tl_status move(corrector *self, const tl_array *to, const tl_array *from, tl_error *error)
{
    tl_context *context = self->context;
    if (to->data == from->data) return TL_OK;
    if (to->device != TL_HOST && from->device != TL_HOST)
        return self->kernels->bin(context, (int64_t[]){1, 1}, from, to, error);
    TL_TRY(context->backend->memory->wait(context, error));
    return context->backend->memory->copy(context, to, from, error);
}

/* Rows of the measurement's arrays. */
typedef struct raw_rows {
    int64_t first, count;  /* with the margin */
    int64_t before, inner; /* rows of margin at the start, and rows without any */
} raw_rows;

static raw_rows raw_rows_of(const corrector *self, int64_t first, int64_t count)
{
    const tl_correction_plan *plan = self->job->plan;
    int64_t start = (self->job->window.first_row + first) * plan->bin[1] - self->measured.first_row;
    int64_t margin = tl_replaces_outliers(plan), inner = count * plan->bin[1], before = tl_min(margin, start);
    int64_t end = tl_min(start + inner + margin, self->measured.projections.shape[1]);
    return (raw_rows){start - before, end - start + before, before, inner};
}

/* The margins' repairs are counted with their own chunks. */
static tl_status take_integrals(corrector *self, raw_rows rows, const tl_array *frames, const tl_array *lines,
                                tl_error *error)
{
    const int64_t edges[] = {0, rows.before, rows.before + rows.inner, rows.count};
    for (int part = 0; part < 3; part++) {
        int64_t first = edges[part], count = edges[part + 1] - first,
                skipped = (rows.first + first) * lines->shape[2];
        if (count == 0) continue;
        tl_levels levels = self->tables.levels;
        if (levels.flat) levels.flat += skipped;
        if (levels.dark) levels.dark += skipped;
        tl_array from = tl_array_slice(frames, 1, first, count), to = tl_array_slice(lines, 1, first, count);
        TL_TRY(self->kernels->integrals(self->context, &levels, &from, &to,
                                        part == 1 ? self->tables.counters + TL_REPAIRED : NULL, error));
    }
    return TL_OK;
}

/* The steps up to binning. The last that moves the values puts them in `lines`. */
static tl_status correct_pixels(corrector *self, raw_rows rows, const tl_array *frames, const tl_array *lines,
                                tl_error *error)
{
    const tl_correction_plan *plan = self->job->plan;
    const tl_corrections *settings = &plan->settings;
    tl_array cleaned = *lines;
    if (settings->bin > 1)
        TL_TRY(hold_floats(self, &self->cleaned, (int64_t[]){frames->shape[0], rows.inner, frames->shape[2]},
                           &cleaned, error));
    tl_array raw = cleaned;
    if (tl_replaces_outliers(plan)) TL_TRY(hold_floats(self, &self->raw, frames->shape, &raw, error));
    TL_TRY(take_integrals(self, rows, frames, &raw, error));
    if (tl_replaces_outliers(plan)) {
        tl_outliers outliers = {settings->zingers > 0 ? (float)settings->zingers : INFINITY,
                                settings->dead_pixels > 0 ? (float)settings->dead_pixels : INFINITY,
                                rows.before};
        TL_TRY(self->kernels->replace_outliers(self->context, &outliers, &raw, &cleaned,
                                               self->tables.counters + TL_REPLACED, error));
    }
    if (settings->air_columns[0] || settings->air_columns[1])
        TL_TRY(self->kernels->level_air(self->context, settings->air_columns, &cleaned, error));
    return settings->bin > 1 ? self->kernels->bin(self->context, plan->bin, &cleaned, lines, error) : TL_OK;
}

/* `view` and `row` are where the lines begin in the window. */
static tl_status replace_trace(corrector *self, int64_t view, int64_t row, const tl_array *lines,
                               tl_error *error)
{
    const tl_metal *metal = self->job->plan->settings.found_metal;
    const tl_scan_window window = {self->job->window.first_view + view, lines->shape[0],
                                   self->job->window.first_row + row, lines->shape[1]};
    if (!metal || !tl_meets_trace(metal, window)) return TL_OK;
    tl_array here = *lines;
    if (lines->device != TL_HOST)
        TL_TRY(tl_buffer_hold(self->context, TL_HOST, &self->on_host, &here, error));
    TL_TRY(move(self, &here, lines, error));
    tl_replace_trace(self->context->pool, metal, window, &here);
    return move(self, lines, &here, error);
}

static tl_status last_steps(corrector *self, int64_t view, int64_t row, const tl_array *lines,
                            tl_error *error)
{
    TL_TRY(replace_trace(self, view, row, lines, error));
    if (!self->job->plan->settings.hardening_terms) return TL_OK;
    return self->kernels->apply_polynomial(self->context, &self->tables.polynomial, lines, error);
}

static tl_status correct_rows(corrector *self, int64_t first, const tl_array *frames, const tl_array *lines,
                              tl_error *error)
{
    TL_TRY(correct_pixels(self, raw_rows_of(self, first, lines->shape[1]), frames, lines, error));
    if (self->job->plan->settings.rings) {
        tl_stripes stripes = self->tables.stripes;
        stripes.axes += first;
        TL_TRY(hold_work(self, lines->shape[1] * TL_STRIPE_PLANES * lines->shape[2], &stripes.work, error));
        TL_TRY(self->kernels->remove_stripes(self->context, &stripes, lines, error));
    }
    return self->tables.phase.length ? TL_OK : last_steps(self, 0, first, lines, error);
}

static tl_status finish_chunk(corrector *self, double done, tl_error *error)
{
    tl_progress_span span = self->job->progress;
    TL_TRY(self->context->backend->memory->wait(self->context, error));
    return tl_report_span(&span, done) ? TL_OK : TL_FAIL(error, TL_CANCELLED, "the corrections were stopped");
}

static tl_status pass_over_rows(corrector *self, double share, tl_error *error)
{
    const int64_t all = self->job->window.rows;
    for (int64_t first = 0; first < all; first += self->chunk_rows) {
        const int64_t count = tl_min(self->chunk_rows, all - first);
        const raw_rows rows = raw_rows_of(self, first, count);
        const tl_array raw = tl_array_slice(&self->measured.projections, 1, rows.first, rows.count),
                       part = tl_array_slice(&self->job->integrals, 1, first, count);
        tl_array frames, lines;
        TL_TRY(tl_stage_frames(&self->staging, &raw, &frames, error));
        TL_TRY(lines_for(self, &part, &lines, error));
        TL_TRY(correct_rows(self, first, &frames, &lines, error));
        TL_TRY(move(self, &part, &lines, error));
        TL_TRY(finish_chunk(self, share * (double)(first + count) / (double)all, error));
    }
    return TL_OK;
}

static tl_status pass_over_views(corrector *self, double done_before, tl_error *error)
{
    const tl_array *integrals = &self->job->integrals;
    tl_phase phase = self->tables.phase;
    int64_t views = integrals->shape[0], pair_floats = 4 * phase.length * integrals->shape[1];
    int64_t pairs = tl_clamp(self->chunk_pixels / pair_floats, 1, tl_ceil_div(views, 2));
    TL_TRY(hold_work(self, pairs * pair_floats, &phase.work, error));
    for (int64_t first = 0; first < views; first += 2 * pairs) {
        tl_array part = tl_array_slice(integrals, 0, first, tl_min(2 * pairs, views - first)), lines;
        TL_TRY(lines_for(self, &part, &lines, error));
        TL_TRY(move(self, &lines, &part, error));
        TL_TRY(self->kernels->retrieve_phase(self->context, &phase, &lines, error));
        TL_TRY(last_steps(self, first, 0, &lines, error));
        TL_TRY(move(self, &part, &lines, error));
        TL_TRY(finish_chunk(
            self, 1 - (1 - done_before) * (double)(views - first - part.shape[0]) / (double)views, error));
    }
    return TL_OK;
}

static void narrow_to_window(corrector *self)
{
    tl_measurement *measured = &self->measured;
    tl_scan_window window = self->job->window;
    raw_rows rows = raw_rows_of(self, 0, window.rows);
    tl_slice_measurement(measured, 1, rows.first, rows.count);
    measured->projections =
        tl_array_slice(&measured->projections, 0, window.first_view - measured->first_view, window.views);
    measured->first_view = window.first_view;
}

/* A CPU's threads each judge the stripes of one row, so a chunk has as many rows. */
static void size_chunks(corrector *self)
{
    const tl_correction_job *job = self->job;
    const int64_t *raw = self->measured.projections.shape;
    bool by_threads = self->context->device == TL_HOST && job->plan->settings.rings && !job->chunk_pixels;
    const int64_t usual =
        self->context->device == TL_HOST
            ? tl_min((int64_t)THREAD_PIXELS * tl_pool_size(self->context->pool), CHUNK_PIXELS)
            : CHUNK_PIXELS;
    self->chunk_pixels = job->chunk_pixels ? job->chunk_pixels : usual;
    self->chunk_rows = tl_round_up(tl_max(self->chunk_pixels / (raw[0] * raw[2] * job->plan->bin[1]), 1),
                                   by_threads ? tl_pool_size(self->context->pool) : 1);
}

static tl_status run(corrector *self, tl_prepare_report *report, tl_error *error)
{
    tl_context *context = self->context;
    const tl_memory_table *memory = context->backend->memory;
    const tl_correction_job *job = self->job;
    TL_TRY(tl_check_fitted(job->plan, error));
    narrow_to_window(self);
    size_chunks(self);
    TL_TRY(memory->wait(context, error)); /* the caller's kernels may be writing the arrays */
    TL_TRY(tl_make_correction_tables(&self->staging, job->plan, &self->measured, job->window, &self->tables,
                                     error));
    TL_TRY(memory->wait(context, error));
    const double share_of_rows = self->tables.phase.length ? 0.4 : 1; /* of the progress */
    TL_TRY(pass_over_rows(self, share_of_rows, error));
    if (self->tables.phase.length) TL_TRY(pass_over_views(self, share_of_rows, error));
    int64_t counts[TL_COUNTERS];
    tl_array to = tl_host_array(counts, TL_INT64, 1, 1, TL_COUNTERS);
    tl_array from = tl_contiguous_array(self->tables.counters, TL_INT64, context->device, to.shape);
    TL_TRY(memory->copy(context, &to, &from, error));
    *report = (tl_prepare_report){sizeof *report, self->measured.values, self->measured.air,
                                  counts[TL_REPAIRED], counts[TL_REPLACED]};
    return TL_OK;
}

tl_status tl_correct(tl_context *context, const tl_correction_job *job, tl_prepare_report *report,
                     tl_error *error)
{
    corrector self = {context, job, context->backend->correction, job->measured,
                      .staging = {.context = context}};
    tl_context_enter(context);
    const tl_status status = run(&self, report, error);
    context->backend->memory->wait(context, NULL);
    void *buffers[] = {self.raw.memory, self.cleaned.memory, self.result.memory, self.work.memory};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++) context->backend->memory->release(context, buffers[i]);
    tl_buffer_free(context, TL_HOST, &self.on_host);
    tl_stage_free(&self.staging);
    tl_correction_tables_free(context, &self.tables);
    tl_context_leave(context);
    return status;
}
