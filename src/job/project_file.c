/* A projector or its adjoint between two files. */
#include "geometry/part_of_scan.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "io/text.h"
#include "io/writer.h"
#include "job/job.h"
#include "stream/projector_stage.h"
#include <tomolith/from_file.h>
#include <tomolith/radiograph.h>

typedef struct files {
    tl_projector_stage job;
    tl_reader *input;
    tl_writer *output;
    double water; /* or 0, unless the input is in Hounsfield units */
} files;

double tl_file_water(const tl_file_info *volume)
{
    static const char KEY[] = "\"water\":"; /* inside a JSON string, its quotes would be escaped */
    if (!tl_is_unit(volume->values.unit, TL_UNIT_HOUNSFIELD)) return 0;
    const char *member = volume->recipe ? strstr(volume->recipe, KEY) : NULL;
    const double stated = member ? tl_parse_number(member + strlen(KEY), NULL) : 0;
    return stated > 0 && isfinite(stated) ? stated : TL_USUAL_WATER;
}

static tl_status restore_lengths(const files *self, int64_t first_view, int64_t first_row,
                                 const tl_array *rows, tl_pool *pool, tl_error *error)
{
    if (!self->job.directions) return TL_OK;
    tl_scan *part = NULL;
    const tl_scan_window window = {first_view, rows->shape[0], first_row, rows->shape[1]};
    tl_status status = tl_part_of_scan(self->job.scan, window, &part, error);
    /* The job's own context is busy on another thread. */
    if (status == TL_OK)
        status = tl_restore_ray_lengths(&(tl_context){.pool = pool}, part, self->job.directions, rows, error);
    tl_scan_free(part);
    return status;
}

static tl_status read_input(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const files *self = user;
    TL_TRY(tl_reader_read(self->input, start, into, error));
    if (self->water > 0)
        return tl_blame(error,
                        tl_convert_values(&(tl_context){.pool = tl_reader_pool(self->input)},
                                          TL_HOUNSFIELD_TO_ATTENUATION, self->water, into, error),
                        self->input->name);
    if (self->job.forward) return TL_OK;
    return restore_lengths(self, start[0], start[1], into, tl_reader_pool(self->input), error);
}

static tl_status write_output(void *user, const int64_t start[3], const tl_array *frames, tl_error *error)
{
    const files *self = user;
    if (self->job.forward)
        TL_TRY(restore_lengths(self, start[0], start[1], frames, self->output->pool, error));
    if (frames->shape[1] == self->output->shape[1]) return tl_writer_append(self->output, frames, error);
    return tl_writer_write_rows(self->output, start, frames, error);
}

static tl_status check_shapes(const files *self, tl_error *error)
{
    const tl_scan_options *scan = &self->job.scan->options;
    const int64_t *size = self->job.grid->size;
    const int64_t volume[3] = {size[2], size[1], size[0]},
                  views[3] = {scan->views, scan->rows, scan->columns};
    const tl_array input = tl_contiguous_array(NULL, TL_FLOAT32, TL_HOST, self->input->info.shape);
    const tl_array output = tl_contiguous_array(NULL, TL_FLOAT32, TL_HOST, self->output->shape);
    TL_TRY(tl_array_expect_shape(&input, self->job.forward ? volume : views, self->input->name, error));
    return tl_array_expect_shape(&output, self->job.forward ? views : volume, self->output->name, error);
}

static tl_status run(files *self, const tl_file_projection_options *theirs, tl_error *error)
{
    tl_projector_stage *job = &self->job;
    if (!job->setting.context || !job->scan || !job->grid || !self->input || !self->output)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "projecting a file needs a context, a scan, a grid, a reader and a writer");
    tl_file_projection_options options = tl_file_projection_defaults();
    job->projector = tl_projector_defaults();
    TL_TRY(tl_import_sized(&options, theirs, error));
    TL_TRY(tl_import_sized(&job->projector, options.projector, error));
    if (job->projector.maximum)
        return TL_FAIL(error, TL_ERROR_INPUT, "a maximum along each ray needs the whole volume in memory");
    TL_TRY(check_shapes(self, error));
    if (!(options.water >= 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "the attenuation of water is %g, but must be a positive number",
                       options.water);
    if (job->forward) self->water = tl_file_water(&self->input->info);
    if (self->water > 0 && options.water > 0) self->water = options.water;
    TL_TRY(tl_writer_guard_reader(self->output, self->input, error));
    job->writes_rows = tl_writer_takes_rows(self->output) && self->output->type == TL_FLOAT32;
    job->directions = options.directions;
    job->setting = tl_setting_of(job->setting.context, tl_count_devices(job->setting.context));
    job->setting.rows_decoded = tl_reader_decoded_rows(self->input);
    tl_report report;
    tl_status status = tl_plan_projector_stage(job, error);
    if (status == TL_OK)
        status = tl_run_projector_stage(
            job, (tl_feed){self, read_input}, &(tl_sink){self, .take = write_output},
            (tl_progress_span){options.progress, options.progress_user, 0, 1}, &report, error);
    if (status == TL_OK) tl_export_sized(options.report, &report);
    tl_rays_free(&job->rays);
    return status;
}

tl_status tl_project_file(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_reader *volume,
                          tl_writer *projections, const tl_file_projection_options *options, tl_error *error)
{
    return run(
        &(files){{{.context = context}, scan, grid, .forward = true}, .input = volume, .output = projections},
        options, error);
}

tl_status tl_backproject_file(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                              tl_reader *projections, tl_writer *volume,
                              const tl_file_projection_options *options, tl_error *error)
{
    return run(&(files){{{.context = context}, scan, grid, .forward = false},
                        .input = projections,
                        .output = volume},
               options, error);
}
