/* Weighted least squares with any regulariser, by Chambolle and Pock's primal-dual method:
 *
 *   y += (1 / w + 1 / F)^-1 (data - A (2 x - the last x) - y / w)
 *   x = prox(x + step A^T y)
 *
 * F is a ramp filter, so A^T F A step is near the identity, and coarse and fine detail converge together. Its
 * scale comes from the geometry. Where that is too bold, x swings from side to side, and F is weakened. */
#include "solve/solver.h"

enum { SWING = TL_FIRST_FREE_SCALAR, CAUTION = SWING + 2 };

/* The step is limited in two ways: times the data's curvature for the finest detail, and by how far the
 * penalty pulls a voxel in one step, over a typical voxel's value. Half or twice these do nearly as well. */
static const double BOLDNESS = 3.5, LARGEST_PULL = 1.3;
/* Past this ratio of the flat curvature to the ramp, the views leave most to the penalty, and steps are
 * longer. */
static const double SPARSE = 10;

typedef struct primal_dual {
    const tl_proximal *proximal;
    void *proximal_state;
    float step, *ahead, *from, *next, *rays;
    tl_ramp_call ramp;
} primal_dual;

static void *begin(const tl_problem *problem, const tl_proximal *proximal)
{
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    const tl_curvature *curvature = &problem->curvature;
    const int64_t n = A->voxels, m = tl_ray_count(A);
    primal_dual *self = tl_new_state(space, sizeof *self);
    if (!self) return NULL;
    const double flat = fmin(curvature->flat, sqrt(SPARSE * curvature->ramp * curvature->flat)),
                 finest =
                     flat + 2 * curvature->ramp * sqrt(curvature->roll) * fmax(curvature->pixels_in_voxel, 1);
    const double voxel = fmin(problem->grid.voxel[0], problem->grid.voxel[1]);
    self->step =
        (float)(1 / hypot(curvature->weight * finest / BOLDNESS,
                          tl_quotient(problem->penalty, LARGEST_PULL * voxel * curvature->attenuation)));
    self->ahead = tl_new_vector(space, n);
    self->from = tl_new_vector(space, n);
    self->next = tl_new_vector(space, n);
    self->rays = tl_new_vector(space, m);
    self->ramp = (tl_ramp_call){.views = A->views,
                                .rows = A->pixels / A->columns,
                                .columns = A->columns,
                                .duals = tl_new_vector(space, m),
                                .residuals = self->rays,
                                .weights = problem->weights,
                                .flat = (float)(self->step * (curvature->flat + curvature->discs)),
                                .ramp = (float)(self->step * curvature->ramp * curvature->roll),
                                .caution = space->scalars + CAUTION};
    tl_fill(space, m, self->ramp.duals, 0);
    tl_descend(space, n, problem->volume, problem->support, NULL, NULL, problem->bounds);
    tl_assign(space, n, self->ahead, problem->volume);
    self->proximal = proximal;
    self->proximal_state = proximal->begin(problem);
    return self;
}

static void iterate(const tl_problem *problem, void *state)
{
    const primal_dual *self = state;
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    const float *w = problem->weights;
    float *x = problem->volume;
    double *s = space->scalars;

    tl_forward(A, self->rays, self->ahead, tl_all_views(A));
    tl_residual(space, tl_ray_count(A), self->rays, problem->data, w, w, (tl_sum){problem->misfit, false});
    tl_ramp_step(space, &self->ramp);
    tl_adjoint(A, self->from, self->ramp.duals, tl_all_views(A));
    tl_scale_and_add(space, A->voxels, self->from, self->step, x);
    self->proximal->apply(problem, self->proximal_state, self->next, self->from, self->step);
    tl_extrapolate(space, A->voxels, self->ahead, x, self->next, s + SWING);
    tl_heed_swing(space, s + CAUTION, s + SWING);
}

const tl_algorithm tl_primal_dual = {.volumes = 5, .projection_sets = 3, begin, iterate, .warm_up = 20};
