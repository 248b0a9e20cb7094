#include "projection.h"

#include "support/arrays.h"
#include "support/outputs.h"
#include "support/progress.h"

#include <math.h>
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

static bool is_on_gpu(const cli_run *run) { return strncmp(device_of(run).name, "cuda", 4) == 0; }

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

/* Gives the two arrays their shapes, and returns their bytes. */
static double shape_arrays(projection *work)
{
    const int64_t *size = work->space.grid.size;
    tl_scan_options scan = tl_scan_defaults();
    tl_scan_describe(work->scan, &scan);
    work->volume = tl_host_array(NULL, TL_FLOAT32, size[2], size[1], size[0]);
    work->views = tl_host_array(NULL, TL_FLOAT32, scan.views, scan.rows, scan.columns);
    return cli_array_bytes(TL_FLOAT32, work->volume.shape) + cli_array_bytes(TL_FLOAT32, work->views.shape);
}

tl_status prepare_projection(cli_run *run, projection *work, const char *geometry_file, tl_type output_type)
{
    const double bytes = shape_arrays(work);
    const tl_array volume = work->volume, views = work->views;
    if (!work->in_slabs) TRY(cli_check_memory(run, bytes, "the projections and the volume"));
    TRY(open_output(run, work, output_type, work->forward ? views.shape : volume.shape));
    TRY(cli_open_context(run));
    tl_status status = make_plan(run, work);
    if (status == TL_ERROR_INPUT && geometry_file)
        return cli_refuse(run, "cannot project with %s: %s", geometry_file, run->error.message);
    if (status != TL_OK || work->in_slabs) return status;
    TRY(cli_allocate(run, TL_FLOAT32, volume.shape, &work->volume));
    return cli_allocate(run, TL_FLOAT32, views.shape, &work->views);
}

tl_status read_projection_input(cli_run *run, projection *work, tl_reader *reader)
{
    TRY(cli_read_into(run, reader, "Reading", work->forward ? &work->volume : &work->views));
    work->read_seconds = cli_end_stage(run);
    if (work->water == 0) return TL_OK;
    return cli_blame(run,
                     tl_convert_values(run->context, TL_HOUNSFIELD_TO_ATTENUATION, work->water, &work->volume,
                                       &run->error),
                     run->operand);
}

/* About a second's work, since each call on a GPU carries the whole volume over. It is not timed, because
 * the subsets decide how a back projection rounds. */
static int64_t subset_size(const cli_run *run, const projection *work)
{
    const double gpu_updates = 5e11, cpu_updates = 4e9, most_bytes = 0x1p30, fewest_views = 16;
    const int64_t *size = work->space.grid.size;
    double pixels = (double)work->views.strides[0];
    double updates = fmax((double)size[0] * (double)size[1] * (double)size[2],
                          pixels * fmax((double)size[0], (double)size[1]));
    double views = (is_on_gpu(run) ? gpu_updates : cpu_updates) / updates;
    views = fmin(fmax(views, fewest_views), most_bytes / sizeof(float) / pixels);
    return (int64_t)fmin(ceil(views), (double)work->views.shape[0]);
}

static tl_status apply_subsets(cli_run *run, const projection *work, int64_t *indices, int64_t size)
{
    const int64_t views = work->views.shape[0];
    for (int64_t first = 0; first < views; first += size) {
        tl_array part = cli_frames(&work->views, first, size);
        for (int64_t i = 0; i < part.shape[0]; i++) indices[i] = first + i;
        tl_apply_options subset = tl_apply_defaults();
        subset.views = indices;
        subset.view_count = part.shape[0];
        subset.add = !work->forward && first > 0;
        TRY(work->forward ? tl_project(work->plan, &work->volume, &part, &subset, &run->error)
                          : tl_backproject(work->plan, &part, &work->volume, &subset, &run->error));
        if (!cli_progress(run, (double)(first + part.shape[0]) / (double)views)) return TL_CANCELLED;
    }
    return TL_OK;
}

static tl_status restore_lengths(cli_run *run, const projection *work)
{
    if (!work->carried || work->options.maximum) return TL_OK;
    return tl_restore_ray_lengths(run->context, work->scan, &work->space.directions, &work->views,
                                  &run->error);
}

tl_status compute_projection(cli_run *run, projection *work)
{
    int64_t size = subset_size(run, work);
    tl_array indices;
    TRY(cli_allocate(run, TL_INT64, (int64_t[]){size, 1, 1}, &indices));
    cli_begin_stage(run, work->forward ? "Projecting" : "Backprojecting");
    tl_status status = work->forward ? TL_OK : restore_lengths(run, work);
    if (status == TL_OK) status = apply_subsets(run, work, indices.data, size);
    if (status == TL_OK && work->forward) status = restore_lengths(run, work);
    work->project_seconds = cli_end_stage(run);
    free(indices.data);
    return status;
}

tl_status write_projection_output(cli_run *run, projection *work, const tl_array *output)
{
    TRY(cli_write(run, work->writer, output));
    work->write_seconds = cli_end_stage(run);
    return TL_OK;
}

static tl_status project_in_slabs(cli_run *run, projection *work, tl_reader *input)
{
    tl_file_projection_options options = tl_file_projection_defaults();
    options.projector = &work->options;
    options.directions = work->space.has_directions ? &work->space.directions : NULL;
    options.water = work->water;
    options.progress = cli_progress;
    options.progress_user = run;
    cli_begin_stage(run, work->forward ? "Projecting" : "Backprojecting");
    TRY((work->forward ? tl_project_file : tl_backproject_file)(run->context, work->scan, &work->space.grid,
                                                                input, work->writer, &options, &run->error));
    TRY(tl_writer_finish(work->writer, &run->error));
    work->project_seconds = cli_end_stage(run);
    return TL_OK;
}

tl_status project_between_files(cli_run *run, projection *work, tl_reader *input)
{
    const double with_kernels_copies = 2.5, worth_overlapping = 0x1p28;
    TRY(cli_open_context(run));
    /* A GPU computes about as fast as files are read and written, so it gains by doing all three at once. */
    const double bytes = shape_arrays(work);
    work->in_slabs =
        with_kernels_copies * bytes > cli_budget(run) || (is_on_gpu(run) && bytes > worth_overlapping);
    TRY(prepare_projection(run, work, work->scan_file, TL_FLOAT32));
    if (work->in_slabs) return project_in_slabs(run, work, input);
    TRY(read_projection_input(run, work, input));
    TRY(compute_projection(run, work));
    return write_projection_output(run, work, work->forward ? &work->views : &work->volume);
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
