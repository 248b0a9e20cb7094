#include "commands.h"
#include "support/files.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/report.h"

static tl_status parse(cli_run *run)
{
    TRY(tl_job_create(&run->job, &run->error));
    static const char *const NAMES[][2] = {{"find", "find"},
                                           {"crop_columns", "crop-columns"},
                                           {"crop_rows", "crop-rows"},
                                           {"zingers", "zingers"},
                                           {"dead_pixels", "dead-pixels"}};
    cli_flag flags[COUNT_OF(NAMES)] = {0};
    tl_option_info option;
    for (int32_t index = 0; tl_job_option(index, &option); index++)
        for (size_t i = 0; i < COUNT_OF(NAMES); i++)
            if (strcmp(option.name, NAMES[i][0]) == 0)
                flags[i] = (cli_flag){NAMES[i][1], option.value, option.help, .job = run->job};
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is anything that reconstruct takes. OUT is a scan file for the same projections.\n"
                   "By default it fits all that the data can decide, and leaves the rest as it was stated.",
        .example = "tomolith calibrate scan.toml -o calibrated.toml --find axis,roll,drift",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
        .job = run->job,
        .group = "scan",
    };
    return cli_parse(run, &usage);
}

tl_status run_calibrate(cli_run *run)
{
    TRY(parse(run));
    TRY(cli_open_dataset(run, tl_job_dataset_options(run->job)));
    TRY(tl_job_take_recipe(run->job, run->dataset, &run->error));
    TRY(cli_check_output(run, run->output, ".toml"));
    TRY(cli_open_context(run));
    tl_calibrate_options options = *tl_job_calibrate_options(run->job);
    options.corrections = tl_job_corrections(run->job);
    options.progress = cli_progress;
    options.progress_user = run;
    tl_calibration report = tl_calibration_defaults();
    cli_begin_stage(run, "Calibrating");
    TRY(cli_blame(run, tl_dataset_calibrate(run->context, run->dataset, &options, &report, &run->error),
                  run->operand));
    cli_end_stage(run);
    TRY(tl_dataset_save(run->output, run->dataset, run->force, &run->error));
    if (cli_wants_summary(run)) {
        cli_print_calibration(stderr, &report);
        cli_row(stderr, "Wrote", "%s", run->output);
    }
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(run->dataset, &data);
    return cli_print_json(run, json_pack("{s:o, s:o, s:o}", "calibration",
                                         cli_parsed(tl_calibration_json(&report)), "scan",
                                         cli_scan_json(data.scan), "output", cli_string(run->output)));
}
