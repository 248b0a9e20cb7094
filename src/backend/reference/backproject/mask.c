#include "backend/masking.h"
#include "backend/reference/reference.h"

static void mask_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_masking *job = argument;
    for (int64_t x = 0; x < job->size[0]; x++) tl_mask_voxel(job, line, x);
}

tl_status tl_reference_mask(tl_context *context, const tl_masking *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->size[1] * job->size[2], mask_line, (void *)job);
    return TL_OK;
}
