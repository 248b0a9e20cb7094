/* What the solvers promise of devices: slabs change nothing, and iterations copy nothing.
 * tests/python/test_solvers.py checks their results. */
#include "solve/solving.h"
#include "solve/subsets.h"
#include "support/balls.h"
#include "support/scratch.h"
#include <tomolith/job.h>

#include <stdlib.h>

static const tl_grid GRID = {{20, 18, 23}, {1, 1, 1}, {0, 0, 0.3}};

static tl_array solve(tl_context *context, const tl_scan *scan, const tl_array *projections,
                      const tl_solve_options *options, int64_t slab_bytes, tl_solve_report *report)
{
    tl_array volume = new_volume(&GRID);
    tl_solving job = {.slab_bytes = slab_bytes};
    *report = tl_solve_report_defaults();
    ASSERT_OK(tl_plan_solving(&job, context, scan, &GRID, &volume, options, &test_error));
    ASSERT_OK(tl_load_solving(&job, tl_whole_window(scan), projections, &test_error));
    ASSERT_OK(tl_run_solving(&job, report, &test_error));
    tl_solving_free(&job);
    return volume;
}

static tl_solve_options brief(int method)
{
    tl_solve_options options = tl_solve_defaults();
    options.method = (tl_method)method;
    options.iterations = 2;
    return options;
}

/* The last detector sees only the middle slabs. */
static tl_scan *scan_of_kind(int kind)
{
    tl_scan_options options = kind == 1 ? parallel_beam(12, 24, 26) : cone_beam(12, kind == 5 ? 3 : 24, 26);
    options.roll_degrees = kind == 2 ? 3 : 0;
    options.curved = kind == 3;
    options.feed = kind == 4 ? 6 : 0;
    return even_scan(options, 5, 360);
}

DEVICE_TEST(slabs_give_the_resident_volume)
{
    for (int method = 0; method <= TL_METHOD_QGGMRF; method++) {
        tl_scan *scan = scan_of_kind(abs(TL_METHOD_TV - method));
        tl_array projections = project_ball(scan, ball_at(1, -1, 2, 7.5));
        tl_solve_options options = brief(method);
        tl_solve_report report;
        tl_array resident = solve(device, scan, &projections, &options, 0, &report);
        assert_int_equal(report.slabs, 0);
        const int64_t budget =
            device->device == TL_HOST ? 300000 : 32000; /* a CPU's copies have wide borders */
        tl_array in_slabs = solve(device, scan, &projections, &options, budget, &report);
        assert_true(report.slabs >= 3);
        ASSERT_NEAR(volume_error(&in_slabs, &resident), 0, 2e-5);
        tl_array expected = solve(reference, scan, &projections, &options, 0, &report);
        ASSERT_NEAR(volume_error(&resident, &expected), 0, 1e-4);
        free(expected.data);
        free(in_slabs.data);
        free(resident.data);
        free(projections.data);
        tl_scan_free(scan);
    }
}

DEVICE_TEST(a_small_budget_brings_slabs_on_a_gpu_and_a_refusal_on_a_cpu)
{
    tl_scan *scan = scan_of_kind(0);
    tl_array projections = project_ball(scan, ball_at(1, -1, 2, 7.5));
    tl_solve_options options = brief(TL_METHOD_CGLS);
    tl_solve_report report;
    tl_array expected = solve(device, scan, &projections, &options, 0, &report), volume = new_volume(&GRID);
    device->memory = 60000;
    tl_status status = tl_solve(device, scan, &GRID, &projections, &volume, &options, &report, &test_error);
    device->memory = 0;
    if (device->device == TL_HOST) {
        ASSERT_FAILS(status, TL_ERROR_MEMORY, "cgls needs");
    } else {
        ASSERT_OK(status);
        assert_true(report.slabs > 1);
        ASSERT_NEAR(volume_error(&volume, &expected), 0, 2e-5);
    }
    free(volume.data);
    free(expected.data);
    free(projections.data);
    tl_scan_free(scan);
}

static bool halve_on_host(void *user, const tl_array *volume)
{
    (void)user;
    for (int64_t i = 0; i < tl_element_count(volume->shape) && volume->device == TL_HOST; i++)
        ((float *)volume->data)[i] /= 2;
    return volume->device == TL_HOST;
}

DEVICE_TEST(a_small_region_with_weights_and_a_denoiser_is_as_on_the_reference)
{
    const tl_grid region = {{4, 4, 1}, {0.2, 0.2, 1}, {2, 1, 0}};
    tl_scan *scan = even_scan(cone_beam(12, 1, 40), 5, 360);
    tl_array projections = project_ball(scan, ball_at(1, -1, 0, 13)), volumes[2];
    tl_solve_options options = brief(TL_METHOD_TV);
    options.weigh_by_counts = options.denoise_on_host = true;
    options.denoiser = halve_on_host;
    for (int k = 0; k < 2; k++) {
        tl_solve_report report = tl_solve_report_defaults();
        volumes[k] = new_volume(&region);
        ASSERT_OK(tl_solve(k ? reference : device, scan, &region, &projections, &volumes[k], &options,
                           &report, &test_error));
        assert_in_range(report.solved_grid.size[0], 5, 50);
    }
    ASSERT_NEAR(volume_error(&volumes[0], &volumes[1]), 0, 1e-4);
    for (int k = 0; k < 2; k++) free(volumes[k].data);
    free(projections.data);
    tl_scan_free(scan);
}

/* Returns the number of slabs. */
static int64_t solve_file(int64_t memory, const char *output)
{
    static const char *const OPTIONS[][2] = {{"method", "tv"},
                                             {"iterations", "3"},
                                             {"range", "180"},
                                             {"axis_column", "7.5"},
                                             {"values", "line_integrals"}};
    tl_job *job = NULL;
    ASSERT_OK(tl_job_create(&job, &test_error));
    for (size_t i = 0; i < TL_COUNT_OF(OPTIONS); i++)
        ASSERT_OK(tl_job_set(job, OPTIONS[i][0], OPTIONS[i][1], &test_error));
    tl_job_data data = tl_job_data_defaults();
    data.input = "p.npy";
    data.output = output;
    tl_context both = *device;
    both.memory = memory;
    both.next = memory ? reference : NULL;
    ASSERT_OK(tl_job_plan(job, &both, &data, &test_error));
    ASSERT_OK(tl_job_run(job, NULL, &test_error));
    tl_job_info info = tl_job_info_defaults();
    tl_job_describe(job, &info);
    const int64_t slabs = info.report->slabs;
    tl_job_free(job);
    return slabs;
}

DEVICE_TEST(two_devices_take_slabs_that_fit_them)
{
    assert_int_equal(enter_scratch(NULL), 0);
    tl_scan *scan = even_scan(parallel_beam(12, 60, 16), 0, 180);
    tl_array projections = project_ball(scan, ball_at(0, 0, 2, 7));
    write_npy("p.npy", "'<f4'", "12, 60, 16", projections.data, (size_t)12 * 60 * 16 * sizeof(float));
    assert_int_equal(solve_file(0, "whole.npy"), 0);
    assert_true(solve_file(device->device == TL_HOST ? 800000 : 400000, "slabs.npy") > 2);
    tl_reader *readers[2];
    for (int k = 0; k < 2; k++)
        ASSERT_OK(tl_reader_open(k ? "slabs.npy" : "whole.npy", NULL, &readers[k], &test_error));
    for (int64_t z = 0; z < 60; z++)
        ASSERT_NEAR(value_at(readers[1], z, 8, 8), value_at(readers[0], z, 8, 8),
                    0.01 * value_at(readers[0], 32, 8, 8));
    for (int k = 0; k < 2; k++) tl_reader_free(readers[k]);
    free(projections.data);
    tl_scan_free(scan);
    assert_int_equal(leave_scratch(NULL), 0);
}

static const tl_memory_table *real_memory;
static int64_t host_calls;

static tl_status counted_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    host_calls++;
    return real_memory->copy(context, to, from, error);
}

static tl_status counted_wait(tl_context *context, tl_error *error)
{
    host_calls++;
    return real_memory->wait(context, error);
}

DEVICE_TEST(iterations_neither_copy_to_the_host_nor_wait_for_it)
{
    if (device->device == TL_HOST) skip();
    tl_scan *scan = scan_of_kind(0);
    tl_array projections = project_ball(scan, ball_at(1, -1, 2, 7.5));
    tl_backend backend = *device->backend;
    tl_memory_table memory = *(real_memory = backend.memory);
    memory.copy = counted_copy;
    memory.wait = counted_wait;
    backend.memory = &memory;
    tl_context counting = *device;
    counting.backend = &backend;
    for (int method = 0; method <= TL_METHOD_QGGMRF; method++) {
        int64_t calls[2];
        for (int k = 0; k < 2; k++) {
            tl_solve_options options = brief(method);
            tl_solve_report report;
            options.iterations += (int64_t)7 * k;
            host_calls = 0;
            free(solve(&counting, scan, &projections, &options, 0, &report).data);
            calls[k] = host_calls;
        }
        assert_true(calls[0] > 0);
        assert_int_equal(calls[0], calls[1]);
    }
    free(projections.data);
    tl_scan_free(scan);
}

DEVICE_TEST(sums_are_exact_enough_and_the_same_each_time)
{
    const int64_t counts[] = {1, 255, 257, 16385, 1000003};
    for (size_t k = 0; k < TL_COUNT_OF(counts); k++) {
        float *x = new_noise(counts[k], 1), *y = new_noise(counts[k], 2);
        double expected = 0;
        for (int64_t i = 0; i < counts[k]; i++) expected += (double)x[i] * y[i];
        float *their_x = copy_to_device(x, counts[k] * 4), *their_y = copy_to_device(y, counts[k] * 4);
        tl_vector_space space;
        tl_space_open(&space, device, false, &test_error);
        double first = tl_measure(&space, counts[k], their_x, their_y, NULL).xy;
        ASSERT_NEAR(first, expected, 1e-9);
        assert_true(tl_measure(&space, counts[k], their_x, their_y, NULL).xy == first);
        ASSERT_OK(space.status);
        tl_space_close(&space);
        release_on_device(their_x);
        release_on_device(their_y);
        free(x);
        free(y);
    }
}

/* The first view's blocks begin at its spans' first columns. This is its row of 1 / w + C, times the step. */
static double ramp_system_row(const tl_ramp_call *call, const float *weights, const float *step, int64_t i)
{
    const int64_t spans = tl_spans_in_row(call), width = call->columns / spans, first = i / width * width;
    double sum = (1 / weights[i] + 1.5 * call->flat) * step[i];
    for (int64_t block = 2; block == 2 || block < 2 * width; block *= 2)
        for (int64_t j = first; j < first + width; j++)
            if ((i - first) / block == (j - first) / block)
                sum += 1.5 * call->ramp * (block >= width ? (double)spans : 1) * step[j];
    return sum;
}

DEVICE_TEST(the_ramp_step_solves_its_system)
{
    const int64_t widths[] = {1, 2, 37, 256, 1024, 2100};
    for (size_t k = 0; k < TL_COUNT_OF(widths); k++) {
        const int64_t count = 2 * widths[k];
        float *weights = new_noise(count, 1), *residuals = new_noise(count, 2), *step = new_noise(count, 3);
        for (int64_t i = 0; i < count; i++) weights[i] = i % 5 == 3 ? 0 : 0.1F + fabsf(weights[i]);
        for (int64_t i = 0; i < count; i++) residuals[i] *= weights[i];
        tl_vector_space space;
        tl_space_open(&space, device, false, &test_error);
        const tl_ramp_call call = {1,
                                   2,
                                   widths[k],
                                   tl_new_vector(&space, count),
                                   copy_to_device(residuals, count * 4),
                                   copy_to_device(weights, count * 4),
                                   0.7F,
                                   0.2F,
                                   copy_to_device(&(double){0.5}, 8)};
        tl_fill(&space, count, call.duals, 0);
        tl_ramp_step(&space, &call);
        const tl_array found = tl_host_array(step, TL_FLOAT32, 1, 1, count),
                       theirs = tl_contiguous_array(call.duals, TL_FLOAT32, space.device, found.shape);
        tl_space_copy(&space, &found, &theirs);
        ASSERT_OK(space.status);
        for (int64_t i = 0; i < count; i++)
            if (weights[i] > 0)
                ASSERT_NEAR(ramp_system_row(&call, weights, step, i), residuals[i] / weights[i], 2e-4);
            else
                assert_true(step[i] == 0);
        tl_space_close(&space);
        release_on_device((void *)call.residuals);
        release_on_device((void *)call.weights);
        release_on_device((void *)call.caution);
        free(weights);
        free(residuals);
        free(step);
    }
}

DEVICE_TEST(the_subsets_hold_each_view_once)
{
    enum { MOST = 300 };
    uint64_t seed = 4;
    for (int trial = 0; trial < 300; trial++) {
        int64_t views = random_integer(&seed, 1, MOST), listed[MOST], times[MOST] = {0};
        tl_subsets subsets =
            tl_make_subsets(views, random_integer(&seed, 1, trial % 2 ? views : tl_min(views, 9)));
        int64_t largest = tl_list_subset(&subsets, 0, listed);
        for (int64_t turn = 0; turn < subsets.count; turn++) {
            int64_t count = tl_list_subset(&subsets, turn, listed);
            assert_in_range(count, 1, largest);
            for (int64_t i = 0; i < count; i++) times[listed[i]]++;
        }
        for (int64_t view = 0; view < views; view++) assert_int_equal(times[view], 1);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slabs_give_the_resident_volume),
        cmocka_unit_test(a_small_budget_brings_slabs_on_a_gpu_and_a_refusal_on_a_cpu),
        cmocka_unit_test(a_small_region_with_weights_and_a_denoiser_is_as_on_the_reference),
        cmocka_unit_test(two_devices_take_slabs_that_fit_them),
        cmocka_unit_test(iterations_neither_copy_to_the_host_nor_wait_for_it),
        cmocka_unit_test(sums_are_exact_enough_and_the_same_each_time),
        cmocka_unit_test(the_ramp_step_solves_its_system),
        cmocka_unit_test(the_subsets_hold_each_view_once),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
