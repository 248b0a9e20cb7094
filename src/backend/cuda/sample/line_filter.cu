/* Smoothing and the spline's prefilter, along one axis. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/kernels.h"

/* A block filters LENGTH samples of LINES lines, and each of its threads a RUN of one line. */
constexpr int LINES = 32, WARPS = 8, THREADS = 32 * WARPS, RUN = 16, LENGTH = RUN * WARPS;
constexpr int HALO = 16, SPAN = LENGTH + 2 * HALO, LOADS = LINES * SPAN / THREADS;

/* Lines are numbered by the other axes and then the channel, as they lie in `to`. */
struct line_job {
    tl_line_filter filter;
    tl_field from;
    float *to;
    int64_t lines;
    int64_t across[2], across_step[2]; /* the other axes of `from` */
    int64_t from_step, to_step;
    int from_length, to_length;
    float spline_taps[TL_SPLINE_RADIUS + 1] = {};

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

    /* The input under output `index`, or -1 for the fill. */
    __device__ int source(int64_t index) const
    {
        return fold(index - filter.margin, from_length, filter.boundary);
    }
};

/* The prefilter is one recursion forwards and one backwards. The pole's powers die out within the radius, so
 * each starts from nothing that far from the run. */
__device__ static void prefilter_run(const float *line, float *run)
{
    constexpr float POLE = TL_SPLINE_POLE, GAIN = -6 * TL_SPLINE_POLE;
    float forwards[RUN + TL_SPLINE_RADIUS], sum = 0;
#pragma unroll
    for (int i = -TL_SPLINE_RADIUS; i < RUN + TL_SPLINE_RADIUS; i++) {
        sum = fmaf(POLE, sum, line[i]);
        if (i >= 0) forwards[i] = sum;
    }
    sum *= 1 / (1 - POLE * POLE);
#pragma unroll
    for (int i = RUN + TL_SPLINE_RADIUS - 2; i >= 0; i--) {
        sum = fmaf(POLE, sum, forwards[i]);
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
__global__ static void __launch_bounds__(THREADS, resident_blocks(THREADS, 5))
    filter_tiles(line_job job, unsigned segments)
{
    __shared__ float tile[LINES][SPAN + 1];
    __shared__ int sources[SPAN];
    __shared__ int64_t from_starts[LINES], to_starts[LINES];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = blockIdx.x % segments * LENGTH;
    const int64_t first_line = (int64_t)(blockIdx.x / segments) * LINES;
    const int64_t own_line = tl_min(first_line + lane, job.lines - 1);
    const int index = first - HALO + (int)threadIdx.x, radius = (int)job.filter.radius;
    const int length = min(LENGTH, job.to_length - first);
    if (threadIdx.x < SPAN)
        sources[threadIdx.x] =
            index >= first - radius && index < first + length + radius ? job.source(index) : -1;
    if (warp == WARPS - 1) from_starts[lane] = job.from_start(own_line);
    if (warp == WARPS - 2) to_starts[lane] = job.to_start(own_line);
    __syncthreads();
    auto line_of = [&](int load) { return ALONG_X ? load / (SPAN / 32) * WARPS + warp : lane; };
    auto place_of = [&](int load) { return ALONG_X ? load % (SPAN / 32) * 32 + lane : load * WARPS + warp; };
    float loaded[LOADS];
    with_elements(job.from.data, job.from.type, [&](auto *data) {
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const int source = sources[place_of(load)];
            const float tap =
                __ldg(data + from_starts[line_of(load)] + (unsigned)max(source, 0) * job.from_step);
            loaded[load] = source < 0 ? job.filter.fill : tap;
        }
    });
#pragma unroll
    for (int load = 0; load < LOADS; load++) tile[line_of(load)][place_of(load)] = loaded[load];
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
        for (int line = warp; line < LINES && first_line + line < job.lines; line += WARPS) {
            float *to = job.to + to_starts[line] + first + lane;
            for (int i = 0; i < LENGTH; i += 32)
                if (i + lane < length) to[i] = tile[line][i + lane];
        }
    } else if (first_line + lane < job.lines) {
        float *to = job.to + to_starts[lane] + (first + warp * RUN) * job.to_step;
        for (int i = 0; i < RUN; i++, to += job.to_step)
            if (warp * RUN + i < length) *to = run[i];
    }
}

__device__ static float convolve(const line_job &job, int64_t line, int64_t index)
{
    const int64_t start = job.from_start(line);
    double sum = 0;
    with_elements(job.from.data, job.from.type, [&](auto *data) {
#pragma unroll 1
        for (int64_t k = -job.filter.radius; k <= job.filter.radius; k++) {
            const int source = job.source(index + k);
            sum += (job.filter.spline ? job.spline_taps : job.filter.taps)[k < 0 ? -k : k] *
                   (source < 0 ? job.filter.fill : (float)data[start + source * job.from_step]);
        }
    });
    return (float)sum;
}

/* For a radius past the halo, or too few lines to fill a tile. */
__global__ static void filter_samples(const __grid_constant__ line_job job)
{
    const int64_t at = (int64_t)blockIdx.x * THREADS + threadIdx.x, rest = at / job.to_step;
    if (at >= job.lines * job.to_length) return;
    job.to[at] = convolve(job, rest / job.to_length * job.to_step + at % job.to_step, rest % job.to_length);
}

/* A transpose's sums also land up to `reach` beyond each end. One thread folds a line's back in, in order. */
__global__ static void fold_ends(const __grid_constant__ line_job job, tl_boundary boundary, int64_t reach)
{
    const int64_t line = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (line >= job.lines) return;
    float *to = job.to + job.to_start(line);
    for (int64_t i = -reach; i < reach; i++) {
        const int64_t index = i < 0 ? i : job.to_length + i;
        to[fold(index, job.to_length, boundary) * job.to_step] += convolve(job, line, index);
    }
}

static cudaError_t launch_forward(const tl_cuda_device *gpu, const line_job &job)
{
    if (job.filter.radius > HALO || job.lines < LINES / 8)
        return launch(gpu, filter_samples, tl_ceil_div(job.lines * job.to_length, THREADS), THREADS, 0, job);
    const unsigned segments = tl_ceil_div(job.to_length, LENGTH);
    return launch(gpu, job.filter.axis == 0 ? filter_tiles<true> : filter_tiles<false>,
                  segments * tl_ceil_div(job.lines, LINES), THREADS, 0, job, segments);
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
    if (filter->spline) memcpy(job.spline_taps, filter->taps, sizeof job.spline_taps);
    if (filter->transpose) {
        job.filter.margin = -filter->margin;
        job.filter.boundary = TL_BOUNDARY_CONSTANT;
        job.filter.fill = 0;
    }
    const cudaError_t result = launch_forward(gpu, job);
    if (result != cudaSuccess || !filter->transpose || filter->boundary == TL_BOUNDARY_CONSTANT)
        return result;
    return launch(gpu, fold_ends, tl_ceil_div(job.lines, THREADS), THREADS, 0, job, filter->boundary,
                  filter->margin + filter->radius);
}
