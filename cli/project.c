#include "commands.h"
#include "projection.h"
#include "support/arrays.h"

tl_status run_project(cli_run *run)
{
    projection *work = &(projection){.forward = true};
    const cli_flag water = {"water", "PER_MM",
                            "For Hounsfield units: water's attenuation (default: the volume's, or 0.02)",
                            .reals = &work->water, .positive = true};
    const cli_usage usage = {
        .operand = "VOLUME",
        .details = "VOLUME holds attenuation per mm, unless it states Hounsfield units, and is an array, a\n"
                   "folder of images or a quoted pattern.\n"
                   "OUT ends in .npy, .tif, .h5 or .raw, and holds line integrals as float32.",
        .example = "tomolith project volume.tif --scan scan.toml -o projections.npy",
    };
    TRY(parse_projection(run, work, usage, water));
    tl_reader *reader = NULL;
    tl_grid scans_grid; /* what the scan file alone gives */
    TRY(cli_open_reader(run, run->operand, &reader));
    TRY(cli_load_scan(run, work->scan_file, &run->scan, &scans_grid));
    work->scan = run->scan;
    const tl_file_info volume = cli_describe(reader);
    if (work->water > 0 && tl_file_water(&volume) == 0)
        return cli_refuse(run,
                          "--water is for Hounsfield units, which %s does not state: give it that unit with "
                          "convert --unit HU",
                          run->operand);
    if (work->water == 0) work->water = tl_file_water(&volume);
    TRY(fitted_grid(run, work->scan_file, work->scan, run->operand, reader, &work->space));
    TRY(project_between_files(run, work, reader));
    if (cli_wants_summary(run)) {
        cli_print_scan(stderr, work->scan);
        if (work->water > 0)
            cli_row(stderr, "Values", "Hounsfield units, with water at %g per mm", work->water);
        if (!same_grid(&work->space.grid, &scans_grid))
            cli_row(stderr, "Transpose",
                    "the scan file alone gives another grid, so give backproject --like %s", run->operand);
    }
    return summarise_projection(
        run, work, json_pack("{s:o}", "water", work->water > 0 ? json_real(work->water) : json_null()));
}
