#include "support/scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char home[PATH_MAX], scratch[PATH_MAX];
static uint16_t *ramp_values;
static tl_dataset *dataset;

int enter_scratch(void **state)
{
    (void)state;
    snprintf(scratch, sizeof scratch, "%s/tomolith-test-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return getcwd(home, sizeof home) && mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *entry, int kind, struct FTW *place)
{
    (void)entry, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch(void **state)
{
    (void)state;
    tl_dataset_free(dataset);
    dataset = NULL;
    return chdir(home) || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *real_data(const char *name)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/../shared/data/%s", home, name);
    if (access(path, R_OK) != 0) skip();
    return path;
}

const char *formatted(const char *format, ...)
{
    static char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static void put(const char *path, const char *mode, const void *data, size_t bytes)
{
    FILE *file = fopen(path, mode);
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0) abort();
}

void write_bytes(const char *path, const void *data, size_t bytes) { put(path, "wb", data, bytes); }
void write_text(const char *path, const char *text) { write_bytes(path, text, strlen(text)); }

const char *read_text(const char *path)
{
    static char text[8192];
    FILE *file = fopen(path, "rb");
    if (!file) return "(no file)";
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

void cut_short(const char *path, int64_t bytes_lost)
{
    struct stat entry;
    assert_int_equal(stat(path, &entry), 0);
    assert_int_equal(truncate(path, entry.st_size - bytes_lost), 0);
}

int count_files(void)
{
    DIR *folder = opendir(".");
    if (!folder) abort();
    int count = -2;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

void write_npy(const char *path, const char *descr, const char *shape, const void *data, size_t bytes)
{
    char header[256] = "\x93NUMPY\x01";
    int length =
        sprintf(header + 10, "{'descr': %s, 'fortran_order': False, 'shape': (%s), }\n", descr, shape);
    header[8] = (char)length;
    write_bytes(path, header, 10 + (size_t)length);
    put(path, "ab", data, bytes);
}

uint16_t *ramp(int64_t frames, int64_t rows, int64_t columns)
{
    free(ramp_values);
    ramp_values = calloc((size_t)(frames * rows * columns), sizeof *ramp_values);
    if (!ramp_values) abort();
    for (int64_t i = 0; i < frames * rows * columns; i++)
        ramp_values[i] = ramp_value(i / columns / rows, i / columns % rows, i % columns);
    return ramp_values;
}

static void expect_region(tl_reader *reader, const int64_t start[3], const int64_t shape[3], bool native)
{
    int64_t count = shape[0] * shape[1] * shape[2];
    float *floats = new_floats(count);
    tl_array into = tl_host_array(floats, native ? TL_UINT16 : TL_FLOAT32, shape[0], shape[1], shape[2]);
    if (!native) { /* and backwards */
        into.data = floats + count - 1;
        for (int axis = 0; axis < 3; axis++) into.strides[axis] *= -1;
    }
    ASSERT_OK(tl_reader_read(reader, start, &into, &test_error));
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(native ? ((uint16_t *)into.data)[i] : (uint16_t)floats[count - 1 - i],
                         ramp_value(start[0] + i / shape[2] / shape[1], start[1] + i / shape[2] % shape[1],
                                    start[2] + i % shape[2]));
    free(floats);
}

void expect_ramp(tl_reader *reader, int64_t frames, int64_t rows, int64_t columns)
{
    assert_non_null(reader);
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    int64_t whole[3] = {frames, rows, columns};
    for (int axis = 0; axis < 3; axis++) assert_int_equal(info.shape[axis], whole[axis]);
    expect_region(reader, (int64_t[]){0, 0, 0}, whole, true);
    uint64_t seed = 1;
    for (int trial = 0; trial < 12; trial++) {
        int64_t start[3], shape[3];
        for (int axis = 0; axis < 3; axis++) {
            bool all = axis == 2 && trial % 3 == 0;
            start[axis] = all ? 0 : random_integer(&seed, 0, whole[axis] - 1);
            shape[axis] = all ? whole[axis] : random_integer(&seed, 1, whole[axis] - start[axis]);
        }
        expect_region(reader, start, shape, trial % 2);
    }
}

tl_file_info expect_ramp_file(const char *path, int64_t frames, int64_t rows, int64_t columns)
{
    tl_reader *reader = NULL;
    ASSERT_OK(tl_reader_open(path, NULL, &reader, &test_error));
    expect_ramp(reader, frames, rows, columns);
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    tl_reader_free(reader);
    return info;
}

void expect_refused(const char *path, const char *words)
{
    tl_reader *reader = NULL;
    ASSERT_FAILS(tl_reader_open(path, NULL, &reader, &test_error), TL_ERROR_INPUT, words);
    assert_null(reader);
}

double value_at(tl_reader *reader, int64_t frame, int64_t row, int64_t column)
{
    double value = 0;
    tl_array into = tl_host_array(&value, TL_FLOAT64, 1, 1, 1);
    ASSERT_OK(tl_reader_read(reader, (int64_t[]){frame, row, column}, &into, &test_error));
    return value;
}

tl_status save_ramp(const char *path, tl_type type, const int64_t shape[3], const tl_grid *grid,
                    bool overwrite)
{
    tl_writer_options options = tl_writer_defaults();
    options.grid = grid;
    options.overwrite = overwrite;
    uint16_t *values = ramp(shape[0], shape[1], shape[2]);
    tl_array first = tl_host_array(values, TL_UINT16, 1, shape[1], shape[2]);
    tl_array rest = tl_host_array(values + shape[1] * shape[2], TL_UINT16, shape[0] - 1, shape[1], shape[2]);
    tl_writer *writer = NULL;
    tl_status status = tl_writer_open(path, type, shape, &options, &writer, &test_error);
    if (status == TL_OK) status = tl_writer_append(writer, &first, &test_error);
    if (status == TL_OK && shape[0] > 1) status = tl_writer_append(writer, &rest, &test_error);
    if (status == TL_OK) status = tl_writer_finish(writer, &test_error);
    tl_writer_free(writer);
    return status;
}

static tl_status reopen_dataset(const char *input, const char *scan_file)
{
    tl_dataset_free(dataset);
    tl_dataset_options options = tl_dataset_defaults();
    options.scan_file = scan_file;
    return tl_dataset_open(input, &options, &dataset, &test_error);
}

tl_dataset_info open_dataset(const char *input, const char *scan_file)
{
    ASSERT_OK(reopen_dataset(input, scan_file));
    tl_dataset_info info = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &info);
    return info;
}

void expect_dataset_refused(const char *input, const char *scan_file, const char *words)
{
    ASSERT_FAILS(reopen_dataset(input, scan_file), TL_ERROR_INPUT, words);
}

tl_scan_options options_of(const tl_scan *scan)
{
    tl_scan_options options = tl_scan_defaults();
    tl_scan_describe(scan, &options);
    return options;
}
