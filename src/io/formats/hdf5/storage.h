/* What stands behind a dataset: filters, raw files, and the sources of a virtual dataset at any depth. HDF5
 * reads most of what is missing there as zeros, without a word. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/links.h"

/* Fails unless all of it is there and can be decoded. Its files join the file's inputs. */
tl_status tl_hdf5_check_storage(tl_hdf5_file *file, hid_t dataset, const char *name, tl_error *error);

/* Whether it was created, but never given any room. */
bool tl_hdf5_is_empty(hid_t dataset);

/* What the storage of a dataset of three axes tells of its frames. */
typedef struct tl_hdf5_frames {
    double *written; /* for free(): 1 for each frame that has its place in a file, or else 0 */
    double fill;     /* what an unwritten sample reads as */
    bool is_compressed;
} tl_hdf5_frames;

/* The frames lie along `axis`. Free `written` even if this fails. It is NULL unless there are three axes. */
tl_status tl_hdf5_inspect_frames(tl_hdf5_file *file, const char *name, int axis, tl_hdf5_frames *frames,
                                 tl_error *error);

/* Opens a dataset for reading. If its raw files are not in the working folder, they are sought beside it. */
hid_t tl_hdf5_open_stored(tl_hdf5_file *file, const char *name);
