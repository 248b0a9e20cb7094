/* Smoothing and the spline's prefilter, along one axis. */
#include "backend/cuda/elements.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample_kernels.h"

/* A block filters LENGTH samples of LINES lines, and each of its threads a RUN of one line. */
constexpr int LINES = 32, WARPS = 8, THREADS = 32 * WARPS, RUN = 16, LENGTH = RUN * WARPS;
constexpr int HALO = 16, SPAN = LENGTH + 2 * HALO, LOADS = LINES * SPAN / THREADS;
constexpr int64_t NOWHERE = INT64_MIN;

/* Lines are numbered by the other axes and then the channel, as they lie in `to`. */
struct line_job {
    tl_line_filter filter;
    tl_field from;
    float *to;
    int64_t lines;
    int64_t across[2], across_step[2]; /* the other axes of `from` */
    int64_t from_step, to_step;
    int from_length, to_length;

    __device__ int64_t from_start(int64_t line) const
    {
        const int64_t rest = line / across[0];
        return line % across[0] * across_step[0] + rest % across[1] * across_step[1] +
               rest / across[1] * from.channel_step;
    }

    __device__ int64_t to_start(int64_t line) const
    {
        return line / to_step * to_step * to_length + line % to_step;
    }

    /* From a line's start to the input under output `index`. */
    __device__ int64_t source(int64_t index) const
    {
        const int folded = fold(index - filter.margin, from_length, filter.boundary);
        return folded < 0 ? NOWHERE : folded * from_step;
    }
};

/* The pole's powers die out within the radius, so each run starts its two recursions from nothing. */
__device__ static void prefilter_run(const float *line, float *run)
{
    constexpr float POLE = TL_SPLINE_POLE, GAIN = -6 * TL_SPLINE_POLE;
    float causal[RUN + TL_SPLINE_RADIUS], sum = 0;
#pragma unroll
    for (int i = -TL_SPLINE_RADIUS; i < RUN + TL_SPLINE_RADIUS; i++) {
        sum = fmaf(POLE, sum, line[i]);
        if (i >= 0) causal[i] = sum;
    }
    sum *= 1 / (1 - POLE * POLE);
#pragma unroll
    for (int i = RUN + TL_SPLINE_RADIUS - 2; i >= 0; i--) {
        sum = fmaf(POLE, sum, causal[i]);
        if (i < RUN) run[i] = GAIN * sum;
    }
}

__device__ static void convolve_run(const tl_line_filter &filter, const float *line, float *run)
{
    for (int i = 0; i < RUN; i++) run[i] = filter.taps[0] * line[i];
    for (int k = 1; k <= filter.radius; k++)
        for (int i = 0; i < RUN; i++) run[i] = fmaf(filter.taps[k], line[i - k] + line[i + k], run[i]);
}

/* Lanes always run along x in device memory, and across the lines in shared memory. */
template <bool ALONG_X>
__global__ static void __launch_bounds__(THREADS, 5) filter_tiles(line_job job, unsigned segments)
{
    __shared__ float tile[LINES][SPAN + 1];
    __shared__ int64_t sources[SPAN], from_starts[LINES], to_starts[LINES];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = blockIdx.x % segments * LENGTH;
    const int64_t first_line = (int64_t)(blockIdx.x / segments) * LINES;
    const int64_t own_line = tl_min(first_line + lane, job.lines - 1);
    if (threadIdx.x < SPAN) sources[threadIdx.x] = job.source(first - HALO + (int)threadIdx.x);
    if (warp == WARPS - 1) from_starts[lane] = job.from_start(own_line);
    if (warp == WARPS - 2) to_starts[lane] = job.to_start(own_line);
    __syncthreads();
    with_elements(job.from.data, job.from.type, [&](auto *data) {
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const int line = ALONG_X ? load / (SPAN / 32) * WARPS + warp : lane;
            const int i = ALONG_X ? load % (SPAN / 32) * 32 + lane : load * WARPS + warp;
            const int64_t source = sources[i];
            tile[line][i] =
                source == NOWHERE ? job.filter.fill : (float)__ldg(data + from_starts[line] + source);
        }
    });
    __syncthreads();
    float run[RUN];
    if (job.filter.spline)
        prefilter_run(&tile[lane][HALO + warp * RUN], run);
    else
        convolve_run(job.filter, &tile[lane][HALO + warp * RUN], run);
    if (ALONG_X) {
        __syncthreads();
        for (int i = 0; i < RUN; i++) tile[lane][warp * RUN + i] = run[i];
        __syncthreads();
    }
#pragma unroll
    for (int k = 0; k < RUN; k++) {
        const int line = ALONG_X ? k / (LENGTH / 32) * WARPS + warp : lane;
        const int i = ALONG_X ? k % (LENGTH / 32) * 32 + lane : warp * RUN + k;
        if (first + i < job.to_length && first_line + line < job.lines)
            job.to[to_starts[line] + (first + i) * (ALONG_X ? 1 : job.to_step)] =
                ALONG_X ? tile[line][i] : run[k];
    }
}

__device__ static float convolve(const line_job &job, int64_t line, int64_t index)
{
    const int64_t start = job.from_start(line);
    double sum = 0;
    with_elements(job.from.data, job.from.type, [&](auto *data) {
#pragma unroll 1
        for (int64_t k = -job.filter.radius; k <= job.filter.radius; k++) {
            const int64_t source = job.source(index + k);
            sum += job.filter.taps[k < 0 ? -k : k] *
                   (source == NOWHERE ? job.filter.fill : (float)data[start + source]);
        }
    });
    return (float)sum;
}

/* For a radius past the halo, or too few lines to fill a tile. */
__global__ static void filter_samples(line_job job)
{
    const int64_t at = (int64_t)blockIdx.x * THREADS + threadIdx.x, rest = at / job.to_step;
    if (at >= job.lines * job.to_length) return;
    job.to[at] = convolve(job, rest / job.to_length * job.to_step + at % job.to_step, rest % job.to_length);
}

/* A transpose's sums also land up to `reach` beyond each end. One thread folds a line's back in, in order. */
__global__ static void fold_ends(line_job job, tl_boundary boundary, int64_t reach)
{
    const int64_t line = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (line >= job.lines) return;
    float *to = job.to + job.to_start(line);
    for (int64_t i = -reach; i < reach; i++) {
        const int64_t index = i < 0 ? i : job.to_length + i;
        to[fold(index, job.to_length, boundary) * job.to_step] += convolve(job, line, index);
    }
}

cudaError_t tl_launch_line_filter(const tl_cuda_device *gpu, const tl_line_filter *filter,
                                  const tl_field *from, const tl_field *to)
{
    const int axis = filter->axis, lower = axis == 0, upper = axis == 2 ? 1 : 2;
    line_job job = {*filter,
                    *from,
                    (float *)to->data,
                    from->size[lower] * from->size[upper] * from->channels,
                    {from->size[lower], from->size[upper]},
                    {from->step[lower], from->step[upper]},
                    from->step[axis],
                    (axis > 0 ? to->size[0] : 1) * (axis > 1 ? to->size[1] : 1),
                    (int)from->size[axis],
                    (int)to->size[axis]};
    if (filter->transpose) {
        job.filter.margin = -filter->margin;
        job.filter.boundary = TL_BOUNDARY_CONSTANT;
        job.filter.fill = 0;
    }
    const unsigned segments = tl_ceil_div(job.to_length, LENGTH);
    cudaError_t result =
        filter->radius <= HALO && job.lines >= LINES / 8
            ? launch(gpu, axis == 0 ? filter_tiles<true> : filter_tiles<false>,
                     segments * tl_ceil_div(job.lines, LINES), THREADS, 0, job, segments)
            : launch(gpu, filter_samples, tl_ceil_div(job.lines * job.to_length, THREADS), THREADS, 0, job);
    if (result != cudaSuccess || !filter->transpose || filter->boundary == TL_BOUNDARY_CONSTANT)
        return result;
    return launch(gpu, fold_ends, tl_ceil_div(job.lines, THREADS), THREADS, 0, job, filter->boundary,
                  filter->margin + filter->radius);
}
