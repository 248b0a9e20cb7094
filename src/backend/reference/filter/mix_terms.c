#include "backend/matched_filtering.h"

static void mix_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_term_mixing *job = argument;
    for (int64_t i = 0; i < job->size[0]; i++) tl_mix_voxel(job, line / job->size[1], i, line % job->size[1]);
}

tl_status tl_mix_on_host(tl_context *context, const tl_term_mixing *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->items * job->size[1], mix_line, (void *)job);
    return TL_OK;
}
