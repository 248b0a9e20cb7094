#include "estimate/centre/estimate.h"

enum { MOST_READINGS = 10 };

/* What counts as no answer. */
static const double LARGEST_ERROR = 2, LARGEST_ROLL_ERROR_DEGREES = 0.25;

typedef struct estimate {
    const tl_centre_input *input;
    tl_pairing pairing;
    tl_bands bands;
    bool spread;
    tl_sighting sighting;
    tl_axis_fit fit;
} estimate;

static tl_status read_bands(estimate *self, tl_axis axis, tl_error *error)
{
    tl_bands_free(&self->bands);
    return tl_read_bands(self->input, &self->pairing, axis, self->spread, &self->bands, error);
}

/* Rows by which bands that were cut for this axis would differ from those at hand. */
static double rows_astray(const estimate *self, tl_axis axis)
{
    const tl_scan *scan = self->input->scan;
    tl_axis cut = self->bands.axis;
    double astray = fabs(axis.tangent - cut.tangent) * (double)scan->options.columns / 2;
    if (tl_scan_is_cone(scan)) astray += fabs((axis.column - cut.column) * cut.tangent) / 4;
    return astray * tl_pixel_aspect(scan);
}

static tl_status sight(estimate *self, tl_error *error)
{
    const tl_scan_options *scan = &self->input->scan->options;
    tl_axis start = {(double)(scan->columns - 1) / 2, tan(tl_radians(scan->roll_degrees))};
    TL_TRY(read_bands(self, start, error));
    return tl_search_axis(&self->bands, &self->sighting, error);
}

/* Bands follow the roll, so they are read again until it settles. */
static tl_status settle(estimate *self, tl_error *error)
{
    tl_axis axis = self->sighting.axis;
    for (int round = 0; round < MOST_READINGS; round++) {
        if (round > 0 || rows_astray(self, axis) > 1) TL_TRY(read_bands(self, axis, error));
        TL_TRY(tl_refine_axis(&self->bands, axis, self->sighting.level, &self->fit, error));
        axis = self->fit.axis;
        if (!(fabs(axis.tangent) < 1)) break;
        bool within_error = fabs(axis.tangent - self->bands.axis.tangent) < self->fit.errors.tangent / 2;
        if (rows_astray(self, axis) < self->bands.reach * (within_error ? 0.1 : 0.02)) return TL_OK;
    }
    self->fit.errors.tangent = hypot(self->fit.errors.tangent, axis.tangent - self->bands.axis.tangent);
    return TL_OK;
}

/* So that the figures that are printed are the very ones in use. */
static double rounded(double value, double per_unit) { return round(value * per_unit) / per_unit + 0.0; }

static double falling(double value, double half_at) { return 1 / (1 + value * value / (half_at * half_at)); }

static tl_status find(estimate *self, tl_centre_report *report, tl_error *error)
{
    const tl_scan *scan = self->input->scan;
    bool find_roll = self->spread = self->input->find_roll;
    TL_TRY(tl_pair_views(scan, find_roll, &self->pairing, error));
    TL_TRY(sight(self, error));
    /* Only a cone's mid-plane is exact, but the object may lie elsewhere. */
    bool off_plane = self->sighting.lead < TL_LEAST_LEAD && tl_scan_is_cone(scan) && !self->spread;
    if (off_plane) {
        self->spread = true;
        TL_TRY(sight(self, error));
    }
    if (self->sighting.lead < TL_LEAST_LEAD)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "no column makes opposite views match: the scan may be empty or featureless, or its "
                       "angles wrong");
    TL_TRY(settle(self, error));
    tl_axis_fit fit = self->fit;
    report->axis_column = rounded(fit.axis.column, 100);
    report->axis_column_error = fit.errors.column;
    report->roll_degrees =
        find_roll ? rounded(tl_degrees(atan(fit.axis.tangent)), 1000) : scan->options.roll_degrees;
    report->roll_degrees_error = find_roll ? tl_degrees(fit.errors.tangent) : 0;
    if (!(report->roll_degrees_error < LARGEST_ROLL_ERROR_DEGREES))
        return TL_FAIL(error, TL_ERROR_INPUT, "the projections have too little detail to fix the roll");
    if (!(report->axis_column_error < LARGEST_ERROR))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "opposite views match best near column %.0f, but too loosely to tell within %g pixels",
                       self->sighting.axis.column, LARGEST_ERROR);
    report->confidence = fmin(self->sighting.lead / 0.7, 1) * falling(report->axis_column_error, 0.5) *
                         falling(report->roll_degrees_error, 0.05) * (off_plane ? 0.45 : 1);
    return TL_OK;
}

tl_status tl_estimate_axis(const tl_centre_input *input, tl_centre_report *report, tl_error *error)
{
    estimate self = {.input = input};
    tl_status status = find(&self, report, error);
    tl_bands_free(&self.bands);
    tl_pairing_free(&self.pairing);
    return status;
}
