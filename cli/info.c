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

static void print_values(const tl_file_info *info)
{
    const tl_value_scale *scale = &info->values;
    if (scale->slope != 1 || scale->offset != 0)
        cli_row(stdout, "Values", "%g x the stored %s + %g", scale->slope, tl_type_name(info->stored_type),
                scale->offset);
    if (scale->unit) cli_row(stdout, "Unit", "%s", scale->unit);
    const char *version = NULL;
    json_t *recipe = info->recipe ? json_loads(info->recipe, 0, NULL) : NULL;
    if (json_unpack(recipe, "{s:s}", "version", &version) == 0)
        cli_row(stdout, "Recipe", "stored by version %s; --json shows it", version);
    else if (info->recipe)
        cli_row(stdout, "Recipe", "%s", info->recipe);
    json_decref(recipe);
}

static json_t *recipe_json(const char *recipe)
{
    json_t *parsed = recipe ? json_loads(recipe, 0, NULL) : NULL;
    return parsed ? parsed : cli_string(recipe);
}

static tl_status describe_array(cli_run *run)
{
    tl_reader *reader = NULL;
    TRY(cli_open_reader(run, run->operand, &reader));
    tl_file_info info = cli_describe(reader);
    if (!run->json) {
        print_file("Array", reader);
        if (info.has_grid) cli_print_grid(stdout, &info.grid);
        cli_print_placement(stdout, &info);
        print_values(&info);
    }
    json_t *report = json_pack("{s:o, s:o, s:{s:f, s:f, s:o}, s:o}", "array", cli_reader_json(reader), "grid",
                               info.has_grid ? cli_grid_json(&info.grid) : json_null(), "values", "slope",
                               info.values.slope, "offset", info.values.offset, "unit",
                               cli_string(info.values.unit), "recipe", recipe_json(info.recipe));
    return cli_print_json(run, report);
}

/* No scan is a series of volumes, so such a file does not open as a dataset. */
static bool is_time_series(const cli_run *run)
{
    tl_reader *reader = NULL;
    const bool found = tl_reader_open(run->operand, &run->raw, &reader, NULL) == TL_OK &&
                       cli_describe(reader).time.volumes > 1;
    tl_reader_free(reader);
    return found;
}

static void print_dataset(const tl_dataset_info *data)
{
    static const char *const FLIPS[] = {NULL, "rows", "columns", "rows and columns"};
    static const char *const SEARCHES[] = {NULL, "the axis column", "the roll",
                                           "the axis column and the roll"};
    const char *flips = FLIPS[data->flip_rows + 2 * data->flip_columns];
    const char *searches = SEARCHES[data->auto_axis_column + 2 * data->auto_roll];
    if (data->scan_file) cli_row(stdout, "Geometry", "from %s", data->scan_file);
    cli_print_scan(stdout, data->scan);
    if (searches) cli_row(stdout, "Automatic", "%s will be found from the projections", searches);
    cli_print_grid(stdout, &data->grid);
    if (data->projections_path)
        cli_row(stdout, "Files", "%s%s", data->projections_path,
                data->projections ? "" : ", which are missing");
    print_file("Projections", data->projections);
    if (flips) cli_row(stdout, "Flipped", "the files' %s", flips);
    print_file("Flats", data->flats);
    print_file("Darks", data->darks);
    if (data->air > 0) cli_row(stdout, "Air", "reads %g", data->air);
    cli_print_lines(stdout, "Assumed", data->assumptions);
    cli_print_lines(stdout, "Not applied", data->unapplied);
}

static tl_status describe_dataset(cli_run *run, const tl_dataset *dataset, const char *plot)
{
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &data);
    if (run->output) TRY(cli_check_output(run, run->output, ".toml"));
    if (plot) TRY(cli_check_output(run, plot, ".png"));
    if (run->output) TRY(tl_dataset_save(run->output, dataset, run->force, &run->error));
    if (plot) TRY(tl_write_scan_plot(plot, data.scan, &data.grid, run->force, &run->error));
    if (!run->json) print_dataset(&data);
    return cli_print_json(run, cli_parsed(tl_dataset_json(&data)));
}

tl_status run_info(cli_run *run)
{
    TRY(tl_job_create(&run->job, &run->error));
    const char *plot = NULL;
    cli_flag flags[] = {
        {"output", "TOML", "Write the scan as a scan file, to edit", .text = &run->output, .letter = 'o'},
        {"plot", "PNG", "Draw the source, the detector and the volume", .text = &plot},
        {"force", NULL, "Replace an output that exists", .set = &run->force},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is a scan file, a scanner's file or folder, a Data Exchange or NeXus file,\n"
                   "an array, a folder of images or a quoted pattern.",
        .example = "tomolith info part.xtekct -o scan.toml --plot scan.png",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_JSON,
        .job = run->job,
        .group = "scan",
    };
    TRY(cli_parse(run, &usage));
    tl_dataset_options options = *tl_job_dataset_options(run->job);
    options.projections_optional = options.geometry_optional = true;
    run->raw.allow_missing = options.allow_missing;
    run->raw.time_series = true;
    const tl_status status = cli_open_dataset(run, &options);
    if (status != TL_OK && (status != TL_ERROR_INPUT || !is_time_series(run))) return status;
    if (!run->dataset && (run->output || plot))
        return cli_refuse(
            run,
            "%s is an array with no geometry, so give a scan file with it (--scan), or flags such as --pixel",
            run->operand);
    return run->dataset ? describe_dataset(run, run->dataset, plot) : describe_array(run);
}
