/* Mixes two arrays in one pass. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/kernels.h"

constexpr int THREADS = 256, PACKET_BYTES = 16;

template <class T, int COUNT> struct alignas(PACKET_BYTES) packet {
    T items[COUNT];
};

/* For a pair whose type is also the output's. */
template <class T> __global__ static void mix_packets(tl_lerping job, int64_t packets)
{
    constexpr int COUNT = PACKET_BYTES / sizeof(T);
    const int64_t index = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (index >= packets) return;
    const auto first = ((const packet<T, COUNT> *)job.first)[index];
    const auto second = ((const packet<T, COUNT> *)job.second)[index];
    packet<float, COUNT> weights;
    for (float &t : weights.items) t = (float)job.at;
    if (job.at_each) weights = ((const packet<float, COUNT> *)job.at_each)[index];
    packet<T, COUNT> mixed;
    for (int i = 0; i < COUNT; i++) {
        const float a = first.items[i], b = second.items[i], t = weights.items[i];
        narrow(t == 0 ? a : t == 1 ? b : TL_LERP(a, b, t), &mixed.items[i]);
    }
    ((packet<T, COUNT> *)job.output)[index] = mixed;
}

__global__ static void mix_elements(tl_lerping job, int64_t start)
{
    const int64_t index = start + (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (index >= job.count) return;
    const double at = job.at_each ? job.at_each[index] : job.at;
    const int64_t pair = job.at_each ? tl_lerp_pair(at, job.items) : 0;
    const int64_t apart = (const char *)job.second - (const char *)job.first;
    const char *first = (const char *)job.first + pair * apart, *second = first + apart;
    const double t = at - (double)pair;
    if (t == 0 || t == 1)
        return tl_move_element(job.output, job.output_type, index, t == 0 ? first : second, job.type, index);
    const double a = tl_element(first, job.type, index), b = tl_element(second, job.type, index);
    tl_set_element(job.output, job.output_type, index, TL_LERP(a, b, t));
}

cudaError_t tl_launch_lerp(const tl_cuda_device *gpu, const tl_lerping *job)
{
    const uintptr_t addresses =
        (uintptr_t)job->first | (uintptr_t)job->second | (uintptr_t)job->at_each | (uintptr_t)job->output;
    const bool in_packets = job->items == 2 && job->type == job->output_type &&
                            tl_is_sampler_type(job->type) && addresses % PACKET_BYTES == 0;
    const int64_t each = PACKET_BYTES / tl_type_size(job->type), packets = in_packets ? job->count / each : 0;
    auto kernel = job->type == TL_FLOAT32   ? mix_packets<float>
                  : job->type == TL_FLOAT16 ? mix_packets<__half>
                  : job->type == TL_INT16   ? mix_packets<int16_t>
                  : job->type == TL_UINT16  ? mix_packets<uint16_t>
                                            : mix_packets<uint8_t>;
    cudaError_t result = cudaSuccess;
    if (packets > 0) result = launch(gpu, kernel, tl_ceil_div(packets, THREADS), THREADS, 0, *job, packets);
    const int64_t done = packets * each;
    if (result != cudaSuccess || done == job->count) return result;
    return launch(gpu, mix_elements, tl_ceil_div(job->count - done, THREADS), THREADS, 0, *job, done);
}
