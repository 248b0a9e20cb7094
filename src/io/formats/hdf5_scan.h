/* What the readers of Data Exchange and NeXus share. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5_file.h"

/* The length of a dataset of one axis, or 0. */
int64_t tl_hdf5_list_length(hid_t file, const char *name);

/* `count` is the dataset's own. `values` is for free(), even if this fails. */
tl_status tl_hdf5_load_numbers(hid_t file, const char *name, int64_t count, double **values, tl_error *error);

/* Or an empty one. */
tl_hdf5_text tl_hdf5_unit(hid_t file, const char *name);

/* Leaves the scan without angles if there is no such list. */
tl_status tl_hdf5_load_angles(hid_t file, const char *name, tl_stored_scan *scan, tl_error *error);

/* Looks below the group `root`, whose name ends in a slash. If no scan is there, it leaves no projections and
 * `is_scan` false. */
tl_status tl_hdf5_open_nexus(hid_t file, const char *path, const char *root, tl_stored_scan *scan,
                             tl_error *error);
