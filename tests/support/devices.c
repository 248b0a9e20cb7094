#include "support/devices.h"

#include "support/own_memory.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef TL_HAVE_CUDA
#include "backend/cuda/device.h"

/* Leaves a GPU no more than the shared memory and the staging of a compute capability, such as 75. */
static void imitate_gpu(tl_context *context, int capability)
{
    tl_cuda_device *gpu = context->state;
    const int shared = (capability == 75 ? 64 : capability == 80 ? 164 : 100) << 10;
    const int reserved = capability >= 80 ? 1 << 10 : 0; /* by the driver, for each block */
    gpu->bulk_copies &= capability >= 90;
    gpu->shared_per_block = (int)tl_min(gpu->shared_per_block, shared - reserved);
    gpu->shared_per_multiprocessor = (int)tl_min(gpu->shared_per_multiprocessor, shared);
}
#else
static void imitate_gpu(tl_context *context, int capability) { (void)context, (void)capability; }
#endif

/* 8.9 has the limits of 8.6. */
static const struct {
    const char *name;
    int capability;
} IMITATIONS[] = {{"cuda-oldest", 75}, {"cuda-8.0", 80}, {"cuda-8.6", 86}, {"cuda-12.0", 120}};

tl_context *device, *reference;

static tl_context *open_context(const char *name)
{
    tl_context_options options = tl_context_defaults();
    int capability = 0;
    for (size_t i = 0; i < TL_COUNT_OF(IMITATIONS); i++)
        if (strcmp(name, IMITATIONS[i].name) == 0) capability = IMITATIONS[i].capability;
    const bool apart = strcmp(name, "cpu-apart") == 0;
    options.device = capability ? "cuda" : apart ? "cpu" : name;
    tl_context *context = NULL;
    if (tl_context_create(&options, &context, &test_error) != TL_OK)
        printf("%s is skipped: %s\n", name, test_error.message);
    if (context && capability) imitate_gpu(context, capability);
    if (context && apart) give_own_memory(context);
    return context;
}

/* TEST_SHARE=K/N keeps every Nth test, from test K, so that N processes can share a long program. */
static int run_share(const char *name, const struct CMUnitTest *tests, size_t count)
{
    char *share = getenv("TEST_SHARE");
    if (!share) return _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    const size_t first = strtoul(share, &share, 10), step = strtoul(share + 1, NULL, 10);
    int failures = 0;
    for (size_t i = first; i < count; i += step)
        failures += _cmocka_run_group_tests(name, tests + i, 1, NULL, NULL);
    return failures;
}

int run_on_devices(const struct CMUnitTest *tests, size_t count, int argc, char **argv)
{
    static const char *const all[] = {"cpu:baseline", "cpu:avx2", "cpu:avx512", "cuda", "cuda-oldest"};
    int failures = 0;
    reference = open_context("reference");
    for (size_t i = 0; i < (argc > 1 ? (size_t)argc - 1 : TL_COUNT_OF(all)); i++) {
        const char *name = argc > 1 ? argv[i + 1] : all[i];
        device = open_context(name);
        if (device) printf("On %s:\n", name);
        failures += run_share(name, tests, count);
        tl_context_free(device);
    }
    tl_context_free(reference);
    return failures;
}

static tl_array bytes_on(int32_t where, const void *data, int64_t bytes)
{
    return tl_contiguous_array((void *)data, TL_UINT8, where, (int64_t[]){1, 1, bytes});
}

void *copy_to_device(const void *host, int64_t bytes)
{
    void *memory = NULL;
    ASSERT_OK(device->backend->memory->allocate(device, bytes, &memory, &test_error));
    tl_array to = bytes_on(device->device, memory, bytes), from = bytes_on(TL_HOST, host, bytes);
    ASSERT_OK(device->backend->memory->copy(device, &to, &from, &test_error));
    return memory;
}

void move_to_host(void *host, void *on_device, int64_t bytes)
{
    ASSERT_OK(device->backend->memory->wait(device, &test_error));
    tl_array to = bytes_on(TL_HOST, host, bytes), from = bytes_on(device->device, on_device, bytes);
    ASSERT_OK(device->backend->memory->copy(device, &to, &from, &test_error));
    release_on_device(on_device);
}

void release_on_device(const void *memory) { device->backend->memory->release(device, (void *)memory); }
