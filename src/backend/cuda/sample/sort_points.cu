/* Sorts scattered points by the slab of the image that they read, so that each slab is read while it is in
 * the L2 cache. Sorting within chunks needs no count of the whole list, and keeps every pass coalesced. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/kernels.h"

constexpr int THREADS = 512, EACH = TL_SORT_CHUNK / THREADS, SLOTS = TL_MOST_SLABS + 1;

/* In its chunk, of a thread's point k. */
__device__ static int place(int k) { return k * THREADS + (int)threadIdx.x; }

template <class Real>
__device__ static void load_point(const tl_cuda_sorting &job, int64_t index, Real point[3])
{
    const Real *first = (const Real *)job.points.data + tl_min(index, job.count - 1) * job.points.step[0];
    for (int i = 0; i < 3; i++)
        point[i] = i < job.points.channels ? __ldg(first + i * job.points.channel_step) : 0;
}

template <class Real> __device__ static int slab_of(const tl_cuda_sorting &job, const Real point[3])
{
    float slab = job.slab[3];
    for (int i = 0; i < 3; i++) slab = fmaf(job.slab[i], (float)point[i], slab);
    return min(__float2uint_rz(slab), job.order.slabs - 1);
}

__device__ static bool is_skipped(const tl_cuda_sorting &job)
{
    return job.order.scattered && !*job.order.scattered;
}

template <class Real> __global__ static void judge_points(tl_cuda_sorting job)
{
    const int64_t index = (int64_t)(tl_uniform(threadIdx.x) * (double)job.count);
    Real point[3], next[3];
    load_point(job, index, point);
    load_point(job, index + 1, next);
    const int leaps = __syncthreads_count(abs(slab_of(job, point) - slab_of(job, next)) > 1);
    if (threadIdx.x == 0) *job.order.scattered = leaps > THREADS / 4;
}

/* One warp turns counts into starts. */
__device__ static void accumulate(int counts[SLOTS])
{
    constexpr int SHARE = SLOTS / 32;
    int *mine = counts + (size_t)threadIdx.x * SHARE, total = 0;
    for (int i = 0; i < SHARE; i++) total += mine[i];
    int start = total;
    for (int lanes = 1; lanes < 32; lanes *= 2) {
        const int before = __shfl_up_sync(~0U, start, lanes);
        if (threadIdx.x >= lanes) start += before;
    }
    for (int i = SHARE - 1; i >= 0; i--) mine[i] = start -= mine[i];
}

template <class Real>
__global__ static void __launch_bounds__(THREADS, 8 / sizeof(Real)) sort_points(tl_cuda_sorting job)
{
    __shared__ Real staged[TL_SORT_CHUNK];
    __shared__ int starts[SLOTS];
    if (is_skipped(job)) return;
    const int64_t first = (int64_t)blockIdx.x * TL_SORT_CHUNK;
    if (threadIdx.x < SLOTS) starts[threadIdx.x] = 0;
    Real points[EACH][3];
    for (int k = 0; k < EACH; k++) load_point(job, first + place(k), points[k]);
    __syncthreads();
    int ranks[EACH];
    for (int k = 0; k < EACH; k++)
        ranks[k] = first + place(k) < job.count ? atomicAdd(&starts[slab_of(job, points[k])], 1) : -1;
    __syncthreads();
    if (threadIdx.x < 32) accumulate(starts);
    __syncthreads();
    if (threadIdx.x <= job.order.slabs)
        job.order.starts[threadIdx.x * job.order.chunks + blockIdx.x] = starts[threadIdx.x];
    for (int k = 0; k < EACH; k++) {
        /* Places past the list's end keep their own. */
        ranks[k] = ranks[k] < 0 ? place(k) : ranks[k] + starts[slab_of(job, points[k])];
        job.ranks[first + place(k)] = ranks[k];
    }
#pragma unroll
    for (int i = 0; i < 3; i++) {
        if (i == job.points.channels) break;
        for (int k = 0; k < EACH; k++) staged[ranks[k]] = points[k][i];
        __syncthreads();
        Real *to = (Real *)job.sorted + (int64_t)i * job.order.chunks * TL_SORT_CHUNK + first;
        for (int k = 0; k < EACH; k++) to[place(k)] = staged[place(k)];
        __syncthreads();
    }
}

template <class Word>
__global__ static void reorder(tl_cuda_sorting job, void *listed, int64_t step, void *sorted, bool to_sorted)
{
    __shared__ Word staged[TL_SORT_CHUNK];
    if (is_skipped(job)) return;
    const int64_t first = (int64_t)blockIdx.x * TL_SORT_CHUNK;
    int ranks[EACH];
    Word words[EACH];
    auto in_list = [&](int k) { return (Word *)listed + (first + place(k)) * step; };
    auto in_order = [&](int k) { return (Word *)sorted + first + place(k); };
    for (int k = 0; k < EACH; k++) {
        ranks[k] = job.ranks[first + place(k)];
        words[k] = first + place(k) < job.count ? *(to_sorted ? in_list(k) : in_order(k)) : 0;
    }
    for (int k = 0; k < EACH; k++) staged[to_sorted ? ranks[k] : place(k)] = words[k];
    __syncthreads();
    for (int k = 0; k < EACH; k++)
        if (first + place(k) < job.count)
            *(to_sorted ? in_order(k) : in_list(k)) = staged[to_sorted ? place(k) : ranks[k]];
}

cudaError_t tl_launch_judge_points(const tl_cuda_device *gpu, const tl_cuda_sorting *job)
{
    return launch(gpu, job->points.type == TL_FLOAT32 ? judge_points<float> : judge_points<double>, 1,
                  THREADS, 0, *job);
}

cudaError_t tl_launch_sort_points(const tl_cuda_device *gpu, const tl_cuda_sorting *job)
{
    return launch(gpu, job->points.type == TL_FLOAT32 ? sort_points<float> : sort_points<double>,
                  job->order.chunks, THREADS, 0, *job);
}

cudaError_t tl_launch_reorder(const tl_cuda_device *gpu, const tl_cuda_sorting *job, size_t element_bytes,
                              void *listed, int64_t step, void *sorted, bool to_sorted)
{
    auto kernel = element_bytes == 1   ? reorder<uint8_t>
                  : element_bytes == 2 ? reorder<uint16_t>
                  : element_bytes == 4 ? reorder<uint32_t>
                                       : reorder<uint64_t>;
    return launch(gpu, kernel, job->order.chunks, THREADS, 0, *job, listed, step, sorted, to_sorted);
}
