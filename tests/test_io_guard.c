/* Calls that take a reader and a writer keep the one off the other. */
#include "support/scratch.h"

#include <unistd.h>

static const int64_t SHAPE[3] = {3, 4, 5};

static tl_status resample_into(const char *input, const char *output, tl_writer **writer, tl_error *error)
{
    tl_context_options device = tl_context_defaults();
    device.device = "cpu";
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    tl_context *context = NULL;
    tl_reader *reader = NULL;
    assert_int_equal(tl_context_create(&device, &context, error), TL_OK);
    assert_int_equal(tl_reader_open(input, NULL, &reader, error), TL_OK);
    assert_int_equal(tl_writer_open(output, TL_FLOAT32, SHAPE, &options, writer, error), TL_OK);
    const tl_status status = tl_resample_to_file(context, reader, NULL, *writer, NULL, NULL, error);
    tl_reader_free(reader);
    tl_context_free(context);
    return status;
}

static void a_writer_does_not_replace_its_reader(void **state)
{
    (void)state;
    tl_error error;
    tl_writer *writer = NULL;
    assert_int_equal(save_ramp("in.npy", TL_UINT16, SHAPE, NULL, false), TL_OK);
    assert_int_equal(symlink("in.npy", "link.npy"), 0);
    assert_int_equal(resample_into("link.npy", "in.npy", &writer, &error), TL_ERROR_INPUT);
    assert_non_null(strstr(error.message, "in.npy is an input"));
    assert_int_equal(tl_writer_finish(writer, &error), TL_ERROR_INPUT);
    tl_writer_free(writer);
    expect_ramp_file("in.npy", 3, 4, 5);
}

static void a_writer_is_not_finished_after_its_input_changed(void **state)
{
    (void)state;
    tl_error error;
    tl_writer *writer = NULL;
    assert_int_equal(save_ramp("in.npy", TL_UINT16, SHAPE, NULL, false), TL_OK);
    assert_int_equal(resample_into("in.npy", "out.npy", &writer, &error), TL_OK);
    cut_short("in.npy", 2);
    assert_int_equal(tl_writer_finish(writer, &error), TL_ERROR_INPUT);
    assert_non_null(strstr(error.message, "in.npy has changed"));
    tl_writer_free(writer);
    assert_int_equal(count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_writer_does_not_replace_its_reader),
        SCRATCH_TEST(a_writer_is_not_finished_after_its_input_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
