#include "timing.h"

#include "core/clock.h"
#include "core/order.h"
#include "core/status.h"

#include <stdlib.h>

enum { RUNS = 5, PATIENCE_SECONDS = 3 };

static tl_status time_once(tl_context *context, bench_run run, void *argument, double *seconds,
                           tl_error *error)
{
    double start = tl_now();
    TL_TRY(run(argument, error));
    TL_TRY(tl_context_wait(context, error));
    *seconds = tl_now() - start;
    return TL_OK;
}

tl_status bench_time(tl_context *context, bench_run run, void *argument, double *seconds, tl_error *error)
{
    double runs[RUNS], start = tl_now();
    TL_TRY(time_once(context, run, argument, seconds, error));
    size_t done = 0;
    for (; done < RUNS && tl_now() - start < PATIENCE_SECONDS; done++)
        TL_TRY(time_once(context, run, argument, &runs[done], error));
    qsort(runs, done, sizeof *runs, tl_compare_doubles);
    if (done > 0) *seconds = runs[done / 2];
    return TL_OK;
}
