/* The corrections that need only a pixel's neighbours. A warp takes one row of one view. */
#include "backend/cuda/correct/correct.cuh"
#include "backend/cuda/filter/line_integral.cuh"

constexpr int WARP = 32, WARPS = 8;
constexpr unsigned ALL_LANES = ~0U;

template <class Step> __global__ static void each_line(const __grid_constant__ Step step)
{
    int64_t line = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP, rows = step.lines.shape[1];
    if (line < step.lines.shape[0] * rows)
        step(line / rows, line % rows, threadIdx.x % WARP, (int)step.lines.shape[2]);
}

template <class Step> static tl_status run_step(tl_context *context, const Step &step, tl_error *error)
{
    return start(context, error, each_line<Step>,
                 tl_ceil_div(step.lines.shape[0] * step.lines.shape[1], WARPS), WARP * WARPS, 0, step);
}

__device__ static void add_count(int64_t *total, unsigned count)
{
    if (total && count) atomicAdd((unsigned long long *)total, (unsigned long long)count);
}

struct Integrals {
    tl_array lines, frames;
    tl_levels levels;
    int64_t *repaired;

    __device__ void operator()(int64_t view, int64_t row, int lane, int columns) const
    {
        tl_flat_blend blend = levels.blends ? levels.blends[view] : tl_flat_blend{0, 0};
        int64_t first = tl_array_offset(&frames, view, row, 0), first_pixel = row * columns;
        auto read = [&](int column) {
            float value = element(frames, first + column * frames.strides[2]);
            if (!levels.intensities) return screened(value);
            int64_t pixel = first_pixel + column;
            return integral_of(value,
                               levels.flat ? tl_blend_flats(levels.flat + pixel, levels.flat_stride, blend)
                                           : levels.air,
                               levels.dark ? levels.dark[pixel] : 0);
        };
        float *line = tl_row_at(&lines, view, row);
        unsigned count = 0;
        for (int column = lane; column < columns; column += WARP) {
            float value = read(column);
            if (!isfinite(value)) value = repair(columns, column, read), count++;
            line[column] = value;
        }
        add_count(repaired, count);
    }
};

struct Outliers {
    tl_array lines, from;
    tl_outliers outliers;
    int64_t *replaced;

    __device__ void operator()(int64_t view, int64_t row, int lane, int columns) const
    {
        const float *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] =
                tl_row_at(&from, view, tl_clamp(outliers.first_row + row + i - 1, 0, from.shape[1] - 1));
        unsigned count = 0;
        for (int column = lane; column < columns; column += WARP) {
            float square[3][3];
            for (int i = 0; i < 3; i++)
                for (int j = 0; j < 3; j++) square[i][j] = rows[i][min(max(column + j - 1, 0), columns - 1)];
            float value = square[1][1], median = median_of_nine(square);
            bool stray = median - value > outliers.below || value - median > outliers.above;
            count += stray;
            tl_row_at(&lines, view, row)[column] = stray ? median : value;
        }
        add_count(replaced, count);
    }
};

struct Air {
    tl_array lines;
    int64_t air_columns[2];

    __device__ void operator()(int64_t view, int64_t row, int lane, int columns) const
    {
        float *line = tl_row_at(&lines, view, row), sums[2] = {0, 0};
        for (int side = 0; side < 2; side++) {
            for (int i = lane; i < air_columns[side]; i += WARP)
                sums[side] += line[side ? columns - 1 - i : i];
            for (int step = WARP / 2; step > 0; step /= 2)
                sums[side] += __shfl_xor_sync(ALL_LANES, sums[side], step);
        }
        __syncwarp();
        tl_air_line air = tl_fit_air(air_columns, columns, sums[0], sums[1]);
        for (int column = lane; column < columns; column += WARP)
            line[column] -= air.first + air.slope * column;
    }
};

struct Binning {
    tl_array lines, from;
    int64_t across[2];

    __device__ void operator()(int64_t view, int64_t row, int lane, int columns) const
    {
        for (int column = lane; column < columns; column += WARP)
            tl_row_at(&lines, view, row)[column * lines.strides[2]] =
                tl_binned(&from, across, view, row, column);
    }
};

struct Polynomial {
    tl_array lines;
    tl_polynomial polynomial;

    __device__ void operator()(int64_t view, int64_t row, int lane, int columns) const
    {
        float *line = tl_row_at(&lines, view, row);
        for (int column = lane; column < columns; column += WARP)
            line[column] = tl_polynomial_at(&polynomial, line[column]);
    }
};

static tl_status integrals(tl_context *context, const tl_levels *levels, const tl_array *frames,
                           const tl_array *lines, int64_t *repaired, tl_error *error)
{
    return run_step(context, Integrals{*lines, *frames, *levels, repaired}, error);
}

static tl_status replace_outliers(tl_context *context, const tl_outliers *outliers, const tl_array *from,
                                  const tl_array *lines, int64_t *replaced, tl_error *error)
{
    return run_step(context, Outliers{*lines, *from, *outliers, replaced}, error);
}

static tl_status level_air(tl_context *context, const int64_t columns[2], const tl_array *lines,
                           tl_error *error)
{
    return run_step(context, Air{*lines, {columns[0], columns[1]}}, error);
}

static tl_status bin(tl_context *context, const int64_t across[2], const tl_array *from, const tl_array *to,
                     tl_error *error)
{
    return run_step(context, Binning{*to, *from, {across[0], across[1]}}, error);
}

static tl_status apply_polynomial(tl_context *context, const tl_polynomial *polynomial, const tl_array *lines,
                                  tl_error *error)
{
    return run_step(context, Polynomial{*lines, *polynomial}, error);
}

const tl_correction_table tl_cuda_correction = {
    integrals,       replace_outliers, level_air, bin, tl_cuda_remove_stripes, tl_cuda_retrieve_phase,
    apply_polynomial};
