/* What describes an array comes back from every format, and compressed files serve regions. */
#include "core/array.h"
#include "io/path.h"
#include "support/scratch.h"

#include <stdlib.h>

static const struct {
    const char *name;
    bool compress, takes_channels;
} FILES[] = {
#ifdef TL_HAVE_TIFF
    {"a.tif", false, false}, {"a_##.tif", false, false},
#endif
#ifdef TL_HAVE_HDF5
    {"a.h5", false, false},
#endif
#ifdef TL_HAVE_NIFTI
    {"a.nii", false, true},  {"a.nii.gz", true, true},
#endif
#ifdef TL_HAVE_NRRD
    {"a.nrrd", true, true},  {"LIST.nhdr", false, true},
#endif
#ifdef TL_HAVE_METAIMAGE
    {"a.mha", true, true},   {" a = b.mhd", true, true},
#endif
    {NULL, false, false},
};

static void save(size_t file, const tl_array *array, tl_writer_options options)
{
    tl_writer *writer = NULL;
    options.compress = FILES[file].compress;
    options.overwrite = true;
    ASSERT_OK(tl_writer_open(FILES[file].name, array->type, array->shape, &options, &writer, &test_error));
    for (int64_t frame = 0; frame < array->shape[0]; frame++) {
        tl_array part = tl_array_slice(array, 0, frame, 1);
        ASSERT_OK(tl_writer_append(writer, &part, &test_error));
    }
    ASSERT_OK(tl_writer_finish(writer, &test_error));
    tl_writer_free(writer);
}

static tl_reader *open_file(size_t file, bool stored_values, tl_file_info *info)
{
    tl_reader *reader = NULL;
    tl_reader_options options = tl_reader_defaults();
    options.stored_values = stored_values;
    ASSERT_OK(tl_reader_open(FILES[file].name, &options, &reader, &test_error));
    *info = tl_file_info_defaults();
    tl_reader_describe(reader, info);
    return reader;
}

static void placement_scale_and_any_recipe_come_back(void **state)
{
    (void)state;
    char recipe[3000] = " \n\nElementDataFile = LOCAL\nimages=9\r\n%41\\n";
    for (size_t i = strlen(recipe); i + 1 < sizeof recipe; i++)
        recipe[i] = (char)(i % 3 ? 1 + tl_hash(i) % 255 : ' ');
    for (size_t file = 0; FILES[file].name; file++) {
        tl_affine placement;
        for (size_t i = 0; i < 12; i++) placement.rows[i / 4][i % 4] = tl_uniform(12 * file + i) - 0.5;
        tl_writer_options options = tl_writer_defaults();
        options.placement = &placement;
        options.recipe = recipe;
        options.values = (tl_value_scale){0.25, -3, " \u00B5 = 1\n"};
        const tl_array stored = tl_host_array(ramp(4, 9, 11), TL_UINT16, 4, 9, 11);
        save(file, &stored, options);

        tl_file_info info;
        tl_reader *reader = open_file(file, true, &info);
        expect_ramp(reader, 4, 9, 11);
        tl_reader_free(reader);
        reader = open_file(file, false, &info);
        assert_true(info.has_grid && info.type == TL_FLOAT32 && info.stored_type == TL_UINT16);
        for (int i = 0; i < 12; i++)
            ASSERT_NEAR(info.placement.rows[i / 4][i % 4], placement.rows[i / 4][i % 4], 1e-7);
        assert_string_equal(info.recipe, recipe);
        assert_string_equal(info.values.unit, options.values.unit);
        ASSERT_NEAR(value_at(reader, 3, 2, 1), 0.25 * ramp_value(3, 2, 1) - 3, 0);
        tl_reader_free(reader);
    }
}

/* The channels are the slowest axis in memory. */
static tl_array planes(void *data, const int64_t shape[3], int32_t channels)
{
    tl_array array = tl_contiguous_array(data, TL_UINT32, TL_HOST, shape);
    array.axes = 4;
    array.shape[3] = channels;
    array.strides[3] = tl_element_count(shape);
    return array;
}

static void expect_region(tl_reader *reader, const tl_array *whole, uint64_t seed)
{
    enum { SIDE = 5 };
    uint32_t found[4 * SIDE * SIDE * SIDE];
    int64_t start[3];
    for (size_t axis = 0; axis < 3; axis++)
        start[axis] = (int64_t)(tl_hash(3 * seed + axis) % (uint64_t)(whole->shape[axis] - SIDE + 1));
    const tl_array into = planes(found, (int64_t[]){SIDE, SIDE, SIDE}, (int32_t)whole->shape[3]);
    ASSERT_OK(tl_reader_read(reader, start, &into, &test_error));
    for (int64_t i = 0; i < into.strides[3] * into.shape[3]; i++)
        assert_int_equal(found[i], i / into.strides[3] * whole->strides[3] +
                                       tl_array_offset(whole, start[0] + i / SIDE / SIDE % SIDE,
                                                       start[1] + i / SIDE % SIDE, start[2] + i % SIDE));
}

/* They are large enough for a decoder to save its state several times. */
static void vector_images_serve_regions_in_any_order(void **state)
{
    (void)state;
    const int64_t shape[3] = {40, 90, 100}, count = 4 * tl_element_count(shape);
    uint32_t *indices = calloc((size_t)count, sizeof *indices);
    if (!indices) abort();
    for (int64_t i = 0; i < count; i++) indices[i] = (uint32_t)i;
    for (size_t file = 0; FILES[file].name; file++) {
        if (!FILES[file].takes_channels) continue;
        tl_writer_options options = tl_writer_defaults();
        options.channels = 2 + (int32_t)(file % 3);
        const tl_array whole = planes(indices, shape, options.channels);
        save(file, &whole, options);
        tl_file_info info;
        tl_reader *reader = open_file(file, false, &info);
        assert_int_equal(info.channels, options.channels);
        for (uint64_t seed = 0; seed < 10; seed++) expect_region(reader, &whole, seed);
        const tl_array scalars = tl_host_array(indices, TL_UINT32, 1, 1, 1);
        ASSERT_FAILS(tl_reader_read(reader, (int64_t[]){0, 0, 0}, &scalars, &test_error), TL_ERROR_INPUT,
                     "channels");
        tl_reader_free(reader);
    }
    free(indices);
}

static int64_t bytes_read_so_far(void)
{
    const char *counts = strstr(read_text("/proc/self/io"), "rchar:");
    return counts ? strtoll(counts + strlen("rchar:"), NULL, 10) : 0;
}

/* Starting again for each frame would read the file 32 times over. */
static void reading_backwards_does_not_start_again(void **state)
{
    (void)state;
#ifdef TL_HAVE_NRRD
    enum { FRAMES = 64, SIDE = 512 };
    const int64_t bytes = (int64_t)FRAMES * SIDE * SIDE;
    if (!tl_path_exists("/proc/self/io")) skip();
    uint8_t *values = calloc((size_t)bytes, 1);
    if (!values) abort();
    for (int64_t i = 0; i < bytes; i += 16) values[i] = (uint8_t)tl_hash((uint64_t)i);
    size_t file = 0;
    while (strcmp(FILES[file].name, "a.nrrd") != 0) file++;
    const tl_array whole = tl_host_array(values, TL_UINT8, FRAMES, SIDE, SIDE);
    save(file, &whole, tl_writer_defaults());
    tl_file_info info;
    tl_reader *reader = open_file(file, false, &info);
    const int64_t before = bytes_read_so_far();
    int64_t one_pass = 0;
    for (int64_t frame = FRAMES - 1; frame >= 0; frame--) {
        ASSERT_NEAR(value_at(reader, frame, 0, 16), values[frame * SIDE * SIDE + 16], 0);
        if (frame == FRAMES - 1) one_pass = bytes_read_so_far() - before;
    }
    assert_true(bytes_read_so_far() - before <= 8 * one_pass);
    tl_reader_free(reader);
    free(values);
#else
    skip();
#endif
}

static void a_bad_description_is_refused(void **state)
{
    (void)state;
    const int64_t shape[3] = {2, 2, 2};
    const tl_affine flat = {{{1, 0, 1}, {0, 1, 1}, {0, 0, 0}}};
    const char *const words[] = {"singular", "slope", "channels", "2 axes"};
    tl_writer_options options[4];
    for (int i = 0; i < 4; i++) options[i] = tl_writer_defaults();
    options[0].placement = &flat;
    options[1].values.slope = 0;
    options[2].channels = 5;
    options[3].axes = 2;
    tl_writer *writer = NULL;
    for (int i = 0; i < 4; i++)
        ASSERT_FAILS(tl_writer_open("a.npy", TL_UINT8, shape, &options[i], &writer, &test_error),
                     TL_ERROR_INPUT, words[i]);
    assert_int_equal(count_files(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(placement_scale_and_any_recipe_come_back),
        SCRATCH_TEST(vector_images_serve_regions_in_any_order),
        SCRATCH_TEST(reading_backwards_does_not_start_again),
        SCRATCH_TEST(a_bad_description_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
