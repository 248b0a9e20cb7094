/* SIRT and MLEM, and both on ordered subsets. Each subset steps by the same diagonal: the inverse of the
 * largest of their back projected weights. That takes one volume, where a diagonal for each would take many.
 */
#include "core/memory.h"
#include "solve/solver.h"
#include "solve/subsets.h"

#include <stdlib.h>

/* As shares of typical values: what divisors are kept above, and what a start is lifted to, since a product
 * cannot move a zero. */
static const double LEAST_SHARE = 1e-3;
/* Of the mean level, in the air around an end's cross-section, where the object may yet turn out to be. */
static const double LEAST_LEVEL = 0.1;

typedef struct simultaneous {
    bool multiplies;
    tl_subsets subsets;
    int64_t *views;
    float *steps, *descent; /* volumes */
    float *ray_scales;      /* for all the rays; or NULL if it multiplies */
    float *rays;            /* for one subset */
} simultaneous;

static const float *from_view(const tl_problem *problem, const float *rays, int64_t view)
{
    return rays ? rays + view * problem->system->pixels : NULL;
}

/* Makes `call` on each run of a subset: `a` is the subset's own, and the other operands hold all the views.
 */
static void step_runs(const tl_problem *problem, const simultaneous *self, int64_t listed,
                      tl_vector_call call)
{
    for (int64_t first = 0; first < listed; first += self->subsets.run) {
        tl_vector_call run = call;
        run.count = tl_min(self->subsets.run, listed - first) * problem->system->pixels;
        run.a = self->rays + first * problem->system->pixels;
        run.x = from_view(problem, call.x, self->views[first]);
        run.y = from_view(problem, call.y, self->views[first]);
        run.w = from_view(problem, call.w, self->views[first]);
        run.add = call.add || first > 0;
        tl_step(problem->space, run);
    }
}

static void find_steps(const tl_problem *problem, simultaneous *self)
{
    tl_vector_space *space = problem->space;
    for (int64_t turn = 0; turn < self->subsets.count && space->status == TL_OK; turn++) {
        tl_views subset = {self->views, tl_list_subset(&self->subsets, turn, self->views)};
        step_runs(problem, self, subset.count,
                  (tl_vector_call){TL_PRODUCT, .x = problem->weights, .value = 1});
        tl_back(problem->system, self->rays, turn == 0 ? self->steps : self->descent, subset);
        if (turn > 0)
            tl_step(space, (tl_vector_call){TL_LARGER, problem->system->voxels, .a = self->steps,
                                            .x = self->descent});
    }
    tl_invert_within_support(problem, self->steps,
                             LEAST_SHARE * problem->sensitivity / (double)self->subsets.count);
}

/* The level whose projections have the data's weighted sum. */
static float mean_level(const tl_problem *problem, const simultaneous *self)
{
    tl_vector_space *space = problem->space;
    const tl_operator *system = problem->system;
    double lengths = 0,
           data = tl_measure(space, tl_ray_count(system), problem->data, NULL, problem->weights).xy;
    tl_fill(space, self->descent, system->voxels, 1);
    for (int64_t turn = 0; turn < self->subsets.count && space->status == TL_OK; turn++) {
        tl_views subset = {self->views, tl_list_subset(&self->subsets, turn, self->views)};
        tl_forward(system, problem->support ? problem->support : self->descent, self->rays, subset);
        lengths += tl_measure(space, subset.count * system->pixels, self->rays, NULL, NULL).xy;
    }
    double weights = tl_measure(space, tl_ray_count(system), NULL, NULL, problem->weights).xy;
    return (float)fmax(tl_quotient(data * (double)tl_ray_count(system), lengths * weights), 0);
}

static void allocate(const tl_problem *problem, simultaneous *self)
{
    tl_vector_space *space = problem->space;
    const tl_operator *system = problem->system;
    self->subsets = tl_make_subsets(system->views, problem->subsets);
    self->views = tl_allocate(system->views, sizeof *self->views, space->error);
    if (!self->views) {
        space->status = TL_ERROR_MEMORY;
        return;
    }
    self->steps = tl_new_vector(space, system->voxels);
    self->descent = tl_new_vector(space, system->voxels);
    self->rays = tl_new_vector(space, tl_list_subset(&self->subsets, 0, self->views) * system->pixels);
}

static void keep_within(const tl_problem *problem, const simultaneous *self, const float *descent,
                        float least)
{
    tl_step(problem->space,
            (tl_vector_call){TL_DESCEND, problem->system->voxels, .a = problem->volume, .x = descent,
                             .y = self->steps, .z = self->multiplies ? problem->volume : NULL,
                             .lower = fminf(fmaxf(problem->lower, least), problem->upper),
                             .upper = problem->upper});
}

static void begin_adding(const tl_problem *problem, void *state)
{
    simultaneous *self = state;
    const tl_operator *system = problem->system;
    allocate(problem, self);
    self->ray_scales = tl_new_vector(problem->space, tl_ray_count(system));
    tl_ray_lengths(problem, self->descent, self->ray_scales);
    /* A ray that only grazes the grid would otherwise count for far more than the rest. */
    tl_step(problem->space,
            (tl_vector_call){TL_INVERSE, tl_ray_count(system), .a = self->ray_scales, .w = problem->weights,
                             .value = (float)fmin(system->grid.voxel[0], system->grid.voxel[1])});
    find_steps(problem, self);
    keep_within(problem, self, NULL, -INFINITY);
}

/* A blank start is the mean level, which fades out where an end's cross-section fades in. */
static void lift_blank(const tl_problem *problem, const simultaneous *self, float level)
{
    tl_fill_between_ends(problem, self->descent, level, LEAST_LEVEL);
    tl_step(problem->space, (tl_vector_call){TL_DESCEND, problem->system->voxels, .a = problem->volume,
                                             .x = self->descent, .lower = -FLT_MAX, .upper = FLT_MAX});
}

static void begin_multiplying(const tl_problem *problem, void *state)
{
    simultaneous *self = state;
    self->multiplies = true;
    allocate(problem, self);
    const float level = problem->resumed ? 0 : mean_level(problem, self);
    if (problem->blank) lift_blank(problem, self, level);
    find_steps(problem, self);
    keep_within(problem, self, NULL, level * (float)(problem->blank ? LEAST_LEVEL : LEAST_SHARE));
}

static void iterate(const tl_problem *problem, void *state)
{
    simultaneous *self = state;
    for (int64_t turn = 0; turn < self->subsets.count; turn++) {
        tl_views subset = {self->views, tl_list_subset(&self->subsets, turn, self->views)};
        tl_forward(problem->system, problem->volume, self->rays, subset);
        step_runs(problem, self, subset.count,
                  (tl_vector_call){self->multiplies ? TL_EXCESS : TL_RESIDUAL, .x = problem->data,
                                   .y = self->ray_scales, .w = problem->weights,
                                   .value = fmaxf((float)(LEAST_SHARE * problem->data_level), FLT_MIN),
                                   .sums = {problem->misfit}, .add = turn > 0});
        tl_back(problem->system, self->rays, self->descent, subset);
        keep_within(problem, self, self->descent, self->multiplies ? 0 : -INFINITY);
    }
}

static void end(void *state) { free(((simultaneous *)state)->views); }

#define SHARED                                                                                               \
    .volumes = 4, .takes_bounds = true, .state_size = sizeof(simultaneous), .iterate = iterate, .end = end

const tl_solver tl_sirt = {"sirt", 200, SHARED, .projection_sets = 3, .begin = begin_adding};
const tl_solver tl_sart = {
    "sart", 20, SHARED, .projection_sets = 3, .begin = begin_adding, .takes_subsets = true};
const tl_solver tl_mlem = {"mlem", 100, SHARED, .projection_sets = 2, .begin = begin_multiplying};
const tl_solver tl_osem = {
    "osem", 10, SHARED, .projection_sets = 2, .begin = begin_multiplying, .takes_subsets = true};
