/* The public entry: checks the caller's arguments and settles what they leave open. */
#include "geometry/grid.h"
#include "geometry/orbit.h"
#include "reconstruct/fbp.h"

/* With two axes, flats or darks are one frame, unless the detector has a single row. */
static tl_status import_fields(const tl_context *context, const tl_scan *scan, const tl_array *theirs,
                               const char *name, tl_array *ours, tl_error *error)
{
    if (!theirs) return TL_OK;
    TL_TRY(tl_import_array(context, theirs, scan->options.rows == 1 ? 1 : 0, name, ours, error));
    return tl_array_expect_shape(ours, (int64_t[]){ours->shape[0], scan->options.rows, scan->options.columns},
                                 name, error);
}

static tl_status import_volume(const tl_context *context, const tl_grid *grid, const tl_array *theirs,
                               tl_array *ours, tl_error *error)
{
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(tl_import_array(context, theirs, 0, "the volume", ours, error));
    TL_TRY(tl_array_expect_shape(ours, (int64_t[]){grid->size[2], grid->size[1], grid->size[0]}, "the volume",
                                 error));
    if (ours->type != TL_FLOAT32)
        return TL_FAIL(error, TL_ERROR_INPUT, "the volume is %s, but must be float32",
                       tl_type_name(ours->type));
    if (ours->device != TL_HOST && !tl_array_is_contiguous(ours))
        return TL_FAIL(error, TL_ERROR_INPUT, "a volume on a GPU must be contiguous");
    return TL_OK;
}

static tl_status settle_options(tl_fbp_input *input, tl_error *error)
{
    tl_reconstruct_options *options = &input->options;
    if ((unsigned)options->padding > TL_PADDING_ZERO)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)options->padding);
    if ((unsigned)options->values > TL_VALUES_LINE_INTEGRALS)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no kind of values number %d", (int)options->values);
    if (!(options->air >= 0 && options->air <= FLT_MAX))
        return TL_FAIL(error, TL_ERROR_INPUT, "the air level is %g, but must be a positive number",
                       options->air);
    if (options->values == TL_VALUES_AUTO) {
        bool counts = options->flats || options->darks || options->air > 0 ||
                      tl_type_is_integer(input->projections.type);
        options->values = counts ? TL_VALUES_INTENSITIES : TL_VALUES_LINE_INTEGRALS;
    }
    return TL_OK;
}

static void transpose_frames(tl_array *frames)
{
    tl_array upright = *frames;
    for (int axis = 1; axis <= 2; axis++) {
        upright.shape[axis] = frames->shape[3 - axis];
        upright.strides[axis] = frames->strides[3 - axis];
    }
    *frames = upright;
}

tl_status tl_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         const tl_array *projections, const tl_array *volume,
                         const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a scan and a grid");
    const tl_scan_options *shape = &scan->options;
    if (shape->curved)
        return TL_FAIL(error, TL_ERROR_INPUT, "filtered back projection needs a flat detector");
    tl_fbp_input input = {.scan = scan, .grid = grid, .options = tl_reconstruct_defaults()};
    TL_TRY(tl_import_sized(&input.options, options, error));
    TL_TRY(tl_import_array(context, projections, 1, "the projections", &input.projections, error));
    TL_TRY(tl_array_expect_shape(&input.projections, (int64_t[]){shape->views, shape->rows, shape->columns},
                                 "the projections", error));
    TL_TRY(import_fields(context, scan, input.options.flats, "the flats", &input.flats, error));
    TL_TRY(import_fields(context, scan, input.options.darks, "the darks", &input.darks, error));
    TL_TRY(import_volume(context, grid, volume, &input.volume, error));
    TL_TRY(settle_options(&input, error));

    tl_scan *upright = NULL;
    if (tl_detector_is_sideways(scan)) {
        TL_TRY(tl_scan_transpose(scan, &upright, error));
        input.scan = upright;
        transpose_frames(&input.projections);
        transpose_frames(&input.flats);
        transpose_frames(&input.darks);
    }
    tl_report ours = tl_report_defaults();
    ours.values = input.options.values;
    tl_status status = tl_fbp(context, &input, &ours, error);
    if (status == TL_OK) tl_export_sized(report, &ours);
    tl_scan_free(upright);
    return status;
}
