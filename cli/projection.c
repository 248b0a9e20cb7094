#include "projection.h"

#include "support/arrays.h"
#include "support/progress.h"

#include <stdlib.h>
#include <strings.h>

static const struct {
    const char *key, *words;
} GRID_SOURCES[] = {
    [GRID_FROM_SCAN_FILE] = {"scan_file", "the voxel size is the scan file's"},
    [GRID_FROM_VOLUME_FILE] = {"volume_file", "the voxel size is the volume file's"},
    [GRID_BY_DEFAULT] = {"default", "no file states the voxel size, so it is a pixel's at the axis"},
    [GRID_FROM_FLAG] = {"flag", "the voxel size is from --voxel"},
};

tl_status parse_projection(cli_run *run, projection *work, cli_usage usage, cli_flag own)
{
    cli_flag flags[] = {[CLI_MODEL_FLAG_COUNT] = {"scan", "FILE", "The scan file", .text = &work->scan_file},
                        own};
    cli_model model;
    cli_model_flags(&model, "auto (default), joseph, distance, warped, siddon or sampled", flags);
    usage.flags = flags;
    usage.flag_count = COUNT_OF(flags);
    usage.shared = CLI_RAW | CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET;
    TRY(cli_parse(run, &usage));
    if (!work->scan_file)
        return cli_refuse(run, "%s needs a scan file: name it with --scan", run->command->name);
    return cli_model_options(run, &model, TL_MODEL_AUTO, &work->options);
}

static tl_status open_output(cli_run *run, const projection *work, tl_type type, const int64_t shape[3])
{
    tl_writer_options options = tl_writer_defaults();
    tl_affine placement;
    if (!work->forward) options.grid = &work->space.grid;
    if (!work->forward && work->space.has_directions) {
        placement = placement_of(&work->space);
        options.placement = &placement;
    }
    return cli_open_writer(run, type, shape, options);
}

static tl_status make_plan(cli_run *run, const projection *work)
{
    const volume_grid *space = &work->space;
    if (space->has_directions)
        TRY(tl_scan_in_volume_axes(work->scan, &space->directions, space->grid.centre, &run->carried,
                                   &run->error));
    tl_status status = tl_projector_create(run->context, run->carried ? run->carried : work->scan,
                                           &space->grid, &work->options, &run->projector, &run->error);
    const double(*rows)[4] = space->directions.rows;
    if (status != TL_ERROR_INPUT || (rows[0][2] == 0 && rows[1][2] == 0)) return status;
    return cli_refuse(run, "%s is not stacked along z, and in its own axes %s",
                      work->forward ? run->operand : "the volume", run->error.message);
}

tl_status prepare_projection(cli_run *run, projection *work, const char *geometry_file, tl_type output_type)
{
    const int64_t *size = work->space.grid.size;
    const tl_scan_options scan = cli_geometry(work->scan);
    work->volume = tl_host_array(NULL, TL_FLOAT32, size[2], size[1], size[0]);
    work->views = tl_host_array(NULL, TL_FLOAT32, scan.views, scan.rows, scan.columns);
    TRY(open_output(run, work, output_type, work->forward ? work->views.shape : work->volume.shape));
    TRY(cli_open_context(run));
    tl_status status = make_plan(run, work);
    if (status == TL_ERROR_INPUT && geometry_file)
        return cli_refuse(run, "cannot project with %s: %s", geometry_file, run->error.message);
    return status;
}

tl_status project_between_files(cli_run *run, projection *work, tl_reader *input)
{
    TRY(prepare_projection(run, work, work->scan_file, TL_FLOAT32));
    tl_report report = tl_report_defaults();
    tl_file_projection_options options = tl_file_projection_defaults();
    options.projector = &work->options;
    options.directions = work->space.has_directions ? &work->space.directions : NULL;
    options.water = work->water;
    options.progress = cli_progress;
    options.progress_user = run;
    options.report = &report;
    cli_begin_stage(run, work->forward ? "Projecting" : "Backprojecting");
    TRY((work->forward ? tl_project_file : tl_backproject_file)(run->context, work->scan, &work->space.grid,
                                                                input, run->writer, &options, &run->error));
    TRY(tl_writer_finish(run->writer, &run->error));
    work->read_seconds = report.read_seconds;
    work->write_seconds = report.write_seconds;
    work->in_slabs = report.slabs > 1;
    work->project_seconds =
        cli_end_stage(run) - (work->in_slabs ? 0 : report.read_seconds + report.write_seconds);
    return TL_OK;
}

/* The texture unit serves only the forward direction. */
static const char *precision_of(const projection *work)
{
    return CLI_PRECISION_NAMES[work->forward ? work->options.precision : TL_PRECISION_EXACT];
}

static void print_summary(const cli_run *run, const projection *work, tl_model model, const char *kernel)
{
    cli_print_grid(stderr, &work->space.grid);
    cli_row(stderr, "", "%s", GRID_SOURCES[work->space.source].words);
    cli_text sampling = {""};
    if (model == TL_MODEL_SAMPLED)
        sampling =
            cli_format(", with %g %s samples a voxel and %s precision", work->options.samples_per_voxel,
                       CLI_INTERPOLATION_NAMES[work->options.interpolation], precision_of(work));
    cli_row(stderr, "Model", "%s%s", CLI_MODEL_NAMES[model], sampling.text);
    cli_row(stderr, "Device", "%s: %s", run->opened.name, run->opened.description);
    cli_row(stderr, "Kernel", "%s", kernel);
    if (work->in_slabs)
        cli_row(stderr, "Time", "%s, in slabs", cli_seconds(cli_now() - run->started).text);
    else
        cli_row(stderr, "Time", "%s: reading %s, %sprojecting %s, writing %s",
                cli_seconds(cli_now() - run->started).text, cli_seconds(work->read_seconds).text,
                work->forward ? "" : "back ", cli_seconds(work->project_seconds).text,
                cli_seconds(work->write_seconds).text);
    cli_row(stderr, "Wrote", "%s", run->output);
}

tl_status summarise_projection(cli_run *run, const projection *work, json_t *more)
{
    tl_projector_info plan = tl_projector_info_defaults();
    tl_projector_describe(run->projector, &plan);
    const char *kernel = work->forward ? plan.forward_kernel : plan.back_kernel;
    if (cli_wants_summary(run)) print_summary(run, work, plan.model, kernel);
    json_t *summary =
        json_pack("{s:o, s:o, s:s, s:s, s:s}", "scan", cli_scan_json(work->scan), "grid",
                  cli_grid_json(&work->space.grid), "voxel_from", GRID_SOURCES[work->space.source].key,
                  "model", CLI_MODEL_NAMES[plan.model], "precision", precision_of(work));
    if (plan.model == TL_MODEL_SAMPLED) {
        json_object_set_new(summary, "samples_per_voxel", json_real(work->options.samples_per_voxel));
        json_object_set_new(summary, "interpolation",
                            json_string(CLI_INTERPOLATION_NAMES[work->options.interpolation]));
    }
    if (more) json_object_update_new(summary, more);
    json_object_set_new(summary, "device", cli_device_json(&run->opened));
    json_object_set_new(summary, "in_slabs", json_boolean(work->in_slabs));
    json_object_set_new(summary, "kernel", cli_string(kernel));
    json_object_set_new(summary, "seconds",
                        json_pack("{s:f, s:f, s:f, s:f}", "total", cli_now() - run->started, "read",
                                  work->read_seconds, work->forward ? "project" : "backproject",
                                  work->project_seconds, "write", work->write_seconds));
    json_object_set_new(summary, "output", cli_string(run->output));
    return cli_print_json(run, summary);
}

double radiograph_water(const cli_run *run, tl_file_info volume)
{
    const char *unit = volume.values.unit;
    if (unit && strcasecmp(unit, "1/mm") == 0) return 0;
    if (unit && strcasecmp(unit, TL_UNIT_HOUNSFIELD) != 0)
        cli_warn("the values of %s are in %s, but are taken as Hounsfield units", run->operand, unit);
    volume.values.unit = TL_UNIT_HOUNSFIELD;
    return tl_file_water(&volume);
}
