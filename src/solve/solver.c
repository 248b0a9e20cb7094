#include "solve/solver.h"

extern const tl_proximal tl_total_variation;

static const tl_solver SOLVERS[] = {
    [TL_METHOD_SIRT] = {"sirt", 200, &tl_sirt, .takes_bounds = true},
    [TL_METHOD_SART] = {"sart", 20, &tl_sirt, .takes_bounds = true, .takes_subsets = true},
    [TL_METHOD_CGLS] = {"cgls", 30, &tl_cgls, .takes_penalty = true},
    [TL_METHOD_MLEM] = {"mlem", 100, &tl_mlem, .takes_bounds = true},
    [TL_METHOD_OSEM] = {"osem", 10, &tl_mlem, .takes_bounds = true, .takes_subsets = true},
    [TL_METHOD_TV] = {"tv", 200, &tl_fista, &tl_total_variation, .takes_bounds = true, .takes_penalty = true},
};

const tl_solver *tl_solver_for(tl_method method)
{
    return (size_t)method < TL_COUNT_OF(SOLVERS) ? &SOLVERS[method] : NULL;
}

void tl_ray_lengths(const tl_problem *problem, float *rays, float *scratch)
{
    const tl_operator *A = problem->system;
    if (!problem->support) tl_fill(problem->space, A->voxels, scratch, 1);
    tl_forward(A, rays, problem->support ? problem->support : scratch, tl_all_views(A));
}

void tl_invert_within_support(const tl_problem *problem, float *sums, double least)
{
    tl_invert(problem->space, problem->system->voxels, sums, problem->support, (float)least);
    tl_release_vector(problem->space, problem->support);
}
