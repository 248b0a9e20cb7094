#include "io/formats/hdf5/file.h"

#include "io/path.h"

#include <pthread.h>
#include <stdio.h>

/* The library's one mutable global, which guards HDF5's own. */
static pthread_mutex_t library_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void tl_hdf5_lock(void) { pthread_mutex_lock(&library_lock); }
void tl_hdf5_unlock(void) { pthread_mutex_unlock(&library_lock); }

tl_hdf5_name tl_hdf5_beside(const char *name, const char *sibling)
{
    tl_hdf5_name joined;
    snprintf(joined.text, sizeof joined.text, "%.*s%s", tl_folder_length(name), name, sibling);
    return joined;
}

tl_hdf5_name tl_hdf5_inside(const char *group, const char *member)
{
    tl_hdf5_name joined;
    snprintf(joined.text, sizeof joined.text, "%.700s%s%.300s", group, *tl_base_name(group) ? "/" : "",
             member);
    return joined;
}

static herr_t keep_deepest(unsigned depth, const H5E_error2_t *entry, void *user)
{
    tl_hdf5_text *cause = user;
    if (depth == 0 && entry->desc)
        snprintf(cause->text, sizeof cause->text, "%.*s", (int)strcspn(entry->desc, ":\n"), entry->desc);
    return 0;
}

tl_hdf5_text tl_hdf5_cause(void)
{
    tl_hdf5_text cause = {"HDF5 gives no reason"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, &cause);
    return cause;
}

void tl_hdf5_release(hid_t id)
{
    if (id >= 0) H5Idec_ref(id);
}

hid_t tl_hdf5_native_type(tl_type type)
{
    const hid_t types[] = {
        [TL_FLOAT32] = H5T_NATIVE_FLOAT, [TL_FLOAT64] = H5T_NATIVE_DOUBLE, [TL_UINT8] = H5T_NATIVE_UINT8,
        [TL_INT8] = H5T_NATIVE_INT8,     [TL_UINT16] = H5T_NATIVE_UINT16,  [TL_INT16] = H5T_NATIVE_INT16,
        [TL_UINT32] = H5T_NATIVE_UINT32, [TL_INT32] = H5T_NATIVE_INT32,    [TL_UINT64] = H5T_NATIVE_UINT64,
        [TL_INT64] = H5T_NATIVE_INT64,   [TL_FLOAT16] = H5T_NATIVE_FLOAT,
    };
    hid_t made = H5Tcopy(types[type]);
    if (type != TL_FLOAT16) return made;
    /* HDF5 before 1.14 has no name for IEEE's half. */
    H5Tset_fields(made, 15, 10, 5, 0, 10);
    H5Tset_size(made, 2);
    H5Tset_ebias(made, 15);
    return made;
}

int64_t tl_hdf5_find_chunks(hid_t dataset, const tl_bricks *bricks, tl_type type)
{
    hsize_t corners[2][3] = {{0}}, bytes = 0;
    haddr_t ends[2] = {HADDR_UNDEF, HADDR_UNDEF};
    unsigned skipped_filters = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t last = (bricks->shape[axis] - 1) / bricks->brick[axis] * bricks->brick[axis];
        corners[1][axis] = (hsize_t)last;
    }
    for (int end = 0; end < 2; end++)
        H5Dget_chunk_info_by_coord(dataset, corners[end], &skipped_filters, &ends[end], &bytes);
    const int64_t span = (tl_count_all_bricks(bricks) - 1) * tl_byte_count(bricks->brick, type);
    return ends[0] != HADDR_UNDEF && ends[1] - ends[0] == (haddr_t)span ? (int64_t)ends[0] : 0;
}
