/* The public entries: they check the arguments, choose the finest level, and report. */
#include "estimate/calibrate/calibrate.h"

#include "core/clock.h"
#include "estimate/calibrate/fit.h"
#include "estimate/calibrate/result.h"
#include "estimate/calibrate/support.h"
#include "io/inputs.h"
#include "io/scan/dataset.h"
#include "ops/correct/measurement.h"
#include "stream/reading.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FEWEST_COLUMNS = 24, FEWEST_VIEWS = 8, ALL = (1 << TL_QUANTITIES) - 1 };

const char *const tl_quantity_words[] = {"axis",  "roll",     "sense", "slant", "tilt",
                                         "range", "distance", "drift", "views", NULL};

const char *tl_quantity_name(tl_quantity quantity)
{
    return (unsigned)quantity < TL_QUANTITIES ? tl_quantity_words[quantity] : NULL;
}

static tl_status check_scan(const tl_scan_options *scan, tl_error *error)
{
    if (!scan->degrees)
        return TL_FAIL(error, TL_ERROR_INPUT, "the scan is made of vectors or matrices, and needs angles");
    if (scan->feed != 0) return TL_FAIL(error, TL_ERROR_INPUT, "the scan is a helix, and must be a circle");
    if (scan->columns < FEWEST_COLUMNS || scan->views < FEWEST_VIEWS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it takes %d views of %d columns, and the scan has %" PRId64 " of %" PRId64,
                       FEWEST_VIEWS, FEWEST_COLUMNS, scan->views, scan->columns);
    const tl_range range = tl_range_of(scan->degrees, scan->views);
    if (range.low == range.high) return TL_FAIL(error, TL_ERROR_INPUT, "all views have the same angle");
    if (scan->rows < TL_FEWEST_SPATIAL_ROWS && scan->axis_tilt_degrees != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "a tilted axis takes %d rows, and the scan has %" PRId64,
                       TL_FEWEST_SPATIAL_ROWS, scan->rows);
    return TL_OK;
}

static tl_corrections corrections_of_views(const tl_corrections *all)
{
    tl_corrections kept = tl_corrections_defaults();
    memcpy(kept.crop_columns, all->crop_columns, sizeof kept.crop_columns);
    memcpy(kept.crop_rows, all->crop_rows, sizeof kept.crop_rows);
    memcpy(kept.air_columns, all->air_columns, sizeof kept.air_columns);
    kept.zingers = all->zingers;
    kept.dead_pixels = all->dead_pixels;
    kept.hardening = all->hardening;
    kept.hardening_terms = all->hardening_terms;
    return kept;
}

/* The finest level whose projection is quick, or else much quicker than the whole scan's; if that fits. */
static tl_status plan_levels(tl_context *context, const tl_recording *recording, const tl_scan *cropped,
                             tl_frame_pyramid *pyramid, tl_error *error)
{
    enum {
        SETS_OF_FRAMES = TL_MODES + 7,
        VOLUMES = 8
    }; /* with the coarser levels, and the projector's own */
    const double quick_updates = 5e8, enough_binning = 5, step = 1.05;
    const int64_t views = cropped->options.views,
                  budget = tl_min(tl_context_host_budget(context), tl_context_device_budget(context));
    tl_trial stated = {.stated = recording->scan};
    TL_TRY(tl_changes_init(&stated.changes, views, error));
    tl_status status = TL_OK;
    for (int i = 0; status == TL_OK; i++) {
        const double binning = pow(step, i);
        tl_plan_frame_pyramid(recording, cropped, binning, pyramid);
        const tl_frame_level *finest = &pyramid->levels[pyramid->count - 1];
        const int64_t columns = finest->layouts[0].count, rows = finest->layouts[1].count;
        tl_scan *scan = NULL;
        status = tl_scan_of_level(finest, &stated, &scan, error);
        if (status != TL_OK) break;
        const tl_grid grid = tl_grid_around(scan);
        const int64_t ramp_length = tl_lies_sideways(&scan->options) ? rows : columns;
        tl_scan_free(scan);
        const double voxels = (double)grid.size[0] * (double)grid.size[1] * (double)grid.size[2],
                     bytes = sizeof(float) *
                             (SETS_OF_FRAMES * (double)(views * rows * columns) + VOLUMES * voxels);
        const bool is_last = columns <= FEWEST_COLUMNS,
                   is_quick = voxels * (double)views <= quick_updates || binning >= enough_binning || is_last;
        if (is_quick && bytes <= (double)budget && ramp_length <= TL_LONGEST_RAMP) break;
        if (is_last)
            status =
                TL_FAIL(error, TL_ERROR_MEMORY, "it needs %.0f MiB, and the budget (--memory) is %" PRId64,
                        ceil(bytes / (1 << 20)), budget >> 20);
    }
    free(stated.changes.shifts);
    return status;
}

static tl_status fit_recording(tl_context *context, tl_recording *recording,
                               const tl_calibrate_options *options, tl_scan **calibrated,
                               tl_calibration *report, tl_error *error)
{
    const double reading_share = 0.2;
    tl_corrections given = tl_corrections_defaults();
    TL_TRY(tl_import_sized(&given, options->corrections, error));
    recording->corrections = corrections_of_views(&given);
    tl_scan *cropped = NULL;
    TL_TRY(tl_prepare_scan(recording->scan, &recording->corrections, &cropped, NULL, error));
    tl_frame_pyramid pyramid = {0};
    tl_trial trial = {0};
    tl_progress_span progress = {options->progress, options->progress_user, 0, reading_share};
    tl_status status = check_scan(&cropped->options, error);
    if (status == TL_OK) status = plan_levels(context, recording, cropped, &pyramid, error);
    const int64_t reading_bytes =
        tl_min(tl_context_host_budget(context), tl_context_device_budget(context)) / 2;
    if (status == TL_OK)
        status = tl_fill_frame_pyramid(context, recording, cropped, reading_bytes, progress, &pyramid, error);
    progress = (tl_progress_span){options->progress, options->progress_user, reading_share, 1};
    if (status == TL_OK)
        status = tl_fit_geometry(context, &pyramid, recording->scan, options->find ? options->find : ALL,
                                 progress, &trial, report, error);
    if (status == TL_OK) status = tl_finish_trial(&trial, calibrated, report, error);
    if (status == TL_OK) {
        report->binning = pyramid.levels[pyramid.count - 1].layouts[0].size;
        tl_report_span(&progress, 1);
    }
    if (status == TL_OK && report->misfit > TL_POOREST_MISFIT)
        tl_context_warn(
            context,
            "the views still disagree by %.0f%% of their detail: they are noisy, or far from the stated scan",
            100 * report->misfit);
    free(trial.changes.shifts);
    tl_frame_pyramid_free(&pyramid);
    tl_scan_free(cropped);
    return status;
}

static tl_status import_options(const tl_calibrate_options *theirs, tl_calibrate_options *ours,
                                tl_error *error)
{
    *ours = tl_calibrate_defaults();
    TL_TRY(tl_import_sized(ours, theirs, error));
    if (ours->find < 0 || ours->find > ALL)
        return TL_FAIL(error, TL_ERROR_INPUT, "find is %d, which names no set of quantities", ours->find);
    return TL_OK;
}

static tl_status finish(tl_status status, double started, tl_calibration *ours, tl_calibration *theirs,
                        tl_error *error)
{
    ours->seconds = tl_now() - started;
    if (status == TL_OK) tl_export_sized(theirs, ours);
    return status == TL_CANCELLED ? status : tl_blame(error, status, "cannot calibrate");
}

tl_status tl_calibrate(tl_context *context, const tl_scan *scan, const tl_array *projections,
                       const tl_calibrate_options *options, tl_scan **calibrated, tl_calibration *report,
                       tl_error *error)
{
    if (!context || !scan || !calibrated)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a calibration needs a context, a scan and a place for the result");
    *calibrated = NULL;
    const double started = tl_now();
    tl_calibrate_options given;
    TL_TRY(import_options(options, &given, error));
    const tl_prepare_options levels = {.size = sizeof levels,
                                       .values = given.values,
                                       .flats = given.flats,
                                       .darks = given.darks,
                                       .air = given.air};
    tl_measurement measured;
    TL_TRY(
        tl_import_measurement(context, scan, tl_whole_window(scan), projections, &levels, &measured, error));
    TL_TRY(tl_settle_air(context, &measured, error));
    tl_recording recording = {.scan = scan,
                              .projections.array = measured.projections,
                              .flats.array = measured.flats,
                              .darks.array = measured.darks,
                              .values = measured.values,
                              .air = measured.air};
    tl_calibration ours = tl_calibration_defaults();
    tl_context_enter(context);
    const tl_status status = fit_recording(context, &recording, &given, calibrated, &ours, error);
    tl_context_leave(context);
    return finish(status, started, &ours, report, error);
}

static tl_status fit_files(tl_context *context, tl_dataset_info *data, const tl_calibrate_options *options,
                           tl_scan **calibrated, tl_calibration *report, tl_error *error)
{
    TL_TRY(tl_settle_dataset_levels(data, error));
    const bool has_levels = data->values == TL_VALUES_INTENSITIES;
    tl_recording recording = {.scan = data->scan,
                              .projections.reader = data->projections,
                              .flats.reader = has_levels ? data->flats : NULL,
                              .darks.reader = has_levels ? data->darks : NULL,
                              .values = data->values,
                              .air = data->air};
    tl_context_enter(context);
    const tl_status status = fit_recording(context, &recording, options, calibrated, report, error);
    tl_context_leave(context);
    return status;
}

tl_status tl_calibrate_files(tl_context *context, const tl_dataset_info *dataset,
                             const tl_calibrate_options *options, tl_scan **calibrated,
                             tl_calibration *report, tl_error *error)
{
    const double started = tl_now();
    tl_calibrate_options given;
    TL_TRY(import_options(options, &given, error));
    if (!dataset->projections)
        return TL_FAIL(error, TL_ERROR_INPUT, "a calibration needs a dataset with projections");
    tl_dataset_info data = *dataset;
    tl_ask_for_automatic(&given, data.auto_axis_column, data.auto_roll);
    tl_calibration ours = tl_calibration_defaults();
    tl_inputs inputs = {0};
    tl_status status = tl_watch_dataset(&inputs, &data, error);
    if (status == TL_OK) status = fit_files(context, &data, &given, calibrated, &ours, error);
    return finish(tl_end_watch(&inputs, status, error), started, &ours, report, error);
}

tl_status tl_dataset_calibrate(tl_context *context, tl_dataset *dataset, const tl_calibrate_options *options,
                               tl_calibration *report, tl_error *error)
{
    if (!context || !dataset)
        return TL_FAIL(error, TL_ERROR_INPUT, "a calibration needs a context and a dataset");
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &data);
    tl_calibration ours = tl_calibration_defaults();
    tl_scan *calibrated = NULL;
    const tl_status status = tl_calibrate_files(context, &data, options, &calibrated, &ours, error);
    if (status != TL_OK) tl_scan_free(calibrated);
    TL_TRY(status);
    TL_TRY(tl_dataset_take_scan(dataset, calibrated, error));
    dataset->auto_axis_column &= ours.findings[TL_FIND_AXIS].verdict == TL_FIT_UNDECIDED;
    dataset->auto_roll = false;
    dataset->is_calibrated = true;
    tl_export_sized(report, &ours);
    return TL_OK;
}
