/* Shares the parts of a comparison among the threads. */
#include "backend/comparing.h"
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct comparison {
    const tl_comparing *job;
    const tl_cpu_kernels *kernels;
    int64_t *histograms; /* one for each worker; or NULL */
    int64_t cells;
} comparison;

static void compare_part(void *argument, int64_t part, int worker)
{
    const comparison *self = argument;
    self->kernels->compare_part(self->job, part,
                                self->histograms ? self->histograms + worker * self->cells : NULL);
}

tl_status tl_cpu_compare(tl_context *context, const tl_comparing *job, tl_error *error)
{
    const int workers = tl_pool_size(context->pool);
    comparison all = {job, tl_cpu_kernels_of(context), NULL, (int64_t)job->bins * job->bins};
    if (job->kind == TL_COMPARE_HISTOGRAM) {
        all.histograms = tl_allocate(workers * all.cells, sizeof *all.histograms, error);
        if (!all.histograms) return TL_ERROR_MEMORY;
    }
    tl_pool_run(context->pool, job->parts, compare_part, &all);
    if (!all.histograms) return TL_OK;
    memset(job->histogram, 0, (size_t)all.cells * sizeof *job->histogram);
    for (int worker = 0; worker < workers; worker++)
        for (int64_t i = 0; i < all.cells; i++) job->histogram[i] += all.histograms[worker * all.cells + i];
    free(all.histograms);
    return TL_OK;
}
