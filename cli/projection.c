#include "projection.h"

#include "support/arrays.h"
#include "support/outputs.h"
#include "support/progress.h"

#include <stdlib.h>

static const struct {
    const char *key, *words;
} GRID_SOURCES[] = {
    [GRID_FROM_SCAN_FILE] = {"scan_file", "the voxel size is the scan file's"},
    [GRID_FROM_VOLUME_FILE] = {"volume_file", "the voxel size is the volume file's"},
    [GRID_BY_DEFAULT] = {"default", "no file states the voxel size, so it is a pixel's at the axis"},
    [GRID_FROM_FLAG] = {"flag", "the voxel size is from --voxel"},
};

static tl_device_info device_of(const cli_run *run)
{
    tl_device_info device = tl_device_info_defaults();
    tl_context_describe(run->context, &device);
    return device;
}

static tl_status open_output(cli_run *run, projection *work, tl_type type, const int64_t shape[3])
{
    tl_writer_options options = tl_writer_defaults();
    tl_affine placement;
    if (!work->forward) options.grid = &work->space.grid;
    if (!work->forward && work->space.has_directions) {
        placement = placement_of(&work->space);
        options.placement = &placement;
    }
    return cli_open_writer_with(run, type, shape, options, &work->writer);
}

static tl_status make_plan(cli_run *run, projection *work)
{
    const volume_grid *space = &work->space;
    if (space->has_directions)
        TRY(tl_scan_in_volume_axes(work->scan, &space->directions, space->grid.centre, &work->carried,
                                   &run->error));
    tl_status status = tl_projector_create(run->context, work->carried ? work->carried : work->scan,
                                           &space->grid, &work->options, &work->plan, &run->error);
    const double(*rows)[4] = space->directions.rows;
    if (status != TL_ERROR_INPUT || (rows[0][2] == 0 && rows[1][2] == 0)) return status;
    return cli_refuse(run, "%s is not stacked along z, and in its own axes %s",
                      work->forward ? run->operand : "the volume", run->error.message);
}

tl_status prepare_projection(cli_run *run, projection *work, const char *geometry_file, tl_type output_type)
{
    const int64_t *size = work->space.grid.size;
    tl_scan_options scan = tl_scan_defaults();
    tl_scan_describe(work->scan, &scan);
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
                                                                input, work->writer, &options, &run->error));
    TRY(tl_writer_finish(work->writer, &run->error));
    work->project_seconds = cli_end_stage(run);
    work->read_seconds = report.read_seconds;
    work->write_seconds = report.write_seconds;
    work->in_slabs = report.slabs > 1;
    return TL_OK;
}

/* The texture unit serves only the forward direction. */
static const char *precision_of(const projection *work)
{
    return CLI_PRECISION_NAMES[work->forward ? work->options.precision : TL_PRECISION_EXACT];
}

static void print_summary(const cli_run *run, const projection *work, tl_model model, const char *kernel)
{
    const tl_device_info device = device_of(run);
    cli_print_grid(stderr, &work->space.grid);
    cli_row(stderr, "", "%s", GRID_SOURCES[work->space.source].words);
    cli_text sampling = {""};
    if (model == TL_MODEL_SAMPLED)
        sampling =
            cli_format(", with %g %s samples a voxel and %s precision", work->options.samples_per_voxel,
                       CLI_INTERPOLATION_NAMES[work->options.interpolation], precision_of(work));
    cli_row(stderr, "Model", "%s%s", CLI_MODEL_NAMES[model], sampling.text);
    cli_row(stderr, "Device", "%s: %s", device.name, device.description);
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
    const tl_device_info device = device_of(run);
    tl_projector_info plan = tl_projector_info_defaults();
    tl_projector_describe(work->plan, &plan);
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
    json_object_set_new(summary, "device", cli_device_json(&device));
    json_object_set_new(summary, "in_slabs", json_boolean(work->in_slabs));
    json_object_set_new(summary, "kernel", cli_string(kernel));
    json_object_set_new(summary, "seconds",
                        json_pack("{s:f, s:f, s:f, s:f}", "total", cli_now() - run->started, "read",
                                  work->read_seconds, work->forward ? "project" : "backproject",
                                  work->project_seconds, "write", work->write_seconds));
    json_object_set_new(summary, "output", cli_string(run->output));
    return cli_print_json(run, summary);
}

void free_projection(projection *work)
{
    tl_projector_free(work->plan);
    tl_scan_free(work->carried);
    tl_writer_free(work->writer);
    free(work->volume.data);
    free(work->views.data);
}
