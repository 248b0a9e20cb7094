#include "estimate/centre/estimate.h"

#include "estimate/centre/agreement.h"

enum { MOST_READINGS = 10 };

/* What counts as no answer. */
static const double LARGEST_ERROR = 2, LARGEST_ROLL_ERROR_DEGREES = 0.25;
/* The times more mismatch that make one sense worse than the other, and clearly so. It is then wrong if those
 * times and the pixels of blur multiply to the third, which a sense that is nearly a mirror image stays
 * below. */
static const double WORSE = 1.1, CLEARLY_WORSE = 1.5, WRONG = 3;

/* The outcome in one sense of rotation. */
typedef struct trial {
    int sense;
    tl_sighting sighting;
    tl_axis_fit fit;
    tl_agreement agreement;
} trial;

typedef struct estimate {
    const tl_centre_input *input;
    tl_pairing pairing;
    tl_bands bands;
    bool spread;
    trial stated, reversed;
} estimate;

static tl_status read_bands(estimate *self, tl_axis axis, tl_error *error)
{
    tl_bands_free(&self->bands);
    return tl_read_bands(self->input, &self->pairing, axis, self->spread, &self->bands, error);
}

/* Pixels by which bands that were cut for this axis would differ from those at hand. */
static double pixels_astray(const estimate *self, tl_axis axis)
{
    const tl_scan *scan = self->input->scan;
    tl_axis cut = self->bands.axis;
    double astray = fabs(axis.tangent - cut.tangent) * (double)scan->options.columns / 2;
    if (tl_scan_is_cone(scan)) astray += fabs((axis.column - cut.column) * cut.tangent) / 4;
    /* The slant and each view's turn are about the axis. */
    double degrees = fabs(scan->options.slant_degrees);
    for (int64_t view = 0; scan->shifts && view < scan->options.views; view++)
        degrees = fmax(degrees, fabs(scan->shifts[view * TL_SHIFT_NUMBERS + TL_SHIFT_TURN]));
    return astray * tl_pixel_aspect(scan) + fabs(axis.column - cut.column) * tl_radians(degrees);
}

static bool is_sighted(const trial *self) { return self->sighting.lead >= TL_LEAST_LEAD; }

static tl_status sight(estimate *self, tl_error *error)
{
    const tl_scan_options *scan = &self->input->scan->options;
    tl_axis start = {(double)(scan->columns - 1) / 2, tan(tl_radians(scan->roll_degrees))};
    TL_TRY(read_bands(self, start, error));
    TL_TRY(tl_search_axis(&self->bands, &self->stated.sighting, error));
    if (!tl_scan_is_cone(self->input->scan)) return TL_OK;
    self->bands.sense = self->reversed.sense;
    return tl_search_axis(&self->bands, &self->reversed.sighting, error);
}

/* Bands follow the roll, so they are read again until it settles. */
static tl_status settle(estimate *self, trial *own, tl_error *error)
{
    tl_axis axis = own->fit.axis;
    for (int round = 0; round < MOST_READINGS; round++) {
        if (round > 0 || pixels_astray(self, axis) > 1) TL_TRY(read_bands(self, axis, error));
        self->bands.sense = own->sense;
        TL_TRY(tl_refine_axis(&self->bands, axis, own->sighting.level, &own->fit, error));
        axis = own->fit.axis;
        if (!(fabs(axis.tangent) < 1)) break;
        bool within_error = fabs(axis.tangent - self->bands.axis.tangent) < own->fit.errors.tangent / 2;
        if (pixels_astray(self, axis) < self->bands.reach * (within_error ? 0.1 : 0.02)) return TL_OK;
    }
    own->fit.errors.tangent = hypot(own->fit.errors.tangent, axis.tangent - self->bands.axis.tangent);
    return TL_OK;
}

static tl_status fit_trial(estimate *self, trial *own, tl_error *error)
{
    own->fit.axis = own->sighting.axis;
    TL_TRY(settle(self, own, error));
    return tl_measure_agreement(&self->bands, own->fit.axis, &own->agreement, error);
}

/* On the other sense's bands, and from its axis if this one showed none. */
static tl_status fit_roughly(estimate *self, trial *own, const trial *other, tl_error *error)
{
    const tl_axis start = is_sighted(own) ? own->sighting.axis : other->fit.axis;
    self->bands.sense = own->sense;
    TL_TRY(tl_refine_axis(&self->bands, start, (is_sighted(own) ? own : other)->sighting.level, &own->fit,
                          error));
    return tl_measure_agreement(&self->bands, own->fit.axis, &own->agreement, error);
}

/* Reading is what takes long, so the sense that looks worse gets bands of its own only if it may yet win. */
static tl_status compare_senses(estimate *self, tl_sense *sense, tl_error *error)
{
    trial *stated = &self->stated, *reversed = &self->reversed;
    trial *first = is_sighted(stated) ? stated : reversed, *second = first == stated ? reversed : stated;
    TL_TRY(fit_trial(self, first, error));
    if (!tl_scan_is_cone(self->input->scan)) return TL_OK;
    TL_TRY(fit_roughly(self, second, first, error));
    if (is_sighted(second) && tl_excess_over(&first->agreement, &second->agreement).times > 1)
        TL_TRY(fit_trial(self, second, error));
    const tl_excess excess = tl_excess_over(&stated->agreement, &reversed->agreement);
    if (is_sighted(reversed) && excess.times > WORSE) {
        const bool harms = excess.times > CLEARLY_WORSE && excess.times * excess.pixels > WRONG;
        *sense = harms || !is_sighted(stated) ? TL_SENSE_WRONG : TL_SENSE_WORSE;
        stated->agreement.motion = fmax(stated->agreement.motion, excess.pixels);
    } else if (tl_excess_over(&reversed->agreement, &stated->agreement).times > WORSE) {
        *sense = TL_SENSE_RIGHT;
    }
    return TL_OK;
}

/* So that the figures that are printed are the very ones in use. */
static double rounded(double value, double per_unit) { return round(value * per_unit) / per_unit + 0.0; }

static double falling(double value, double half_at) { return 1 / (1 + value * value / (half_at * half_at)); }

static tl_status report_trial(const estimate *self, const trial *own, tl_centre_report *report,
                              tl_error *error)
{
    if (!is_sighted(own))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "no column makes opposite views match: the scan may be empty or featureless, or its "
                       "angles wrong");
    const bool find_roll = self->input->find_roll, off_plane = self->spread && !find_roll;
    const tl_axis_fit fit = own->fit;
    report->axis_column = rounded(fit.axis.column, 100);
    report->axis_column_error = fit.errors.column;
    report->roll_degrees = find_roll ? rounded(tl_degrees(atan(fit.axis.tangent)), 1000)
                                     : self->input->scan->options.roll_degrees;
    report->roll_degrees_error = find_roll ? tl_degrees(fit.errors.tangent) : 0;
    if (!(report->roll_degrees_error < LARGEST_ROLL_ERROR_DEGREES))
        return TL_FAIL(error, TL_ERROR_INPUT, "the projections have too little detail to fix the roll");
    if (!(report->axis_column_error < LARGEST_ERROR))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "opposite views match best near column %.0f, but too loosely to tell within %g pixels",
                       own->sighting.axis.column, LARGEST_ERROR);
    report->motion = own->agreement.motion;
    /* Every real scan moves by a part of a pixel, which does no harm. */
    const double steadiness = falling(pow(report->motion / TL_HARMFUL_MOTION, 2), 1);
    report->confidence = fmin(own->sighting.lead / 0.7, 1) * falling(report->axis_column_error, 0.5) *
                         falling(report->roll_degrees_error, 0.05) * steadiness * (off_plane ? 0.45 : 1);
    return TL_OK;
}

static tl_status find(estimate *self, tl_centre_report *report, tl_sense *sense, tl_error *error)
{
    const tl_scan *scan = self->input->scan;
    self->spread = self->input->find_roll;
    TL_TRY(tl_pair_views(scan, self->input->find_roll, &self->pairing, error));
    TL_TRY(sight(self, error));
    /* Only a cone's mid-plane is exact, but the object may lie elsewhere. */
    if (!is_sighted(&self->stated) && !is_sighted(&self->reversed) && tl_scan_is_cone(scan) &&
        !self->spread) {
        self->spread = true;
        TL_TRY(sight(self, error));
    }
    if (is_sighted(&self->stated) || is_sighted(&self->reversed)) TL_TRY(compare_senses(self, sense, error));
    const bool reverses = *sense >= (self->input->assumes_sense ? TL_SENSE_WORSE : TL_SENSE_WRONG);
    return report_trial(self, reverses ? &self->reversed : &self->stated, report, error);
}

tl_status tl_estimate_axis(const tl_centre_input *input, tl_centre_report *report, tl_sense *sense,
                           tl_error *error)
{
    estimate self = {.input = input, .stated.sense = 1, .reversed.sense = -1};
    *sense = TL_SENSE_OPEN;
    tl_status status = find(&self, report, sense, error);
    tl_bands_free(&self.bands);
    tl_pairing_free(&self.pairing);
    return status;
}
