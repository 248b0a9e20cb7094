#include "backend/backend.h"
#include "backend/fallback.h"
#include "core/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#ifndef TL_HAVE_CUDA
static tl_status refuse_cuda(tl_context *context, const char *variant, tl_error *error)
{
    (void)context, (void)variant;
    return TL_FAIL(error, TL_ERROR_DEVICE, "this build has no GPU kernels, which need nvcc");
}
const tl_backend tl_cuda_backend = {.name = "cuda", .open = refuse_cuda};
#endif

static const tl_backend *const BUILT_IN[] = {&tl_cuda_backend, &tl_cpu_backend, &tl_reference_backend, NULL};

typedef struct context_and_tables {
    tl_context context; /* first, so that freeing it frees both */
    tl_kernel_tables tables;
} context_and_tables;

static tl_status open_backend(const tl_backend *backend, const char *variant, context_and_tables *made,
                              tl_error *error)
{
    TL_TRY(backend->open(&made->context, variant, error));
    tl_register_backend(&made->context, backend, &made->tables);
    return TL_OK;
}

static tl_status open_best(const tl_backend *const *backends, context_and_tables *made, tl_error *error)
{
    tl_error why;
    const tl_backend *best = *backends;
    if (open_backend(best, NULL, made, &why) == TL_OK) return TL_OK;
    do
        if (!*++backends) return TL_FAIL(error, TL_ERROR_DEVICE, "%s", why.message);
    while (open_backend(*backends, NULL, made, NULL) != TL_OK);
    tl_context *context = &made->context;
    if (context->device == TL_HOST && best->has_hardware && best->has_hardware())
        tl_context_warn(context, "the work runs on the CPU, as %s", why.message);
    char *description = context->info.description;
    size_t used = strlen(description);
    snprintf(description + used, sizeof context->info.description - used, " (%.150s)", why.message);
    return TL_OK;
}

static tl_status open_device(const tl_backend *const *backends, const char *device, context_and_tables *made,
                             tl_error *error)
{
    if (strcasecmp(device, "auto") == 0) return open_best(backends, made, error);
    if (strncasecmp(device, "auto:", 5) == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the device \"auto\" takes nothing after a colon");
    const size_t length = strcspn(device, ":");
    for (; *backends; backends++)
        if (strlen((*backends)->name) == length && strncasecmp(device, (*backends)->name, length) == 0)
            return open_backend(*backends, device[length] ? device + length + 1 : NULL, made, error);
    return TL_FAIL(error, TL_ERROR_INPUT, "\"%s\" is not a device: use auto, cpu, cuda, cuda:N or reference",
                   device);
}

static tl_status create_one(const tl_backend *const *backends, const tl_context_options *options,
                            const char *device, tl_context **context, tl_error *error)
{
    context_and_tables *whole = tl_allocate(1, sizeof *whole, error);
    if (!whole) return TL_ERROR_MEMORY;
    tl_context *made = *context = &whole->context;
    TL_TRY(tl_pool_create(options->threads, &made->pool, error));
    made->device = TL_HOST;
    made->memory = options->memory;
    made->info = tl_device_info_defaults();
    made->info.memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    made->info.threads = tl_pool_size(made->pool);
    return open_device(backends, device, whole, error);
}

/* After a GPU, a bare number is another GPU. */
static tl_status create_list(const tl_backend *const *backends, const tl_context_options *options,
                             tl_context **link, tl_error *error)
{
    enum { MOST_DEVICES = 64 };
    const char *at = options->device ? options->device : "auto";
    bool after_gpu = false;
    for (int count = 0; count < MOST_DEVICES; count++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ",");
        char name[64];
        snprintf(name, sizeof name, "%s%.*s", after_gpu && isdigit((unsigned char)*at) ? "cuda:" : "",
                 (int)tl_min((int64_t)length, 50), at);
        TL_TRY(create_one(backends, options, name, link, error));
        if (!at[length]) return TL_OK;
        at += length + 1;
        after_gpu = (*link)->device != TL_HOST;
        link = &(*link)->next;
    }
    return TL_FAIL(error, TL_ERROR_INPUT, "a list may name at most %d devices", MOST_DEVICES);
}

tl_status tl_context_create_among(const tl_backend *const *backends, const tl_context_options *options,
                                  tl_context **context, tl_error *error)
{
    *context = NULL;
    tl_context_options given = tl_context_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.memory < 0) return TL_FAIL(error, TL_ERROR_INPUT, "the memory budget is negative");
    tl_context *made = NULL;
    tl_status status = create_list(backends, &given, &made, error);
    if (status == TL_OK)
        *context = made;
    else
        tl_context_free(made);
    return status;
}

tl_status tl_context_create(const tl_context_options *options, tl_context **context, tl_error *error)
{
    return tl_context_create_among(BUILT_IN, options, context, error);
}

int32_t tl_gpu_count(void)
{
    int32_t count = 0;
    for (const tl_backend *const *each = BUILT_IN; *each; each++)
        if ((*each)->count_gpus) count += (*each)->count_gpus();
    return count;
}

void tl_context_enter(tl_context *context)
{
    if (context->device != TL_HOST && context->backend->enter) context->backend->enter(context);
}

void tl_context_leave(tl_context *context)
{
    if (context->device != TL_HOST && context->backend->leave) context->backend->leave(context);
}

void tl_context_free(tl_context *context)
{
    while (context) {
        tl_context *next = context->next;
        if (context->backend && context->backend->close) context->backend->close(context);
        tl_pool_free(context->pool);
        free(context);
        context = next;
    }
}

void tl_context_describe(const tl_context *context, tl_device_info *info)
{
    tl_export_sized(info, &context->info);
}

tl_status tl_context_wait(tl_context *context, tl_error *error)
{
    tl_context_enter(context);
    tl_status status = context->backend->memory->wait(context, error);
    tl_context_leave(context);
    return status;
}

tl_status tl_context_use_stream(tl_context *context, void *stream, tl_error *error)
{
    if (!context->backend->use_stream) return TL_OK;
    tl_context_enter(context);
    tl_status status = context->backend->use_stream(context, stream, error);
    tl_context_leave(context);
    return status;
}

tl_status tl_import_array(const tl_context *context, const tl_array *theirs, int new_axis, const char *name,
                          tl_array *ours, tl_error *error)
{
    TL_TRY(tl_array_import(theirs, new_axis, name, ours, error));
    if (ours->device != TL_HOST && ours->device != context->device)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the array for %s is on cuda:%d, but the context's device is %s", name, ours->device,
                       context->info.name);
    return TL_OK;
}
