/* Chooses the staged kernel's bricks and tiles, for what they cost at a sample of voxels and views. */
#include "backend/cuda/backproject/staged_tiles.cuh"

constexpr int SAMPLES = 128;

/* The pixels that a step along x, y and z moves a voxel by. */
struct Slopes {
    float columns[3], rows[3];
};

/* Steps that share no ratio spread the samples evenly: these are the roots of 2, 3, 5 and 7. */
static Slopes sample_slopes(const tl_backprojection *problem, int index)
{
    const double steps[] = {0.41421356, 0.73205081, 0.23606798, 0.64575131};
    const int64_t ends[] = {problem->size[0] - 1, problem->size[1] - 1, problem->size[2] - 1, problem->views};
    double at[4];
    for (int i = 0; i < 4; i++) {
        const double way = (index + 0.5) * steps[i];
        at[i] = (way - (int)way) * (double)ends[i];
    }
    const tl_view_map &map = problem->maps[(int64_t)at[3]];
    const double inverse = 1 / tl_linear_form(map.depth, at[0], at[1], at[2]),
                 column = tl_linear_form(map.column, at[0], at[1], at[2]) * inverse,
                 row = tl_linear_form(map.row, at[0], at[1], at[2]) * inverse;
    Slopes slopes;
    for (int axis = 0; axis < 3; axis++) {
        slopes.columns[axis] = (float)(fabs(map.column[axis] - column * map.depth[axis]) * inverse);
        slopes.rows[axis] = (float)(fabs(map.row[axis] - row * map.depth[axis]) * inverse);
    }
    return slopes;
}

static float extent(const float slopes[3], tl_staged_tiling tiling)
{
    return slopes[0] * (float)(tiling.brick_width - 1) + slopes[1] * (float)(brick_height(tiling) - 1) +
           slopes[2] * (float)(tiling.brick_depth - 1) + 2 * ROUNDING;
}

/* In the time that staging one pixel takes. It is whole, so that rounding breaks no tie. */
static int64_t cost_of(const tl_backprojection *problem, const Slopes *samples, tl_staged_tiling tiling)
{
    constexpr int SLICE = 400, VIEW = 4 * SLICE, DIRECT_SLOWDOWN = 4;
    const int64_t slices = tl_round_up(problem->size[2], DEPTH_STEP),
                  layers = tl_ceil_div(slices, tiling.brick_depth);
    /* A warp of an oblong brick spreads further over the banks. */
    const int slice = tiling.brick_width == BRICK_SIDE ? SLICE : SLICE + SLICE / 8;
    int64_t sum = 0;
    for (const Slopes *sample = samples; sample < samples + SAMPLES; sample++) {
        const float rows = extent(sample->rows, tiling) + (ADDED_ROWS - 1);
        const bool fits = extent(sample->columns, tiling) + (ADDED_COLUMNS - 1) < (float)tiling.pitch &&
                          rows < (float)tiling.rows;
        sum +=
            layers * VIEW + (fits ? slices * slice + layers * ((int)rows / STRIP + 1) * STRIP * tiling.pitch
                                  : slices * slice * DIRECT_SLOWDOWN);
    }
    return sum * tl_ceil_div(problem->size[0], tiling.brick_width) *
           tl_ceil_div(problem->size[1], brick_height(tiling));
}

/* The most rows with which two blocks share a multiprocessor; or one strip. */
static int room_for_rows(const tl_cuda_device *gpu, int pitch, int64_t views)
{
    const int64_t bytes =
        gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES - BARRIER_BYTES - shared_bytes(gpu, {}, views);
    return (int)tl_max(bytes / shared_bytes(gpu, {0, pitch, STRIP, 0}, 0), 1) * STRIP;
}

tl_staged_tiling tl_choose_staged_tiling(const tl_cuda_device *gpu, const tl_backprojection *problem)
{
    Slopes samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) samples[i] = sample_slopes(problem, i);
    const int widths[] = {BRICK_SIDE, 32, 8, 64, 4}, pitches[] = {NARROW, MEDIUM, WIDE};
    tl_staged_tiling best = {};
    int64_t least = INT64_MAX;
    for (int width : widths)
        for (int pitch : pitches)
            for (int depth = MAX_DEPTH; depth > 0; depth -= DEPTH_STEP) {
                const tl_staged_tiling tiling = {depth, pitch, room_for_rows(gpu, pitch, problem->batch),
                                                 width};
                const int64_t cost = cost_of(problem, samples, tiling);
                if (cost < least) best = tiling, least = cost;
            }
    return best;
}
