/* What each unit of a GPU delivers when nothing else holds it back. */
#include "backend/cuda/halves.cuh"
#include "probe_gpu.cuh"

constexpr int THREADS = 256, BLOCKS_EACH = 32, STEPS = 4096, UNROLLED
= 16;
constexpr int TEXELS = 32; /* along each axis: few enough to stay in the cache */

/* Keeps the compiler from dropping the work. Sums are never negative, so nothing is written. */
__device__ static void keep(float sum, float *sink)
{
    if (sum < 0) *sink = sum;
}

__global__ static void multiply_floats(float factor, float *sink)
{
    float sums[UNROLLED];
    for (int i = 0; i < UNROLLED; i++) sums[i] = threadIdx.x + i;
#pragma unroll 16
    for (int step = 0; step < STEPS; step++)
        for (float &sum : sums) sum = fmaf(sum, factor, factor);
    for (float sum : sums) keep(sum, sink);
}

__global__ static void multiply_halves(float factor, float *sink)
{
    const unsigned bits = __float_as_uint(factor), left[4] = {bits, bits, bits, bits};
    float sums[4][4];
    for (int i = 0; i < 16; i++) sums[i / 4][i % 4] = i;
#pragma unroll 4
    for (int step = 0; step < STEPS / 4; step++)
        for (auto &sum : sums) multiply(sum, left, bits, bits);
    for (auto &sum : sums) keep(sum[0] + sum[1] + sum[2] + sum[3], sink);
}

__global__ static void read_shared(float value, float *sink)
{
    __shared__ volatile float words[THREADS * UNROLLED];
    for (int i = 0; i < UNROLLED; i++) words[i * THREADS + threadIdx.x] = value;
    float sum = 0;
    for (int step = 0; step < STEPS; step++)
#pragma unroll
        for (int i = 0; i < UNROLLED; i++) sum += words[i * THREADS + threadIdx.x];
    keep(sum, sink);
}

__device__ static float total(float value) { return value; }
__device__ static float total(float2 value) { return value.x + value.y; }
__device__ static float total(float4 value) { return value.x + value.y + value.z + value.w; }

template <class Texel, bool VOLUME> __global__ static void fetch(cudaTextureObject_t texture, float *sink)
{
    float x = 1.3F + 0.9F * (threadIdx.x % 8), top = 1.2F + 0.9F * (threadIdx.x / 8 % 4), sum = 0;
    for (int step = 0; step < STEPS / UNROLLED; step++) {
#pragma unroll
        for (int i = 0; i < UNROLLED; i++) {
            float y = top + 0.9F * i;
            sum += total(VOLUME ? tex3D<Texel>(texture, x, y, 2.3F) : tex2D<Texel>(texture, x, y));
        }
        x += 0.01F;
    }
    keep(sum, sink);
}

/* Between texels of 0 and 1, a fetch returns its own weight. */
__global__ static void find_weight_error(cudaTextureObject_t texture, unsigned *worst)
{
    float weight = (float)(blockIdx.x * THREADS + threadIdx.x) / (gridDim.x * THREADS);
    atomicMax(worst, __float_as_uint(fabsf(tex2D<float>(texture, 0.5F + weight, 0.5F) - weight)));
}

struct texture_format {
    const char *name;
    int bits, channels;
    bool volume;
    cudaTextureFilterMode filter;
};

constexpr texture_format FORMATS[] = {
    {"bilinear-float", 32, 1, false, cudaFilterModeLinear},
    {"trilinear-float", 32, 1, true, cudaFilterModeLinear},
    {"bilinear-float2", 32, 2, false, cudaFilterModeLinear},
    {"bilinear-float4", 32, 4, false, cudaFilterModeLinear},
    {"bilinear-half", 16, 1, false, cudaFilterModeLinear},
    {"bilinear-half2", 16, 2, false, cudaFilterModeLinear},
    {"bilinear-half4", 16, 4, false, cudaFilterModeLinear},
    {"bilinear-uint8", 8, 1, false, cudaFilterModeLinear},
    {"trilinear-half", 16, 1, true, cudaFilterModeLinear},
    {"nearest-float", 32, 1, true, cudaFilterModePoint},
};

struct test_texture {
    held<cudaArray_t, cudaFreeArray> array;
    held<cudaTextureObject_t, cudaDestroyTextureObject> object;
};

/* Its words are the floats 0 and 1 by turns, which are not negative in any of the formats. */
static tl_status make_texture(const texture_format &format, test_texture *texture, tl_error *error)
{
    constexpr unsigned DEPTH = 4;
    float words[DEPTH * TEXELS * TEXELS * 4];
    for (size_t i = 0; i < TL_COUNT_OF(words); i++) words[i] = (float)(i % 2);
    const int bits = format.bits, later = format.channels > 2 ? bits : 0;
    const cudaChannelFormatDesc channels = {bits, format.channels > 1 ? bits : 0, later, later,
                                            bits > 8 ? cudaChannelFormatKindFloat
                                                     : cudaChannelFormatKindUnsigned};
    TL_CUDA(
        cudaMalloc3DArray(&texture->array.handle, &channels, {TEXELS, TEXELS, format.volume ? DEPTH : 0U}));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {words, (size_t)TEXELS * format.channels * bits / 8, TEXELS, TEXELS};
    copy.dstArray = texture->array.handle;
    copy.extent = {TEXELS, TEXELS, format.volume ? DEPTH : 1U};
    copy.kind = cudaMemcpyHostToDevice;
    TL_CUDA(cudaMemcpy3D(&copy));
    cudaResourceDesc resource = {};
    resource.res.array.array = texture->array.handle;
    cudaTextureDesc reading = {};
    reading.filterMode = format.filter;
    reading.readMode = bits > 8 ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    return tl_cuda_check(cudaCreateTextureObject(&texture->object.handle, &resource, &reading, NULL), error);
}

/* `each` is the work of one thread. */
template <class Argument>
static tl_status kernel_rate(tl_context *context, void (*kernel)(Argument, float *), Argument argument,
                             double each, double *rate, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    const int blocks = BLOCKS_EACH * gpu->multiprocessors;
    double seconds = 0;
    TL_TRY(time_queued(
        context, [&] { return launch(gpu, kernel, blocks, THREADS, 0, argument, (float *)NULL); }, &seconds,
        error));
    *rate = each * blocks * THREADS / seconds;
    return TL_OK;
}

static tl_status fetch_rate(tl_context *context, const texture_format &format, double *rate, tl_error *error)
{
    test_texture texture;
    TL_TRY(make_texture(format, &texture, error));
    auto kernel = format.volume          ? fetch<float, true>
                  : format.channels == 1 ? fetch<float, false>
                  : format.channels == 2 ? fetch<float2, false>
                                         : fetch<float4, false>;
    return kernel_rate(context, kernel, texture.object.handle, STEPS, rate, error);
}

static tl_status memory_rate(tl_context *context, double *rate, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    const size_t bytes = buffer_bytes(context);
    held<void *, cudaFree> from, to;
    TL_CUDA(cudaMalloc(&from.handle, bytes));
    TL_CUDA(cudaMalloc(&to.handle, bytes));
    TL_CUDA(cudaMemsetAsync(from.handle, 0x3D, bytes, gpu->stream));
    double seconds = 0;
    TL_TRY(time_queued(
        context,
        [&] { return cudaMemcpyAsync(to.handle, from.handle, bytes, cudaMemcpyDeviceToDevice, gpu->stream); },
        &seconds, error));
    *rate = 2. * bytes / seconds;
    return TL_OK;
}

tl_status bench_gpu_rate(tl_context *context, bench_ceiling ceiling, double *rate, tl_error *error)
{
    constexpr int PRODUCT_SHARE = 16 * 8 * 16 / 32; /* one lane's part of a warp's matrix product */
    switch (ceiling) {
    case BENCH_MEMORY:
        return memory_rate(context, rate, error);
    case BENCH_ARITHMETIC:
        return kernel_rate(context, multiply_floats, 0.5F, STEPS * UNROLLED, rate, error);
    case BENCH_CACHE:
        return kernel_rate(context, read_shared, 0.5F, sizeof(float) * STEPS * UNROLLED, rate, error);
    case BENCH_TENSOR:
        return kernel_rate(context, multiply_halves, 0.5F, STEPS * PRODUCT_SHARE, rate, error);
    default:
        return fetch_rate(context, FORMATS[ceiling == BENCH_TRILINEAR], rate, error);
    }
}

static tl_status probe_weights(const tl_cuda_device *gpu, bench_findings *findings, tl_error *error)
{
    test_texture texture;
    held<void *, cudaFree> found;
    float worst = 0;
    TL_TRY(make_texture(FORMATS[0], &texture, error));
    TL_TRY(tl_cuda_check(cudaMalloc(&found.handle, sizeof worst), error));
    TL_CUDA(cudaMemsetAsync(found.handle, 0, sizeof worst, gpu->stream));
    TL_CUDA(launch(gpu, find_weight_error, 256, THREADS, 0, texture.object.handle, (unsigned *)found.handle));
    TL_CUDA(cudaMemcpyAsync(&worst, found.handle, sizeof worst, cudaMemcpyDeviceToHost, gpu->stream));
    TL_CUDA(cudaStreamSynchronize(gpu->stream));
    bench_note(findings, "texture-weight-error", "of a texel", worst, 0);
    return TL_OK;
}

tl_status bench_probe_textures(tl_context *context, bench_findings *findings, tl_error *error)
{
    enum { UNITS_EACH = 4 }; /* a multiprocessor's texture units, each good for one bilinear fetch a clock */
    const auto *gpu = (const tl_cuda_device *)context->state;
    int kilohertz = 0;
    TL_CUDA(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, context->device));
    const double limit = 1e-6 * kilohertz * UNITS_EACH * gpu->multiprocessors;
    for (const texture_format &format : FORMATS) {
        double rate = 0;
        TL_TRY(fetch_rate(context, format, &rate, error));
        bool two_planes = format.volume && format.filter == cudaFilterModeLinear;
        bench_note(findings, format.name, "G fetches/s", rate * 1e-9, two_planes ? limit / 2 : limit);
    }
    return probe_weights(gpu, findings, error);
}
