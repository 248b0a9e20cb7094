#include "backend/backend.h"
#include "backend/driver.h"
#include "core/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static tl_status open_best(tl_context *context, const char *variant, tl_error *error)
{
    if (variant) return TL_FAIL(error, TL_ERROR_INPUT, "the device \"auto\" takes nothing after a colon");
    tl_error no_gpu;
    if (tl_open_cuda(context, NULL, &no_gpu) == TL_OK) return TL_OK;
    TL_TRY(tl_open_cpu(context, NULL, error));
    if (tl_gpu_may_be_present()) tl_context_warn(context, "the work runs on the CPU, as %s", no_gpu.message);
    char *description = context->info.description;
    size_t used = strlen(description);
    snprintf(description + used, sizeof context->info.description - used, " (%.150s)", no_gpu.message);
    return TL_OK;
}

static tl_status open_device(tl_context *context, const char *device, tl_error *error)
{
    static const struct {
        const char *name;
        tl_status (*open)(tl_context *context, const char *variant, tl_error *error);
    } kinds[] = {
        {"auto", open_best}, {"cpu", tl_open_cpu}, {"cuda", tl_open_cuda}, {"reference", tl_open_reference}};
    size_t length = strcspn(device, ":");
    for (size_t i = 0; i < TL_COUNT_OF(kinds); i++)
        if (strlen(kinds[i].name) == length && strncasecmp(device, kinds[i].name, length) == 0)
            return kinds[i].open(context, device[length] ? device + length + 1 : NULL, error);
    return TL_FAIL(error, TL_ERROR_INPUT, "\"%s\" is not a device: use auto, cpu, cuda, cuda:N or reference",
                   device);
}

static tl_status create_one(const tl_context_options *options, const char *device, tl_context **context,
                            tl_error *error)
{
    tl_context *made = *context = tl_allocate(1, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    TL_TRY(tl_pool_create(options->threads, &made->pool, error));
    made->device = TL_HOST;
    made->memory = options->memory;
    made->info = tl_device_info_defaults();
    made->info.memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    made->info.threads = tl_pool_size(made->pool);
    return open_device(made, device, error);
}

/* After a GPU, a bare number is another GPU. */
static tl_status create_list(const tl_context_options *options, tl_context **link, tl_error *error)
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
        TL_TRY(create_one(options, name, link, error));
        if (!at[length]) return TL_OK;
        at += length + 1;
        after_gpu = (*link)->device != TL_HOST;
        link = &(*link)->next;
    }
    return TL_FAIL(error, TL_ERROR_INPUT, "a list may name at most %d devices", MOST_DEVICES);
}

tl_status tl_context_create(const tl_context_options *options, tl_context **context, tl_error *error)
{
    *context = NULL;
    tl_context_options given = tl_context_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.memory < 0) return TL_FAIL(error, TL_ERROR_INPUT, "the memory budget is negative");
    tl_context *made = NULL;
    tl_status status = create_list(&given, &made, error);
    if (status == TL_OK)
        *context = made;
    else
        tl_context_free(made);
    return status;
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
