/* Reading a dataset past HDF5, which runs on one thread at a time. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/file.h"
#include "io/formats/hdf5/filters.h"

typedef struct tl_hdf5_reader {
    tl_reader reader;
    hid_t dataset;
    int axes;
    tl_input input; /* the dataset's file, if it is read directly */
    int64_t offset; /* of contiguous samples, or of chunks that lie end to end; or 0 */
    tl_bricks chunks;
    int64_t *addresses;    /* of plain chunks, each 0 until it is looked up; or NULL */
    tl_hdf5_filter filter; /* that compresses the chunks, if they are decoded here; or zeros */
    bool shuffled;
} tl_hdf5_reader;

/* Through HDF5, into a contiguous array of the dataset's type. */
tl_status tl_hdf5_read_region(const tl_hdf5_reader *self, const int64_t start[3], const tl_array *into,
                              tl_error *error);

void tl_hdf5_close_reader(tl_reader *reader);

/* Gives the reader a kind that works on several threads, if the dataset's storage allows that. */
void tl_hdf5_choose_kind(tl_hdf5_reader *self);
