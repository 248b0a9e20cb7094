/* ITK's transforms in HDF5: a numbered group for each. */
#include "io/formats/hdf5/fields.h"
#include "io/transform/itk.h"

/* Older releases of ITK spelt these "Tranform". A list that is absent or empty has no numbers. */
static tl_status read_list(tl_hdf5_file *source, const char *group, const char *ending,
                           tl_itk_numbers *numbers, tl_error *error)
{
    tl_hdf5_name name;
    int64_t shape[3];
    snprintf(name.text, sizeof name.text, "%s/Transform%s", group, ending);
    if (!tl_hdf5_has(source, name.text))
        snprintf(name.text, sizeof name.text, "%s/Tranform%s", group, ending);
    if (!tl_hdf5_has(source, name.text) || (tl_hdf5_shape(source, name.text, shape) == 1 && shape[2] == 0))
        return TL_OK;
    return tl_hdf5_load_list(source, name.text, TL_ITK_MOST_NUMBERS, &numbers->values, &numbers->count,
                             error);
}

static tl_status read_entries(tl_hdf5_file *source, tl_itk_file *file, tl_error *error)
{
    for (int index = 0;; index++) {
        char group[32];
        snprintf(group, sizeof group, "/TransformGroup/%d", index);
        if (!tl_hdf5_has(source, group))
            return index ? TL_OK
                         : TL_FAIL(error, TL_ERROR_INPUT, "it has no %s, as ITK's transforms do", group);
        const tl_hdf5_name type = tl_hdf5_string(source, tl_hdf5_inside(group, "TransformType").text);
        if (!*type.text) return TL_FAIL(error, TL_ERROR_INPUT, "%s has no TransformType", group);
        snprintf(file->name, sizeof file->name, "%.*s", TL_ITK_NAME_BYTES - 1, type.text);
        TL_TRY(read_list(source, group, "FixedParameters", &file->fixed, error));
        TL_TRY(read_list(source, group, "Parameters", &file->parameters, error));
        TL_TRY(tl_itk_append(file, error));
    }
}

static tl_status load(const char *path, tl_itk_file *file, tl_error *error)
{
    tl_inputs inputs = {0};
    tl_hdf5_file source;
    tl_status status = tl_hdf5_open_file(path, &inputs, &source, error);
    if (status == TL_OK) status = read_entries(&source, file, error);
    status = tl_hdf5_close_file(&source, status, error);
    tl_clear_inputs(&inputs);
    return status;
}

tl_status tl_load_itk_hdf5(const char *path, tl_itk_file *file, tl_error *error)
{
    tl_status status = TL_OK;
    TL_QUIETLY(status = load(path, file, error));
    return status;
}
