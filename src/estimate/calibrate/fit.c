#include "estimate/calibrate/fit.h"

#include <stdlib.h>

const tl_quantity tl_quantity_of_mode[TL_MODES] = {
    [TL_MODE_COLUMN] = TL_FIND_AXIS, [TL_MODE_TURN] = TL_FIND_ROLL,   [TL_MODE_SLANT] = TL_FIND_SLANT,
    [TL_MODE_TILT] = TL_FIND_TILT,   [TL_MODE_RANGE] = TL_FIND_RANGE, [TL_MODE_DISTANCE] = TL_FIND_DISTANCE};

double tl_expected_change(const tl_fit *fit, int mode)
{
    static const double USUAL[TL_MODES] = {[TL_MODE_TURN] = 5,
                                           [TL_MODE_SLANT] = 5,
                                           [TL_MODE_TILT] = 5,
                                           [TL_MODE_RANGE] = 0.05,
                                           [TL_MODE_DISTANCE] = 0.2};
    return mode < TL_MODE_TURN ? (double)fit->stated->columns / 8 : USUAL[mode];
}

/* The smoothing makes about ten pixels one measurement. What the volume cannot model is alike over far more,
 * and does not average out, so their number is capped. */
static double measurements(int64_t pixels, double most) { return fmin(fmax((double)pixels / 10, 1), most); }

double tl_misfit_variance(const tl_fit_model *model)
{
    return model->misfit / measurements(model->views * model->pixels, 500);
}

double tl_view_variance(const tl_fit_model *model)
{
    return model->misfit / (double)model->views / measurements(model->pixels, 50);
}

/* A turn less its widest gap, to a degree or so, since angles may wrap and come in any order. */
static double swept_degrees(const tl_scan_options *scan)
{
    enum { TURN = 360 };
    bool is_seen[TURN] = {0};
    for (int64_t view = 0; view < scan->views; view++)
        is_seen[(lround(fmod(scan->degrees[view], TURN)) + TURN) % TURN] = true;
    int64_t widest = 0;
    for (int64_t degree = 0, gap = 0; degree < 2 * (int64_t)TURN; degree++) {
        gap = is_seen[degree % TURN] ? 0 : gap + 1;
        widest = tl_max(widest, gap);
    }
    return (double)((TURN - widest) * scan->views) / (double)(scan->views - 1);
}

/* Without opposite views, a volume can mimic most of a change, and telling them apart takes longer.
 * That is left to the levels on which it is cheap. */
tl_descent tl_descent_for(const tl_fit *fit, const tl_fit_model *model, const tl_freedom *freedom)
{
    enum { FEWEST = 5, MOST = 20, CHEAP_UPDATES = 500 << 20 };
    const bool is_whole_turn = swept_degrees(fit->stated) > 330;
    const int64_t cheap = tl_clamp(CHEAP_UPDATES / (model->voxels * model->views), FEWEST, MOST);
    tl_descent descent = {.freedom = *freedom, .iterations = is_whole_turn ? FEWEST : (int)cheap};
    for (int mode = 0; mode < TL_MODES; mode++) {
        const double expected = pow(tl_expected_change(fit, mode), 2);
        descent.prior.common[mode] = tl_misfit_variance(model) / expected;
        if (mode < TL_SHIFT_NUMBERS) descent.prior.shifts[mode] = tl_view_variance(model) / expected;
    }
    return descent;
}

static tl_status descend(tl_fit *fit, tl_fit_model *model, const tl_trial *trial, const tl_freedom *freedom,
                         tl_error *error)
{
    const tl_descent descent = tl_descent_for(fit, model, freedom);
    TL_TRY(tl_descend_model(model, &descent, &trial->changes, &fit->step, error));
    fit->work_done += (double)tl_element_count(model->level->integrals.shape);
    /* The number of steps is not known, so the end is only neared. */
    if (tl_report_span(&fit->progress, 1 - exp(-2 * fit->work_done / fit->work))) return TL_OK;
    return TL_FAIL(error, TL_CANCELLED, "the calibration was stopped");
}

tl_status tl_enter_level(tl_fit *fit, int level, tl_candidate *candidate, tl_error *error)
{
    tl_fit_model *model = &candidate->model, old = *model;
    tl_status status = tl_open_model(model, fit->context, &fit->pyramid->levels[level], &candidate->trial,
                                     level > TL_ROUGH_LEVEL, error);
    if (status == TL_OK && old.volume) status = tl_carry_volume(model, &old, error);
    tl_close_model(&old);
    TL_TRY(status);
    TL_TRY(tl_linearise(model, &candidate->trial, NULL, error));
    return descend(fit, model, &candidate->trial, &(tl_freedom){0}, error);
}

/* The RMS over the views, in the level's pixels. */
static double motion_of(const tl_fit_model *model, const tl_changes *changes)
{
    double sum = 0;
    for (int mode = 0; mode < TL_MODES; mode++) {
        const double leverage = tl_leverage(model, mode);
        for (int64_t view = 0; view < model->views; view++)
            sum += pow(leverage * tl_change_of_view(changes, view, mode), 2);
    }
    return sqrt(sum / (double)model->views);
}

tl_status tl_settle_candidate(tl_fit *fit, tl_candidate *candidate, int most_steps, tl_error *error)
{
    tl_fit_model *model = &candidate->model;
    tl_trial *trial = &candidate->trial;
    const double settled_pixels = 0.03, stalled = 0.97; /* the second is a share of the misfit before */
    const double farthest = 4;                          /* times the expected change */
    double earlier = INFINITY;
    for (int i = 0; i < most_steps; i++) {
        TL_TRY(tl_linearise(model, trial, &fit->freedom, error));
        TL_TRY(descend(fit, model, trial, &fit->freedom, error));
        tl_add_changes(&trial->changes, 1, &fit->step, fit->views);
        TL_TRY(tl_fix_gauge(trial, &fit->freedom, model->grid.centre, error));
        for (int mode = 0; mode < TL_MODES; mode++) {
            const double limit = farthest * tl_expected_change(fit, mode);
            trial->changes.common[mode] = fmax(-limit, fmin(trial->changes.common[mode], limit));
        }
        if (motion_of(model, &fit->step) < settled_pixels || model->misfit > stalled * earlier) break;
        earlier = model->misfit;
    }
    return TL_OK;
}

static bool runs_one_way(const tl_scan_options *scan)
{
    const double whole = scan->degrees[scan->views - 1] - scan->degrees[0];
    for (int64_t view = 1; view < scan->views; view++)
        if ((scan->degrees[view] - scan->degrees[view - 1]) * whole < 0) return false;
    return true;
}

/* What was asked for, and what this kind of scan could show. */
static tl_freedom first_freedom(const tl_fit *fit, int find)
{
    const tl_scan_options *scan = fit->stated;
    /* Within a narrow wedge, a sheared or stretched object mimics a change in the path of the views. */
    const bool is_cone = scan->beam == TL_BEAM_CONE, has_rows = fit->pyramid->levels[0].layouts[1].count > 1,
               is_wide = swept_degrees(scan) > 150, is_tilt_series = !is_cone && !is_wide;
    tl_freedom freedom = {.common = {[TL_MODE_COLUMN] = true,
                                     [TL_MODE_TURN] = has_rows,
                                     [TL_MODE_SLANT] = is_wide && is_cone && !scan->curved,
                                     [TL_MODE_TILT] = is_wide && has_rows,
                                     [TL_MODE_RANGE] = is_wide && runs_one_way(scan),
                                     [TL_MODE_DISTANCE] = is_wide && is_cone}};
    for (int mode = 0; mode < TL_MODES; mode++) freedom.common[mode] &= find >> tl_quantity_of_mode[mode] & 1;
    const tl_shifting shifting = find >> TL_FIND_VIEWS & 1   ? TL_SHIFTS_EACH
                                 : find >> TL_FIND_DRIFT & 1 ? TL_SHIFTS_SMOOTH
                                                             : TL_SHIFTS_NONE;
    freedom.shifts[TL_MODE_COLUMN] = shifting;
    if (has_rows) freedom.shifts[TL_MODE_ROW] = shifting;
    if (has_rows && is_tilt_series && shifting == TL_SHIFTS_EACH) freedom.shifts[TL_MODE_TURN] = shifting;
    return freedom;
}

/* What stays free makes up for what is taken back, unless that hardly moved the rays. */
static tl_status prune(tl_fit *fit, tl_status (*judge)(tl_fit *, tl_error *), int most_steps, tl_error *error)
{
    const double least_pixels = 0.03;
    tl_changes *changes = &fit->best.trial.changes, taken;
    TL_TRY(tl_changes_init(&taken, fit->views, error));
    tl_add_changes(&taken, 1, changes, fit->views);
    const tl_status status = judge(fit, error);
    tl_add_changes(&taken, -1, changes, fit->views);
    const bool has_moved = motion_of(&fit->best.model, &taken) > least_pixels;
    free(taken.shifts);
    TL_TRY(status);
    return has_moved ? tl_settle_candidate(fit, &fit->best, most_steps, error) : TL_OK;
}

static tl_status fit_levels(tl_fit *fit, int find, tl_error *error)
{
    enum { MOST_STEPS = 4, MOST_FINEST_STEPS = 2 };
    const int finest = fit->pyramid->count - 1;
    tl_candidate *best = &fit->best;
    TL_TRY(tl_changes_init(&best->trial.changes, fit->views, error));
    TL_TRY(tl_changes_init(&fit->step, fit->views, error));
    fit->freedom = first_freedom(fit, find);
    fit->work = 2 * MOST_STEPS * (double)tl_element_count(fit->pyramid->levels[finest].integrals.shape);
    TL_TRY(tl_choose_start(fit, find >> TL_FIND_SENSE & 1, error));
    const tl_freedom asked = fit->freedom;
    TL_TRY(tl_open_model(&fit->coarse, fit->context, best->model.level, &best->trial, true, error));
    TL_TRY(tl_carry_volume(&fit->coarse, &best->model, error));
    TL_TRY(tl_linearise(&fit->coarse, &best->trial, &asked, error));
    TL_TRY(tl_measure_shares(fit, error));
    /* Each level may show more, so it tries everything again. Needless shifts still go on every one, since
     * other changes hide in them, and come out only slowly. */
    for (int level = TL_COARSE_LEVEL; level <= finest; level++) {
        const bool is_finest = level == finest && level > TL_COARSE_LEVEL;
        fit->freedom = asked;
        if (level > TL_COARSE_LEVEL) {
            TL_TRY(tl_enter_level(fit, level, best, error));
            TL_TRY(tl_settle_candidate(fit, best, is_finest ? MOST_FINEST_STEPS : MOST_STEPS, error));
        }
        if (level == finest) TL_TRY(tl_try_without(fit, TL_MODE_SLANT, error));
        TL_TRY(prune(fit, tl_judge_level, is_finest ? 1 : MOST_STEPS, error));
    }
    TL_TRY(prune(fit, tl_hold_needless_changes, 1, error));
    TL_TRY(tl_give_verdicts(fit, error));
    fit->report->misfit = tl_share_unexplained(&best->model);
    return TL_OK;
}

tl_status tl_fit_geometry(tl_context *context, const tl_frame_pyramid *pyramid, const tl_scan *stated,
                          int find, tl_progress_span progress, tl_trial *trial, tl_calibration *report,
                          tl_error *error)
{
    tl_fit fit = {.context = context,
                  .pyramid = pyramid,
                  .views = stated->options.views,
                  .stated = &stated->options,
                  .best.trial.stated = stated,
                  .progress = progress,
                  .report = report};
    for (int i = 0; i < TL_QUANTITIES; i++)
        report->findings[i].verdict = find >> i & 1 ? TL_FIT_UNDECIDED : TL_FIT_UNASKED;
    const tl_status status = fit_levels(&fit, find, error);
    *trial = fit.best.trial;
    free(fit.step.shifts);
    tl_close_model(&fit.coarse);
    tl_close_model(&fit.best.model);
    return status;
}
