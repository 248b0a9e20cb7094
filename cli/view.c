#include "commands.h"
#include "support/arrays.h"
#include "support/flags.h"

tl_status run_view(cli_run *run)
{
    tl_preview_options options = tl_preview_defaults();
    const cli_flag flags[] = {
        {"window", "BLACK,WHITE", "The ends of the grey scale (default: from the slices)",
         .reals = options.window, .count = 2},
        {"through", "X,Y,Z", "The index of the voxel that the slices share (default: the middle)",
         .integers = options.through, .count = 3},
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
    TRY(cli_parse(run, &usage));
    tl_reader *reader = NULL;
    TRY(cli_open_reader(run, run->operand, &reader));
    TRY(cli_check_output(run, run->output, ".png"));
    tl_file_info info = cli_describe(reader);
    TRY(cli_expect_one_channel(run, run->operand, reader));
    options.placement = info.has_grid ? &info.placement : NULL;
    options.overwrite = run->force;
    return tl_write_file_preview(run->output, reader, &options, &run->error);
}
