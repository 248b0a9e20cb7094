/* Outputs that several processes or several runs write. */
#include "io/writer.h"
#include "support/scratch.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *const NAMES[] = {
    "a.npy",  "a.raw",
#ifdef TL_HAVE_TIFF
    "a.tif",  "a.btf", "a_##.tif",
#endif
#ifdef TL_HAVE_HDF5
    "a.h5",
#endif
#ifdef TL_HAVE_ZARR
    "a.zarr",
#endif
#ifdef TL_HAVE_NRRD
    "a.nrrd",
#endif
};
/* Past one chunk along each axis of HDF5's, and with a second level in Zarr. */
enum { FRAMES = 19, ROWS = 131, COLUMNS = 133 };
static const int64_t SHAPE[3] = {FRAMES, ROWS, COLUMNS};

static uint64_t digest; /* nftw has no argument for it */

static int add_file(const char *path, const struct stat *entry, int kind, struct FTW *place)
{
    (void)entry;
    (void)place;
    uint64_t sum = 0;
    for (const char *c = path; *c; c++) sum = tl_hash(sum + (uint8_t)*c);
    FILE *file = kind == FTW_F ? fopen(path, "rb") : NULL;
    for (uint64_t word = 0; file && !feof(file) && fread(&word, 1, sizeof word, file);)
        sum = tl_hash(sum + word);
    if (file) fclose(file);
    digest += sum;
    return 0;
}

/* Of the names and bytes of all that is in the working folder. */
static uint64_t folder_digest(void)
{
    digest = 0;
    assert_int_equal(nftw(".", add_file, 8, FTW_PHYS), 0);
    return digest;
}

static tl_status open_as(const char *name, tl_draft_role role, tl_writer **writer)
{
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    options.threads = 3;
    options.recipe = "a recipe";
    return tl_writer_open_shared(name, TL_UINT16, SHAPE, &options, role, writer, &test_error);
}

static tl_status put(tl_writer *writer, int64_t first, int64_t count)
{
    tl_array all = tl_host_array(ramp(FRAMES, ROWS, COLUMNS), TL_UINT16, FRAMES, ROWS, COLUMNS);
    tl_array frames = tl_array_slice(&all, 0, first, count);
    return tl_writer_write(writer, first, &frames, &test_error);
}

static uint64_t write_cleanly(const char *name)
{
    tl_writer *writer = NULL;
    ASSERT_OK(open_as(name, TL_DRAFT_PRIVATE, &writer));
    ASSERT_OK(put(writer, 0, FRAMES));
    ASSERT_OK(tl_writer_finish(writer, &test_error));
    tl_writer_free(writer);
    return folder_digest();
}

static void write_older(const char *name)
{
    ASSERT_OK(save_ramp(name, TL_UINT16, (int64_t[]){FRAMES + 3, 4, 5}, NULL, true));
}

static void any_order_of_writers_and_runs_gives_the_same_bytes(void **state)
{
    (void)state;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        const uint64_t clean = write_cleanly(NAMES[i]);
        write_older(NAMES[i]);
        tl_writer *first = NULL, *second = NULL;
        ASSERT_OK(open_as(NAMES[i], TL_DRAFT_START, &first));
        ASSERT_OK(put(first, 12, 7));
        tl_writer_abandon(first);
        if (i != 1) expect_ramp_file(NAMES[i], FRAMES + 3, 4, 5);

        ASSERT_OK(open_as(NAMES[i], TL_DRAFT_RESUME, &first));
        assert_true(first->draft.reopened && !first->draft.whole);
        ASSERT_OK(open_as(NAMES[i], TL_DRAFT_JOIN, &second));
        ASSERT_OK(put(second, 3, 9));
        ASSERT_OK(put(first, 0, 5));
        ASSERT_FAILS(put(first, -1, 1), TL_ERROR_INPUT, "frame -1");
        tl_writer_free(second);
        ASSERT_OK(tl_writer_finish(first, &test_error));
        tl_writer_free(first);
        assert_int_equal(folder_digest(), clean);
        if (i != 1) expect_ramp_file(NAMES[i], FRAMES, ROWS, COLUMNS);
    }
}

static void a_kill_during_the_finish_is_made_good(void **state)
{
    (void)state;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        const uint64_t clean = write_cleanly(NAMES[i]);
        for (long microseconds = 10; microseconds < 5000; microseconds *= 3) {
            write_older(NAMES[i]);
            tl_writer *writer = NULL;
            ASSERT_OK(open_as(NAMES[i], TL_DRAFT_START, &writer));
            ASSERT_OK(put(writer, 0, FRAMES));
            tl_writer_abandon(writer);
            const pid_t child = fork();
            if (child == 0) {
                timer_t timer;
                timer_create(CLOCK_MONOTONIC,
                             &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                             &timer);
                if (open_as(NAMES[i], TL_DRAFT_RESUME, &writer) != TL_OK) _exit(1);
                timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * microseconds}, NULL);
                _exit(tl_writer_finish(writer, NULL) != TL_OK);
            }
            int ending = 0;
            waitpid(child, &ending, 0);
            assert_true(WIFSIGNALED(ending) || WEXITSTATUS(ending) == 0);
            ASSERT_OK(open_as(NAMES[i], TL_DRAFT_RESUME, &writer));
            if (writer->draft.reopened) ASSERT_OK(tl_writer_finish(writer, &test_error));
            tl_writer_free(writer);
            assert_int_equal(folder_digest(), clean);
        }
    }
}

static void a_full_disk_leaves_an_older_output_as_it_was(void **state)
{
    (void)state;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++)
        for (rlim_t room = 20; room <= 20000; room *= 10) {
            write_older(NAMES[i]);
            const uint64_t before = folder_digest();
            tl_writer *writer = NULL;
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
            tl_status status = open_as(NAMES[i], TL_DRAFT_START, &writer);
            if (status == TL_OK) status = put(writer, 0, FRAMES);
            setrlimit(RLIMIT_FSIZE, &usual);
            tl_writer_free(writer);
            ASSERT_FAILS(status, TL_ERROR_OUTPUT, "File too large");
            assert_int_equal(folder_digest(), before);
        }
}

static void another_job_is_kept_out_while_any_process_lives(void **state)
{
    (void)state;
    tl_writer *first = NULL, *second = NULL, *stranger = NULL;
    ASSERT_FAILS(open_as("a.npy", TL_DRAFT_JOIN, &second), TL_ERROR_OUTPUT, "not shared");
    ASSERT_OK(open_as("a.npy", TL_DRAFT_START, &first));
    ASSERT_OK(put(first, 0, FRAMES));
    ASSERT_OK(tl_writer_sync(first, &test_error));
    ASSERT_FAILS(open_as("a.npy", TL_DRAFT_START, &stranger), TL_ERROR_INPUT, "another job");
    ASSERT_OK(open_as("a.npy", TL_DRAFT_JOIN, &second));
    tl_writer_abandon(first);
    ASSERT_FAILS(open_as("a.npy", TL_DRAFT_RESUME, &stranger), TL_ERROR_INPUT, "another job");
    tl_writer_free(second);
    ASSERT_FAILS(
        tl_writer_open_shared("a.npy", TL_FLOAT32, SHAPE, NULL, TL_DRAFT_RESUME, &stranger, &test_error),
        TL_ERROR_INPUT, "another shape");
    ASSERT_OK(open_as("a.npy", TL_DRAFT_RESUME, &first));
    ASSERT_OK(tl_writer_finish(first, &test_error));
    tl_writer_free(first);
    expect_ramp_file("a.npy", FRAMES, ROWS, COLUMNS);
    assert_int_equal(count_files(), 1);
}

static void a_sequential_format_refuses_to_be_shared(void **state)
{
    (void)state;
    tl_writer *first = NULL, *second = NULL;
    ASSERT_FAILS(open_as("a.csv", TL_DRAFT_RESUME, &first), TL_ERROR_INPUT, "only from start to end");
    ASSERT_OK(open_as("a.csv", TL_DRAFT_START, &first));
    ASSERT_FAILS(open_as("a.csv", TL_DRAFT_JOIN, &second), TL_ERROR_INPUT, "only from start to end");
    ASSERT_FAILS(put(first, 1, 1), TL_ERROR_INPUT, "out of order");
    tl_writer_abandon(first);
    assert_int_equal(count_files(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(any_order_of_writers_and_runs_gives_the_same_bytes),
        SCRATCH_TEST(a_kill_during_the_finish_is_made_good),
        SCRATCH_TEST(a_full_disk_leaves_an_older_output_as_it_was),
        SCRATCH_TEST(another_job_is_kept_out_while_any_process_lives),
        SCRATCH_TEST(a_sequential_format_refuses_to_be_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
