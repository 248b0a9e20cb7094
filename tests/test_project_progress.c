/* A matched pair that reports its progress, and stops when asked. */
#include "geometry/scan.h"
#include "stream/project_arrays.h"
#include "support/balls.h"

#include <stdlib.h>

enum { VIEWS = 10, ROWS = 40, SIDE = 16, ITEMS = 2, RUN = 4 };

typedef struct watcher {
    tl_projector *plan;
    int reports, most_reports;
    double done;
} watcher;

static bool watch(void *user, double done)
{
    watcher *self = user;
    assert_true(done >= self->done && done <= 1);
    self->done = done;
    tl_error error;
    assert_int_equal(tl_project(self->plan, NULL, NULL, NULL, &error), TL_ERROR_INPUT);
    assert_non_null(strstr(error.message, "its own progress"));
    return ++self->reports != self->most_reports;
}

static tl_projector *new_plan(void)
{
    tl_scan_options shape = cone_beam(VIEWS, ROWS, SIDE);
    shape.source_to_axis = 1000;
    shape.source_to_detector = 1500;
    tl_scan *scan = even_scan(shape, 5, 360);
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(device, scan, &(tl_grid){{SIDE, SIDE, ROWS}, {1, 1, 1}, {0}}, NULL, &plan,
                                  &test_error));
    if (!plan->scan) ASSERT_OK(tl_scan_copy(scan, &plan->scan, &test_error)); /* as a GPU keeps, for slabs */
    tl_scan_free(scan);
    plan->run_views = RUN;
    return plan;
}

static tl_array noisy_batch(int64_t frames, int64_t rows, uint64_t seed)
{
    const int64_t each = frames * rows * SIDE;
    return (tl_array){new_noise(ITEMS * each, seed), TL_FLOAT32, TL_HOST, 4, {ITEMS, frames, rows, SIDE},
                      {each, rows * SIDE, SIDE, 1}};
}

/* The output is for free(). */
static tl_array apply(watcher *watching, bool forward, bool add, tl_progress progress, tl_status expected)
{
    const tl_array volume = noisy_batch(ROWS, SIDE, 1), projections = noisy_batch(VIEWS, ROWS, 2);
    const tl_apply_options options = {sizeof options, NULL, 0, add, progress, watching};
    assert_int_equal(forward ? tl_project(watching->plan, &volume, &projections, &options, NULL)
                             : tl_backproject(watching->plan, &projections, &volume, &options, NULL),
                     expected);
    free(forward ? volume.data : projections.data);
    return forward ? projections : volume;
}

DEVICE_TEST(runs_of_views_give_the_whole_and_can_be_stopped)
{
    tl_projector *plan = new_plan();
    for (int trial = 0; trial < 4; trial++) {
        const bool forward = trial % 2, add = trial / 2;
        watcher stopping = {plan, .most_reports = 2}, patient = {.plan = plan};
        free(apply(&stopping, forward, add, watch, TL_CANCELLED).data);
        assert_int_equal(stopping.reports, 2);
        ASSERT_NEAR(stopping.done, 2.0 * RUN / VIEWS / ITEMS, 1e-12);

        plan->run_views = VIEWS;
        const tl_array whole = apply(&patient, forward, add, NULL, TL_OK);
        plan->run_views = RUN; /* which a GPU uses without reports too, to hide its copies */
        for (int reported = 0; reported < 2; reported++) {
            const tl_array in_runs = apply(&patient, forward, add, reported ? watch : NULL, TL_OK);
            ASSERT_NEAR(relative_error(in_runs.data, whole.data, ITEMS * whole.strides[0]), 0, 1e-5);
            free(in_runs.data);
        }
        assert_int_equal(patient.reports, ITEMS * tl_ceil_div(VIEWS, RUN));
        assert_true(patient.done == 1);
        free(whole.data);
    }
    tl_projector_free(plan);
}

DEVICE_TEST(slabs_report_too)
{
    tl_projector *plan = new_plan();
    const tl_array volume =
                       tl_host_array(new_noise((int64_t)ROWS * SIDE * SIDE, 1), TL_FLOAT32, ROWS, SIDE, SIDE),
                   projections = tl_host_array(new_noise((int64_t)VIEWS * ROWS * SIDE, 2), TL_FLOAT32, VIEWS,
                                               ROWS, SIDE);
    plan->slab_bytes = 64 << 10;
    for (int trial = 0; trial < 4; trial++) {
        const bool stops = trial / 2;
        watcher watching = {plan, .most_reports = stops ? 1 : 0};
        const tl_apply_options options = {sizeof options, .progress = watch, .progress_user = &watching};
        assert_int_equal(trial % 2 ? tl_project(plan, &volume, &projections, &options, &test_error)
                                   : tl_backproject(plan, &projections, &volume, &options, &test_error),
                         stops ? TL_CANCELLED : TL_OK);
        assert_true(stops ? watching.reports == 1 : watching.done == 1);
    }
    free(volume.data), free(projections.data);
    tl_projector_free(plan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_of_views_give_the_whole_and_can_be_stopped),
        cmocka_unit_test(slabs_report_too),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
