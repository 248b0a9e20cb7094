/* Shares a batch's samples among threads, and works out what its kernels need not. */
#include "backend/cuda/sample/grid/kernels.h"

#include <stdlib.h>

enum {
    /* Cells in a box. A linear read's tile fits the first two at any angle, and a cubic read's the third. Two
     * boxes of the last leave room for three blocks, and hold any gentle deformation. */
    FLAT_BOX = 4096,
    SOLID_BOX = 8448,
    CUBIC_BOX = 14336,
    USUAL_SOLID_BOX = 6144,
    SECTOR_LANES = 8,           /* channels that fill a sector of memory */
    LONGEST_IN_FLOATS = 1 << 21 /* for a cell to lie in a float's low bits */
};

/* Those of a smooth_tile. */
static const int SOLID_SHIFTS[3] = {4, 3, 1}, FLAT_SHIFTS[3] = {5, 3, 0};

static int64_t in_bytes(const tl_field *field, int64_t step)
{
    return step * (int64_t)tl_type_size(field->type);
}

tl_status tl_check_grid_limits(const tl_grid_sampling *job, tl_error *error)
{
    const tl_field *image = &job->image.field;
    const tl_field *fields[] = {image, &job->positions.vectors, &job->values.field, &job->by_vectors.field,
                                NULL};
    bool fits = !image->data ||
                llabs(image->step[0]) * image->size[0] + llabs(image->step[1]) * image->size[1] <= INT32_MAX;
    for (size_t i = 0; fields[i]; i++)
        for (int axis = 0; fields[i]->data && axis < 3; axis++)
            fits &= llabs(in_bytes(fields[i], fields[i]->step[axis])) <= INT32_MAX;
    if (!fits)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "on a GPU, neighbours in an array must lie within 2 GiB, and a plane of the image "
                       "within 2^31 elements");
    if (tl_max(job->items, tl_max(job->problem.channels, job->positions.size[0])) > INT32_MAX - TL_MAX_LENGTH)
        return TL_FAIL(error, TL_ERROR_INPUT, "on a GPU, an axis must be shorter than 2^31 - 2^24");
    return TL_OK;
}

/* Compact tiles, whose reads overlap. What a short axis cannot use goes to the others. */
static void shape_tile(const int64_t size[3], tl_grid_tiling *tiling)
{
    const int *usual = size[2] > 1 ? SOLID_SHIFTS : FLAT_SHIFTS;
    int left = __builtin_ctz(TL_GRID_THREADS) - tiling->lane_shift;
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < 3; axis++) {
            const int most = pass ? INT32_MAX : usual[axis] - tiling->lane_shift / 2;
            for (; left > 0 && tiling->shift[axis] < most && 1 << tiling->shift[axis] < size[axis]; left--)
                tiling->shift[axis]++;
        }
    tiling->shift[0] += left;
    tiling->axis = size[2] > 1 ? 2 : size[1] > 1;
}

static tl_grid_tiling plan_tiling(const tl_cuda_device *gpu, const tl_grid_sampling *job)
{
    enum { BLOCKS_TO_FILL = 16, FEWEST_CHANNELS = 8 };
    const int64_t *size = job->positions.size, channels = job->problem.channels;
    const tl_field *image = job->by_image.field.data ? &job->by_image.field : &job->image.field;
    tl_grid_tiling tiling = {.item_blocks = 1};
    if (image->channel_step == 1 && channels >= SECTOR_LANES) tiling.lane_shift = __builtin_ctz(SECTOR_LANES);
    shape_tile(size, &tiling);
    tiling.repeats = tiling.lane_shift && !job->backward ? 1 : TL_GRID_REPEATS;
    for (int axis = 0; axis < 3; axis++) {
        tiling.stride[axis] = (axis == tiling.axis) << tiling.shift[axis];
        tiling.length[axis] = (axis == tiling.axis ? tiling.repeats : 1) << tiling.shift[axis];
        tiling.item_blocks *= tiling.counts[axis] = (unsigned)tl_ceil_div(size[axis], tiling.length[axis]);
    }
    /* Few samples with many channels would leave the GPU idle. Parts add up their gradients in any order. */
    const int64_t most =
        job->backward && job->repeatable ? 1 : tl_max(1, channels / (FEWEST_CHANNELS << tiling.lane_shift));
    const int64_t parts = tl_min(
        most, tl_ceil_div((int64_t)gpu->multiprocessors * BLOCKS_TO_FILL, job->items * tiling.item_blocks));
    tiling.part_channels = (int)tl_round_up(tl_ceil_div(channels, parts), 4 << tiling.lane_shift);
    tiling.item_blocks *= tiling.counts[3] = (unsigned)tl_ceil_div(channels, tiling.part_channels);
    for (int i = 0; i < 4; i++) tiling.inverses[i] = ((uint64_t)1 << 63) / tiling.counts[i] + 1;
    return tiling;
}

static void plan_positions(const tl_grid_sampling *job, tl_cuda_grid *grid)
{
    const tl_cell_rules *rules = &grid->rules;
    const bool doubles = job->positions.vectors.type == TL_FLOAT64, rounds = job->pytorch && !doubles;
    grid->matrix = job->positions.matrix;
    memcpy(grid->basis, job->positions.basis, sizeof grid->basis);
    grid->before = rounds;
    grid->first_plain_cell = (int)rules->low + 1;
    grid->in_floats = !doubles && !job->matrices.field.data;
    for (int i = 0; i < 3; i++) {
        double *row = grid->matrix.rows[i], *basis = grid->basis[i];
        tl_grid_axis *axis = &grid->axes[i];
        grid->gradient_scale[i] = (float)basis[i];
        axis->round_scale = rounds ? (float)basis[i] : 1;
        if (rounds) {
            axis->after = (float)(row[3] - basis[i]);
            basis[i] = 1, row[3] = 0;
        }
        axis->scale = (float)basis[i], axis->shift = (float)row[3], axis->by_index = row[i] == 1;
        axis->plain_cells = (unsigned)tl_max(0, (int64_t)rules->high[i] - grid->first_plain_cell);
        for (int j = 0; j < 3; j++) grid->in_floats &= i == j || (row[j] == 0 && basis[j] == 0);
        grid->in_floats &= axis->scale == basis[i] && rules->size[i] < LONGEST_IN_FLOATS &&
                           fabs(row[3]) < LONGEST_IN_FLOATS && 2 * row[3] == rint(2 * row[3]) &&
                           (row[i] == 0 || (row[i] == 1 && grid->size[i] < LONGEST_IN_FLOATS));
    }
}

static tl_grid_array plan_array(const tl_grid_tiling *tiling, const tl_field *field, int64_t item_step)
{
    tl_grid_array array = {field->data, in_bytes(field, item_step), in_bytes(field, field->channel_step),
                           .type = field->type};
    for (int axis = 0; axis < 3; axis++) array.step[axis] = (int)in_bytes(field, field->step[axis]);
    array.next_channel = array.channel_step * (1 << tiling->lane_shift);
    array.next_sample = (int64_t)array.step[tiling->axis] * tiling->stride[tiling->axis];
    return array;
}

/* A little more than the largest, which may lie between the fractions that are tried. */
static float find_largest_weight(const tl_cell_rules *rules)
{
    enum { STEPS = 8 };
    float product = 1;
    for (int axis = 0; axis < rules->dimensions; axis++) {
        float largest = 0;
        for (int tap = 0; tap < rules->taps; tap++)
            for (int step = 0; step <= STEPS; step++)
                largest =
                    fmaxf(largest, fabsf(tl_weight_at(rules->weights[axis][tap], 3, (float)step / STEPS)));
        product *= 1.05F * largest;
    }
    return product;
}

static void plan_sums(const tl_grid_sampling *job, tl_cuda_grid *grid)
{
    const tl_field *sums = &job->by_image.field;
    /* Before it holds sums, the box holds each sample's cell, in five or seven words. */
    const int cells = job->problem.dimensions < 3 ? 5 * TL_GRID_THREADS * TL_GRID_REPEATS
                      : grid->rules.taps < 4      ? SOLID_BOX
                                                  : CUBIC_BOX;
    grid->box_cells = grid->tiling.lane_shift || grid->rules.taps == 1 ? 0 : cells;
    grid->shared_bytes = grid->box_cells * (int)sizeof(int);
    grid->largest_weight = find_largest_weight(&grid->rules);
    grid->in_quads =
        !job->repeatable && sums->step[0] == 1 && sums->size[0] % 4 == 0 && (uintptr_t)sums->data % 16 == 0;
    /* At a boundary, all of a sample's taps may fall on one voxel. */
    const double terms =
        (double)((job->by_image.step ? 1 : job->items) * tl_element_count(job->positions.size));
    frexp(terms * pow(grid->rules.taps, job->problem.dimensions) * grid->largest_weight,
          &grid->fixed.headroom);
}

static bool has_rows_without_gaps(const tl_field *field)
{
    const int64_t *size = field->size, *step = field->step;
    return !field->data ||
           (step[0] == 1 && step[1] == size[0] && (size[2] == 1 || step[2] == size[0] * size[1]));
}

static bool lies_in_quads(const tl_items *items)
{
    const tl_field *field = &items->field;
    return !field->data ||
           ((uintptr_t)field->data % (4 * tl_type_size(field->type)) == 0 &&
            (field->size[0] | (field->channels > 1 ? field->channel_step : 0) | items->step) % 4 == 0);
}

static int64_t span_of(const tl_field *field)
{
    return llabs(field->step[0]) * field->size[0] + llabs(field->step[1]) * field->size[1] +
           llabs(field->step[2]) * field->size[2];
}

static tl_type smooth_type(const tl_grid_sampling *job)
{
    return (job->image.field.data ? job->image : job->values).field.type;
}

static bool may_be_smooth(const tl_grid_sampling *job, const tl_cuda_grid *grid)
{
    const tl_field *vectors = &job->positions.vectors, *values = &job->values.field;
    const tl_type type = smooth_type(job);
    const int dimensions = job->problem.dimensions;
    if (grid->rules.taps != 2 || tl_is_derivative(job) || (job->backward && job->repeatable) ||
        job->by_matrices || !grid->in_floats || !vectors->data || grid->tiling.axis + 1 != dimensions ||
        memcmp(grid->tiling.shift, dimensions == 3 ? SOLID_SHIFTS : FLAT_SHIFTS, sizeof grid->tiling.shift) !=
            0)
        return false;
    if (!has_rows_without_gaps(&job->image.field) || !has_rows_without_gaps(&job->by_image.field) ||
        (type != TL_FLOAT32 && !lies_in_quads(&job->image)) ||
        (vectors->type != TL_FLOAT32 && vectors->type != type) ||
        (values->type != TL_FLOAT32 && values->type != type))
        return false;
    int64_t most = tl_max(tl_max(span_of(vectors), span_of(values)), tl_element_count(job->problem.size));
    for (int i = 0; i < 4; i++)
        most = tl_max(most, job->items * grid->tiling.item_blocks * grid->tiling.counts[i]);
    return tl_max(most, dimensions * tl_element_count(job->positions.size)) <= INT32_MAX;
}

static void plan_smooth_tiles(const tl_grid_sampling *job, tl_cuda_grid *grid)
{
    const tl_cell_rules *rules = &grid->rules;
    tl_smooth_tiles *smooth = &grid->smooth;
    const int boxes =
        1 + (job->backward ? job->image.field.data && job->by_image.field.data : job->problem.channels > 1);
    const int cells = rules->dimensions < 3 ? FLAT_BOX : boxes == 1 ? SOLID_BOX : USUAL_SOLID_BOX;
    smooth->box_cells = cells;
    grid->shared_bytes = (int)tl_max(grid->shared_bytes, (int64_t)boxes * cells * (int)sizeof(float));
    smooth->type = smooth_type(job);
    smooth->in_quads = lies_in_quads(&job->image) && lies_in_quads(&job->by_image);
    /* Other boundaries leave the tiles at the edge to the general code. */
    const bool zeros =
        rules->boundary == TL_BOUNDARY_CONSTANT && rules->fill == 0 && rules->padding <= TL_BOUNDARY_CLAMP;
    smooth->lowest_cell = zeros ? -LONGEST_IN_FLOATS / 2 : 1;
    for (int i = 0; i < 4; i++) smooth->inverses[i] = (1U << 31) / grid->tiling.counts[i] + 1;
    for (int i = 0; i < 3; i++) {
        smooth->highest_cell[i] = zeros ? LONGEST_IN_FLOATS : rules->size[i] - 2;
        smooth->vector_step[i] = (int)job->positions.vectors.step[i];
        smooth->value_step[i] = (int)job->values.field.step[i];
    }
}

tl_cuda_grid tl_plan_grid(const tl_cuda_device *gpu, const tl_grid_sampling *job)
{
    const tl_grid_tiling tiling = plan_tiling(gpu, job);
    const int64_t *size = job->positions.size, *step = job->image.field.step;
    tl_cuda_grid grid = {tiling,
                         .size = {(int)size[0], (int)size[1], (int)size[2]},
                         .channels = (int)job->problem.channels,
                         .items = (int)job->items,
                         .image = plan_array(&tiling, &job->image.field, job->image.step),
                         .vectors = plan_array(&tiling, &job->positions.vectors, job->vector_step),
                         .values = plan_array(&tiling, &job->values.field, job->values.step),
                         .by_vectors = plan_array(&tiling, &job->by_vectors.field, job->by_vectors.step),
                         .plane_step = {(int)step[0], (int)step[1]},
                         .matrices = job->matrices,
                         .rules = tl_cell_rules_of(job),
                         .by_image = job->by_image};
    plan_positions(job, &grid);
    grid.plane_fill = job->derivative[0] || job->derivative[1] ? 0 : grid.rules.fill;
    _Alignas(uint64_t) char bytes[sizeof grid.fill_bits] = {0};
    tl_set_grid_element(job, &(tl_field){.data = bytes, .type = job->values.field.type}, 0,
                        job->problem.fill);
    memcpy(&grid.fill_bits, bytes, sizeof bytes);
    if (job->by_image.field.data) plan_sums(job, &grid);
    if (may_be_smooth(job, &grid)) plan_smooth_tiles(job, &grid);
    return grid;
}
