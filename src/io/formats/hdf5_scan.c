/* What an HDF5 file holds: a scan in Data Exchange or NeXus, or else a plain dataset. */
#include "io/formats/hdf5_scan.h"

#include "core/memory.h"
#include "io/path.h"

#include <stdio.h>
#include <stdlib.h>

int64_t tl_hdf5_list_length(hid_t file, const char *name)
{
    int64_t shape[3];
    return tl_hdf5_shape(file, name, shape) == 1 && shape[2] <= TL_MAX_LENGTH ? shape[2] : 0;
}

tl_status tl_hdf5_load_numbers(hid_t file, const char *name, int64_t count, double **values, tl_error *error)
{
    *values = tl_allocate(count, sizeof **values, error);
    if (!*values) return TL_ERROR_MEMORY;
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    tl_status status = TL_OK;
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, *values) < 0)
        status =
            TL_FAIL(error, TL_ERROR_INPUT, "%s cannot be read as numbers (%s)", name, tl_hdf5_cause().text);
    tl_hdf5_release(dataset);
    return status;
}

tl_hdf5_text tl_hdf5_unit(hid_t file, const char *name)
{
    const tl_hdf5_text unit = tl_hdf5_text_attribute(file, name, "units");
    return *unit.text ? unit : tl_hdf5_text_attribute(file, name, "unit");
}

tl_status tl_hdf5_load_angles(hid_t file, const char *name, tl_stored_scan *scan, tl_error *error)
{
    scan->angle_count = tl_hdf5_list_length(file, name);
    if (scan->angle_count < 1) return TL_OK;
    TL_TRY(tl_hdf5_load_numbers(file, name, scan->angle_count, &scan->degrees, error));
    const tl_hdf5_text unit = tl_hdf5_unit(file, name);
    const bool in_thousandths = tl_starts_with(unit.text, "mrad") || tl_starts_with(unit.text, "millirad");
    if (in_thousandths || tl_starts_with(unit.text, "rad"))
        for (int64_t i = 0; i < scan->angle_count; i++)
            scan->degrees[i] = tl_degrees(scan->degrees[i]) / (in_thousandths ? 1000 : 1);
    else if (!tl_starts_with(unit.text, "deg"))
        tl_note(&scan->angle_notes, "the angles in %s are in degrees", name);
    return TL_OK;
}

/* The attribute names the axes from the slowest, as in "theta:y:x". */
static tl_status open_exchange_frames(hid_t file, const char *path, const char *name, tl_reader **reader,
                                      tl_error *error)
{
    TL_TRY(tl_hdf5_open_dataset(file, path, name, "HDF5 (Data Exchange)", reader, error));
    tl_hdf5_text axes = tl_hdf5_text_attribute(file, name, "axes");
    int x = -1, y = -1, count = 0;
    char *rest = NULL;
    for (char *axis = strtok_r(axes.text, ":, ", &rest); axis; axis = strtok_r(NULL, ":, ", &rest), count++) {
        if (tl_same_word(axis, "x")) x = count;
        if (tl_same_word(axis, "y")) y = count;
    }
    if (count != 3 || (*reader)->info.axes != 3 || x < 0 || y < 0) return TL_OK;
    if (x != 2) TL_TRY(tl_reader_swap_axes(reader, x, 2, error));
    return (y == 2 ? x : y) == 0 ? tl_reader_swap_axes(reader, 0, 1, error) : TL_OK;
}

/* `group` ends in a slash. */
static tl_status open_exchange(hid_t file, const char *path, const char *group, tl_stored_scan *scan,
                               tl_error *error)
{
    scan->is_scan = true;
    TL_TRY(open_exchange_frames(file, path, tl_hdf5_beside(group, "data").text, &scan->projections, error));
    const tl_hdf5_name names[] = {tl_hdf5_beside(group, "data_white"), tl_hdf5_beside(group, "data_dark")};
    tl_reader **readers[] = {&scan->flats, &scan->darks};
    for (int i = 0; i < 2; i++) {
        int64_t shape[3];
        bool has_no_frames = tl_hdf5_shape(file, names[i].text, shape) == 3 && shape[0] == 0;
        if (H5Lexists(file, names[i].text, H5P_DEFAULT) > 0 && !has_no_frames)
            TL_TRY(open_exchange_frames(file, path, names[i].text, readers[i], error));
    }
    return tl_hdf5_load_angles(file, tl_hdf5_beside(group, "theta").text, scan, error);
}

static tl_status open_whole_file(hid_t file, const char *path, tl_stored_scan *scan, tl_error *error)
{
    if (H5Lexists(file, "/exchange/data", H5P_DEFAULT) > 0)
        return open_exchange(file, path, "/exchange/", scan, error);
    TL_TRY(tl_hdf5_open_nexus(file, path, "/", scan, error));
    return scan->is_scan ? TL_OK : tl_hdf5_open_only_dataset(file, path, &scan->projections, error);
}

/* `name` is a dataset, or the group of one scan. */
static tl_status open_part(hid_t file, const char *path, const char *name, tl_stored_scan *scan,
                           tl_error *error)
{
    hid_t group = H5Gopen2(file, name, H5P_DEFAULT);
    tl_hdf5_release(group);
    if (group < 0) return tl_hdf5_open_dataset(file, path, name, "HDF5", &scan->projections, error);
    tl_hdf5_name root;
    snprintf(root.text, sizeof root.text, "%s%s%s", *name == '/' ? "" : "/", name,
             *tl_base_name(name) ? "/" : "");
    if (tl_starts_with(root.text, "/exchange")) return open_exchange(file, path, root.text, scan, error);
    TL_TRY(tl_hdf5_open_nexus(file, path, root.text, scan, error));
    if (scan->is_scan) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s is a group that holds no scan, so name a dataset in it", name);
}

static tl_status open_scan(const char *path, tl_stored_scan *scan, tl_error *error)
{
    const char *colon = tl_find_dataset_colon(path);
    char *file_path = tl_new_text(error, "%.*s", (int)(colon ? colon - path : (ptrdiff_t)strlen(path)), path);
    hid_t file = H5I_INVALID_HID;
    tl_status status = file_path ? tl_hdf5_open_file(file_path, &file, error) : TL_ERROR_MEMORY;
    if (status == TL_OK)
        status =
            colon ? open_part(file, path, colon + 1, scan, error) : open_whole_file(file, path, scan, error);
    tl_hdf5_release(file);
    free(file_path);
    return status;
}

tl_status tl_hdf5_open_scan(const char *path, tl_stored_scan *scan, tl_error *error)
{
    tl_status status = TL_OK;
    TL_QUIETLY(status = open_scan(path, scan, error));
    return status;
}

tl_status tl_hdf5_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    (void)options;
    tl_stored_scan scan = {0};
    tl_status status = tl_hdf5_open_scan(path, &scan, error);
    *reader = scan.projections;
    scan.projections = NULL;
    tl_stored_scan_free(&scan);
    if (status == TL_OK && !*reader)
        return TL_FAIL(error, TL_ERROR_INPUT, "its image_key marks no frame as a projection");
    return status;
}
