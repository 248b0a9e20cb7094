/* Weighted least squares with any regulariser, by Beck and Teboulle's FISTA. Its steps are the inverse of a
 * diagonal that bounds the data's curvature, and its momentum starts again whenever it overshoots, as
 * O'Donoghue and Candes propose. */
#include "solve/solver.h"

enum { OVERSHOOT = TL_FIRST_FREE_SCALAR, MOMENTUM };

static const double LEAST_CURVATURE = 0.05; /* as a share of a typical one, for voxels that few rays see */

typedef struct fista {
    const tl_proximal *proximal;
    void *proximal_state;
    float *ahead, *descent, *steps, *next, *rays;
} fista;

/* steps = 1 / (A^T w A 1) */
static void find_steps(const tl_problem *problem, const fista *self)
{
    const tl_operator *A = problem->system;
    tl_ray_lengths(problem, self->rays, self->descent);
    tl_multiply(problem->space, tl_ray_count(A), self->rays, self->rays, problem->weights);
    tl_adjoint(A, self->steps, self->rays, tl_all_views(A));
    const tl_dots sums = tl_measure(problem->space, A->voxels, self->steps, NULL, problem->support);
    tl_invert_within_support(problem, self->steps,
                             fmax(LEAST_CURVATURE * tl_quotient(sums.xx, sums.xy), FLT_MIN));
}

static void *begin(const tl_problem *problem, const tl_proximal *proximal)
{
    tl_vector_space *space = problem->space;
    const int64_t n = problem->system->voxels;
    fista *self = tl_new_state(space, sizeof *self);
    if (!self) return NULL;
    self->descent = tl_new_vector(space, n);
    self->steps = tl_new_vector(space, n);
    self->rays = tl_new_vector(space, tl_ray_count(problem->system));
    find_steps(problem, self);
    self->ahead = tl_new_vector(space, n);
    self->next = tl_new_vector(space, n);
    tl_descend(space, n, problem->volume, self->steps, NULL, NULL, problem->bounds);
    tl_assign(space, n, self->ahead, problem->volume);
    self->proximal = proximal;
    self->proximal_state = proximal->begin(problem);
    return self;
}

static void iterate(const tl_problem *problem, void *state)
{
    const fista *self = state;
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    const float *w = problem->weights;
    float *x = problem->volume, *y = self->ahead, *r = self->rays;
    double *s = space->scalars;

    tl_forward(A, r, y, tl_all_views(A));
    tl_residual(space, tl_ray_count(A), r, problem->data, w, w, (tl_sum){problem->misfit, .add = false});
    tl_adjoint(A, self->descent, r, tl_all_views(A));
    self->proximal->apply(problem, self->proximal_state, self->next, y, self->steps, self->descent);
    tl_measure_overshoot(space, A->voxels, s + OVERSHOOT, y, self->next, x, self->steps);
    tl_extrapolate(space, A->voxels, y, x, self->next, s + OVERSHOOT, s + MOMENTUM);
}

const tl_algorithm tl_fista = {.volumes = 5, .projection_sets = 2, begin, iterate};
