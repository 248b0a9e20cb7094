/* One call of tl_solve, in three stages, so that a caller can read just the window and free it early. */
#pragma once

#include "ops/correct/correct.h"
#include "solve/checkpoint.h"
#include "solve/solver.h"
#include "solve/statistics.h"
#include "solve/system_matrix.h"
#include "solve/transfer.h"
#include <tomolith/solve.h>

/* What the penalty follows from. They are those of the whole problem, also where a job solves for a part. */
typedef struct tl_scales {
    double sensitivity, data_level; /* as in tl_problem */
    double mean_weight, noise;
} tl_scales;

typedef struct tl_solving {
    tl_context *context;
    const tl_scan *recorded;
    tl_grid grid; /* the caller's */
    tl_solve_options options;
    const tl_solver *solver;
    const tl_proximal *proximal; /* the solver's, or the caller's denoiser */
    tl_model model;              /* the caller's, or one that the solver needs */
    tl_array volume;
    tl_import support, weights, start;
    tl_correction_plan plan;
    tl_scan_window window; /* of the plan's scan: the rays that take part */
    tl_scan *scan;         /* of just those */
    int64_t slab_bytes;    /* for tests: takes the slab operator on any device, with this budget; or 0 */
    bool has_no_volume;    /* it is only planned */
    const char *beside;    /* what the host cannot hold lies in files beside this path; NULL: it is refused */

    bool is_empty; /* it failed as no ray or no support is in the grid */
    tl_data_statistics statistics;
    tl_scales scales;    /* zeros until they are measured, unless they are given */
    double data_squares; /* weighted */
    tl_margins margins;
    tl_orbit own;         /* that scan, about the object's length */
    double object_radius; /* about it; 0 if there are no margins to continue it in */
    double coarse_voxel;  /* for the rest of the object, around a small region; or 0 */
    tl_checkpoint checkpoint;
    tl_reader *resumed; /* or NULL */
    tl_vector_space space;
    tl_system_matrix system;
    tl_problem problem;
    tl_solve_report report;
} tl_solving;

/* Checks the arguments, and finds the window. `job` starts as zeros; free it even if this fails. */
tl_status tl_plan_solving(tl_solving *job, tl_context *context, const tl_scan *scan, const tl_grid *grid,
                          const tl_array *volume, const tl_solve_options *options, tl_error *error);

/* Takes line integrals and weights from `projections` and the options' flats and darks. They hold `held` of
 * the recorded scan, which covers tl_window_to_read's, and are not needed afterwards. */
tl_status tl_load_solving(tl_solving *job, tl_scan_window held, const tl_array *projections, tl_error *error);

tl_status tl_run_solving(tl_solving *job, tl_solve_report *report, tl_error *error);
void tl_solving_free(tl_solving *job);

/* Of a job that is planned. */
bool tl_has_checkpoint_to_resume(const tl_solving *job);
/* Sets `air` to the level that the checkpoint's run had, if an earlier release may have estimated it. */
tl_status tl_recall_air(const tl_solving *job, double *air, tl_error *error);

/* Beside a GPU, a stated budget is for the GPU alone. */
int64_t tl_solving_host_budget(const tl_context *context);
/* Of the job's solver and options, at another size. */
int64_t tl_vector_bytes(const tl_solving *job, int64_t voxels, int64_t rays);
tl_status tl_choose_window(const tl_correction_plan *plan, tl_grid grid, tl_scan_window *window,
                           tl_error *error);

/* Parts of those stages. */
tl_status tl_take_fingerprints(tl_solving *job, const tl_measurement *measured, tl_error *error);
void tl_measure_scales(tl_solving *job);
void tl_pose_problem(tl_solving *job);

/* The change that ends a run, as a share of the volume's norm, in its iteration number `count`; or 0. */
double tl_tolerance_at(const tl_solving *job, int64_t count);

/* Before the first iteration, progress stays at zero. */
bool tl_report_setup(void *job, double done);

/* For a solve within that setup, on line integrals and a grid that needs no margins. */
tl_solve_options tl_inner_options(tl_solving *job, tl_method method);

static inline tl_array tl_rays_array(const tl_solving *job, const float *rays)
{
    return tl_contiguous_array(
        (void *)rays, TL_FLOAT32, job->space.device,
        (const int64_t[]){job->window.views, job->window.rows, job->scan->options.columns});
}
