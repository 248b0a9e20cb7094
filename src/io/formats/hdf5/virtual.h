/* The mappings of a virtual dataset, as HDF5 itself takes them. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/links.h"

#include <limits.h>

typedef struct tl_hdf5_source_name {
    char path[PATH_MAX], dataset[PATH_MAX];
    bool is_numbered; /* each block of the mapping has a source of its own */
} tl_hdf5_source_name;

tl_hdf5_source_name tl_hdf5_name_source(hid_t creation, size_t mapping, int64_t block);

/* `dataset` is the virtual one, and lies in the file `holder`. Close `file` only if this succeeds. */
bool tl_hdf5_open_source_file(hid_t dataset, const char *holder, const char *path, tl_inputs *inputs,
                              tl_hdf5_file *file);

typedef struct tl_hdf5_extent {
    int axes;
    hsize_t lengths[H5S_MAX_RANK], limits[H5S_MAX_RANK];
} tl_hdf5_extent;

/* Whether the source has what the mapping takes from it, but for frames that it may yet grow by. */
bool tl_hdf5_fits_source(hid_t creation, size_t mapping, const tl_hdf5_extent *source);

/* `count` indices along one axis, in blocks. */
typedef struct tl_hdf5_run {
    int64_t start, stride, block, count;
    bool is_unlimited;
} tl_hdf5_run;

static inline int64_t tl_hdf5_run_at(const tl_hdf5_run *run, int64_t index)
{
    return run->start + index / run->block * run->stride + index % run->block;
}

/* What a mapping selects along `axis`, in the virtual dataset and in a source of `length` there. `block` is
 * that of a numbered source, or -1. */
void tl_hdf5_find_runs(hid_t creation, size_t mapping, int axis, int64_t block, int64_t length,
                       tl_hdf5_run *ours, tl_hdf5_run *theirs);
