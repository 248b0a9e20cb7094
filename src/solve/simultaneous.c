/* SIRT and MLEM, which on ordered subsets are SART and OSEM. Each subset steps by the same diagonal: the
 * inverse of the largest of their back projected weights. That takes one volume, where a diagonal for each
 * would take many. */
#include "solve/solver.h"
#include "solve/subsets.h"

/* As shares of typical values: what divisors are kept above, and what a start is lifted to, since a product
 * cannot move a zero. */
static const double LEAST_SHARE = 1e-3;
/* Likewise, for sums of signed weights, which cancel in the voxels at the edge of the beam. */
static const double LEAST_SIGNED_SHARE = 0.05;
/* Of the mean level, in the air around an end's cross-section, where the object may yet turn out to be. */
static const double LEAST_LEVEL = 0.1;

typedef struct simultaneous {
    tl_subsets subsets;
    float *steps, *descent; /* volumes */
    float *ray_scales;      /* for all the rays, in SIRT */
    float *rays;            /* for one subset */
    int64_t views[];
} simultaneous;

static tl_views subset_at(simultaneous *self, int64_t turn)
{
    return (tl_views){self->views, tl_list_subset(&self->subsets, turn, self->views)};
}

/* Neighbouring views of a subset: their rays in its vector, and what the vectors of all rays hold for them.
 */
typedef struct run {
    int64_t count;
    float *rays;
    const float *data, *weights, *scales;
} run;

static run run_at(const tl_problem *problem, const simultaneous *self, tl_views subset, int64_t first)
{
    const int64_t pixels = problem->system->pixels, skip = subset.list[first] * pixels;
    return (run){tl_min(self->subsets.run, subset.count - first) * pixels, self->rays + first * pixels,
                 problem->data + skip, problem->weights ? problem->weights + skip : NULL,
                 self->ray_scales ? self->ray_scales + skip : NULL};
}

/* steps = 1 / max over the subsets of A^T w */
static void find_steps(const tl_problem *problem, simultaneous *self)
{
    tl_vector_space *space = problem->space;
    for (int64_t turn = 0; turn < self->subsets.count && space->status == TL_OK; turn++) {
        const tl_views subset = subset_at(self, turn);
        for (int64_t first = 0; first < subset.count; first += self->subsets.run) {
            const run part = run_at(problem, self, subset, first);
            tl_assign(space, part.count, part.rays, part.weights);
        }
        tl_adjoint(problem->system, turn == 0 ? self->steps : self->descent, self->rays, subset);
        if (turn > 0) tl_keep_larger(space, problem->system->voxels, self->steps, self->descent);
    }
    const double share = problem->system->signed_weights ? LEAST_SIGNED_SHARE : LEAST_SHARE,
                 least = share * problem->sensitivity / (double)self->subsets.count;
    tl_invert(space, problem->system->voxels, self->steps, problem->support, (float)least);
    tl_release_vector(space, problem->support); /* the steps are zero outside it, and so take its place */
}

static simultaneous *allocate(const tl_problem *problem)
{
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    simultaneous *self = tl_new_state(space, sizeof *self + (size_t)A->views * sizeof *self->views);
    if (!self) return NULL;
    self->subsets = tl_make_subsets(A->views, problem->subsets);
    self->steps = tl_new_vector(space, A->voxels);
    self->descent = tl_new_vector(space, A->voxels);
    self->rays = tl_new_vector(space, subset_at(self, 0).count * A->pixels);
    return self;
}

static void *begin_sirt(const tl_problem *problem, const tl_proximal *none)
{
    (void)none;
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    simultaneous *self = allocate(problem);
    if (!self) return NULL;
    self->ray_scales = tl_new_vector(space, tl_ray_count(A));
    if (!problem->support) tl_fill(space, A->voxels, self->descent, 1);
    tl_forward(A, self->ray_scales, problem->support ? problem->support : self->descent, tl_all_views(A));
    /* A ray that only grazes the grid would otherwise count for far more than the rest. */
    const double shortest = fmin(problem->grid.voxel[0], problem->grid.voxel[1]);
    tl_invert(space, tl_ray_count(A), self->ray_scales, problem->weights, (float)shortest);
    find_steps(problem, self);
    tl_descend(space, A->voxels, problem->volume, self->steps, NULL, NULL, problem->bounds);
    return self;
}

/* x += steps A^T (w (data - A x) / A 1) */
static void iterate_sirt(const tl_problem *problem, void *state)
{
    simultaneous *self = state;
    const tl_operator *A = problem->system;
    float *x = problem->volume;
    for (int64_t turn = 0; turn < self->subsets.count; turn++) {
        const tl_views subset = subset_at(self, turn);
        tl_forward(A, self->rays, x, subset);
        for (int64_t first = 0; first < subset.count; first += self->subsets.run) {
            const run part = run_at(problem, self, subset, first);
            tl_residual(problem->space, part.count, part.rays, part.data, part.scales, part.weights,
                        (tl_sum){problem->misfit, .add = turn + first > 0});
        }
        tl_adjoint(A, self->descent, self->rays, subset);
        tl_descend(problem->space, A->voxels, x, self->steps, NULL, self->descent, problem->bounds);
    }
}

/* The level whose projections have the data's weighted sum. */
static float mean_level(const tl_problem *problem, simultaneous *self)
{
    tl_vector_space *space = problem->space;
    const tl_operator *A = problem->system;
    double lengths = 0, data = tl_measure(space, tl_ray_count(A), problem->data, NULL, problem->weights).xy;
    tl_fill(space, A->voxels, self->descent, 1);
    for (int64_t turn = 0; turn < self->subsets.count && space->status == TL_OK; turn++) {
        const tl_views subset = subset_at(self, turn);
        tl_forward(A, self->rays, problem->support ? problem->support : self->descent, subset);
        lengths += tl_measure(space, subset.count * A->pixels, self->rays, NULL, NULL).xy;
    }
    double weights = tl_measure(space, tl_ray_count(A), NULL, NULL, problem->weights).xy;
    return (float)fmax(tl_quotient(data * (double)tl_ray_count(A), lengths * weights), 0);
}

static tl_bounds at_least(tl_bounds bounds, float least)
{
    return (tl_bounds){fminf(fmaxf(bounds.lower, least), bounds.upper), bounds.upper};
}

static void *begin_mlem(const tl_problem *problem, const tl_proximal *none)
{
    (void)none;
    const int64_t n = problem->system->voxels;
    float *x = problem->volume;
    simultaneous *self = allocate(problem);
    if (!self) return NULL;
    const float level = problem->resumed ? 0 : mean_level(problem, self);
    if (problem->blank) { /* the mean level, which fades out where an end's cross-section fades in */
        tl_fill_between_ends(problem, self->descent, level, LEAST_LEVEL);
        tl_descend(problem->space, n, x, NULL, NULL, self->descent, (tl_bounds){-FLT_MAX, FLT_MAX});
    }
    find_steps(problem, self);
    const float least = level * (float)(problem->blank ? LEAST_LEVEL : LEAST_SHARE);
    tl_descend(problem->space, n, x, self->steps, NULL, NULL, at_least(problem->bounds, least));
    return self;
}

/* x += steps x A^T (w (data - A x) / A x) */
static void iterate_mlem(const tl_problem *problem, void *state)
{
    simultaneous *self = state;
    const tl_operator *A = problem->system;
    const float least = fmaxf((float)(LEAST_SHARE * problem->data_level), FLT_MIN);
    float *x = problem->volume;
    for (int64_t turn = 0; turn < self->subsets.count; turn++) {
        const tl_views subset = subset_at(self, turn);
        tl_forward(A, self->rays, x, subset);
        for (int64_t first = 0; first < subset.count; first += self->subsets.run) {
            const run part = run_at(problem, self, subset, first);
            tl_relative_residual(problem->space, part.count, part.rays, part.data, least, part.weights,
                                 (tl_sum){problem->misfit, .add = turn + first > 0});
        }
        tl_adjoint(A, self->descent, self->rays, subset);
        tl_descend(problem->space, A->voxels, x, self->steps, x, self->descent, at_least(problem->bounds, 0));
    }
}

const tl_algorithm tl_sirt = {.volumes = 4, .projection_sets = 3, begin_sirt, iterate_sirt};
const tl_algorithm tl_mlem = {.volumes = 4, .projection_sets = 2, begin_mlem, iterate_mlem};
