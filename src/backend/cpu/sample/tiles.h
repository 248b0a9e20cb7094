/* Reads a tile of samples from its box. Positions within it are fixed-point, so they are as exact anywhere.
 */
#pragma once

#include "backend/cpu/sample/boxes.h"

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
    (problem->dimensions == 3                                                                                \
         ? weigh_run(taps, 3, staged, box, run, count, line)                                                 \
         : weigh_run(taps, 1 + (problem->dimensions == 2), staged, box, run, count, line))
    if (problem->interpolation == TL_INTERPOLATION_LINEAR)
        WEIGH(2);
    else
        WEIGH(4);
#undef WEIGH
}

KERNEL_INLINE void fix_displaced(const tl_run *run, const image_box *box, int count,
                                 fixed_run *restrict fixed)
{
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < count; i++) {
            double distance = clamp_double(run->position[axis][i] - box->origin[axis], 0, LONGEST_BOX);
            fixed->distance[axis][i] = ((int32_t)(distance * (1 << FRACTION_BITS) + 0.5)) & run->reads[i];
        }
}

/* Fixed point would break ties otherwise than the reference does. */
KERNEL_APART void pick_nearest(const float *staged, const image_box *box, const tl_run *run, int count,
                               float *line)
{
    VECTOR_ALIGNED int32_t offsets[TL_RUN] = {0};
    for (int axis = 0, step = 1; axis < 3; step *= (int)box->count[axis++])
        for (int i = 0; i < count; i++) {
            double distance = run->position[axis][i] + (0.5 + TL_TIE) - box->origin[axis];
            offsets[i] += ((int32_t)clamp_double(distance, 0, LONGEST_BOX + 1) & run->reads[i]) * step;
        }
    for (int i = 0; i < count; i++) line[i] = staged[offsets[i]];
}

typedef enum overlap { ALL_READ, SOME_READ, NONE_READ } overlap;

/* A straight run is told by its ends. */
KERNEL_INLINE overlap overlap_with_image(const tl_sampling *problem, const tl_affine *matrix,
                                         const double start[3], int count)
{
    overlap found = ALL_READ;
    for (int axis = 0; axis < 3; axis++) {
        double a = start[axis], b = a + matrix->rows[axis][0] * (count - 1),
               size = (double)problem->size[axis];
        double low = a < b ? a : b, high = a < b ? b : a;
        if (high < -1 || low > size) return NONE_READ;
        if (low < -0.5 || high > size - 0.5) found = SOME_READ;
    }
    return found;
}

/* Returns how much of it reads the image. For SOME_READ, `run` has its positions. */
KERNEL_INLINE overlap fix_affine(const tl_reading *reading, const image_box *box, const int64_t first[3],
                                 int count, tl_run *run, fixed_run *fixed)
{
    const tl_sampling *problem = &reading->sampler->problem;
    const tl_affine *matrix = &reading->positions->matrix;
    double start[3];
    for (int axis = 0; axis < 3; axis++) {
        start[axis] = affine_position(matrix->rows[axis], first);
        fixed->start[axis] = to_fixed(start[axis] - box->origin[axis]);
    }
    overlap found = box->all_read ? ALL_READ : overlap_with_image(problem, matrix, start, count);
    if (found == ALL_READ && problem->interpolation == TL_INTERPOLATION_NEAREST) found = SOME_READ;
    if (found == SOME_READ) locate_run(problem, reading->positions, first, count, run);
    return found;
}

static void read_staged(const tl_reading *reading, tl_tile tile, const image_box *box, int64_t channel,
                        tl_tile_scratch *scratch)
{
    enum { BAND = 8 }; /* rows: few enough that the next plane finds their taps in the nearest cache */
    const tl_sampling *problem = &reading->sampler->problem;
    const tl_field values = *reading->values;
    const bool displaced = reading->positions->vectors.data;
    const bool nearest = problem->interpolation == TL_INTERPOLATION_NEAREST;
    const int count = (int)tile.count[0];
    const int64_t size = (int64_t)tl_type_size(values.type);
    fixed_run fixed = {0};
    for (int axis = 0; axis < 3 && !displaced; axis++)
        for (int i = 0; i < count; i++)
            fixed.distance[axis][i] = to_fixed(reading->positions->matrix.rows[axis][0] * i);
    stage_box(reading->sampler, channel, box, scratch->box);
    for (int64_t band = 0; band < tile.count[1]; band += BAND)
        for (int64_t z = 0; z < tile.count[2]; z++)
            for (int64_t y = band; y < tl_min(band + BAND, tile.count[1]); y++) {
                const int64_t first[3] = {tile.first[0], tile.first[1] + y, tile.first[2] + z};
                int64_t offset = tl_field_offset(&values, channel, first[0], first[1], first[2]);
                if (z + 1 < tile.count[2]) prefetch_elements(&values, size, offset + values.step[2], count);
                tl_run *run = scratch->runs + (displaced ? z * tile.count[1] + y : 0);
                if (displaced && !nearest) fix_displaced(run, box, count, &fixed);
                overlap reads = displaced ? SOME_READ : fix_affine(reading, box, first, count, run, &fixed);
                VECTOR_ALIGNED float line[TL_RUN];
                if (reads == NONE_READ)
                    fill_line(line, TL_RUN, (float)problem->fill);
                else if (nearest)
                    pick_nearest(scratch->box, box, run, count, line);
                else
                    weigh_any_run(problem, scratch->box, box, &fixed, count, line);
                if (reads == SOME_READ) fill_unread(run, count, (float)problem->fill, line);
                store_line(&values, offset, count, line);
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
                store_line(values, tl_field_offset(values, channel, tile.first[0], y, z), tile.count[0],
                           line);
}

typedef enum tile_outcome { TILE_DONE, TILE_TOO_LARGE, TILE_SCATTERED } tile_outcome;

static tile_outcome try_staging(const tl_reading *reading, tl_tile tile, tl_tile_scratch *scratch)
{
    enum { WORTH_STAGING = 24 }; /* floats for each sample: past this, fetching its own taps is quicker */
    const tl_sampling *problem = &reading->sampler->problem;
    if (!tl_is_staged(reading)) return TILE_SCATTERED;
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
