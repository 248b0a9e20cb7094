/* The public entries: they check the caller's arguments, and refuse scans that have no opposite rays. */
#include "core/clock.h"
#include "estimate/centre/estimate.h"
#include "io/scan/dataset.h"
#include "io/scan/geometry.h"
#include "ops/correct/measurement.h"
#include "stream/reading.h"

#include <inttypes.h>

enum { FEWEST_COLUMNS = 16, STEEPEST_ROLL_DEGREES = 15 };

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
    if (input->find_roll && scan->rows < TL_FEWEST_RISING_ROWS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a roll shows only in %d rows or more, and the detector has %" PRId64,
                       TL_FEWEST_RISING_ROWS, scan->rows);
    return TL_OK;
}

typedef struct search {
    tl_centre_input input;
    const tl_settings *settings; /* or NULL, for arrays */
    bool is_contradicted;
} search;

static tl_status refuse_sense(const tl_settings *settings, tl_error *error)
{
    tl_error edit;
    if (settings && tl_has(settings, TL_KEY_RANGE)) {
        const tl_number_text range = tl_exact_number(-tl_setting_or(settings, TL_KEY_RANGE, 0, 0));
        tl_set_message(&edit, "give range = %s under [angles] (--range %s)", range.text, range.text);
    } else {
        tl_set_message(&edit, "negate the angles%s",
                       settings ? ", or list their negatives under [angles]" : "");
    }
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the sample turns the other way, as opposite views match far better so: %s; or if the "
                   "pictures are mirrored, reverse their columns%s",
                   edit.message, settings ? " with flip_columns" : "");
}

/* `motion` is infinite if no axis was found. */
static tl_status check_statements(const search *self, double motion, tl_sense sense, tl_error *error)
{
    if (sense == TL_SENSE_WRONG && !self->input.assumes_sense) return refuse_sense(self->settings, error);
    if (!self->input.scan->shifts || motion < TL_HARMFUL_MOTION) return TL_OK;
    tl_context_enter(self->input.context);
    const tl_status status = tl_check_shifts(&self->input, motion, error);
    tl_context_leave(self->input.context);
    return status;
}

static void warn_of_doubt(tl_context *context, const tl_centre_report *report, bool doubts_sense)
{
    if (report->confidence >= 0.5) return;
    tl_error cause = {""};
    if (doubts_sense)
        tl_set_message(&cause, ", as opposite views match better if the sample turns the other way");
    else if (report->motion > TL_HARMFUL_MOTION / 2)
        tl_set_message(&cause, ", as views lie about %.2g pixels apart, so the sample may have moved",
                       report->motion);
    tl_context_warn(
        context,
        "the axis was found with a confidence of only %.2f%s: check it with \"tomolith centre --sweep\"",
        report->confidence, cause.message);
}

static tl_status find(search *self, tl_centre_report *report, tl_error *error)
{
    const tl_centre_input *input = &self->input;
    const double started = tl_now();
    const char *subject = input->find_roll ? "cannot find the axis and its roll" : "cannot find the axis";
    TL_TRY(tl_blame(error, check_scan(input, error), subject));
    tl_sense sense;
    tl_context_enter(input->context);
    const tl_status found = tl_blame(error, tl_estimate_axis(input, report, &sense, error), subject);
    tl_context_leave(input->context);
    if (found != TL_OK && found != TL_ERROR_INPUT) return found;
    const tl_status status = check_statements(self, found == TL_OK ? report->motion : INFINITY, sense, error);
    self->is_contradicted = status == TL_ERROR_INPUT;
    TL_TRY(status == TL_OK ? found : status);
    if (sense >= TL_SENSE_WORSE && input->assumes_sense)
        report->range_degrees = -tl_even_range(self->settings);
    report->found_column = true;
    report->found_roll = input->find_roll;
    report->seconds = tl_now() - started;
    warn_of_doubt(input->context, report, sense == TL_SENSE_WORSE && !input->assumes_sense);
    return TL_OK;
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
    TL_TRY(find(&(search){.input = input}, &ours, error));
    tl_export_sized(report, &ours);
    return TL_OK;
}

static tl_status find_in_files(tl_context *context, const tl_dataset *dataset, tl_dataset_info *data,
                               tl_centre_report *report, bool *is_contradicted, tl_error *error)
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
        .assumes_sense = tl_assumes_sense(&dataset->settings, &dataset->data),
    };
    search self = {input, &dataset->settings, false};
    const tl_status status = find(&self, report, error);
    *is_contradicted = self.is_contradicted;
    return status;
}

tl_status tl_search_dataset(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                            bool *is_contradicted, tl_error *error)
{
    *is_contradicted = false;
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &data);
    data.auto_axis_column &= !dataset->search_failed;
    tl_centre_report ours = tl_centre_report_defaults();
    ours.roll_degrees = data.scan->options.roll_degrees;
    ours.confidence = 1;
    const bool searches = data.auto_axis_column || data.auto_roll;
    if (searches) {
        tl_inputs inputs = {0};
        tl_status status = tl_watch_dataset(&inputs, &data, error);
        if (status == TL_OK) status = find_in_files(context, dataset, &data, &ours, is_contradicted, error);
        TL_TRY(tl_end_watch(&inputs, status, error));
    }
    if (!data.auto_axis_column) {
        ours.axis_column = data.scan->options.axis_column;
        ours.axis_column_error = 0;
        ours.found_column = false;
    }
    if (ours.range_degrees != 0) TL_TRY(tl_dataset_reverse(dataset, error));
    if (searches) TL_TRY(tl_dataset_place_axis(dataset, ours.axis_column, ours.roll_degrees, error));
    tl_export_sized(report, &ours);
    return TL_OK;
}
