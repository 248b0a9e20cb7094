/* Fingerprints of what a run was given, before any arithmetic, so that they are the same on every device.
 * Checkpoints fix the order of the options that are listed here, and later ones join by their tables. */
#include "core/memory.h"
#include "ops/correct/options.h"
#include "solve/options.h"
#include "solve/solving.h"

#include <stdlib.h>

static uint64_t bits_of(double number)
{
    uint64_t bits;
    number = isnan(number) ? NAN : number;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static uint64_t mixed(uint64_t print, double number) { return tl_hash(print ^ bits_of(number)); }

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

enum { AIR = 11 }; /* its place among the options */

/* For free(). */
static double *list_options(const tl_solving *job, tl_values values, double air, size_t *count,
                            tl_error *error)
{
    const tl_solve_options *given = &job->options;
    const tl_corrections *steps = &job->plan.settings;
    const double first[] = {
        given->method, given->model, (double)job->report.subsets, given->strength,   given->huber,
        given->lower,  given->upper, given->weigh_by_counts,      given->no_margins, given->start,
        values,        [AIR] = air};
    const double later[] = {steps->zingers,    steps->dead_pixels,        (double)steps->bin,
                            steps->rings,      (double)steps->ring_width, (double)steps->large_ring_width,
                            steps->ring_snr,   steps->delta_over_beta,    steps->energy_kev,
                            steps->propagation};
    enum { PAIRS_AND_GRID = 3 * 2 + 3 * 3 };
    *count = TL_COUNT_OF(first) + TL_COUNT_OF(later) + PAIRS_AND_GRID +
             (size_t)(steps->flat_groups + steps->hardening_terms);
    double *list = tl_allocate((int64_t)*count, sizeof *list, error);
    if (!list) return NULL;
    double *at = mempcpy(list, first, sizeof first);
    for (int k = 0; k < 2; k++) {
        *at++ = (double)steps->crop_columns[k];
        *at++ = (double)steps->crop_rows[k];
        *at++ = (double)steps->air_columns[k];
    }
    for (int64_t k = 0; k < steps->flat_groups; k++) *at++ = (double)steps->flats_at[k];
    at = mempcpy(at, later, sizeof later);
    for (int64_t k = 0; k < steps->hardening_terms; k++) *at++ = steps->hardening[k];
    for (int axis = 0; axis < 3; axis++) {
        *at++ = (double)job->grid.size[axis];
        *at++ = job->grid.voxel[axis];
        *at++ = job->grid.centre[axis];
    }
    return list;
}

/* The inverse of tl_hash. */
static uint64_t unhashed(uint64_t print)
{
    print = (print ^ (print >> 31) ^ (print >> 62)) * 0x319642B2D24D8EC3ULL;
    print = (print ^ (print >> 27) ^ (print >> 54)) * 0x96DE1B173F119089ULL;
    return (print ^ (print >> 30) ^ (print >> 60)) * 0xF1DE83E19937733DULL - 1;
}

/* The level is the one unknown in a chain that can be undone. 0.1.0's estimates were floats, and after other
 * options a positive float comes out once in 10^10 times. */
tl_status tl_recall_air(const tl_solving *job, double *air, tl_error *error)
{
    uint64_t print = 0;
    size_t count = 0;
    TL_TRY(tl_peek_at_checkpoint(job->options.checkpoint, &print, error));
    double *list = list_options(job, TL_VALUES_INTENSITIES, 0, &count, error), level = 0;
    if (!list) return TL_ERROR_MEMORY;
    while (--count > AIR) print = unhashed(print) ^ bits_of(list[count]);
    print = unhashed(print) ^ mixed_all(0, list, AIR);
    free(list);
    memcpy(&level, &print, sizeof level);
    if (level > 0 && level <= FLT_MAX && level == (float)level) *air = level;
    return TL_OK;
}

tl_status tl_take_fingerprints(tl_solving *job, const tl_measurement *measured, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    size_t count = 0;
    double *list = list_options(job, measured->values, measured->air, &count, error);
    if (!list) return TL_ERROR_MEMORY;
    uint64_t options = mixed_all(0, list, count);
    free(list);
    const tl_solve_options defaults = tl_solve_defaults();
    options = tl_mix_later_options(
        options, tl_solver_options, given, &defaults,
        " iterations tolerance subsets strength huber lower upper weigh_by_counts no_margins model ");
    if (given->denoiser) options = tl_hash(options);
    job->checkpoint.options = tl_mix_later_corrections(options, &job->plan.settings);
    job->checkpoint.inputs = mixed_scan(0, job->recorded);
    const tl_array arrays[] = {measured->projections, measured->flats,    measured->darks,
                               job->support.array,    job->weights.array, job->start.array};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++)
        TL_TRY(mix_array(job->context, &arrays[i], &job->checkpoint.inputs, error));
    return TL_OK;
}
