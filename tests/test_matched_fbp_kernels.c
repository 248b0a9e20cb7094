/* The pair of tl_projector_create_fbp: against the reference, against its own transpose, and on a ball. */
#include "support/balls.h"
#include "support/operands.h"

#include <stdlib.h>

typedef enum beam { FAN, SHORT_FAN, OFFSET_FAN, CONE, OFFSET_CONE, PARALLEL, PARALLEL_SLICES, BEAMS } beam;

static geometry make_geometry(beam kind, int64_t views, int64_t columns, int64_t side)
{
    const int64_t rows = kind == CONE || kind == OFFSET_CONE || kind == PARALLEL_SLICES ? 5 : 1;
    tl_scan_options options = (kind >= PARALLEL ? parallel_beam : cone_beam)(views, rows, columns);
    options.source_to_axis *= 1 + (double)columns / 100;
    options.source_to_detector *= 1 + (double)columns / 100;
    if (kind == OFFSET_FAN || kind == OFFSET_CONE)
        options.axis_column = (double)columns * (kind == OFFSET_FAN ? 0.3 : 0.7);
    const double range = kind == SHORT_FAN ? -250 : kind >= PARALLEL ? 180 : 360;
    return (geometry){even_scan(options, 17, range), {{side, side - 3, rows}, {1, 1.1, 1}, {0.4, -1, 0}}};
}

static tl_projector *new_plan(tl_context *context, geometry of, const tl_reconstruct_options *options)
{
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create_fbp(context, of.scan, &of.grid, options, &plan, NULL, &test_error));
    return plan;
}

typedef struct arrays {
    operand volume, projections;
} arrays;

static arrays random_arrays(geometry of, int64_t items, int64_t views, uint64_t seed)
{
    const int64_t *size = of.grid.size, volume[] = {items, size[2], size[1], size[0]};
    const int64_t projections[] = {items, views, of.scan->options.rows, of.scan->options.columns};
    return (arrays){random_operand(TL_FLOAT32, 4, volume, 0, -1, 1, &seed),
                    random_operand(TL_FLOAT32, 4, projections, 0, -1, 1, &seed)};
}

static void free_arrays(arrays *both)
{
    free_operand(&both->volume);
    free_operand(&both->projections);
}

static void compare(geometry of, const tl_reconstruct_options *options, int64_t items, tl_apply_options use)
{
    tl_projector *defining = new_plan(reference, of, options), *tested = new_plan(device, of, options);
    for (int transposed = 0; transposed < 2; transposed++) {
        arrays both = random_arrays(of, items, use.views ? use.view_count : of.scan->options.views, 5);
        operand *from = transposed ? &both.volume : &both.projections;
        operand *to = transposed ? &both.projections : &both.volume;
        ASSERT_OK(
            (transposed ? tl_project : tl_backproject)(defining, &from->host, &to->host, &use, &test_error));
        ASSERT_OK((transposed ? tl_project : tl_backproject)(tested, &from->tested, &to->tested, &use,
                                                             &test_error));
        fetch(to);
        ASSERT_NEAR(relative_error(to->tested.data, to->host.data, to->count), 0, 1e-4);
        free_arrays(&both);
    }
    tl_projector_free(defining);
    tl_projector_free(tested);
}

DEVICE_TEST(each_direction_is_the_references)
{
    static const int64_t subset[] = {9, 0, 4, 4, 11};
    for (uint64_t trial = 0; trial < 3 * (uint64_t)BEAMS; trial++) {
        uint64_t seed = trial;
        const int64_t views = random_integer(&seed, 12, 25), columns = random_integer(&seed, 60, 140);
        geometry of = make_geometry((beam)(trial % BEAMS), views, columns, random_integer(&seed, 8, 30));
        tl_reconstruct_options options = tl_reconstruct_defaults();
        options.filter = (tl_filter)random_integer(&seed, 0, TL_FILTER_PARZEN);
        options.padding = trial % 4 ? TL_PADDING_EDGE : TL_PADDING_ZERO;
        tl_apply_options use = tl_apply_defaults();
        use.add = trial % 2;
        use.views = trial % 3 ? NULL : subset;
        use.view_count = TL_COUNT_OF(subset);
        compare(of, &options, random_integer(&seed, 1, 3), use);
        tl_scan_free(of.scan);
    }
}

/* Past the items and the views that go at a time, and the rows that a GPU's shared memory holds. */
DEVICE_TEST(long_batches_scans_and_rows)
{
    static const int64_t sizes[][3] = {{35, 3, 10}, {2, 300, 10}, {1, 3, 700}, {1, 3, 2100}};
    for (size_t i = 0; i < TL_COUNT_OF(sizes); i++) {
        geometry of = make_geometry(FAN, sizes[i][1], sizes[i][2], 8);
        compare(of, NULL, sizes[i][0], tl_apply_defaults());
        tl_scan_free(of.scan);
    }
}

static double dot(const operand *first, const operand *second)
{
    double sum = 0;
    for (int64_t i = 0; i < first->count; i++)
        sum += nth_value(&first->tested, i) * nth_value(&second->tested, i);
    return sum;
}

DEVICE_TEST(the_two_are_transposes)
{
    for (int kind = 0; kind <= BEAMS; kind++) {
        geometry of = kind < BEAMS ? make_geometry((beam)kind, 40, 70, 40) : make_geometry(FAN, 5, 8300, 40);
        tl_projector *plan = new_plan(device, of, NULL);
        arrays given = random_arrays(of, 2, of.scan->options.views, 1);
        arrays made = random_arrays(of, 2, of.scan->options.views, 2);
        ASSERT_OK(tl_backproject(plan, &given.projections.tested, &made.volume.tested, NULL, &test_error));
        ASSERT_OK(tl_project(plan, &given.volume.tested, &made.projections.tested, NULL, &test_error));
        fetch(&given.volume), fetch(&given.projections), fetch(&made.volume), fetch(&made.projections);
        const double scale = sqrt(dot(&given.volume, &given.volume) * dot(&made.volume, &made.volume));
        ASSERT_NEAR((dot(&given.volume, &made.volume) - dot(&given.projections, &made.projections)) / scale,
                    0, 1e-6);
        free_arrays(&given), free_arrays(&made);
        tl_projector_free(plan);
        tl_scan_free(of.scan);
    }
}

DEVICE_TEST(a_ball_is_right_and_its_weighting_is_reported)
{
    static const tl_weighting weightings[] = {TL_WEIGHTING_FULL_TURN, TL_WEIGHTING_SHORT_SCAN,
                                              TL_WEIGHTING_OFFSET_DETECTOR};
    const tl_ellipsoid ball = ball_at(5, -4, 0, 14);
    for (int kind = FAN; kind <= OFFSET_FAN; kind++) {
        geometry of = make_geometry((beam)kind, 120, 80, 56);
        tl_array projections = project_ball(of.scan, ball), volume = new_volume(&of.grid);
        tl_projector *plan = NULL;
        tl_report report = tl_report_defaults();
        ASSERT_OK(tl_projector_create_fbp(device, of.scan, &of.grid, NULL, &plan, &report, &test_error));
        assert_int_equal(report.weighting, weightings[kind]);
        ASSERT_OK(tl_backproject(plan, &projections, &volume, NULL, &test_error));
        assert_ball_is_right(&volume, &of.grid, ball, 0.005);
        free(projections.data), free(volume.data);
        tl_projector_free(plan);
        tl_scan_free(of.scan);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_direction_is_the_references),
        cmocka_unit_test(long_batches_scans_and_rows),
        cmocka_unit_test(the_two_are_transposes),
        cmocka_unit_test(a_ball_is_right_and_its_weighting_is_reported),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
