#include "bench_map.h"
#include "bench_pair.h"
#include "bench_sampling.h"
#include "bench_share.h"
#include "commands.h"
#include "support/model.h"
#include "support/progress.h"
#include "support/report.h"

#include <strings.h>

static const char *const TASK_NAMES[BENCH_TASKS] = {
    "backproject",           "backproject-texture", "backproject-fourier", "reconstruct",
    "reconstruct-from-host", "corrected-from-host", "reconstruct-uint16",  "corrected-uint16"};

static void print_result(const char *workload, bench_task task, const bench_result *result)
{
    const tl_report *report = &result->report;
    printf("%-14s %-22s %9.1f %7.1f  ", workload, TASK_NAMES[task], result->seconds * 1e3, result->gups);
    if (report->correct_seconds > 0)
        printf("centre %.1f ms, corrections %.1f ms, ", result->centre_seconds * 1e3,
               report->correct_seconds * 1e3);
    if (task < BENCH_FBP)
        printf("error %.1e; %s%s\n", result->error, bench_share_text(result->share).text, result->kernel);
    else
        printf("filter %.1f ms, copies %.1f ms; device %s, host %s\n", report->filter_seconds * 1e3,
               report->transfer_seconds * 1e3, cli_bytes((double)result->device_bytes).text,
               cli_bytes((double)result->host_bytes).text);
    fflush(stdout);
}

static json_t *result_json(const char *workload, bench_task task, const bench_result *result)
{
    json_t *row = json_pack("{s:s, s:s, s:s, s:f, s:f}", "workload", workload, "task", TASK_NAMES[task],
                            "kernel", result->kernel, "seconds", result->seconds, "gups", result->gups);
    if (task < BENCH_FBP) {
        json_object_set_new(row, "error", json_real(result->error));
        bench_share_json(result->share, row);
    } else {
        json_object_set_new(row, "device_bytes", json_integer(result->device_bytes));
        json_object_set_new(row, "host_bytes", json_integer(result->host_bytes));
    }
    return row;
}

static tl_status measure(cli_run *run, const bench_workload *workload, bool whole, json_t *rows)
{
    bench_result results[BENCH_TASKS];
    cli_begin_stage(run, workload->name);
    TRY(bench_measure(run->context, workload, &(bench_options){whole, cli_progress, run}, results,
                      &run->error));
    cli_end_stage(run);
    for (bench_task task = 0; task < BENCH_TASKS; task++) {
        if (!results[task].kernel) continue;
        json_array_append_new(rows, result_json(workload->name, task, &results[task]));
        if (!run->json) print_result(workload->name, task, &results[task]);
    }
    return TL_OK;
}

static tl_status find_workload(cli_run *run, const bench_workload **found, const bench_sampling **sampling)
{
    cli_text names = {""};
    for (const bench_sampling *each = BENCH_SAMPLINGS; each->name; each++) {
        if (strcasecmp(each->name, run->operand) == 0) *sampling = each;
        names = cli_format("%s %s", names.text, each->name);
    }
    if (*sampling) return TL_OK;
    for (*found = BENCH_WORKLOADS; (*found)->name; ++*found) {
        if (strcasecmp((*found)->name, run->operand) == 0) return TL_OK;
        names = cli_format("%s %s", names.text, (*found)->name);
    }
    return cli_refuse(run, "\"%s\" is not one of the workloads:%s", run->operand, names.text);
}

tl_status run_bench(cli_run *run)
{
    bool whole = false, map = false;
    int64_t shrink = 1;
    const char *folder = NULL;
    bench_pair_options pair = {.progress = cli_progress, .progress_user = run};
    cli_flag flags[] = {
        [CLI_MODEL_FLAG_COUNT] = {"angles", .help = "With --model: also time each range of view angles",
                                  .set = &pair.angles},
        {"sweep", .help = "Also time each block shape of a pair, or each layout of the sampler",
         .set = &pair.sweep},
        {"reconstruct", .help = "Also time the whole reconstruction, with its memory", .set = &whole},
        {"map", .help = "Time the projector and FBP on 17 kinds of scan, or on those named", .set = &map},
        {"shrink", "N", "With --map: N times fewer voxels, pixels and views along each axis",
         .integers = &shrink, .least = 1},
        {"save-scans", "FOLDER", "With --map: write its scan files there, and time nothing", .text = &folder},
    };
    cli_model model;
    cli_model_flags(&model, "Time this pair: auto, joseph, distance, warped, siddon or sampled", flags);
    const cli_usage usage = {
        .operand = "WORKLOAD",
        .operand_is_optional = true,
        .many_operands = true,
        .details =
            "Times back projection of white noise, or with --model both directions of a matched\n"
            "pair, and checks them against the reference. The workloads rotate-512, points-512 and\n"
            "lerp time the sampler. Without a workload, it runs all those that are sized for the device.",
        .example = "tomolith bench cone-512 --reconstruct",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_DEVICE | CLI_THREADS | CLI_JSON,
    };
    TRY(cli_parse(run, &usage));
    if (map) {
        if (pair.angles || pair.sweep) return cli_refuse(run, "--map takes neither --angles nor --sweep");
        const bool has_model = model.model != CLI_NOT_GIVEN;
        bench_map_options options = {shrink, .pair = has_model || !whole, .fbp = whole || !has_model,
                                     .progress = cli_progress, .progress_user = run};
        TRY(cli_model_options(run, &model, TL_MODEL_AUTO, &options.projector));
        return run_bench_map(run, &options, folder);
    }
    if (shrink > 1 || folder || run->more_operands)
        return cli_refuse(run, "--shrink, --save-scans and a second workload need --map");
    const bench_workload *named = NULL;
    const bench_sampling *sampling = NULL;
    if (run->operand) TRY(find_workload(run, &named, &sampling));
    if (sampling && (whole || pair.angles || model.model != CLI_NOT_GIVEN))
        return cli_refuse(run, "%s has no projector, so it takes none of --model, --angles and --reconstruct",
                          sampling->name);
    bool posed = named && named->posed, paired = posed || model.model != CLI_NOT_GIVEN;
    TRY(cli_model_options(run, &model, posed ? CLI_RADIOGRAPH_MODEL : TL_MODEL_AUTO, &pair.projector));
    if (posed && pair.angles)
        return cli_refuse(run, "--angles needs an orbit, and %s has poses", named->name);
    if (!paired && !sampling && (pair.angles || pair.sweep))
        return cli_refuse(run, "%s needs --model", pair.angles ? "--angles" : "--sweep");
    if (paired && whole) return cli_refuse(run, "--reconstruct does not go with a projector's model");
    TRY(cli_open_context(run));
    bench_suite suite = cli_is_on_gpu(run) ? BENCH_ON_GPU : BENCH_ON_CPU;
    if (!run->json)
        printf("%s: %s; host threads: %d\n%-14s %-22s %9s %7s\n", run->opened.name, run->opened.description,
               (int)run->opened.threads, "workload", "task", "ms", "GUPS");
    json_t *rows = json_array();
    tl_status status = TL_OK;
    for (const bench_workload *workload = BENCH_WORKLOADS; workload->name && status == TL_OK; workload++)
        if (run->operand ? workload == named : workload->suite == suite)
            status =
                paired ? run_bench_pair(run, workload, &pair, rows) : measure(run, workload, whole, rows);
    const bool all = suite == BENCH_ON_GPU && !paired && !run->operand;
    for (const bench_sampling *each = BENCH_SAMPLINGS; each->name && status == TL_OK; each++)
        if (each == sampling || (all && each->by_default))
            status = run_bench_sampling(run, each, pair.sweep, rows);
    if (status == TL_OK)
        return cli_print_json(
            run, json_pack("{s:o, s:o}", "device", cli_device_json(&run->opened), "results", rows));
    json_decref(rows);
    return status;
}
