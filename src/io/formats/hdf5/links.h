/* Reaching the objects of a file, through links to other files. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/file.h"

/* It must stay where it was opened. Every file that is passed on the way to an object joins `inputs`. */
typedef struct tl_hdf5_file {
    hid_t id, links;
    tl_inputs *inputs;
    bool lacks_memory;   /* to list one */
    tl_hdf5_name listed; /* the last one */
    tl_hdf5_name target; /* of the last link to another file, as "file:dataset" */
} tl_hdf5_file;

/* Close it even if this fails. */
tl_status tl_hdf5_open_file(const char *path, tl_inputs *inputs, tl_hdf5_file *file, tl_error *error);

/* Returns `status`, unless a file could not be listed. */
tl_status tl_hdf5_close_file(tl_hdf5_file *file, tl_status status, tl_error *error);

/* A group or a dataset, for tl_hdf5_release; or a negative number. */
hid_t tl_hdf5_open_object(tl_hdf5_file *file, const char *name);

/* The same for a dataset whose raw files lie beside its own, and not in the working folder. */
hid_t tl_hdf5_open_with_raw_beside(tl_hdf5_file *file, const char *name);

/* Whether there is a link of this name, wherever it leads. */
bool tl_hdf5_has(tl_hdf5_file *file, const char *name);

/* Whether there is such a link, but it leads to nothing that opens. */
bool tl_hdf5_is_unreachable(tl_hdf5_file *file, const char *name);

/* Whether it fails to open because a later release of HDF5 wrote it. */
bool tl_hdf5_is_too_new(tl_hdf5_file *file, const char *name);

/* Fails with the reason why `name` does not open as a dataset. */
tl_status tl_hdf5_refuse_dataset(tl_hdf5_file *file, const char *name, tl_error *error);

/* Whether the two names are links to one dataset. */
bool tl_hdf5_is_same_dataset(tl_hdf5_file *file, const char *first, const char *second);

/* `is_own` if it is reached by hard links alone. It returns whether to stop. */
typedef bool tl_hdf5_visitor(void *user, const char *name, bool is_own);

/* Visits each link below the group `root`, whose name ends in a slash, and those in linked files' groups. */
tl_status tl_hdf5_walk(tl_hdf5_file *file, const char *root, tl_hdf5_visitor *visit, void *user,
                       tl_error *error);
