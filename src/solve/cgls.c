/* Conjugate gradients on the normal equations, with Tikhonov damping. Each step goes to the measured minimum
 * along its direction. The textbook's step is the same in exact arithmetic, but in float it can make the
 * residual grow once the solution is reached. */
#include "solve/solver.h"

/* With p the direction, q its projections, and r the residual. The first four are in TL_CG_MOVE's order. */
enum { Q_R = TL_FIRST_FREE_SCALAR, Q_Q, P_X, P_P, GRADIENT_NORMS };

typedef struct cgls {
    float *direction, *gradient, *rays;
    int newest; /* of the two gradient norms */
} cgls;

/* The residual takes the data's place. */
static void begin(const tl_problem *problem, void *state)
{
    cgls *self = state;
    tl_vector_space *space = problem->space;
    const int64_t voxels = problem->system->voxels, rays = tl_ray_count(problem->system);
    self->direction = tl_new_vector(space, voxels);
    self->gradient = tl_new_vector(space, voxels);
    self->rays = tl_new_vector(space, rays);
    tl_fill(space, self->direction, voxels, 0);
    tl_step(space, (tl_vector_call){TL_PRODUCT, voxels, .a = problem->volume, .x = problem->volume,
                                    .y = problem->support, .value = 1});
    if (!problem->blank || problem->ends[0].strength + problem->ends[1].strength > 0) {
        tl_forward(problem->system, problem->volume, self->rays, tl_all_views(problem->system));
        tl_step(space, (tl_vector_call){TL_RESIDUAL, rays, .a = self->rays, .x = problem->data});
        tl_step(space, (tl_vector_call){TL_PRODUCT, rays, .a = problem->data, .x = self->rays, .value = 1});
    }
    if (problem->weights)
        tl_step(space, (tl_vector_call){TL_PRODUCT, rays, .a = self->rays, .x = problem->data,
                                        .y = problem->weights, .value = 1});
}

static void iterate(const tl_problem *problem, void *state)
{
    cgls *self = state;
    tl_vector_space *space = problem->space;
    const tl_operator *system = problem->system;
    const int64_t voxels = system->voxels, rays = tl_ray_count(system);
    const float damping = (float)problem->penalty;
    float *residual = problem->data, *weighted = problem->weights ? self->rays : NULL;
    double *s = space->scalars, *older = s + GRADIENT_NORMS + self->newest,
           *newer = s + GRADIENT_NORMS + !self->newest;
    self->newest = !self->newest;

    tl_back(system, weighted ? weighted : residual, self->gradient, tl_all_views(system));
    tl_step(space, (tl_vector_call){TL_CG_GRADIENT, voxels, .a = self->gradient, .x = problem->volume,
                                    .w = problem->support, .value = damping, .sums = {newer}});
    tl_step(space, (tl_vector_call){TL_CG_TURN, voxels, .a = self->direction, .x = self->gradient,
                                    .y = problem->volume, .given = newer, .older = older,
                                    .sums = {s + P_X, s + P_P}});
    tl_forward(system, self->direction, self->rays, tl_all_views(system));
    tl_step(space, (tl_vector_call){TL_DOTS, rays, .x = self->rays, .y = residual, .w = problem->weights,
                                    .sums = {s + Q_R, s + Q_Q}});
    tl_step(space, (tl_vector_call){TL_CG_MOVE, voxels, .a = problem->volume, .x = self->direction,
                                    .value = damping, .sign = 1, .given = s + Q_R});
    tl_step(space, (tl_vector_call){TL_CG_MOVE, rays, .a = residual, .b = weighted, .x = self->rays,
                                    .w = problem->weights, .value = damping, .sign = -1, .given = s + Q_R,
                                    .sums = {problem->misfit}});
}

const tl_solver tl_cgls = {"cgls",
                           30,
                           .volumes = 4,
                           .projection_sets = 2,
                           .takes_penalty = true,
                           .state_size = sizeof(cgls),
                           .begin = begin,
                           .iterate = iterate};
