/* The algorithms on small explicit matrices, against closed forms. No projector takes part. */
#include "solve/solver.h"
#include "support/testing.h"

enum { VIEWS = 4, PIXELS = 2, ROWS = VIEWS * PIXELS, COLUMNS = 4 };

typedef struct matrix {
    tl_operator linear;
    const float (*entries)[COLUMNS];
} matrix;

static const float *row_of(const tl_operator *self, tl_views views, int64_t ray)
{
    const int64_t view = views.list ? views.list[ray / PIXELS] : ray / PIXELS;
    return ((const matrix *)self)->entries[view * PIXELS + ray % PIXELS];
}

static tl_status forward(const tl_operator *self, float *rays, const float *volume, tl_views views)
{
    memset(rays, 0, (size_t)views.count * PIXELS * sizeof *rays);
    for (int64_t i = 0; i < views.count * PIXELS; i++)
        for (int j = 0; j < COLUMNS; j++) rays[i] += row_of(self, views, i)[j] * volume[j];
    return TL_OK;
}

static tl_status adjoint(const tl_operator *self, float *volume, const float *rays, tl_views views)
{
    memset(volume, 0, COLUMNS * sizeof *volume);
    for (int64_t i = 0; i < views.count * PIXELS; i++)
        for (int j = 0; j < COLUMNS; j++) volume[j] += row_of(self, views, i)[j] * rays[i];
    return TL_OK;
}

/* `problem` has the options. */
static void expect_limit(const tl_solver *solver, tl_problem problem, const float entries[ROWS][COLUMNS],
                         const float data[ROWS], const double expected[COLUMNS])
{
    tl_context_options options = tl_context_defaults();
    options.device = "cpu";
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    tl_vector_space space;
    tl_space_open(&space, context, true, &test_error);
    const matrix A = {{&space, COLUMNS, VIEWS, PIXELS, forward, adjoint, PIXELS, false}, entries};
    float volume[COLUMNS] = {0}, copy[ROWS];
    problem.space = &space;
    problem.system = &A.linear;
    problem.grid = (tl_grid){{COLUMNS, 1, 1}, {0.5, 0.5, 0.5}, {0, 0, 0}};
    problem.volume = volume;
    problem.data = memcpy(copy, data, sizeof copy);
    problem.blank = true;
    problem.subsets = solver->takes_subsets ? 2 : 1;
    problem.sensitivity = problem.data_level = 1;
    problem.curvature =
        (tl_curvature){.flat = 2, .ramp = 1, .roll = 1, .weight = 1, .attenuation = 2}; /* far too low */
    problem.misfit = space.scalars;
    if (problem.bounds.upper == 0) problem.bounds = (tl_bounds){-FLT_MAX, FLT_MAX};
    void *state = solver->algorithm->begin(&problem, solver->proximal);
    for (int i = 0; i < 500 && space.status == TL_OK; i++) solver->algorithm->iterate(&problem, state);
    ASSERT_OK(space.status);
    tl_space_close(&space);
    tl_context_free(context);
    for (int j = 0; j < COLUMNS; j++) ASSERT_NEAR(volume[j], expected[j], 2e-5);
}

static void each_method_solves_a_consistent_system(void **state)
{
    (void)state;
    const float entries[ROWS][COLUMNS] = {{2, 1, 0, 0}, {0, 0, 1, 3}, {1, 0, 2, 0}, {0, 3, 0, 1},
                                          {1, 0, 0, 2}, {0, 1, 2, 0}, {3, 0, 0, 0}, {1, 1, 1, 1}};
    for (int method = 0; tl_solver_for((tl_method)method); method++)
        expect_limit(tl_solver_for((tl_method)method), (tl_problem){0}, entries,
                     (const float[]){4, 15, 7, 10, 9, 8, 3, 10}, (const double[]){1, 2, 3, 4});
}

/* Each unknown is measured once with a gain of 1 and once with 2, and the two disagree. */
static const float TWICE[ROWS][COLUMNS] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1},
                                           {2, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 2, 0}, {0, 0, 0, 2}};
static const float DATA[ROWS] = {1, 3, 4, 8, 2, 1, 8, 6};

static void each_algorithm_minimises_its_own_objective(void **state)
{
    (void)state;
    const float weights[ROWS] = {1, 2, 0.5F, 3, 2, 0, 1, 0.25F};
    const double damping = 0.7;
    double ridge[COLUMNS], by_length[COLUMNS], clamped[COLUMNS];
    for (int j = 0; j < COLUMNS; j++) {
        const double w = weights[j], v = weights[j + COLUMNS], a = DATA[j], b = DATA[j + COLUMNS];
        ridge[j] = (w * a + 2 * v * b) / (w + 4 * v + damping);
        by_length[j] = (w * a + v * b) / (w + 2 * v); /* which is the Poisson likelihood's too */
        clamped[j] = fmin(fmax((w * a + 2 * v * b) / (w + 4 * v), 2), 5);
    }
    const tl_problem weighted = {.weights = weights}, damped = {.weights = weights, .penalty = damping},
                     bounded = {.weights = weights, .bounds = {2, 5}};
    expect_limit(tl_solver_for(TL_METHOD_CGLS), damped, TWICE, DATA, ridge);
    expect_limit(tl_solver_for(TL_METHOD_SIRT), weighted, TWICE, DATA, by_length);
    expect_limit(tl_solver_for(TL_METHOD_MLEM), weighted, TWICE, DATA, by_length);
    expect_limit(tl_solver_for(TL_METHOD_TV), bounded, TWICE, DATA, clamped);
}

/* Least squares gives 1, 1, 4, 4 with a curvature of 5. Each half moves by the penalty over the voxel's width
 * and its own curvature. */
static void total_variation_shrinks_a_step(void **state)
{
    (void)state;
    const double shift = 1.5 / 0.5 / (2 * 5);
    expect_limit(tl_solver_for(TL_METHOD_TV), (tl_problem){.penalty = 1.5}, TWICE, DATA,
                 (const double[]){1 + shift, 1 + shift, 4 - shift, 4 - shift});
}

static void *begin_nothing(const tl_problem *problem) { return (void *)problem; }

static void soft_threshold(const tl_problem *problem, void *state, float *x, const float *from, float step)
{
    (void)state;
    for (int j = 0; j < COLUMNS; j++)
        x[j] = copysignf(fmaxf(fabsf(from[j]) - step * (float)problem->penalty, 0), from[j]);
}

static void the_primal_dual_method_takes_any_proximal_step(void **state)
{
    (void)state;
    const tl_solver lasso = {.algorithm = &tl_primal_dual, &(tl_proximal){0, begin_nothing, soft_threshold}};
    expect_limit(&lasso, (tl_problem){.penalty = 7.5}, TWICE, DATA, (const double[]){0, 0, 2.5, 2.5});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_method_solves_a_consistent_system),
        cmocka_unit_test(each_algorithm_minimises_its_own_objective),
        cmocka_unit_test(total_variation_shrinks_a_step),
        cmocka_unit_test(the_primal_dual_method_takes_any_proximal_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
