#include "geometry/binning.h"

#include "core/memory.h"
#include "geometry/detector.h"

#include <stdlib.h>

static double middle_of(tl_pixel_layout layout)
{
    return layout.first + layout.size * (double)(layout.count - 1) / 2;
}

static tl_view binned_view(const tl_scan *scan, int64_t index, const tl_pixel_layout layouts[2])
{
    const double column = middle_of(layouts[0]);
    const tl_arc_shape arc = tl_detector_arc(scan, index);
    const double turn = arc.bend * (column - (double)(scan->options.columns - 1) / 2);
    tl_view view = scan->views[index];
    view.centre = tl_pixel_point(scan, index, column, middle_of(layouts[1]));
    view.column_step =
        tl_scaled(tl_moved(tl_scaled(view.column_step, cos(turn)), sin(turn), arc.inward), layouts[0].size);
    view.row_step = tl_scaled(view.row_step, layouts[1].size);
    return view;
}

static double binned_place(double place, tl_pixel_layout layout)
{
    return place == TL_UNSET ? place : (place - layout.first) / layout.size;
}

static tl_status create_with_shifts(tl_scan_options options, const tl_pixel_layout layouts[2],
                                    tl_scan **binned, tl_error *error)
{
    const double sizes[TL_SHIFT_NUMBERS] = {layouts[0].size, layouts[1].size, 1};
    double *shifts = tl_allocate(options.views, sizeof sizes, error);
    if (!shifts) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < options.views * TL_SHIFT_NUMBERS; i++)
        shifts[i] = options.shifts[i] / sizes[i % TL_SHIFT_NUMBERS];
    options.shifts = shifts;
    const tl_status status = tl_scan_create(&options, binned, error);
    free(shifts);
    return status;
}

tl_status tl_scan_with_pixels(const tl_scan *scan, const tl_pixel_layout *layouts, tl_scan **binned,
                              tl_error *error)
{
    tl_scan_options options = scan->options;
    options.columns = layouts[0].count;
    options.rows = layouts[1].count;
    options.axis_column = binned_place(options.axis_column, layouts[0]);
    options.central_row = binned_place(options.central_row, layouts[1]);
    for (int axis = 0; axis < 2; axis++) options.pixel[axis] *= layouts[axis].size;
    options.vectors = NULL;
    if (options.shifts) return create_with_shifts(options, layouts, binned, error);
    if (options.degrees) return tl_scan_create(&options, binned, error);

    tl_view *views = tl_allocate(options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options.views; view++) views[view] = binned_view(scan, view, layouts);
    options.vectors = (const double *)views;
    tl_status status = tl_scan_create(&options, binned, error);
    free(views);
    return status;
}
