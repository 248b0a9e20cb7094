/* Which of a fit's changes the data decide, and which of those are worth making. */
#include "estimate/calibrate/fit.h"

#include <stdlib.h>

/* A mode is undecided if the rays must move by more of a level's pixels than this to double the misfit. Its
 * derivative is then mostly the volume's own noise. */
static const double BLUNTEST_PIXELS = 3;
/* A change is made if it is this many standard errors. */
static const double SURE_ERRORS = 3;
/* The bias that a volume of voxels leaves, in the level's pixels, as simulations show it. It is less for a
 * shift or a slant, which opposite views show directly. */
static const double BIAS_PIXELS = 0.015, SHIFT_BIAS_PIXELS = 0.005;

/* Of a unit of a mode in every view. */
static double unit_energy(const tl_fit_model *model, int mode)
{
    double energy = 0;
    for (int64_t view = 0; view < model->views; view++) energy += model->grams[view][mode][mode];
    return energy;
}

static bool is_sharp(const tl_fit_model *model, int mode, double share)
{
    return tl_share_unexplained(model) < TL_POOREST_MISFIT &&
           pow(tl_leverage(model, mode), 2) * model->misfit <
               pow(BLUNTEST_PIXELS, 2) * share * unit_energy(model, mode);
}

static void hold_common(tl_fit *fit, int mode)
{
    fit->freedom.common[mode] = false;
    fit->best.trial.changes.common[mode] = 0;
}

static void hold_shifts(tl_fit *fit, int mode)
{
    fit->freedom.shifts[mode] = TL_SHIFTS_NONE;
    for (int64_t view = 0; view < fit->views; view++) fit->best.trial.changes.shifts[view][mode] = 0;
}

/* The share of the step's effect that is its own. The step is in one mode. */
static tl_status distinct_share(tl_fit *fit, int mode, bool is_common, double *share, tl_error *error)
{
    tl_freedom others = fit->freedom;
    others.common[mode] &= !is_common;
    if (mode < TL_SHIFT_NUMBERS) others.shifts[mode] = TL_SHIFTS_NONE;
    const tl_descent descent = tl_descent_for(fit, &fit->coarse, &others);
    return tl_distinct_share(&fit->coarse, &descent, &fit->step, share, error);
}

tl_status tl_measure_shares(tl_fit *fit, tl_error *error)
{
    for (int mode = 0; mode < TL_MODES; mode++) {
        if (!fit->freedom.common[mode]) continue;
        tl_clear_changes(&fit->step, fit->views);
        fit->step.common[mode] = 1;
        TL_TRY(distinct_share(fit, mode, true, &fit->shares[mode], error));
    }
    return TL_OK;
}

static double standard_error(const tl_fit_model *model, int mode, double variance, double share)
{
    const double bias = (mode < TL_MODE_TURN || mode == TL_MODE_SLANT ? SHIFT_BIAS_PIXELS : BIAS_PIXELS) /
                        tl_leverage(model, mode);
    return sqrt((variance / unit_energy(model, mode) + bias * bias) / share);
}

static bool is_significant(double change, double error) { return fabs(change) > SURE_ERRORS * error; }

/* If a mode changes the views far less than a shift that moves the rays as far, the object is symmetric under
 * it, and only the volume's noise seems to confirm it. */
static bool is_symmetry(const tl_fit_model *model, int mode)
{
    const double faintest = 0.08;
    const double ratio = tl_leverage(model, mode) / tl_leverage(model, TL_MODE_COLUMN);
    return unit_energy(model, mode) < pow(faintest * ratio, 2) * unit_energy(model, TL_MODE_COLUMN);
}

/* Says whether the change is to be made. */
static bool judge_common(tl_fit *fit, int mode)
{
    const double loosest = 0.5; /* of the expected change */
    const tl_fit_model *model = &fit->best.model;
    tl_finding *finding = &fit->report->findings[tl_quantity_of_mode[mode]];
    const double error = standard_error(model, mode, tl_misfit_variance(model), fit->shares[mode]);
    const bool is_made = is_significant(fit->best.trial.changes.common[mode], error),
               is_decided =
                   is_made || (error < loosest * tl_expected_change(fit, mode) && !is_symmetry(model, mode));
    finding->verdict = is_made ? TL_FIT_CORRECTED : is_decided ? TL_FIT_CONFIRMED : TL_FIT_UNDECIDED;
    finding->error = is_decided ? error : 0;
    return is_made;
}

/* The errors come from a few iterations on the coarse level, and can miss how well shifts and the volume
 * mimic a change together. So this fits again without it, and takes it back unless the misfit does rise. */
tl_status tl_try_without(tl_fit *fit, int mode, tl_error *error)
{
    enum { MOST_STEPS = 2 };
    const double least_rise = 1.03, beyond_doubt = 1; /* the second is a share of the misfit too */
    tl_candidate *best = &fit->best;
    const double misfit = best->model.misfit, change = best->trial.changes.common[mode];
    if (!fit->freedom.common[mode] || !judge_common(fit, mode) ||
        fit->shares[mode] * unit_energy(&best->model, mode) * change * change > beyond_doubt * misfit)
        return TL_OK;
    tl_changes with;
    TL_TRY(tl_changes_init(&with, fit->views, error));
    tl_add_changes(&with, 1, &best->trial.changes, fit->views);
    hold_common(fit, mode);
    tl_status status = tl_settle_candidate(fit, best, MOST_STEPS, error);
    if (status == TL_OK && best->model.misfit > least_rise * misfit) {
        fit->freedom.common[mode] = true;
        tl_clear_changes(&best->trial.changes, fit->views);
        tl_add_changes(&best->trial.changes, 1, &with, fit->views);
        status = tl_settle_candidate(fit, best, 1, error);
    } else {
        fit->report->findings[tl_quantity_of_mode[mode]] = (tl_finding){.verdict = TL_FIT_UNDECIDED};
    }
    free(with.shifts);
    return status;
}

static void note_shifts(tl_fit *fit, tl_quantity quantity, int mode, double error)
{
    tl_finding *finding = &fit->report->findings[quantity];
    if (finding->verdict == TL_FIT_UNASKED) return;
    finding->verdict = TL_FIT_CONFIRMED;
    if (mode != TL_MODE_TURN) finding->error = hypot(finding->error, error);
}

static double mean_square(const tl_changes *changes, int64_t views, int mode)
{
    double sum = 0;
    for (int64_t view = 0; view < views; view++) sum += pow(changes->shifts[view][mode], 2);
    return sum / (double)views;
}

/* The RMS of the step's shifts, or less if the views that show them sharply say so. Neither a few sharp views
 * nor the noise of blunt ones can then make them significant. */
static double size_of_shifts(const tl_fit *fit, const tl_fit_model *model, int mode)
{
    return sqrt(fmin(mean_square(&fit->step, fit->views, mode),
                     tl_change_energy(model, &fit->step) / unit_energy(model, mode)));
}

/* Shifts of each view fall back to a drift, and a drift to nothing. */
static tl_status judge_shifts(tl_fit *fit, int mode, tl_error *error)
{
    const tl_fit_model *model = &fit->best.model;
    tl_changes *changes = &fit->best.trial.changes;
    bool is_rough = false;
    tl_clear_changes(&fit->step, fit->views);
    tl_smooth_shifts(changes, fit->views, mode, &fit->step);
    const double drift = size_of_shifts(fit, model, mode);
    double share = 0;
    TL_TRY(distinct_share(fit, mode, false, &share, error));
    const double drift_error =
        standard_error(model, mode, TL_DRIFT_TERMS * tl_misfit_variance(model), share > 0 ? share : 1);
    note_shifts(fit, TL_FIND_DRIFT, mode, drift_error);
    if (fit->freedom.shifts[mode] == TL_SHIFTS_EACH) {
        const double view_error =
            standard_error(model, mode, tl_view_variance(model) * (double)fit->views, 1);
        for (int64_t view = 0; view < fit->views; view++)
            fit->step.shifts[view][mode] -= changes->shifts[view][mode];
        note_shifts(fit, TL_FIND_VIEWS, mode, view_error);
        is_rough = is_significant(size_of_shifts(fit, model, mode), view_error);
    }
    if (is_rough) return TL_OK;
    fit->freedom.shifts[mode] = TL_SHIFTS_SMOOTH;
    tl_smooth_shifts(changes, fit->views, mode, changes);
    if (!is_significant(drift, drift_error)) hold_shifts(fit, mode);
    return TL_OK;
}

static void report_shifts(tl_fit *fit)
{
    tl_finding *drift = &fit->report->findings[TL_FIND_DRIFT], *views = &fit->report->findings[TL_FIND_VIEWS];
    for (int mode = 0; mode < TL_SHIFT_NUMBERS; mode++) {
        const tl_shifting shifting = fit->freedom.shifts[mode];
        if (shifting == TL_SHIFTS_NONE) continue;
        const bool has_drift = drift->verdict != TL_FIT_UNASKED;
        (shifting == TL_SHIFTS_SMOOTH && has_drift ? drift : views)->verdict = TL_FIT_CORRECTED;
        if (mode == TL_MODE_TURN) continue;
        tl_clear_changes(&fit->step, fit->views);
        if (has_drift) tl_smooth_shifts(&fit->best.trial.changes, fit->views, mode, &fit->step);
        for (int64_t view = 0; view < fit->views; view++) {
            const double smooth = fit->step.shifts[view][mode];
            drift->value += smooth * smooth / (double)fit->views;
            if (views->verdict == TL_FIT_CORRECTED)
                views->value +=
                    pow(fit->best.trial.changes.shifts[view][mode] - smooth, 2) / (double)fit->views;
        }
    }
    drift->value = sqrt(drift->value);
    views->value = sqrt(views->value);
    if (drift->value > 0) drift->verdict = TL_FIT_CORRECTED;
}

tl_status tl_judge_level(tl_fit *fit, tl_error *error)
{
    const tl_fit_model *model = &fit->best.model;
    for (tl_finding *finding = &fit->report->findings[TL_FIND_DRIFT];
         finding <= &fit->report->findings[TL_FIND_VIEWS]; finding++)
        if (finding->verdict != TL_FIT_UNASKED) *finding = (tl_finding){.verdict = TL_FIT_UNDECIDED};
    for (int mode = 0; mode < TL_MODES; mode++)
        if (fit->freedom.common[mode] && !is_sharp(model, mode, fit->shares[mode])) hold_common(fit, mode);
    for (int mode = 0; mode < TL_SHIFT_NUMBERS; mode++) {
        if (fit->freedom.shifts[mode] == TL_SHIFTS_NONE) continue;
        if (is_sharp(model, mode, 1))
            TL_TRY(judge_shifts(fit, mode, error));
        else
            hold_shifts(fit, mode);
    }
    return TL_OK;
}

/* The axis stays free, to make up for the others. */
tl_status tl_hold_needless_changes(tl_fit *fit, tl_error *error)
{
    (void)error;
    for (int mode = TL_MODE_TURN; mode < TL_MODES; mode++)
        if (fit->freedom.common[mode] && !judge_common(fit, mode)) hold_common(fit, mode);
    return TL_OK;
}

/* Among views that each have a shift, the axis is only their mean, which their scatter leaves unsure. If it
 * is not significant it goes into the shifts, where it moves the object least. */
static tl_status judge_mean_axis(tl_fit *fit, tl_error *error)
{
    tl_changes *changes = &fit->best.trial.changes;
    tl_finding *finding = &fit->report->findings[TL_FIND_AXIS];
    tl_freedom without = fit->freedom;
    without.common[TL_MODE_COLUMN] = false;
    tl_trial unit = {fit->best.trial.stated, fit->best.trial.reversed, fit->step};
    tl_clear_changes(&unit.changes, fit->views);
    for (int64_t view = 0; view < fit->views; view++) unit.changes.shifts[view][TL_MODE_COLUMN] = 1;
    double place[3] = {0};
    TL_TRY(tl_fix_gauge(&unit, &without, place, error));
    judge_common(fit, TL_MODE_COLUMN);
    if (finding->verdict != TL_FIT_UNDECIDED) {
        const double scatter = mean_square(changes, fit->views, TL_MODE_COLUMN),
                     distinct = mean_square(&unit.changes, fit->views, TL_MODE_COLUMN) * (double)fit->views;
        finding->error = hypot(finding->error, sqrt(scatter / distinct));
        const bool is_made = is_significant(changes->common[TL_MODE_COLUMN], finding->error);
        finding->verdict = is_made ? TL_FIT_CORRECTED : TL_FIT_CONFIRMED;
        if (is_made) return TL_OK;
    }
    for (int64_t view = 0; view < fit->views; view++)
        changes->shifts[view][TL_MODE_COLUMN] += changes->common[TL_MODE_COLUMN];
    hold_common(fit, TL_MODE_COLUMN);
    return tl_fix_gauge(&fit->best.trial, &without, place, error);
}

tl_status tl_give_verdicts(tl_fit *fit, tl_error *error)
{
    const bool is_mean =
        fit->freedom.common[TL_MODE_COLUMN] && fit->freedom.shifts[TL_MODE_COLUMN] == TL_SHIFTS_EACH;
    if (is_mean) TL_TRY(judge_mean_axis(fit, error));
    for (int mode = is_mean; mode < TL_MODES; mode++)
        if (fit->freedom.common[mode] && !judge_common(fit, mode)) hold_common(fit, mode);
    report_shifts(fit);
    return TL_OK;
}
