/* Curved, rolled and far offset detectors, and laminography. */
#include "geometry/grid.h"
#include "ops/fbp/window.h"
#include "support/balls.h"

#include <stdlib.h>

static const double MID_PLANE = 0.005, OFF_PLANE = 0.01;

static tl_scan_options curved_cone(int64_t views, int64_t rows, int64_t columns, double source_to_axis)
{
    tl_scan_options options = cone_beam(views, rows, columns);
    options.source_to_axis = source_to_axis;
    options.source_to_detector = 1.5 * source_to_axis;
    options.curved = true;
    return options;
}

static tl_grid around(tl_ellipsoid ball)
{
    int64_t size = (int64_t)(2.4 * ball.radii[0]) + 3;
    return (tl_grid){
        {size, size, size}, {1, 1, 1}, {round(ball.centre[0]), round(ball.centre[1]), round(ball.centre[2])}};
}

static tl_grid default_plane(const tl_scan *scan)
{
    tl_grid grid = {{0, 0, 1}, {0}, {0}};
    ASSERT_OK(tl_scan_fit_grid(scan, &grid, &test_error));
    return grid;
}

DEVICE_TEST(a_curved_detector)
{
    const tl_ellipsoid ball = ball_at(24.3, -12.1, 0, 11), high = ball_at(24.3, -12.1, 7.4, 11);
    tl_scan_options options = curved_cone(120, 50, 100, 200);
    assert_int_equal(check_ball(even_scan(options, 0, 360), around(ball), ball, MID_PLANE),
                     TL_WEIGHTING_FULL_TURN);
    options.central_row = 17;
    options.roll_degrees = 4;
    check_ball(even_scan(options, 0, -360), around(high), high, OFF_PLANE);
}

/* Fans of 57 and 115 degrees, and a ball that reaches far into them. */
DEVICE_TEST(a_curved_fan_of_one_row)
{
    for (int i = 0; i < 6; i++) {
        double radius = i % 2 ? 60 : 120, fan = tl_degrees(120 / radius);
        tl_scan_options options = curved_cone(300, 1, 120, radius);
        options.axis_column = 59.75;
        tl_scan *scan = even_scan(options, 40, i < 2 ? 360 : i < 4 ? 180 + fan : -180 - fan);
        tl_grid grid = default_plane(scan);
        assert_int_equal(grid.size[0], i % 2 ? 81 : 116);
        assert_int_equal(check_ball(scan, grid, ball_at(20.2, -17.4, 0, 16), MID_PLANE),
                         i < 2 ? TL_WEIGHTING_FULL_TURN : TL_WEIGHTING_SHORT_SCAN);
    }
}

DEVICE_TEST(a_curved_offset_detector)
{
    for (int side = -1; side <= 1; side += 2) {
        tl_scan_options options = curved_cone(240, 5, 80, 150);
        options.axis_column = 39.5 + 32 * side;
        tl_scan *scan = even_scan(options, 0, 360);
        tl_grid grid = default_plane(scan);
        assert_int_equal(grid.size[0], 139);
        assert_int_equal(check_ball(scan, grid, ball_at(20, -15, 0, 36), MID_PLANE),
                         TL_WEIGHTING_OFFSET_DETECTOR);
    }
}

DEVICE_TEST(any_roll)
{
    const double rolls[] = {-0.7, 12, -30, 45, 110, -160};
    const tl_ellipsoid ball = ball_at(9.3, -6.1, 0, 12);
    for (size_t i = 0; i < 2 * TL_COUNT_OF(rolls); i++) {
        tl_scan_options options = (i % 2 ? cone_beam : parallel_beam)(80, 57, 60);
        options.roll_degrees = rolls[i / 2];
        check_ball(even_scan(options, 0, i % 2 ? 360 : 180), around(ball), ball, MID_PLANE);
    }
}

/* Filtering the rows as they lie would move this ball by 0.08 voxel for each degree. The source is distant,
 * since FDK itself shades an offset cone's ball, by 0.1 voxel at 300 mm. */
DEVICE_TEST(a_rolled_offset_detector)
{
    const tl_ellipsoid ball = ball_at(9.3, -6.1, 0, 16);
    for (int i = 0; i < 4; i++) {
        tl_scan_options options = (i % 2 ? cone_beam : parallel_beam)(120, 50, 50);
        options.source_to_axis = 1024;
        options.source_to_detector = 1536;
        options.axis_column = i / 2 ? 39.4 : 9;
        options.roll_degrees = i % 3 ? 3 : -8;
        assert_int_equal(check_ball(even_scan(options, 0, 360), around(ball), ball, MID_PLANE),
                         TL_WEIGHTING_OFFSET_DETECTOR);
    }
}

/* Of a Gaussian blob, whose line integrals are Gaussian in the distance from its centre. */
static tl_array project_blob(const tl_scan *scan, tl_vector centre, double sigma)
{
    const tl_scan_options *shape = &scan->options;
    tl_array projections = tl_host_array(new_floats(shape->views * shape->rows * shape->columns), TL_FLOAT32,
                                         shape->views, shape->rows, shape->columns);
    float *value = projections.data;
    for (int64_t view = 0; view < shape->views; view++)
        for (int64_t row = 0; row < shape->rows; row++)
            for (int64_t column = 0; column < shape->columns; column++) {
                tl_ray ray = tl_scan_ray(scan, view, (double)column, (double)row);
                double miss =
                    tl_length(tl_cross(tl_moved(centre, -1, ray.origin), tl_unit(ray.direction))) / sigma;
                *value++ = (float)(sigma * sqrt(2 * TL_PI) * exp(-miss * miss / 2));
            }
    return projections;
}

/* At `count` points up from its centre, which are `sigma` apart. Frees the scan. */
static void reconstruct_blob(tl_scan *scan, tl_vector centre, double sigma, int64_t count, float *values)
{
    tl_array projections = project_blob(scan, centre, sigma);
    for (int64_t k = 0; k < count; k++) {
        const tl_grid voxel = {{1, 1, 1}, {1, 1, 1}, {centre.x, centre.y, centre.z + (double)k * sigma}};
        tl_array volume = tl_host_array(values + k, TL_FLOAT32, 1, 1, 1);
        ASSERT_OK(tl_reconstruct(device, scan, &voxel, &projections, &volume, NULL, NULL, &test_error));
    }
    free(projections.data);
    tl_scan_free(scan);
}

/* Linear rebinning would take a tenth off this peak. */
DEVICE_TEST(rebinning_hardly_blurs)
{
    float peaks[3];
    for (int i = 0; i < 3; i++) {
        tl_scan_options options = curved_cone(60, 25, 61, 60);
        options.curved = i == 1;
        options.roll_degrees = i == 2 ? 7 : 0;
        reconstruct_blob(even_scan(options, 0, 360), (tl_vector){17, 9, 0}, 1.3, 1, &peaks[i]);
    }
    for (int i = 1; i < 3; i++) ASSERT_NEAR(peaks[i] / peaks[0], 1, 0.025);
}

/* The blob's spectrum is a Gaussian too. Without the directions within `tilt` of the axis, it sums on the
 * axis, at s sigmas from the centre, to the integral of (1 - s^2 u^2) exp(-s^2 u^2 / 2) over u up to
 * cos(tilt). */
static double blob_without_cone(double tilt_degrees, double sigmas)
{
    double cosine = cos(tl_radians(tilt_degrees));
    return cosine * exp(-pow(sigmas * cosine, 2) / 2);
}

/* The angles are uneven. A cone is right only to first order in the height over the source's distance. */
DEVICE_TEST(laminography_loses_only_the_missing_cone)
{
    enum { VIEWS = 60, POINTS = 4 };
    const double tilts[] = {30, -45, 65}, sigma = 6;
    double degrees[VIEWS];
    for (int k = 0; k < VIEWS; k++) degrees[k] = 6 * k + 20 * sin(tl_radians(6 * k));
    for (size_t i = 0; i < 2 * TL_COUNT_OF(tilts); i++) {
        tl_scan_options options = (i % 2 ? cone_beam : parallel_beam)(VIEWS, 70, 80);
        options.axis_tilt_degrees = tilts[i / 2];
        options.source_to_axis *= 10;
        options.source_to_detector *= 10;
        options.axis_column = 43;
        options.roll_degrees = i / 2 == 1 ? 5 : 0;
        options.degrees = degrees;
        tl_scan *scan = NULL;
        ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
        float values[POINTS];
        reconstruct_blob(scan, (tl_vector){7, -5, 0}, sigma, POINTS, values);
        for (int k = 0; k < POINTS; k++) {
            ASSERT_NEAR(values[k] / blob_without_cone(tilts[i / 2], 0),
                        blob_without_cone(tilts[i / 2], k) / blob_without_cone(tilts[i / 2], 0), OFF_PLANE);
        }
    }
}

/* Every ray through the centre of a ball is alike, so it keeps cos(tilt) of its value. */
DEVICE_TEST(laminography_of_a_ball)
{
    for (int i = 0; i < 4; i++) {
        tl_scan_options options = (i % 2 ? cone_beam : parallel_beam)(90, 56, 56);
        options.axis_tilt_degrees = 35;
        tl_ellipsoid ball = ball_at(5.3, -3.1, 0, 14), seen = ball;
        seen.value *= cos(tl_radians(35));
        tl_scan *scan = even_scan(options, 0, i < 2 ? 360 : 200);
        tl_grid grid = around(ball);
        tl_report report = tl_report_defaults();
        tl_array projections = project_ball(scan, ball),
                 volume = reconstruct_on_device(scan, &grid, &projections, NULL, &report);
        assert_int_equal(report.weighting, i < 2 ? TL_WEIGHTING_FULL_TURN : TL_WEIGHTING_LIMITED_ANGLE);
        if (i == 0) assert_ball_is_right(&volume, &grid, seen, MID_PLANE);
        if (i == 1) ASSERT_NEAR(inner_mean(&volume, &grid, seen) / seen.value, 1, MID_PLANE);
        free(projections.data);
        free(volume.data);
        tl_scan_free(scan);
    }
}

/* The views overlap by 2% to 10% of the detector, and an odd number of them has no opposite pairs. */
DEVICE_TEST(a_parallel_turn_with_the_axis_near_an_edge)
{
    const double axes[] = {2, 3.3, 9.75, 189.5, 195.2, 196.9};
    for (size_t i = 0; i < TL_COUNT_OF(axes); i++) {
        tl_scan_options options = parallel_beam(400 + (int64_t)i % 2, 1, 200);
        options.axis_column = axes[i];
        tl_scan *scan = even_scan(options, 0, 360);
        tl_grid grid = default_plane(scan);
        ASSERT_NEAR((double)grid.size[0], 2 * fmax(axes[i], 199 - axes[i]) + 1, 2);
        const tl_ellipsoid ball = ball_at(40, -25, 0, 120);
        tl_array projections = project_ball(scan, ball),
                 volume = reconstruct_on_device(scan, &grid, &projections, NULL, NULL);
        assert_ball_is_right(&volume, &grid, ball, MID_PLANE);
        /* A seam would show as a spot on the axis. */
        const float *values = volume.data;
        double worst = 0;
        for (int64_t y = grid.size[1] / 2 - 6; y < grid.size[1] / 2 + 6; y++)
            for (int64_t x = grid.size[0] / 2 - 6; x < grid.size[0] / 2 + 6; x++)
                worst = fmax(worst, fabs(values[y * grid.size[0] + x] / ball.value - 1));
        ASSERT_NEAR(worst, 0, 0.01);
        free(projections.data);
        free(volume.data);
        tl_scan_free(scan);
    }
}

DEVICE_TEST(case_20_slabs_read_few_rows_and_equal_the_whole)
{
    for (int i = 0; i < 4; i++) {
        tl_scan_options options = curved_cone(40, 60, 64, 150);
        options.curved = i & 1;
        options.roll_degrees = i & 2 ? 5 : 0;
        options.axis_column = 20;
        tl_scan *scan = even_scan(options, 0, 360);
        const tl_grid grid = {{20, 18, 70}, {2, 2, 1}, {3, 0, 0}};
        tl_array projections = project_ball(scan, (tl_ellipsoid){BALL_VALUE, {4, 2, 1}, {20, 15, 40}, 30});
        tl_array whole = reconstruct_on_device(scan, &grid, &projections, NULL, NULL),
                 pieces = new_volume(&grid);
        for (int64_t first = 0; first < 70; first += 7) {
            tl_grid slab = grid;
            slab.size[2] = 7;
            slab.centre[2] = tl_grid_position(&grid, 2, (double)first + 3);
            tl_scan_window window;
            ASSERT_OK(tl_fbp_window(scan, &slab, &window, &test_error));
            assert_in_range(window.rows, 1, 27);
            tl_array part = tl_array_slice(&pieces, 0, first, 7);
            reconstruct_window(scan, &slab, &projections, &part);
        }
        ASSERT_NEAR(volume_error(&pieces, &whole), 0, 1e-6);
        void *arrays[] = {projections.data, whole.data, pieces.data};
        for (size_t k = 0; k < TL_COUNT_OF(arrays); k++) free(arrays[k]);
        tl_scan_free(scan);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_curved_detector),
        cmocka_unit_test(a_curved_fan_of_one_row),
        cmocka_unit_test(a_curved_offset_detector),
        cmocka_unit_test(any_roll),
        cmocka_unit_test(a_rolled_offset_detector),
        cmocka_unit_test(rebinning_hardly_blurs),
        cmocka_unit_test(laminography_loses_only_the_missing_cone),
        cmocka_unit_test(laminography_of_a_ball),
        cmocka_unit_test(a_parallel_turn_with_the_axis_near_an_edge),
        cmocka_unit_test(case_20_slabs_read_few_rows_and_equal_the_whole),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
