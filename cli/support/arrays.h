/* Whole arrays between files and memory, with progress. */
#pragma once

#include "support/files.h"

double cli_array_bytes(tl_type type, const int64_t shape[3]);

/* Refuses at once what the kernel would otherwise kill later. `subject` is such as "the volume". */
tl_status cli_check_memory(cli_run *run, double bytes, const char *subject);

/* Gives the run memory that is for free(). */
void cli_keep(cli_run *run, void *block);

/* A contiguous array on the host, whose data is not zeroed, and belongs to the run. */
tl_status cli_allocate(cli_run *run, tl_type type, const int64_t shape[3], tl_array *array);

/* The same, with a fourth axis where there are several channels. */
tl_status cli_allocate_channels(cli_run *run, tl_type type, const int64_t shape[3], int32_t channels,
                                tl_array *array);

/* How many frames to move or compute between two looks at the progress bar and the signals. */
int64_t cli_batch_frames(tl_type type, const int64_t shape[3]);

tl_array cli_frames(const tl_array *array, int64_t first, int64_t count);

/* Refuses a vector image. */
tl_status cli_expect_one_channel(cli_run *run, const char *path, const tl_reader *reader);

/* Allocates `array` and reads all of the file into it, in the file's own type and channels. */
tl_status cli_read(cli_run *run, tl_reader *reader, const char *stage, tl_array *array);

/* The same, into an array of the file's shape and of any type. */
tl_status cli_read_into(cli_run *run, tl_reader *reader, const char *stage, const tl_array *array);

/* Widens the range by the file's values, if an output of `type` depends on them. */
tl_status cli_widen_range(cli_run *run, tl_reader *reader, tl_type type, tl_value_range *range);

/* Appends every frame, and finishes the file. */
tl_status cli_write(cli_run *run, tl_writer *writer, const tl_array *array);
