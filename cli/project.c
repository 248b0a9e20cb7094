#include "commands.h"
#include "projection.h"
#include "support/arrays.h"
#include "support/inputs.h"

typedef struct project_job {
    projection work;
    tl_reader *reader;
    tl_scan *scan;
    tl_grid scans_grid; /* what the scan file alone gives */
} project_job;

static tl_status parse(cli_run *run, projection *work)
{
    cli_flag flags[] = {[CLI_MODEL_FLAG_COUNT] = {"scan", "FILE", "The scan file", .text = &work->scan_file},
                        {"water", "PER_MM",
                         "For Hounsfield units: water's attenuation (default: the volume's, or 0.02)",
                         .reals = &work->water, .positive = true}};
    cli_model model;
    cli_model_flags(&model, "auto (default), joseph, distance, siddon or sampled", flags);
    const cli_usage usage = {
        .operand = "VOLUME",
        .details = "VOLUME holds attenuation per mm, unless it states Hounsfield units, and is an array, a\n"
                   "folder of images or a quoted pattern.\n"
                   "OUT ends in .npy, .tif, .h5 or .raw, and holds line integrals as float32.",
        .example = "tomolith project volume.tif --scan scan.toml -o projections.npy",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    if (!work->scan_file) return cli_refuse(run, "project needs a scan file: name it with --scan");
    return cli_model_options(run, &model, TL_MODEL_AUTO, &work->options);
}

static tl_status project(cli_run *run, project_job *job)
{
    projection *work = &job->work;
    TRY(parse(run, work));
    TRY(cli_open_reader(run, run->operand, &run->raw, &job->reader));
    TRY(cli_note_scan_file(run, work->scan_file));
    TRY(tl_scan_load(work->scan_file, &job->scan, &job->scans_grid, &run->error));
    work->scan = job->scan;
    const tl_file_info volume = cli_describe(job->reader);
    if (work->water > 0 && tl_file_water(&volume) == 0)
        return cli_refuse(run,
                          "--water is for Hounsfield units, which %s does not state: give it that unit with "
                          "convert --unit HU",
                          run->operand);
    if (work->water == 0) work->water = tl_file_water(&volume);
    TRY(fitted_grid(run, work->scan_file, work->scan, run->operand, job->reader, &work->space));
    TRY(project_between_files(run, work, job->reader));
    if (cli_wants_summary(run)) {
        cli_print_scan(stderr, work->scan);
        if (work->water > 0)
            cli_row(stderr, "Values", "Hounsfield units, with water at %g per mm", work->water);
        if (!same_grid(&work->space.grid, &job->scans_grid))
            cli_row(stderr, "Transpose",
                    "the scan file alone gives another grid, so give backproject --like %s", run->operand);
    }
    return summarise_projection(
        run, work, json_pack("{s:o}", "water", work->water > 0 ? json_real(work->water) : json_null()));
}

tl_status run_project(cli_run *run)
{
    project_job job = {.work = {.forward = true}};
    tl_status status = project(run, &job);
    free_projection(&job.work);
    tl_scan_free(job.scan);
    tl_reader_free(job.reader);
    return status;
}
