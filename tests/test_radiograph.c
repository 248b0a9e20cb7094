/* Poses and value conversions, where the command does not reach. */
#include "support/testing.h"

#include <math.h>

static const double CENTRE[3] = {1, 2, 3};

static tl_scan *new_camera(tl_beam beam)
{
    const double front = 0;
    tl_scan_options options = tl_scan_defaults();
    options.beam = beam;
    options.views = options.rows = options.columns = 1;
    options.degrees = &front;
    options.source_to_axis = 100;
    options.source_to_detector = 150;
    options.curved = options.clip_rays = beam == TL_BEAM_CONE;
    tl_scan *camera = NULL;
    ASSERT_OK(tl_scan_create(&options, &camera, &test_error));
    return camera;
}

static void expect_view(tl_beam beam, const double *pose, int32_t numbers, const double expected[12])
{
    tl_scan *camera = new_camera(beam), *scan = NULL;
    ASSERT_OK(tl_scan_from_poses(camera, CENTRE, pose, 1, numbers, &scan, &test_error));
    tl_scan_options got = tl_scan_defaults();
    tl_scan_describe(scan, &got);
    for (int i = 0; i < 12; i++) ASSERT_NEAR(got.vectors[i], expected[i], 1e-12);
    assert_true(got.beam == beam && got.curved == (beam == TL_BEAM_CONE) && got.clip_rays == got.curved);
    tl_scan_free(scan);
    tl_scan_free(camera);
}

static void the_camera_moves_the_opposite_way_about_the_centre(void **state)
{
    (void)state;
    const double angles[] = {0, 0, 90, 10, 0, 5}, rounded[] = {0, -1, 0, 10, 0.9995, 0, 0, 0, 0, 0, 1, 5};
    const double cone[] = {-101, 13, -5, 49, 13, -5, 0, -1, 0, 0, 0, 1};
    expect_view(TL_BEAM_CONE, angles, 6, cone);
    expect_view(TL_BEAM_CONE, rounded, 12, cone);
    expect_view(TL_BEAM_PARALLEL, angles, 6, (double[]){1, 0, 0, -1, 13, -5, 0, -1, 0, 0, 0, 1});
}

static void bad_lists_are_refused(void **state)
{
    (void)state;
    tl_scan *camera = new_camera(TL_BEAM_CONE), *scan = NULL;
    const double poses[12] = {[7] = NAN};
    ASSERT_FAILS(tl_scan_from_poses(camera, CENTRE, poses, 1, 7, &scan, &test_error), TL_ERROR_INPUT,
                 "6 or 12");
    ASSERT_FAILS(tl_scan_from_poses(camera, CENTRE, poses, 0, 6, &scan, &test_error), TL_ERROR_INPUT,
                 "poses");
    ASSERT_FAILS(tl_scan_from_poses(camera, CENTRE, poses, 2, 6, &scan, &test_error), TL_ERROR_INPUT,
                 "pose 1");
    assert_null(scan);
    tl_scan_free(camera);
}

static void conversions_follow_strides(void **state)
{
    (void)state;
    tl_context_options options = tl_context_defaults();
    options.device = "cpu";
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    float values[] = {-3024, 7, 0, 7, 1000, 7};
    tl_array array = tl_host_array(values, TL_FLOAT32, 1, 1, 3);
    array.strides[2] = 2;
    ASSERT_OK(tl_convert_values(context, TL_HOUNSFIELD_TO_ATTENUATION, 0.25, &array, &test_error));
    assert_memory_equal(values, ((float[]){0, 7, 0.25F, 7, 0.5F, 7}), sizeof values);
    ASSERT_OK(tl_convert_values(context, TL_ATTENUATION_TO_HOUNSFIELD, 0.25, &array, &test_error));
    assert_memory_equal(values, ((float[]){-1000, 7, 0, 7, 1000, 7}), sizeof values);
    ASSERT_FAILS(tl_convert_values(context, TL_HOUNSFIELD_TO_ATTENUATION, 0, &array, &test_error),
                 TL_ERROR_INPUT, "water");
    array.type = TL_INT32;
    ASSERT_FAILS(tl_convert_values(context, TL_HOUNSFIELD_TO_ATTENUATION, 1, &array, &test_error),
                 TL_ERROR_INPUT, "float32");
    tl_context_free(context);
}

static void a_window_comes_from_the_finite_values(void **state)
{
    (void)state;
    double values[] = {NAN, INFINITY, 2, 3, 7}, window[] = {TL_UNSET, TL_UNSET};
    uint8_t greys[5];
    const tl_array from = tl_host_array(values, TL_FLOAT64, 1, 1, 5),
                   to = tl_host_array(greys, TL_UINT8, 1, 1, 5);
    ASSERT_OK(tl_convert_to_greys(&from, window, &to, &test_error));
    assert_true(window[0] == 2 && window[1] == 7);
    assert_memory_equal(greys, ((uint8_t[]){0, 255, 0, 51, 255}), sizeof greys);
}

/* Each value is its column, so a sample that kept to some columns would miss the ends. */
static void a_found_window_clips_its_share_of_a_large_array(void **state)
{
    (void)state;
    enum { COLUMNS = 64 };
    float row[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) row[column] = (float)column;
    tl_array values = tl_host_array(row, TL_FLOAT32, 1024, 1024, COLUMNS);
    values.strides[0] = values.strides[1] = 0;
    double window[] = {TL_UNSET, TL_UNSET};
    ASSERT_OK(tl_find_window(&values, 2.5 / COLUMNS, window, &test_error));
    assert_true(window[0] == 2 && window[1] == COLUMNS - 3);
    ASSERT_FAILS(tl_find_window(&values, 0.5, window, &test_error), TL_ERROR_INPUT, "below 0.5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_camera_moves_the_opposite_way_about_the_centre),
        cmocka_unit_test(bad_lists_are_refused),
        cmocka_unit_test(conversions_follow_strides),
        cmocka_unit_test(a_window_comes_from_the_finite_values),
        cmocka_unit_test(a_found_window_clips_its_share_of_a_large_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
