/* One HDF5 dataset as an array. */
#include "io/formats/annotations.h"
#include "io/formats/hdf5/chunks.h"
#include "io/formats/hdf5/scan.h"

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

static void note_pieces(tl_hdf5_reader *self)
{
    hsize_t chunk[3];
    hid_t creation = H5Dget_create_plist(self->dataset);
    if (H5Pget_nfilters(creation) > 0 && H5Pget_chunk(creation, 3, chunk) == 3)
        for (int axis = 0; axis < 3; axis++) self->reader.piece[axis] = (int64_t)chunk[axis];
    tl_hdf5_release(creation);
}

/* A string of variable length, for H5free_memory; or NULL. */
static char *read_text(hid_t dataset, const char *attribute)
{
    hid_t id = H5Aopen(dataset, attribute, H5P_DEFAULT), type = H5Aget_type(id), space = H5Aget_space(id);
    char *stored = NULL;
    if (H5Tis_variable_str(type) > 0 && H5Sget_simple_extent_npoints(space) == 1) H5Aread(id, type, &stored);
    tl_hdf5_release(space);
    tl_hdf5_release(type);
    tl_hdf5_release(id);
    return stored;
}

static tl_status read_description(tl_reader *reader, tl_hdf5_file *file, const char *name, tl_error *error)
{
    const hid_t dataset = ((tl_hdf5_reader *)reader)->dataset;
    double voxel[3], centre[3] = {0, 0, 0}, slope = 1, offset = 0;
    tl_hdf5_number_attribute(file, name, TL_HDF5_CENTRE_ATTRIBUTE, 3, centre);
    if (tl_hdf5_number_attribute(file, name, TL_HDF5_VOXEL_ATTRIBUTE, 3, voxel))
        tl_reader_set_grid(reader, voxel, centre);
    tl_hdf5_number_attribute(file, name, TL_HDF5_SLOPE_ATTRIBUTE, 1, &slope);
    tl_hdf5_number_attribute(file, name, TL_HDF5_OFFSET_ATTRIBUTE, 1, &offset);
    tl_reader_set_scale(reader, slope, offset);
    char *recipe = read_text(dataset, TL_HDF5_RECIPE_ATTRIBUTE),
         *unit = read_text(dataset, TL_HDF5_UNIT_ATTRIBUTE);
    const tl_status status = tl_reader_set_texts(reader, recipe, unit, error);
    H5free_memory(recipe);
    H5free_memory(unit);
    TL_TRY(status);
    tl_affine placement;
    return tl_hdf5_number_attribute(file, name, TL_HDF5_PLACEMENT_ATTRIBUTE, 12, &placement)
               ? tl_reader_set_placement(reader, &placement, error)
               : TL_OK;
}

/* NXdata's field of this suffix for the dataset, or else the older one that serves the whole group. */
static double nexus_correction(tl_hdf5_file *file, const char *name, const char *suffix, double fallback)
{
    tl_hdf5_name own;
    snprintf(own.text, sizeof own.text, "%s_%s", name, suffix);
    return tl_hdf5_number(file, own.text, tl_hdf5_number(file, tl_hdf5_beside(name, suffix).text, fallback));
}

static void read_nexus_scale(tl_reader *reader, tl_hdf5_file *file, const char *name)
{
    const double factor = nexus_correction(file, name, "scaling_factor", 1);
    const double offset = nexus_correction(file, name, "offset", 0); /* which is added first */
    if (factor != 1 || offset != 0) tl_reader_set_scale(reader, factor, factor * offset);
}

tl_status tl_hdf5_open_dataset(tl_hdf5_scan *scan, const char *name, const char *format, tl_reader **reader)
{
    static const tl_reader_kind KIND = {read_dataset, tl_hdf5_close_reader, false};
    tl_hdf5_file *file = &scan->file;
    tl_error *error = scan->error;
    *reader = tl_reader_new(&KIND, sizeof(tl_hdf5_reader), scan->path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    tl_hdf5_reader *self = (tl_hdf5_reader *)*reader;
    self->input.descriptor = -1;
    self->dataset = tl_hdf5_open_stored(file, name);
    if (self->dataset < 0) return tl_hdf5_refuse_dataset(file, name, error);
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
    TL_TRY(read_description(*reader, file, name, error));
    if (tl_hdf5_lies_in(file, name, "NXdata")) read_nexus_scale(*reader, file, name);
    TL_TRY(tl_hdf5_check_storage(file, self->dataset, name, error));
    if (tl_hdf5_is_empty(self->dataset))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s was created, but no data were written to it", name);
    note_pieces(self);
    tl_hdf5_choose_kind(self);
    return TL_OK;
}
