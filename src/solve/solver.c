#include "solve/solver.h"

static const tl_solver SOLVERS[] = {
    [TL_METHOD_SIRT] = {"sirt", 200, &tl_sirt, .takes_bounds = true},
    [TL_METHOD_SART] = {"sart", 20, &tl_sirt, .takes_bounds = true, .takes_subsets = true},
    [TL_METHOD_CGLS] = {"cgls", 30, &tl_cgls, .takes_penalty = true},
    [TL_METHOD_MLEM] = {"mlem", 100, &tl_mlem, .takes_bounds = true},
    [TL_METHOD_OSEM] = {"osem", 10, &tl_mlem, .takes_bounds = true, .takes_subsets = true},
    [TL_METHOD_TV] = {"tv", 200, &tl_primal_dual, &tl_total_variation, .takes_bounds = true,
                      .takes_penalty = true},
    [TL_METHOD_QGGMRF] = {"qggmrf", 200, &tl_primal_dual, &tl_qggmrf, .takes_bounds = true,
                          .takes_penalty = true},
};

const tl_solver *tl_solver_for(tl_method method)
{
    return (size_t)method < TL_COUNT_OF(SOLVERS) ? &SOLVERS[method] : NULL;
}
