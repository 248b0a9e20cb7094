/* Scans in HDF5 files: Data Exchange, and NXtomo with the looser NeXus that beamlines write. */
#include "io/formats/hdf5_file.h"
#include "io/path.h"

#include "core/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_PROJECTION = 0, KEY_FLAT = 1, KEY_DARK = 2 };

typedef struct link_name {
    char text[1024];
} link_name;

static link_name beside(const char *name, const char *sibling)
{
    link_name joined;
    snprintf(joined.text, sizeof joined.text, "%.*s%s", tl_folder_length(name), name, sibling);
    return joined;
}

/* The length of a dataset of one axis, or 0. */
static int64_t list_length(hid_t file, const char *name)
{
    int64_t shape[3];
    return tl_hdf5_shape(file, name, shape) == 1 && shape[2] <= TL_MAX_LENGTH ? shape[2] : 0;
}

/* `count` is the dataset's own. */
static tl_status load_numbers(hid_t file, const char *name, int64_t count, double **values, tl_error *error)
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

static tl_status load_angles(hid_t file, const char *name, tl_stored_scan *scan, tl_error *error)
{
    scan->angle_count = list_length(file, name);
    if (scan->angle_count < 1) return TL_OK;
    TL_TRY(load_numbers(file, name, scan->angle_count, &scan->degrees, error));
    tl_hdf5_text unit = tl_hdf5_text_attribute(file, name, "units");
    if (!*unit.text) unit = tl_hdf5_text_attribute(file, name, "unit");
    if (tl_starts_with(unit.text, "rad"))
        for (int64_t i = 0; i < scan->angle_count; i++) scan->degrees[i] = tl_degrees(scan->degrees[i]);
    else if (!tl_starts_with(unit.text, "deg"))
        tl_note(&scan->angle_notes, "the angles in %s are in degrees", name);
    return TL_OK;
}

static tl_status open_exchange_frames(hid_t file, const char *path, const char *name, tl_reader **reader,
                                      tl_error *error)
{
    TL_TRY(tl_hdf5_open_dataset(file, path, name, "HDF5 (Data Exchange)", reader, error));
    bool in_sinograms = tl_starts_with(tl_hdf5_text_attribute(file, name, "axes").text, "y:theta");
    return in_sinograms ? tl_reader_swap_axes(reader, 0, 1, error) : TL_OK;
}

static tl_status open_exchange(hid_t file, const char *path, tl_stored_scan *scan, tl_error *error)
{
    TL_TRY(open_exchange_frames(file, path, "/exchange/data", &scan->projections, error));
    const char *names[] = {"/exchange/data_white", "/exchange/data_dark"};
    tl_reader **readers[] = {&scan->flats, &scan->darks};
    for (int i = 0; i < 2; i++) {
        int64_t shape[3];
        bool has_no_frames = tl_hdf5_shape(file, names[i], shape) == 3 && shape[0] == 0;
        if (H5Lexists(file, names[i], H5P_DEFAULT) > 0 && !has_no_frames)
            TL_TRY(open_exchange_frames(file, path, names[i], readers[i], error));
    }
    return load_angles(file, "/exchange/theta", scan, error);
}

/* What the walks over a NeXus file's links have found. */
typedef struct nexus {
    link_name key, data, angles;
    link_name unreachable; /* data beside an image_key, but behind a broken link */
    int64_t frames, views;
    int angle_rank;
} nexus;

static link_name absolute(const char *name)
{
    link_name rooted;
    snprintf(rooted.text, sizeof rooted.text, "/%s", name);
    return rooted;
}

/* A detector is any group with a stack of frames and an image_key for them, wherever it lies. */
static herr_t find_detector(hid_t file, const char *name, const H5L_info_t *info, void *user)
{
    (void)info;
    nexus *found = user;
    if (strcmp(tl_base_name(name), "image_key") != 0) return 0;
    link_name key = absolute(name), data = beside(key.text, "data");
    int64_t shape[3];
    int axes = tl_hdf5_shape(file, data.text, shape);
    if (axes < 0 && H5Lexists(file, data.text, H5P_DEFAULT) > 0) found->unreachable = data;
    if (axes != 3) return 0;
    /* The ESRF marks alignment frames only in this second key. */
    link_name control = beside(key.text, "image_key_control");
    found->key = list_length(file, control.text) == shape[0] ? control : key;
    found->data = data;
    found->frames = shape[0];
    return 1;
}

static int shared_groups(const char *a, const char *b)
{
    int groups = 0;
    for (; *a && *a == *b; a++, b++) groups += *a == '/';
    return groups;
}

/* NXtomo's own name wins over a motor's, and then the list that is nearest to the detector. */
static herr_t find_angles(hid_t file, const char *name, const H5L_info_t *info, void *user)
{
    (void)info;
    nexus *found = user;
    const char *leaf = tl_base_name(name);
    bool standard = strcmp(leaf, "rotation_angle") == 0;
    if (!standard && !strcasestr(leaf, "theta") && !strcasestr(leaf, "angle") && !strcasestr(leaf, "rot"))
        return 0;
    link_name angles = absolute(name);
    int rank = (standard ? (int)sizeof angles : 0) + shared_groups(angles.text, found->data.text);
    int64_t length = list_length(file, name);
    if (rank > found->angle_rank && (length == found->frames || length == found->views)) {
        found->angles = angles;
        found->angle_rank = rank;
    }
    return 0;
}

static tl_status load_nexus_angles(hid_t file, nexus *found, const double *keys, tl_stored_scan *scan,
                                   tl_error *error)
{
    found->views = scan->projections->info.shape[0];
    H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, find_angles, found);
    if (!found->angle_rank) return TL_OK;
    if (strcmp(tl_base_name(found->angles.text), "rotation_angle") != 0)
        tl_note(&scan->angle_notes, "the rotation is %s, as the file has no rotation_angle",
                found->angles.text);
    TL_TRY(load_angles(file, found->angles.text, scan, error));
    if (scan->angle_count != found->frames) return TL_OK;
    scan->angle_count = 0;
    for (int64_t frame = 0; frame < found->frames; frame++)
        if (keys[frame] == KEY_PROJECTION) scan->degrees[scan->angle_count++] = scan->degrees[frame];
    return TL_OK;
}

/* In millimetres; or 0 unless the file has both a size and its unit. */
static double pixel_size(hid_t file, const char *name)
{
    int64_t shape[3];
    double *size = NULL, millimetres = 0;
    if (tl_hdf5_shape(file, name, shape) <= 1 && shape[2] == 1 &&
        load_numbers(file, name, 1, &size, NULL) == TL_OK)
        millimetres = *size * tl_unit_in_millimetres(tl_hdf5_text_attribute(file, name, "units").text);
    free(size);
    return isfinite(millimetres) && millimetres > 0 ? millimetres : 0;
}

static tl_status split_frames(hid_t file, const char *path, nexus *found, const double *keys,
                              tl_stored_scan *scan, tl_error *error)
{
    tl_reader **readers[] = {
        [KEY_PROJECTION] = &scan->projections, [KEY_FLAT] = &scan->flats, [KEY_DARK] = &scan->darks};
    for (int key = 0; key < 3; key++) {
        TL_TRY(tl_hdf5_open_dataset(file, path, found->data.text, "HDF5 (NeXus)", readers[key], error));
        TL_TRY(tl_reader_select(readers[key], keys, key, error));
    }
    return scan->projections ? load_nexus_angles(file, found, keys, scan, error) : TL_OK;
}

static tl_status open_nexus(hid_t file, const char *path, nexus *found, tl_stored_scan *scan, tl_error *error)
{
    int64_t key_count = list_length(file, found->key.text);
    if (key_count != found->frames)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %" PRId64 " entries, but %s has %" PRId64 " frames",
                       found->key.text, key_count, found->data.text, found->frames);
    double width = pixel_size(file, beside(found->data.text, "x_pixel_size").text);
    double height = pixel_size(file, beside(found->data.text, "y_pixel_size").text);
    scan->pixel[0] = width > 0 ? width : height;
    scan->pixel[1] = height > 0 ? height : width;
    double *keys = NULL;
    tl_status status = load_numbers(file, found->key.text, key_count, &keys, error);
    if (status == TL_OK) status = split_frames(file, path, found, keys, scan, error);
    free(keys);
    return status;
}

static tl_status open_contents(hid_t file, const char *path, tl_stored_scan *scan, tl_error *error)
{
    scan->is_scan = true;
    if (H5Lexists(file, "/exchange/data", H5P_DEFAULT) > 0) return open_exchange(file, path, scan, error);
    nexus found = {0};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, find_detector, &found) > 0)
        return open_nexus(file, path, &found, scan, error);
    if (*found.unreachable.text)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is a link to a file that is missing or damaged",
                       found.unreachable.text);
    scan->is_scan = false;
    return tl_hdf5_open_only_dataset(file, path, &scan->projections, error);
}

static tl_status open_scan(const char *path, tl_stored_scan *scan, tl_error *error)
{
    hid_t file = H5I_INVALID_HID;
    TL_TRY(tl_hdf5_open_file(path, &file, error));
    tl_status status = open_contents(file, path, scan, error);
    tl_hdf5_release(file);
    return status;
}

tl_status tl_hdf5_open_scan(const char *path, tl_stored_scan *scan, tl_error *error)
{
    tl_status status = TL_OK;
    TL_QUIETLY(status = open_scan(path, scan, error));
    return status;
}
