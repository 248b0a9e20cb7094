#include "commands.h"
#include "support/arrays.h"
#include "support/flags.h"
#include "support/inputs.h"
#include "support/outputs.h"

typedef struct view_job {
    tl_preview_options options;
    tl_reader *reader;
} view_job;

static tl_status parse(cli_run *run, tl_preview_options *options)
{
    const cli_flag flags[] = {
        {"window", "BLACK,WHITE", "The ends of the grey scale (default: from the slices)",
         .reals = options->window, .count = 2},
        {"through", "X,Y,Z", "The index of the voxel that the slices share (default: the middle)",
         .integers = options->through, .count = 3},
    };
    const cli_usage usage = {
        .operand = "VOLUME",
        .details =
            "VOLUME is an array, a folder of TIFF or DICOM files, or a quoted pattern. OUT ends in .png.",
        .example = "tomolith view volume.tif -o volume.png --window 0,0.04",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_OUTPUT | CLI_QUIET,
    };
    return cli_parse(run, &usage);
}

static tl_status view(cli_run *run, view_job *job)
{
    TRY(parse(run, &job->options));
    TRY(cli_open_reader(run, run->operand, &run->raw, &job->reader));
    TRY(cli_check_output_as(run, run->output, ".png"));
    tl_file_info info = cli_describe(job->reader);
    TRY(cli_expect_one_channel(run, run->operand, job->reader));
    tl_preview_options options = job->options;
    options.placement = info.has_grid ? &info.placement : NULL;
    options.overwrite = run->force;
    return tl_write_file_preview(run->output, job->reader, &options, &run->error);
}

tl_status run_view(cli_run *run)
{
    view_job job = {.options = tl_preview_defaults()};
    tl_status status = view(run, &job);
    tl_reader_free(job.reader);
    return status;
}
