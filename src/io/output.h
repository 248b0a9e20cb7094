/* A file that is written under a temporary name, and gets its own only when it is whole. */
#pragma once

#include "core/status.h"

/* It starts zeroed. Every sentence from here names the file. */
typedef struct tl_output {
    char *path;
    char *temporary; /* NULL unless the temporary file exists */
    int descriptor;
    int64_t appended; /* bytes, by tl_output_write */
    bool is_open, overwrite;
    bool in_memory; /* the file system keeps its files there */
} tl_output;

/* Fails if something that may not be replaced has this name. */
tl_status tl_check_output_name(const char *path, bool overwrite, tl_error *error);

/* Free `output` even if this fails. */
tl_status tl_output_open(const char *path, bool overwrite, tl_output *output, tl_error *error);

/* The same under a temporary name of the caller's choice, and with no check of `path`. With `reopens`, that
 * file must exist and is kept as it is. */
tl_status tl_output_open_at(const char *path, const char *temporary, bool overwrite, bool reopens,
                            tl_output *output, tl_error *error);

/* Makes the file at least this long. It claims the room where the file system can, so that a full disk shows
 * before the work is done. */
tl_status tl_output_reserve(tl_output *output, int64_t bytes, tl_error *error);

tl_status tl_output_write(tl_output *output, const void *data, int64_t bytes, tl_error *error);

/* Several threads may call this at once. */
tl_status tl_output_write_at(const tl_output *output, int64_t offset, const void *data, int64_t bytes,
                             tl_error *error);

/* Gives up the descriptor, and keeps the temporary file. */
tl_status tl_output_close(tl_output *output, tl_error *error);

/* Closes the file and gives it its name. */
tl_status tl_output_commit(tl_output *output, tl_error *error);

/* The same for a header and its data. After a failure, both names have their old files again. */
tl_status tl_output_commit_pair(tl_output *header, tl_output *data, tl_error *error);

/* Leaves the temporary file where it is, for good. */
void tl_output_keep(tl_output *output);

/* Removes the file unless it was committed. */
void tl_output_free(tl_output *output);

/* Leaves the sentence for a failed write, and returns TL_ERROR_OUTPUT. */
tl_status tl_output_failure(const tl_output *output, const char *cause, tl_error *error);
tl_status tl_write_failure(const char *path, const char *cause, tl_error *error);

tl_status tl_refuse_existing(const char *path, tl_error *error);

/* A hidden name beside `path` that nothing else has, for free(). On failure it leaves a sentence and returns
 * NULL. */
char *tl_temporary_name(const char *path, tl_error *error);

/* Renames a file or folder in one step. */
tl_status tl_give_name(const char *temporary, const char *path, bool overwrite, tl_error *error);

/* All of the above, for a file that is already in memory. */
tl_status tl_save_bytes(const char *path, bool overwrite, const void *data, int64_t bytes, tl_error *error);
