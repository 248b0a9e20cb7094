/* Iterative reconstruction. docs/iterative.md says which method to choose, and what each minimises. */
#ifndef TOMOLITH_SOLVE_H
#define TOMOLITH_SOLVE_H

#include "dataset.h"
#include "project.h"

typedef enum tl_method {
    TL_METHOD_SIRT = 0,
    TL_METHOD_SART = 1, /* SIRT on ordered subsets of the views */
    TL_METHOD_CGLS = 2,
    TL_METHOD_MLEM = 3,
    TL_METHOD_OSEM = 4,  /* MLEM on ordered subsets */
    TL_METHOD_TV = 5,    /* least squares with total variation, Huber's penalty or a denoiser */
    TL_METHOD_QGGMRF = 6 /* least squares with a q-generalised Gaussian Markov random field */
} tl_method;

typedef enum tl_start {
    TL_START_AUTO = 0,  /* FBP for TV and q-GGMRF, if it can be; else blank but for a long object's ends */
    TL_START_BLANK = 1, /* zero; for MLEM and OSEM, one level */
    TL_START_FBP = 2
} tl_start;

typedef struct tl_solve_report {
    size_t size;
    int64_t iterations; /* done so far, with those that a checkpoint held */
    /* The weighted norm of Ax - b over that of b. CGLS gives it after its step, and the others before. */
    double residual;
    int64_t most_iterations, resumed_iterations, subsets;
    double strength, noise; /* as used; the noise is 0 unless the strength came from it */
    tl_grid solved_grid;    /* the grid with the margins that hold the rest of the object */
    bool object_sticks_out; /* of even that grid, so expect false values near its faces */
    bool converged;         /* it ended because the volume had settled */
    tl_model model;
    int64_t slabs;            /* 0, unless the vectors stayed on the host and the GPU took slabs in turn */
    int64_t vector_bytes;     /* the solver's volumes and projection sets */
    double iteration_seconds; /* all of this run's iterations together */
    tl_values values;
    double air;
    int64_t repaired_pixels, outliers;
    double read_seconds;
    double threshold;      /* q-GGMRF's, as used */
    bool vectors_in_files; /* a job's did not fit the host's memory, and lay beside its output */
} tl_solve_report;

static inline tl_solve_report tl_solve_report_defaults(void)
{
    tl_solve_report report;
    memset(&report, 0, sizeof report);
    report.size = sizeof report;
    return report;
}

/* Called on the caller's thread after each iteration. Return false to accept the volume as it is. */
typedef bool (*tl_monitor)(void *user, const tl_solve_report *so_far);

/* Denoises a contiguous float32 volume in place: the grid with its margins, where the solver keeps it. It is
 * called on the caller's thread with no kernel running, and may leave some only on the context's stream.
 * Return false to fail. */
typedef bool (*tl_denoiser)(void *user, const tl_array *volume);

typedef struct tl_solve_options {
    size_t size;
    tl_method method;
    tl_model model;
    int64_t iterations; /* at most; 0: the method's usual number, or until TV or q-GGMRF has settled */
    double tolerance;   /* stop once an iteration changes the volume by less than this share of its norm */
    int64_t subsets;    /* for SART and OSEM; 0: from the number of views */

    /* Of the penalty, in millimetres. TL_UNSET: for CGLS, none, and otherwise from the noise. */
    double strength;
    double huber; /* TV's penalty is quadratic below this slope, in attenuation per millimetre squared */

    double lower, upper; /* bounds on each voxel, or TL_UNSET; CGLS takes none */
    /* Voxels are zero where this is. It has the volume's shape, or one slice for all. Or NULL. */
    const tl_array *support;
    /* For each ray, in the shape of tl_prepare_scan's scan, or of one view for all. Or NULL. */
    const tl_array *weights;
    bool weigh_by_counts; /* multiplies each ray's weight by its transmission */
    bool no_margins;      /* takes the object to lie within the grid */

    tl_start start;
    const tl_array *start_volume; /* takes the place of `start`; or NULL */

    /* As in tl_prepare_options. */
    tl_values values;
    const tl_array *flats, *darks;
    double air;
    const tl_corrections *corrections;

    /* A .nrrd file, which a run replaces with its iterate now and then, and if `progress` stops it; or NULL.
     * With `resume`, a run goes on from this file if it exists, and refuses one from other inputs or options.
     */
    const char *checkpoint;
    bool resume;

    int64_t
        snapshots; /* every this many iterations, `volume` is filled before `monitor` is called; 0: never */
    tl_monitor monitor;
    void *monitor_user;
    tl_progress progress;
    void *progress_user;

    double threshold;     /* the slope above which q-GGMRF keeps edges; 0: from the noise */
    tl_denoiser denoiser; /* takes the place of TV's penalty; or NULL */
    void *denoiser_user;
    bool denoise_on_host;    /* gives it a copy there, if the solver is on a GPU */
    double checkpoint_every; /* seconds; 0: 180 */
} tl_solve_options;

static inline tl_solve_options tl_solve_defaults(void)
{
    tl_solve_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.strength = options.lower = options.upper = TL_UNSET;
    return options;
}

/* Arrays are as for tl_reconstruct. A support, weights or a start on a GPU is contiguous. If `progress` stops
 * the run after an iteration, `volume` and `report` hold what it had reached. `report` may be NULL. */
TL_API tl_status tl_solve(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                          const tl_array *projections, const tl_array *volume,
                          const tl_solve_options *options, tl_solve_report *report, tl_error *error);

/* As tl_solve, but reads the dataset's files as tl_reconstruct_dataset does. */
TL_API tl_status tl_solve_dataset(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                  const tl_array *volume, const tl_solve_options *options,
                                  tl_solve_report *report, tl_error *error);

/* Writes a PNG of `count` residuals on a logarithmic scale. The first is that of iteration `first`. */
TL_API tl_status tl_write_convergence_plot(const char *path, const double *residuals, int64_t count,
                                           int64_t first, bool overwrite, tl_error *error);

#endif
