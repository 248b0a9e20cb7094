/* Shares the corrections' rows among threads. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { LINE_FLOATS = 16, TASK_PIXELS = 1 << 15, SUBTRACTED_VIEWS = 16 };

typedef struct step step;

struct step {
    void (*line)(step *self, int64_t view, int64_t row, int worker);
    const void *settings;
    const tl_array *from, *lines;
    float *scratch;

    const tl_correction_kernels *kernels;
    int64_t views, task_lines; /* `views` counts pairs or runs of views for some steps */
    _Atomic int64_t count;
};

static void run_task(void *argument, int64_t task, int worker)
{
    step *self = argument;
    int64_t rows = self->lines->shape[1], end = tl_min((task + 1) * self->task_lines, self->views * rows);
    for (int64_t i = task * self->task_lines; i < end; i++) self->line(self, i / rows, i % rows, worker);
}

/* Calls the step for each row of each run of `together` views. Returns what the calls counted. */
static int64_t run_step(tl_context *context, step *self, int64_t together)
{
    const int64_t *shape = self->lines->shape;
    self->kernels = tl_cpu_kernels_of(context)->correction;
    self->views = tl_ceil_div(shape[0], together);
    self->task_lines = tl_ceil_div(TASK_PIXELS, together * shape[2]);
    tl_pool_run(context->pool, tl_ceil_div(self->views * shape[1], self->task_lines), run_task, self);
    return self->count;
}

static int64_t padded_columns(const tl_array *lines) { return tl_round_up(lines->shape[2], LINE_FLOATS); }

static void integrals_of_line(step *self, int64_t view, int64_t row, int worker)
{
    const tl_levels *levels = self->settings;
    int64_t columns = self->lines->shape[2], pitch = padded_columns(self->lines);
    float *values = self->scratch + 2 * pitch * worker, *restrict blended = values + pitch;
    tl_filtering problem = {.columns = columns,
                            .intensities = levels->intensities,
                            .flat = levels->flat ? levels->flat + row * columns : NULL,
                            .dark = levels->dark ? levels->dark + row * columns : NULL,
                            .air = levels->air};
    if (problem.flat && levels->blends) {
        for (int64_t c = 0; c < columns; c++)
            blended[c] = tl_blend_flats(problem.flat + c, levels->flat_stride, levels->blends[view]);
        problem.flat = blended;
    }
    tl_array frames = tl_array_slice(self->from, 1, row, 1);
    int64_t repaired = self->kernels->integrals(&problem, &frames, view, 0, values);
    if (repaired > 0) self->count += repaired;
    memcpy(tl_row_at(self->lines, view, row), values, (size_t)columns * sizeof *values);
}

static tl_status integrals(tl_context *context, const tl_levels *levels, const tl_array *frames,
                           const tl_array *lines, int64_t *repaired, tl_error *error)
{
    float *scratch =
        tl_allocate_aligned(2 * padded_columns(lines) * tl_pool_size(context->pool), sizeof(float), error);
    if (!scratch) return TL_ERROR_MEMORY;
    int64_t count = run_step(context,
                             &(step){.line = integrals_of_line,
                                     .settings = levels,
                                     .from = frames,
                                     .lines = lines,
                                     .scratch = scratch},
                             1);
    if (repaired) *repaired += count;
    free(scratch);
    return TL_OK;
}

static void replace_in_line(step *self, int64_t view, int64_t row, int worker)
{
    (void)worker;
    const tl_outliers *outliers = self->settings;
    const float *rows[3];
    for (int i = 0; i < 3; i++)
        rows[i] = tl_row_at(self->from, view,
                            tl_clamp(outliers->first_row + row + i - 1, 0, self->from->shape[1] - 1));
    int64_t count = self->kernels->replace_outliers(outliers, rows, self->lines->shape[2],
                                                    tl_row_at(self->lines, view, row));
    if (count > 0) self->count += count;
}

static tl_status replace_outliers(tl_context *context, const tl_outliers *outliers, const tl_array *from,
                                  const tl_array *lines, int64_t *replaced, tl_error *error)
{
    (void)error;
    *replaced += run_step(
        context, &(step){.line = replace_in_line, .settings = outliers, .from = from, .lines = lines}, 1);
    return TL_OK;
}

static void level_line(step *self, int64_t view, int64_t row, int worker)
{
    (void)worker;
    const int64_t *columns = self->settings, width = self->lines->shape[2];
    float *line = tl_row_at(self->lines, view, row);
    double sums[2] = {0, 0};
    for (int64_t c = 0; c < columns[0]; c++) sums[0] += line[c];
    for (int64_t c = width - columns[1]; c < width; c++) sums[1] += line[c];
    tl_air_line air = tl_fit_air(columns, width, sums[0], sums[1]);
    for (int32_t c = 0; c < (int32_t)width; c++) line[c] -= air.first + air.slope * (float)c;
}

static tl_status level_air(tl_context *context, const int64_t columns[2], const tl_array *lines,
                           tl_error *error)
{
    (void)error;
    run_step(context, &(step){.line = level_line, .settings = columns, .lines = lines}, 1);
    return TL_OK;
}

static void bin_line(step *self, int64_t view, int64_t row, int worker)
{
    (void)worker;
    float *line = tl_row_at(self->lines, view, row);
    for (int64_t c = 0; c < self->lines->shape[2]; c++)
        line[c * self->lines->strides[2]] = tl_binned(self->from, self->settings, view, row, c);
}

static tl_status bin(tl_context *context, const int64_t across[2], const tl_array *from, const tl_array *to,
                     tl_error *error)
{
    (void)error;
    run_step(context, &(step){.line = bin_line, .settings = across, .from = from, .lines = to}, 1);
    return TL_OK;
}

static void find_in_row(step *self, int64_t run, int64_t row, int worker)
{
    (void)run;
    (void)worker;
    self->kernels->find_stripes(self->settings, self->lines, row);
}

static void subtract_from_run(step *self, int64_t run, int64_t row, int worker)
{
    (void)worker;
    int64_t first = run * SUBTRACTED_VIEWS;
    self->kernels->subtract_stripes(self->settings, self->lines, row, first,
                                    tl_min(SUBTRACTED_VIEWS, self->lines->shape[0] - first));
}

static tl_status remove_stripes(tl_context *context, const tl_stripes *stripes, const tl_array *lines,
                                tl_error *error)
{
    (void)error;
    run_step(context, &(step){.line = find_in_row, .settings = stripes, .lines = lines}, lines->shape[0]);
    run_step(context, &(step){.line = subtract_from_run, .settings = stripes, .lines = lines},
             SUBTRACTED_VIEWS);
    return TL_OK;
}

static void transform_pair(step *self, int64_t pair, int64_t row, int worker)
{
    (void)worker;
    self->kernels->to_spectrum(self->settings, self->lines, pair, row);
}

static void restore_pair(step *self, int64_t pair, int64_t row, int worker)
{
    (void)worker;
    self->kernels->from_spectra(self->settings, self->lines, pair, row);
}

static tl_status retrieve_phase(tl_context *context, const tl_phase *phase, const tl_array *lines,
                                tl_error *error)
{
    (void)error;
    run_step(context, &(step){.line = transform_pair, .settings = phase, .lines = lines}, 2);
    run_step(context, &(step){.line = restore_pair, .settings = phase, .lines = lines}, 2);
    return TL_OK;
}

static void polynomial_of_line(step *self, int64_t view, int64_t row, int worker)
{
    (void)worker;
    const tl_polynomial polynomial = *(const tl_polynomial *)self->settings;
    float *line = tl_row_at(self->lines, view, row);
    for (int64_t c = 0; c < self->lines->shape[2]; c++) line[c] = tl_polynomial_at(&polynomial, line[c]);
}

static tl_status apply_polynomial(tl_context *context, const tl_polynomial *polynomial, const tl_array *lines,
                                  tl_error *error)
{
    (void)error;
    run_step(context, &(step){.line = polynomial_of_line, .settings = polynomial, .lines = lines}, 1);
    return TL_OK;
}

const tl_correction_table tl_cpu_correction = {integrals,      replace_outliers, level_air,       bin,
                                               remove_stripes, retrieve_phase,   apply_polynomial};
