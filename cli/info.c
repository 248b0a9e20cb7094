#include "commands.h"
#include "support/arrays.h"
#include "support/flags.h"
#include "support/report.h"

static void print_file(const char *label, const tl_reader *reader)
{
    if (!reader) return;
    tl_file_info info = cli_describe(reader);
    cli_row(stdout, label, "%s %s, %s, as %s", cli_shape_text(info.shape).text, tl_type_name(info.type),
            cli_bytes(cli_array_bytes(info.type, info.shape)).text, info.format);
}

static tl_status describe_array(cli_run *run)
{
    tl_reader *reader = NULL;
    TRY(tl_reader_open(run->operand, &run->raw, &reader, &run->error));
    tl_file_info info = cli_describe(reader);
    if (!run->json) {
        print_file("Array", reader);
        if (info.has_grid) cli_print_grid(stdout, &info.grid);
    }
    json_t *report = json_pack("{s:o, s:o}", "array", cli_reader_json(reader), "grid",
                               info.has_grid ? cli_grid_json(&info.grid) : json_null());
    tl_reader_free(reader);
    return cli_print_json(run, report);
}

static tl_status describe_geometry(cli_run *run)
{
    tl_scan *scan = NULL;
    tl_grid grid;
    TRY(tl_scan_load(run->operand, &scan, &grid, &run->error));
    if (!run->json) {
        cli_print_scan(stdout, scan);
        cli_print_grid(stdout, &grid);
    }
    json_t *report = json_pack("{s:o, s:o}", "scan", cli_scan_json(scan), "grid", cli_grid_json(&grid));
    tl_scan_free(scan);
    return cli_print_json(run, report);
}

static tl_status describe_dataset(cli_run *run, const tl_dataset_options *options)
{
    tl_dataset *dataset = NULL;
    TRY(tl_dataset_open(run->operand, options, &dataset, &run->error));
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &data);
    if (!run->json) {
        cli_print_scan(stdout, data.scan);
        cli_print_grid(stdout, &data.grid);
        print_file("Projections", data.projections);
        print_file("Flats", data.flats);
        print_file("Darks", data.darks);
        cli_print_assumptions(stdout, data.assumptions);
    }
    json_t *report = cli_dataset_json(&data);
    tl_dataset_free(dataset);
    return cli_print_json(run, report);
}

tl_status run_info(cli_run *run)
{
    tl_dataset_options options = tl_dataset_defaults();
    const cli_flag flags[] = {
        {"scan", "FILE", "The scan file, where INPUT is not one", .text = &options.scan_file},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is a scan file, a Data Exchange or NeXus file, an array, a folder of TIFF\n"
                   "files or a quoted pattern.",
        .example = "tomolith info scan.toml",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_JSON,
    };
    TRY(cli_parse(run, &usage));
    tl_status status = describe_dataset(run, &options);
    /* Half of a dataset is worth describing. A broken one is an error, and only the sentence tells which. */
    if (status == TL_OK || options.scan_file) return status;
    if (strstr(run->error.message, "names no projections")) return describe_geometry(run);
    return strstr(run->error.message, "is an array with no geometry") ? describe_array(run) : status;
}
