/* One HDF5 dataset as an array. */
#include "io/formats/annotations.h"
#include "io/formats/hdf5_chunks.h"
#include "io/path.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

tl_status tl_hdf5_read_region(const tl_hdf5_reader *self, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    hsize_t corner[3], lengths[3];
    for (int axis = 0; axis < self->axes; axis++) {
        corner[axis] = (hsize_t)start[3 - self->axes + axis];
        lengths[axis] = (hsize_t)into->shape[3 - self->axes + axis];
    }
    hid_t stored = H5Dget_space(self->dataset), wanted = H5Screate_simple(self->axes, lengths, NULL);
    hid_t type = tl_hdf5_native_type(into->type);
    tl_status status = TL_OK;
    if (H5Sselect_hyperslab(stored, H5S_SELECT_SET, corner, NULL, lengths, NULL) < 0 ||
        H5Dread(self->dataset, type, wanted, stored, H5P_DEFAULT, into->data) < 0)
        status = TL_FAIL(error, TL_ERROR_INPUT, "the data cannot be read (%s)", tl_hdf5_cause().text);
    tl_hdf5_release(type);
    tl_hdf5_release(wanted);
    tl_hdf5_release(stored);
    return status;
}

static tl_status read_dataset(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    tl_status status = TL_OK;
    TL_QUIETLY(status = tl_hdf5_read_region((tl_hdf5_reader *)reader, start, into, error));
    return status;
}

void tl_hdf5_close_reader(tl_reader *reader)
{
    tl_hdf5_reader *self = (tl_hdf5_reader *)reader;
    tl_input_close(&self->input);
    free(self->addresses);
    TL_QUIETLY(tl_hdf5_release(self->dataset));
}

static bool find_type(hid_t dataset, tl_type *type)
{
    hid_t stored = H5Dget_type(dataset);
    H5T_class_t family = H5Tget_class(stored);
    size_t bytes = H5Tget_size(stored);
    bool found = false;
    /* HDF5 converts floats of any other width as it reads. */
    bool is_half = family == H5T_FLOAT && bytes == 2 && H5Tget_ebias(stored) == 15;
    if (family == H5T_FLOAT) found = tl_find_type('f', is_half ? 2 : bytes <= 4 ? 4 : 8, type);
    if (family == H5T_INTEGER)
        found = tl_find_type(H5Tget_sign(stored) == H5T_SGN_NONE ? 'u' : 'i', bytes, type);
    tl_hdf5_release(stored);
    return found;
}

static tl_status check_filters(hid_t creation, const char *name, tl_error *error)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char label[32] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof label, label, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "%s needs HDF5 filter %d (%.*s); install its plugin, or point HDF5_PLUGIN_PATH at it", name,
                filter, (int)strcspn(label, ";"), label);
    }
    return TL_OK;
}

static bool has_dataset(const char *path, const char *name)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    const bool found = tl_hdf5_shape(file, name, (int64_t[3]){0}) >= 0;
    tl_hdf5_release(file);
    return found;
}

/* HDF5 would read a missing source of a virtual dataset as zeros, without a word. */
static tl_status check_sources(hid_t dataset, hid_t creation, const char *name, tl_error *error)
{
    size_t count = 0;
    char holder[PATH_MAX] = "", source[PATH_MAX] = "", inner[PATH_MAX] = "";
    if (getenv("HDF5_VDS_PREFIX") || H5Pget_virtual_count(creation, &count) < 0 ||
        H5Fget_name(dataset, holder, sizeof holder) < 0)
        return TL_OK;
    for (size_t i = 0; i < count; i++) {
        /* A name with % stands for many. */
        if (H5Pget_virtual_filename(creation, i, source, sizeof source) < 0 ||
            H5Pget_virtual_dsetname(creation, i, inner, sizeof inner) < 0 || strchr(source, '%') ||
            strchr(inner, '%'))
            continue;
        /* An absolute name is also tried without its folders, and a dot is the dataset's own file. */
        char *beside = tl_path_beside(holder, source[0] == '/' ? tl_base_name(source) : source, error);
        if (!beside) return TL_ERROR_MEMORY;
        const bool found = strcmp(source, ".") == 0
                               ? has_dataset(holder, inner)
                               : has_dataset(beside, inner) || has_dataset(source, inner);
        free(beside);
        if (!found)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s takes its data from %s, which is missing or damaged, or has no %s", name,
                           source, inner);
    }
    return TL_OK;
}

/* Older releases of HDF5 take such damage for chunks that were never written. */
static bool exceeds_own_maximum(hid_t dataset)
{
    hsize_t lengths[H5S_MAX_RANK], limits[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    bool exceeds = false;
    for (int axis = H5Sget_simple_extent_dims(space, lengths, limits) - 1; axis >= 0; axis--)
        exceeds = exceeds || lengths[axis] > limits[axis];
    tl_hdf5_release(space);
    return exceeds;
}

static tl_status check_storage(hid_t dataset, const char *name, tl_error *error)
{
    if (exceeds_own_maximum(dataset))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is damaged: its shape is larger than its own maximum",
                       name);
    hid_t creation = H5Dget_create_plist(dataset);
    tl_status status = check_filters(creation, name, error);
    if (status == TL_OK && H5Pget_layout(creation) == H5D_VIRTUAL)
        status = check_sources(dataset, creation, name, error);
    else if (status == TL_OK && H5Dget_storage_size(dataset) == 0)
        status = TL_FAIL(error, TL_ERROR_INPUT, "%s was created, but no data were written to it", name);
    tl_hdf5_release(creation);
    return status;
}

static void note_pieces(tl_hdf5_reader *self)
{
    hsize_t chunk[3];
    hid_t creation = H5Dget_create_plist(self->dataset);
    if (H5Pget_nfilters(creation) > 0 && H5Pget_chunk(creation, 3, chunk) == 3)
        for (int axis = 0; axis < 3; axis++) self->reader.piece[axis] = (int64_t)chunk[axis];
    tl_hdf5_release(creation);
}

static bool read_numbers(hid_t dataset, const char *attribute, hssize_t count, void *values)
{
    hid_t id = H5Aopen(dataset, attribute, H5P_DEFAULT), space = H5Aget_space(id);
    bool found = H5Sget_simple_extent_npoints(space) == count && H5Aread(id, H5T_NATIVE_DOUBLE, values) >= 0;
    tl_hdf5_release(space);
    tl_hdf5_release(id);
    return found;
}

/* Gives a string of variable length, for free(); or NULL. */
static tl_status read_text(hid_t dataset, const char *attribute, char **text, tl_error *error)
{
    hid_t id = H5Aopen(dataset, attribute, H5P_DEFAULT), type = H5Aget_type(id), space = H5Aget_space(id);
    char *stored = NULL;
    if (H5Tis_variable_str(type) > 0 && H5Sget_simple_extent_npoints(space) == 1) H5Aread(id, type, &stored);
    *text = stored ? tl_new_text(error, "%s", stored) : NULL;
    const tl_status status = stored && !*text ? TL_ERROR_MEMORY : TL_OK;
    H5free_memory(stored);
    tl_hdf5_release(space);
    tl_hdf5_release(type);
    tl_hdf5_release(id);
    return status;
}

static tl_status read_description(tl_reader *reader, hid_t dataset, tl_error *error)
{
    double voxel[3], centre[3] = {0, 0, 0}, slope = 1, offset = 0;
    read_numbers(dataset, TL_HDF5_CENTRE_ATTRIBUTE, 3, centre);
    if (read_numbers(dataset, TL_HDF5_VOXEL_ATTRIBUTE, 3, voxel)) tl_reader_set_grid(reader, voxel, centre);
    read_numbers(dataset, TL_HDF5_SLOPE_ATTRIBUTE, 1, &slope);
    read_numbers(dataset, TL_HDF5_OFFSET_ATTRIBUTE, 1, &offset);
    tl_reader_set_scale(reader, slope, offset);
    TL_TRY(read_text(dataset, TL_HDF5_UNIT_ATTRIBUTE, &reader->unit, error));
    TL_TRY(read_text(dataset, TL_HDF5_RECIPE_ATTRIBUTE, &reader->recipe, error));
    reader->info.values.unit = reader->unit;
    reader->info.recipe = reader->recipe;
    tl_affine placement;
    return read_numbers(dataset, TL_HDF5_PLACEMENT_ATTRIBUTE, 12, &placement)
               ? tl_reader_set_placement(reader, &placement, error)
               : TL_OK;
}

/* NXdata's field of this suffix for the dataset, or else the older one that serves the whole group. */
static double nexus_correction(hid_t file, const char *name, const char *suffix, double fallback)
{
    tl_hdf5_name own;
    snprintf(own.text, sizeof own.text, "%s_%s", name, suffix);
    return tl_hdf5_number(file, own.text, tl_hdf5_number(file, tl_hdf5_beside(name, suffix).text, fallback));
}

static void read_nexus_scale(tl_reader *reader, hid_t file, const char *name)
{
    const double factor = nexus_correction(file, name, "scaling_factor", 1);
    const double offset = nexus_correction(file, name, "offset", 0); /* which is added first */
    if (factor != 1 || offset != 0) tl_reader_set_scale(reader, factor, factor * offset);
}

tl_status tl_hdf5_open_dataset(hid_t file, const char *path, const char *name, const char *format,
                               tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {read_dataset, tl_hdf5_close_reader, false};
    *reader = tl_reader_new(&KIND, sizeof(tl_hdf5_reader), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    tl_hdf5_reader *self = (tl_hdf5_reader *)*reader;
    self->input.descriptor = -1;
    self->dataset = H5Dopen2(file, name, H5P_DEFAULT);
    if (self->dataset < 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no dataset %s, or it is a link to a missing file",
                       name);
    int64_t shape[3];
    self->axes = tl_hdf5_shape(file, name, shape);
    if (self->axes < 1 || self->axes > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %d axes, and only 1 to 3 can be read", name,
                       self->axes);
    tl_type type = TL_FLOAT32;
    if (!find_type(self->dataset, &type))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s does not hold real numbers", name);
    TL_TRY(tl_reader_set_array(*reader, format, type, shape, error));
    (*reader)->info.axes = self->axes;
    TL_TRY(read_description(*reader, self->dataset, error));
    if (tl_hdf5_lies_in(file, name, "NXdata")) read_nexus_scale(*reader, file, name);
    TL_TRY(check_storage(self->dataset, name, error));
    note_pieces(self);
    tl_hdf5_choose_kind(self);
    return TL_OK;
}

/* Datasets of one number of axes, with the names of the first two. */
typedef struct census {
    int axes, count;
    char names[2][PATH_MAX];
} census;

static herr_t count_dataset(hid_t file, const char *name, const tl_hdf5_object *info, void *user)
{
    census *seen = user;
    int64_t shape[3];
    if (info->type == H5O_TYPE_DATASET && tl_hdf5_shape(file, name, shape) == seen->axes)
        snprintf(seen->names[seen->count++], sizeof *seen->names, "/%s", name);
    return seen->count == 2;
}

tl_status tl_hdf5_open_only_dataset(hid_t file, const char *path, tl_reader **reader, tl_error *error)
{
    for (census seen = {.axes = 3}; seen.axes >= 2; seen.axes--) {
        if (TL_HDF5_VISIT_OBJECTS(file, H5_INDEX_NAME, H5_ITER_INC, count_dataset, &seen, H5O_INFO_BASIC) < 0)
            return TL_FAIL(error, TL_ERROR_INPUT, "the file is damaged (%s)", tl_hdf5_cause().text);
        if (seen.count == 1) return tl_hdf5_open_dataset(file, path, seen.names[0], "HDF5", reader, error);
        if (seen.count > 1)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "it holds several arrays, such as %s and %s; choose one as %s:%s", seen.names[0],
                           seen.names[1], tl_base_name(path), seen.names[0]);
    }
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "it holds no dataset of two or three axes, or only links to other files that do");
}
