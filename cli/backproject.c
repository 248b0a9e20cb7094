#include "commands.h"
#include "projection.h"
#include "support/files.h"

tl_status run_backproject(cli_run *run)
{
    projection *work = &(projection){.forward = false};
    const char *like = NULL;
    const cli_flag own = {"like", "VOLUME", "Take the grid that project gives this volume", .text = &like};
    const cli_usage usage = {
        .operand = "PROJECTIONS",
        .details = "It takes the values as they are, with no flats, logarithm or filter, so the result\n"
                   "is not a reconstruction. OUT ends in .npy, .tif, .h5 or .raw.",
        .example = "tomolith backproject projections.npy --scan scan.toml -o volume.npy",
    };
    TRY(parse_projection(run, work, usage, own));
    if (!like && (run->raw.raw_rows > 0 || run->raw.raw_type != TL_FLOAT32))
        return cli_refuse(
            run, "--raw-frame and --raw-type are for --like; the scan file describes raw projections");
    tl_dataset_options input = tl_dataset_defaults();
    input.scan_file = work->scan_file;
    TRY(cli_open_dataset(run, &input));
    tl_centre_report axis = tl_centre_report_defaults();
    TRY(cli_open_context(run));
    TRY(cli_blame(run, tl_dataset_find_centre(run->context, run->dataset, &axis, &run->error), run->operand));
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(run->dataset, &data);
    work->scan = data.scan;
    tl_reader *like_reader = NULL;
    if (like) TRY(cli_open_reader(run, like, &like_reader));
    TRY(fitted_grid(run, work->scan_file, work->scan, like, like_reader, &work->space));
    TRY(project_between_files(run, work, data.projections));
    if (cli_wants_summary(run)) cli_print_scan(stderr, work->scan);
    if (cli_wants_summary(run)) cli_print_axis(stderr, &axis);
    return summarise_projection(run, work, json_pack("{s:o}", "found", cli_parsed(tl_centre_json(&axis))));
}
