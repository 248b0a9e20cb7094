/* For tests of files: an empty working folder for each, and arrays whose values say where they lie. */
#pragma once

#include "support/testing.h"

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int enter_scratch(void **state);
int leave_scratch(void **state);

/* The path of a file of real data, until the next call. It skips the test if that is absent. */
const char *real_data(const char *name);

/* Formatted text, until the next call. */
__attribute__((format(printf, 1, 2))) const char *formatted(const char *format, ...);

void write_bytes(const char *path, const void *data, size_t bytes);
void write_text(const char *path, const char *text);
/* The first few kilobytes, until the next call. */
const char *read_text(const char *path);
void cut_short(const char *path, int64_t bytes_lost);
/* In the working folder, with hidden ones. */
int count_files(void);

/* A .npy file of version 1, built by hand. `shape` is what goes between the brackets. */
void write_npy(const char *path, const char *descr, const char *shape, const void *data, size_t bytes);

static inline uint16_t ramp_value(int64_t frame, int64_t row, int64_t column)
{
    return (uint16_t)(1000 * frame + 50 * row + column);
}

/* Until the next call. */
uint16_t *ramp(int64_t frames, int64_t rows, int64_t columns);

/* Checks the shape, and the values in the whole array and in seeded regions, types and strides. */
void expect_ramp(tl_reader *reader, int64_t frames, int64_t rows, int64_t columns);
tl_file_info expect_ramp_file(const char *path, int64_t frames, int64_t rows, int64_t columns);

void expect_refused(const char *path, const char *words);
double value_at(tl_reader *reader, int64_t frame, int64_t row, int64_t column);

/* Writes a ramp through the library, in two appends. */
tl_status save_ramp(const char *path, tl_type type, const int64_t shape[3], const tl_grid *grid,
                    bool overwrite);

/* Until the next call, or the end of the test. */
tl_dataset_info open_dataset(const char *input, const char *scan_file);
void expect_dataset_refused(const char *input, const char *scan_file, const char *words);
tl_scan_options options_of(const tl_scan *scan);
