/* The proximal steps. Those of the penalties on slopes go on from the last one's duals, so they become exact
 * as the iterate settles. */
#include "solve/solver.h"

enum { DUAL_PASSES = 6 };

static void *begin_variation(const tl_problem *problem)
{
    tl_vector_space *space = problem->space;
    const tl_grid *grid = &problem->grid;
    tl_variation_call *call = tl_new_state(space, sizeof *call);
    if (!call) return NULL;
    *call = (tl_variation_call){.support = problem->support,
                                .lower = problem->bounds.lower,
                                .upper = problem->bounds.upper,
                                .radius = (float)problem->penalty,
                                .softness = (float)tl_quotient(problem->threshold, problem->penalty)};
    for (int axis = 0; axis < 3; axis++) {
        call->size[axis] = grid->size[axis];
        if (grid->size[axis] == 1 || call->radius < FLT_MIN) continue;
        call->per_millimetre[axis] = (float)(1 / grid->voxel[axis]);
        call->duals[axis] = tl_new_vector(space, problem->system->voxels);
        tl_fill(space, problem->system->voxels, call->duals[axis], 0);
    }
    return call;
}

static void *begin_qggmrf(const tl_problem *problem)
{
    tl_variation_call *call = begin_variation(problem);
    if (call) call->per_threshold = (float)(1 / fmax(problem->threshold, FLT_MIN));
    return call;
}

static void vary(const tl_problem *problem, void *state, float *x, const float *from, float step)
{
    tl_variation_call *call = state;
    call->volume = x;
    call->from = from;
    call->step = step;
    const bool has_duals = call->duals[0] || call->duals[1] || call->duals[2];
    for (int pass = 0; pass <= (has_duals ? 2 * DUAL_PASSES : 0); pass++) {
        call->dual = pass % 2;
        tl_vary(problem->space, call);
    }
}

const tl_proximal tl_total_variation = {.volumes = 3, begin_variation, vary};
const tl_proximal tl_qggmrf = {.volumes = 3, begin_qggmrf, vary};

/* Its state is a volume on the host, if the denoiser needs one. */
static void *begin_denoising(const tl_problem *problem)
{
    if (!problem->denoise_on_host || problem->space->device == TL_HOST) return NULL;
    return tl_new_state(problem->space, (size_t)problem->system->voxels * sizeof(float));
}

static void denoise(const tl_problem *problem, void *copy, float *x, const float *from, float step)
{
    (void)step;
    tl_vector_space *space = problem->space;
    const tl_array volume = tl_volume_array(space, &problem->grid, x),
                   theirs = copy ? tl_contiguous_array(copy, TL_FLOAT32, TL_HOST, volume.shape) : volume;
    tl_assign(space, problem->system->voxels, x, from);
    tl_space_wait(space);
    if (copy) tl_space_copy(space, &theirs, &volume);
    if (space->status == TL_OK && !problem->denoiser(problem->denoiser_user, &theirs))
        space->status = TL_FAIL(space->error, TL_CANCELLED, "the denoiser failed");
    if (copy) tl_space_copy(space, &volume, &theirs);
    if (!isfinite(tl_measure(space, problem->system->voxels, x, NULL, NULL).xx) && space->status == TL_OK)
        space->status = TL_FAIL(space->error, TL_ERROR_INPUT, "the denoiser gave a value that is not finite");
    tl_descend(space, problem->system->voxels, x, problem->support, NULL, NULL, problem->bounds);
}

const tl_proximal tl_denoising = {.volumes = 0, begin_denoising, denoise};
