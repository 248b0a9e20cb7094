/* The files that a reader, a dataset or a whole job reads, as they were when it first saw them. */
#pragma once

#include "core/status.h"

/* What tells a file from every other, and from itself after a change. */
typedef struct tl_file_stamp {
    uint64_t device, inode;
    uint64_t contents; /* a hash of its length and the time of its last change */
} tl_file_stamp;

typedef struct tl_listed_input {
    char *path; /* absolute, since the working folder may change */
    tl_file_stamp stamp;
    bool is_folder; /* everything below it is read too */
} tl_listed_input;

/* It starts zeroed. A file may be in it more than once. */
typedef struct tl_inputs {
    tl_listed_input *items;
    int64_t count, room;
} tl_inputs;

/* Adds a file, or a folder with all that is below it. A path that names nothing is passed over. */
tl_status tl_list_input(tl_inputs *inputs, const char *path, tl_error *error);

/* `more` may be NULL. */
tl_status tl_merge_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error);

void tl_clear_inputs(tl_inputs *inputs);
