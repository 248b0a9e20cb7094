#include "backend/reference/reference.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct filter {
    tl_filtering problem;
    int64_t repaired;
    double *taps, *integrals, *padded; /* each as long as the circle */
    double storage[];
} filter;

static tl_status sum_frames(tl_context *context, const tl_array *frames, float scale, float *sum, bool add,
                            tl_error *error)
{
    (void)context;
    (void)error;
    for (int64_t row = 0; row < frames->shape[1]; row++)
        for (int64_t column = 0; column < frames->shape[2]; column++, sum++) {
            double total = 0;
            for (int64_t frame = 0; frame < frames->shape[0]; frame++)
                total += tl_element(frames->data, frames->type, tl_array_offset(frames, frame, row, column));
            *sum = (float)((add ? *sum : 0) + scale * total);
        }
    return TL_OK;
}

void tl_reference_taps(const double *response, int64_t length, double *taps, double *scratch)
{
    double *cosines = scratch;
    for (int64_t i = 0; i < length; i++) cosines[i] = cos(2 * TL_PI * (double)i / (double)length);
    for (int64_t i = 0; i <= length / 2; i++) {
        double sum = response[0] + response[length / 2] * (i % 2 ? -1 : 1);
        for (int64_t k = 1; k < length / 2; k++) sum += 2 * response[k] * cosines[i * k & (length - 1)];
        taps[i] = taps[(length - i) % length] = sum / (double)length;
    }
}

static tl_status create(tl_context *context, const tl_filtering *problem, void **state, tl_error *error)
{
    (void)context;
    int64_t length = problem->length;
    filter *self = *state = tl_allocate(1, sizeof *self + 3 * (size_t)length * sizeof(double), error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (filter){*problem, 0, self->storage, self->storage + length, self->storage + 2 * length};
    tl_reference_taps(problem->response, length, self->taps, self->padded);
    return TL_OK;
}

double tl_reference_integral(bool intensities, double value, double flat, double dark)
{
    if (!intensities) return fabs(value) <= TL_LARGEST_INTEGRAL ? value : NAN;
    double open = flat - dark, signal = value - dark;
    if (!(open > 0 && open <= FLT_MAX && fabs(signal) <= FLT_MAX)) return NAN;
    return signal > 0 ? log(open / signal) : INFINITY;
}

double tl_reference_repair(const double *integrals, int64_t columns, int64_t column)
{
    double sum = 0, found = 0;
    for (int64_t side = -1; side <= 1; side += 2)
        for (int64_t at = column + side; at >= 0 && at < columns && llabs(at - column) <= TL_REPAIR_REACH;
             at += side)
            if (isfinite(integrals[at])) {
                sum += integrals[at];
                found++;
                break;
            }
    if (found > 0) return sum / found;
    return isnan(integrals[column]) ? 0 : TL_STARVED_INTEGRAL;
}

static double weight(const tl_view_weights *view, const float *shares, int64_t columns, double column,
                     double row)
{
    double along = 0, squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        double ray = view->ray[axis] + column * view->column_step[axis] + row * view->row_step[axis];
        along += ray * view->inward[axis];
        squared += ray * ray;
    }
    if (!shares) return along / sqrt(squared);
    row -= view->middle_row;
    double at =
        fmin(fmax((column + view->shear * row) / (1 + view->keystone * row), 0), (double)(columns - 1));
    int64_t left = (int64_t)at, right = tl_min(left + 1, columns - 1);
    return along / sqrt(squared) * (shares[left] + (at - (double)left) * (shares[right] - shares[left]));
}

/* `end` is the row's first or last value, and `inward` is 1 or -1. Lagrange's parabola gives the slope and
 * the curvature, each of which counts only if it lowers the continuation. */
static double continued(const tl_filtering *problem, const double *end, int64_t inward, int64_t distance)
{
    const int64_t width = problem->slope_columns, starts[] = {0, width, (problem->columns - width) / 2};
    if (width == 0) return tl_taper_gain(distance, problem->taper);
    double x[3], mean[3] = {0}, leading = 0;
    for (int k = 0; k < 3; k++) {
        x[k] = (double)starts[k] + (double)(width - 1) / 2;
        for (int64_t i = 0; i < width; i++) mean[k] += pow(end[inward * (starts[k] + i)], 2) / (double)width;
    }
    for (int k = 0; k < 3; k++) leading += mean[k] / ((x[k] - x[(k + 1) % 3]) * (x[k] - x[(k + 2) % 3]));
    const double curvature = fmax(-leading, 0), d = (double)distance,
                 slope = fmax((mean[1] - mean[0]) / (x[1] - x[0]) + curvature * (x[0] + x[1]), 0);
    const double square = *end == 0 ? 0 : 1 - (slope * d + curvature * d * d) / (*end * *end);
    return fmin(sqrt(fmax(square, 0)), tl_taper_gain(distance, problem->taper));
}

static void filter_row(filter *self, const tl_filter_batch *batch, int64_t view, int64_t row)
{
    const tl_filtering *problem = &self->problem;
    const tl_array *frames = &batch->frames;
    int64_t columns = problem->columns, taper = problem->taper;
    for (int64_t c = 0; c < columns; c++)
        self->integrals[c] = tl_reference_integral(
            problem->intensities,
            tl_element(frames->data, frames->type, tl_array_offset(frames, view, row, c)),
            problem->flat ? problem->flat[row * columns + c] : problem->air,
            problem->dark ? problem->dark[row * columns + c] : 0);

    double *values = self->padded + taper;
    const float *shares = batch->redundancy ? batch->redundancy + view * columns : NULL;
    for (int64_t c = 0; c < columns; c++) {
        bool good = isfinite(self->integrals[c]);
        self->repaired += !good;
        values[c] = good ? self->integrals[c] : tl_reference_repair(self->integrals, columns, c);
    }
    for (int64_t distance = 1; distance <= taper; distance++) {
        values[-distance] = continued(problem, values, 1, distance);
        values[columns - 1 + distance] = continued(problem, values + columns - 1, -1, distance);
    }
    for (int64_t c = 0; c < columns; c++)
        values[c] *= weight(&batch->weights[view], shares, columns, (double)c, (double)row);
    for (int64_t distance = 1; distance <= taper; distance++) {
        values[-distance] *= values[0];
        values[columns - 1 + distance] *= values[columns - 1];
    }

    float *filtered =
        batch->filtered + (view * tl_filtered_rows(problem) + problem->repeats[0] + row) * batch->pitch;
    for (int64_t out = 0; out < problem->width; out++) {
        double sum = 0;
        for (int64_t c = -taper; c < columns + taper; c++)
            sum += values[c] * self->taps[(out - problem->lead - c) & (problem->length - 1)];
        const int64_t first = row == 0 ? -problem->repeats[0] : 0,
                      last = row == problem->rows - 1 ? problem->repeats[1] : 0;
        for (int64_t copy = first; copy <= last; copy++) filtered[copy * batch->pitch + out] = (float)sum;
    }
}

static tl_status run(void *state, const tl_filter_batch *batch, tl_error *error)
{
    (void)error;
    for (int64_t view = 0; view < batch->frames.shape[0]; view++)
        for (int64_t row = 0; row < batch->frames.shape[1]; row++) filter_row(state, batch, view, row);
    return TL_OK;
}

static tl_status count_repaired(void *state, int64_t *count, tl_error *error)
{
    (void)error;
    *count = ((const filter *)state)->repaired;
    return TL_OK;
}

const tl_filter_table tl_reference_filter = {sum_frames, create, run, count_repaired, free};
