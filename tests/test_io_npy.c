/* NumPy and raw files, against bytes built by hand. */
#include "support/scratch.h"

#include <stdio.h>

static void one_to_three_axes_are_read(void **state)
{
    (void)state;
    write_npy("a.npy", "'<u2'", "3, 4, 5", ramp(3, 4, 5), 120);
    assert_int_equal(expect_ramp_file("a.npy", 3, 4, 5).type, TL_UINT16);
    write_npy("b.NPY", "'<u2'", "4L, 5L", ramp(1, 4, 5), 40);
    assert_false(expect_ramp_file("b.NPY", 1, 4, 5).has_grid);
    write_npy("c.npy", "'<u2'", "5,", ramp(1, 1, 5), 10);
    expect_ramp_file("c.npy", 1, 1, 5);
    write_npy("wide.npy", "'<u2'", "2, 9, 20000", ramp(2, 9, 20000), 720000);
    expect_ramp_file("wide.npy", 2, 9, 20000);
}

static void later_versions_big_endian_and_fortran_order_are_read(void **state)
{
    (void)state;
    for (int version = 2; version <= 3; version++) {
        int frames = version == 2 ? 3 : 1;
        char file[256] = "\x93NUMPY";
        file[6] = (char)version;
        int length = sprintf(file + 12, "{\"shape\":(%s4,5),'fortran_order':True,'descr':'>u2'}\n",
                             frames > 1 ? "3," : "");
        file[8] = (char)length;
        char *at = file + 12 + length;
        for (int i = 0; i < frames * 20; i++) {
            uint16_t value = ramp_value(i % frames, i / frames % 4, i / frames / 4);
            *at++ = (char)(value >> 8);
            *at++ = (char)value;
        }
        write_bytes("a.npy", file, (size_t)(at - file));
        expect_ramp_file("a.npy", frames, 4, 5);
    }
}

static void what_is_not_a_real_array_is_refused(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"'|O'", "2,", "a.npy: the array holds Python objects"},
        {"'<c8'", "2,", "complex"},
        {"[('x', '<f4')]", "2,", "structured"},
        {"'<U3'", "2,", "type is '<U3'"},
        {"'<f4'", "", "0 axes"},
        {"'<f4'", "1, 1, 1, 5", "4 axes"},
        {"'<f4'", "0, 2", "each length must be"},
        {"'<f4'", "-2,", "damaged"},
        {"'<f4'", "99999999999999999999999,", "each length must be"},
        {"'<f4'", "1000, 1000, 1000", "a.npy: the file is cut short"},
    };
    for (size_t i = 0; i < TL_COUNT_OF(CASES); i++) {
        write_npy("a.npy", CASES[i][0], CASES[i][1], ramp(1, 1, 32), 64);
        expect_refused("a.npy", CASES[i][2]);
    }
    write_text("a.npy", "1, 2, 3");
    expect_refused("a.npy", "not a NumPy");
    write_text("a.xyz", "1, 2, 3");
    expect_refused("a.xyz", "a.xyz: the extension");
    expect_refused("none.npy", "none.npy: there is no such file");
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    write_npy("a.npy", "'<u2'", "2, 3", ramp(1, 2, 3), 12);
    while (*read_text("a.npy")) {
        cut_short("a.npy", 1);
        expect_refused("a.npy", "a.npy: ");
    }
}

static void regions_outside_the_array_are_refused(void **state)
{
    (void)state;
    write_npy("a.npy", "'<u2'", "3, 4, 5", ramp(3, 4, 5), 120);
    tl_reader *reader = NULL;
    ASSERT_OK(tl_reader_open("a.npy", NULL, &reader, &test_error));
    tl_array into = tl_host_array(ramp(1, 2, 5), TL_UINT16, 1, 2, 5);
    ASSERT_FAILS(tl_reader_read(reader, (int64_t[]){0, 3, 0}, &into, &test_error), TL_ERROR_INPUT,
                 "has 4 rows");
    ASSERT_FAILS(tl_reader_read(reader, (int64_t[]){-1, 0, 0}, &into, &test_error), TL_ERROR_INPUT,
                 "has 3 frames");
    cut_short("a.npy", 2);
    ASSERT_FAILS(tl_reader_read(reader, (int64_t[]){2, 2, 0}, &into, &test_error), TL_ERROR_INPUT,
                 "cut short");
    tl_reader_free(reader);
}

static void the_written_header_is_numpys(void **state)
{
    (void)state;
    ASSERT_OK(save_ramp("a.npy", TL_UINT16, (int64_t[]){3, 4, 5}, NULL, false));
    const char *file = read_text("a.npy");
    static const char START[] =
        "\x93NUMPY\x01\x00\x76\x00{'descr': '<u2', 'fortran_order': False, 'shape': (3, 4, 5), } ";
    assert_memory_equal(file, START, sizeof START - 1);
    assert_int_equal(file[127], '\n');
    assert_memory_equal(file + 128, ramp(3, 4, 5), 120);
}

static void raw_files_take_their_shape_from_the_options(void **state)
{
    (void)state;
    ASSERT_OK(save_ramp("a.raw", TL_UINT16, (int64_t[]){3, 4, 5}, NULL, false));
    assert_memory_equal(read_text("a.raw"), ramp(3, 4, 5), 120);
    expect_refused("a.raw", "rows and columns must be given");
    tl_reader_options options = {sizeof options, TL_UINT16, 4, 5, 0, false, 0, false, false};
    tl_reader *reader = NULL;
    ASSERT_OK(tl_reader_open("a.raw", &options, &reader, &test_error));
    expect_ramp(reader, 3, 4, 5);
    tl_reader_free(reader);
    options.raw_header = 40;
    ASSERT_OK(tl_reader_open("a.raw", &options, &reader, &test_error));
    ASSERT_NEAR(value_at(reader, 1, 3, 4), 2154, 0);
    tl_reader_free(reader);
    options.raw_header = 2;
    ASSERT_FAILS(tl_reader_open("a.raw", &options, &reader, &test_error), TL_ERROR_INPUT, "118 bytes");
}

static tl_status write_bytes_from(const float values[3], const tl_value_range *range)
{
    const tl_array given = tl_host_array((float *)values, TL_FLOAT32, 1, 1, 3);
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    options.range = range;
    tl_writer *writer = NULL;
    tl_status status = tl_writer_open("a.npy", TL_UINT8, given.shape, &options, &writer, &test_error);
    if (status == TL_OK) status = tl_writer_append(writer, &given, &test_error);
    if (status == TL_OK) status = tl_writer_finish(writer, &test_error);
    tl_writer_free(writer);
    return status;
}

static void a_writer_refuses_values_that_its_integers_would_lose(void **state)
{
    (void)state;
    float faint[] = {0, 0.02F, 0.4F};
    ASSERT_FAILS(write_bytes_from(faint, NULL), TL_ERROR_INPUT, "round away values from 0 to 0.4");
    ASSERT_FAILS(write_bytes_from((float[]){-3, 0, 200}, NULL), TL_ERROR_INPUT, "clip values from -3 to 200");
    tl_value_range range = tl_value_range_empty();
    const tl_array values = tl_host_array(faint, TL_FLOAT32, 1, 1, 3);
    ASSERT_OK(tl_widen_range(&values, &range, &test_error));
    ASSERT_FAILS(write_bytes_from(faint, &range), TL_ERROR_INPUT, "no room for a value scale");
    assert_null(fopen("a.npy", "r"));
    ASSERT_OK(write_bytes_from((float[]){0, 1, 1}, NULL));
    ASSERT_OK(write_bytes_from((float[]){-0.2F, 17.5F, 255.3F}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(one_to_three_axes_are_read),
        SCRATCH_TEST(later_versions_big_endian_and_fortran_order_are_read),
        SCRATCH_TEST(what_is_not_a_real_array_is_refused),
        SCRATCH_TEST(every_truncation_is_refused),
        SCRATCH_TEST(regions_outside_the_array_are_refused),
        SCRATCH_TEST(the_written_header_is_numpys),
        SCRATCH_TEST(raw_files_take_their_shape_from_the_options),
        SCRATCH_TEST(a_writer_refuses_values_that_its_integers_would_lose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
