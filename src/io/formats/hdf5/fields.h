/* Shapes, small datasets and attributes, by name. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/links.h"

/* The number of axes, or -1 if `name` leads to no dataset. `shape` gets up to three, after leading ones. */
int tl_hdf5_shape(tl_hdf5_file *file, const char *name, int64_t shape[3]);

/* The length of a dataset of one axis, or 0. */
int64_t tl_hdf5_list_length(tl_hdf5_file *file, const char *name);

/* Of a dataset of one number or of one axis. `values` is for free(), even if this fails. */
tl_status tl_hdf5_load_numbers(tl_hdf5_file *file, const char *name, double **values, int64_t *count,
                               tl_error *error);

/* The same for up to `most` numbers. */
tl_status tl_hdf5_load_list(tl_hdf5_file *file, const char *name, int64_t most, double **values,
                            int64_t *count, tl_error *error);

/* A dataset of one number or truth value; or `fallback`. */
double tl_hdf5_number(tl_hdf5_file *file, const char *name, double fallback);

/* A dataset of one string; or an empty one. */
tl_hdf5_name tl_hdf5_string(tl_hdf5_file *file, const char *name);

/* An attribute that is one string; or an empty one. */
tl_hdf5_name tl_hdf5_text_attribute(tl_hdf5_file *file, const char *name, const char *attribute);

/* Whether the object has an attribute of `count` numbers, which then go into `values`. */
bool tl_hdf5_number_attribute(tl_hdf5_file *file, const char *name, const char *attribute, int count,
                              void *values);

/* Or an empty one. */
tl_hdf5_name tl_hdf5_unit(tl_hdf5_file *file, const char *name);

/* The dataset's unit of angle in degrees; or 0 if it states none. */
double tl_hdf5_angle_unit(tl_hdf5_file *file, const char *name);

/* Whether the group around `name` has this NeXus class. */
bool tl_hdf5_lies_in(tl_hdf5_file *file, const char *name, const char *nexus_class);
