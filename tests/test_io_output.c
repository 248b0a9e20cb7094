/* What every format's writer promises: the values, and a whole output or none. */
#include "support/scratch.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name to write, and a file that it makes. */
static const char *const NAMES[][2] = {
    {"a.npy", "a.npy"},
#ifdef TL_HAVE_TIFF
    {"a.TIF", "a.TIF"}, {"a.btf", "a.btf"}, {"a_##.tif", "a_01.tif"},
#endif
#ifdef TL_HAVE_HDF5
    {"a.h5", "a.h5"},
#endif
};
static const int64_t SHAPE[3] = {3, 40, 50};

static void every_type_and_the_grid_come_back(void **state)
{
    (void)state;
    const tl_grid grid = {{50, 40, 3}, {0.0123456789, 0.25, 7}, {-1.5, 0, 100.1}};
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++)
        for (tl_type type = TL_FLOAT32; tl_type_size(type); type++) {
            bool narrow = tl_type_size(type) == 1 || type == TL_FLOAT16;
            const int64_t *shape = narrow ? (int64_t[]){1, 2, 50} : SHAPE;
            ASSERT_OK(save_ramp(NAMES[i][0], type, shape, shape == SHAPE ? &grid : NULL, true));
            tl_file_info info = expect_ramp_file(NAMES[i][0], shape[0], shape[1], shape[2]);
            assert_int_equal(info.type, type);
            assert_int_equal(info.has_grid, i > 0 && shape == SHAPE);
            for (int axis = 0; axis < 3 && info.has_grid; axis++) {
                ASSERT_NEAR(info.grid.voxel[axis], grid.voxel[axis], 0);
                ASSERT_NEAR(info.grid.centre[axis], grid.centre[axis], 1e-12);
            }
        }
}

static void an_existing_output_is_kept_unless_asked(void **state)
{
    (void)state;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        write_text(NAMES[i][1], "old");
        ASSERT_FAILS(save_ramp(NAMES[i][0], TL_UINT16, SHAPE, NULL, false), TL_ERROR_INPUT,
                     formatted("%s already exists", NAMES[i][1]));
        assert_string_equal(read_text(NAMES[i][1]), "old");
        ASSERT_FAILS(save_ramp(formatted("none/%s", NAMES[i][0]), TL_UINT16, SHAPE, NULL, true),
                     TL_ERROR_OUTPUT, "folder does not exist");
    }
    assert_int_equal(mkdir("b.npy", 0700), 0);
    ASSERT_FAILS(save_ramp("b.npy", TL_UINT16, SHAPE, NULL, true), TL_ERROR_INPUT, "not a regular file");
}

static void an_unfinished_output_leaves_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        tl_writer *writer = NULL;
        tl_array frames = tl_host_array(ramp(2, 40, 50), TL_UINT16, 2, 40, 50);
        ASSERT_OK(tl_writer_open(NAMES[i][0], TL_FLOAT32, SHAPE, NULL, &writer, &test_error));
        ASSERT_OK(tl_writer_append(writer, &frames, &test_error));
        ASSERT_FAILS(tl_writer_append(writer, &frames, &test_error), TL_ERROR_INPUT, "room for 1 more");
        ASSERT_FAILS(tl_writer_finish(writer, &test_error), TL_ERROR_INPUT, "only 2 of its 3");
        assert_int_not_equal(access(NAMES[i][1], F_OK), 0);
        tl_writer_free(writer);
        assert_int_equal(count_files(), 0);
    }
}

static void a_file_that_appears_meanwhile_is_kept(void **state)
{
    (void)state;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        tl_writer *writer = NULL;
        tl_array frames = tl_host_array(ramp(3, 40, 50), TL_UINT16, 3, 40, 50);
        ASSERT_OK(tl_writer_open(NAMES[i][0], TL_UINT16, SHAPE, NULL, &writer, &test_error));
        ASSERT_OK(tl_writer_append(writer, &frames, &test_error));
        write_text(NAMES[i][1], "theirs");
        ASSERT_FAILS(tl_writer_finish(writer, &test_error), TL_ERROR_INPUT, "already exists");
        tl_writer_free(writer);
        assert_string_equal(read_text(NAMES[i][1]), "theirs");
        assert_int_equal(count_files(), (int)i + 1);
    }
}

static void a_full_disk_leaves_the_old_file_and_nothing_else(void **state)
{
    (void)state;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        write_text(NAMES[i][1], "old");
        int files = count_files();
        for (rlim_t room = 0;; room += 101) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
            tl_status status = save_ramp(NAMES[i][0], TL_UINT16, SHAPE, NULL, true);
            setrlimit(RLIMIT_FSIZE, &usual);
            if (status == TL_OK) break;
            ASSERT_FAILS(status, TL_ERROR_OUTPUT, "cannot be written (File too large)");
            assert_string_equal(read_text(NAMES[i][1]), "old");
            assert_int_equal(count_files(), files);
        }
        expect_ramp_file(NAMES[i][0], 3, 40, 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_type_and_the_grid_come_back),
        SCRATCH_TEST(an_existing_output_is_kept_unless_asked),
        SCRATCH_TEST(an_unfinished_output_leaves_nothing),
        SCRATCH_TEST(a_file_that_appears_meanwhile_is_kept),
        SCRATCH_TEST(a_full_disk_leaves_the_old_file_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
