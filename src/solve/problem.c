/* Completes what a solver is given: the scales of the data, the penalty, the support and the start. */
#include "geometry/orbit.h"
#include "solve/ends.h"

/* The default strength in units of noise x pixel / sqrt(views), which is how the noise in the back projection
 * scales. Voxels cannot match even perfect data, so the noise counts as at least a share of the data's level.
 */
static const double STRENGTH_PER_NOISE = 5, LEAST_NOISE = 0.015;

static void measure_data(tl_solving *job, double *mean_weight)
{
    tl_problem *problem = &job->problem;
    tl_vector_space *space = &job->space;
    const tl_operator *system = problem->system;
    const int64_t count = tl_ray_count(system);
    float *ones = problem->weights ? NULL : tl_new_vector(space, count);
    if (ones) tl_fill(space, count, ones, 1);
    tl_adjoint(system, problem->volume, ones ? ones : problem->weights, tl_all_views(system));
    tl_release_vector(space, ones);
    const tl_dots seen = tl_measure(space, system->voxels, problem->volume, NULL, NULL);
    const double weights = tl_measure(space, count, NULL, NULL, problem->weights).xy;
    job->data_squares = tl_measure(space, count, problem->data, NULL, problem->weights).xx;
    if (space->status == TL_OK && !(seen.xy > 0))
        space->status = TL_FAIL(space->error, TL_ERROR_INPUT, "no ray%s passes through the grid",
                                problem->weights ? " with a weight above zero" : "");
    problem->sensitivity = tl_quotient(seen.xx, seen.xy);
    problem->data_level = sqrt(tl_quotient(job->data_squares, weights));
    *mean_weight = weights / (double)count;
}

static double strength_from_noise(tl_solving *job, double mean_weight)
{
    const tl_scan *scan = job->scan;
    const tl_grid *grid = &job->system.grid;
    const double magnification = tl_magnification(scan, 0), *voxel = grid->voxel,
                 width = tl_length(scan->views[0].column_step) / magnification,
                 height = tl_length(scan->views[0].row_step) / magnification;
    const bool planar = scan->options.rows == 1 && grid->size[2] == 1;
    /* Each view that sees a voxel adds its volume over a pixel's area. In a helix, most views do not. */
    const double views = job->problem.sensitivity / mean_weight * width / (voxel[0] * voxel[1]) *
                         (planar ? 1 : height / voxel[2]);
    job->report.noise = fmax(job->statistics.noise, LEAST_NOISE * job->problem.data_level);
    return STRENGTH_PER_NOISE * job->report.noise * width / sqrt(views);
}

static tl_status start_from_fbp(const tl_solving *job, const tl_array *volume, tl_error *error)
{
    const tl_scan_options *shape = &job->scan->options;
    const tl_array data = tl_contiguous_array(job->problem.data, TL_FLOAT32, job->space.device,
                                              (const int64_t[]){shape->views, shape->rows, shape->columns});
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.filter = TL_FILTER_HANN;
    options.values = TL_VALUES_LINE_INTEGRALS;
    options.progress = tl_report_setup;
    options.progress_user = (void *)job;
    /* What a start lacks says nothing of the solution. */
    const tl_warnings earlier = job->context->warnings;
    const tl_status status =
        tl_reconstruct(job->context, job->scan, &job->system.grid, &data, volume, &options, NULL, error);
    job->context->warnings = earlier;
    return status;
}

static void load_volume(tl_solving *job, tl_import *from, float *vector)
{
    for (int axis = 0; axis < 3; axis++) from->offset[axis] = -job->margins.before[2 - axis];
    const tl_array target = tl_volume_array(&job->space, &job->system.grid, vector);
    tl_load_vector(&job->space, from, &target);
}

/* Filtered back projection cannot leave out the rays that weights reject, so it is not the usual start then.
 */
static void fill_start(tl_solving *job)
{
    tl_vector_space *space = &job->space;
    tl_problem *problem = &job->problem;
    if (space->status != TL_OK) return;
    const tl_array volume = tl_volume_array(space, &job->system.grid, problem->volume);
    const tl_start start = job->options.start;
    if (job->resumed) {
        problem->resumed = true;
        job->report.iterations = job->report.resumed_iterations = job->checkpoint.iterations;
        space->status = tl_read_checkpoint(job->resumed, job->context, &volume, space->error);
    } else if (job->start.array.data) {
        load_volume(job, &job->start, problem->volume);
    } else if (start == TL_START_FBP) {
        space->status = start_from_fbp(job, &volume, space->error);
    } else if (start == TL_START_AUTO && job->solver->proximal && !job->weights.array.data) {
        tl_status status = start_from_fbp(job, &volume, space->error);
        problem->blank = status == TL_ERROR_INPUT;
        if (!problem->blank) space->status = status;
    } else {
        problem->blank = true;
    }
    if (!problem->blank) return;
    tl_fill(space, problem->system->voxels, problem->volume, 0);
    if (start == TL_START_AUTO && job->object_radius > 0) tl_continue_ends(job);
}

static void load_support(tl_solving *job)
{
    tl_problem *problem = &job->problem;
    tl_vector_space *space = &job->space;
    problem->support = tl_new_vector(space, problem->system->voxels);
    load_volume(job, &job->support, problem->support);
    if (tl_measure(space, problem->system->voxels, problem->support, NULL, NULL).xy == 0 &&
        space->status == TL_OK)
        space->status = TL_FAIL(space->error, TL_ERROR_INPUT, "the support is zero everywhere");
}

void tl_pose_problem(tl_solving *job)
{
    const tl_solve_options *given = &job->options;
    tl_problem *problem = &job->problem;
    tl_vector_space *space = problem->space = &job->space;
    problem->system = &job->system.linear;
    problem->grid = job->system.grid;
    problem->misfit = space->scalars;
    problem->subsets = job->report.subsets;
    problem->volume = tl_new_vector(space, problem->system->voxels);
    double mean_weight = 0;
    measure_data(job, &mean_weight);
    if (space->status != TL_OK) return;
    if (given->strength != TL_UNSET)
        job->report.strength = given->strength;
    else if (job->solver->proximal)
        job->report.strength = strength_from_noise(job, mean_weight);
    problem->penalty = job->report.strength * problem->sensitivity / TL_PI;
    problem->huber = given->huber;
    if (job->support.array.data) load_support(job);
    fill_start(job);
}
