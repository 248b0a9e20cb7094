#include "estimate/centre/steady_rows.h"

#include "core/memory.h"
#include "geometry/detector.h"

#include <stdlib.h>

typedef struct warping {
    const tl_steady_rows *rows;
    tl_scan steady;
    tl_detector real;
    tl_row_span wanted, fetched;
    float *into;
} warping;

tl_status tl_steady_rows_init(tl_steady_rows *rows, const tl_centre_input *input, tl_axis axis,
                              tl_error *error)
{
    *rows = (tl_steady_rows){.input = input, .real = input->scan->options};
    rows->real.axis_column = axis.column;
    rows->real.roll_degrees = tl_degrees(atan(axis.tangent));
    const int64_t pixels = rows->real.rows * rows->real.columns;
    rows->frame = tl_host_array(tl_allocate_aligned(pixels, sizeof(float), error), TL_FLOAT32, 1,
                                rows->real.rows, rows->real.columns);
    rows->flat = tl_allocate(pixels, sizeof(float), error);
    rows->dark = tl_allocate(pixels, sizeof(float), error);
    if (!rows->frame.data || !rows->flat || !rows->dark) return TL_ERROR_MEMORY;
    if (!input->intensities) return TL_OK;
    const tl_row_span all = {0, rows->real.rows};
    TL_TRY(tl_average_rows(input->context, &input->flats, &all, 1, &rows->frame, rows->flat, error));
    return tl_average_rows(input->context, &input->darks, &all, 1, &rows->frame, rows->dark, error);
}

void tl_steady_rows_free(tl_steady_rows *rows)
{
    free(rows->frame.data);
    free(rows->flat);
    free(rows->dark);
}

static double within(double place, int64_t first, int64_t count)
{
    return fmin(fmax(place, (double)first), (double)(first + count - 1));
}

static tl_pixel real_pixel(const warping *self, int64_t column, int64_t row)
{
    return tl_locate(&self->real, tl_pixel_point(&self->steady, 0, (double)column, (double)row));
}

static tl_row_span rows_to_fetch(const warping *self)
{
    const tl_scan_options *scan = &self->rows->real;
    double low = INFINITY, high = -INFINITY;
    for (int64_t corner = 0; corner < 4; corner++) {
        const tl_pixel at = real_pixel(self, corner % 2 * (scan->columns - 1),
                                       self->wanted.first + corner / 2 * (self->wanted.count - 1));
        low = fmin(low, within(floor(at.row), 0, scan->rows));
        high = fmax(high, within(ceil(at.row), 0, scan->rows));
    }
    return (tl_row_span){(int64_t)low, (int64_t)(high - low) + 1};
}

static void divide_by_flat(const tl_steady_rows *self, tl_row_span span)
{
    const bool has_flat = tl_source_frames(&self->input->flats) > 0;
    float *values = self->frame.data;
    const int64_t first = span.first * self->real.columns;
    for (int64_t i = 0; i < span.count * self->real.columns; i++) {
        const float open = has_flat ? self->flat[first + i] - self->dark[first + i] : 1;
        values[i] = open > 0 ? (values[i] - self->dark[first + i]) / open : NAN;
    }
}

static float along_row(const float *values, double column)
{
    const float left = values[(int64_t)column], right = values[(int64_t)ceil(column)];
    return left + (float)(column - floor(column)) * (right - left);
}

static void warp_row(void *argument, int64_t index, int worker)
{
    (void)worker;
    const warping *self = argument;
    const int64_t columns = self->rows->real.columns;
    const float *values = self->rows->frame.data;
    for (int64_t i = 0; i < columns; i++) {
        const tl_pixel at = real_pixel(self, i, self->wanted.first + index);
        const double column = within(at.column, 0, columns),
                     row = within(at.row - (double)self->fetched.first, 0, self->fetched.count);
        const float below = along_row(values + (int64_t)row * columns, column),
                    above = along_row(values + (int64_t)ceil(row) * columns, column);
        self->into[index * columns + i] = below + (float)(row - floor(row)) * (above - below);
    }
}

tl_status tl_fetch_steady_rows(tl_steady_rows *rows, const int64_t *views, const tl_row_span *spans,
                               int64_t span_count, const tl_array *into, tl_error *error)
{
    const tl_centre_input *input = rows->input;
    tl_view steady_view;
    warping self = {rows, {.options = rows->real, .views = &steady_view}, .into = into->data};
    self.steady.options.slant_degrees = 0;
    steady_view = tl_view_at(&self.steady.options, 0, 0);
    for (int64_t i = 0; i < into->shape[0]; i++) {
        const tl_scan_options own = tl_shifted_options(&rows->real, views[i]);
        tl_view view = tl_view_at(&own, 0, 0);
        self.real = tl_detector_of(&(tl_scan){.options = own, .views = &view}, 0);
        for (int64_t span = 0; span < span_count; span++) {
            self.wanted = spans[span];
            self.fetched = rows_to_fetch(&self);
            const tl_array part = tl_array_slice(&rows->frame, 1, 0, self.fetched.count);
            TL_TRY(tl_fetch_rows(input->context, &input->projections, &views[i], &self.fetched, 1, &part,
                                 error));
            if (input->intensities) divide_by_flat(rows, self.fetched);
            tl_pool_run(input->context->pool, self.wanted.count, warp_row, &self);
            self.into += self.wanted.count * rows->real.columns;
        }
    }
    return TL_OK;
}
