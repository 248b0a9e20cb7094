/* Completes what a solver is given: the scales of the data, the penalty, the support and the start. */
#include "solve/ends.h"
#include "solve/rest.h"

/* The default strength in units of noise x pixel / sqrt(views), which is how the noise in the back projection
 * scales. Voxels cannot match even perfect data, so the noise counts as at least a share of the data's level.
 */
static const double STRENGTH_PER_NOISE = 5, LEAST_NOISE = 0.015;

/* The same for q-GGMRF, whose threshold is the slope of that noise, noise / (pixel^2 sqrt(views)). */
static const double QGGMRF_STRENGTH = 1.5;

/* A typical value of A^T weights. It uses the volume. */
static double sensitivity_to(const tl_problem *problem, const float *weights)
{
    const tl_operator *A = problem->system;
    float *ones = weights ? NULL : tl_new_vector(problem->space, tl_ray_count(A));
    if (ones) tl_fill(problem->space, tl_ray_count(A), ones, 1);
    tl_adjoint(A, problem->volume, ones ? ones : weights, tl_all_views(A));
    tl_release_vector(problem->space, ones);
    const tl_dots seen = tl_measure(problem->space, A->voxels, problem->volume, NULL, NULL);
    return tl_quotient(seen.xx, seen.xy);
}

void tl_measure_scales(tl_solving *job)
{
    tl_problem *problem = &job->problem;
    tl_vector_space *space = problem->space = &job->space;
    problem->system = &job->system.linear;
    problem->volume = tl_new_vector(space, problem->system->voxels);
    const int64_t count = tl_ray_count(problem->system);
    problem->sensitivity = sensitivity_to(problem, problem->weights);
    const double weights = tl_measure(space, count, NULL, NULL, problem->weights).xy;
    job->data_squares = tl_measure(space, count, problem->data, NULL, problem->weights).xx;
    job->is_empty = space->status == TL_OK && !(problem->sensitivity > 0);
    if (job->is_empty)
        space->status = TL_FAIL(space->error, TL_ERROR_INPUT, "no ray%s passes through the grid",
                                problem->weights ? " with a weight above zero" : "");
    problem->data_level = sqrt(tl_quotient(job->data_squares, weights));
    if (job->scales.sensitivity == 0)
        job->scales = (tl_scales){problem->sensitivity, problem->data_level, weights / (double)count,
                                  job->statistics.noise};
}

/* Each view that sees a voxel adds its volume over a pixel's area. In a helix, most views do not. */
static double sensitivity_of_a_view(const tl_solving *job)
{
    const tl_scan *scan = job->scan;
    const double *voxel = job->system.grid.voxel, height = tl_pixel_at_axis(scan, 1);
    const bool planar = scan->options.rows == 1 && job->system.grid.size[2] == 1;
    return voxel[0] * voxel[1] / tl_pixel_at_axis(scan, 0) * (planar ? 1 : voxel[2] / height);
}

/* Returns the strength that tv would have. */
static double choose_penalty(tl_solving *job)
{
    const tl_scales *scales = &job->scales;
    const tl_solve_options *given = &job->options;
    tl_problem *problem = &job->problem;
    tl_solve_report *report = &job->report;
    const bool is_qggmrf = given->method == TL_METHOD_QGGMRF;
    const double noise = fmax(scales->noise, LEAST_NOISE * scales->data_level),
                 width = tl_pixel_at_axis(job->scan, 0),
                 in_voxel =
                     noise / sqrt(scales->sensitivity / scales->mean_weight / sensitivity_of_a_view(job));
    if (given->strength != TL_UNSET) {
        report->strength = given->strength;
    } else if (job->proximal && !given->denoiser) {
        report->noise = noise;
        report->strength = (is_qggmrf ? QGGMRF_STRENGTH : STRENGTH_PER_NOISE) * in_voxel * width;
    }
    if (is_qggmrf) report->threshold = given->threshold > 0 ? given->threshold : in_voxel / (width * width);
    problem->penalty = report->strength * scales->sensitivity / TL_PI;
    problem->threshold = is_qggmrf ? report->threshold : given->huber;
    return given->method == TL_METHOD_TV && !given->denoiser ? report->strength
                                                             : STRENGTH_PER_NOISE * in_voxel * width;
}

/* How much denser than an even turn the views are where they are densest, as in a limited angle. */
static double crowding(const tl_scan *scan)
{
    const int64_t views = scan->options.views;
    const double reach = tl_radians(15), least_cosine = cos(reach);
    int64_t most = 0;
    for (int64_t view = 0; view < views; view += tl_ceil_div(views, TL_SAMPLED_VIEWS)) {
        const tl_vector direction = tl_central_direction(scan, view);
        int64_t others = -1;
        for (int64_t other = 0; other < views; other++)
            others += fabs(tl_dot(direction, tl_central_direction(scan, other))) > least_cosine;
        most = tl_max(most, others);
    }
    return fmax((double)most / (double)views * TL_PI / (2 * reach), 1);
}

/* Every view sees a stack of discs across the axis edge on, and on a rolled detector they cross the rows.
 * This is the sine of that roll, or 0 if there is no stack. */
static double sine_of_roll(const tl_scan *scan, const tl_grid *grid)
{
    const tl_vector axis = tl_axis_of_turning(scan);
    double sine = 0;
    for (int64_t view = 0; view < scan->options.views; view++)
        sine += fabs(tl_dot(axis, tl_unit(scan->views[view].column_step))) / (double)scan->options.views;
    return scan->options.rows > 1 && grid->size[2] > 1 ? sine : 0;
}

/* The views overlap at low frequencies, as 1 / f. At high ones, each acts alone on the lines along its rays.
 */
static tl_curvature find_curvature(const tl_solving *job)
{
    const tl_problem *problem = &job->problem;
    const tl_grid *grid = &problem->grid;
    const double plain = problem->weights ? sensitivity_to(problem, NULL) : problem->sensitivity,
                 width = tl_pixel_at_axis(job->scan, 0),
                 length =
                     hypot((double)grid->size[0] * grid->voxel[0], (double)grid->size[1] * grid->voxel[1]);
    /* The ramp passes those discs with too high a gain, by a factor that was measured. The thinnest also
     * differ from pixel to pixel along a row, where the ramp does not damp them at all. A mean ray is about
     * half the length, and the solver mends a gain that is twice too high. */
    const double sine = sine_of_roll(job->scan, grid), excess = 0.16 * sine * length,
                 difference = sin(TL_PI / 2 * fmin(sine * width / grid->voxel[2], 1));
    return (tl_curvature){.flat = fmin(sensitivity_of_a_view(job), plain) * length,
                          .ramp = 2 / TL_PI * plain * width * crowding(job->scan),
                          .roll = fmax(excess / fmax(grid->voxel[2], tl_pixel_at_axis(job->scan, 1)), 1),
                          .discs = plain * length * difference * difference / 4,
                          .pixels_in_voxel = fmin(grid->voxel[0], grid->voxel[1]) / width,
                          .weight = tl_quotient(problem->sensitivity, plain),
                          .attenuation =
                              job->scales.data_level / fmax(length / sqrt(2), 2 * job->object_radius)};
}

static tl_status start_from_fbp(const tl_solving *job, const tl_array *volume, tl_error *error)
{
    const tl_array data = tl_rays_array(job, job->problem.data);
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.filter = TL_FILTER_HANN;
    options.backprojection = TL_BACKPROJECTION_DIRECT; /* which needs the least memory beside the vectors */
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
    } else if (start == TL_START_AUTO && job->proximal && !job->weights.array.data) {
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
    job->is_empty = tl_measure(space, problem->system->voxels, problem->support, NULL, NULL).xy == 0 &&
                    space->status == TL_OK;
    if (job->is_empty)
        space->status = TL_FAIL(space->error, TL_ERROR_INPUT, "the support is zero everywhere");
}

void tl_pose_problem(tl_solving *job)
{
    const tl_solve_options *given = &job->options;
    tl_problem *problem = &job->problem;
    const bool is_whole = job->scales.sensitivity == 0;
    tl_measure_scales(job);
    if (job->space.status != TL_OK) return;
    problem->grid = job->system.grid;
    problem->misfit = job->space.scalars;
    problem->subsets = job->report.subsets;
    if (job->coarse_voxel > 0) {
        const double all_round = tl_subtract_rest(job, choose_penalty(job));
        if (is_whole && all_round > 0) job->scales.sensitivity = all_round;
    }
    choose_penalty(job);
    if (job->proximal) problem->curvature = find_curvature(job);
    problem->denoiser = given->denoiser;
    problem->denoiser_user = given->denoiser_user;
    problem->denoise_on_host = given->denoise_on_host;
    if (job->support.array.data) load_support(job);
    fill_start(job);
    if (job->coarse_voxel > 0) tl_drop_other_rays(job);
}
