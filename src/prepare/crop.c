#include "prepare/crop.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

static tl_status settle_range(int64_t range[2], int64_t count, const char *name, tl_error *error)
{
    if (range[1] == 0) range[1] = count;
    if (range[0] >= 0 && range[0] < range[1] && range[1] <= count) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the crop keeps %s %" PRId64 ":%" PRId64 ", but the detector's are 0:%" PRId64, name,
                   range[0], range[1], count);
}

tl_status tl_settle_crop(const tl_scan *scan, tl_corrections *settings, int64_t bin[2], tl_error *error)
{
    int64_t *ranges[] = {settings->crop_columns, settings->crop_rows};
    TL_TRY(settle_range(ranges[0], scan->options.columns, "columns", error));
    TL_TRY(settle_range(ranges[1], scan->options.rows, "rows", error));
    int64_t longest = tl_max(ranges[0][1] - ranges[0][0], ranges[1][1] - ranges[1][0]);
    if (settings->bin < 1 || settings->bin > longest)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the bin is %" PRId64 " pixels, but must be from 1 to the detector's %" PRId64,
                       settings->bin, longest);
    for (int axis = 0; axis < 2; axis++) {
        int64_t count = ranges[axis][1] - ranges[axis][0];
        bin[axis] = tl_min(settings->bin, count);
        ranges[axis][1] -= count % bin[axis];
    }
    return TL_OK;
}

bool tl_keeps_detector(const tl_scan *scan, const tl_corrections *settings)
{
    return settings->bin == 1 &&
           settings->crop_columns[1] - settings->crop_columns[0] == scan->options.columns &&
           settings->crop_rows[1] - settings->crop_rows[0] == scan->options.rows;
}

static tl_view cropped_view(const tl_scan *scan, int64_t index, const tl_corrections *settings,
                            const int64_t bin[2])
{
    double column = (double)(settings->crop_columns[0] + settings->crop_columns[1] - 1) / 2,
           row = (double)(settings->crop_rows[0] + settings->crop_rows[1] - 1) / 2;
    tl_view view = scan->views[index];
    tl_ray ray = tl_scan_ray(scan, index, column, row);
    tl_arc_shape arc = tl_detector_arc(scan, index);
    double turn = arc.bend * (column - (double)(scan->options.columns - 1) / 2);
    view.centre = tl_moved(ray.origin, tl_scan_is_cone(scan) ? 1 : 0, ray.direction);
    view.column_step =
        tl_scaled(tl_moved(tl_scaled(view.column_step, cos(turn)), sin(turn), arc.inward), (double)bin[0]);
    view.row_step = tl_scaled(view.row_step, (double)bin[1]);
    return view;
}

static double binned_place(double place, int64_t first, int64_t bin)
{
    return place == TL_UNSET ? place : (place - (double)first - (double)(bin - 1) / 2) / (double)bin;
}

tl_status tl_crop_scan(const tl_scan *scan, const tl_corrections *settings, const int64_t bin[2],
                       tl_scan **cropped, tl_error *error)
{
    tl_scan_options options = scan->options;
    options.columns = (settings->crop_columns[1] - settings->crop_columns[0]) / bin[0];
    options.rows = (settings->crop_rows[1] - settings->crop_rows[0]) / bin[1];
    options.axis_column = binned_place(options.axis_column, settings->crop_columns[0], bin[0]);
    options.central_row = binned_place(options.central_row, settings->crop_rows[0], bin[1]);
    for (int axis = 0; axis < 2; axis++) options.pixel[axis] *= (double)bin[axis];
    options.vectors = NULL;
    if (options.degrees) return tl_scan_create(&options, cropped, error);

    tl_view *views = tl_allocate(options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options.views; view++)
        views[view] = cropped_view(scan, view, settings, bin);
    options.vectors = (const double *)views;
    tl_status status = tl_scan_create(&options, cropped, error);
    free(views);
    return status;
}
