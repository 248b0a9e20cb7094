/* Fingerprints of what a run was given, before any arithmetic, so that they are the same on every device.
 * Checkpoints fix the order of the options that are listed here, and later ones join by their tables. */
#include "core/memory.h"
#include "ops/correct/options.h"
#include "solve/options.h"
#include "solve/solving.h"

#include <stdlib.h>

static uint64_t mixed(uint64_t print, double number)
{
    uint64_t bits;
    number = isnan(number) ? NAN : number;
    memcpy(&bits, &number, sizeof bits);
    return tl_hash(print ^ bits);
}

static uint64_t mixed_all(uint64_t print, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) print = mixed(print, numbers[i]);
    return print;
}

typedef struct frame_job {
    tl_array frame;
    uint64_t *of_rows;
} frame_job;

static void mix_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const frame_job *job = argument;
    const tl_array *frame = &job->frame;
    uint64_t sum = 0;
    for (int64_t column = 0; column < frame->shape[2]; column++)
        sum += mixed((uint64_t)column,
                     tl_element(frame->data, frame->type, tl_array_offset(frame, 0, row, column)));
    job->of_rows[row] = sum;
}

static tl_status mix_array(tl_context *context, const tl_array *array, uint64_t *print, tl_error *error)
{
    *print = tl_hash(*print);
    if (!array->data) return TL_OK;
    tl_buffer buffer = {0};
    frame_job job = {.of_rows = tl_allocate(array->shape[1], sizeof *job.of_rows, error)};
    tl_status status = job.of_rows ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t index = 0; index < array->shape[0] && status == TL_OK; index++) {
        status = tl_frame_on_host(context, array, index, &buffer, &job.frame, error);
        if (status != TL_OK) break;
        tl_pool_run(context->pool, array->shape[1], mix_row, &job);
        for (int64_t row = 0; row < array->shape[1]; row++) *print = tl_hash(*print ^ job.of_rows[row]);
    }
    free(buffer.memory);
    free(job.of_rows);
    return status;
}

/* To a thousandth of a pixel, since sines and an axis that was found may differ in their last bits. */
static uint64_t mixed_scan(uint64_t print, const tl_scan *scan)
{
    const tl_scan_options *shape = &scan->options;
    const double unit = tl_length(scan->views[0].column_step) / 1024;
    for (int64_t i = 0; i < shape->views * (int64_t)(sizeof(tl_view) / sizeof(double)); i++)
        print = mixed(print, floor(shape->vectors[i] / unit + 1 / TL_PI));
    return mixed_all(print, (const double[]){shape->beam, shape->curved, shape->clip_rays}, 3);
}

static uint64_t mixed_corrections(uint64_t print, const tl_corrections *given)
{
    for (int k = 0; k < 2; k++)
        print = mixed_all(print,
                          (const double[]){(double)given->crop_columns[k], (double)given->crop_rows[k],
                                           (double)given->air_columns[k]},
                          3);
    for (int64_t k = 0; k < given->flat_groups; k++) print = mixed(print, (double)given->flats_at[k]);
    const double numbers[] = {given->zingers,    given->dead_pixels,        (double)given->bin,
                              given->rings,      (double)given->ring_width, (double)given->large_ring_width,
                              given->ring_snr,   given->delta_over_beta,    given->energy_kev,
                              given->propagation};
    return mixed_all(mixed_all(print, numbers, TL_COUNT_OF(numbers)), given->hardening,
                     (size_t)given->hardening_terms);
}

tl_status tl_take_fingerprints(tl_solving *job, const tl_measurement *measured, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    const double numbers[] = {given->method,   given->model,           (double)job->report.subsets,
                              given->strength, given->huber,           given->lower,
                              given->upper,    given->weigh_by_counts, given->no_margins,
                              given->start,    measured->values,       measured->air};
    uint64_t options = mixed_corrections(mixed_all(0, numbers, TL_COUNT_OF(numbers)), &job->plan.settings);
    for (int axis = 0; axis < 3; axis++)
        options = mixed_all(
            options,
            (const double[]){(double)job->grid.size[axis], job->grid.voxel[axis], job->grid.centre[axis]}, 3);
    const tl_solve_options defaults = tl_solve_defaults();
    options = tl_mix_later_options(options, tl_solver_options, given, &defaults,
                                   offsetof(tl_solve_options, progress_user));
    job->checkpoint.options = tl_mix_later_corrections(options, &job->plan.settings);
    job->checkpoint.inputs = mixed_scan(0, job->recorded);
    const tl_array arrays[] = {measured->projections, measured->flats,    measured->darks,
                               job->support.array,    job->weights.array, job->start.array};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++)
        TL_TRY(mix_array(job->context, &arrays[i], &job->checkpoint.inputs, error));
    return TL_OK;
}
