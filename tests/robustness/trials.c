#include "robustness/trials.h"

#include "robustness/faults.h"
#include "robustness/snapshot.h"
#include "support/devices.h"
#include "support/scratch.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "out"
#define KEPT_SLABS "the finished slabs are kept"

enum { MOST_JOBS = 128, MOST_SECONDS = 120, MOST_COMPLAINTS = 5 };

static job_run run;
static struct {
    int64_t count, resources;
    float values[MOST_VALUES];
    snapshot files;
} expected;
static snapshot nothing, earlier, interrupted, after;
static fault current;
static int complaints;
static int64_t trials;

static void complain(const char *what)
{
    if (complaints++ >= MOST_COMPLAINTS) return;
    print_error("%s: %s, after %s failed%s (call %" PRId64 " of kind %d). It said \"%s\"\n", run.job->name,
                what, disarm_fault(), current.lasting ? " for good" : "", current.after, current.kind,
                run.error.message);
    print_fault_site();
}

/* A thread that the system refuses is a want of memory too. */
static void check_sentence(tl_status status)
{
    const char *message = run.error.message;
    if (!*message || message[strlen(message) - 1] == ' ') complain("there is no sentence");
    if (status == TL_CANCELLED) complain("it claims to have been stopped");
    if (current.kind == FAULT_MEMORY && !strstr(message, "memory") && !strstr(message, "thread") &&
        !strstr(message, "cannot pin"))
        complain("the sentence names another cause");
    if (current.kind >= FAULT_WRITING && status != TL_ERROR_OUTPUT)
        complain("the status names another cause");
}

static bool retry(job_run *self, tl_status status)
{
    (void)self;
    check_sentence(status);
    return disarm_fault();
}

/* A folder that cannot be listed cannot be emptied. */
static bool has_left_files(void)
{
    const char *failed = disarm_fault();
    return has_hidden_files(&after) && !(failed && strstr(failed, "opendir"));
}

static void check_result(void)
{
    /* A GPU's atomic sums have no order, and a plan that lacks memory may take another kernel. */
    if (run.count != expected.count || !(relative_error(run.values, expected.values, run.count) < 1e-5))
        complain("it succeeded with other values");
    if (device->device == TL_HOST && !have_same_output(&after, &expected.files, NULL))
        complain("it succeeded with other files");
    if (has_left_files()) complain("it succeeded, but left hidden files");
}

/* Of several outputs, those that come before the failure are whole. A checkpoint comes before a second run.
 */
static void check_remains(const snapshot *before)
{
    const snapshot *both[] = {&after, before};
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < both[side]->count; i++) {
            const char *name = both[side]->entries[i].name;
            if (*name == '.' || strncmp(name, "checkpoint", 10) == 0) continue;
            if (have_same_output(&after, before, name)) continue;
            if (!have_same_output(&after, &expected.files, name))
                complain(formatted("%s is neither old nor new", name));
            else if (have_same_output(&after, &expected.files, NULL) &&
                     !strstr(run.error.message, "the work is done"))
                complain("it failed, but gave its output");
        }
    if (has_left_files() && !has_hidden_files(before) && !strstr(run.error.message, KEPT_SLABS))
        complain("it left hidden files");
}

static void check_resuming(const snapshot *before)
{
    const bool has_slabs = before == &interrupted || strstr(run.error.message, KEPT_SLABS);
    if (!has_slabs || strstr(run.error.message, "is complete")) return;
    if (!interrupted.count) take_snapshot(FOLDER, &interrupted);
    if (run_job(&run) != TL_OK) complain("it cannot be resumed");
    take_snapshot(FOLDER, &after);
    check_result();
    if (!run.resumed_slices) complain("the finished slabs were lost");
}

static void fail_in_turn(fault_kind kind, bool lasting, const snapshot *before)
{
    for (current = (fault){kind, 0, lasting}; complaints < MOST_COMPLAINTS; current.after++, trials++) {
        restore_snapshot(FOLDER, before);
        alarm(MOST_SECONDS);
        arm_fault(current);
        const tl_status status = run_job(&run);
        const bool was_reached = disarm_fault();
        take_snapshot(FOLDER, &after);
        if (status == TL_OK) {
            check_result();
            if (before == &interrupted && !run.resumed_slices) complain("it did the finished slabs again");
        } else {
            check_sentence(status);
            check_remains(before);
            if (run.job->resumes) check_resuming(before);
        }
        const int64_t resources = count_resources();
        if (resources != expected.resources) complain("it leaked");
        expected.resources = resources;
        if (was_reached) continue;
        if (status != TL_OK) complain("it fails with no fault");
        break;
    }
    alarm(0);
}

static void learn_right_result(void)
{
    restore_snapshot(FOLDER, &nothing);
    if (settle_budget(&run) != TL_OK || run_job(&run) != TL_OK) fail_msg("%s", run.error.message);
    expected.count = run.count;
    memcpy(expected.values, run.values, sizeof run.values);
    take_snapshot(FOLDER, &expected.files);
    assert_true(expected.count + expected.files.count > 0);
    expected.resources = count_resources();
    take_snapshot(FOLDER, &earlier);
    for (int i = 0; i < earlier.count; i++) earlier.entries[i].bytes /= 2;
    free_snapshot(&interrupted);
    complaints = 0;
}

static void survives_every_fault(void **state)
{
    if (!device) skip();
    run.job = *state;
    run.context = device;
    run.folder = FOLDER;
    run.retry = retry;
    const clock_t started = clock();
    trials = 0;
    learn_right_result();
    fail_in_turn(FAULT_MEMORY, false, &earlier);
    if (device->device == TL_HOST) {
        fail_in_turn(FAULT_MEMORY, true, &nothing);
        fail_in_turn(FAULT_READING, false, &earlier);
        fail_in_turn(FAULT_WRITING, false, &earlier);
        fail_in_turn(FAULT_WRITING, true, &nothing);
        fail_in_turn(FAULT_RENAMING, false, &earlier);
        fail_in_turn(FAULT_RENAMING, false, &nothing);
    }
    if (run.job->resumes) {
        assert_true(interrupted.count > 0);
        for (fault_kind kind = FAULT_MEMORY; kind <= FAULT_RENAMING; kind++)
            fail_in_turn(kind, false, &interrupted);
    }
    printf("    %" PRId64 " faults in %.2f s\n", trials, (double)(clock() - started) / CLOCKS_PER_SEC);
    assert_int_equal(complaints, 0);
}

int try_all_faults(const job *jobs, const char *device_name, const char *pattern)
{
    struct CMUnitTest tests[MOST_JOBS];
    size_t count = 0;
    for (; jobs->name; jobs++)
        if (fnmatch(pattern, jobs->name, 0) == 0)
            tests[count++] =
                (struct CMUnitTest){jobs->name, survives_every_fault, .initial_state = (void *)jobs};
    return count ? run_on_devices(tests, count, 2, (char *[]){NULL, (char *)device_name}) : 0;
}

void begin_trials(void)
{
    /* Only there are large outputs mapped. */
    if (access("/dev/shm", W_OK) == 0) setenv("TMPDIR", "/dev/shm", false);
    if (enter_scratch(NULL) != 0 || mkdir(FOLDER, 0777) != 0) abort();
    make_inputs();
}
