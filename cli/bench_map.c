#include "bench_map.h"

#include "support/model.h"
#include "support/progress.h"
#include "support/report.h"

#include <limits.h>
#include <strings.h>

static const char *const TASK_NAMES[BENCH_MAP_TASKS] = {"project", "project-transpose", "reconstruct"};

/* Sets the bit of the scan with this name. */
static tl_status choose(cli_run *run, const char *name, uint64_t *chosen)
{
    cli_text names = {""};
    for (int kind = 0; bench_kind_name(kind); kind++) {
        names = cli_format("%s %s", names.text, bench_kind_name(kind));
        if (strcasecmp(bench_kind_name(kind), name) != 0) continue;
        *chosen |= UINT64_C(1) << kind;
        return TL_OK;
    }
    return cli_refuse(run, "\"%s\" is not one of the map's scans:%s", name, names.text);
}

static tl_status save(cli_run *run, int kind, int64_t shrink, const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s.toml", folder, bench_kind_name(kind)) >= (int)sizeof path)
        return cli_refuse(run, "the folder's name is too long");
    tl_scan *scan = NULL;
    tl_grid grid;
    TRY(bench_kind_scan(kind, shrink, &scan, &grid, &run->error));
    tl_scan_save_options options = tl_scan_save_defaults();
    options.grid = &grid;
    tl_status status = tl_scan_save(path, scan, &options, &run->error);
    tl_scan_free(scan);
    if (status == TL_OK) cli_print(stdout, "%s", path);
    return status;
}

static double pair_per_update(const bench_map_result *result)
{
    return (result->seconds[BENCH_FORWARD] + result->seconds[BENCH_ADJOINT]) / result->updates;
}

/* `plain` is what cone-512's pair took for an update, or 0. */
static void print_row(const char *name, const bench_map_result *result, double plain)
{
    const char *const *kernels = result->kernels;
    const double each = pair_per_update(result);
    printf("%-16s", name);
    for (int task = 0; task < BENCH_MAP_TASKS; task++)
        printf(" %9s", kernels[task] ? cli_format("%.2f", result->seconds[task] * 1e3).text : "-");
    printf(" %9s %7s  ", each > 0 ? cli_format("%.4g", each * 1e12).text : "-",
           plain > 0 ? cli_format("%.2f", each / plain).text : "-");
    if (kernels[BENCH_FORWARD])
        printf("%s: %s | %s", CLI_MODEL_NAMES[result->model], kernels[BENCH_FORWARD], kernels[BENCH_ADJOINT]);
    if (kernels[BENCH_WHOLE_FBP]) printf("%sFBP: %s", each > 0 ? " | " : "", kernels[BENCH_WHOLE_FBP]);
    putchar('\n');
    fflush(stdout);
}

static void add_rows(const char *name, const bench_map_result *result, json_t *rows)
{
    for (int task = 0; task < BENCH_MAP_TASKS; task++)
        if (result->kernels[task])
            json_array_append_new(
                rows, json_pack("{s:s, s:s, s:s*, s:s, s:f, s:f}", "workload", name, "task", TASK_NAMES[task],
                                "model", task == BENCH_WHOLE_FBP ? NULL : CLI_MODEL_NAMES[result->model],
                                "kernel", result->kernels[task], "seconds", result->seconds[task], "updates",
                                result->updates));
}

static tl_status measure(cli_run *run, uint64_t chosen, const bench_map_options *options, json_t *rows)
{
    TRY(cli_open_context(run));
    if (!run->json)
        printf("%s: %s; host threads: %d\n%-16s %9s %9s %9s %9s %7s\n", run->opened.name,
               run->opened.description, (int)run->opened.threads, "milliseconds", "forward", "adjoint", "FBP",
               "ps/update", "ratio");
    double plain = 0;
    for (int kind = 0; bench_kind_name(kind); kind++) {
        if (!(chosen >> kind & 1)) continue;
        const char *name = bench_kind_name(kind);
        bench_map_result result;
        cli_begin_stage(run, name);
        TRY(cli_blame(run, bench_measure_kind(run->context, kind, options, &result, &run->error), name));
        cli_end_stage(run);
        if (kind == 0) plain = pair_per_update(&result);
        add_rows(name, &result, rows);
        if (!run->json) print_row(name, &result, plain);
    }
    return cli_print_json(run,
                          json_pack("{s:o, s:O}", "device", cli_device_json(&run->opened), "results", rows));
}

tl_status run_bench_map(cli_run *run, const bench_map_options *options, const char *folder)
{
    uint64_t chosen = run->operand ? 0 : UINT64_MAX;
    if (run->operand) TRY(choose(run, run->operand, &chosen));
    for (const char **name = run->more_operands; name && *name; name++) TRY(choose(run, *name, &chosen));
    if (folder) {
        for (int kind = 0; bench_kind_name(kind); kind++)
            if (chosen >> kind & 1) TRY(save(run, kind, options->shrink, folder));
        return TL_OK;
    }
    json_t *rows = json_array();
    tl_status status = measure(run, chosen, options, rows);
    json_decref(rows);
    return status;
}
