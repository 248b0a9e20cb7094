/* A file that is written under a temporary name, and gets its own only when it is whole. */
#pragma once

#include "core/status.h"

/* It starts zeroed. Every sentence from here names the file. */
typedef struct tl_output {
    char *path;
    char *temporary; /* NULL unless the temporary file exists */
    int descriptor;
    bool is_open, overwrite;
} tl_output;

/* Fails if something that may not be replaced has this name. */
tl_status tl_check_output_name(const char *path, bool overwrite, tl_error *error);

/* Free `output` even if this fails. */
tl_status tl_output_open(const char *path, bool overwrite, tl_output *output, tl_error *error);

/* Claims room where the file system can, so that a full disk shows before the work is done. */
tl_status tl_output_reserve(tl_output *output, int64_t bytes, tl_error *error);

tl_status tl_output_write(tl_output *output, const void *data, int64_t bytes, tl_error *error);

/* Gives up the descriptor, and keeps the temporary file. */
tl_status tl_output_close(tl_output *output, tl_error *error);

/* Closes the file and gives it its name. */
tl_status tl_output_commit(tl_output *output, tl_error *error);

/* Removes the file unless it was committed. */
void tl_output_free(tl_output *output);

/* Leaves the sentence for a failed write, and returns TL_ERROR_OUTPUT. */
tl_status tl_output_failure(const tl_output *output, const char *cause, tl_error *error);

/* All of the above, for a file that is already in memory. */
tl_status tl_save_bytes(const char *path, bool overwrite, const void *data, int64_t bytes, tl_error *error);
