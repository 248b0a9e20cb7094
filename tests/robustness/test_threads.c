/* Independent contexts, readers and writers, all at the same job at once. `make races` runs this under
 * ThreadSanitizer. */
#include "robustness/jobs.h"
#include "robustness/snapshot.h"
#include "support/devices.h"
#include "support/scratch.h"

#include <pthread.h>
#include <sys/stat.h>

enum { THREADS = 3 };

static const char *const FOLDERS[THREADS + 1] = {"first", "second", "third", "alone"};
static job_run runs[THREADS + 1];
static tl_status statuses[THREADS + 1];

static void *work(void *argument)
{
    job_run *run = argument;
    statuses[run - runs] = run_job(run);
    return NULL;
}

/* The threads go first, so that they also meet in whatever a library sets up at its first use. */
static void run_side_by_side(const job *task)
{
    static snapshot nothing, files, expected;
    pthread_t threads[THREADS];
    job_run *alone = &runs[THREADS];
    alone->job = task;
    if (settle_budget(alone) != TL_OK) fail_msg("%s: %s", task->name, alone->error.message);
    for (int i = 0; i <= THREADS; i++) {
        runs[i].job = task;
        runs[i].budget = alone->budget;
        restore_snapshot(FOLDERS[i], &nothing);
    }
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, work, &runs[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    work(alone);
    take_snapshot(alone->folder, &expected);
    for (int i = THREADS; i >= 0; i--) {
        take_snapshot(FOLDERS[i], &files);
        if (statuses[i] != TL_OK) fail_msg("%s: %s", task->name, runs[i].error.message);
        /* A GPU's atomic sums have no order. */
        const bool is_exact = device->device == TL_HOST;
        if (runs[i].count != alone->count || (is_exact && !have_same_output(&files, &expected, NULL)) ||
            !(relative_error(runs[i].values, alone->values, alone->count) <= (is_exact ? 0 : 1e-5)))
            fail_msg("%s gives another result beside other threads", task->name);
    }
}

static void run_all(const job *jobs)
{
    const tl_context_options options = {sizeof options, device->info.name, 2, 0};
    for (int i = 0; i <= THREADS; i++) {
        runs[i].folder = FOLDERS[i];
        assert_int_equal(mkdir(FOLDERS[i], 0777), 0);
        ASSERT_OK(tl_context_create(&options, &runs[i].context, &test_error));
    }
    make_inputs();
    for (; jobs->name; jobs++) run_side_by_side(jobs);
    for (int i = 0; i <= THREADS; i++) tl_context_free(runs[i].context);
}

DEVICE_TEST(contexts_compute_side_by_side) { run_all(COMPUTING_JOBS); }
DEVICE_TEST(files_are_read_and_written_side_by_side) { run_all(FILE_JOBS); }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(contexts_compute_side_by_side),
                                       SCRATCH_TEST(files_are_read_and_written_side_by_side)};
    char *usual[] = {NULL, "cpu", "cuda"};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc > 1 ? argc : 3, argc > 1 ? argv : usual);
}
