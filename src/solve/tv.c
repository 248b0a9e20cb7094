/* Weighted least squares with total variation, by Beck and Teboulle's FISTA. Its steps are the inverse of a
 * diagonal that bounds the data's curvature, and its momentum starts again whenever it overshoots, as
 * O'Donoghue and Candes propose. The proximal step goes on from the last one's duals, so it becomes exact as
 * the iterate settles. */
#include "solve/solver.h"

enum { OVERSHOOT = TL_FIRST_FREE_SCALAR, MOMENTUM };
enum { DUAL_PASSES = 6 };

static const double LEAST_CURVATURE = 0.05; /* as a share of a typical one, for voxels that few rays see */

typedef struct tv {
    tl_variation_call variation;
    float *ahead, *descent, *steps, *next, *rays;
} tv;

static void find_steps(const tl_problem *problem, const tv *self)
{
    tl_vector_space *space = problem->space;
    const tl_operator *system = problem->system;
    tl_ray_lengths(problem, self->descent, self->rays);
    tl_step(space, (tl_vector_call){TL_PRODUCT, tl_ray_count(system), .a = self->rays, .x = self->rays,
                                    .y = problem->weights, .value = 1});
    tl_back(system, self->rays, self->steps, tl_all_views(system));
    tl_dots sums = tl_measure(space, system->voxels, self->steps, NULL, problem->support);
    tl_invert_within_support(problem, self->steps,
                             fmax(LEAST_CURVATURE * tl_quotient(sums.xx, sums.xy), FLT_MIN));
}

static void begin(const tl_problem *problem, void *state)
{
    tv *self = state;
    tl_vector_space *space = problem->space;
    const tl_grid *grid = &problem->system->grid;
    const int64_t voxels = problem->system->voxels;
    self->descent = tl_new_vector(space, voxels);
    self->steps = tl_new_vector(space, voxels);
    self->rays = tl_new_vector(space, tl_ray_count(problem->system));
    find_steps(problem, self);
    self->ahead = tl_new_vector(space, voxels);
    self->next = tl_new_vector(space, voxels);
    tl_step(space, (tl_vector_call){TL_DESCEND, voxels, .a = problem->volume, .y = self->steps,
                                    .lower = problem->lower, .upper = problem->upper});
    tl_step(space, (tl_vector_call){TL_PRODUCT, voxels, .a = self->ahead, .x = problem->volume, .value = 1});

    tl_variation_call *call = &self->variation;
    *call = (tl_variation_call){.volume = self->next,
                                .from = self->ahead,
                                .descent = self->descent,
                                .steps = self->steps,
                                .lower = problem->lower,
                                .upper = problem->upper,
                                .radius = (float)problem->penalty,
                                .softness = (float)tl_quotient(problem->huber, problem->penalty)};
    for (int axis = 0; axis < 3; axis++) {
        call->size[axis] = grid->size[axis];
        if (grid->size[axis] == 1 || call->radius < FLT_MIN) continue;
        call->per_millimetre[axis] = (float)(1 / grid->voxel[axis]);
        call->duals[axis] = tl_new_vector(space, voxels);
        tl_fill(space, call->duals[axis], voxels, 0);
    }
}

static void iterate(const tl_problem *problem, void *state)
{
    tv *self = state;
    tl_vector_space *space = problem->space;
    const tl_operator *system = problem->system;
    double *s = space->scalars;
    tl_forward(system, self->ahead, self->rays, tl_all_views(system));
    tl_step(space, (tl_vector_call){TL_RESIDUAL, tl_ray_count(system), .a = self->rays, .x = problem->data,
                                    .y = problem->weights, .w = problem->weights, .sums = {problem->misfit}});
    tl_back(system, self->rays, self->descent, tl_all_views(system));
    for (int pass = 0; pass <= (self->variation.radius < FLT_MIN ? 0 : 2 * DUAL_PASSES); pass++) {
        self->variation.dual = pass % 2;
        tl_vary(space, &self->variation);
    }
    tl_step(space, (tl_vector_call){TL_OVERSHOOT, system->voxels, .x = self->ahead, .y = self->next,
                                    .z = problem->volume, .w = self->steps, .sums = {s + OVERSHOOT}});
    tl_step(space, (tl_vector_call){TL_EXTRAPOLATE, system->voxels, .a = self->ahead, .b = problem->volume,
                                    .x = self->next, .given = s + OVERSHOOT, .older = s + MOMENTUM,
                                    .sums = {s + MOMENTUM}});
}

const tl_solver tl_tv = {"tv",
                         200,
                         .volumes = 8,
                         .projection_sets = 2,
                         .takes_bounds = true,
                         .takes_penalty = true,
                         .state_size = sizeof(tv),
                         .begin = begin,
                         .iterate = iterate};
