#include "estimate/calibrate/trial.h"

#include "core/cholesky.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "estimate/calibrate/support.h"
#include "geometry/detector.h"

#include <stdlib.h>

void tl_drift_terms(int64_t view, int64_t views, double terms[TL_DRIFT_TERMS])
{
    enum { VIEWS_FOR_A_TERM = 4 };
    const double time = (double)(2 * view + 1) / (double)views - 1;
    terms[0] = 1;
    terms[1] = time;
    for (int n = 2; n < TL_DRIFT_TERMS; n++)
        terms[n] = n > views / VIEWS_FOR_A_TERM
                       ? 0
                       : ((2 * n - 1) * time * terms[n - 1] - (n - 1) * terms[n - 2]) / n;
}

tl_status tl_changes_init(tl_changes *changes, int64_t views, tl_error *error)
{
    *changes = (tl_changes){.shifts = tl_allocate(views, sizeof *changes->shifts, error)};
    return changes->shifts ? TL_OK : TL_ERROR_MEMORY;
}

void tl_clear_changes(tl_changes *changes, int64_t views)
{
    memset(changes->common, 0, sizeof changes->common);
    memset(changes->shifts, 0, (size_t)views * sizeof *changes->shifts);
}

void tl_add_changes(tl_changes *to, double times, const tl_changes *from, int64_t views)
{
    for (int mode = 0; mode < TL_MODES; mode++) to->common[mode] += times * from->common[mode];
    for (int64_t view = 0; view < views; view++)
        for (int i = 0; i < TL_SHIFT_NUMBERS; i++) to->shifts[view][i] += times * from->shifts[view][i];
}

double tl_degrees_per_stretch(const tl_trial *trial, int64_t view)
{
    const tl_scan_options *stated = &trial->stated->options;
    const double middle = (stated->degrees[0] + stated->degrees[stated->views - 1]) / 2;
    return trial->reversed ? middle - stated->degrees[view] : stated->degrees[view] - middle;
}

tl_status tl_scan_of_trial(const tl_trial *trial, tl_scan **scan, tl_error *error)
{
    const tl_scan_options *stated = &trial->stated->options;
    const double *common = trial->changes.common;
    tl_scan_options options = *stated;
    options.vectors = NULL;
    options.axis_column += common[TL_MODE_COLUMN];
    options.roll_degrees += common[TL_MODE_TURN];
    options.slant_degrees += common[TL_MODE_SLANT];
    options.axis_tilt_degrees += common[TL_MODE_TILT];
    options.source_to_axis *= exp(common[TL_MODE_DISTANCE]);
    options.source_to_detector *= exp(common[TL_MODE_DISTANCE]);
    double *degrees = tl_allocate(stated->views, (1 + TL_SHIFT_NUMBERS) * sizeof *degrees, error);
    if (!degrees) return TL_ERROR_MEMORY;
    double *shifts = degrees + stated->views;
    for (int64_t view = 0; view < stated->views; view++) {
        degrees[view] =
            (trial->reversed ? 2 * stated->degrees[0] - stated->degrees[view] : stated->degrees[view]) +
            common[TL_MODE_RANGE] * tl_degrees_per_stretch(trial, view);
        for (int i = 0; i < TL_SHIFT_NUMBERS; i++) {
            const int64_t at = view * TL_SHIFT_NUMBERS + i;
            shifts[at] = trial->changes.shifts[view][i] + (stated->shifts ? stated->shifts[at] : 0);
            if (trial->changes.shifts[view][i] != 0) options.shifts = shifts;
        }
    }
    options.degrees = degrees;
    const tl_status status = tl_scan_create(&options, scan, error);
    free(degrees);
    return status;
}

/* Adds one equation to a least-squares problem. */
static void add_equation(int count, const double *terms, double value, double *matrix, double *right)
{
    for (int i = 0; i < count; i++) {
        right[i] += terms[i] * value;
        for (int j = 0; j <= i; j++) matrix[i * count + j] += terms[i] * terms[j];
    }
}

static double combined(int count, const double *terms, const double *weights)
{
    double sum = 0;
    for (int i = 0; i < count; i++) sum += terms[i] * weights[i];
    return sum;
}

void tl_smooth_shifts(const tl_changes *changes, int64_t views, int column, tl_changes *smooth)
{
    double terms[TL_DRIFT_TERMS], weights[TL_DRIFT_TERMS] = {0},
                                  matrix[TL_DRIFT_TERMS * TL_DRIFT_TERMS] = {0};
    for (int64_t view = 0; view < views; view++) {
        tl_drift_terms(view, views, terms);
        add_equation(TL_DRIFT_TERMS, terms, changes->shifts[view][column], matrix, weights);
    }
    tl_cholesky_factor(matrix, TL_DRIFT_TERMS);
    tl_cholesky_solve(matrix, TL_DRIFT_TERMS, weights);
    for (int64_t view = 0; view < views; view++) {
        tl_drift_terms(view, views, terms);
        smooth->shifts[view][column] = combined(TL_DRIFT_TERMS, terms, weights);
    }
}

static bool is_wide_cone(const tl_scan_options *scan)
{
    const double narrow = 0.1; /* radians, across which the two differ by a twentieth at most */
    return scan->beam == TL_BEAM_CONE &&
           (double)scan->columns * scan->pixel[0] > narrow * scan->source_to_detector;
}

enum { GAUGE_AXIS = 3, GAUGE_ROLL, GAUGES };

/* How a view's shifts follow the object's x, y and z, the axis and the roll. Only free shifts do, and a
 * motion counts only where the shifts that it mostly makes are free. In a wide cone, perspective tells a
 * sideways motion from shifts. */
static void gauge_terms(const tl_scan *scan, int64_t view, const tl_freedom *freedom,
                        double terms[TL_SHIFT_NUMBERS][GAUGES])
{
    const tl_detector detector = tl_detector_of(scan, view);
    const double step = 1e-3 * scan->options.pixel[0];
    const tl_vector motions[] = {{step, 0, 0}, {0, step, 0}, {0, 0, step}};
    const tl_pixel origin = tl_locate(&detector, (tl_vector){0});
    const int across = tl_lies_sideways(&scan->options) ? TL_MODE_ROW : TL_MODE_COLUMN;
    memset(terms, 0, TL_SHIFT_NUMBERS * sizeof *terms);
    for (int axis = 0; axis < 3; axis++) {
        if (freedom->shifts[axis < 2 ? across : 1 - across] == TL_SHIFTS_NONE) continue;
        if (axis < 2 && is_wide_cone(&scan->options)) continue;
        const tl_pixel moved = tl_locate(&detector, motions[axis]);
        terms[TL_MODE_COLUMN][axis] = (moved.column - origin.column) / step;
        terms[TL_MODE_ROW][axis] = (moved.row - origin.row) / step;
    }
    terms[TL_MODE_COLUMN][GAUGE_AXIS] = freedom->common[TL_MODE_COLUMN];
    terms[TL_MODE_TURN][GAUGE_ROLL] = freedom->common[TL_MODE_TURN];
    for (int i = 0; i < TL_SHIFT_NUMBERS; i++)
        if (freedom->shifts[i] == TL_SHIFTS_NONE) memset(terms[i], 0, sizeof *terms);
}

tl_status tl_fix_gauge(tl_trial *trial, const tl_freedom *freedom, double place[3], tl_error *error)
{
    tl_scan *scan = NULL;
    TL_TRY(tl_scan_of_trial(trial, &scan, error));
    tl_changes *changes = &trial->changes;
    double terms[TL_SHIFT_NUMBERS][GAUGES], weights[GAUGES] = {0}, matrix[GAUGES * GAUGES] = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        gauge_terms(scan, view, freedom, terms);
        for (int i = 0; i < TL_SHIFT_NUMBERS; i++)
            add_equation(GAUGES, terms[i], changes->shifts[view][i], matrix, weights);
    }
    tl_cholesky_factor(matrix, GAUGES);
    tl_cholesky_solve(matrix, GAUGES, weights);
    for (int64_t view = 0; view < scan->options.views; view++) {
        gauge_terms(scan, view, freedom, terms);
        for (int i = 0; i < TL_SHIFT_NUMBERS; i++)
            changes->shifts[view][i] -= combined(GAUGES, terms[i], weights);
    }
    for (int axis = 0; axis < 3; axis++) place[axis] += weights[axis];
    /* A cone's source rises with the object. */
    if (tl_scan_is_cone(scan) && freedom->common[TL_MODE_TILT])
        changes->common[TL_MODE_TILT] -= tl_degrees(weights[2] / scan->options.source_to_axis);
    changes->common[TL_MODE_COLUMN] += weights[GAUGE_AXIS];
    changes->common[TL_MODE_TURN] += weights[GAUGE_ROLL];
    tl_scan_free(scan);
    return TL_OK;
}
