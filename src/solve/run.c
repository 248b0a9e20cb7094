/* The loop around a solver's iterations. It waits for the device only to tell a callback or to test a
 * tolerance. */
#include "core/clock.h"
#include "solve/solving.h"

enum { CHANGE = 1, NORM }; /* among the scalars, after the misfit */

static void read_residual(tl_solving *job)
{
    double misfit = tl_read_scalar(&job->space, job->problem.misfit);
    job->report.residual = sqrt(tl_quotient(misfit, job->data_squares));
    if (!isfinite(misfit) && job->space.status == TL_OK)
        job->space.status =
            TL_FAIL(job->space.error, TL_ERROR_INPUT,
                    "%s left the range of floats: the data, the weights or the start are far too large",
                    job->solver->name);
}

/* What is left for the primal-dual method to do is about a third of its last change times its iterations. */
double tl_tolerance_at(const tl_solving *job, int64_t count)
{
    const double settled = 0.02;
    const tl_solve_options *given = &job->options;
    if (given->tolerance > 0 || given->iterations > 0 || !job->proximal) return given->tolerance;
    return settled / (double)tl_max(count, 10);
}

/* Without a stated tolerance, the slices of the margins do not count, as they are the last to settle. And a
 * part that holds only air is judged by the whole. */
static bool has_settled(tl_solving *job, float *previous)
{
    tl_vector_space *space = &job->space;
    double *s = space->scalars;
    const bool is_stated = job->options.tolerance > 0;
    const int64_t *size = job->system.grid.size,
                  skip = is_stated ? 0 : job->margins.before[2] * size[1] * size[0],
                  count = (is_stated ? size[2] : job->grid.size[2]) * size[1] * size[0];
    tl_track_change(space, count, s + CHANGE, previous + skip, job->problem.volume + skip);
    const double faintest = is_stated ? 0 : job->problem.curvature.attenuation / 2,
                 norm = fmax(sqrt(tl_read_scalar(space, s + NORM)), faintest * sqrt((double)count));
    return sqrt(tl_read_scalar(space, s + CHANGE)) <= tl_tolerance_at(job, job->report.iterations) * norm;
}

static void store_volume(tl_solving *job)
{
    const tl_array solved = tl_volume_array(&job->space, &job->system.grid, job->problem.volume);
    const int64_t *before = job->margins.before;
    tl_store_vector(&job->space, &solved, (const int64_t[]){before[2], before[1], before[0]}, &job->volume);
}

static bool monitor_goes_on(tl_solving *job)
{
    const tl_solve_options *given = &job->options;
    if (!given->monitor) return true;
    read_residual(job);
    if (given->snapshots && job->report.iterations % given->snapshots == 0) store_volume(job);
    return job->space.status != TL_OK || given->monitor(given->monitor_user, &job->report);
}

static bool progress_goes_on(tl_solving *job)
{
    const tl_solve_options *given = &job->options;
    const tl_solve_report *report = &job->report;
    if (!given->progress) return true;
    tl_space_wait(&job->space);
    return given->progress(given->progress_user,
                           (double)(report->iterations - report->resumed_iterations) /
                               (double)(report->most_iterations - report->resumed_iterations));
}

static tl_status keep_iterate(tl_solving *job, tl_error *error)
{
    const char *path = job->options.checkpoint;
    const tl_array solved = tl_volume_array(&job->space, &job->system.grid, job->problem.volume);
    job->checkpoint.iterations = job->report.iterations;
    return path ? tl_save_checkpoint(path, &job->checkpoint, job->context, &job->system.grid, &solved, error)
                : TL_OK;
}

/* A run that cannot keep its iterate may still finish. */
static void keep_iterate_if_due(tl_solving *job, double *last)
{
    const double usual_seconds = 180, asked = job->options.checkpoint_every;
    if (!job->options.checkpoint || tl_now() - *last < (asked > 0 ? asked : usual_seconds)) return;
    read_residual(job); /* which fails if the iterate is spoilt */
    tl_error cause;
    if (job->space.status == TL_OK && keep_iterate(job, &cause) != TL_OK)
        tl_context_warn(job->context, "a checkpoint was left out: %.900s", cause.message);
    *last = tl_now();
}

/* Returns false if `progress` stopped it. */
static bool run_solver(tl_solving *job)
{
    const tl_algorithm *algorithm = job->solver->algorithm;
    void *state = algorithm->begin(&job->problem, job->proximal);
    tl_vector_space *space = &job->space;
    tl_solve_report *report = &job->report;
    bool goes_on = true, stopped = false;
    for (int64_t left = tl_min(report->resumed_iterations, algorithm->warm_up);
         left > 0 && !stopped && space->status == TL_OK; left--) {
        algorithm->iterate(&job->problem, state);
        stopped = !progress_goes_on(job);
    }
    const int64_t voxels = job->system.linear.voxels;
    float *previous = tl_tolerance_at(job, 1) > 0 ? tl_new_vector(space, voxels) : NULL;
    if (previous) tl_assign(space, voxels, previous, job->problem.volume);
    report->vector_bytes = space->most_bytes;
    tl_space_wait(space);
    const double started = tl_now();
    double kept = started;
    while (goes_on && !stopped && report->iterations < report->most_iterations && space->status == TL_OK) {
        algorithm->iterate(&job->problem, state);
        report->iterations++;
        report->converged = previous && has_settled(job, previous);
        goes_on = monitor_goes_on(job) && !report->converged;
        stopped = !progress_goes_on(job);
        if (goes_on && !stopped) keep_iterate_if_due(job, &kept);
    }
    read_residual(job);
    report->iteration_seconds = tl_now() - started;
    return !stopped;
}

/* For a checkpoint that holds all the iterations that were asked for. */
static void measure_residual(tl_solving *job)
{
    const tl_problem *problem = &job->problem;
    const tl_operator *A = problem->system;
    float *rays = tl_new_vector(&job->space, tl_ray_count(A));
    tl_forward(A, rays, problem->volume, tl_all_views(A));
    tl_residual(&job->space, tl_ray_count(A), rays, problem->data, NULL, problem->weights,
                (tl_sum){problem->misfit, .add = false});
    read_residual(job);
}

tl_status tl_run_solving(tl_solving *job, tl_solve_report *report, tl_error *error)
{
    tl_pose_problem(job);
    TL_TRY(job->space.status);
    bool finished = true;
    if (job->report.iterations < job->report.most_iterations)
        finished = run_solver(job);
    else
        measure_residual(job);
    store_volume(job);
    TL_TRY(job->space.status);
    tl_export_sized(report, &job->report);
    if (finished) return TL_OK;
    TL_TRY(keep_iterate(job, error));
    return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
}
