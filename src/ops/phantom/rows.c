#include "ops/phantom/ellipsoid.h"

#include "backend/backend.h"
#include "core/memory.h"

#include <stdlib.h>

tl_status tl_import_host_floats(const tl_array *theirs, int new_axis, const char *name, tl_array *ours,
                                tl_error *error)
{
    TL_TRY(tl_array_import(theirs, new_axis, name, ours, error));
    if (ours->type != TL_FLOAT32 || ours->device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array for %s must be float32, in host memory", name);
    return TL_OK;
}

typedef struct sum_job {
    tl_ball_map *maps;
    int64_t count;
    tl_row_adder add;
    const void *geometry;
    const tl_array *array;
    double *sums; /* a row for each worker */
    int64_t pitch;
} sum_job;

static void sum_row(void *argument, int64_t index, int worker)
{
    const sum_job *job = argument;
    const tl_array *array = job->array;
    int64_t frame = index / array->shape[1], row = index % array->shape[1];
    double *sums = job->sums + worker * job->pitch;
    memset(sums, 0, (size_t)array->shape[2] * sizeof *sums);
    for (int64_t i = 0; i < job->count; i++) job->add(&job->maps[i], job->geometry, frame, row, sums);
    float *values = (float *)array->data + tl_array_offset(array, frame, row, 0);
    for (int64_t column = 0; column < array->shape[2]; column++)
        values[column * array->strides[2]] = (float)sums[column];
}

tl_status tl_sum_ellipsoids(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                            tl_row_adder add, const void *geometry, const tl_array *array, tl_error *error)
{
    enum { DOUBLES_IN_CACHE_LINE = 8 };
    sum_job job = {.count = count, .add = add, .geometry = geometry, .array = array};
    TL_TRY(tl_map_ellipsoids(ellipsoids, count, &job.maps, error));
    job.pitch = tl_round_up(array->shape[2], DOUBLES_IN_CACHE_LINE);
    job.sums = tl_allocate_aligned(job.pitch * tl_pool_size(context->pool), sizeof *job.sums, error);
    tl_status status = job.sums ? TL_OK : TL_ERROR_MEMORY;
    if (status == TL_OK) tl_pool_run(context->pool, array->shape[0] * array->shape[1], sum_row, &job);
    free(job.sums);
    free(job.maps);
    return status;
}
