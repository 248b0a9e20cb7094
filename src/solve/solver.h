/* What a solver is given, and what it does. Solvers see only the operator and the vectors of its space. */
#pragma once

#include "solve/operator.h"

/* The share of an end's cross-section in a start. It rises as a function of a voxel's index goes from 0 to 1.
 */
typedef struct tl_fade {
    double strength, rise[4];
} tl_fade;

typedef struct tl_problem {
    tl_vector_space *space;
    const tl_operator *system;
    float *volume;        /* the iterate, which holds the start */
    float *data;          /* a solver may overwrite it */
    const float *weights; /* or NULL */
    float *support;       /* zeros and ones, or NULL; a solver may release it */
    bool blank;           /* the start is zero for want of a better one, but for its ends */
    tl_fade ends[2];
    bool resumed; /* the start is an earlier run's iterate */
    float lower, upper;
    int64_t subsets;
    double penalty, huber; /* the first multiplies the plain sum over the voxels */
    double sensitivity;    /* a typical value of the back projected weights */
    double data_level;     /* the data's weighted root mean square */
    double *misfit;        /* among the space's scalars: each iteration leaves its weighted sum of squares */
} tl_problem;

/* The scalars from this one on are the solver's. */
enum { TL_FIRST_FREE_SCALAR = 4 };

typedef struct tl_solver {
    const char *name;
    int64_t usual_iterations;
    int volumes, projection_sets; /* at most, with the iterate and the data but without the weights */
    bool takes_subsets, takes_bounds, takes_penalty;
    size_t state_size; /* the state starts as zeros, and its vectors go with the space */
    void (*begin)(const tl_problem *problem, void *state);
    void (*iterate)(const tl_problem *problem, void *state);
    void (*end)(void *state); /* may be NULL */
} tl_solver;

extern const tl_solver tl_sirt, tl_sart, tl_cgls, tl_mlem, tl_osem, tl_tv;

/* Fills a volume with `level` times what the ends leave of a blank start, which is at least `least`. */
void tl_fill_between_ends(const tl_problem *problem, float *volume, float level, double least);

static inline int64_t tl_ray_count(const tl_operator *system) { return system->views * system->pixels; }

/* Fills `rays` with the length of each within the support. It uses `scratch`, a volume. */
static inline void tl_ray_lengths(const tl_problem *problem, float *scratch, float *rays)
{
    const tl_operator *system = problem->system;
    if (!problem->support) tl_fill(problem->space, scratch, system->voxels, 1);
    tl_forward(system, problem->support ? problem->support : scratch, rays, tl_all_views(system));
}

/* Turns sums into steps, which are zero outside the support and so take its place. */
static inline void tl_invert_within_support(const tl_problem *problem, float *sums, double least)
{
    tl_step(problem->space, (tl_vector_call){TL_INVERSE, problem->system->voxels, .a = sums,
                                             .w = problem->support, .value = (float)least});
    tl_release_vector(problem->space, problem->support);
}
