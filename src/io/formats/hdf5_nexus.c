/* NXtomo, and the looser NeXus that beamlines write. */
#include "io/formats/hdf5_scan.h"
#include "io/path.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { KEY_PROJECTION = 0, KEY_FLAT = 1, KEY_DARK = 2 };

/* What the walks over the links have found. */
typedef struct nexus {
    hid_t file;
    const char *root;
    tl_hdf5_name data, angles;
    tl_hdf5_name rival;       /* data in another entry */
    tl_hdf5_name unreachable; /* data beside an image_key, but behind a broken link */
    int64_t frames, views;
    double data_rank;
    int angle_rank;
} nexus;

static int shared_groups(const char *a, const char *b)
{
    int groups = 0;
    for (; *a && *a == *b; a++, b++) groups += *a == '/';
    return groups;
}

/* The length of the first group's name, as in "/entry". */
static int entry_length(const char *name) { return 1 + (int)strcspn(name + 1, "/"); }

/* A detector is any group with a stack of frames and an image_key for them. Counters and sums may have one
 * too, so the largest frames win. NXdata links to the same frames, but only the instrument's group describes
 * them. */
static herr_t find_detector(hid_t group, const char *name, const H5L_info_t *info, void *user)
{
    (void)group;
    (void)info;
    nexus *found = user;
    if (strcmp(tl_base_name(name), "image_key") != 0) return 0;
    const tl_hdf5_name data = tl_hdf5_beside(tl_hdf5_beside(found->root, name).text, "data");
    int64_t shape[3];
    int axes = tl_hdf5_shape(found->file, data.text, shape);
    if (axes < 0 && H5Lexists(found->file, data.text, H5P_DEFAULT) > 0) found->unreachable = data;
    if (axes != 3) return 0;
    if (*found->data.text && shared_groups(data.text, found->data.text) < 2 &&
        !tl_hdf5_is_same_dataset(found->file, data.text, found->data.text)) {
        found->rival = data;
        return 1;
    }
    const bool is_described =
        strstr(data.text, "/instrument/") || tl_hdf5_lies_in(found->file, data.text, "NXdetector");
    const double rank = 2 * (double)shape[1] * (double)shape[2] + is_described + 1;
    if (rank <= found->data_rank) return 0;
    found->data = data;
    found->data_rank = rank;
    found->frames = shape[0];
    return 0;
}

/* NXtomo's own name wins over a motor's, and then the list that is nearest to the detector. */
static herr_t find_angles(hid_t group, const char *name, const H5L_info_t *info, void *user)
{
    (void)group;
    (void)info;
    nexus *found = user;
    const char *leaf = tl_base_name(name);
    bool standard = strcmp(leaf, "rotation_angle") == 0;
    if (!standard && !strcasestr(leaf, "theta") && !strcasestr(leaf, "angle") && !strcasestr(leaf, "rot"))
        return 0;
    const tl_hdf5_name angles = tl_hdf5_beside(found->root, name);
    int rank = (standard ? (int)sizeof angles : 0) + shared_groups(angles.text, found->data.text);
    int64_t length = tl_hdf5_list_length(found->file, angles.text);
    if (rank > found->angle_rank && (length == found->frames || length == found->views)) {
        found->angles = angles;
        found->angle_rank = rank;
    }
    return 0;
}

static tl_status load_angles(nexus *found, const double *keys, tl_stored_scan *scan, tl_error *error)
{
    found->views = scan->projections->info.shape[0];
    H5Lvisit_by_name(found->file, found->root, H5_INDEX_NAME, H5_ITER_INC, find_angles, found, H5P_DEFAULT);
    if (!found->angle_rank) return TL_OK;
    if (strcmp(tl_base_name(found->angles.text), "rotation_angle") != 0)
        tl_note(&scan->angle_notes, "the rotation is %s, as the file has no rotation_angle",
                found->angles.text);
    TL_TRY(tl_hdf5_load_angles(found->file, found->angles.text, scan, error));
    if (scan->angle_count != found->frames) return TL_OK;
    scan->angle_count = 0;
    for (int64_t frame = 0; frame < found->frames; frame++)
        if (keys[frame] == KEY_PROJECTION) scan->degrees[scan->angle_count++] = scan->degrees[frame];
    return TL_OK;
}

/* In the entry's NXsample, where the detector lies in the entry's instrument. */
static tl_hdf5_name in_sample(const nexus *found, const char *field)
{
    tl_hdf5_name name = found->data;
    char *instrument = strstr(name.text, "/instrument/");
    if (instrument) instrument[1] = 0;
    return tl_hdf5_beside(tl_hdf5_beside(name.text, "sample/").text, field);
}

/* In millimetres; or 0 unless the file has both a size and its unit. */
static double pixel_size(hid_t file, const char *name)
{
    const double size = tl_hdf5_number(file, name, 0) * tl_unit_in_millimetres(tl_hdf5_unit(file, name).text);
    return isfinite(size) && size > 0 ? size : 0;
}

static void read_pixel(hid_t file, const char *sibling, double pixel[2])
{
    const double width = pixel_size(file, tl_hdf5_beside(sibling, "x_pixel_size").text);
    const double height = pixel_size(file, tl_hdf5_beside(sibling, "y_pixel_size").text);
    pixel[0] = width > 0 ? width : height;
    pixel[1] = height > 0 ? height : width;
}

/* These are the ESRF's fields. Which axis of the frames a turn reverses depends on the file's version. */
static void note_flips(const nexus *found, tl_stored_scan *scan)
{
    static const char *const FIELDS[] = {"x_flipped", "y_flipped", "transformations/rx", "transformations/ry",
                                         "transformations/rz"};
    for (size_t i = 0; i < TL_COUNT_OF(FIELDS); i++) {
        const tl_hdf5_name name = tl_hdf5_beside(found->data.text, FIELDS[i]);
        if (tl_hdf5_number(found->file, name.text, 0) != 0)
            tl_note(&scan->notes,
                    "the frames are as stored, though %s says that the detector is flipped or turned",
                    name.text);
    }
}

/* Stages jitter, so a movement counts from half a pixel, or from any if the two cannot be compared. */
static tl_status note_movement(const nexus *found, const char *field, const double *keys,
                               tl_stored_scan *scan, tl_error *error)
{
    const tl_hdf5_name name = in_sample(found, field);
    if (tl_hdf5_list_length(found->file, name.text) != found->frames) return TL_OK;
    double *positions = NULL, lowest = INFINITY, highest = -INFINITY;
    tl_status status = tl_hdf5_load_numbers(found->file, name.text, found->frames, &positions, error);
    for (int64_t frame = 0; status == TL_OK && frame < found->frames; frame++) {
        if (keys[frame] != KEY_PROJECTION) continue;
        lowest = fmin(lowest, positions[frame]);
        highest = fmax(highest, positions[frame]);
    }
    free(positions);
    const double unit = tl_unit_in_millimetres(tl_hdf5_unit(found->file, name.text).text);
    const double pixel = scan->sample_pixel[0] > 0 ? scan->sample_pixel[0] : scan->pixel[0];
    if (highest - lowest > (unit > 0 ? pixel / unit / 2 : 0))
        tl_note(&scan->notes, "the sample only turns, though %s changes between the projections", name.text);
    return status == TL_ERROR_MEMORY ? status : TL_OK;
}

static tl_status split_frames(nexus *found, const char *path, const double *keys, tl_stored_scan *scan,
                              tl_error *error)
{
    static const char *const STAGES[] = {"x_translation", "y_translation", "z_translation"};
    tl_reader **readers[] = {
        [KEY_PROJECTION] = &scan->projections, [KEY_FLAT] = &scan->flats, [KEY_DARK] = &scan->darks};
    for (int key = 0; key < 3; key++) {
        TL_TRY(
            tl_hdf5_open_dataset(found->file, path, found->data.text, "HDF5 (NeXus)", readers[key], error));
        TL_TRY(tl_reader_select(readers[key], keys, key, error));
    }
    for (size_t i = 0; i < TL_COUNT_OF(STAGES); i++)
        TL_TRY(note_movement(found, STAGES[i], keys, scan, error));
    return scan->projections ? load_angles(found, keys, scan, error) : TL_OK;
}

static tl_status open_detector(nexus *found, const char *path, tl_stored_scan *scan, tl_error *error)
{
    /* The ESRF marks alignment frames only in this second key. */
    tl_hdf5_name key = tl_hdf5_beside(found->data.text, "image_key_control");
    if (tl_hdf5_list_length(found->file, key.text) != found->frames)
        key = tl_hdf5_beside(key.text, "image_key");
    const int64_t key_count = tl_hdf5_list_length(found->file, key.text);
    if (key_count != found->frames)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %" PRId64 " entries, but %s has %" PRId64 " frames",
                       key.text, key_count, found->data.text, found->frames);
    read_pixel(found->file, found->data.text, scan->pixel);
    read_pixel(found->file, in_sample(found, "").text, scan->sample_pixel);
    note_flips(found, scan);
    double *keys = NULL;
    tl_status status = tl_hdf5_load_numbers(found->file, key.text, key_count, &keys, error);
    if (status == TL_OK) status = split_frames(found, path, keys, scan, error);
    free(keys);
    return status;
}

tl_status tl_hdf5_open_nexus(hid_t file, const char *path, const char *root, tl_stored_scan *scan,
                             tl_error *error)
{
    nexus found = {.file = file, .root = root};
    H5Lvisit_by_name(file, root, H5_INDEX_NAME, H5_ITER_INC, find_detector, &found, H5P_DEFAULT);
    const char *data = found.data.text, *rival = found.rival.text;
    if (*rival)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it holds several scans, such as %.*s and %.*s; choose one as %s:%.*s",
                       entry_length(data), data, entry_length(rival), rival, tl_base_name(path),
                       entry_length(data), data);
    scan->is_scan = *data != 0;
    if (scan->is_scan) return open_detector(&found, path, scan, error);
    if (!*found.unreachable.text) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s is a link to a file that is missing or damaged",
                   found.unreachable.text);
}
