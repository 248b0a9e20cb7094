#include "estimate/calibrate/result.h"

#include "core/numbers.h"
#include "io/scan/geometry.h"

static double range_of(const tl_scan_options *scan)
{
    return (scan->degrees[scan->views - 1] - scan->degrees[0]) * (double)scan->views /
           (double)(scan->views - 1);
}

static double settled(double stated, double found, double per_unit)
{
    return found == stated ? stated : round(found * per_unit) / per_unit + 0.0;
}

/* Angles that were even stay so to the bit, which lets a scan file state them by their range. */
static void settle_angles(const tl_trial *trial, double *degrees)
{
    const tl_scan_options *stated = &trial->stated->options;
    const double first = stated->degrees[0], old = range_of(stated),
                 stretch = trial->changes.common[TL_MODE_RANGE], sign = trial->reversed ? -1 : 1,
                 range = sign * round(old * (1 + stretch) * 1e3) / 1e3;
    bool is_even = true;
    for (int64_t view = 0; view < stated->views; view++)
        is_even &= fabs(stated->degrees[view] - tl_even_angle(first, old, stated->views, view)) < 1e-6;
    for (int64_t view = 0; view < stated->views; view++)
        degrees[view] = stretch == 0 && !trial->reversed ? stated->degrees[view]
                        : is_even                        ? tl_even_angle(first, range, stated->views, view)
                                  : first + sign * (1 + stretch) * (stated->degrees[view] - first);
}

static void report_values(const tl_scan_options *stated, const tl_scan_options *found, bool reversed,
                          tl_calibration *report)
{
    const double values[][2] = {
        [TL_FIND_AXIS] = {stated->axis_column, found->axis_column},
        [TL_FIND_ROLL] = {stated->roll_degrees, found->roll_degrees},
        [TL_FIND_SENSE] = {1, reversed ? -1 : 1},
        [TL_FIND_SLANT] = {stated->slant_degrees, found->slant_degrees},
        [TL_FIND_TILT] = {stated->axis_tilt_degrees, found->axis_tilt_degrees},
        [TL_FIND_RANGE] = {range_of(stated), range_of(found)},
        [TL_FIND_DISTANCE] = {stated->source_to_detector, found->source_to_detector},
    };
    for (size_t i = 0; i < TL_COUNT_OF(values); i++) {
        tl_finding *finding = &report->findings[i];
        finding->stated = values[i][0];
        finding->value = values[i][1];
        if (i == TL_FIND_RANGE || i == TL_FIND_DISTANCE)
            finding->error *= fabs(finding->value); /* from a share */
    }
}

tl_status tl_finish_trial(const tl_trial *trial, tl_scan **scan, tl_calibration *report, tl_error *error)
{
    const tl_scan_options *stated = &trial->stated->options;
    tl_scan *exact = NULL;
    TL_TRY(tl_scan_of_trial(trial, &exact, error));
    tl_scan_options options = exact->options;
    options.vectors = NULL;
    options.axis_column = settled(stated->axis_column, options.axis_column, 100);
    options.roll_degrees = settled(stated->roll_degrees, options.roll_degrees, 1000);
    options.slant_degrees = settled(stated->slant_degrees, options.slant_degrees, 1000);
    options.axis_tilt_degrees = settled(stated->axis_tilt_degrees, options.axis_tilt_degrees, 1000);
    const double farther = settled(1, exp(trial->changes.common[TL_MODE_DISTANCE]), 1000);
    options.source_to_axis = stated->source_to_axis * farther;
    options.source_to_detector = stated->source_to_detector * farther;
    settle_angles(trial, exact->degrees);
    for (int64_t i = 0; exact->shifts && i < stated->views * TL_SHIFT_NUMBERS; i++)
        exact->shifts[i] = settled(stated->shifts ? stated->shifts[i] : 0, exact->shifts[i], 1000);
    const tl_status status = tl_scan_create(&options, scan, error);
    if (status == TL_OK) report_values(stated, &options, trial->reversed, report);
    tl_scan_free(exact);
    return status;
}
