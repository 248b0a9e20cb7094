/* The proximal step of total variation, or of Huber's form of it. It goes on from the last one's duals, so it
 * becomes exact as the iterate settles. */
#include "solve/solver.h"

enum { DUAL_PASSES = 6 };

static void *begin(const tl_problem *problem)
{
    tl_vector_space *space = problem->space;
    const tl_grid *grid = &problem->grid;
    tl_variation_call *call = tl_new_state(space, sizeof *call);
    if (!call) return NULL;
    *call = (tl_variation_call){.lower = problem->bounds.lower,
                                .upper = problem->bounds.upper,
                                .radius = (float)problem->penalty,
                                .softness = (float)tl_quotient(problem->huber, problem->penalty)};
    for (int axis = 0; axis < 3; axis++) {
        call->size[axis] = grid->size[axis];
        if (grid->size[axis] == 1 || call->radius < FLT_MIN) continue;
        call->per_millimetre[axis] = (float)(1 / grid->voxel[axis]);
        call->duals[axis] = tl_new_vector(space, problem->system->voxels);
        tl_fill(space, problem->system->voxels, call->duals[axis], 0);
    }
    return call;
}

static void apply(const tl_problem *problem, void *state, float *x, const float *from, const float *steps,
                  const float *descent)
{
    tl_variation_call *call = state;
    call->volume = x;
    call->from = from;
    call->steps = steps;
    call->descent = descent;
    for (int pass = 0; pass <= (call->radius < FLT_MIN ? 0 : 2 * DUAL_PASSES); pass++) {
        call->dual = pass % 2;
        tl_vary(problem->space, call);
    }
}

const tl_proximal tl_total_variation = {.volumes = 3, begin, apply};
