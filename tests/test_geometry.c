/* The conventions of docs/geometry.md, against values worked out by hand. */
#include "geometry/detector.h"
#include "geometry/rays.h"
#include "support/geometries.h"

static void assert_vector(tl_vector vector, double x, double y, double z)
{
    ASSERT_NEAR(tl_length(tl_moved(vector, -1, (tl_vector){x, y, z})), 0, 1e-9);
}

static tl_scan_options small_cone(void)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_CONE;
    options.views = 4;
    options.rows = 11;
    options.columns = 21;
    options.source_to_axis = 100;
    options.source_to_detector = 400;
    options.pixel[0] = 2;
    options.pixel[1] = 4;
    return options;
}

static void a_view_at_90_degrees(void **state)
{
    (void)state;
    tl_scan_options options = small_cone();
    options.axis_column = 7;
    options.central_row = 6;
    options.feed = 8;
    tl_scan *scan = even_scan(options, 0, 360);
    const tl_view *view = &scan->views[1];
    assert_vector(view->source, 100, 0, -1);
    assert_vector(view->centre, -300, 6, -5);
    assert_vector(view->column_step, 0, 2, 0);
    assert_vector(view->row_step, 0, 0, 4);
    tl_scan_free(scan);
}

static void roll_and_tilt(void **state)
{
    (void)state;
    tl_scan_options options = small_cone();
    options.roll_degrees = 90;
    options.axis_tilt_degrees = 30;
    tl_scan *scan = even_scan(options, 0, 360);
    assert_vector(scan->views[0].source, 0, -50 * sqrt(3), -50);
    assert_vector(scan->views[0].column_step, 0, -1, sqrt(3));
    assert_vector(scan->views[0].row_step, -4, 0, 0);
    tl_scan_free(scan);
}

static void a_voxel_lies_on_the_ray_of_the_pixel_that_it_maps_to(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        geometry at = random_geometry(seed, (tl_map_class)(seed % 4));
        tl_view_map maps[64];
        assert_true(at.scan->options.views <= 64);
        ASSERT_OK(tl_scan_maps(at.scan, &at.grid, maps, &test_error));
        assert_true(tl_classify_maps(maps, at.scan->options.views, at.grid.size) <= seed % 4);
        double depth = tl_linear_form(maps[0].depth, 0, 0, 0);
        tl_ray ray = tl_scan_ray(at.scan, 0, maps[0].column[3] / depth, maps[0].row[3] / depth);
        double first[3];
        for (int axis = 0; axis < 3; axis++)
            first[axis] = at.grid.centre[axis] - (double)(at.grid.size[axis] - 1) / 2 * at.grid.voxel[axis];
        assert_vector(tl_cross(tl_moved((tl_vector){first[0], first[1], first[2]}, -1, ray.origin),
                               tl_unit(ray.direction)),
                      0, 0, 0);
        tl_scan_free(at.scan);
    }
}

static void the_default_grid_covers_the_field(void **state)
{
    (void)state;
    tl_scan_options options = small_cone();
    options.central_row = 2;
    tl_scan *scan = even_scan(options, 0, 360);
    tl_grid grid = tl_grid_defaults(), coarse = tl_grid_defaults();
    coarse.voxel[0] = coarse.voxel[1] = coarse.voxel[2] = 2;
    ASSERT_OK(tl_scan_fit_grid(scan, &grid, &test_error));
    ASSERT_OK(tl_scan_fit_grid(scan, &coarse, &test_error));
    assert_memory_equal(grid.size, ((int64_t[]){21, 21, 11}), sizeof grid.size);
    assert_memory_equal(coarse.size, ((int64_t[]){6, 6, 6}), sizeof grid.size);
    assert_vector((tl_vector){grid.voxel[0], grid.voxel[1], grid.voxel[2]}, 0.5, 0.5, 1);
    assert_vector((tl_vector){grid.centre[0], grid.centre[1], grid.centre[2]}, 0, 0, 3);
    tl_scan_free(scan);
}

static void assert_refused(tl_scan_options options, const double *degrees, const char *words)
{
    tl_scan *scan = NULL;
    options.degrees = degrees;
    ASSERT_FAILS(tl_scan_create(&options, &scan, &test_error), TL_ERROR_INPUT, words);
    assert_null(scan);
}

static void bad_scans_name_their_cause(void **state)
{
    (void)state;
    const double degrees[] = {0, 90, 180, 270};
    tl_scan_options options = small_cone();
    assert_refused(options, NULL, "either angles or vectors");
    assert_refused(options, (double[]){0, 1, NAN, 3}, "angle of view 2");
    options.source_to_axis = 0;
    assert_refused(options, degrees, "source_to_axis is 0");
    options.views = (int64_t)1 << 40;
    assert_refused(options, degrees, "each length must be");
    options.views = 1;
    options.vectors = (double[]){0, -9, 0, 0, 9, 0, 1, 0, 0, 2, 0, 0};
    assert_refused(options, NULL, "do not span a plane");
    options.vectors = (double[]){5, 9, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1};
    assert_refused(options, NULL, "do not cross");
}

static void a_flying_spot_leaves_the_arc_in_place(void **state)
{
    (void)state;
    tl_scan_options options = small_cone();
    options.curved = true;
    options.pixel[0] = 20;
    options.central_row = 2;
    tl_scan *scan = with_flying_spot(even_scan(options, 0, 360), (double[]){6, 0, 3});
    tl_detector detector = tl_detector_of(scan, 0);
    for (int column = -2; column < 23; column += 3) {
        double fan = (column - 10) / 20.0, row = 0.4 * column;
        tl_vector pixel = {400 * sin(fan), 400 * cos(fan) - 100, 4 * (row - 2)};
        assert_vector(tl_pixel_point(scan, 0, column, row), pixel.x, pixel.y, pixel.z);
        tl_vector between = tl_moved(tl_scaled(pixel, 0.3), 0.7, (tl_vector){6, -100, 3});
        assert_true(tl_is_ahead(&detector, between));
        ASSERT_NEAR(tl_locate(&detector, between).column, column, 1e-9);
        ASSERT_NEAR(tl_locate(&detector, between).row, row, 1e-9);
    }
    assert_false(tl_is_ahead(&detector, (tl_vector){0, -101, 0}));
    tl_scan_free(scan);
    options.views = 1;
    options.vectors = (double[]){9, -100, 0, 0, 300, 0, 20, 0, 0, 0, 0, 4};
    assert_refused(options, NULL, "must be the arc's tangent");
}

static void a_helix_rises_through_angles_that_wrap(void **state)
{
    (void)state;
    const double cases[][2][6] = {
        {{200, 300, 40, 140, 240, 340}, {200, 300, 400, 500, 600, 700}},
        {{-100, -170, 120, 50, -20, -90}, {-100, -170, -240, -310, -380, -450}},
        {{0, 300, 60, 240, 120, 180}, {0, 300, 60, 240, 120, 180}}, /* out of order */
        {{0, 20, 40, 300, 320, 340}, {0, 20, 40, 300, 320, 340}},   /* with a gap */
    };
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        tl_scan_options options = small_cone();
        options.views = 6;
        options.feed = 36;
        options.degrees = cases[i][0];
        tl_scan *scan = NULL;
        ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
        for (int view = 0; view < 6; view++)
            ASSERT_NEAR(scan->views[view].source.z - scan->views[0].source.z,
                        (cases[i][1][view] - cases[i][1][0]) / 10, 1e-9);
        tl_scan_free(scan);
    }
}

static void classify(const tl_scan *scan, int classes[2])
{
    const tl_grid grid = {{20, 20, 30}, {0.5, 0.5, 0.5}, {0}};
    tl_rays rays;
    ASSERT_OK(tl_rays_init(&rays, scan, &grid, &test_error));
    classes[0] = (int)rays.ray_class;
    classes[1] = (int)tl_classify_maps(rays.maps, rays.count, grid.size);
    tl_rays_free(&rays);
}

/* Every number is off by a float's rounding of its vector's length, zeros too. A real tilt is kept. */
static void rounded_vectors_take_the_same_kernels(void **state)
{
    (void)state;
    const int expected[][2] = {{TL_RAYS_SLICES, TL_MAPS_SLICES},
                               {TL_RAYS_UPRIGHT, TL_MAPS_UPRIGHT},
                               {TL_RAYS_GENERAL, TL_MAPS_LEVEL},
                               {TL_RAYS_GENERAL, TL_MAPS_GENERAL}};
    for (uint64_t kind = 0, seed = 1; kind < 4; kind++) {
        tl_scan_options options = small_cone();
        if (kind == 0) options.beam = TL_BEAM_PARALLEL;
        if (kind == 2) options.roll_degrees = 3;
        if (kind == 3) options.axis_tilt_degrees = 0.001;
        tl_scan *scan = even_scan(options, 13, 300);
        for (tl_vector *vector = &scan->views->source; vector < &scan->views[4].source; vector++) {
            const tl_vector noise = {random_real(&seed, -1, 1), random_real(&seed, -1, 1),
                                     random_real(&seed, -1, 1)};
            *vector = tl_moved(*vector, 2e-7 * tl_length(*vector), noise);
        }
        int classes[2];
        classify(scan, classes);
        assert_memory_equal(classes, expected[kind], sizeof classes);
        tl_scan_free(scan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_at_90_degrees),
        cmocka_unit_test(roll_and_tilt),
        cmocka_unit_test(a_voxel_lies_on_the_ray_of_the_pixel_that_it_maps_to),
        cmocka_unit_test(the_default_grid_covers_the_field),
        cmocka_unit_test(bad_scans_name_their_cause),
        cmocka_unit_test(a_flying_spot_leaves_the_arc_in_place),
        cmocka_unit_test(a_helix_rises_through_angles_that_wrap),
        cmocka_unit_test(rounded_vectors_take_the_same_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
