/* A job that fits its geometry first. The caller's scan or dataset stays as it is. */
#include "backend/backend.h"
#include "estimate/calibrate/calibrate.h"
#include "io/scan/dataset.h"
#include "io/scan/geometry.h"
#include "job/job.h"

static tl_status calibrate(tl_job *job, const tl_dataset *dataset, tl_scan **calibrated, tl_error *error)
{
    const tl_dataset_options *asked = &job->settings.scan;
    tl_calibrate_options options = job->settings.calibration;
    options.corrections = &job->settings.corrections;
    options.progress = job->given.progress;
    options.progress_user = job->given.progress_user;
    if (asked->values != TL_VALUES_AUTO) job->data.values = asked->values;
    if (asked->air > 0) job->data.air = asked->air;
    if (dataset) {
        TL_TRY(tl_blame(
            error,
            tl_calibrate_files(job->context, &job->data, &options, calibrated, &job->calibration, error),
            dataset->settings.path));
        return tl_build_grid(&dataset->settings, *calibrated, &job->data.grid, error);
    }
    tl_ask_for_automatic(&options, asked->auto_axis_column, asked->auto_roll);
    options.values = asked->values;
    options.air = asked->air;
    options.flats = job->arrays[TL_JOB_FLATS];
    options.darks = job->arrays[TL_JOB_DARKS];
    return tl_calibrate(job->context, job->data.scan, job->given.projections, &options, calibrated,
                        &job->calibration, error);
}

tl_status tl_job_calibrate(tl_job *job, tl_error *error)
{
    const tl_volume_file_options *file = &job->settings.file;
    /* The outputs' other checks need the grid, but this one should not wait for the fit. */
    if (job->given.output && job->given.part == 0 && !file->resume)
        TL_TRY(tl_check_output(&job->inputs, job->given.output, NULL, file->overwrite, error));
    tl_scan *calibrated = NULL;
    const tl_status status =
        calibrate(job, job->given.dataset ? job->given.dataset : job->dataset, &calibrated, error);
    tl_scan_free(job->placed);
    job->placed = calibrated;
    TL_TRY(status);
    job->data.scan = calibrated;
    if ((job->data.auto_axis_column || job->settings.scan.auto_axis_column) &&
        job->calibration.findings[TL_FIND_AXIS].verdict == TL_FIT_UNDECIDED)
        return TL_FAIL(error, TL_ERROR_INPUT, "the projections cannot place the axis: state it with %s",
                       tl_job_spell(job, "axis_column").text);
    job->data.auto_axis_column = job->data.auto_roll = false;
    return TL_OK;
}
