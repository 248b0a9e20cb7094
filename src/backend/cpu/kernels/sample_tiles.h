/* Reads a tile of samples from a copy of the box of the image that it covers. The copy settles the type, the
 * strides and the boundary, and positions within it are fixed-point, so they are as exact anywhere. */
#pragma once

#include "backend/cpu/kernels/sample_runs.h"

enum { FRACTION_BITS = 22, LONGEST_BOX = 500 };

typedef struct image_box {
    int64_t first[3], count[3];
    double origin[3]; /* a position's first tap in the box is the whole part of its distance from here */
    bool all_read;    /* no position takes the fill for being outside, or not finite */
} image_box;

typedef struct bounds {
    double low[3], high[3];
} bounds;

KERNEL_INLINE void row_start(tl_tile tile, int64_t row, int64_t first[3])
{
    first[0] = tile.first[0];
    first[1] = tile.first[1] + row % tile.count[1];
    first[2] = tile.first[2] + row / tile.count[1];
}

KERNEL_INLINE double affine_position(const double row[4], const int64_t at[3])
{
    return row[0] * (double)at[0] + row[1] * (double)at[1] + row[2] * (double)at[2] + row[3];
}

static bounds affine_bounds(const tl_affine *matrix, tl_tile tile)
{
    bounds reach;
    for (int axis = 0; axis < 3; axis++) {
        reach.low[axis] = reach.high[axis] = affine_position(matrix->rows[axis], tile.first);
        for (int j = 0; j < 3; j++) {
            double span = matrix->rows[axis][j] * (double)(tile.count[j] - 1);
            *(span < 0 ? &reach.low[axis] : &reach.high[axis]) += span;
        }
    }
    return reach;
}

/* Keeps every row's positions in `runs`. Those that read nothing do not count. */
static bounds displaced_bounds(const tl_reading *reading, tl_tile tile, tl_run *runs)
{
    int64_t rows = tile.count[1] * tile.count[2], first[3];
    int count = (int)tile.count[0];
    for (int64_t row = 0; row < rows; row++) {
        row_start(tile, row, first);
        locate_run(&reading->sampler->problem, reading->positions, first, count, &runs[row]);
    }
    bounds reach = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (int axis = 0; axis < 3; axis++) {
        VECTOR_ALIGNED double low[TL_RUN], high[TL_RUN];
        for (int i = 0; i < TL_RUN; i++) low[i] = -(high[i] = -INFINITY);
        for (int64_t row = 0; row < rows; row++)
            for (int i = 0; i < count; i++) {
                double position = runs[row].position[axis][i];
                low[i] = runs[row].reads[i] & (position < low[i]) ? position : low[i];
                high[i] = runs[row].reads[i] & (position > high[i]) ? position : high[i];
            }
        for (int i = 0; i < count; i++) {
            if (low[i] < reach.low[axis]) reach.low[axis] = low[i];
            if (high[i] > reach.high[axis]) reach.high[axis] = high[i];
        }
    }
    return reach;
}

static bool is_all_fill(const tl_sampling *problem, const bounds *reach)
{
    if (reach->low[0] > reach->high[0]) return true;
    if (!problem->boxed && problem->boundary != TL_BOUNDARY_CONSTANT) return false;
    for (int axis = 0; axis < problem->dimensions; axis++)
        if (reach->high[axis] < -2 || reach->low[axis] > (double)problem->size[axis] + 1) return true;
    return false;
}

/* False if it is too far away, or too long, for fixed point. */
static bool find_box(const tl_sampling *problem, const bounds *reach, image_box *box)
{
    const double slack = 0x1p-16; /* more than fixed point rounds by */
    int taps = tl_tap_count(problem->interpolation);
    *box = (image_box){.count = {1, 1, 1}, .all_read = true};
    for (int axis = 0; axis < problem->dimensions; axis++) {
        double low = floor(reach->low[axis] - slack), high = floor(reach->high[axis] + slack);
        if (!(fabs(low) < 0x1p30 && high - low < LONGEST_BOX)) return false;
        box->origin[axis] = low;
        box->first[axis] = (int64_t)low - (taps == 4);
        box->count[axis] = (int64_t)(high - low) + taps;
        if (problem->boxed && (low < 0 || high > (double)problem->size[axis] - 2)) box->all_read = false;
    }
    return true;
}

KERNEL_APART void stage_box(const tl_host_sampler *sampler, int64_t channel, const image_box *box, float *to)
{
    enum { LINE_BYTES = 64 };
    const tl_sampling *problem = &sampler->problem;
    const tl_field image = sampler->image;
    const int64_t width = box->count[0], size = (int64_t)tl_type_size(image.type);
    const float fill = (float)problem->fill;
    const int64_t left = tl_clamp(box->first[0], 0, image.size[0] - 1);
    const int64_t bytes = image.step[0] == 1 ? tl_min(width, image.size[0] - left) * size : 0;
    for (int64_t z = 0; z < box->count[2]; z++) {
        int64_t plane = tl_fold(box->first[2] + z, image.size[2], problem->boundary);
        for (int64_t y = 0; y < box->count[1]; y++, to += width) {
            int64_t row = tl_fold(box->first[1] + y, image.size[1], problem->boundary);
            if ((plane | row) < 0) {
                fill_line(to, width, fill);
                continue;
            }
            int64_t offset = tl_field_offset(&image, channel, 0, row, plane);
            /* Rows are too short and too far apart for the processor to foresee. */
            if (plane + 1 < image.size[2])
                for (int64_t ahead = 0; ahead < bytes; ahead += LINE_BYTES)
                    __builtin_prefetch((const char *)image.data + (offset + image.step[2] + left) * size + ahead, 0, 2);
            load_endless(&image, offset, box->first[0], width, problem->boundary, fill, to);
        }
    }
    store(to, splat(0)); /* a linear read loads two floats past its taps */
}

KERNEL_INLINE int32_t to_fixed(double distance) { return (int32_t)lrint(distance * (1 << FRACTION_BITS)); }

/* A row's positions in the box are `start` plus these. Past its end they are zero. */
typedef struct fixed_run {
    VECTOR_ALIGNED int32_t distance[3][TL_RUN];
    int32_t start[3];
} fixed_run;

KERNEL_INLINE floats weigh_row(int taps, const float *row, const int32_t *offsets, floats t)
{
    floats values[4] = {load_quads(row, offsets), load_quads(row, offsets + 1), load_quads(row, offsets + 2),
                        load_quads(row, offsets + 3)};
    transpose_quads(values);
    return weigh(taps, values, t);
}

KERNEL_INLINE floats weigh_plane(int taps, const float *plane, int64_t width, const int32_t *offsets,
                                 const floats t[3])
{
    floats rows[4];
    for (int y = 0; y < taps; y++) rows[y] = weigh_row(taps, plane + y * width, offsets, t[0]);
    return weigh(taps, rows, t[1]);
}

KERNEL_INLINE void weigh_run(int taps, int dimensions, const float *staged, const image_box *box,
                             const fixed_run *run, int count, float *restrict line)
{
    const int32_t steps[3] = {1, (int32_t)box->count[0], (int32_t)(box->count[0] * box->count[1])};
    VECTOR_ALIGNED int32_t offsets[TL_RUN];
    floats fractions[TL_RUN / LANES][3];
    for (int i = 0; i < count; i += LANES) {
        ints offset = {0};
        for (int axis = 0; axis < 3; axis++) {
            ints position = load_ints(run->distance[axis] + i) + run->start[axis];
            offset += (position >> FRACTION_BITS) * steps[axis];
            fractions[i / LANES][axis] =
                to_floats(position & ((1 << FRACTION_BITS) - 1)) * (1.0F / (1 << FRACTION_BITS));
        }
        store_ints(offsets + i, offset);
    }
    for (int i = 0; i < count; i += LANES) {
        const floats *t = fractions[i / LANES];
        floats planes[4];
        for (int64_t z = 0; dimensions > 1 && z < (dimensions == 3 ? taps : 1); z++)
            planes[z] = weigh_plane(taps, staged + z * steps[2], steps[1], offsets + i, t);
        if (dimensions == 1) planes[0] = weigh_row(taps, staged, offsets + i, t[0]);
        store(line + i, dimensions == 3 ? weigh(taps, planes, t[2]) : planes[0]);
    }
}

KERNEL_APART void weigh_any_run(const tl_sampling *problem, const float *staged, const image_box *box,
                                const fixed_run *run, int count, float *line)
{
#define WEIGH(taps)                                                                                          \
    (problem->dimensions == 3 ? weigh_run(taps, 3, staged, box, run, count, line)                            \
                              : weigh_run(taps, 1 + (problem->dimensions == 2), staged, box, run, count, line))
    if (problem->interpolation == TL_INTERPOLATION_LINEAR)
        WEIGH(2);
    else
        WEIGH(4);
#undef WEIGH
}

KERNEL_INLINE void fix_displaced(const tl_run *run, const image_box *box, int count, fixed_run *restrict fixed)
{
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < count; i++) {
            double distance = clamp_double(run->position[axis][i] - box->origin[axis], 0, LONGEST_BOX);
            fixed->distance[axis][i] = ((int32_t)(distance * (1 << FRACTION_BITS) + 0.5)) & run->reads[i];
        }
}

static void read_staged(const tl_reading *reading, tl_tile tile, const image_box *box, int64_t channel,
                        tl_tile_scratch *scratch)
{
    const tl_sampling *problem = &reading->sampler->problem;
    const tl_affine *matrix = &reading->positions->matrix;
    const bool displaced = reading->positions->vectors.data;
    const int count = (int)tile.count[0];
    fixed_run fixed = {0};
    for (int axis = 0; axis < 3 && !displaced; axis++)
        for (int i = 0; i < count; i++) fixed.distance[axis][i] = to_fixed(matrix->rows[axis][0] * i);
    stage_box(reading->sampler, channel, box, scratch->box);
    tl_run *run = scratch->runs;
    for (int64_t z = 0; z < tile.count[2]; z++)
        for (int64_t y = 0; y < tile.count[1]; y++, run += displaced) {
            const int64_t first[3] = {tile.first[0], tile.first[1] + y, tile.first[2] + z};
            VECTOR_ALIGNED float line[TL_RUN];
            if (displaced) fix_displaced(run, box, count, &fixed);
            for (int axis = 0; axis < 3 && !displaced; axis++)
                fixed.start[axis] = to_fixed(affine_position(matrix->rows[axis], first) - box->origin[axis]);
            weigh_any_run(problem, scratch->box, box, &fixed, count, line);
            if (!displaced && !box->all_read) locate_run(problem, reading->positions, first, count, run);
            if (displaced || !box->all_read) fill_unread(run, count, (float)problem->fill, line);
            store_line(reading->values, tl_field_offset(reading->values, channel, first[0], first[1], first[2]),
                       count, line);
        }
}

static void fill_tile(const tl_reading *reading, tl_tile tile)
{
    const tl_field *values = reading->values;
    VECTOR_ALIGNED float line[TL_RUN];
    fill_line(line, TL_RUN, (float)reading->sampler->problem.fill);
    for (int64_t channel = 0; channel < values->channels; channel++)
        for (int64_t z = tile.first[2]; z < tile.first[2] + tile.count[2]; z++)
            for (int64_t y = tile.first[1]; y < tile.first[1] + tile.count[1]; y++)
                store_line(values, tl_field_offset(values, channel, tile.first[0], y, z), tile.count[0], line);
}

typedef enum tile_outcome { TILE_DONE, TILE_TOO_LARGE, TILE_SCATTERED } tile_outcome;

static tile_outcome try_staging(const tl_reading *reading, tl_tile tile, tl_tile_scratch *scratch)
{
    enum { WORTH_STAGING = 24 }; /* floats for each sample: past this, fetching its own taps is quicker */
    const tl_sampling *problem = &reading->sampler->problem;
    if (reading->positions->scattered || problem->interpolation == TL_INTERPOLATION_NEAREST) return TILE_SCATTERED;
    bounds reach = reading->positions->vectors.data ? displaced_bounds(reading, tile, scratch->runs)
                                                    : affine_bounds(&reading->positions->matrix, tile);
    if (is_all_fill(problem, &reach)) {
        fill_tile(reading, tile);
        return TILE_DONE;
    }
    image_box box;
    if (!find_box(problem, &reach, &box) ||
        tl_element_count(box.count) > WORTH_STAGING * tl_element_count(tile.count))
        return TILE_SCATTERED;
    if (tl_element_count(box.count) > TL_BOX_FLOATS) return TILE_TOO_LARGE;
    for (int64_t channel = 0; channel < problem->channels; channel++)
        read_staged(reading, tile, &box, channel, scratch);
    return TILE_DONE;
}

/* A tile whose box is too large is halved along y or z, so that its runs stay long. */
static void read_tile(const tl_reading *reading, tl_tile whole, tl_tile_scratch *scratch)
{
    tl_tile waiting[16] = {whole};
    for (int count = 1; count > 0;) {
        tl_tile tile = waiting[--count];
        tile_outcome outcome = try_staging(reading, tile, scratch);
        if (outcome == TILE_TOO_LARGE) {
            int axis = tile.count[2] >= tile.count[1] ? 2 : 1;
            tl_tile rest = tile;
            tile.count[axis] /= 2;
            rest.first[axis] += tile.count[axis];
            rest.count[axis] -= tile.count[axis];
            waiting[count++] = rest;
            waiting[count++] = tile;
        }
        for (int64_t row = 0; outcome == TILE_SCATTERED && row < tile.count[1] * tile.count[2]; row++) {
            int64_t first[3];
            row_start(tile, row, first);
            read_run(reading, first, (int)tile.count[0]);
        }
    }
}
