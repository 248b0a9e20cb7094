/* What a solver is given, and what it does. It sees a linear operator, a proximal step and vectors. */
#pragma once

#include "solve/operator.h"
#include "solve/steps.h"
#include <tomolith/solve.h>

/* The share of an end's cross-section in a start. It rises as a function of a voxel's index goes from 0 to 1.
 */
typedef struct tl_fade {
    double strength, rise[4];
} tl_fade;

/* Roughly what A^T A multiplies a wave of f cycles a pixel by: flat + ramp / (2 f). */
typedef struct tl_curvature {
    double flat, ramp;
    double roll;            /* at least 1: what a rolled detector multiplies the ramp by, for a few waves */
    double discs;           /* what it adds to `flat`, for a few others */
    double pixels_in_voxel; /* across it */
    double weight;          /* of a typical ray through the grid */
    double attenuation;     /* of a typical voxel */
} tl_curvature;

/* Minimise |A x - data|^2 / 2, weighted, plus penalty R(x), within the support and the bounds. */
typedef struct tl_problem {
    tl_vector_space *space;
    const tl_operator *system;
    tl_grid grid;         /* how the voxels lie */
    float *volume;        /* the iterate, which holds the start */
    float *data;          /* a solver may overwrite it */
    const float *weights; /* or NULL */
    float *support;       /* zeros and ones, or NULL; a solver may release it */
    bool blank;           /* the start is zero for want of a better one, but for its ends */
    tl_fade ends[2];
    bool resumed; /* the start is an earlier run's iterate */
    tl_bounds bounds;
    int64_t subsets;
    double penalty;   /* it multiplies the plain sum over the voxels */
    double threshold; /* the slope below which the penalty is quadratic */
    tl_denoiser denoiser;
    void *denoiser_user;
    bool denoise_on_host;
    tl_curvature curvature; /* for an algorithm with a proximal step */
    double sensitivity;     /* a typical value of the back projected weights */
    double data_level;      /* the data's weighted root mean square */
    double *misfit;         /* among the space's scalars: each iteration leaves its weighted sum of squares */
} tl_problem;

/* The scalars from this one on are the algorithm's. */
enum { TL_FIRST_FREE_SCALAR = 4 };

/* The proximal step of a regulariser R. What `begin` returns goes with the space. */
typedef struct tl_proximal {
    int volumes; /* at most */
    void *(*begin)(const tl_problem *problem);
    /* x = argmin step penalty R(x) + |x - from|^2 / 2, within the bounds and the support */
    void (*apply)(const tl_problem *problem, void *state, float *x, const float *from, float step);
} tl_proximal;

/* What `begin` returns goes with the space, and is NULL only if that has failed. */
typedef struct tl_algorithm {
    int volumes, projection_sets; /* at most, with the iterate and the data but without the weights */
    void *(*begin)(const tl_problem *problem, const tl_proximal *proximal);
    void (*iterate)(const tl_problem *problem, void *state);
    int warm_up; /* the iterations that it takes to regain what a checkpoint lacks */
} tl_algorithm;

extern const tl_algorithm tl_sirt, tl_mlem, tl_cgls, tl_primal_dual;
extern const tl_proximal tl_total_variation, tl_qggmrf, tl_denoising;

typedef struct tl_solver {
    const char *name;
    int64_t usual_iterations;
    const tl_algorithm *algorithm;
    const tl_proximal *proximal; /* or NULL */
    bool takes_subsets, takes_bounds, takes_penalty;
} tl_solver;

/* NULL if it is not a known one. */
const tl_solver *tl_solver_for(tl_method method);

/* Fills a volume with `level` times what the ends leave of a blank start, which is at least `least`. */
void tl_fill_between_ends(const tl_problem *problem, float *volume, float level, double least);
