#include "ops/correct/measurement.h"

#include "geometry/scan.h"
#include "ops/correct/air.h"
#include "ops/correct/frames.h"
#include "ops/correct/polarity.h"

#include <stdlib.h>

tl_scan_window tl_whole_window(const tl_scan *scan)
{
    return (tl_scan_window){.views = scan->options.views, .rows = scan->options.rows};
}

/* With two axes, flats or darks are one frame, unless the projections have a single row. */
static tl_status import_fields(const tl_context *context, const int64_t shape[3], const tl_array *theirs,
                               const char *name, tl_array *ours, tl_error *error)
{
    if (!theirs) return TL_OK;
    TL_TRY(tl_import_array(context, theirs, shape[1] == 1 ? 1 : 0, name, ours, error));
    return tl_array_expect_shape(ours, (int64_t[]){ours->shape[0], shape[1], shape[2]}, name, error);
}

tl_values tl_decide_values(tl_values values, bool has_levels, tl_type type)
{
    if (values != TL_VALUES_AUTO) return values;
    return has_levels || tl_type_is_integer(type) ? TL_VALUES_INTENSITIES : TL_VALUES_LINE_INTEGRALS;
}

tl_status tl_check_levels(tl_values values, double air, tl_error *error)
{
    if ((unsigned)values > TL_VALUES_LINE_INTEGRALS)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no kind of values number %d", (int)values);
    if (air >= 0 && air <= FLT_MAX) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the air level is %g, but must be a positive number", air);
}

tl_status tl_import_measurement(const tl_context *context, const tl_scan *scan, tl_scan_window window,
                                const tl_array *projections, const tl_prepare_options *options,
                                tl_measurement *measured, tl_error *error)
{
    *measured =
        (tl_measurement){.first_view = window.first_view, .first_row = window.first_row, .air = options->air};
    const int64_t shape[3] = {window.views, window.rows, scan->options.columns};
    TL_TRY(tl_import_array(context, projections, 1, "the projections", &measured->projections, error));
    TL_TRY(tl_array_expect_shape(&measured->projections, shape, "the projections", error));
    TL_TRY(import_fields(context, shape, options->flats, "the flats", &measured->flats, error));
    TL_TRY(import_fields(context, shape, options->darks, "the darks", &measured->darks, error));
    TL_TRY(tl_check_levels(options->values, options->air, error));
    measured->values = tl_decide_values(options->values, options->flats || options->darks || options->air > 0,
                                        measured->projections.type);
    if (options->values == TL_VALUES_AUTO && measured->values == TL_VALUES_LINE_INTEGRALS)
        measured->unchecked = scan;
    return TL_OK;
}

tl_status tl_check_values(tl_context *context, const tl_measurement *measured, tl_error *error)
{
    if (!measured->unchecked) return TL_OK;
    int64_t steps[3];
    tl_polarity_steps(measured->unchecked, measured->projections.shape, steps);
    tl_array sample;
    tl_status status = tl_sample_frames(context, &measured->projections, steps, &sample, error);
    if (status == TL_OK) status = tl_expect_line_integrals(measured->unchecked, &sample, error);
    free(sample.data);
    return status;
}

tl_status tl_settle_air(tl_context *context, tl_measurement *measured, tl_error *error)
{
    TL_TRY(tl_check_values(context, measured, error));
    bool needed = measured->values == TL_VALUES_INTENSITIES && !measured->flats.data;
    if (!needed) measured->air = 0;
    if (!needed || measured->air > 0) return TL_OK;
    int64_t steps[3];
    tl_air_steps(measured->projections.shape, steps);
    tl_array sample;
    tl_status status = tl_sample_frames(context, &measured->projections, steps, &sample, error);
    if (status == TL_OK) status = tl_find_air(&sample, &measured->air, error);
    free(sample.data);
    return status;
}

tl_status tl_import_result(const tl_context *context, const tl_array *theirs, int new_axis,
                           const int64_t shape[3], const char *name, tl_array *ours, tl_error *error)
{
    TL_TRY(tl_import_array(context, theirs, new_axis, name, ours, error));
    TL_TRY(tl_array_expect_shape(ours, shape, name, error));
    if (ours->type != TL_FLOAT32)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is %s, but must be float32", name,
                       tl_type_name(ours->type));
    if (ours->device != TL_HOST && !tl_array_is_contiguous(ours))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is on a GPU, so it must be contiguous", name);
    return TL_OK;
}

void tl_slice_measurement(tl_measurement *measured, int axis, int64_t first, int64_t count)
{
    measured->projections = tl_array_slice(&measured->projections, axis, first, count);
    if (measured->flats.data) measured->flats = tl_array_slice(&measured->flats, axis, first, count);
    if (measured->darks.data) measured->darks = tl_array_slice(&measured->darks, axis, first, count);
    if (axis == 1) measured->first_row += first;
}

tl_array tl_transposed_frames(const tl_array *frames)
{
    tl_array swapped = *frames;
    for (int axis = 1; axis <= 2; axis++) {
        swapped.shape[axis] = frames->shape[3 - axis];
        swapped.strides[axis] = frames->strides[3 - axis];
    }
    return swapped;
}
