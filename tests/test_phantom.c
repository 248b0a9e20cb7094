/* Phantoms against closed forms, and counts against the Poisson distribution. */
#include "support/testing.h"

#include <math.h>
#include <stdlib.h>

static tl_context *open_context(int64_t threads)
{
    tl_context_options options = tl_context_defaults();
    options.device = "reference";
    options.threads = threads;
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    return context;
}

static int set_up(void **state)
{
    *state = open_context(3);
    return 0;
}

static int tear_down(void **state)
{
    tl_context_free(*state);
    return 0;
}

static float *projected(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                        const tl_scan_options *options)
{
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_create(options, &scan, &test_error));
    float *values = new_floats(options->views * options->rows * options->columns);
    tl_array array = tl_host_array(values, TL_FLOAT32, options->views, options->rows, options->columns);
    ASSERT_OK(tl_phantom_project(context, ellipsoids, count, scan, &array, &test_error));
    tl_scan_free(scan);
    return values;
}

static double square(double value) { return value * value; }

static void parallel_rays_match_the_radon_transform_of_an_ellipse(void **state)
{
    const tl_ellipsoid ellipsoid = {0.02, {3, -5, 1}, {20, 8, 4}, 25};
    const double degrees[] = {0, 25, 90, 133, 270};
    tl_scan_options options = tl_scan_defaults();
    options.degrees = degrees;
    options.views = TL_COUNT_OF(degrees), options.rows = 12, options.columns = 64;
    float *values = projected(*state, &ellipsoid, 1, &options);
    const float *value = values;
    for (int view = 0; view < options.views; view++) {
        double angle = tl_radians(degrees[view]), turned = angle - tl_radians(25);
        double width_squared = square(20 * cos(turned)) + square(8 * sin(turned));
        for (int row = 0; row < options.rows; row++)
            for (int column = 0; column < options.columns; column++) {
                double offset = column - 31.5 - (3 * cos(angle) - 5 * sin(angle));
                double inside = width_squared * (1 - square((row - 5.5 - 1) / 4)) - square(offset);
                ASSERT_NEAR(*value++, 0.02 * 2 * 20 * 8 * sqrt(fmax(inside, 0)) / width_squared, 1e-7);
            }
    }
    free(values);
}

/* A ray at an angle to the central one passes a ball on the axis at source_to_axis times its sine. */
static void check_cone(tl_context *context, double scale, double source_to_axis, double radius)
{
    const tl_ellipsoid shell[] = {{0.03 / scale, {0}, {radius * scale, radius * scale, radius * scale}, 10},
                                  {-0.01 / scale, {0}, {5 * scale, 5 * scale, 5 * scale}, 0}};
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_CONE;
    options.degrees = (double[]){77};
    options.views = 1, options.rows = 31, options.columns = 40;
    options.source_to_axis = source_to_axis * scale;
    options.source_to_detector = 2 * source_to_axis * scale;
    options.pixel[0] = options.pixel[1] = 2 * scale;
    float *values = projected(context, shell, 2, &options);
    for (int row = 0; row < options.rows; row++)
        for (int column = 0; column < options.columns; column++) {
            double miss = source_to_axis * sin(atan(hypot(row - 15, column - 19.5) / source_to_axis));
            double expected =
                0.06 * sqrt(fmax(square(radius) - square(miss), 0)) - 0.02 * sqrt(fmax(25 - square(miss), 0));
            ASSERT_NEAR(values[row * options.columns + column], expected, 2e-7 * fmax(expected, 1));
        }
    free(values);
}

static void cone_rays_match_chords_at_any_scale(void **state)
{
    check_cone(*state, 1, 50, 12);
    check_cone(*state, 1e-6, 50, 12);
    check_cone(*state, 1e6, 50, 12);
    check_cone(*state, 1, 1e7, 12);
    check_cone(*state, 1, 50, 80); /* the source is inside the ball */
}

/* Column c of an arc is (c - axis_column) * pixel / source_to_detector radians from the central ray. */
static void a_curved_detector_and_clipped_rays(void **state)
{
    const tl_ellipsoid ball = {.value = 0.5, .radii = {30, 30, 30}};
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_CONE;
    options.views = options.rows = 1;
    options.columns = 61;
    options.axis_column = 25;
    options.degrees = (double[]){70};
    options.source_to_axis = options.source_to_detector = 100;
    options.curved = true;
    for (int clip = 0; clip < 2; clip++) {
        options.clip_rays = clip;
        float *values = projected(*state, &ball, 1, &options);
        for (int column = 0; column < 61; column++) {
            double fan = (column - 25) / 100., half = sqrt(fmax(900 - pow(100 * sin(fan), 2), 0));
            double before = fmin(half, 100 - 100 * cos(fan));
            ASSERT_NEAR(values[column], 0.5 * (half + (clip ? before : half)), 1e-4);
        }
        free(values);
    }
}

static void a_ray_direction_may_have_any_length(void **state)
{
    const tl_ellipsoid ball = {0.5, {0}, {3, 3, 3}, 0};
    tl_scan_options options = tl_scan_defaults();
    options.vectors = (double[]){0, 7, 7, 0, 0, 0, 1, 0, 0, 0, 0, 1};
    options.views = options.rows = options.columns = 1;
    float *values = projected(*state, &ball, 1, &options);
    ASSERT_NEAR(values[0], 3, 1e-6);
    free(values);
}

static float *voxelised(tl_context *context, const tl_ellipsoid *ellipsoid, const tl_grid *grid)
{
    float *values = new_floats(grid->size[0] * grid->size[1] * grid->size[2]);
    tl_array array = tl_host_array(values, TL_FLOAT32, grid->size[2], grid->size[1], grid->size[0]);
    ASSERT_OK(tl_phantom_volume(context, ellipsoid, 1, grid, &array, &test_error));
    return values;
}

static void a_volume_has_the_moments_of_its_ellipsoid(void **state)
{
    const tl_ellipsoid ellipsoid = {0.02, {2.3, -1.1, 4.6}, {15, 7, 9}, 30};
    const tl_grid grid = {{70, 50, 24}, {0.5, 0.6, 1}, {1, -2, 3}};
    float *values = voxelised(*state, &ellipsoid, &grid);
    double mass = 0, first[3] = {0}, product = 0, highest = 0;
    const float *value = values;
    for (int z = 0; z < 24; z++)
        for (int y = 0; y < 50; y++)
            for (int x = 0; x < 70; x++, value++) {
                double at[3] = {1 + (x - 34.5) * 0.5 - 2.3, -2 + (y - 24.5) * 0.6 + 1.1, 3 + z - 11.5 - 4.6};
                mass += *value;
                for (int axis = 0; axis < 3; axis++) first[axis] += *value * at[axis];
                product += *value * at[0] * at[1];
                highest = fmax(highest, *value);
            }
    ASSERT_NEAR(mass * 0.5 * 0.6 / (0.02 * 4 / 3 * TL_PI * 15 * 7 * 9), 1, 1e-4);
    for (int axis = 0; axis < 3; axis++) ASSERT_NEAR(first[axis] / mass, 0, 2e-3);
    ASSERT_NEAR(product / mass, (15 * 15 - 7 * 7) / 5.0 * sin(tl_radians(60)) / 2, 0.01);
    ASSERT_NEAR(highest, 0.02, 1e-9);
    ASSERT_NEAR(values[0], 0, 0);
    free(values);
}

static void a_ball_far_smaller_than_a_voxel_keeps_its_mass(void **state)
{
    const tl_ellipsoid ball = {1e6, {0}, {0.01, 0.01, 0.01}, 0};
    const tl_grid grid = {{2, 2, 2}, {1, 1, 1}, {0}};
    float *values = voxelised(*state, &ball, &grid);
    for (int i = 0; i < 8; i++) ASSERT_NEAR(values[i] / (TL_PI / 6), 1, 5e-3);
    free(values);
}

enum { DRAWS = 200000 };

static float *exposed(tl_context *context, double mean, uint64_t seed)
{
    float *values = new_floats(DRAWS);
    for (int i = 0; i < DRAWS; i++) values[i] = 2;
    tl_array array = tl_host_array(values, TL_FLOAT32, 10, 100, DRAWS / 1000);
    ASSERT_OK(tl_phantom_expose(context, mean * exp(2), 100, seed, &array, &test_error));
    return values;
}

static void counts_follow_the_poisson_distribution(void **state)
{
    enum { BINS = 32768 };
    const double means[] = {0.3, 9.9, 10.1, 47, 20000};
    for (size_t i = 0; i < TL_COUNT_OF(means); i++) {
        float *values = exposed(*state, means[i], i), *histogram = new_floats(BINS);
        for (int draw = 0; draw < DRAWS; draw++) {
            assert_in_range((int)values[draw], 100, BINS + 99);
            histogram[(int)values[draw] - 100]++;
        }
        double chi_squared = 0, bins = 0, log_probability = -means[i];
        for (int count = 0; count < BINS; count++) {
            double expected = DRAWS * exp(log_probability);
            log_probability += log(means[i] / (count + 1));
            if (expected < 10) continue;
            chi_squared += square(histogram[count] - expected) / expected;
            bins++;
        }
        ASSERT_NEAR(chi_squared, bins, 4 * sqrt(2 * bins));
        free(histogram);
        free(values);
    }
}

static void counts_depend_on_the_seed_and_not_on_the_threads(void **state)
{
    tl_context *single = open_context(1);
    float *first = exposed(*state, 100, 7), *again = exposed(single, 100, 7),
          *other = exposed(single, 100, 8);
    assert_memory_equal(first, again, DRAWS * sizeof *first);
    /* Independent counts differ by sqrt(2 * 100), and lie near 200 with the dark. */
    ASSERT_NEAR(relative_error(other, first, DRAWS), sqrt(200.0 / (200 * 200 + 100)), 1e-3);
    free(first);
    free(again);
    free(other);
    tl_context_free(single);
}

static void bad_arguments_are_named(void **state)
{
    float values[4] = {0};
    tl_array array = tl_host_array(values, TL_FLOAT32, 1, 2, 2);
    tl_grid grid = {{2, 2, 1}, {1, 1, 1}, {0}};
    const tl_ellipsoid two[] = {{1, {0}, {1, 1, 1}, 0}, {1, {0}, {1, 0, 1}, 0}};
    ASSERT_FAILS(tl_phantom_volume(*state, two, 2, &grid, &array, &test_error), TL_ERROR_INPUT,
                 "ellipsoid 1, a radius");
    ASSERT_FAILS(tl_phantom_expose(*state, NAN, 0, 0, &array, &test_error), TL_ERROR_INPUT, "photons");
    grid.size[2] = 2;
    ASSERT_FAILS(tl_phantom_volume(*state, two, 1, &grid, &array, &test_error), TL_ERROR_INPUT, "2 x 2 x 2");
    array.type = TL_UINT16;
    ASSERT_FAILS(tl_phantom_expose(*state, 1, 0, 0, &array, &test_error), TL_ERROR_INPUT, "float32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parallel_rays_match_the_radon_transform_of_an_ellipse),
        cmocka_unit_test(cone_rays_match_chords_at_any_scale),
        cmocka_unit_test(a_curved_detector_and_clipped_rays),
        cmocka_unit_test(a_ray_direction_may_have_any_length),
        cmocka_unit_test(a_volume_has_the_moments_of_its_ellipsoid),
        cmocka_unit_test(a_ball_far_smaller_than_a_voxel_keeps_its_mass),
        cmocka_unit_test(counts_follow_the_poisson_distribution),
        cmocka_unit_test(counts_depend_on_the_seed_and_not_on_the_threads),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
