/* The taps and weights of a run of samples, which all the channels then share. */
#pragma once

#include "backend/cells.h"

/* Inlining is what turns constant numbers of taps and dimensions into a loop of their own. */
#define STENCIL_INLINE static inline __attribute__((always_inline))

enum { STENCIL_RUN = 64 };

typedef struct stencil {
    bool reads, inside;
    int32_t index[3][4]; /* below 0 for the fill */
    float weight[3][4], slope[3][4];
} stencil;

/* Part of a row of one item's lattice. */
typedef struct stencil_run {
    const tl_grid_sampling *job;
    const tl_cell_rules *rules;
    tl_positions positions;
    int64_t first[3];
    int count;
    double position[3][STENCIL_RUN];
    stencil samples[STENCIL_RUN];
} stencil_run;

STENCIL_INLINE float float_at(const tl_grid_sampling *job, const tl_field *field, bool floats, int64_t offset)
{
    return floats ? ((const float *)field->data)[offset] : (float)tl_grid_element(job, field, offset);
}

static inline void find_positions(stencil_run *run, int axis)
{
    const tl_field *vectors = &run->positions.vectors;
    const double *row = run->positions.matrix.rows[axis], *basis = run->positions.basis[axis];
    const double start = row[1] * (double)run->first[1] + row[2] * (double)run->first[2] + row[3];
    const bool rounds = run->job->pytorch && vectors->type != TL_FLOAT64,
               floats = vectors->type == TL_FLOAT32;
    double *position = run->position[axis];
    for (int i = 0; i < run->count; i++) position[i] = start + row[0] * (double)(run->first[0] + i);
    for (int component = 0; vectors->data && component < run->rules->dimensions; component++) {
        if (component != axis && basis[component] == 0) continue;
        const int64_t first =
            tl_field_offset(vectors, component, run->first[0], run->first[1], run->first[2]);
        for (int i = 0; i < run->count; i++) {
            const int64_t offset = first + i * vectors->step[0];
            const double vector =
                floats ? ((const float *)vectors->data)[offset] : tl_grid_element(run->job, vectors, offset);
            position[i] = rounds ? tl_rounded_position((float)vector, basis[axis], start - basis[axis])
                                 : position[i] + basis[component] * vector;
        }
    }
}

STENCIL_INLINE void find_taps(const tl_cell_rules *rules, int taps, int axis, double position, bool slopes,
                              stencil *sample)
{
    tl_cell cell = {0, 0, 1};
    if (axis < rules->dimensions)
        cell = position > rules->low && position < rules->high[axis] ? tl_near_cell(rules, taps, position)
                                                                     : tl_far_cell(rules, axis, position);
    const bool inside = cell.first >= 0 && cell.first + taps <= rules->size[axis];
    const float factor = tl_chain_factor(cell.sign, rules->derivative[axis]);
    sample->reads &= cell.sign != TL_READS_NOTHING;
    sample->inside &= inside;
    for (int k = 0; k < taps; k++) {
        sample->index[axis][k] =
            inside ? cell.first + k : (int32_t)tl_fold(cell.first + k, rules->size[axis], rules->boundary);
        sample->weight[axis][k] = factor * tl_weight_at(rules->weights[axis][k], taps - 1, cell.t);
        if (slopes && taps > 1)
            sample->slope[axis][k] =
                factor * (float)cell.sign * tl_weight_at(rules->slopes[axis][k], taps - 2, cell.t);
    }
}

STENCIL_INLINE void find_stencils(stencil_run *run, int taps, int dimensions, bool slopes)
{
    for (int axis = 0; axis < dimensions; axis++) find_positions(run, axis);
    for (int i = 0; i < run->count; i++) {
        stencil *sample = &run->samples[i];
        sample->reads = sample->inside = true;
        for (int axis = 0; axis < dimensions; axis++)
            find_taps(run->rules, taps, axis, run->position[axis][i], slopes, sample);
    }
}

/* Returns the value. With `slope`, it adds `weight` times the gradient by index to that. `plain` promises
 * floats, and that every tap is inside. */
STENCIL_INLINE float gather(const stencil_run *run, int taps, int dimensions, bool plain,
                            const stencil *sample, const tl_field *image, int64_t channel, float weight,
                            float *slope)
{
    float value = 0, by[3] = {0};
    for (int k = 0; k < (dimensions == 3 ? taps : 1); k++) {
        const int32_t z = dimensions == 3 ? sample->index[2][k] : 0;
        float plane = 0, by_x = 0, by_y = 0;
        for (int j = 0; j < taps; j++) {
            const int32_t y = sample->index[1][j];
            const int64_t row = tl_field_offset(image, channel, 0, y, z);
            float line = 0, line_slope = 0;
            for (int i = 0; i < taps; i++) {
                const int32_t x = sample->index[0][i];
                const float tap = plain || (x | y | z) >= 0
                                      ? float_at(run->job, image, plain, row + x * image->step[0])
                                      : run->rules->fill;
                line += sample->weight[0][i] * tap;
                if (slope) line_slope += sample->slope[0][i] * tap;
            }
            plane += sample->weight[1][j] * line;
            if (slope) by_x += sample->weight[1][j] * line_slope, by_y += sample->slope[1][j] * line;
        }
        const float share = dimensions == 3 ? sample->weight[2][k] : 1;
        value += share * plane;
        by[0] += share * by_x, by[1] += share * by_y;
        if (slope && dimensions == 3) by[2] += sample->slope[2][k] * plane;
    }
    for (int axis = 0; slope && axis < dimensions; axis++) slope[axis] += weight * by[axis];
    return value;
}

/* Adds to the planes of `slab`, along the last of the `dimensions`. */
STENCIL_INLINE void scatter(int taps, int dimensions, const stencil *sample, const tl_field *sums,
                            int64_t channel, tl_span slab, float value)
{
    for (int k = 0; k < (dimensions == 3 ? taps : 1); k++)
        for (int j = 0; j < taps; j++) {
            const int32_t y = sample->index[1][j], z = dimensions == 3 ? sample->index[2][k] : 0;
            const int32_t plane = dimensions == 3 ? z : y;
            if (y < 0 || plane < slab.first || plane >= slab.end) continue;
            float *row = (float *)sums->data + tl_field_offset(sums, channel, 0, y, z);
            const float share = value * sample->weight[1][j] * (dimensions == 3 ? sample->weight[2][k] : 1);
            for (int i = 0; i < taps; i++)
                if (sample->index[0][i] >= 0)
                    row[sample->index[0][i] * sums->step[0]] += share * sample->weight[0][i];
        }
}
