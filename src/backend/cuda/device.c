#include "backend/cuda/device.h"

#include "backend/cuda/kernels.h"
#include "backend/vectors.h"
#include "core/memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_CAPABILITY = 75 };

tl_status tl_cuda_check(cudaError_t result, tl_error *error)
{
    if (result == cudaSuccess) return TL_OK;
    cudaGetLastError(); /* or the next launch would report it again */
    if (result == cudaErrorMemoryAllocation)
        return TL_FAIL(error, TL_ERROR_MEMORY, "the GPU ran out of memory");
    return TL_FAIL(error, TL_ERROR_DEVICE, "the GPU failed: %s", cudaGetErrorString(result));
}

static tl_status wait_for_kernels(tl_context *context, tl_error *error)
{
    const tl_cuda_device *gpu = context->state;
    return tl_cuda_check(cudaStreamSynchronize(gpu->stream), error);
}

static int64_t in_use(tl_context *context)
{
    (void)context;
    size_t unused = 0, total = 0;
    cudaMemGetInfo(&unused, &total);
    return (int64_t)(total - unused);
}

static void enter(tl_context *context)
{
    tl_cuda_device *gpu = context->state;
    gpu->get_current(&gpu->callers);
    cudaSetDevice(context->device);
}

static bool is_recording_a_graph(cudaStream_t stream)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(stream, &capture);
    return capture != cudaStreamCaptureStatusNone;
}

/* Plans reuse their scratch memory, so work on the new stream must follow that on the old. A graph cannot
 * wait for what lies outside it. */
static tl_status use_stream(tl_context *context, void *stream, tl_error *error)
{
    tl_cuda_device *gpu = context->state;
    cudaStream_t next = stream ? stream : gpu->own_stream;
    if (next == gpu->stream) return TL_OK;
    if (!is_recording_a_graph(next)) {
        if (gpu->stream == gpu->own_stream) TL_CUDA(cudaEventRecord(gpu->last_work, gpu->stream));
        TL_CUDA(cudaStreamWaitEvent(next, gpu->last_work, 0));
    }
    gpu->stream = next;
    return TL_OK;
}

/* Going back by cudaSetDevice would start a GPU that the caller may never have used. */
static void leave(tl_context *context)
{
    const tl_cuda_device *gpu = context->state;
    /* By the time that the context moves on, the caller may be recording a graph on this stream. */
    if (gpu->stream != gpu->own_stream && !is_recording_a_graph(gpu->stream))
        cudaEventRecord(gpu->last_work, gpu->stream);
    if (gpu->callers) gpu->set_current(gpu->callers);
}

static void close_device(tl_context *context)
{
    tl_cuda_device *gpu = context->state;
    enter(context);
    tl_cuda_trim(context);
    pthread_mutex_destroy(&gpu->spares.lock);
    for (int lane = 0; lane < TL_CUDA_LANES; lane++) tl_cuda_close_lane(&gpu->lanes[lane]);
    if (gpu->last_work) cudaEventDestroy(gpu->last_work);
    if (gpu->own_stream) cudaStreamDestroy(gpu->own_stream);
    gpu->stream = gpu->own_stream;
    leave(context);
    free(gpu);
}

static int32_t count_gpus(void)
{
    int count = 0;
    return tl_cuda_check(cudaGetDeviceCount(&count), NULL) == TL_OK ? count : 0;
}

/* The runtime gives one error for a driver that is too old and for none, so this asks the driver itself. It
 * stays loaded, as it does for the runtime: it may have started threads. */
static bool has_hardware(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!driver) return false;
    CUresult (*start)(unsigned flags) = NULL;
    *(void **)&start = dlsym(driver, "cuInit");
    const CUresult result = start ? start(0) : CUDA_ERROR_UNKNOWN;
    dlclose(driver);
    return result != CUDA_ERROR_NO_DEVICE && result != CUDA_ERROR_STUB_LIBRARY;
}

static tl_status explain_absence(tl_error *error)
{
    const int needed = CUDART_VERSION / 1000;
    if (!has_hardware())
        return TL_FAIL(error, TL_ERROR_DEVICE, "no NVIDIA GPU with a driver for CUDA %d was found", needed);
    int version = 0, count = 0;
    cudaDriverGetVersion(&version);
    const cudaError_t cause = cudaGetDeviceCount(&count);
    cudaGetLastError();
    if (version > 0 && version / 1000 < needed)
        return TL_FAIL(
            error, TL_ERROR_DEVICE,
            "the GPU's driver is too old: it runs CUDA %d.%d, and this build needs one for CUDA %d",
            version / 1000, version % 1000 / 10, needed);
    return TL_FAIL(error, TL_ERROR_DEVICE, "the GPU's driver cannot be used: %s", cudaGetErrorString(cause));
}

static tl_status find_device(const char *variant, int *number, struct cudaDeviceProp *properties,
                             tl_error *error)
{
    char *end = NULL;
    long wanted = variant ? strtol(variant, &end, 10) : 0;
    if (variant && (end == variant || *end || wanted < 0))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "\"cuda:%s\" is not a device: give one GPU's number after the colon", variant);
    int count = count_gpus();
    if (count == 0) return explain_absence(error);
    if (wanted >= count)
        return TL_FAIL(error, TL_ERROR_DEVICE, "there is no cuda:%ld, as the last GPU is cuda:%d", wanted,
                       count - 1);
    *number = (int)wanted;
    TL_CUDA(cudaGetDeviceProperties(properties, *number));
    if (properties->major * 10 + properties->minor < OLDEST_CAPABILITY)
        return TL_FAIL(error, TL_ERROR_DEVICE, "the %.60s is older than compute capability 7.5",
                       properties->name);
    return TL_OK;
}

static tl_status find_function(const char *name, void *function, tl_error *error)
{
#if CUDART_VERSION >= 12050
    TL_CUDA(cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, NULL));
#else
    TL_CUDA(cudaGetDriverEntryPoint(name, function, cudaEnableDefault, NULL));
#endif
    return *(void **)function ? TL_OK : TL_FAIL(error, TL_ERROR_DEVICE, "the GPU's driver lacks %s", name);
}

static tl_status open_device(tl_context *context, const char *variant, tl_error *error)
{
    int number = 0;
    struct cudaDeviceProp properties;
    TL_TRY(find_device(variant, &number, &properties, error));
    tl_cuda_device found = {
        .multiprocessors = properties.multiProcessorCount,
        .shared_per_block = (int)properties.sharedMemPerBlockOptin,
        .shared_per_multiprocessor = (int)properties.sharedMemPerMultiprocessor,
    };
    TL_TRY(find_function("cuTensorMapEncodeTiled", &found.encode_tensor_map, error));
    TL_TRY(find_function("cuCtxGetCurrent", &found.get_current, error));
    TL_TRY(find_function("cuCtxSetCurrent", &found.set_current, error));
    TL_TRY(find_function("cuMemGetAddressRange", &found.get_address_range, error));
    tl_cuda_device *gpu = tl_allocate(1, sizeof *gpu, error);
    if (!gpu) return TL_ERROR_MEMORY;
    *gpu = found;
    pthread_mutex_init(&gpu->spares.lock, NULL);
    gpu->allowed = &gpu->allowed_kernels;

    tl_context opened = *context;
    opened.state = gpu;
    opened.device = number;
    enter(&opened);
    /* Unlike a non-blocking stream, this waits for what the caller left on the default one. */
    tl_status status = tl_cuda_check(cudaStreamCreate(&gpu->own_stream), error);
    gpu->stream = gpu->own_stream;
    if (status == TL_OK)
        status = tl_cuda_check(cudaEventCreateWithFlags(&gpu->last_work, cudaEventDisableTiming), error);
    if (status == TL_OK) status = tl_cuda_check(tl_cuda_find_bulk_copies(&gpu->bulk_copies), error);
    leave(&opened);
    if (status != TL_OK) {
        close_device(&opened);
        return status;
    }
    opened.info.memory = (int64_t)properties.totalGlobalMem;
    snprintf(opened.info.name, sizeof opened.info.name, "cuda:%d", number);
    snprintf(opened.info.description, sizeof opened.info.description, "%.200s", properties.name);
    *context = opened;
    return TL_OK;
}

const tl_backend tl_cuda_backend = {
    .name = "cuda",
    .open = open_device,
    .close = close_device,
    .count_gpus = count_gpus,
    .has_hardware = has_hardware,
    .enter = enter,
    .leave = leave,
    .use_stream = use_stream,
    .textures = true,
    .shares_weights = true,
    .memory = &(const tl_memory_table){tl_cuda_allocate, tl_cuda_release, tl_cuda_copy, wait_for_kernels,
                                       in_use, tl_cuda_trim},
    .pinned = &tl_cuda_pinned,
    .correction = &tl_cuda_correction,
    .filter = &tl_cuda_filter,
    .matched_filter = &tl_cuda_matched_filter,
    .backprojector = &tl_cuda_backprojector,
    .projector = &tl_cuda_projector,
    .rebin = &tl_cuda_rebin,
    .gradient = &tl_cuda_gradient,
    .sampler = &tl_cuda_sampler,
    .vector = &tl_cuda_vector,
    .adjoint = &tl_cuda_adjoint,
    .gridding = tl_cuda_gridding,
    .mask = tl_cuda_mask,
    .compare = tl_cuda_compare,
    .remap = tl_cuda_remap,
};
