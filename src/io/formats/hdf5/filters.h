/* The compressing filters of HDF5 that are decoded here, so that they need no plugin. */
#pragma once

#include "core/status.h"

#include <hdf5.h>

/* Their registered numbers. */
enum {
    TL_HDF5_LZF = 32000,
    TL_HDF5_BLOSC = 32001,
    TL_HDF5_LZ4 = 32004,
    TL_HDF5_BITSHUFFLE = 32008,
    TL_HDF5_ZSTD = 32015
};

enum { TL_HDF5_MAX_CHUNK_BYTES = 1 << 30, TL_HDF5_FILTER_VALUES = 8 };

typedef struct tl_hdf5_filter {
    H5Z_filter_t id;
    unsigned values[TL_HDF5_FILTER_VALUES]; /* its parameters, and then zeros */
    char label[32];
} tl_hdf5_filter;

/* Call this only inside TL_QUIETLY. */
tl_hdf5_filter tl_hdf5_filter_at(hid_t creation, int index);

bool tl_hdf5_can_decode(const tl_hdf5_filter *filter);

/* As a tl_decompressor. */
size_t tl_hdf5_decode(const tl_hdf5_filter *filter, const void *packed, size_t packed_bytes, void *into,
                      size_t room);

/* Whether HDF5 can undo the filter. Where it has no decoder of its own or from a plugin, it is given ours.
 * Call this only inside TL_QUIETLY. */
bool tl_hdf5_provide_filter(const tl_hdf5_filter *filter);
