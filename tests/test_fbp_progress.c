/* On a CPU, one batch of views can take minutes, so progress is reported and heeded within it. */
#include "support/balls.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef struct listener {
    pthread_t caller;
    int calls, stop_at; /* it dawdles in each call before that one, so that another is due */
    double done;
    bool in_order, on_caller;
} listener;

static bool listen_to(void *user, double done)
{
    listener *self = user;
    self->in_order &= done > self->done;
    self->on_caller &= pthread_equal(pthread_self(), self->caller) != 0;
    self->done = done;
    if (++self->calls < self->stop_at) nanosleep(&(struct timespec){0, 300000000}, NULL);
    return self->calls != self->stop_at;
}

/* One batch, and many bricks. */
static listener reconstruct_heard(int64_t threads, int stop_at, tl_status expected)
{
    tl_context_options wanted = {sizeof wanted, device->info.name, threads, 0};
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&wanted, &context, &test_error));
    tl_scan *scan = even_scan(cone_beam(30, 16, 200), 0, 360);
    const tl_grid grid = {{192, 192, 16}, {1, 1, 1}, {0}};
    tl_array projections = project_ball(scan, ball_at(0, 0, 0, 5)), volume = new_volume(&grid);
    listener heard = {pthread_self(), 0, stop_at, 0, true, true};
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.progress = listen_to;
    options.progress_user = &heard;
    ASSERT_FAILS(tl_reconstruct(context, scan, &grid, &projections, &volume, &options, NULL, &test_error),
                 expected, expected == TL_OK ? "" : "stopped");
    assert_true(heard.in_order && heard.on_caller);
    free(projections.data);
    free(volume.data);
    tl_scan_free(scan);
    tl_context_free(context);
    return heard;
}

DEVICE_TEST(progress_can_stop_the_work_within_a_batch)
{
    if (device->device != TL_HOST) skip();
    listener heard = reconstruct_heard(1, 2, TL_CANCELLED);
    assert_int_equal(heard.calls, 2);
    assert_true(heard.done < 0.5);
    assert_int_equal(reconstruct_heard(4, 1, TL_CANCELLED).calls, 1);
}

DEVICE_TEST(progress_rises_to_one_on_the_callers_thread)
{
    ASSERT_NEAR(reconstruct_heard(4, 0, TL_OK).done, 1, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(progress_can_stop_the_work_within_a_batch),
        cmocka_unit_test(progress_rises_to_one_on_the_callers_thread),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
