/* What an HDF5 file holds: a scan in Data Exchange or NeXus, or else a plain dataset. */
#include "io/formats/hdf5/scan.h"

#include "io/path.h"

#include <stdlib.h>

tl_status tl_hdf5_load_angles(tl_hdf5_scan *scan, const char *name)
{
    tl_stored_scan *stored = scan->stored;
    int64_t shape[3];
    if (tl_hdf5_shape(&scan->file, name, shape) < 0 ? !tl_hdf5_has(&scan->file, name) : shape[2] == 0)
        return TL_OK;
    tl_error fault;
    const tl_status status =
        tl_hdf5_load_numbers(&scan->file, name, &stored->degrees, &stored->angle_count, &fault);
    if (status == TL_ERROR_MEMORY) return TL_FAIL(scan->error, status, "%s", fault.message);
    if (status != TL_OK) stored->unknown_angles = fault;
    const double unit = tl_hdf5_angle_unit(&scan->file, name);
    stored->lacks_angle_unit = unit == 0;
    for (int64_t i = 0; unit > 0 && i < stored->angle_count; i++) stored->degrees[i] *= unit;
    return TL_OK;
}

bool tl_hdf5_turns(const tl_stored_scan *stored)
{
    for (int64_t i = 1; i < stored->angle_count; i++)
        if (stored->degrees[i] != stored->degrees[0]) return true;
    return false;
}

static tl_status open_plain(tl_hdf5_scan *scan, const char *name)
{
    TL_TRY(tl_hdf5_open_dataset(scan, name, "HDF5", &scan->stored->projections));
    if (scan->is_array) return TL_OK;
    tl_hdf5_frames frames;
    tl_status status = tl_hdf5_inspect_frames(&scan->file, name, 0, &frames, scan->error);
    if (status == TL_OK) status = tl_hdf5_note_unwritten(scan, &frames);
    free(frames.written);
    return status;
}

/* The first two different datasets of one kind. */
typedef struct matches {
    tl_hdf5_file *file;
    const char *ending; /* of their names */
    int axes;           /* or 0 for any number */
    bool follows_links;
    int count;
    tl_hdf5_name names[2], unreachable;
} matches;

static bool count_dataset(void *user, const char *name, bool is_own)
{
    matches *seen = user;
    const size_t length = strlen(name), ending = strlen(seen->ending);
    if ((!is_own && !seen->follows_links) || length < ending ||
        strcmp(name + length - ending, seen->ending) != 0)
        return false;
    const int axes = tl_hdf5_shape(seen->file, name, (int64_t[3]){0});
    if (axes < 0 && !*seen->unreachable.text && tl_hdf5_is_unreachable(seen->file, name))
        seen->unreachable = tl_hdf5_beside("", name);
    if (axes >= 0 && (axes == seen->axes || seen->axes == 0) &&
        !(seen->count > 0 && tl_hdf5_is_same_dataset(seen->file, name, seen->names[0].text)))
        seen->names[seen->count++] = tl_hdf5_beside("", name);
    return seen->count == 2;
}

static tl_status refuse_several(tl_hdf5_scan *scan, const char *kind, const tl_hdf5_name names[2])
{
    return TL_FAIL(scan->error, TL_ERROR_INPUT, "it holds several %s, such as %s and %s; choose one as %s:%s",
                   kind, names[0].text, names[1].text, tl_base_name(scan->path), names[0].text);
}

/* The one dataset of three axes, or failing that the one of two. The file's own come before linked ones. One
 * that does not open may be the one that is meant. */
static tl_status open_only_dataset(tl_hdf5_scan *scan)
{
    for (int pass = 0; pass < 4; pass++) {
        matches seen = {.file = &scan->file, .ending = "", .axes = 3 - pass / 2, .follows_links = pass % 2};
        TL_TRY(tl_hdf5_walk(&scan->file, "/", count_dataset, &seen, scan->error));
        if (seen.count > 1) return refuse_several(scan, "arrays", seen.names);
        if (*seen.unreachable.text)
            return tl_hdf5_refuse_dataset(&scan->file, seen.unreachable.text, scan->error);
        if (seen.count == 1) return open_plain(scan, seen.names[0].text);
    }
    return TL_FAIL(scan->error, TL_ERROR_INPUT, "it holds no dataset of two or three axes");
}

/* It leaves `is_scan` false if there is none. */
static tl_status open_scan_below(tl_hdf5_scan *scan, const char *root)
{
    if (tl_hdf5_has(&scan->file, tl_hdf5_inside(root, "exchange/data").text))
        return tl_hdf5_open_exchange(scan, tl_hdf5_inside(root, "exchange/").text);
    TL_TRY(tl_hdf5_open_nexus(scan, root));
    if (scan->stored->is_scan) return TL_OK;
    matches seen = {.file = &scan->file, .ending = "/exchange/data", .follows_links = true};
    TL_TRY(tl_hdf5_walk(&scan->file, root, count_dataset, &seen, scan->error));
    if (seen.count == 1) return tl_hdf5_open_exchange(scan, tl_hdf5_beside(seen.names[0].text, "").text);
    for (int i = 0; i < seen.count; i++) *strrchr(seen.names[i].text, '/') = 0;
    return seen.count > 1 ? refuse_several(scan, "scans", seen.names) : TL_OK;
}

/* `name` is a dataset, or the group of one scan. */
static tl_status open_part(tl_hdf5_scan *scan, const char *name)
{
    const hid_t object = tl_hdf5_open_object(&scan->file, name);
    const bool is_group = H5Iget_type(object) == H5I_GROUP;
    tl_hdf5_release(object);
    if (!is_group) return open_plain(scan, name);
    const tl_hdf5_name root = tl_hdf5_inside(tl_hdf5_beside(*name == '/' ? "" : "/", name).text, "");
    if (strcasestr(root.text, "/exchange")) return tl_hdf5_open_exchange(scan, root.text);
    TL_TRY(open_scan_below(scan, root.text));
    if (scan->stored->is_scan) return TL_OK;
    return TL_FAIL(scan->error, TL_ERROR_INPUT, "%s is a group that holds no scan, so name a dataset in it",
                   name);
}

static tl_status open_whole_file(tl_hdf5_scan *scan)
{
    TL_TRY(open_scan_below(scan, "/"));
    return scan->stored->is_scan ? TL_OK : open_only_dataset(scan);
}

static tl_status open_path(tl_hdf5_scan *scan)
{
    const char *path = scan->path, *colon = tl_find_dataset_colon(path);
    char *file_path =
        tl_new_text(scan->error, "%.*s", (int)(colon ? colon - path : (ptrdiff_t)strlen(path)), path);
    if (!file_path) return TL_ERROR_MEMORY;
    tl_status status = tl_hdf5_open_file(file_path, &scan->stored->inputs, &scan->file, scan->error);
    free(file_path);
    if (status == TL_OK) status = colon ? open_part(scan, colon + 1) : open_whole_file(scan);
    return tl_hdf5_close_file(&scan->file, status, scan->error);
}

tl_status tl_hdf5_open_scan(const char *path, tl_stored_scan *stored, tl_error *error)
{
    tl_hdf5_scan scan = {.path = path, .stored = stored, .error = error};
    tl_status status = TL_OK;
    TL_QUIETLY(status = open_path(&scan));
    return status;
}

tl_status tl_hdf5_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    (void)options;
    tl_stored_scan stored = {0};
    tl_hdf5_scan scan = {.path = path, .stored = &stored, .is_array = true, .error = error};
    tl_status status = TL_OK;
    TL_QUIETLY(status = open_path(&scan));
    *reader = stored.projections;
    stored.projections = NULL;
    if (status == TL_OK)
        status = *reader ? tl_merge_inputs(&(*reader)->inputs, &stored.inputs, error)
                         : TL_FAIL(error, TL_ERROR_INPUT, "its image_key marks no frame as a projection");
    tl_stored_scan_free(&stored);
    return status;
}
