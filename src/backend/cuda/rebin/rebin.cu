/* Rebinning, which reads through the caches. */
#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/rebinning.h"

constexpr int REBIN_THREADS = 256, REBIN_VIEWS = 16, COMBINED_SPAN = 4096;

/* The sixteen pixels around a place, and their weights. */
struct CubicTaps {
    float across[4], down[4];
    int64_t rows[4];
    int columns[4];

    __device__ CubicTaps(const tl_rebinning &job, const tl_place &place)
    {
        tl_catmull_rom(place.right, across);
        tl_catmull_rom(place.down, down);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            rows[i] = tl_clamp(place.row - 1 + i, 0, job.frame_rows - 1) * job.frame_columns;
            columns[i] = (int)tl_clamp(place.column - 1 + i, 0, job.frame_columns - 1);
        }
    }

    __device__ float read(const float *frame) const
    {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float line = 0;
#pragma unroll
            for (int j = 0; j < 4; j++) line = fmaf(across[j], __ldg(frame + rows[i] + columns[j]), line);
            sum = fmaf(down[i], line, sum);
        }
        return sum;
    }
};

/* A thread takes one pixel through several views, and without tracks it keeps its weights. */
template <bool TRACKED>
__global__ static void __launch_bounds__(REBIN_THREADS) rebin_pixels(const __grid_constant__ tl_rebinning job)
{
    const int64_t pixels = job.rows * job.columns, frame_pixels = job.frame_rows * job.frame_columns;
    const unsigned blocks = (unsigned)tl_ceil_div(pixels, REBIN_THREADS);
    const int64_t pixel = (int64_t)(blockIdx.x % blocks) * REBIN_THREADS + threadIdx.x,
                  first = (int64_t)(blockIdx.x / blocks) * REBIN_VIEWS;
    if (pixel >= pixels) return;
    const tl_place place = job.places[pixel];
    const CubicTaps taps(job, place);
    const int64_t row = pixel / job.columns, column = pixel % job.columns,
                  end = tl_min(first + REBIN_VIEWS, job.count);
    auto value_in = [&](int64_t frame) {
        const float *values = job.frames + frame * frame_pixels;
        return TRACKED ? CubicTaps(job,
                                   tl_place_on_track(&job, job.tracks + frame * job.columns + column, row, 1))
                             .read(values)
                       : taps.read(values);
    };
    for (int64_t view = first; view < end; view++) {
        tl_moment when = job.moments ? job.moments[view * job.columns + column] : tl_moment{(int32_t)view, 0};
        float value = value_in(when.frame);
        if (when.later > 0) value = blend(value, value_in(when.frame + 1), when.later);
        job.views[view * pixels + pixel] = place.gain * value;
    }
}

__global__ static void __launch_bounds__(REBIN_THREADS) warp_pixels(const __grid_constant__ tl_warping job)
{
    const tl_rebinning &shape = job.pixels;
    const int64_t pixels = shape.rows * shape.columns;
    const unsigned blocks = (unsigned)tl_ceil_div(pixels, REBIN_THREADS);
    const int64_t pixel = (int64_t)(blockIdx.x % blocks) * REBIN_THREADS + threadIdx.x,
                  first = (int64_t)(blockIdx.x / blocks) * REBIN_VIEWS;
    if (pixel >= pixels) return;
    const int64_t row = pixel / shape.columns, column = pixel % shape.columns;
    CubicTaps taps(shape, tl_warped_place(&job, first, row, column));
    for (int64_t view = first; view < tl_min(first + REBIN_VIEWS, shape.count); view++) {
        if (!job.same && view > first) taps = CubicTaps(shape, tl_warped_place(&job, view, row, column));
        shape.views[view * pixels + pixel] =
            taps.read(shape.frames + view * shape.frame_rows * shape.frame_columns);
    }
}

/* A block blends the rows of one output row into shared memory, a span at a time, and then gathers along
 * that. */
__global__ static void __launch_bounds__(REBIN_THREADS) combine_rows(const __grid_constant__ tl_combining job)
{
    __shared__ float blend[COMBINED_SPAN];
    const tl_sparse &rows = job.rows, &columns = job.columns;
    const unsigned row = blockIdx.x % (unsigned)rows.outputs;
    const int top = rows.starts[row], bottom = rows.starts[row + 1], inputs = (int)columns.inputs;
    const float *frame = job.from + blockIdx.x / (unsigned)rows.outputs * rows.inputs * inputs;
    float *to = job.to + blockIdx.x * columns.outputs;
    for (int first = 0; first < inputs; first += COMBINED_SPAN) {
        const int count = min(COMBINED_SPAN, inputs - first);
        for (int at = threadIdx.x; at < count; at += REBIN_THREADS) {
            float sum = 0;
            for (int i = top; i < bottom; i++) {
                const tl_entry entry = rows.entries[i];
                sum = fmaf(entry.weight, __ldg(frame + (int64_t)entry.input * inputs + first + at), sum);
            }
            blend[at] = sum;
        }
        __syncthreads();
        for (int column = threadIdx.x; column < columns.outputs; column += REBIN_THREADS) {
            float sum = 0;
            for (int i = columns.starts[column], end = columns.starts[column + 1]; i < end; i++) {
                const tl_entry entry = columns.entries[i];
                if ((unsigned)(entry.input - first) < count)
                    sum = fmaf(entry.weight, blend[entry.input - first], sum);
            }
            to[column] = job.add || first > 0 ? to[column] + sum : sum;
        }
        __syncthreads();
    }
}

static tl_status rebin(tl_context *context, const tl_rebinning *job, tl_error *error)
{
    int64_t blocks =
        tl_ceil_div(job->rows * job->columns, REBIN_THREADS) * tl_ceil_div(job->count, REBIN_VIEWS);
    return tl_cuda_check(launch((const tl_cuda_device *)context->state,
                                job->tracks ? rebin_pixels<true> : rebin_pixels<false>, blocks, REBIN_THREADS,
                                0, *job),
                         error);
}

static tl_status warp(tl_context *context, const tl_warping *job, tl_error *error)
{
    const tl_rebinning &shape = job->pixels;
    const int64_t blocks =
        tl_ceil_div(shape.rows * shape.columns, REBIN_THREADS) * tl_ceil_div(shape.count, REBIN_VIEWS);
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, warp_pixels, blocks, REBIN_THREADS, 0, *job), error);
}

static tl_status combine(tl_context *context, const tl_combining *job, tl_error *error)
{
    const int64_t blocks = job->frames * job->rows.outputs;
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, combine_rows, blocks, REBIN_THREADS, 0, *job), error);
}

const tl_rebin_table tl_cuda_rebin = {rebin, warp, combine, tl_cuda_reduce, NULL, tl_cuda_backproject_helix};
