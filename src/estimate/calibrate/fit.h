/* The state of a calibration, and its steps from coarse levels to fine ones. */
#pragma once

#include "estimate/calibrate/descent.h"
#include <tomolith/calibrate.h>

typedef struct tl_candidate {
    tl_trial trial;
    tl_fit_model model; /* zeros until it enters a level */
} tl_candidate;

typedef struct tl_fit {
    tl_context *context;
    const tl_frame_pyramid *pyramid;
    int64_t views;
    const tl_scan_options *stated;
    tl_candidate best;
    tl_freedom freedom;
    tl_changes step;
    tl_fit_model coarse;     /* a model of that level stays, to try what the data can tell apart */
    double shares[TL_MODES]; /* of each common change, that nothing else can mimic there */
    tl_progress_span progress;
    double work_done, work; /* in pixels, for the progress */
    tl_calibration *report;
} tl_fit;

/* How far a mode is thought to stray, in its own units. */
double tl_expected_change(const tl_fit *fit, int mode);

/* The variance of a fitted value is one of these over the energy of a unit of it: in all views, or in one. */
double tl_misfit_variance(const tl_fit_model *model);
double tl_view_variance(const tl_fit_model *model);

tl_descent tl_descent_for(const tl_fit *fit, const tl_fit_model *model, const tl_freedom *freedom);

/* Moves a candidate to a level, and reconstructs its volume there. */
tl_status tl_enter_level(tl_fit *fit, int level, tl_candidate *candidate, tl_error *error);

/* Gauss-Newton steps, until they are small or gain nothing. */
tl_status tl_settle_candidate(tl_fit *fit, tl_candidate *candidate, int most_steps, tl_error *error);

/* start.c. Leaves the best of the starts settled on the coarse level. */
tl_status tl_choose_start(tl_fit *fit, bool tries_sense, tl_error *error);

/* verdicts.c, in the order of their use. The first fills in `shares`. The others take back changes of the
 * best candidate, and hold them: one that the misfit does not need, what its level cannot tell and the shifts
 * that are not significant, and then the rest that are not. The last also completes the report's verdicts and
 * errors. */
tl_status tl_measure_shares(tl_fit *fit, tl_error *error);
tl_status tl_try_without(tl_fit *fit, int mode, tl_error *error);
tl_status tl_judge_level(tl_fit *fit, tl_error *error);
tl_status tl_hold_needless_changes(tl_fit *fit, tl_error *error);
tl_status tl_give_verdicts(tl_fit *fit, tl_error *error);

/* Fits what `find` names, as in tl_calibrate_options. Free the trial's shifts even if this fails. */
tl_status tl_fit_geometry(tl_context *context, const tl_frame_pyramid *pyramid, const tl_scan *stated,
                          int find, tl_progress_span progress, tl_trial *trial, tl_calibration *report,
                          tl_error *error);

extern const tl_quantity tl_quantity_of_mode[TL_MODES];
