/* When the centre of rotation is searched for, and what happens if it cannot be found. */
#include "backend/backend.h"
#include "estimate/centre/estimate.h"
#include "geometry/scan.h"
#include "io/scan/dataset.h"
#include "job/job.h"

/* Where the search is only a format's default, a picture and a warning help more than a refusal. */
tl_status tl_dataset_find_centre(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                                 tl_error *error)
{
    if (!context || !dataset)
        return TL_FAIL(error, TL_ERROR_INPUT, "a search for the axis needs a context and a dataset");
    bool is_contradicted = false;
    const char *path = dataset->settings.path;
    tl_error cause;
    tl_status status = tl_search_dataset(context, dataset, report, &is_contradicted, &cause);
    if (status == TL_ERROR_INPUT && !dataset->asks_for_search && !is_contradicted && dataset->auto_roll) {
        tl_context_warn(context, "%s: %s; the roll stays 0, unless roll (--roll) states it", path,
                        cause.message);
        dataset->auto_roll = false;
        status = tl_search_dataset(context, dataset, report, &is_contradicted, &cause);
    }
    if (status == TL_ERROR_INPUT && !dataset->asks_for_search && !is_contradicted) {
        tl_context_warn(context,
                        "%s: %s; the axis stays in the middle, unless axis_column (--axis-column) places it",
                        path, cause.message);
        dataset->search_failed = true;
        status = tl_search_dataset(context, dataset, report, &is_contradicted,
                                   &cause); /* which now reports the scan's own */
    }
    return status == TL_OK ? TL_OK : TL_FAIL(error, status, "%s", cause.message);
}

static tl_status move_axis(tl_job *job, double axis_column, double roll_degrees, tl_error *error)
{
    if (axis_column == TL_UNSET && roll_degrees == TL_UNSET) return TL_OK;
    tl_scan *moved = NULL;
    TL_TRY(tl_scan_with_axis(job->data.scan, axis_column, roll_degrees, &moved, error));
    tl_scan_free(job->placed);
    job->data.scan = job->placed = moved;
    return TL_OK;
}

static tl_status place_axis_of_arrays(tl_job *job, tl_error *error)
{
    const tl_dataset_options *asked = &job->settings.scan;
    TL_TRY(move_axis(job, asked->axis_column, asked->roll_degrees, error));
    if (job->settings.calibrates) return tl_job_calibrate(job, error);
    if (!asked->auto_axis_column && !asked->auto_roll) return TL_OK;
    const tl_centre_options search = {sizeof search, asked->values, asked->auto_roll,
                                      job->arrays[TL_JOB_FLATS], job->arrays[TL_JOB_DARKS]};
    tl_centre_report *found = &job->centre;
    TL_TRY(tl_find_centre(job->context, job->data.scan, job->given.projections, &search, found, error));
    found->found_column = asked->auto_axis_column;
    return move_axis(job, found->found_column ? found->axis_column : TL_UNSET,
                     found->found_roll ? found->roll_degrees : TL_UNSET, error);
}

tl_status tl_job_place_axis(tl_job *job, tl_error *error)
{
    tl_dataset *dataset = job->given.dataset ? job->given.dataset : job->dataset;
    if (dataset && job->settings.calibrates) {
        TL_TRY(tl_job_calibrate(job, error));
    } else if (dataset) {
        TL_TRY(tl_blame(error, tl_dataset_find_centre(job->context, dataset, &job->centre, error),
                        dataset->settings.path));
        tl_dataset_describe(dataset, &job->data);
    } else {
        TL_TRY(place_axis_of_arrays(job, error));
    }
    if (job->settings.scan.values != TL_VALUES_AUTO) job->data.values = job->settings.scan.values;
    if (job->settings.scan.air > 0) job->data.air = job->settings.scan.air;
    return TL_OK;
}
