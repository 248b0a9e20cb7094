/* NXtomo, and the looser NeXus that beamlines write. */
#include "core/memory.h"
#include "io/formats/hdf5/scan.h"
#include "io/path.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { KEY_PROJECTION = 0, KEY_FLAT = 1, KEY_DARK = 2 };

/* What the walks over the links have found. */
typedef struct nexus {
    tl_hdf5_scan *scan;
    tl_hdf5_file *file;
    const char *root;
    tl_hdf5_name data, angles;
    tl_hdf5_name rival;              /* data in another entry */
    tl_hdf5_name unreachable;        /* data beside an image_key, which do not open */
    tl_hdf5_name unreachable_angles; /* likewise */
    tl_hdf5_name lost_entry;         /* a link at the top that leads nowhere */
    bool is_too_new;                 /* which is why the unreachable data do not open */
    int64_t frames, views;
    double *keys;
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
static bool find_detector(void *user, const char *name, bool is_own)
{
    nexus *found = user;
    if (!is_own && tl_base_name(name) == name + 1 && tl_hdf5_is_unreachable(found->file, name))
        found->lost_entry = tl_hdf5_beside("", name);
    if (strcmp(tl_base_name(name), "image_key") != 0) return false;
    const tl_hdf5_name data = tl_hdf5_beside(name, "data");
    int64_t shape[3];
    int axes = tl_hdf5_shape(found->file, data.text, shape);
    if (axes < 0 && tl_hdf5_has(found->file, data.text)) {
        found->unreachable = data;
        found->is_too_new = tl_hdf5_is_too_new(found->file, data.text);
    }
    if (axes != 3) return found->is_too_new;
    if (*found->data.text && shared_groups(data.text, found->data.text) < 2 &&
        !tl_hdf5_is_same_dataset(found->file, data.text, found->data.text)) {
        found->rival = data;
        return true;
    }
    const bool is_described =
        strstr(data.text, "/instrument/") || tl_hdf5_lies_in(found->file, data.text, "NXdetector");
    const double rank = 2 * (double)shape[1] * (double)shape[2] + is_described + 1;
    if (rank <= found->data_rank) return false;
    found->data = data;
    found->data_rank = rank;
    found->frames = shape[0];
    return false;
}

/* In the entry's NXsample, where the detector lies in the entry's instrument. */
static tl_hdf5_name in_sample(const nexus *found, const char *field)
{
    tl_hdf5_name name = found->data;
    char *instrument = strstr(name.text, "/instrument/");
    if (instrument) instrument[1] = 0;
    return tl_hdf5_beside(tl_hdf5_beside(name.text, "sample/").text, field);
}

static bool is_standard(const char *angles) { return strcmp(tl_base_name(angles), "rotation_angle") == 0; }

/* By how much the list changes between the projections; or 0 if it cannot be read. */
static double spread_of(const nexus *found, const char *name)
{
    double *values = NULL, lowest = INFINITY, highest = -INFINITY;
    int64_t count = 0;
    found->file->lacks_memory |=
        tl_hdf5_load_numbers(found->file, name, &values, &count, NULL) == TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        if (count == found->frames && found->keys[i] != KEY_PROJECTION) continue;
        lowest = fmin(lowest, values[i]);
        highest = fmax(highest, values[i]);
    }
    free(values);
    return fmax(0, highest - lowest);
}

/* NXtomo's own name wins over a motor's, then a motor that moves, and then the nearest to the detector. */
static bool find_angles(void *user, const char *name, bool is_own)
{
    (void)is_own;
    enum { MOVING = sizeof(tl_hdf5_name), STANDARD = 2 * MOVING };
    nexus *found = user;
    const char *leaf = tl_base_name(name);
    if (!strcasestr(leaf, "theta") && !strcasestr(leaf, "angle") && !strcasestr(leaf, "rot")) return false;
    if (!is_standard(found->unreachable_angles.text) && tl_hdf5_is_unreachable(found->file, name))
        found->unreachable_angles = tl_hdf5_beside("", name);
    const int64_t length = tl_hdf5_list_length(found->file, name);
    if (length != found->frames && length != found->views) return false;
    const int rank = shared_groups(name, found->data.text) + (is_standard(name)            ? STANDARD
                                                              : spread_of(found, name) > 0 ? MOVING
                                                                                           : 0);
    if (rank > found->angle_rank) {
        found->angles = tl_hdf5_beside("", name);
        found->angle_rank = rank;
    }
    return false;
}

/* Keeps the entries of the frames with this key. */
static int64_t select_entries(const nexus *found, int key, const double *entries, double *kept)
{
    int64_t count = 0;
    for (int64_t frame = 0; frame < found->frames; frame++)
        if (found->keys[frame] == key) kept[count++] = entries[frame];
    return count;
}

static tl_status load_angles(nexus *found)
{
    tl_stored_scan *stored = found->scan->stored;
    found->views = stored->projections->info.shape[0];
    TL_TRY(tl_hdf5_walk(found->file, found->root, find_angles, found, found->scan->error));
    if (!is_standard(found->angles.text)) {
        const tl_hdf5_name stated =
            tl_hdf5_find_rotation(found->file, in_sample(found, "").text, found->frames, found->views);
        if (*stated.text)
            found->angles = stated;
        else if (!found->angle_rank || is_standard(found->unreachable_angles.text))
            found->angles = found->unreachable_angles;
        else
            tl_note(&stored->angle_notes, "the rotation is %s, as the file has no rotation_angle",
                    found->angles.text);
    }
    /* One of the wrong length is refused with the numbers of both. */
    if (!*found->angles.text) found->angles = in_sample(found, "rotation_angle");
    TL_TRY(tl_hdf5_load_angles(found->scan, found->angles.text));
    tl_hdf5_apply_sense(found->scan, found->data.text, found->angles.text);
    if (stored->angle_count == found->frames)
        stored->angle_count = select_entries(found, KEY_PROJECTION, stored->degrees, stored->degrees);
    return TL_OK;
}

/* In millimetres; or 0 unless the file has both a size and its unit. */
static double pixel_size(const nexus *found, const char *name)
{
    if (tl_hdf5_is_unreachable(found->file, name))
        tl_hdf5_refuse_dataset(found->file, name, &found->scan->stored->unknown_pixel);
    const double size =
        tl_hdf5_number(found->file, name, 0) * tl_unit_in_millimetres(tl_hdf5_unit(found->file, name).text);
    return isfinite(size) && size > 0 ? size : 0;
}

static void read_pixel(const nexus *found, const char *sibling, double pixel[2])
{
    const double width = pixel_size(found, tl_hdf5_beside(sibling, "x_pixel_size").text);
    const double height = pixel_size(found, tl_hdf5_beside(sibling, "y_pixel_size").text);
    pixel[0] = width > 0 ? width : height;
    pixel[1] = height > 0 ? height : width;
}

/* Stages jitter, so a movement counts from half a pixel, or from any if the two cannot be compared. */
static void note_movement(const nexus *found, const char *field)
{
    tl_stored_scan *stored = found->scan->stored;
    const tl_hdf5_name name = in_sample(found, field);
    if (tl_hdf5_list_length(found->file, name.text) != found->frames) return;
    const double unit = tl_unit_in_millimetres(tl_hdf5_unit(found->file, name.text).text);
    const double pixel = stored->sample_pixel[0] > 0 ? stored->sample_pixel[0] : stored->pixel[0];
    if (spread_of(found, name.text) > (unit > 0 ? pixel / unit / 2 : 0))
        tl_note(&stored->notes, "the sample only turns, though %s changes between the projections",
                name.text);
}

static tl_status open_keyed(const nexus *found, int key, tl_reader **reader)
{
    TL_TRY(tl_hdf5_open_dataset(found->scan, found->data.text, "HDF5 (NeXus)", reader));
    return tl_reader_select(reader, found->keys, key, found->scan->error);
}

/* The flats come first, as they tell that the projections are intensities. */
static tl_status split_frames(const nexus *found, const tl_hdf5_frames *all)
{
    tl_hdf5_scan *scan = found->scan;
    tl_reader **readers[] = {[KEY_PROJECTION] = &scan->stored->projections,
                             [KEY_FLAT] = &scan->stored->flats,
                             [KEY_DARK] = &scan->stored->darks};
    for (int key = KEY_DARK; key >= KEY_PROJECTION; key--) {
        TL_TRY(open_keyed(found, key, readers[key]));
        if (!*readers[key]) continue;
        tl_hdf5_frames some = *all;
        some.written = tl_allocate(found->frames, sizeof *some.written, scan->error);
        if (!some.written) return TL_ERROR_MEMORY;
        select_entries(found, key, all->written, some.written);
        const tl_status status = key == KEY_PROJECTION
                                     ? tl_hdf5_note_unwritten(scan, &some)
                                     : tl_hdf5_keep_written(scan, readers[key], &some, &(bool){false});
        free(some.written);
        TL_TRY(status);
    }
    return TL_OK;
}

static tl_status load_keys(nexus *found)
{
    /* The ESRF marks alignment frames only in this second key. */
    tl_hdf5_name key = tl_hdf5_beside(found->data.text, "image_key_control");
    if (tl_hdf5_list_length(found->file, key.text) != found->frames &&
        !tl_hdf5_is_unreachable(found->file, key.text))
        key = tl_hdf5_beside(key.text, "image_key");
    int64_t count = 0;
    TL_TRY(tl_hdf5_load_numbers(found->file, key.text, &found->keys, &count, found->scan->error));
    if (count == found->frames) return TL_OK;
    return TL_FAIL(found->scan->error, TL_ERROR_INPUT,
                   "%s has %" PRId64 " entries, but %s has %" PRId64 " frames", key.text, count,
                   found->data.text, found->frames);
}

static tl_status open_detector(nexus *found)
{
    static const char *const STAGES[] = {"x_translation", "y_translation", "z_translation"};
    tl_hdf5_scan *scan = found->scan;
    tl_stored_scan *stored = scan->stored;
    TL_TRY(load_keys(found));
    if (scan->is_array) return open_keyed(found, KEY_PROJECTION, &stored->projections);
    tl_hdf5_frames frames;
    tl_status status = tl_hdf5_inspect_frames(found->file, found->data.text, 0, &frames, scan->error);
    if (status == TL_OK) status = split_frames(found, &frames);
    free(frames.written);
    TL_TRY(status);
    read_pixel(found, found->data.text, stored->pixel);
    read_pixel(found, in_sample(found, "").text, stored->sample_pixel);
    TL_TRY(tl_hdf5_orient_detector(scan, found->data.text));
    for (size_t i = 0; i < TL_COUNT_OF(STAGES); i++) note_movement(found, STAGES[i]);
    return stored->projections ? load_angles(found) : TL_OK;
}

tl_status tl_hdf5_open_nexus(tl_hdf5_scan *scan, const char *root)
{
    nexus found = {.scan = scan, .file = &scan->file, .root = root};
    TL_TRY(tl_hdf5_walk(found.file, root, find_detector, &found, scan->error));
    const char *data = found.data.text, *rival = found.rival.text;
    if (*rival)
        return TL_FAIL(scan->error, TL_ERROR_INPUT,
                       "it holds several scans, such as %.*s and %.*s; choose one as %s:%.*s",
                       entry_length(data), data, entry_length(rival), rival, tl_base_name(scan->path),
                       entry_length(data), data);
    if (found.is_too_new || (!*data && *found.unreachable.text))
        return tl_hdf5_refuse_dataset(found.file, found.unreachable.text, scan->error);
    scan->stored->is_scan = *data != 0;
    if (*data && *found.lost_entry.text)
        tl_note(&scan->stored->notes, "the scan is %.*s, as %s is a link to nothing", entry_length(data),
                data, found.lost_entry.text);
    const tl_status status = *data ? open_detector(&found) : TL_OK;
    free(found.keys);
    return status;
}
