#include "job/volume_file.h"

#include "core/clock.h"
#include "core/range.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/preview/upright.h"
#include "ops/correct/measurement.h"
#include <tomolith/radiograph.h>

#include <stdlib.h>

static bool has_window(const tl_volume_file *file)
{
    return file->options.type == TL_UINT8 || file->options.type == TL_UINT16;
}

tl_status tl_volume_file_init(tl_volume_file *file, const tl_context *context,
                              const tl_volume_file_options *options, tl_error *error)
{
    const tl_volume_file_options *ours = &file->options;
    file->options = tl_volume_file_defaults();
    TL_TRY(tl_import_sized(&file->options, options, error));
    if (!context || !file->path || !*file->path)
        return TL_FAIL(error, TL_ERROR_INPUT, "a volume's file needs a context and a name");
    if (!(ours->water >= 0 && isfinite(ours->water)))
        return TL_FAIL(error, TL_ERROR_INPUT, "the attenuation of water is %g, but must be a positive number",
                       ours->water);
    if (tl_type_size(ours->type) && tl_type_is_integer(ours->type) && !has_window(file) && ours->water == 0)
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s would round attenuation away: give water, for Hounsfield units, or use uint8 or uint16",
            tl_type_name(ours->type));
    bool states_low = ours->window[0] != TL_UNSET, states_high = ours->window[1] != TL_UNSET;
    if ((states_low || states_high) && !has_window(file))
        return TL_FAIL(error, TL_ERROR_INPUT, "a window needs the type uint8 or uint16");
    if (!isfinite(ours->window[0]) || !isfinite(ours->window[1]) ||
        (states_low && states_high && ours->window[0] >= ours->window[1]))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a window's ends must be finite, and the first below the second");
    TL_TRY(tl_merge_inputs(&file->inputs, ours->inputs, error));
    TL_TRY(tl_inputs_check_output(&file->inputs, file->path, error));
    TL_TRY(tl_inputs_check_output(&file->inputs, ours->preview, error));
    file->placement = tl_placement_of_grid(&file->grid);
    if (ours->frame) file->placement = tl_affine_after(ours->frame, &file->placement);
    return tl_pool_create(tl_pool_size(context->pool), &file->pool, error);
}

void tl_volume_file_free(tl_volume_file *file)
{
    tl_writer_free(file->writer);
    tl_clear_inputs(&file->inputs);
    tl_pool_free(file->pool);
    free(file->greys.memory);
}

static bool lacks_window(const tl_volume_file *file)
{
    return has_window(file) && (file->options.window[0] == TL_UNSET || file->options.window[1] == TL_UNSET);
}

bool tl_needs_whole_range(const tl_volume_file *file)
{
    return file->options.type == TL_UINT16 && lacks_window(file);
}

tl_status tl_settle_window_on_range(tl_volume_file *file, const tl_value_range *range, tl_error *error)
{
    const bool is_empty = range->lowest > range->highest;
    float ends[2] = {is_empty ? 0 : (float)range->lowest, is_empty ? 0 : (float)range->highest};
    const tl_array both = tl_host_array(ends, TL_FLOAT32, 1, 1, 2);
    TL_TRY(tl_convert_to_file_units(file, &both, error));
    return tl_find_window(&both, 0, file->options.window, error);
}

bool tl_choose_window_sample(const tl_volume_file *file, tl_window_sample *sample)
{
    static const int64_t most[] = {512, 512, 16};
    const tl_grid *grid = &file->grid;
    for (int axis = 0; axis < 3; axis++) {
        int64_t step = sample->step[axis] = tl_ceil_div(grid->size[axis], most[axis]),
                count = grid->size[axis] / step;
        int64_t reach = (count - 1) * step;
        sample->first[axis] = (grid->size[axis] - 1 - reach) / 2;
        sample->grid.size[axis] = count;
        sample->grid.voxel[axis] = grid->voxel[axis] * (double)step;
        sample->grid.centre[axis] =
            tl_grid_position(grid, axis, (double)sample->first[axis] + (double)reach / 2);
    }
    return lacks_window(file);
}

tl_status tl_find_usual_window(const tl_array *values, tl_type type, double window[2], tl_error *error)
{
    const double clipped_share = 1e-4;
    tl_value_range range = tl_value_range_empty();
    if (type == TL_UINT16) TL_TRY(tl_widen_range(values, &range, error));
    if (range.lowest > range.highest) return tl_find_window(values, clipped_share, window, error);
    const tl_array ends = tl_host_array((double[]){range.lowest, range.highest}, TL_FLOAT64, 1, 1, 2);
    return tl_find_window(&ends, 0, window, error);
}

void tl_report_window(const tl_volume_file *file, tl_report *report)
{
    if (has_window(file)) memcpy(report->window, file->options.window, sizeof report->window);
}

tl_status tl_volume_file_recipe(const tl_volume_file *file, tl_report *report, const char **recipe,
                                tl_error *error)
{
    tl_report_window(file, report);
    *recipe = file->options.recipe ? file->options.recipe(file->options.user, report) : "";
    return *recipe ? TL_OK : TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory for the recipe");
}

tl_writer_options tl_volume_writer_options(const tl_volume_file *file, const char *recipe)
{
    const double *window = file->options.window;
    tl_writer_options options = tl_writer_defaults();
    options.grid = &file->grid;
    if (file->options.frame) options.placement = &file->placement;
    options.overwrite = file->options.overwrite;
    options.recipe = recipe;
    options.threads = tl_pool_size(file->pool);
    options.values.unit = file->options.water > 0 ? TL_UNIT_HOUNSFIELD : "1/mm";
    if (has_window(file)) {
        options.values.slope =
            (window[1] - window[0]) / (file->options.type == TL_UINT8 ? UINT8_MAX : UINT16_MAX);
        options.values.offset = window[0];
    }
    return options;
}

tl_status tl_convert_to_file_units(const tl_volume_file *file, const tl_array *slices, tl_error *error)
{
    if (file->options.water == 0) return TL_OK;
    /* The job's own context is busy on another thread. */
    return tl_convert_values(&(tl_context){.pool = file->pool}, TL_ATTENUATION_TO_HOUNSFIELD,
                             file->options.water, slices, error);
}

typedef struct greying {
    const tl_array *values, *greys;
    double window[2];
} greying;

static void grey_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    greying *job = argument;
    tl_array values = tl_array_slice(job->values, 1, row, 1), greys = tl_array_slice(job->greys, 1, row, 1);
    tl_convert_to_greys(&values, job->window, &greys, NULL); /* its arguments are checked */
}

tl_status tl_stored_slices(tl_volume_file *file, const tl_array *slices, tl_array *stored, tl_error *error)
{
    *stored = *slices;
    if (!has_window(file)) return TL_OK;
    stored->type = file->options.type;
    TL_TRY(tl_buffer_hold(NULL, TL_HOST, &file->greys, stored, error));
    greying job = {slices, stored, {file->options.window[0], file->options.window[1]}};
    tl_pool_run(file->pool, slices->shape[1], grey_row, &job);
    return TL_OK;
}

tl_status tl_write_volume_preview(const tl_volume_file *file, const tl_array planes[3], tl_error *error)
{
    tl_preview_options options = tl_preview_defaults();
    options.grid = &file->grid;
    if (file->options.frame) options.placement = &file->placement;
    options.overwrite = file->options.overwrite;
    tl_error cause;
    if (tl_write_preview_of_planes(file->options.preview, planes, planes, &options, &cause) == TL_OK)
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_OUTPUT, "%s is complete, but its preview failed: %s", file->path,
                   cause.message);
}

static tl_status write_whole(tl_volume_file *file, const tl_array *volume, tl_report *report, tl_error *error)
{
    if (tl_needs_whole_range(file)) {
        tl_value_range range = tl_value_range_empty();
        tl_add_to_range(file->pool, volume, &range);
        TL_TRY(tl_settle_window_on_range(file, &range, error));
    }
    TL_TRY(tl_convert_to_file_units(file, volume, error));
    tl_window_sample chosen;
    if (tl_choose_window_sample(file, &chosen)) {
        tl_array sample = *volume;
        for (int axis = 0; axis < 3; axis++) {
            sample = tl_array_slice(&sample, 2 - axis, chosen.first[axis], chosen.grid.size[axis]);
            sample.strides[2 - axis] *= chosen.step[axis];
        }
        TL_TRY(tl_find_usual_window(&sample, file->options.type, file->options.window, error));
    }
    const char *recipe = NULL;
    TL_TRY(tl_volume_file_recipe(file, report, &recipe, error));
    tl_writer_options options = tl_volume_writer_options(file, recipe);
    TL_TRY(tl_writer_open(file->path, file->options.type, volume->shape, &options, &file->writer, error));
    int64_t step = tl_slices_in_a_piece(&file->grid);
    for (int64_t first = 0; first < volume->shape[0]; first += step) {
        tl_array slices = tl_array_slice(volume, 0, first, tl_min(step, volume->shape[0] - first)), stored;
        TL_TRY(tl_stored_slices(file, &slices, &stored, error));
        TL_TRY(tl_writer_append(file->writer, &stored, error));
    }
    TL_TRY(tl_inputs_check_unchanged(&file->inputs, error));
    TL_TRY(tl_writer_finish(file->writer, error));
    return file->options.preview
               ? tl_write_volume_preview(file, (tl_array[]){*volume, *volume, *volume}, error)
               : TL_OK;
}

tl_status tl_write_volume(tl_context *context, const char *path, const tl_array *volume, const tl_grid *grid,
                          const tl_volume_file_options *file, tl_report *report, tl_error *error)
{
    if (!grid || (volume && volume->device != TL_HOST))
        return TL_FAIL(error, TL_ERROR_INPUT, "a volume's file needs a grid, and a volume in host memory");
    double started = tl_now();
    tl_volume_file self = {.path = path, .grid = *grid};
    tl_report ours = tl_report_defaults();
    tl_array whole;
    tl_status status = tl_volume_file_init(&self, context, file, error);
    if (status == TL_OK) status = tl_import_sized(&ours, report, error);
    if (status == TL_OK) status = tl_check_grid(grid, error);
    if (status == TL_OK)
        status =
            tl_import_result(context, volume, 0, (int64_t[]){grid->size[2], grid->size[1], grid->size[0]},
                             "the volume", &whole, error);
    if (status == TL_OK) status = write_whole(&self, &whole, &ours, error);
    ours.write_seconds = tl_now() - started;
    if (status == TL_OK) tl_export_sized(report, &ours);
    tl_volume_file_free(&self);
    return status;
}
