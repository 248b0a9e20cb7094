#include "io/formats/hdf5/fields.h"

#include "core/memory.h"
#include "io/formats/hdf5/storage.h"

#include <stdio.h>

int tl_hdf5_shape(tl_hdf5_file *file, const char *name, int64_t shape[3])
{
    hid_t dataset = tl_hdf5_open_object(file, name), space = H5Dget_space(dataset);
    hsize_t lengths[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(space, lengths, NULL);
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = axis + axes < 3 ? 1 : (int64_t)lengths[axis + axes - 3];
    tl_hdf5_release(space);
    tl_hdf5_release(dataset);
    return axes;
}

int64_t tl_hdf5_list_length(tl_hdf5_file *file, const char *name)
{
    int64_t shape[3];
    return tl_hdf5_shape(file, name, shape) == 1 && shape[2] <= TL_MAX_LENGTH ? shape[2] : 0;
}

static hssize_t count_of(hid_t space)
{
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    tl_hdf5_release(space);
    return count;
}

static tl_status read_numbers(tl_hdf5_file *file, hid_t dataset, const char *name, double *values,
                              tl_error *error)
{
    TL_TRY(tl_hdf5_check_storage(file, dataset, name, error));
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot be read as numbers (%s)", name, tl_hdf5_cause().text);
}

tl_status tl_hdf5_load_numbers(tl_hdf5_file *file, const char *name, double **values, int64_t *count,
                               tl_error *error)
{
    return tl_hdf5_load_list(file, name, TL_MAX_LENGTH, values, count, error);
}

tl_status tl_hdf5_load_list(tl_hdf5_file *file, const char *name, int64_t most, double **values,
                            int64_t *count, tl_error *error)
{
    int64_t shape[3];
    *values = NULL;
    *count = 0;
    if (tl_hdf5_shape(file, name, shape) < 0) return tl_hdf5_refuse_dataset(file, name, error);
    const hid_t dataset = tl_hdf5_open_stored(file, name);
    tl_status status = TL_ERROR_MEMORY;
    if (shape[2] < 1 || shape[2] > most || count_of(H5Dget_space(dataset)) != shape[2])
        status =
            TL_FAIL(error, TL_ERROR_INPUT, "%s is not a list of 1 to %lld numbers", name, (long long)most);
    else if ((*values = tl_allocate(shape[2], sizeof **values, error)))
        status = read_numbers(file, dataset, name, *values, error);
    if (status == TL_OK) *count = shape[2];
    tl_hdf5_release(dataset);
    return status;
}

double tl_hdf5_number(tl_hdf5_file *file, const char *name, double fallback)
{
    const hid_t dataset = tl_hdf5_open_stored(file, name);
    double value = 0;
    const tl_status status = count_of(H5Dget_space(dataset)) == 1
                                 ? read_numbers(file, dataset, name, &value, NULL)
                                 : TL_ERROR_INPUT;
    file->lacks_memory |= status == TL_ERROR_MEMORY;
    tl_hdf5_release(dataset);
    return status == TL_OK ? value : fallback;
}

/* Of an attribute or a dataset, which this releases. */
static tl_hdf5_name take_string(hid_t id)
{
    tl_hdf5_name value = {""};
    const bool is_attribute = H5Iget_type(id) == H5I_ATTR;
    const hid_t type = is_attribute ? H5Aget_type(id) : H5Dget_type(id);
    const bool is_variable = H5Tis_variable_str(type) > 0;
    if (H5Tget_class(type) == H5T_STRING && (is_variable || H5Tget_size(type) < sizeof value.text) &&
        count_of(is_attribute ? H5Aget_space(id) : H5Dget_space(id)) == 1) {
        char *variable = NULL;
        void *into = is_variable ? (void *)&variable : value.text;
        if (is_attribute)
            H5Aread(id, type, into);
        else
            H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, into);
        if (variable) snprintf(value.text, sizeof value.text, "%s", variable);
        H5free_memory(variable);
    }
    /* Fortran pads its strings with spaces. */
    for (size_t end = strlen(value.text); end > 0 && value.text[end - 1] == ' '; end--)
        value.text[end - 1] = 0;
    tl_hdf5_release(type);
    tl_hdf5_release(id);
    return value;
}

tl_hdf5_name tl_hdf5_string(tl_hdf5_file *file, const char *name)
{
    const hid_t dataset = tl_hdf5_open_stored(file, name);
    const tl_status status = dataset < 0 ? TL_ERROR_INPUT : tl_hdf5_check_storage(file, dataset, name, NULL);
    file->lacks_memory |= status == TL_ERROR_MEMORY;
    if (status == TL_OK) return take_string(dataset);
    tl_hdf5_release(dataset);
    return (tl_hdf5_name){""};
}

/* The object is opened first: behind a link to another file, H5Aopen_by_name of HDF5 1.10 looks for a string
 * in the heap of the wrong file. */
tl_hdf5_name tl_hdf5_text_attribute(tl_hdf5_file *file, const char *name, const char *attribute)
{
    const hid_t object = tl_hdf5_open_object(file, name);
    const tl_hdf5_name value = take_string(H5Aopen(object, attribute, H5P_DEFAULT));
    tl_hdf5_release(object);
    return value;
}

bool tl_hdf5_number_attribute(tl_hdf5_file *file, const char *name, const char *attribute, int count,
                              void *values)
{
    const hid_t object = tl_hdf5_open_object(file, name), id = H5Aopen(object, attribute, H5P_DEFAULT);
    const bool found = count_of(H5Aget_space(id)) == count && H5Aread(id, H5T_NATIVE_DOUBLE, values) >= 0;
    tl_hdf5_release(id);
    tl_hdf5_release(object);
    return found;
}

tl_hdf5_name tl_hdf5_unit(tl_hdf5_file *file, const char *name)
{
    const tl_hdf5_name unit = tl_hdf5_text_attribute(file, name, "units");
    return *unit.text ? unit : tl_hdf5_text_attribute(file, name, "unit");
}

double tl_hdf5_angle_unit(tl_hdf5_file *file, const char *name)
{
    const tl_hdf5_name unit = tl_hdf5_unit(file, name);
    if (tl_starts_with(unit.text, "mrad") || tl_starts_with(unit.text, "millirad")) return tl_degrees(1e-3);
    if (tl_starts_with(unit.text, "rad")) return tl_degrees(1);
    return tl_starts_with(unit.text, "deg") || tl_same_word(unit.text, "\u00B0");
}

bool tl_hdf5_lies_in(tl_hdf5_file *file, const char *name, const char *nexus_class)
{
    return tl_same_word(tl_hdf5_text_attribute(file, tl_hdf5_beside(name, ".").text, "NX_class").text,
                        nexus_class);
}
