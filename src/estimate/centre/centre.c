/* The public entries: they check the caller's arguments, and refuse scans that have no opposite rays. */
#include "core/clock.h"
#include "estimate/centre/estimate.h"
#include "io/scan/dataset.h"
#include "ops/correct/measurement.h"
#include "stream/reading.h"

#include <inttypes.h>

enum { FEWEST_COLUMNS = 16, FEWEST_ROLL_ROWS = 8, STEEPEST_ROLL_DEGREES = 15 };

static const char *fault_of_path(const tl_scan_options *scan)
{
    if (!scan->degrees) return "the scan is made of vectors, which place the detector themselves";
    if (scan->feed != 0) return "a helical scan measures no ray from both sides";
    if (scan->axis_tilt_degrees != 0) return "a scan with a tilted axis measures no ray from both sides";
    return NULL;
}

static tl_status check_scan(const tl_centre_input *input, tl_error *error)
{
    const tl_scan_options *scan = &input->scan->options;
    const char *fault = fault_of_path(scan);
    if (fault) return TL_FAIL(error, TL_ERROR_INPUT, "%s", fault);
    if (fabs(scan->roll_degrees) > STEEPEST_ROLL_DEGREES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the roll is %g degrees, and the search takes at most %d",
                       scan->roll_degrees, STEEPEST_ROLL_DEGREES);
    if (scan->columns < FEWEST_COLUMNS)
        return TL_FAIL(error, TL_ERROR_INPUT, "the search needs %d columns, and the detector has %" PRId64,
                       FEWEST_COLUMNS, scan->columns);
    if (input->find_roll && scan->rows < FEWEST_ROLL_ROWS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a roll shows only in %d rows or more, and the detector has %" PRId64,
                       FEWEST_ROLL_ROWS, scan->rows);
    return TL_OK;
}

static tl_status find(const tl_centre_input *input, tl_centre_report *report, tl_error *error)
{
    const double started = tl_now();
    tl_status status = check_scan(input, error);
    tl_context_enter(input->context);
    if (status == TL_OK) status = tl_estimate_axis(input, report, error);
    tl_context_leave(input->context);
    report->found_column = true;
    report->found_roll = input->find_roll;
    report->seconds = tl_now() - started;
    if (status == TL_OK && report->confidence < 0.5)
        tl_context_warn(
            input->context,
            "the axis was found with a confidence of only %.2f: check it with \"tomolith centre --sweep\"",
            report->confidence);
    return tl_blame(error, status,
                    input->find_roll ? "cannot find the axis and its roll" : "cannot find the axis");
}

tl_status tl_find_centre(tl_context *context, const tl_scan *scan, const tl_array *projections,
                         const tl_centre_options *options, tl_centre_report *report, tl_error *error)
{
    if (!context || !scan || !report)
        return TL_FAIL(error, TL_ERROR_INPUT, "a search for the axis needs a context, a scan and a report");
    tl_centre_options given = tl_centre_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    tl_prepare_options recorded = tl_prepare_defaults();
    recorded.values = given.values;
    recorded.flats = given.flats;
    recorded.darks = given.darks;
    tl_measurement measured;
    TL_TRY(tl_import_measurement(context, scan, tl_whole_window(scan), projections, &recorded, &measured,
                                 error));
    TL_TRY(tl_check_values(context, &measured, error));
    const tl_centre_input input = {
        .context = context,
        .scan = scan,
        .projections.array = measured.projections,
        .flats.array = measured.flats,
        .darks.array = measured.darks,
        .intensities = measured.values == TL_VALUES_INTENSITIES,
        .find_roll = given.find_roll,
    };
    tl_centre_report ours = tl_centre_report_defaults();
    TL_TRY(find(&input, &ours, error));
    tl_export_sized(report, &ours);
    return TL_OK;
}

static tl_status find_in_files(tl_context *context, tl_dataset_info *data, tl_centre_report *report,
                               tl_error *error)
{
    TL_TRY(tl_settle_dataset_values(data, error));
    const tl_centre_input input = {
        .context = context,
        .scan = data->scan,
        .projections.reader = data->projections,
        .flats.reader = data->flats,
        .darks.reader = data->darks,
        .intensities = data->values == TL_VALUES_INTENSITIES,
        .find_roll = data->auto_roll,
    };
    return find(&input, report, error);
}

tl_status tl_search_dataset(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                            tl_error *error)
{
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &data);
    data.auto_axis_column &= !dataset->search_failed;
    tl_centre_report ours = tl_centre_report_defaults();
    ours.roll_degrees = data.scan->options.roll_degrees;
    ours.confidence = 1;
    bool search = data.auto_axis_column || data.auto_roll;
    if (search) {
        tl_inputs inputs = {0};
        tl_status status = tl_watch_dataset(&inputs, &data, error);
        if (status == TL_OK) status = find_in_files(context, &data, &ours, error);
        TL_TRY(tl_end_watch(&inputs, status, error));
    }
    if (!data.auto_axis_column) {
        ours.axis_column = data.scan->options.axis_column;
        ours.axis_column_error = 0;
        ours.found_column = false;
    }
    if (search) TL_TRY(tl_dataset_place_axis(dataset, ours.axis_column, ours.roll_degrees, error));
    tl_export_sized(report, &ours);
    return TL_OK;
}
