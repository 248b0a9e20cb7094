/* What least squares cannot reach from the stated scan: an axis far from it, and the other sense. */
#include "estimate/calibrate/fit.h"
#include "estimate/centre/estimate.h"

#include <stdlib.h>

enum { MOST_COARSE_STEPS = 12, MOST_FINER_STEPS = 2 };

/* A misfit that is this many times another's is clearly the worse. */
static const double CLEAR_LEAD = 1.5;

/* Leaves `change` as it is if opposite rays do not place the axis. */
static tl_status search_axis(tl_fit *fit, double *change, tl_error *error)
{
    const double steepest_degrees = 5;
    const tl_frame_level *level = &fit->pyramid->levels[fit->pyramid->count - 1];
    const tl_scan_options *stated = fit->stated;
    if (fmax(fabs(stated->axis_tilt_degrees), fabs(stated->roll_degrees)) > steepest_degrees) return TL_OK;
    tl_scan plain = *fit->best.trial.stated, *scan = NULL;
    plain.options.axis_tilt_degrees = plain.options.slant_degrees = 0;
    plain.options.shifts = NULL;
    TL_TRY(tl_scan_of_level(level, &(tl_trial){&plain, false, fit->best.trial.changes}, &scan, error));
    const tl_centre_input input = {
        .context = fit->context, .scan = scan, .projections.array = level->integrals};
    tl_centre_report found = tl_centre_report_defaults();
    tl_sense sense;
    const tl_status status = tl_estimate_axis(&input, &found, &sense, error);
    if (status == TL_OK) *change = (found.axis_column - scan->options.axis_column) * level->layouts[0].size;
    tl_scan_free(scan);
    return status == TL_ERROR_INPUT ? TL_OK : status;
}

static tl_status try_on_level(tl_fit *fit, int level, tl_candidate *candidate, tl_error *error)
{
    TL_TRY(tl_enter_level(fit, level, candidate, error));
    return tl_settle_candidate(fit, candidate, level > TL_COARSE_LEVEL ? MOST_FINER_STEPS : MOST_COARSE_STEPS,
                               error);
}

/* Views that lie far apart are first brought together by shifts alone. */
static tl_status try_afresh(tl_fit *fit, tl_candidate *candidate, tl_error *error)
{
    const tl_freedom all = fit->freedom;
    for (int mode = TL_MODE_TURN; mode < TL_MODES; mode++) fit->freedom.common[mode] = false;
    fit->freedom.shifts[TL_MODE_TURN] = TL_SHIFTS_NONE;
    const tl_status status = try_on_level(fit, TL_ROUGH_LEVEL, candidate, error);
    fit->freedom = all;
    TL_TRY(status);
    return try_on_level(fit, TL_COARSE_LEVEL, candidate, error);
}

static void keep_better(tl_fit *fit, tl_candidate *rival)
{
    if (!(rival->model.misfit < fit->best.model.misfit)) return;
    const tl_candidate beaten = fit->best;
    fit->best = *rival;
    *rival = beaten;
}

static tl_status choose_axis(tl_fit *fit, tl_candidate *rival, tl_error *error)
{
    const double reach = 2 * fit->pyramid->levels[TL_COARSE_LEVEL].layouts[0].size;
    double *searched = &rival->trial.changes.common[TL_MODE_COLUMN];
    if (fit->freedom.common[TL_MODE_COLUMN]) TL_TRY(search_axis(fit, searched, error));
    TL_TRY(try_afresh(fit, &fit->best, error));
    /* A fit that had far to go picks up false changes on its way, so it starts again from its end. */
    if (*searched == 0) *searched = fit->best.trial.changes.common[TL_MODE_COLUMN];
    if (fabs(*searched) < reach) return TL_OK;
    TL_TRY(try_afresh(fit, rival, error));
    keep_better(fit, rival);
    return TL_OK;
}

/* Only perspective tells the senses apart, so a close race goes on at the next level. */
static tl_status choose_sense(tl_fit *fit, tl_candidate *rival, tl_error *error)
{
    tl_close_model(&rival->model);
    tl_clear_changes(&rival->trial.changes, fit->views);
    rival->trial.changes.common[TL_MODE_COLUMN] = fit->best.trial.changes.common[TL_MODE_COLUMN];
    rival->trial.reversed = true;
    for (int level = TL_COARSE_LEVEL; level < tl_min(fit->pyramid->count, TL_COARSE_LEVEL + 2); level++) {
        if (level > TL_COARSE_LEVEL) TL_TRY(try_on_level(fit, level, &fit->best, error));
        TL_TRY(level > TL_COARSE_LEVEL ? try_on_level(fit, level, rival, error)
                                       : try_afresh(fit, rival, error));
        const double ratio = rival->model.misfit / fit->best.model.misfit;
        const double least =
            fmin(tl_share_unexplained(&rival->model), tl_share_unexplained(&fit->best.model));
        if (!(ratio > CLEAR_LEAD || ratio < 1 / CLEAR_LEAD) || least > TL_POOREST_MISFIT) continue;
        fit->report->findings[TL_FIND_SENSE].verdict = ratio < 1 ? TL_FIT_CORRECTED : TL_FIT_CONFIRMED;
        keep_better(fit, rival);
        break;
    }
    return TL_OK;
}

tl_status tl_choose_start(tl_fit *fit, bool tries_sense, tl_error *error)
{
    /* The other sense of a level parallel beam is only a mirror image. */
    tries_sense &= fit->stated->beam == TL_BEAM_CONE || fit->stated->axis_tilt_degrees != 0;
    /* A longer distance would hide the wrong sense. */
    const bool frees_distance = fit->freedom.common[TL_MODE_DISTANCE];
    fit->freedom.common[TL_MODE_DISTANCE] &= !tries_sense;
    tl_candidate rival = {.trial.stated = fit->best.trial.stated};
    tl_status status = tl_changes_init(&rival.trial.changes, fit->views, error);
    if (status == TL_OK) status = choose_axis(fit, &rival, error);
    if (status == TL_OK && tries_sense) status = choose_sense(fit, &rival, error);
    free(rival.trial.changes.shifts);
    tl_close_model(&rival.model);
    TL_TRY(status);
    fit->freedom.common[TL_MODE_DISTANCE] = frees_distance;
    return try_on_level(fit, TL_COARSE_LEVEL, &fit->best, error);
}
