/* Reads a run of samples straight from the image. Vectors find the cells, and then the taps are fetched
 * together, so that their cache misses overlap. */
#pragma once

#include "backend/cpu/sample/elements.h"

KERNEL_INLINE void load_components(const tl_field *vectors, int64_t offset, int count, double *to)
{
    if (vectors->type == TL_FLOAT64)
        for (int i = 0; i < count; i++)
            to[i] = ((const double *)vectors->data)[offset + i * vectors->step[0]];
    else
        for (int i = 0; i < count; i++) to[i] = ((const float *)vectors->data)[offset + i * vectors->step[0]];
}

static void locate_run(const tl_sampling *problem, const tl_positions *positions, const int64_t first[3],
                       int count, tl_run *restrict run)
{
    const tl_field *vectors = &positions->vectors;
    int components = vectors->data ? problem->dimensions : 0;
    VECTOR_ALIGNED double vector[3][TL_RUN];
    for (int j = 0; j < components; j++)
        load_components(vectors, tl_field_offset(vectors, j, first[0], first[1], first[2]), count, vector[j]);
    for (int i = 0; i < TL_RUN; i++) run->reads[i] = -(i < count);
    for (int axis = 0; axis < 3; axis++) {
        const double *row = positions->matrix.rows[axis];
        double *position = run->position[axis], step = row[0];
        double start =
            step * (double)first[0] + row[1] * (double)first[1] + row[2] * (double)first[2] + row[3];
        for (int i = 0; i < count; i++) position[i] = start + step * i;
        for (int j = 0; j < components; j++)
            for (int i = 0; i < count; i++) position[i] += positions->basis[axis][j] * vector[j][i];
        double middle = problem->boxed ? (double)(problem->size[axis] - 1) / 2 : 0;
        double reach = problem->boxed ? middle + 0.5 + TL_TIE : DBL_MAX;
        for (int i = 0; i < count; i++) run->reads[i] &= -(fabs(position[i] - middle) <= reach);
    }
}

typedef struct run_cells {
    VECTOR_ALIGNED float fraction[3][TL_RUN];
    int64_t offset[TL_RUN]; /* of the first tap, if all are inside the image */
    int32_t inside[TL_RUN];
} run_cells;

KERNEL_APART void find_cells(const tl_host_sampler *sampler, const tl_run *run, int count,
                             run_cells *restrict cells)
{
    const tl_sampling *problem = &sampler->problem;
    int taps = tl_tap_count(problem->interpolation);
    double shift = taps == 1 ? 0.5 + TL_TIE : 1 - taps * 0.5;
    memcpy(cells->inside, run->reads, sizeof cells->inside);
    memset(cells->offset, 0, sizeof cells->offset);
    for (int axis = 0; axis < problem->dimensions; axis++) {
        double end = (double)(problem->size[axis] - taps + 1);
        int64_t step = sampler->image.step[axis];
        for (int i = 0; i < count; i++) {
            double position = run->position[axis][i] + shift, within = clamp_double(position, 0, end);
            int32_t cell = (int32_t)within;
            cells->inside[i] &= -((position >= 0) & (position < end));
            cells->fraction[axis][i] = (float)(within - cell);
            cells->offset[i] += cell * step;
        }
    }
    for (int i = 0; i < count; i++) cells->offset[i] &= cells->inside[i];
}

/* False for the fill. */
KERNEL_INLINE bool nearest_beyond(const tl_host_sampler *sampler, const tl_run *run, int i, int64_t *offset)
{
    const tl_sampling *problem = &sampler->problem;
    if (!run->reads[i] || problem->boundary == TL_BOUNDARY_CONSTANT) return false;
    for (int axis = 0; axis < problem->dimensions; axis++) {
        double fraction;
        int64_t tap = tl_first_tap(run->position[axis][i], TL_INTERPOLATION_NEAREST, &fraction);
        *offset += tl_fold(tap, problem->size[axis], problem->boundary) * sampler->image.step[axis];
    }
    return true;
}

KERNEL_INLINE void move_elements(char *to, int64_t to_step, const char *from, const run_cells *cells,
                                 int count, const void *fill, int64_t size)
{
    for (int i = 0; i < count; i++)
        memcpy(to + i * to_step * size, cells->inside[i] ? from + cells->offset[i] * size : fill,
               (size_t)size);
}

KERNEL_APART void read_nearest(const tl_reading *reading, const tl_run *run, run_cells *cells,
                               const int64_t first[3], int count)
{
    const tl_field *image = &reading->sampler->image, *values = reading->values;
    int64_t size = (int64_t)tl_type_size(image->type), step = values->step[0];
    union {
        uint16_t half;
        uint32_t word;
        uint64_t wide;
        float real;
        double precise;
    } fill;
    tl_set_element(&fill, values->type, 0, reading->sampler->problem.fill);
    for (int i = 0; i < count; i++)
        if (!cells->inside[i]) cells->inside[i] = nearest_beyond(reading->sampler, run, i, &cells->offset[i]);
    for (int64_t channel = 0; channel < image->channels; channel++) {
        const char *from = (const char *)image->data + channel * image->channel_step * size;
        char *to = (char *)values->data + tl_field_offset(values, channel, first[0], first[1], first[2]) *
                                              (int64_t)tl_type_size(values->type);
        if (image->type != values->type)
            for (int i = 0; i < count; i++)
                tl_set_element(to, values->type, i * step,
                               cells->inside[i] ? tl_element(from, image->type, cells->offset[i])
                                                : reading->sampler->problem.fill);
        else if (size == 1)
            move_elements(to, step, from, cells, count, &fill, 1);
        else if (size == 2)
            move_elements(to, step, from, cells, count, &fill, 2);
        else if (size == 4)
            move_elements(to, step, from, cells, count, &fill, 4);
        else
            move_elements(to, step, from, cells, count, &fill, 8);
    }
}

KERNEL_INLINE floats mix(floats a, floats b, floats t) { return a + t * (b - a); }

/* Two or four taps along one axis. */
KERNEL_INLINE floats weigh(int taps, const floats values[4], floats t)
{
    if (taps == 2) return mix(values[0], values[1], t);
    floats weights[4];
    TL_CUBIC_WEIGHTS(float, t, weights);
    return values[0] * weights[0] + values[1] * weights[1] + values[2] * weights[2] + values[3] * weights[3];
}

typedef struct run_taps {
    VECTOR_ALIGNED float values[4 * 4 * 4][TL_RUN]; /* x fastest */
} run_taps;

KERNEL_INLINE void fetch_typed(const void *data, tl_type type, int64_t row, int64_t step,
                               const run_cells *cells, int count, int taps, float (*restrict to)[TL_RUN])
{
    for (int i = 0; i < count; i++)
        for (int tap = 0; tap < taps; tap += 2) {
            to[tap][i] = element(data, type, row + cells->offset[i] + tap * step);
            to[tap + 1][i] = element(data, type, row + cells->offset[i] + (tap + 1) * step);
        }
}

/* The taps of one sample that has some beyond the image. */
KERNEL_APART void fetch_folded(const tl_host_sampler *sampler, int64_t channel, const tl_run *run, int i,
                               run_cells *cells, run_taps *fetched)
{
    const tl_sampling *problem = &sampler->problem;
    const tl_field *image = &sampler->image;
    int64_t index[3][4] = {0};
    int taps[3] = {1, 1, 1}, tap = 0;
    for (int axis = 0; axis < problem->dimensions; axis++) {
        double fraction;
        int64_t first = tl_first_tap(run->position[axis][i], problem->interpolation, &fraction);
        cells->fraction[axis][i] = (float)fraction;
        taps[axis] = tl_tap_count(problem->interpolation);
        for (int j = 0; j < taps[axis]; j++)
            index[axis][j] = tl_fold(first + j, problem->size[axis], problem->boundary);
    }
    for (int z = 0; z < taps[2]; z++)
        for (int y = 0; y < taps[1]; y++)
            for (int x = 0; x < taps[0]; x++)
                fetched->values[tap++][i] =
                    (index[0][x] | index[1][y] | index[2][z]) < 0
                        ? (float)problem->fill
                        : element(image->data, image->type,
                                  tl_field_offset(image, channel, index[0][x], index[1][y], index[2][z]));
}

/* Returns how many taps each sample has. Those that read nothing are left with the image's first taps. */
KERNEL_APART int fetch_taps(const tl_host_sampler *sampler, int64_t channel, const tl_run *run, int count,
                            run_cells *cells, run_taps *fetched)
{
    const tl_field *image = &sampler->image;
    int taps = tl_tap_count(sampler->problem.interpolation), dimensions = sampler->problem.dimensions;
    int rows = (dimensions > 1 ? taps : 1) * (dimensions > 2 ? taps : 1);
    bool any_inside = false;
    for (int i = 0; i < count; i++) any_inside |= cells->inside[i];
    for (int row = 0; row < rows; row++) {
        int64_t start = tl_field_offset(image, channel, 0, row % taps, row / taps);
        float(*to)[TL_RUN] = fetched->values + (ptrdiff_t)row * taps;
        if (!any_inside || count < TL_RUN) memset(to, 0, (size_t)taps * sizeof *to);
#define FETCH(type) fetch_typed(image->data, type, start, image->step[0], cells, count, taps, to)
        if (any_inside) WITH_CONSTANT_TYPE(image->type, FETCH)
#undef FETCH
    }
    for (int i = 0; i < count; i++)
        if (run->reads[i] && !cells->inside[i]) fetch_folded(sampler, channel, run, i, cells, fetched);
    return rows * taps;
}

/* Takes away one axis at a time. */
KERNEL_INLINE floats weigh_fetched(int taps, int total, const run_taps *fetched, const run_cells *cells,
                                   int at)
{
    floats values[4 * 4 * 4];
    values[0] = splat(0);
    for (int tap = 0; tap < total; tap++) values[tap] = load(fetched->values[tap] + at);
    for (int axis = 0; total > 1; axis++) {
        floats t = load(cells->fraction[axis] + at);
        total /= taps;
        for (ptrdiff_t i = 0; i < total; i++) values[i] = weigh(taps, values + i * taps, t);
    }
    return values[0];
}

KERNEL_INLINE void fill_unread(const tl_run *run, int count, float fill, float *line)
{
    for (int i = 0; i < count; i += LANES)
        store(line + i, choose(load_ints(run->reads + i), load(line + i), splat(fill)));
}

KERNEL_APART void read_run(const tl_reading *reading, const int64_t first[3], int count)
{
    const tl_host_sampler *sampler = reading->sampler;
    tl_run run;
    run_cells cells;
    if (count < TL_RUN) memset(cells.fraction, 0, sizeof cells.fraction);
    locate_run(&sampler->problem, reading->positions, first, count, &run);
    find_cells(sampler, &run, count, &cells);
    if (sampler->problem.interpolation == TL_INTERPOLATION_NEAREST) {
        read_nearest(reading, &run, &cells, first, count);
        return;
    }
    for (int64_t channel = 0; channel < sampler->problem.channels; channel++) {
        run_taps fetched;
        VECTOR_ALIGNED float line[TL_RUN];
        int total = fetch_taps(sampler, channel, &run, count, &cells, &fetched);
        for (int i = 0; i < count; i += LANES)
            store(line + i, sampler->problem.interpolation == TL_INTERPOLATION_LINEAR
                                ? weigh_fetched(2, total, &fetched, &cells, i)
                                : weigh_fetched(4, total, &fetched, &cells, i));
        fill_unread(&run, count, (float)sampler->problem.fill, line);
        store_line(reading->values, tl_field_offset(reading->values, channel, first[0], first[1], first[2]),
                   count, line);
    }
}
