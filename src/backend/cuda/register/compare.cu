/* The sums of comparing.h, with a block for each part. Their order is fixed, so results repeat to the bit. */
#include "backend/comparing.h"
#include "backend/cuda/launch.cuh"

constexpr int THREADS = 512, WARP = 32;
constexpr int RUN = 8 * THREADS; /* points whose weights cannot overflow a cell of 32 bits */
static_assert((int64_t)RUN * TL_HISTOGRAM_UNIT <= UINT32_MAX);

struct float_map {
    float rows[3][4];
};

struct compared_point {
    float at[4], f, m, slope[3];
};

/* False for a point that is left out. */
__device__ static bool read_point(const tl_comparing &job, const float_map &map, int64_t index,
                                  compared_point &point)
{
    for (int i = 0; i < 3; i++) point.at[i] = job.points[i * job.count + index];
    point.at[3] = 1;
    point.f = job.points[3 * job.count + index];
    int cell[3];
    float fraction[3];
    for (int i = 0; i < 3; i++) {
        const float *row = map.rows[i], last = (float)(job.size[i] - 1),
                    at = row[0] * point.at[0] + row[1] * point.at[1] + row[2] * point.at[2] + row[3];
        if (!(at >= 0 && at <= last)) return false;
        cell[i] = (int)fminf(at, last - 1);
        fraction[i] = at - (float)cell[i];
    }
    const int64_t width = job.size[0], slice = width * job.size[1];
    float value[2], along_x[2], along_y[2];
    for (int z = 0; z < 2; z++) {
        const float *line = job.volume + (cell[2] + z) * slice + cell[1] * width + cell[0],
                    near = line[1] - line[0], far = line[width + 1] - line[width],
                    low = line[0] + fraction[0] * near;
        along_x[z] = near + fraction[1] * (far - near);
        along_y[z] = line[width] + fraction[0] * far - low;
        value[z] = (low - job.offset) + fraction[1] * along_y[z];
    }
    point.slope[0] = (along_x[0] + fraction[2] * (along_x[1] - along_x[0])) * job.scale;
    point.slope[1] = (along_y[0] + fraction[2] * (along_y[1] - along_y[0])) * job.scale;
    point.slope[2] = (value[1] - value[0]) * job.scale;
    point.m = value[0] * job.scale + fraction[2] * point.slope[2];
    return isfinite(point.m);
}

/* The middle one of a point's three cells. `off` is how far m lies from that cell's centre. */
__device__ static int cell_of(const tl_comparing &job, const compared_point &point, float &off)
{
    const float m = fminf(fmaxf(point.m, 1), (float)(job.bins - 2)), bin = rintf(m);
    off = m - bin;
    return (int)point.f * job.bins + (int)bin;
}

__device__ static void add_slopes(const compared_point &point, float factor, float *sums)
{
#pragma unroll
    for (int i = 0; i < 12; i++) sums[i] += factor * point.slope[i / 4] * point.at[i % 4];
}

__device__ static void add_moments(const compared_point &point, float *sums)
{
    const float f = point.f, m = point.m, moments[] = {1, f, m, f * f, m * m, f * m};
#pragma unroll
    for (int i = 0; i < TL_SUM_J; i++) sums[i] += moments[i];
    add_slopes(point, 1, sums + TL_SUM_J);
    add_slopes(point, f, sums + TL_SUM_FJ);
    add_slopes(point, m, sums + TL_SUM_MJ);
}

__device__ static void add_score_slopes(const tl_comparing &job, const compared_point &point, float *sums)
{
    if (point.m < 1 || point.m > (float)(job.bins - 2)) return;
    float off;
    const float *score = job.scores + cell_of(job, point, off);
    add_slopes(point, (0.5F - off) * (score[0] - score[-1]) + (0.5F + off) * (score[1] - score[0]),
               sums + TL_SUM_J);
}

template <bool MOMENTS>
__global__ static void __launch_bounds__(THREADS) sum_part(tl_comparing job, float_map map)
{
    __shared__ float by_warp[THREADS / WARP][TL_SUM_COUNT];
    const tl_span span = tl_compared_part(&job, blockIdx.x);
    float sums[TL_SUM_COUNT] = {};
    for (int64_t index = span.first + threadIdx.x; index < span.end; index += THREADS) {
        compared_point point;
        if (!read_point(job, map, index, point)) continue;
        if (MOMENTS)
            add_moments(point, sums);
        else
            add_score_slopes(job, point, sums);
    }
#pragma unroll
    for (int i = 0; i < TL_SUM_COUNT; i++) {
        for (int lanes = WARP / 2; lanes > 0; lanes /= 2) sums[i] += __shfl_xor_sync(~0U, sums[i], lanes);
        if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP][i] = sums[i];
    }
    __syncthreads();
    if (threadIdx.x >= TL_SUM_COUNT) return;
    double total = 0;
    for (const auto &warp : by_warp) total += warp[threadIdx.x];
    job.sums[blockIdx.x * TL_SUM_COUNT + threadIdx.x] = total;
}

/* A block takes a run of points, whatever the parts. */
__global__ static void __launch_bounds__(THREADS) count_run(tl_comparing job, float_map map)
{
    __shared__ unsigned histogram[TL_MOST_BINS * TL_MOST_BINS];
    const int cells = job.bins * job.bins;
    for (int i = (int)threadIdx.x; i < cells; i += THREADS) histogram[i] = 0;
    __syncthreads();
    const int64_t first = (int64_t)blockIdx.x * RUN, end = tl_min(first + RUN, job.count);
    for (int64_t index = first + threadIdx.x; index < end; index += THREADS) {
        compared_point point;
        if (!read_point(job, map, index, point)) continue;
        float off;
        unsigned *cell = histogram + cell_of(job, point, off);
        const unsigned below = __float2uint_rn((0.5F - off) * (0.5F - off) * (TL_HISTOGRAM_UNIT / 2.F)),
                       above = __float2uint_rn((0.5F + off) * (0.5F + off) * (TL_HISTOGRAM_UNIT / 2.F));
        atomicAdd(cell - 1, below);
        atomicAdd(cell, TL_HISTOGRAM_UNIT - below - above);
        atomicAdd(cell + 1, above);
    }
    __syncthreads();
    for (int i = (int)threadIdx.x; i < cells; i += THREADS)
        if (histogram[i]) atomicAdd((unsigned long long *)job.histogram + i, histogram[i]);
}

tl_status tl_cuda_compare(tl_context *context, const tl_comparing *job, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    float_map map;
    for (int i = 0; i < 12; i++) map.rows[i / 4][i % 4] = (float)job->map.rows[i / 4][i % 4];
    if (job->kind != TL_COMPARE_HISTOGRAM)
        return tl_cuda_check(launch(gpu, job->kind == TL_COMPARE_MOMENTS ? sum_part<true> : sum_part<false>,
                                    job->parts, THREADS, 0, *job, map),
                             error);
    TL_CUDA(cudaMemsetAsync(job->histogram, 0, sizeof *job->histogram * job->bins * job->bins, gpu->stream));
    return tl_cuda_check(launch(gpu, count_run, tl_ceil_div(job->count, RUN), THREADS, 0, *job, map), error);
}
