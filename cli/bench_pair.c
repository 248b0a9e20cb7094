#include "bench_pair.h"

#include "bench_share.h"
#include "support/model.h"
#include "support/progress.h"

#include <math.h>

static void print_direction(const bench_workload *workload, const char *task, tl_model model,
                            const bench_direction *result)
{
    printf("%-14s %-22s %9.1f %7.1f  error %.1e; ", workload->name, task, result->seconds * 1e3, result->gups,
           result->error);
    if (workload->posed) printf("%.1f microseconds each; ", result->seconds * 1e6 / (double)workload->views);
    if (result->samples_per_second > 0) printf("%.4g G samples/s; ", result->samples_per_second * 1e-9);
    printf("%s%s; %s\n", bench_share_text(result->share).text, CLI_MODEL_NAMES[model], result->kernel);
    for (int i = 0; i < result->shape_count; i++)
        printf("  shape %-29s %9.1f %7.1f\n", result->shapes[i].name, result->shapes[i].seconds * 1e3,
               result->shapes[i].gups);
}

static void print_angles(const bench_pair *pair)
{
    const bench_direction *forward = &pair->forward, *back = &pair->back;
    printf("  %-18s %12s %18s  (ms for %d views)\n", "degrees", "project", "project-transpose",
           (int)forward->bin_views);
    for (int i = 0; i < forward->bin_count; i++)
        printf("  %-18.1f %12.3f %18.3f\n", forward->bins[i].degrees, forward->bins[i].seconds * 1e3,
               back->bins[i].seconds * 1e3);
    printf("  %-18s %12.2f %18.2f\n", "slowest / fastest", forward->slowest_to_fastest,
           back->slowest_to_fastest);
}

static json_t *direction_json(const bench_workload *workload, const char *task, tl_model model,
                              const bench_pair_options *options, const bench_direction *result)
{
    json_t *row =
        json_pack("{s:s, s:s, s:s, s:s, s:f, s:f, s:o}", "workload", workload->name, "task", task, "model",
                  CLI_MODEL_NAMES[model], "kernel", result->kernel, "seconds", result->seconds, "gups",
                  result->gups, "error", isfinite(result->error) ? json_real(result->error) : json_null());
    bench_share_json(result->share, row);
    if (result->samples_per_second > 0)
        json_object_set_new(row, "samples_per_second", json_real(result->samples_per_second));
    if (workload->posed)
        json_object_set_new(row, "seconds_each", json_real(result->seconds / (double)workload->views));
    if (options->angles) {
        json_t *bins = json_array();
        for (int i = 0; i < result->bin_count; i++)
            json_array_append_new(bins, json_pack("{s:f, s:I, s:f}", "degrees", result->bins[i].degrees,
                                                  "views", (json_int_t)result->bin_views, "seconds",
                                                  result->bins[i].seconds));
        json_object_set_new(row, "angles", bins);
        json_object_set_new(row, "slowest_to_fastest", json_real(result->slowest_to_fastest));
    }
    if (options->sweep) {
        json_t *shapes = json_array();
        for (int i = 0; i < result->shape_count; i++)
            json_array_append_new(shapes,
                                  json_pack("{s:s, s:f, s:f}", "name", result->shapes[i].name, "seconds",
                                            result->shapes[i].seconds, "gups", result->shapes[i].gups));
        json_object_set_new(row, "shapes", shapes);
    }
    return row;
}

tl_status run_bench_pair(cli_run *run, const bench_workload *workload, const bench_pair_options *options,
                         json_t *rows)
{
    bench_pair pair;
    cli_begin_stage(run, workload->name);
    TRY(bench_measure_pair(run->context, workload, options, &pair, &run->error));
    cli_end_stage(run);
    const char *const tasks[] = {"project", "project-transpose"};
    const bench_direction *const results[] = {&pair.forward, &pair.back};
    for (int i = 0; i < 2 && results[i]->kernel; i++) {
        json_array_append_new(rows, direction_json(workload, tasks[i], pair.model, options, results[i]));
        if (!run->json) print_direction(workload, tasks[i], pair.model, results[i]);
    }
    if (run->json) return TL_OK;
    if (options->angles) print_angles(&pair);
    if (options->sweep && pair.forward.shape_count + pair.back.shape_count == 0)
        puts("  These kernels have no other block shapes.");
    fflush(stdout);
    return TL_OK;
}
