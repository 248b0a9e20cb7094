/* Checks a call of tl_solve, and settles what needs no data. */
#include "geometry/grid.h"
#include "geometry/part_of_scan.h"
#include "ops/project/projector.h"
#include "solve/options.h"
#include "solve/solving.h"
#include "solve/subsets.h"

#include <inttypes.h>
#include <strings.h>

static tl_status settle_bounds(tl_solving *job, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    double lower = given->lower == TL_UNSET ? -INFINITY : given->lower,
           upper = given->upper == TL_UNSET ? INFINITY : given->upper;
    if (!job->solver->takes_bounds && (given->lower != TL_UNSET || given->upper != TL_UNSET))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no bounds: use sirt, or tv with a strength of 0",
                       job->solver->name);
    if (given->method == TL_METHOD_MLEM || given->method == TL_METHOD_OSEM) lower = lower < 0 ? 0 : lower;
    if (!(lower < upper && lower < FLT_MAX && upper > -FLT_MAX))
        return TL_FAIL(error, TL_ERROR_INPUT, "the lower bound, %g, must be below the upper one, %g", lower,
                       upper);
    job->problem.bounds = (tl_bounds){(float)fmax(lower, -FLT_MAX), (float)fmin(upper, FLT_MAX)};
    return TL_OK;
}

static tl_status check_options(tl_solving *job, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    const tl_solver *solver = job->solver = tl_solver_for(given->method);
    if (!solver || (unsigned)given->start > TL_START_FBP)
        return TL_FAIL(error, TL_ERROR_INPUT, "the method or its start is not a known one");
    const tl_solve_options defaults = tl_solve_defaults();
    TL_TRY(tl_check_options(tl_solver_options, given, &defaults, error));
    if (given->subsets > 1 && !solver->takes_subsets)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no subsets: only sart and osem do", solver->name);
    if (given->strength != TL_UNSET && !solver->takes_penalty)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no strength: only tv, qggmrf and cgls do",
                       solver->name);
    if (given->huber > 0 && given->method != TL_METHOD_TV)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no Huber threshold: only tv does", solver->name);
    if (given->threshold > 0 && given->method != TL_METHOD_QGGMRF)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no threshold: only qggmrf does", solver->name);
    if (given->denoiser && given->method != TL_METHOD_TV)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes no denoiser: only tv does", solver->name);
    if (given->denoiser && (given->strength != TL_UNSET || given->huber > 0))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a denoiser takes the place of the penalty, so give no strength or Huber threshold");
    job->proximal = given->denoiser ? &tl_denoising : solver->proximal;
    if (given->resume && !given->checkpoint)
        return TL_FAIL(error, TL_ERROR_INPUT, "resuming needs the name of a checkpoint");
    const char *ending = given->checkpoint ? strrchr(given->checkpoint, '.') : ".nrrd";
    if (!ending || strcasecmp(ending, ".nrrd") != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the name of the checkpoint, %s, must end in .nrrd",
                       given->checkpoint);
    return settle_bounds(job, error);
}

/* One frame may stand for all, if `repeats`. */
static tl_status import(const tl_context *context, const tl_array *theirs, int new_axis,
                        const int64_t shape[3], bool repeats, tl_import *ours, tl_error *error)
{
    if (!theirs) return TL_OK;
    TL_TRY(tl_import_array(context, theirs, new_axis, ours->name, &ours->array, error));
    int64_t frames = repeats && ours->array.shape[0] == 1 ? 1 : shape[0];
    return tl_array_expect_shape(&ours->array, (const int64_t[]){frames, shape[1], shape[2]}, ours->name,
                                 error);
}

static tl_status import_arrays(tl_solving *job, const tl_array *volume, tl_error *error)
{
    const tl_solve_options *given = &job->options;
    const tl_scan_options *rays = &(job->plan.cropped ? job->plan.cropped : job->recorded)->options;
    const int64_t shape[3] = {job->grid.size[2], job->grid.size[1], job->grid.size[0]};
    if (!job->has_no_volume)
        TL_TRY(tl_import_result(job->context, volume, 0, shape, "the volume", &job->volume, error));
    job->support = (tl_import){.name = "the support", .meaning = TL_MASK};
    job->start = (tl_import){.name = "the start", .meaning = TL_ANY_VALUES};
    job->weights = (tl_import){.name = "the weights",
                               .meaning = TL_WEIGHTS,
                               .transposed = job->plan.sideways,
                               .offset = {job->window.first_view, job->window.first_row}};
    TL_TRY(import(job->context, given->support, 0, shape, true, &job->support, error));
    TL_TRY(import(job->context, given->start_volume, 0, shape, false, &job->start, error));
    /* A file of two axes, such as a sinogram's mask, comes as one frame. */
    const tl_array *weights = given->weights;
    tl_array sinogram;
    if (weights && weights->axes == 3 && rays->rows == 1 && weights->shape[0] == 1) {
        sinogram = (tl_array){weights->data,
                              weights->type,
                              weights->device,
                              2,
                              {weights->shape[1], weights->shape[2]},
                              {weights->strides[1], weights->strides[2]}};
        weights = &sinogram;
    }
    return import(job->context, weights, rays->rows == 1,
                  (const int64_t[]){rays->views, rays->rows, rays->columns}, true, &job->weights, error);
}

/* The slices at the edge of a cone's window are poorly known, and pass their errors on, so it reaches past
 * the grid. A scan that filtered back projection cannot take keeps all its rays. */
tl_status tl_choose_window(const tl_correction_plan *plan, tl_grid grid, tl_scan_window *window,
                           tl_error *error)
{
    enum { SPARE_SLICES = 4 };
    if (tl_scan_is_cone(plan->scan)) grid.size[2] += (int64_t)2 * SPARE_SLICES;
    const tl_status status = tl_fbp_window(plan->scan, &grid, window, error);
    if (status == TL_ERROR_MEMORY) return status;
    *window = tl_window_to_correct(plan, status == TL_OK ? *window : tl_whole_window(plan->scan));
    return TL_OK;
}

/* MLEM multiplies, so a negative weight could turn a voxel's sign. */
static tl_status choose_model(tl_solving *job, tl_error *error)
{
    job->model = job->options.model;
    if (job->solver->algorithm != &tl_mlem) return TL_OK;
    if (job->model == TL_MODEL_WARPED)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s needs weights of one sign, which the warped model lacks: use joseph",
                       job->solver->name);
    if (job->model != TL_MODEL_AUTO) return TL_OK;
    tl_rays rays;
    const tl_status status = tl_rays_init(&rays, job->scan, &job->grid, error);
    job->model = tl_positive_model(&rays);
    tl_rays_free(&rays);
    return status;
}

tl_status tl_plan_solving(tl_solving *job, tl_context *context, const tl_scan *scan, const tl_grid *grid,
                          const tl_array *volume, const tl_solve_options *options, tl_error *error)
{
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a scan and a grid");
    job->context = context;
    job->recorded = scan;
    job->grid = *grid;
    job->options = tl_solve_defaults();
    job->report = tl_solve_report_defaults();
    const tl_solve_options *given = &job->options;
    TL_TRY(tl_import_sized(&job->options, options, error));
    TL_TRY(check_options(job, error));
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(tl_plan_corrections(scan, given->corrections, &job->plan, error));
    TL_TRY(tl_choose_window(&job->plan, *grid, &job->window, error));
    TL_TRY(tl_part_of_scan(job->plan.scan, job->window, &job->scan, error));
    TL_TRY(choose_model(job, error));

    const int64_t views = job->window.views;
    if (given->subsets > views)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%" PRId64 " subsets were asked for, but only %" PRId64 " views take part",
                       given->subsets, views);
    job->report.subsets = !job->solver->takes_subsets ? 1
                          : given->subsets            ? given->subsets
                                                      : tl_usual_subsets(views);
    job->report.most_iterations = given->iterations ? given->iterations : job->solver->usual_iterations;
    return import_arrays(job, volume, error);
}

void tl_solving_free(tl_solving *job)
{
    tl_projector_free(job->system.plan);
    tl_space_close(&job->space);
    tl_reader_free(job->resumed);
    tl_orbit_free(&job->own);
    tl_scan_free(job->scan);
    tl_correction_plan_free(&job->plan);
}

tl_status tl_solve(tl_context *context, const tl_scan *scan, const tl_grid *grid, const tl_array *projections,
                   const tl_array *volume, const tl_solve_options *options, tl_solve_report *report,
                   tl_error *error)
{
    tl_solving job = {0};
    tl_status status = tl_plan_solving(&job, context, scan, grid, volume, options, error);
    if (status == TL_OK) status = tl_load_solving(&job, tl_whole_window(scan), projections, error);
    if (status == TL_OK) status = tl_run_solving(&job, report, error);
    tl_solving_free(&job);
    return status;
}
