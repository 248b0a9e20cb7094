#include "io/formats/hdf5_file.h"

#include "io/path.h"

#include <pthread.h>
#include <stdio.h>

/* The library's one mutable global, which guards HDF5's own. */
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void tl_hdf5_begin_turn(void) { pthread_mutex_lock(&turn); }
void tl_hdf5_end_turn(void) { pthread_mutex_unlock(&turn); }

tl_hdf5_name tl_hdf5_beside(const char *name, const char *sibling)
{
    tl_hdf5_name joined;
    snprintf(joined.text, sizeof joined.text, "%.*s%s", tl_folder_length(name), name, sibling);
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

tl_status tl_hdf5_open_file(const char *path, hid_t *file, tl_error *error)
{
    /* Our own sentences for a missing or unreadable file are plainer than HDF5's. */
    tl_input input;
    tl_status status = tl_input_open(path, &input, error);
    tl_input_close(&input);
    *file = status == TL_OK ? H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT) : H5I_INVALID_HID;
    if (status != TL_OK || *file >= 0) return status;
    return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, damaged, in use or not HDF5 (%s)",
                   tl_hdf5_cause().text);
}

int tl_hdf5_shape(hid_t file, const char *name, int64_t shape[3])
{
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    hsize_t lengths[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(space, lengths, NULL);
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = axis + axes < 3 ? 1 : (int64_t)lengths[axis + axes - 3];
    tl_hdf5_release(space);
    tl_hdf5_release(dataset);
    return axes;
}

tl_hdf5_text tl_hdf5_text_attribute(hid_t file, const char *name, const char *attribute)
{
    tl_hdf5_text value = {""};
    hid_t id = H5Aopen_by_name(file, name, attribute, H5P_DEFAULT, H5P_DEFAULT);
    hid_t type = H5Aget_type(id), space = H5Aget_space(id);
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1) {
        char *variable = NULL;
        if (H5Tis_variable_str(type) > 0)
            H5Aread(id, type, &variable);
        else if (H5Tget_size(type) < sizeof value.text)
            H5Aread(id, type, value.text);
        if (variable) snprintf(value.text, sizeof value.text, "%s", variable);
        H5free_memory(variable);
    }
    /* Fortran pads its strings with spaces. */
    for (size_t end = strlen(value.text); end > 0 && value.text[end - 1] == ' '; end--)
        value.text[end - 1] = 0;
    tl_hdf5_release(space);
    tl_hdf5_release(type);
    tl_hdf5_release(id);
    return value;
}

double tl_hdf5_number(hid_t file, const char *name, double fallback)
{
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    double value = 0;
    const bool found = H5Sget_simple_extent_npoints(space) == 1 &&
                       H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0;
    tl_hdf5_release(space);
    tl_hdf5_release(dataset);
    return found ? value : fallback;
}

/* Both stay open meanwhile, as a linked file gets a new number each time that it is opened. */
bool tl_hdf5_is_same_dataset(hid_t file, const char *first, const char *second)
{
    const hid_t datasets[2] = {H5Dopen2(file, first, H5P_DEFAULT), H5Dopen2(file, second, H5P_DEFAULT)};
    tl_hdf5_object a, b;
    bool same = TL_HDF5_DESCRIBE_OBJECT(datasets[0], &a, H5O_INFO_BASIC) >= 0 &&
                TL_HDF5_DESCRIBE_OBJECT(datasets[1], &b, H5O_INFO_BASIC) >= 0 && a.fileno == b.fileno;
#if H5_VERSION_GE(1, 12, 0)
    same = same && memcmp(&a.token, &b.token, sizeof a.token) == 0;
#else
    same = same && a.addr == b.addr;
#endif
    tl_hdf5_release(datasets[0]);
    tl_hdf5_release(datasets[1]);
    return same;
}

bool tl_hdf5_lies_in(hid_t file, const char *name, const char *nexus_class)
{
    return tl_same_word(tl_hdf5_text_attribute(file, tl_hdf5_beside(name, ".").text, "NX_class").text,
                        nexus_class);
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
