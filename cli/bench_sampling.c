#include "bench_sampling.h"

#include "bench_share.h"
#include "support/progress.h"

#include <math.h>

typedef struct table {
    cli_run *run;
    const char *workload;
    json_t *rows;
} table;

static void add_row(void *user, const bench_sampled *result)
{
    const table *self = user;
    json_t *row = json_pack("{s:s, s:s, s:s, s:s, s:f, s:f, s:f, s:o}", "workload", self->workload, "task",
                            result->task, "layout", result->layout, "kernel", result->kernel, "seconds",
                            result->seconds, "seconds_again", result->seconds_again, "samples_per_second",
                            result->samples_per_second, "error",
                            isfinite(result->error) ? json_real(result->error) : json_null());
    bench_share_json(result->share, row);
    json_array_append_new(self->rows, row);
    if (self->run->json) return;
    cli_end_stage(self->run);
    printf("%-14s %-22s %9.3f %7.1f  error %.1e; again %.3f ms; %s%s layout; %s\n", self->workload,
           result->task, result->seconds * 1e3, result->samples_per_second * 1e-9, result->error,
           result->seconds_again * 1e3, bench_share_text(result->share).text, result->layout, result->kernel);
    fflush(stdout);
    cli_begin_stage(self->run, self->workload);
}

tl_status run_bench_sampling(cli_run *run, const bench_sampling *workload, bool sweep, json_t *rows)
{
    table self = {run, workload->name, rows};
    cli_begin_stage(run, workload->name);
    TRY(bench_measure_sampling(run->context, workload,
                               &(bench_sampling_options){sweep, cli_progress, add_row, run, &self},
                               &run->error));
    cli_end_stage(run);
    return TL_OK;
}
