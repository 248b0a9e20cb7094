/* The axis and the roll of simulated scans, whose projections come from the ellipsoids' closed form. */
#include "support/simulation.h"

#include <stdlib.h>

static tl_context *host;

static tl_status find(const simulation *scan, const tl_scan *assumed, bool find_roll,
                      tl_centre_report *report)
{
    tl_centre_options options = tl_centre_defaults();
    options.flats = &scan->flats;
    options.darks = &scan->darks;
    options.find_roll = find_roll;
    *report = tl_centre_report_defaults();
    return tl_find_centre(host, assumed, &scan->counts, &options, report, &test_error);
}

/* With the roll known. It frees the simulation. */
static void check_column(simulation scan, double tolerance)
{
    tl_scan_options options = scan.unknown->options;
    options.vectors = NULL;
    options.roll_degrees = scan.truth->options.roll_degrees;
    tl_scan *rolled = NULL;
    ASSERT_OK(tl_scan_create(&options, &rolled, &test_error));
    tl_centre_report report;
    ASSERT_OK(find(&scan, rolled, false, &report));
    ASSERT_NEAR(report.axis_column, scan.truth->options.axis_column, tolerance);
    assert_true(report.roll_degrees == options.roll_degrees && report.confidence > 0.5);
    tl_scan_free(rolled);
    free_simulation(&scan);
}

static void check_refusal(recipe from, bool find_roll, const char *words)
{
    simulation scan = simulate(host, from);
    tl_centre_report report;
    ASSERT_FAILS(find(&scan, scan.unknown, find_roll, &report), TL_ERROR_INPUT, words);
    free_simulation(&scan);
}

static void fifty_noisy_scans(void **state)
{
    (void)state;
    double worst_column = 0, worst_roll = 0;
    for (uint64_t seed = 0; seed < 50; seed++) {
        turn kind = (turn)(seed % TURN_KINDS);
        /* A cone's roll shows across the width, and a half turn's only along the height. */
        int64_t rows = kind <= PARALLEL_HALF_WITH_END ? 224 : 128;
        recipe from =
            kind >= CONE_FULL ? random_recipe(seed, kind, 64, 320) : random_recipe(seed, kind, rows, 192);
        simulation scan = simulate(host, from);
        tl_centre_report report;
        ASSERT_OK(find(&scan, scan.unknown, true, &report));
        worst_column = fmax(worst_column, fabs(report.axis_column - from.scan.axis_column));
        worst_roll = fmax(worst_roll, fabs(report.roll_degrees - from.scan.roll_degrees));
        assert_true(report.confidence > 0.5);
        check_column(scan, 0.1);
    }
    print_message("worst of 50: %.3f pixel, %.4f degrees\n", worst_column, worst_roll);
    assert_true(worst_column <= 0.1 && worst_roll <= 0.02);
}

static void one_row_is_enough_for_the_column(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5 * (uint64_t)TURN_KINDS; seed++)
        check_column(simulate(host, random_recipe(seed, (turn)(seed % TURN_KINDS), 1, 256)), 0.1);
}

static void a_flawed_detector_and_an_object_wider_than_it(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2 * (uint64_t)TURN_KINDS; seed++) {
        recipe from = random_recipe(seed, (turn)(seed % TURN_KINDS), 16, 192);
        from.rings = 0.02;
        from.radius *= 1.6;
        simulation scan = simulate(host, from);
        for (int64_t column = 0; column < 192; column++) /* the beam has faded and moved since the flats */
            change_column(&scan.counts, column, 0.8 + 0.1 * (double)column / 192, 0);
        const double stuck_at[] = {0, 101, 5000, 65535, NAN, INFINITY};
        for (size_t i = 0; i < TL_COUNT_OF(stuck_at); i++)
            change_column(&scan.counts, random_integer(&from.seed, 0, 191), 0, stuck_at[i]);
        change_column(&scan.flats, random_integer(&from.seed, 0, 191), 0, 100);
        for (int i = 0; i < 300; i++)
            ((float *)
                 scan.counts.data)[random_integer(&from.seed, 0, tl_element_count(scan.counts.shape) - 1)] =
                65535;
        check_column(scan, 0.2);
    }
}

static void uneven_angles_and_repeated_turns(void **state)
{
    (void)state;
    const double golden = 137.50776405;
    for (turn kind = PARALLEL_FULL; kind <= CONE_FULL; kind++) {
        recipe from = random_recipe(kind, kind, 1, 160);
        from.scan.views = 301;
        const double ranges[] = {301 * golden, 720, 360.0 * 301 / 300, 350};
        for (size_t i = 0; i < TL_COUNT_OF(ranges); i++) {
            from.range = ranges[i];
            check_column(simulate(host, from), 0.1);
        }
    }
}

static void every_range_from_just_under_a_half_turn(void **state)
{
    (void)state;
    const double ranges[] = {179, 180, 181.5, 184, 190, 270}, distances[] = {0, 400, 4000, 40000};
    for (size_t i = 0; i < TL_COUNT_OF(ranges); i++)
        for (size_t j = 0; j < TL_COUNT_OF(distances); j++) {
            recipe from = random_recipe(i, j ? CONE_SHORT : PARALLEL_HALF, 8, 160);
            from.scan.views = 240;
            from.scan.source_to_axis = distances[j];
            from.scan.source_to_detector = 1.5 * distances[j];
            from.range = ranges[i];
            check_column(simulate(host, from), 0.2);
        }
}

static void curved_detectors_tall_pixels_and_steep_rolls(void **state)
{
    (void)state;
    for (int variant = 0; variant < 5; variant++) {
        recipe from = random_recipe((uint64_t)variant, variant % 2 ? PARALLEL_FULL : CONE_FULL, 64, 192);
        from.scan.curved = variant == 0;
        if (variant == 1) from.scan.pixel[1] *= 2;
        if (variant == 2 || variant == 3) from.scan.roll_degrees = variant == 2 ? 4 : -4;
        from.screw = variant == 4;
        simulation scan = simulate(host, from);
        tl_centre_report report;
        ASSERT_OK(find(&scan, scan.unknown, true, &report));
        ASSERT_NEAR(report.roll_degrees, from.scan.roll_degrees, 0.04);
        ASSERT_NEAR(report.axis_column, from.scan.axis_column, 0.1);
        check_column(scan, 0.1);
    }
}

static void the_error_follows_the_noise(void **state)
{
    (void)state;
    double squares = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        recipe from = random_recipe(seed, PARALLEL_HALF, 8, 160);
        from.photons = 300;
        simulation scan = simulate(host, from);
        tl_centre_report report;
        ASSERT_OK(find(&scan, scan.truth, false, &report));
        squares += pow((report.axis_column - from.scan.axis_column) / report.axis_column_error, 2);
        free_simulation(&scan);
    }
    ASSERT_NEAR(log2(sqrt(squares / 20)), 0, 1);
}

static void an_empty_scan_has_no_answer(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4 * (uint64_t)TURN_KINDS; seed++) {
        recipe from = random_recipe(seed, (turn)(seed % TURN_KINDS), seed % 2 ? 1 : 16, 128);
        from.ellipsoids = 0;
        from.rings = seed % 4 < 2 ? 0 : 0.05;
        from.photons = seed == 0 ? 0 : from.photons;
        check_refusal(from, false, "empty or featureless");
    }
}

static void scans_without_opposite_rays_have_no_answer(void **state)
{
    (void)state;
    const recipe sound = random_recipe(1, CONE_FULL, 8, 64);
    recipe from = sound;
    from.range = 120;
    check_refusal(from, false, "too few rays were measured from both sides");
    from = sound;
    from.scan.views = 1;
    check_refusal(from, false, "span 0 degrees");
    from = sound;
    from.scan.feed = 10;
    check_refusal(from, false, "helical");
    from = sound;
    from.scan.axis_tilt_degrees = 30;
    check_refusal(from, false, "tilted");
    check_refusal(random_recipe(1, CONE_FULL, 1, 64), true, "the detector has 1");
    check_refusal(random_recipe(1, CONE_FULL, 8, 12), false, "needs 16 columns");
}

static void an_axis_at_a_thirtieth_of_the_width_from_the_edge(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        recipe from = random_recipe(seed, seed % 2 ? CONE_OFFSET : PARALLEL_OFFSET, 1, 600);
        from.scan.axis_column = seed < 2 ? 19.7 : 579.4;
        check_column(simulate(host, from), 0.1);
    }
}

static void two_opposite_views_are_enough(void **state)
{
    (void)state;
    recipe from = random_recipe(3, PARALLEL_FULL, 16, 160);
    from.scan.views = 2;
    check_column(simulate(host, from), 0.1);
}

static void line_integrals_of_a_ball_on_the_axis(void **state)
{
    (void)state;
    tl_scan_options options = cone_beam(90, 9, 128);
    options.axis_column = 70.3;
    tl_scan *scan = even_scan(options, 0, 360);
    const tl_ellipsoid ball = ball_at(0, 0, 0, 40);
    tl_array integrals = tl_host_array(new_floats((int64_t)90 * 9 * 128), TL_FLOAT32, 90, 9, 128);
    ASSERT_OK(tl_phantom_project(host, &ball, 1, scan, &integrals, &test_error));
    tl_centre_report report = tl_centre_report_defaults();
    ASSERT_OK(tl_find_centre(host, scan, &integrals, NULL, &report, &test_error));
    ASSERT_NEAR(report.axis_column, 70.3, 0.1);
    free(integrals.data);
    tl_scan_free(scan);
}

/* Mostly for the sanitizers: the answer is on the detector, or there is a refusal. */
static void odd_shapes_and_ranges(void **state)
{
    (void)state;
    int answers = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed;
        int64_t rows = random_integer(&random, 1, 14), columns = random_integer(&random, 16, 70);
        recipe from = random_recipe(seed, (turn)(seed % TURN_KINDS), rows, columns);
        from.scan.views = random_integer(&random, 1, 60);
        from.ellipsoids = 6;
        if (seed % 3 == 0) from.range = random_real(&random, -800, 800);
        if (seed % 5 == 0) from.scan.central_row = random_real(&random, -30, 40);
        if (seed % 4 == 0) from.scan.roll_degrees = random_real(&random, -15, 15);
        simulation scan = simulate(host, from);
        tl_centre_report report;
        tl_status status = find(&scan, scan.truth, seed % 2 && rows >= 8, &report);
        assert_true(status == TL_OK || status == TL_ERROR_INPUT);
        if (status == TL_OK) ASSERT_NEAR(report.axis_column, (double)columns / 2, (double)columns / 2);
        answers += status == TL_OK;
        free_simulation(&scan);
    }
    assert_true(answers >= 20);
}

static tl_array on_device(tl_array array)
{
    array.data =
        copy_to_device(array.data, tl_element_count(array.shape) * (int64_t)tl_type_size(array.type));
    array.device = device->device;
    return array;
}

static tl_array upside_down(tl_array frames)
{
    frames = tl_array_slice(&frames, 1, frames.shape[1] - 1, frames.shape[1]);
    frames.strides[1] = -frames.strides[1];
    return frames;
}

/* Turning the frames over leaves the column, and reverses the roll. */
DEVICE_TEST(arrays_of_any_type_and_strides_on_the_device)
{
    recipe from = random_recipe(5, CONE_FULL, 32, 96);
    from.scan.central_row = 15.5;
    simulation scan = simulate(host, from);
    tl_centre_report expected, report = tl_centre_report_defaults();
    ASSERT_OK(find(&scan, scan.unknown, true, &expected));
    const tl_type types[] = {TL_FLOAT32, TL_UINT16, TL_INT32};
    for (size_t i = 0; i < TL_COUNT_OF(types); i++) {
        tl_array counts = scan.counts;
        counts.type = types[i];
        counts.data = new_floats(tl_element_count(counts.shape));
        tl_array_copy(NULL, &counts, &scan.counts);
        tl_array held = on_device(counts), held_flats = on_device(scan.flats);
        tl_array turned = upside_down(held), flats = upside_down(held_flats);
        tl_centre_options options = {sizeof options, TL_VALUES_AUTO, true, &flats, &scan.darks};
        ASSERT_OK(tl_find_centre(device, scan.unknown, &turned, &options, &report, &test_error));
        ASSERT_NEAR(report.axis_column, expected.axis_column, 0.011);
        ASSERT_NEAR(report.roll_degrees, -expected.roll_degrees, 0.0011);
        release_on_device(held.data);
        release_on_device(held_flats.data);
        free(counts.data);
    }
    free_simulation(&scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest on_the_host[] = {
        cmocka_unit_test(one_row_is_enough_for_the_column),
        cmocka_unit_test(a_flawed_detector_and_an_object_wider_than_it),
        cmocka_unit_test(uneven_angles_and_repeated_turns),
        cmocka_unit_test(every_range_from_just_under_a_half_turn),
        cmocka_unit_test(curved_detectors_tall_pixels_and_steep_rolls),
        cmocka_unit_test(the_error_follows_the_noise),
        cmocka_unit_test(an_empty_scan_has_no_answer),
        cmocka_unit_test(scans_without_opposite_rays_have_no_answer),
        cmocka_unit_test(an_axis_at_a_thirtieth_of_the_width_from_the_edge),
        cmocka_unit_test(two_opposite_views_are_enough),
        cmocka_unit_test(line_integrals_of_a_ball_on_the_axis),
        cmocka_unit_test(odd_shapes_and_ranges),
        cmocka_unit_test(fifty_noisy_scans),
    };
    const struct CMUnitTest on_each_device[] = {
        cmocka_unit_test(arrays_of_any_type_and_strides_on_the_device)};
    tl_context_options options = tl_context_defaults();
    options.device = "cpu";
    if (tl_context_create(&options, &host, &test_error) != TL_OK) return 1;
    /* The search itself always runs on the host, so naming a device leaves out the first group. */
    int failures = argc > 1 ? 0 : cmocka_run_group_tests(on_the_host, NULL, NULL);
    failures += run_on_devices(on_each_device, TL_COUNT_OF(on_each_device), argc, argv);
    tl_context_free(host);
    return failures;
}
