/* What the HDF5 sources share. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/bricks.h"
#include "io/format.h"

#include <hdf5.h>

/* Not every build of HDF5 is thread-safe, so threads take turns. A thread may take its turn again. */
void tl_hdf5_begin_turn(void);
void tl_hdf5_end_turn(void);

/* Runs a statement in turn, with HDF5's printing of errors off, and then puts the host program's setting
 * back. */
#define TL_QUIETLY(statement)                                                                                \
    do {                                                                                                     \
        tl_hdf5_begin_turn();                                                                                \
        H5E_BEGIN_TRY { statement; }                                                                         \
        H5E_END_TRY;                                                                                         \
        tl_hdf5_end_turn();                                                                                  \
    } while (0)

#define TL_HDF5_VOXEL_ATTRIBUTE "voxel_size_mm"
#define TL_HDF5_CENTRE_ATTRIBUTE "centre_mm"
#define TL_HDF5_PLACEMENT_ATTRIBUTE "placement_lps_mm"
#define TL_HDF5_SLOPE_ATTRIBUTE "value_slope"
#define TL_HDF5_OFFSET_ATTRIBUTE "value_offset"
#define TL_HDF5_UNIT_ATTRIBUTE "value_unit"
#define TL_HDF5_RECIPE_ATTRIBUTE "recipe"

#if H5_VERSION_GE(1, 12, 0)
typedef H5O_info2_t tl_hdf5_object;
#define TL_HDF5_VISIT_OBJECTS H5Ovisit3
#define TL_HDF5_DESCRIBE_OBJECT H5Oget_info3
#else
typedef H5O_info_t tl_hdf5_object;
#define TL_HDF5_VISIT_OBJECTS H5Ovisit2
#define TL_HDF5_DESCRIBE_OBJECT H5Oget_info2
#endif

typedef struct tl_hdf5_text {
    char text[200];
} tl_hdf5_text;

typedef struct tl_hdf5_name {
    char text[1024];
} tl_hdf5_name;

/* `name` with `sibling` in place of what follows its last slash. */
tl_hdf5_name tl_hdf5_beside(const char *name, const char *sibling);

/* The deepest cause of the HDF5 call that has just failed. */
tl_hdf5_text tl_hdf5_cause(void);

/* Closes an identifier of any kind, unless it is negative. */
void tl_hdf5_release(hid_t id);

/* For tl_hdf5_release. */
hid_t tl_hdf5_native_type(tl_type type);

tl_status tl_hdf5_open_file(const char *path, hid_t *file, tl_error *error);

/* The number of axes, or -1 if `name` leads to no dataset. `shape` gets up to three, after leading ones. */
int tl_hdf5_shape(hid_t file, const char *name, int64_t shape[3]);

/* A dataset of one number or truth value; or `fallback`. */
double tl_hdf5_number(hid_t file, const char *name, double fallback);

/* Whether the two names are links to one dataset. */
bool tl_hdf5_is_same_dataset(hid_t file, const char *first, const char *second);

/* Whether the group around `name` has this NeXus class. */
bool tl_hdf5_lies_in(hid_t file, const char *name, const char *nexus_class);

/* Where the first of a dataset's plain chunks lies, if the last is where they would end without gaps; or 0.
 */
int64_t tl_hdf5_find_chunks(hid_t dataset, const tl_bricks *bricks, tl_type type);

/* An attribute that is one string; or an empty one. */
tl_hdf5_text tl_hdf5_text_attribute(hid_t file, const char *name, const char *attribute);

/* The reader is named `path`, and keeps the file open for itself. */
tl_status tl_hdf5_open_dataset(hid_t file, const char *path, const char *name, const char *format,
                               tl_reader **reader, tl_error *error);

/* The file's one dataset of three axes, or failing that its one of two. */
tl_status tl_hdf5_open_only_dataset(hid_t file, const char *path, tl_reader **reader, tl_error *error);
