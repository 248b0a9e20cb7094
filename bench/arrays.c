#include "arrays.h"

#include "backend/backend.h"
#include "core/memory.h"

#include <stdlib.h>

int64_t bench_bytes(const tl_array *array) { return tl_element_count(array->shape) * (int64_t)sizeof(float); }

static tl_status allocate_twins(tl_context *context, tl_array *host, tl_array *device, tl_error *error)
{
    host->data = tl_allocate_aligned(bench_bytes(host), 1, error);
    if (!host->data) return TL_ERROR_MEMORY;
    bool on_host = context->device == TL_HOST;
    *device = tl_contiguous_array(on_host ? host->data : NULL, TL_FLOAT32, context->device, host->shape);
    return on_host ? TL_OK
                   : context->backend->memory->allocate(context, bench_bytes(device), &device->data, error);
}

tl_status bench_allocate(tl_context *context, const bench_workload *workload, bench_arrays *arrays,
                         tl_error *error)
{
    const int64_t *size = workload->grid.size;
    *arrays = (bench_arrays){
        .host_views = tl_host_array(NULL, TL_FLOAT32, workload->views, workload->rows, workload->columns),
        .host_volume = tl_host_array(NULL, TL_FLOAT32, size[2], size[1], size[0]),
    };
    if (bench_bytes(&arrays->host_views) + bench_bytes(&arrays->host_volume) > context->info.memory)
        return TL_FAIL(error, TL_ERROR_MEMORY, "%s does not fit the memory of %s", workload->name,
                       context->info.name);
    TL_TRY(allocate_twins(context, &arrays->host_views, &arrays->views, error));
    return allocate_twins(context, &arrays->host_volume, &arrays->volume, error);
}

void bench_free_device(tl_context *context, bench_arrays *arrays)
{
    if (context->device == TL_HOST) return;
    context->backend->memory->release(context, arrays->views.data);
    context->backend->memory->release(context, arrays->volume.data);
    arrays->views.data = arrays->volume.data = NULL;
}

void bench_free(tl_context *context, bench_arrays *arrays)
{
    bench_free_device(context, arrays);
    free(arrays->host_views.data);
    free(arrays->host_volume.data);
}

tl_status bench_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    if (context->device == TL_HOST) return TL_OK;
    TL_TRY(context->backend->memory->wait(context, error));
    return context->backend->memory->copy(context, to, from, error);
}

typedef struct filling {
    const tl_array *array;
    uint64_t seed;
} filling;

static void fill_frame(void *argument, int64_t frame, int worker)
{
    (void)worker;
    const filling *job = argument;
    const int64_t length = job->array->strides[0];
    for (int64_t i = frame * length; i < (frame + 1) * length; i++)
        ((float *)job->array->data)[i] = bench_noise(job->seed, i);
}

void bench_fill(tl_context *context, const tl_array *host, uint64_t seed)
{
    tl_pool_run(context->pool, host->shape[0], fill_frame, &(filling){host, seed});
}
