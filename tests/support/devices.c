#include "support/devices.h"

#include "backend/imitation.h"

#include <stdio.h>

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
    options.device = capability ? "cuda" : name;
    tl_context *context = NULL;
    if (tl_context_create(&options, &context, &test_error) != TL_OK)
        printf("%s is skipped: %s\n", name, test_error.message);
    if (context && capability) tl_imitate_gpu(context, capability);
    return context;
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
        failures += _cmocka_run_group_tests(name, tests, count, NULL, NULL);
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
