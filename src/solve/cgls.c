/* Conjugate gradients on the normal equations, with Tikhonov damping. Each step goes to the measured minimum
 * along its direction. The textbook's step is the same in exact arithmetic, but in float it can make the
 * residual grow once the solution is reached. */
#include "solve/solver.h"

/* The first four are in tl_line_search's order. */
enum { Q_R = TL_FIRST_FREE_SCALAR, Q_Q, P_X, P_P, GRADIENT_NORMS };

typedef struct cgls {
    float *p, *g, *q; /* the direction, the descent, and A p. The residual r takes the data's place. */
    int newest;       /* of the two gradient norms */
} cgls;

static void *begin(const tl_problem *problem, const tl_proximal *none)
{
    (void)none;
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    const int64_t n = A->voxels, m = tl_ray_count(A);
    float *x = problem->volume, *r = problem->data;
    cgls *self = tl_new_state(space, sizeof *self);
    if (!self) return NULL;
    self->p = tl_new_vector(space, n);
    self->g = tl_new_vector(space, n);
    self->q = tl_new_vector(space, m);
    tl_fill(space, n, self->p, 0);
    tl_multiply(space, n, x, x, problem->support);
    if (!problem->blank || problem->ends[0].strength + problem->ends[1].strength > 0) {
        tl_forward(A, self->q, x, tl_all_views(A));
        tl_residual(space, m, self->q, problem->data, NULL, NULL, (tl_sum){0});
        tl_assign(space, m, r, self->q);
    }
    if (problem->weights) tl_multiply(space, m, self->q, r, problem->weights);
    return self;
}

static void iterate(const tl_problem *problem, void *state)
{
    cgls *self = state;
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    const int64_t n = A->voxels, m = tl_ray_count(A);
    const float *w = problem->weights, damping = (float)problem->penalty;
    float *x = problem->volume, *r = problem->data, *p = self->p, *g = self->g, *q = self->q;
    double *s = space->scalars, *older = s + GRADIENT_NORMS + self->newest,
           *newer = s + GRADIENT_NORMS + !self->newest;
    const tl_line_search alpha = {s + Q_R, damping};
    self->newest = !self->newest;

    tl_adjoint(A, g, w ? q : r, tl_all_views(A)); /* between iterations, q holds w r */
    tl_damp_gradient(space, n, g, damping, x, problem->support, newer);
    tl_conjugate(space, n, p, g, newer, older, x, s + P_X);
    tl_forward(A, q, p, tl_all_views(A));
    tl_dot_products(space, m, s + Q_R, q, r, w);
    tl_advance(space, n, x, alpha, p);
    tl_reduce_residual(space, m, r, alpha, q, w, problem->misfit);
}

const tl_algorithm tl_cgls = {.volumes = 4, .projection_sets = 2, begin, iterate};
