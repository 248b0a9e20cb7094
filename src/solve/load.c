/* Brings a solver's data to where they fit, and decides the grid that it works on. */
#include "geometry/grid.h"
#include "solve/solving.h"
#include "stream/project_arrays.h"

#include <unistd.h>

bool tl_report_setup(void *job, double done)
{
    (void)done;
    const tl_solve_options *given = &((const tl_solving *)job)->options;
    return !given->progress || given->progress(given->progress_user, 0);
}

tl_solve_options tl_inner_options(tl_solving *job, tl_method method)
{
    tl_solve_options options = tl_solve_defaults();
    options.method = method;
    options.values = TL_VALUES_LINE_INTEGRALS;
    options.no_margins = true;
    options.lower = job->options.lower;
    options.upper = job->options.upper;
    options.progress = tl_report_setup;
    options.progress_user = job;
    return options;
}

static int64_t pixels_of(const tl_solving *job) { return job->window.rows * job->scan->options.columns; }

int64_t tl_vector_bytes(const tl_solving *job, int64_t voxels, int64_t rays)
{
    const tl_solve_options *given = &job->options;
    const tl_solver *solver = job->solver;
    int64_t volumes = solver->algorithm->volumes + (job->proximal ? job->proximal->volumes : 0) +
                      (tl_tolerance_at(job, 1) > 0),
            sets = solver->algorithm->projection_sets + (job->weights.array.data || given->weigh_by_counts);
    return (volumes * voxels + sets * rays) * (int64_t)sizeof(float);
}

static int64_t vector_bytes(const tl_solving *job, int64_t voxels)
{
    return tl_vector_bytes(job, voxels, job->window.views * pixels_of(job));
}

static bool fits(const tl_solving *job, int64_t voxels, int64_t budget)
{
    return !job->slab_bytes &&
           vector_bytes(job, voxels) + tl_plan_bytes(voxels, job->window.views, pixels_of(job)) <= budget;
}

int64_t tl_solving_host_budget(const tl_context *context)
{
    return tl_context_host_budget(context->device == TL_HOST ? context : &(const tl_context){0});
}

/* Sends further vectors to files if the host cannot hold them all. */
static tl_status check_host(tl_solving *job, int64_t voxels, int64_t held, tl_error *error)
{
    const bool is_stated = job->context->device == TL_HOST && job->context->memory;
    const int64_t budget = tl_solving_host_budget(job->context) + (is_stated ? 0 : held),
                  bytes = vector_bytes(job, voxels);
    if (bytes > budget) job->space.beside = job->beside;
    if (bytes <= budget || job->beside) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_MEMORY,
        "%s needs %.3g GiB of the host's memory, but may take %.3g: reconstruct from files to a file, "
        "or fewer slices at a time, or bin",
        job->solver->name, (double)bytes / (1 << 30), (double)budget / (1 << 30));
}

static tl_status load_rays(tl_solving *job, const tl_measurement *measured, bool on_host, tl_error *error)
{
    tl_vector_space *space = &job->space;
    const int64_t count = job->window.views * pixels_of(job);
    const char *beside = space->beside;
    tl_space_close(space);
    tl_space_open(space, job->context, on_host, error);
    space->beside = beside;
    job->problem.data = tl_new_vector(space, count);
    TL_TRY(space->status);
    tl_correction_job correction = {.plan = &job->plan,
                                    .measured = *measured,
                                    .window = job->window,
                                    .integrals = tl_rays_array(job, job->problem.data),
                                    .progress = {tl_report_setup, job, 0, 1}};
    tl_prepare_report corrected;
    TL_TRY(tl_correct(job->context, &correction, &corrected, error));
    job->report.repaired_pixels = corrected.repaired_pixels;
    job->report.outliers = corrected.outliers;

    const bool has_weights = job->weights.array.data;
    if (!has_weights && !job->options.weigh_by_counts) return TL_OK;
    float *weights = tl_new_vector(space, count);
    const tl_array target = tl_rays_array(job, weights);
    job->problem.weights = weights;
    if (has_weights) tl_load_vector(space, &job->weights, &target);
    if (job->options.weigh_by_counts)
        tl_weigh_by_transmission(space, count, weights, job->problem.data, has_weights ? weights : NULL);
    return space->status;
}

bool tl_has_checkpoint_to_resume(const tl_solving *job)
{
    return job->options.checkpoint && job->options.resume && access(job->options.checkpoint, F_OK) == 0;
}

/* The margins are the earlier run's, which another device or release might have found a little otherwise. */
static tl_status open_checkpoint(tl_solving *job, tl_error *error)
{
    const char *path = job->options.checkpoint;
    tl_grid theirs;
    TL_TRY(tl_open_checkpoint(path, &job->checkpoint, &theirs, &job->resumed, error));
    for (int axis = 0; axis < 3; axis++) {
        const int64_t spare = theirs.size[axis] - job->grid.size[axis];
        double before = round((tl_grid_position(&job->grid, axis, 0) - tl_grid_position(&theirs, axis, 0)) /
                              job->grid.voxel[axis]);
        if (!(before >= 0 && before <= (double)spare))
            return TL_FAIL(error, TL_ERROR_INPUT, "the volume in %s does not hold the grid", path);
        job->margins.before[axis] = (int64_t)before;
        job->margins.after[axis] = spare - (int64_t)before;
    }
    return TL_OK;
}

static tl_status find_margins(tl_solving *job, tl_error *error)
{
    const tl_array data = tl_rays_array(job, job->problem.data);
    tl_gather_statistics(&job->space, &data, job->problem.weights, &job->statistics);
    TL_TRY(job->space.status);
    if (!job->options.no_margins) {
        TL_TRY(tl_find_object_frame(&job->own, job->scan, error));
        tl_margins found = tl_find_margins(job->scan, &job->own, &job->grid, job->statistics.silhouettes,
                                           job->statistics.silhouette_count, !job->support.array.data);
        tl_margins narrow = found;
        TL_TRY(tl_limit_margins(job->scan, &job->grid, &found, error));
        /* Without a penalty, a small grid sooner fits the noise, so it is only the last resort. */
        if (job->proximal || found.too_narrow)
            job->coarse_voxel = tl_narrow_margins(job->scan, &job->grid, &narrow);
        if (job->coarse_voxel > 0) found = narrow;
        TL_TRY(tl_limit_margins(job->scan, &job->grid, &found, error));
        job->report.object_sticks_out = found.too_narrow;
        job->object_radius = found.radius;
        if (!job->resumed) job->margins = found;
    }
    job->report.solved_grid = tl_grid_with_margins(&job->grid, &job->margins);
    return TL_OK;
}

tl_status tl_load_solving(tl_solving *job, tl_scan_window held, const tl_array *projections, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    tl_context *context = job->context;
    const tl_prepare_options levels = {
        .values = given->values, .flats = given->flats, .darks = given->darks, .air = given->air};
    tl_measurement measured;
    TL_TRY(tl_import_measurement(context, job->recorded, held, projections, &levels, &measured, error));
    const int64_t budget = tl_context_device_budget(context);
    bool on_host = context->device == TL_HOST || !fits(job, tl_element_count(job->grid.size), budget);
    if (on_host) TL_TRY(check_host(job, tl_element_count(job->grid.size), 0, error));
    if (given->checkpoint) TL_TRY(tl_take_fingerprints(job, &measured, error));
    if (tl_has_checkpoint_to_resume(job)) TL_TRY(open_checkpoint(job, error));
    TL_TRY(tl_settle_air(context, &measured, error));
    tl_crop_measurement(&job->plan, &measured);
    job->report.values = measured.values;
    job->report.air = measured.air;
    TL_TRY(load_rays(job, &measured, on_host, error));
    TL_TRY(find_margins(job, error));

    const tl_grid *grid = &job->report.solved_grid;
    const int64_t voxels = tl_element_count(grid->size);
    if (on_host || !fits(job, voxels, budget)) {
        TL_TRY(check_host(job, voxels, on_host ? job->space.bytes : 0, error));
        if (!on_host) TL_TRY(load_rays(job, &measured, true, error));
    }
    const int64_t slab_bytes =
        job->space.device == context->device && !job->space.beside ? 0 : tl_max(budget, 1);
    tl_open_system_matrix(&job->system, &job->space, job->scan, grid, job->model,
                          job->slab_bytes ? job->slab_bytes : slab_bytes);
    job->report.model = job->system.model;
    job->report.vectors_in_files = job->space.beside != NULL;
    job->report.slabs = job->system.slabs;
    return job->space.status;
}
