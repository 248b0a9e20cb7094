/* The files that a reader, a dataset or a whole job reads, as they were when it first saw them. */
#pragma once

#include "core/status.h"
#include <tomolith/inputs.h>

#include <sys/stat.h>

/* What tells a file from every other, and from itself after a change. */
typedef struct tl_file_stamp {
    uint64_t device, inode;
    uint64_t contents; /* a hash of its length and the time of its last change; of a folder, of all below */
    uint64_t status;   /* when its inode last changed */
} tl_file_stamp;

typedef struct tl_listed_input {
    char *path;    /* absolute, since the working folder may change */
    int32_t given; /* where the name that the user knows begins in it */
    tl_file_stamp stamp;
    bool is_folder; /* everything below it is read too */
    bool is_loaded; /* it was read whole on opening, so a change before a job begins does no harm */
} tl_listed_input;

/* It starts zeroed. A file may be in it more than once. */
struct tl_inputs {
    tl_listed_input *items;
    int64_t count;
};

/* Adds a file, or a folder with all that is below it. A path that names nothing is passed over. */
tl_status tl_list_input(tl_inputs *inputs, const char *path, tl_error *error);

/* `more` may be NULL. */
tl_status tl_merge_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error);

/* The same into a job's list. Only now are folders looked into, so that opening a large one costs nothing. */
tl_status tl_watch_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error);

/* Adds a dataset's projections, flats and darks to a job's list. */
tl_status tl_watch_dataset(tl_inputs *inputs, const tl_dataset_info *data, tl_error *error);

/* Stands for the contents of all but the loaded files of a job's list. It is the same on every machine. */
uint64_t tl_inputs_digest(const tl_inputs *inputs);

/* Ends a job that has this status: it fails if an input has changed, and the list is cleared. */
tl_status tl_end_watch(tl_inputs *inputs, tl_status status, tl_error *error);

void tl_clear_inputs(tl_inputs *inputs);

/* Visits `path` and all that is below it. A link counts as its target, but one to a folder is entered only if
 * it is `path` or with `enters_links`. */
typedef tl_status tl_file_visitor(void *user, const char *path, const struct stat *file, tl_error *error);
tl_status tl_visit_files(const char *path, bool enters_links, tl_file_visitor *visit, void *user,
                         tl_error *error);
