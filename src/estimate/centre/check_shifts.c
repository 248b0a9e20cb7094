/* Other programs' tables count from other corners, and some list what was already done to the images. */
#include "core/memory.h"
#include "estimate/centre/estimate.h"

#include <stdlib.h>

typedef struct reading {
    double factors[TL_SHIFT_NUMBERS];
    const char *words;
} reading;

static const reading READINGS[] = {
    {{0, 0, 0}, "without the shifts"},
    {{-1, -1, 1}, "with the shifts negated"},
    {{-1, 1, 1}, "with the shifts' columns negated"},
    {{1, -1, 1}, "with the shifts' rows negated"},
};

/* The motion stays as it is unless the search is confident. */
static tl_status try_reading(tl_centre_input input, const reading *other, double *shifts, double *motion,
                             tl_error *error)
{
    tl_scan_options options = input.scan->options;
    for (int64_t i = 0; i < options.views * TL_SHIFT_NUMBERS; i++)
        shifts[i] = options.shifts[i] * other->factors[i % TL_SHIFT_NUMBERS];
    options.vectors = NULL;
    options.shifts = shifts;
    tl_scan *scan = NULL;
    TL_TRY(tl_scan_create(&options, &scan, error));
    input.scan = scan;
    tl_centre_report report = tl_centre_report_defaults();
    tl_sense sense;
    tl_error cause;
    const tl_status status = tl_estimate_axis(&input, &report, &sense, &cause);
    tl_scan_free(scan);
    if (status == TL_OK && report.confidence > 0.5) *motion = report.motion;
    return status == TL_OK || status == TL_ERROR_INPUT ? TL_OK : TL_FAIL(error, status, "%s", cause.message);
}

tl_status tl_check_shifts(const tl_centre_input *input, double motion, tl_error *error)
{
    double *shifts = tl_allocate(input->scan->options.views * TL_SHIFT_NUMBERS, sizeof *shifts, error);
    tl_status status = shifts ? TL_OK : TL_ERROR_MEMORY;
    const reading *best = NULL;
    double least = motion / 3;
    for (size_t i = 0; i < TL_COUNT_OF(READINGS) && status == TL_OK; i++) {
        double left = INFINITY;
        status = try_reading(*input, &READINGS[i], shifts, &left, error);
        if (left < least) best = &READINGS[i];
        least = fmin(least, left);
    }
    free(shifts);
    if (status != TL_OK || !best) return status;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "the views agree only %s: change their table, or state axis_column (--axis-column) to keep it",
        best->words);
}
