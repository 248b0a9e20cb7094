#include "backend/correcting.h"
#include "backend/reference/reference.h"
#include "core/memory.h"
#include "core/order.h"

#include <complex.h>
#include <stdlib.h>

typedef double real;
#define PROFILE_INLINE static inline
#define EACH(index, count) for (int(index) = 0; (index) < (count); (index)++)
#define BARRIER() (void)0
#include "backend/stripes.h"

#define EACH_LINE(lines)                                                                                     \
    for (int64_t view = 0; view < (lines)->shape[0]; view++)                                                 \
        for (int64_t row = 0; row < (lines)->shape[1]; row++)

static tl_status integrals(tl_context *context, const tl_levels *levels, const tl_array *frames,
                           const tl_array *lines, int64_t *repaired, tl_error *error)
{
    (void)context;
    int64_t columns = lines->shape[2];
    double *values = tl_allocate(columns, sizeof *values, error);
    if (!values) return TL_ERROR_MEMORY;
    EACH_LINE (lines) {
        tl_flat_blend blend = levels->blends ? levels->blends[view] : (tl_flat_blend){0};
        for (int64_t c = 0, pixel = row * columns; c < columns; c++, pixel++)
            values[c] = tl_reference_integral(
                levels->intensities,
                tl_element(frames->data, frames->type, tl_array_offset(frames, view, row, c)),
                levels->flat ? tl_blend_flats(levels->flat + pixel, levels->flat_stride, blend) : levels->air,
                levels->dark ? levels->dark[pixel] : 0);
        for (int64_t c = 0; c < columns; c++) {
            bool good = isfinite(values[c]);
            if (repaired) *repaired += !good;
            tl_row_at(lines, view, row)[c] =
                (float)(good ? values[c] : tl_reference_repair(values, columns, c));
        }
    }
    free(values);
    return TL_OK;
}

static tl_status replace_outliers(tl_context *context, const tl_outliers *outliers, const tl_array *from,
                                  const tl_array *lines, int64_t *replaced, tl_error *error)
{
    (void)context;
    (void)error;
    EACH_LINE (lines)
        for (int64_t c = 0; c < lines->shape[2]; c++) {
            double square[9];
            for (int i = 0; i < 9; i++)
                square[i] =
                    tl_row_at(from, view,
                              tl_clamp(outliers->first_row + row + i / 3 - 1, 0,
                                       from->shape[1] - 1))[tl_clamp(c + i % 3 - 1, 0, from->shape[2] - 1)];
            double value = square[4];
            qsort(square, 9, sizeof *square, tl_compare_doubles);
            bool stray = square[4] - value > outliers->below || value - square[4] > outliers->above;
            *replaced += stray;
            tl_row_at(lines, view, row)[c] = (float)(stray ? square[4] : value);
        }
    return TL_OK;
}

static tl_status level_air(tl_context *context, const int64_t columns[2], const tl_array *lines,
                           tl_error *error)
{
    (void)context;
    (void)error;
    int64_t width = lines->shape[2];
    double start = (double)(columns[0] - 1) / 2, end = (double)width - (double)(columns[1] + 1) / 2;
    EACH_LINE (lines) {
        float *line = tl_row_at(lines, view, row);
        double left = 0, right = 0;
        for (int64_t c = 0; c < columns[0]; c++) left += line[c] / (double)columns[0];
        for (int64_t c = width - columns[1]; c < width; c++) right += line[c] / (double)columns[1];
        for (int64_t c = 0; c < width; c++)
            line[c] -=
                (float)(columns[0] && columns[1] ? left + (right - left) * ((double)c - start) / (end - start)
                                                 : left + right);
    }
    return TL_OK;
}

static tl_status bin(tl_context *context, const int64_t across[2], const tl_array *from, const tl_array *to,
                     tl_error *error)
{
    (void)context;
    (void)error;
    EACH_LINE (to)
        for (int64_t c = 0; c < to->shape[2]; c++) {
            double sum = 0;
            for (int64_t i = 0; i < across[0] * across[1]; i++)
                sum += tl_row_at(from, view,
                                 row * across[1] +
                                     i / across[0])[(c * across[0] + i % across[0]) * from->strides[2]];
            tl_row_at(to, view, row)[c * to->strides[2]] = (float)(sum / (double)(across[0] * across[1]));
        }
    return TL_OK;
}

static void profile_column(const tl_stripes *stripes, const tl_array *lines, int64_t row, int64_t c,
                           double *planes)
{
    int64_t views = lines->shape[0], columns = lines->shape[2], groups = tl_ceil_div(views, TL_SORTED_VIEWS);
    const int32_t *order = stripes->order;
    for (int64_t group = 0; group < groups; group++) {
        double values[TL_SORTED_VIEWS];
        for (int i = 0; i < TL_SORTED_VIEWS; i++)
            values[i] = tl_row_at(lines, order[tl_sorted_view(views, group, i)], row)[c];
        qsort(values, TL_SORTED_VIEWS, sizeof *values, tl_compare_doubles);
        for (int i = 0; i < TL_SORTED_VIEWS; i++)
            planes[(TL_LEVELS + i / TL_BAND_RANKS) * columns + c] +=
                values[i] / (double)(groups * TL_BAND_RANKS);
    }
    for (int64_t i = 2; i < views; i++)
        planes[TL_ACTIVITY * columns + c] +=
            fabs(tl_row_at(lines, order[i - 2], row)[c] - 2. * tl_row_at(lines, order[i - 1], row)[c] +
                 tl_row_at(lines, order[i], row)[c]) /
            (double)(views - 2);
}

static double change_at(const double *planes, int64_t columns, int64_t c, double value)
{
    const double *levels = planes + TL_LEVELS * columns + c, *changes = planes + TL_CHANGES * columns + c;
    double change = changes[0];
    for (int64_t at = 0; at < (TL_BANDS - 1) * columns; at += columns)
        change +=
            (changes[at + columns] - changes[at]) *
            within_unit((value - levels[at]) / fmax(levels[at + columns] - levels[at], TL_LEAST_BAND_GAP));
    return change;
}

static tl_status remove_stripes(tl_context *context, const tl_stripes *stripes, const tl_array *lines,
                                tl_error *error)
{
    (void)context;
    int64_t columns = lines->shape[2];
    for (int64_t row = 0; row < lines->shape[1]; row++) {
        double *planes = tl_allocate(TL_STRIPE_PLANES * columns, sizeof *planes, error);
        if (!planes) return TL_ERROR_MEMORY;
        for (int64_t c = 0; c < columns; c++) profile_column(stripes, lines, row, c, planes);
        find_stripes(stripes, lines, row, planes);
        const double *faulty = planes + TL_FAULTY * columns;
        for (int64_t view = 0; view < lines->shape[0]; view++) {
            float *line = tl_row_at(lines, view, row);
            for (int64_t c = 0; c < columns; c++) line[c] -= (float)change_at(planes, columns, c, line[c]);
            for (int c = 0, sound[2]; c < columns; c++)
                if (faulty[c] != 0 && find_sound_columns(faulty, (int)columns, c, sound))
                    bridge_column(line, c, sound);
        }
        free(planes);
    }
    return TL_OK;
}

static void retrieve_view(const tl_phase *phase, const tl_array *lines, int64_t view,
                          const double complex *turns, double complex *spectra)
{
    int64_t rows = lines->shape[1], columns = lines->shape[2], length = phase->length;
    double complex *blended = spectra + rows * length;
    memset(spectra, 0, (size_t)(rows * length) * sizeof *spectra);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t point = 0; point < length; point++) {
            double integral = tl_row_at(lines, view, row)[tl_circle_column(point, columns, length)];
            double transmission = exp(-fmin(fmax(integral, -TL_PHASE_RANGE), TL_PHASE_RANGE));
            for (int64_t k = 0; k < length; k++)
                spectra[row * length + k] += transmission * turns[k * point & (length - 1)];
        }
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t k = 0; k < length; k++) {
            tl_phase_tap tap = phase->taps[tl_min(k, length - k)];
            blended[k] = 0;
            for (int64_t step = -tap.reach; step <= tap.reach; step++)
                blended[k] += tap.gain * pow(tap.decay, (double)llabs(step)) *
                              spectra[tl_clamp(row + step, 0, rows - 1) * length + k];
        }
        for (int64_t c = 0; c < columns; c++) {
            double transmission = 0;
            for (int64_t k = 0; k < length; k++)
                transmission += creal(blended[k] * conj(turns[k * c & (length - 1)]));
            tl_row_at(lines, view, row)[c] = (float)-log(fmax(transmission, exp(-(double)TL_PHASE_RANGE)));
        }
    }
}

static tl_status retrieve_phase(tl_context *context, const tl_phase *phase, const tl_array *lines,
                                tl_error *error)
{
    (void)context;
    int64_t length = phase->length;
    double complex *turns = tl_allocate((lines->shape[1] + 2) * length, sizeof *turns, error);
    if (!turns) return TL_ERROR_MEMORY;
    for (int64_t k = 0; k < length; k++) turns[k] = cexp(-2 * TL_PI * (double)k / (double)length * I);
    for (int64_t view = 0; view < lines->shape[0]; view++)
        retrieve_view(phase, lines, view, turns, turns + length);
    free(turns);
    return TL_OK;
}

static tl_status apply_polynomial(tl_context *context, const tl_polynomial *polynomial, const tl_array *lines,
                                  tl_error *error)
{
    (void)context;
    (void)error;
    EACH_LINE (lines)
        for (int64_t c = 0; c < lines->shape[2]; c++) {
            double sum = 0;
            for (int i = 0; i < TL_MOST_TERMS; i++)
                sum += polynomial->terms[i] * pow(tl_row_at(lines, view, row)[c], i + 1);
            tl_row_at(lines, view, row)[c] = (float)sum;
        }
    return TL_OK;
}

const tl_correction_table tl_reference_correction = {integrals,      replace_outliers, level_air,       bin,
                                                     remove_stripes, retrieve_phase,   apply_polynomial};
