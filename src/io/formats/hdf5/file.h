/* What the HDF5 sources share. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/bricks.h"
#include "io/format.h"

#include <hdf5.h>

/* Not every build of HDF5 is thread-safe, so threads take turns. A thread may take its turn again. */
void tl_hdf5_lock(void);
void tl_hdf5_unlock(void);

/* Runs a statement in turn, with HDF5's printing of errors off, and then puts the host program's setting
 * back. */
#define TL_QUIETLY(statement)                                                                                \
    do {                                                                                                     \
        tl_hdf5_lock();                                                                                      \
        H5E_BEGIN_TRY { statement; }                                                                         \
        H5E_END_TRY;                                                                                         \
        tl_hdf5_unlock();                                                                                    \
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
#define TL_HDF5_DESCRIBE_OBJECT H5Oget_info3
#else
typedef H5O_info_t tl_hdf5_object;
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

/* `member` of the group, whose name may end in a slash. */
tl_hdf5_name tl_hdf5_inside(const char *group, const char *member);

/* The deepest cause of the HDF5 call that has just failed. */
tl_hdf5_text tl_hdf5_cause(void);

/* Closes an identifier of any kind, unless it is negative. */
void tl_hdf5_release(hid_t id);

/* For tl_hdf5_release. */
hid_t tl_hdf5_native_type(tl_type type);

/* Where the first of a dataset's plain chunks lies, if the last is where they would end without gaps; or 0.
 */
int64_t tl_hdf5_find_chunks(hid_t dataset, const tl_bricks *bricks, tl_type type);
