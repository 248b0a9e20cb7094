/* Reads an image at any positions, with the transpose and the derivatives: every type, stride and boundary.
 */
#include "backend/cuda/sample/taps.cuh"
#include "backend/cuda/sample/walk.cuh"

/* By the components of the vectors. */
__device__ static void store_gradient(const tl_cuda_sampling &job, int channel, const sample &at,
                                      const float slope[3])
{
    const auto &basis = job.positions.basis;
    float *to =
        (float *)job.gradients.field.data + tl_field_offset(&job.gradients.field, channel, at.x, at.y, at.z);
    for (int i = 0; i < 3; i++)
        if (i < job.problem.dimensions)
            to[i * job.gradients.component_step] =
                (float)(basis[0][i] * slope[0] + basis[1][i] * slope[1] + basis[2][i] * slope[2]);
}

/* `use(channel)`. Most images have one, so it stays a plain loop. */
template <class Use> __device__ static void for_channels(const tl_cuda_sampling &job, Use use)
{
    int channel = 0;
#pragma unroll 1
    do use(channel);
    while (++channel < (int)job.problem.channels);
}

/* The fill as one element of the values' type. */
struct element {
    uint64_t bits;
    int bytes;
};

/* `from` may be NULL, for the fill. */
template <class Word>
__device__ static void copy_word(void *to, int64_t to_offset, const void *from, int64_t offset, uint64_t fill)
{
    ((Word *)to)[to_offset] = from ? __ldg((const Word *)from + offset) : (Word)fill;
}

__global__ static void __launch_bounds__(WALK_THREADS, resident_blocks(WALK_THREADS, 6))
    read_nearest(tl_cuda_sampling job, sample_walk walk, interior inside, element fill)
{
    const tl_field &image = job.image, &values = job.values;
    walk_samples(job, walk, [&](const sample &at) {
        int64_t offset;
        float t[3];
        const void *from = image.data;
        if (!inside.find(at.position, &offset, t)) {
            int index[3] = {-1, -1, -1};
            if (job.problem.boundary != TL_BOUNDARY_CONSTANT && at.reads(walk))
                for (int i = 0; i < 3; i++) index[i] = find_taps<1>(job.problem, i, at.position[i]).index[0];
            offset = tl_field_offset(&image, 0, index[0], index[1], index[2]);
            if (index[0] < 0) from = NULL;
        }
        for_channels(job, [&](int channel) {
            const int64_t to = at.value + channel * values.channel_step,
                          source = offset + channel * image.channel_step;
            if (from && image.type != values.type)
                tl_move_element(values.data, values.type, to, from, image.type, source);
            else if (fill.bytes == 4)
                copy_word<uint32_t>(values.data, to, from, source, fill.bits);
            else if (fill.bytes == 2)
                copy_word<uint16_t>(values.data, to, from, source, fill.bits);
            else if (fill.bytes == 1)
                copy_word<uint8_t>(values.data, to, from, source, fill.bits);
            else
                copy_word<unsigned long long>(values.data, to, from, source, fill.bits);
        });
    });
}

/* Nearest reads have gradients of zero. */
__global__ static void clear_gradients(tl_cuda_sampling job, sample_walk walk)
{
    const float flat[3] = {};
    walk_samples(job, walk, [&](const sample &at) {
        for_channels(job, [&](int channel) { store_gradient(job, channel, at, flat); });
    });
}

/* Calls `use(channel, reading)`. */
template <int TAPS, class Use>
__device__ static void read_channels(const tl_cuda_sampling &job, const sample_walk &walk,
                                     const interior &inside, const sample &at, Use use)
{
    int64_t offset;
    float t[3];
    if (inside.find(at.position, &offset, t))
        return for_channels(job, [&](int channel) {
            use(channel, TAPS == 2 ? inside.linear(job.image.type, offset, t) : inside.cubic(offset, t));
            offset += inside.channel_step;
        });
    if (!at.reads(walk)) return for_channels(job, [&](int channel) { use(channel, reading{job.fill, {}}); });
    const stencil<TAPS> taps(job.problem, at.position);
    for_channels(job, [&](int channel) { use(channel, taps.read(job, channel)); });
}

template <int TAPS, bool GRADIENTS>
__global__ static void __launch_bounds__(WALK_THREADS, TAPS == 2 ? 4 - GRADIENTS : 2)
    read_weighted(tl_cuda_sampling job, sample_walk walk, interior inside)
{
    walk_samples(job, walk, [&](const sample &at) {
        read_channels<TAPS>(job, walk, inside, at, [&](int channel, const reading &found) {
            store(job.values, at.value + channel * job.values.channel_step, found.value);
            if (GRADIENTS) store_gradient(job, channel, at, found.slope);
        });
    });
}

__device__ static float given_value(const tl_cuda_sampling &job, int channel, const sample &at)
{
    return ((const float *)job.values.data)[at.value + channel * job.values.channel_step];
}

template <int TAPS> __global__ static void spread_values(tl_cuda_sampling job, sample_walk walk, float *image)
{
    walk_samples(job, walk, [&](const sample &at) {
        if (!at.reads(walk)) return;
        const stencil<TAPS> taps(job.problem, at.position);
        for_channels(job, [&](int channel) {
            taps.spread(image + channel * tl_element_count(job.problem.size), job.problem.size,
                        given_value(job, channel, at));
        });
    });
}

__device__ static void add_over_block(const double (&sums)[12], double *total)
{
    __shared__ double parts[WALK_THREADS / 32][12];
    for (int i = 0; i < 12; i++) {
        double sum = sums[i];
        for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
        if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32][i] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= 12) return;
    double sum = 0;
    for (auto &part : parts) sum += part[threadIdx.x];
    atomicAdd(total + threadIdx.x, sum);
}

/* `job.values` are the weights, and `job.gradients` has one channel. */
template <int TAPS>
__global__ static void __launch_bounds__(WALK_THREADS, TAPS == 2 ? 2 : 1)
    differentiate(tl_cuda_sampling job, sample_walk walk, interior inside, double *by_matrix)
{
    double sums[12] = {};
    walk_samples(job, walk, [&](const sample &at) {
        float slope[3] = {};
        read_channels<TAPS>(job, walk, inside, at, [&](int channel, const reading &found) {
            for (int i = 0; i < 3; i++)
                slope[i] = fmaf(given_value(job, channel, at), found.slope[i], slope[i]);
        });
        if (job.gradients.field.data) store_gradient(job, 0, at, slope);
        const double index[4] = {(double)at.x, (double)at.y, (double)at.z, 1};
        if (by_matrix)
            for (int i = 0; i < 12; i++) sums[i] += slope[i / 4] * index[i % 4];
    });
    if (by_matrix) add_over_block(sums, by_matrix);
}

static cudaError_t clear_any_gradients(const tl_cuda_device *gpu, const tl_cuda_sampling &job,
                                       const sample_walk &walk)
{
    return job.gradients.field.data ? launch(gpu, clear_gradients, walk.blocks, WALK_THREADS, 0, job, walk)
                                    : cudaSuccess;
}

cudaError_t tl_launch_read(const tl_cuda_device *gpu, const tl_cuda_sampling *job)
{
    const sample_walk walk = plan_walk(gpu, job);
    const interior inside = plan_interior(job);
    const int taps = tl_tap_count(job->problem.interpolation);
    if (taps == 1) {
        element fill = {0, (int)tl_type_size(job->values.type)};
        alignas(uint64_t) char bytes[sizeof fill.bits] = {};
        tl_set_element(bytes, job->values.type, 0, job->problem.fill);
        memcpy(&fill.bits, bytes, sizeof bytes);
        const cudaError_t result =
            launch(gpu, read_nearest, walk.blocks, WALK_THREADS, 0, *job, walk, inside, fill);
        return result == cudaSuccess ? clear_any_gradients(gpu, *job, walk) : result;
    }
    auto kernel = job->gradients.field.data ? (taps == 2 ? read_weighted<2, true> : read_weighted<4, true>)
                                            : (taps == 2 ? read_weighted<2, false> : read_weighted<4, false>);
    return launch(gpu, kernel, walk.blocks, WALK_THREADS, 0, *job, walk, inside);
}

cudaError_t tl_launch_spread(const tl_cuda_device *gpu, const tl_cuda_sampling *job, float *image)
{
    const sample_walk walk = plan_walk(gpu, job);
    const int taps = tl_tap_count(job->problem.interpolation);
    auto kernel = taps == 1 ? spread_values<1> : taps == 2 ? spread_values<2> : spread_values<4>;
    return launch(gpu, kernel, walk.blocks, WALK_THREADS, 0, *job, walk, image);
}

cudaError_t tl_launch_differentiate(const tl_cuda_device *gpu, const tl_cuda_sampling *job, double *by_matrix)
{
    const sample_walk walk = plan_walk(gpu, job);
    const int taps = tl_tap_count(job->problem.interpolation);
    tl_cuda_sampling summed = *job;
    summed.problem.channels = 1;
    if (taps == 1) return clear_any_gradients(gpu, summed, walk);
    return launch(gpu, taps == 2 ? differentiate<2> : differentiate<4>, walk.blocks, WALK_THREADS, 0, *job,
                  walk, plan_interior(job), by_matrix);
}
