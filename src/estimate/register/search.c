#include "estimate/register/search.h"

enum { MOST_ROUNDS = 8 };

/* In voxels of the level. */
static const double COARSE_TOLERANCE = 0.01, FINE_TOLERANCE = 0.002, SETTLED = 0.5, PRECISE = 0.1,
                    CREDIBLE = 1;

static const char *const REASONS[] = {
    [TL_VERDICT_NO_OVERLAP] = "the images overlap too little, once their masks and edges are left out",
    [TL_VERDICT_NO_CONTRAST] = "one of the images is constant where they overlap",
    [TL_VERDICT_NO_MATCH] =
        "no transform stands out: the images differ, start too far apart, or look the same "
        "after some motion"};

tl_status tl_import_register_options(const tl_context *context, const tl_register_options *theirs,
                                     const tl_registration *result, tl_register_options *ours,
                                     tl_error *error)
{
    *ours = tl_register_defaults();
    TL_TRY(tl_import_sized(ours, theirs, error));
    if (!context || !result || result->size != sizeof *result)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a registration needs a context, and a result from its defaults");
    if ((unsigned)ours->model > TL_TRANSFORM_AFFINE || (unsigned)ours->metric > TL_METRIC_MUTUAL_INFORMATION)
        return TL_FAIL(error, TL_ERROR_INPUT, "the model or the metric is not a known one");
    return ours->initial ? tl_check_affine(ours->initial, "the initial transform", error) : TL_OK;
}

typedef struct searching {
    tl_search *search;
    const tl_register_options *options;
    tl_objective objective;
    double done;
} searching;

static tl_status report(searching *self, double done, tl_error *error)
{
    const tl_register_options *options = self->options;
    self->done = fmax(self->done, done);
    if (!options->progress || options->progress(options->progress_user, self->done)) return TL_OK;
    return TL_FAIL(error, TL_CANCELLED, "the registration was cancelled");
}

/* Climbs until the objective need not be set up anew. */
static tl_status settle(searching *self, tl_visit visit, tl_registration *result, tl_error *error)
{
    double distance = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && distance > SETTLED; round++) {
        TL_TRY(report(self, ldexp(0.5, -visit.level), error));
        result->verdict = TL_VERDICT_REGISTERED;
        TL_TRY(self->search->prepare(self->search->self, visit, &self->objective, result, error));
        if (result->verdict != TL_VERDICT_REGISTERED) return TL_OK;
        TL_TRY(tl_climb(&self->objective, visit.level ? COARSE_TOLERANCE : FINE_TOLERANCE, &result->transform,
                        &distance, error));
    }
    return TL_OK;
}

/* Leaves the peak as it is if the finest level cannot be compared. */
static tl_status finish(searching *self, tl_effort effort, tl_registration *result, tl_peak *peak,
                        tl_error *error)
{
    TL_TRY(settle(self, (tl_visit){0, self->options->model, effort}, result, error));
    if (result->verdict != TL_VERDICT_REGISTERED) return TL_OK;
    return tl_judge_peak(&self->objective, &result->transform, peak, error);
}

/* What has changed its shape by some voxels has no sharp peak, but may have one in coarser voxels. */
static tl_status judge_coarser(searching *self, tl_registration result, double *doubt, tl_error *error)
{
    for (int level = 1; level < self->search->judged_levels && !(*doubt <= CREDIBLE); level++) {
        TL_TRY(self->search->prepare(self->search->self, (tl_visit){level, self->options->model, TL_QUICK},
                                     &self->objective, &result, error));
        if (result.verdict != TL_VERDICT_REGISTERED) break;
        tl_peak peak;
        TL_TRY(tl_judge_peak(&self->objective, &result.transform, &peak, error));
        *doubt = peak.doubt;
    }
    return TL_OK;
}

static tl_status attempt(searching *self, const tl_affine *start, int coarsest, tl_registration *result,
                         tl_error *error)
{
    *result = tl_registration_defaults();
    result->transform = *start;
    result->uncertainty = INFINITY;
    for (int level = coarsest; level > 0; level--) {
        /* From far off, an affine search would sooner stretch an image than move it. */
        const tl_transform_model model = level == coarsest ? TL_TRANSFORM_RIGID : self->options->model;
        TL_TRY(settle(self, (tl_visit){level, model, TL_QUICK}, result, error));
    }
    tl_peak peak = {0, INFINITY, INFINITY};
    TL_TRY(finish(self, TL_QUICK, result, &peak, error));
    if (isfinite(peak.doubt) && self->search->has_more_data) {
        if (peak.error > PRECISE || peak.doubt > CREDIBLE)
            TL_TRY(finish(self, TL_THOROUGH, result, &peak, error));
        else /* judging takes longer than climbing, and need not be done again */
            TL_TRY(settle(self, (tl_visit){0, self->options->model, TL_POLISHING}, result, error));
    }
    if (result->verdict != TL_VERDICT_REGISTERED) return TL_OK;
    TL_TRY(judge_coarser(self, *result, &peak.doubt, error));
    result->similarity = peak.value;
    if (peak.doubt <= CREDIBLE)
        result->uncertainty = peak.error;
    else
        result->verdict = TL_VERDICT_NO_MATCH;
    return TL_OK;
}

tl_status tl_run_search(tl_search *search, const tl_register_options *options, tl_registration *result,
                        tl_error *error)
{
    searching self = {.search = search, .options = options};
    tl_affine starts[] = {options->initial ? *options->initial : tl_affine_identity(), tl_affine_identity()};
    tl_affine_set_column(&starts[1], 3, search->centre_to_centre);
    const int start_count = !options->initial && tl_length(search->centre_to_centre) > 0 ? 2 : 1;
    tl_registration best = {.verdict = TL_VERDICT_NO_OVERLAP},
                    found; /* of failures, the first to get furthest */
    /* A fine texture in a plain shape shows nothing at coarse levels, which then lead away from a good start.
     */
    for (int coarsest = search->levels - 1; coarsest >= 0 && best.verdict != TL_VERDICT_REGISTERED;
         coarsest--)
        for (int i = 0; i < start_count && best.verdict != TL_VERDICT_REGISTERED; i++) {
            TL_TRY(attempt(&self, &starts[i], coarsest, &found, error));
            if (!best.size || found.verdict == TL_VERDICT_REGISTERED || found.verdict > best.verdict)
                best = found;
        }
    best.reason = REASONS[best.verdict];
    best.evaluations = self.objective.evaluations;
    *result = best;
    return report(&self, 1, error);
}
