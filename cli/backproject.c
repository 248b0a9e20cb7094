#include "commands.h"
#include "projection.h"
#include "support/inputs.h"

typedef struct backproject_job {
    projection work;
    const char *like;
    tl_reader *like_reader;
    tl_dataset *dataset;
} backproject_job;

static tl_status parse(cli_run *run, backproject_job *job)
{
    cli_flag flags[] = {
        [CLI_MODEL_FLAG_COUNT] = {"scan", "FILE", "The scan file", .text = &job->work.scan_file},
        {"like", "VOLUME", "Take the grid that project gives this volume", .text = &job->like},
    };
    cli_model model;
    cli_model_flags(&model, "auto (default), joseph, distance, siddon or sampled", flags);
    const cli_usage usage = {
        .operand = "PROJECTIONS",
        .details = "It takes the values as they are, with no flats, logarithm or filter, so the result\n"
                   "is not a reconstruction. OUT ends in .npy, .tif, .h5 or .raw.",
        .example = "tomolith backproject projections.npy --scan scan.toml -o volume.npy",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    if (!job->work.scan_file) return cli_refuse(run, "backproject needs a scan file: name it with --scan");
    if (!job->like && (run->raw.raw_rows > 0 || run->raw.raw_type != TL_FLOAT32))
        return cli_refuse(
            run, "--raw-frame and --raw-type are for --like; the scan file describes raw projections");
    return cli_model_options(run, &model, TL_MODEL_AUTO, &job->work.options);
}

static tl_status backproject(cli_run *run, backproject_job *job)
{
    projection *work = &job->work;
    TRY(parse(run, job));
    tl_dataset_options input = tl_dataset_defaults();
    input.scan_file = work->scan_file;
    TRY(cli_open_dataset(run, run->operand, &input, &job->dataset));
    tl_centre_report axis = tl_centre_report_defaults();
    TRY(cli_open_context(run));
    TRY(cli_blame(run, tl_dataset_find_centre(run->context, job->dataset, &axis, &run->error), run->operand));
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(job->dataset, &data);
    work->scan = data.scan;
    if (job->like) TRY(cli_open_reader(run, job->like, &run->raw, &job->like_reader));
    TRY(fitted_grid(run, work->scan_file, work->scan, job->like, job->like_reader, &work->space));
    TRY(project_between_files(run, work, data.projections));
    if (cli_wants_summary(run)) cli_print_scan(stderr, work->scan);
    if (cli_wants_summary(run)) cli_print_axis(stderr, &axis);
    return summarise_projection(run, work, json_pack("{s:o}", "found", cli_parsed(tl_centre_json(&axis))));
}

tl_status run_backproject(cli_run *run)
{
    backproject_job job = {.work = {.forward = false}};
    tl_status status = backproject(run, &job);
    free_projection(&job.work);
    tl_dataset_free(job.dataset);
    tl_reader_free(job.like_reader);
    return status;
}
