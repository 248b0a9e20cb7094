#include "io/formats/hdf5/storage.h"

#include "core/memory.h"
#include "io/formats/hdf5/filters.h"
#include "io/formats/hdf5/virtual.h"
#include "io/path.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { MOST_DEPTH = 16, MOST_SOURCES = 1 << 16, SPARE_DESCRIPTORS = 64 };

/* A dataset that has been looked at. */
typedef struct source {
    char *key;
    bool is_missing, is_empty;
    tl_hdf5_extent extent;
    int64_t frames;  /* or -1 while its own sources are looked at */
    double *written; /* or NULL */
} source;

typedef struct inspection {
    tl_inputs *inputs;
    int axis;   /* of the frames; or -1 if they are not wanted */
    void *seen; /* a tree of sources, since many mappings may share one */
    int64_t sources, files;
    int depth;
    bool is_compressed;
    const char *name; /* of the outermost dataset */
    tl_error *error;
} inspection;

static tl_status check_dataset(inspection *self, hid_t dataset, const char *name, source *found);

static tl_status check_filters(inspection *self, hid_t creation, const char *name)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        const tl_hdf5_filter filter = tl_hdf5_filter_at(creation, i);
        self->is_compressed = true;
        if (!tl_hdf5_provide_filter(&filter))
            return TL_FAIL(
                self->error, TL_ERROR_INPUT,
                "%s needs HDF5 filter %d (%s); install its plugin, or point HDF5_PLUGIN_PATH at it", name,
                filter.id, filter.label);
    }
    return TL_OK;
}

typedef struct raw_file {
    char path[2 * PATH_MAX];
    off_t offset;
    hsize_t bytes;
} raw_file;

static raw_file raw_file_at(hid_t dataset, hid_t creation, int index)
{
    raw_file raw = {0};
    char folder[PATH_MAX] = "", name[PATH_MAX] = "";
    const hid_t access = H5Dget_access_plist(dataset);
    H5Pget_external(creation, (unsigned)index, sizeof name - 1, name, &raw.offset, &raw.bytes);
    if (*name != '/') H5Pget_efile_prefix(access, folder, sizeof folder);
    tl_hdf5_release(access);
    snprintf(raw.path, sizeof raw.path, "%s%s%s", folder, *folder ? "/" : "", name);
    return raw;
}

static tl_status check_raw_files(inspection *self, hid_t dataset, hid_t creation, const char *name)
{
    hsize_t left = H5Dget_storage_size(dataset);
    for (int i = 0; i < H5Pget_external_count(creation) && left > 0; i++) {
        const raw_file raw = raw_file_at(dataset, creation, i);
        const hsize_t needed = raw.bytes < left ? raw.bytes : left;
        struct stat file;
        if (stat(raw.path, &file) != 0 || file.st_size < raw.offset ||
            (hsize_t)(file.st_size - raw.offset) < needed)
            return TL_FAIL(self->error, TL_ERROR_INPUT,
                           "%s takes its data from %s, which is missing or cut short", name, raw.path);
        TL_TRY(tl_list_input(self->inputs, raw.path, self->error));
        left -= needed;
    }
    return TL_OK;
}

hid_t tl_hdf5_open_stored(tl_hdf5_file *file, const char *name)
{
    const hid_t dataset = tl_hdf5_open_object(file, name), creation = H5Dget_create_plist(dataset);
    const bool lacks_raw =
        H5Pget_external_count(creation) > 0 && !tl_path_exists(raw_file_at(dataset, creation, 0).path);
    tl_hdf5_release(creation);
    if (creation >= 0 && !lacks_raw) return dataset;
    tl_hdf5_release(dataset);
    return lacks_raw ? tl_hdf5_open_with_raw_beside(file, name) : H5I_INVALID_HID;
}

bool tl_hdf5_is_empty(hid_t dataset)
{
    const hid_t creation = H5Dget_create_plist(dataset);
    const bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    tl_hdf5_release(creation);
    return !is_virtual && H5Dget_storage_size(dataset) == 0;
}

/* A frame is written if all of its chunks are. */
static void mark_chunks(const inspection *self, hid_t dataset, hid_t creation, const hsize_t shape[3],
                        source *found)
{
    const int along = self->axis, down = (along + 1) % 3, across = (along + 2) % 3;
    hsize_t chunk[3] = {0}, at[3] = {0}, left = 0;
    const hid_t space = H5Dget_space(dataset);
    const bool is_chunked = H5Pget_chunk(creation, 3, chunk) == 3 && chunk[0] && chunk[1] && chunk[2] &&
                            H5Dget_num_chunks(dataset, space, &left) >= 0;
    tl_hdf5_release(space);
    for (int64_t frame = 0; !is_chunked && frame < found->frames; frame++)
        found->written[frame] = !found->is_empty;
    for (; is_chunked && left > 0 && at[along] < shape[along]; at[along] += chunk[along]) {
        bool is_whole = true;
        for (at[down] = 0; is_whole && at[down] < shape[down]; at[down] += chunk[down])
            for (at[across] = 0; is_whole && at[across] < shape[across]; at[across] += chunk[across]) {
                hsize_t bytes = 0;
                is_whole = H5Dget_chunk_storage_size(dataset, at, &bytes) >= 0 && bytes > 0;
                left -= is_whole;
            }
        for (hsize_t frame = at[along]; frame < at[along] + chunk[along] && frame < shape[along]; frame++)
            found->written[frame] = is_whole;
    }
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const source *)a)->key, ((const source *)b)->key);
}

static void free_source(void *entry)
{
    free(((source *)entry)->key);
    free(((source *)entry)->written);
    free(entry);
}

/* The entry for a name as `holder` gives it, which is made if there is none. */
static tl_status look_up(inspection *self, const char *holder, const char *path, const char *name,
                         source **entry, bool *is_new)
{
    source *made = tl_allocate(1, sizeof *made, self->error);
    if (!made) return TL_ERROR_MEMORY;
    made->key = tl_new_text(self->error, "%s\n%s\n%s", holder, path, name);
    source **node = made->key ? tsearch(made, &self->seen, compare_keys) : NULL;
    *is_new = node && *node == made;
    if (!*is_new) free_source(made);
    if (!node) return TL_OUT_OF_MEMORY(self->error);
    *entry = *node;
    return TL_OK;
}

/* HDF5 keeps every source's file open, and takes one that it cannot open for missing. */
static tl_status count_source(inspection *self, const char *holder, const char *path)
{
    source *entry = NULL;
    bool is_new = false;
    struct rlimit limit;
    if (++self->sources > MOST_SOURCES)
        return TL_FAIL(self->error, TL_ERROR_INPUT, "%s is past the limit of %d sources", self->name,
                       MOST_SOURCES);
    TL_TRY(look_up(self, holder, path, "\n", &entry, &is_new));
    self->files += is_new;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)self->files + SPARE_DESCRIPTORS <= limit.rlim_cur)
        return TL_OK;
    return TL_FAIL(self->error, TL_ERROR_INPUT,
                   "%s takes its data from more files than may be open at once; raise that limit of %" PRIu64
                   " with \"ulimit -n\"",
                   self->name, (uint64_t)limit.rlim_cur);
}

/* NOLINTBEGIN(misc-no-recursion): sources have sources, down to MOST_DEPTH */

static tl_status check_source(inspection *self, tl_hdf5_file *file, const tl_hdf5_source_name *named,
                              source *entry)
{
    tl_hdf5_name label;
    snprintf(label.text, sizeof label.text, "%.500s:%.500s", named->path, named->dataset);
    const hid_t dataset = tl_hdf5_open_object(file, named->dataset);
    entry->is_missing = H5Iget_type(dataset) != H5I_DATASET;
    tl_status status = entry->is_missing ? TL_OK : check_dataset(self, dataset, label.text, entry);
    tl_hdf5_release(dataset);
    if (dataset < 0 && tl_hdf5_has(file, named->dataset))
        status =
            tl_blame(self->error, tl_hdf5_refuse_dataset(file, named->dataset, self->error), named->path);
    return status;
}

static tl_status find_source(inspection *self, hid_t dataset, const tl_hdf5_source_name *named,
                             source **entry)
{
    char holder[PATH_MAX] = "";
    bool is_new = false;
    H5Fget_name(dataset, holder, sizeof holder);
    TL_TRY(look_up(self, holder, named->path, named->dataset, entry, &is_new));
    /* One that is still being looked at is its own source. */
    if (self->depth > MOST_DEPTH || (*entry)->frames < 0)
        return TL_FAIL(self->error, TL_ERROR_INPUT,
                       "the sources of %s form a loop, or are nested past the limit of %d levels", self->name,
                       MOST_DEPTH);
    if (!is_new) return TL_OK;
    TL_TRY(count_source(self, holder, named->path));
    tl_hdf5_file file;
    (*entry)->is_missing = !tl_hdf5_open_source_file(dataset, holder, named->path, self->inputs, &file);
    if ((*entry)->is_missing) return TL_OK;
    return tl_hdf5_close_file(&file, check_source(self, &file, named, *entry), self->error);
}

/* One unwritten part spoils a frame, which is marked by -1 meanwhile. */
static void mark_mapping(const tl_hdf5_run *ours, const tl_hdf5_run *theirs, const source *from,
                         source *found)
{
    const bool is_paired = from->written && (ours->is_unlimited || ours->count == theirs->count);
    for (int64_t i = 0; i < ours->count && tl_hdf5_run_at(ours, i) < found->frames; i++) {
        const int64_t frame = is_paired ? tl_hdf5_run_at(theirs, i) : 0;
        const bool is_written =
            is_paired ? frame < from->frames && from->written[frame] > 0 : !from->is_empty;
        double *mark = &found->written[tl_hdf5_run_at(ours, i)];
        if (*mark >= 0) *mark = is_written ? 1 : -1;
    }
}

/* A numbered series of sources ends at the first that is missing, so the one after that must be too. */
static tl_status check_mapping(inspection *self, hid_t dataset, hid_t creation, size_t mapping,
                               const char *name, source *found)
{
    for (int64_t block = 0;; block++) {
        const tl_hdf5_source_name named = tl_hdf5_name_source(creation, mapping, block);
        source *from = NULL;
        TL_TRY(find_source(self, dataset, &named, &from));
        if (from->is_missing && block > 0) {
            const tl_hdf5_source_name next = tl_hdf5_name_source(creation, mapping, block + 1);
            source *later = NULL;
            TL_TRY(find_source(self, dataset, &next, &later));
            if (later->is_missing) return TL_OK;
        }
        if (from->is_missing)
            return TL_FAIL(self->error, TL_ERROR_INPUT,
                           "%s takes its data from %s, which is missing or damaged, or has no %s", name,
                           named.path, named.dataset);
        if (!tl_hdf5_fits_source(creation, mapping, &from->extent))
            return TL_FAIL(self->error, TL_ERROR_INPUT,
                           "%s takes its data from %s, whose %s has another shape than it expects", name,
                           named.path, named.dataset);
        if (found->written) {
            tl_hdf5_run ours, theirs;
            tl_hdf5_find_runs(creation, mapping, self->axis, named.is_numbered ? block : -1, from->frames,
                              &ours, &theirs);
            mark_mapping(&ours, &theirs, from, found);
        }
        if (!named.is_numbered) return TL_OK;
    }
}

static tl_status check_mappings(inspection *self, hid_t dataset, hid_t creation, const char *name,
                                source *found)
{
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    self->depth++;
    for (size_t mapping = 0; mapping < count; mapping++)
        TL_TRY(check_mapping(self, dataset, creation, mapping, name, found));
    self->depth--;
    for (int64_t frame = 0; found->written && frame < found->frames; frame++)
        found->written[frame] = found->written[frame] > 0;
    return TL_OK;
}

static tl_status check_layout(inspection *self, hid_t dataset, hid_t creation, const char *name,
                              source *found)
{
    hsize_t *lengths = found->extent.lengths, *limits = found->extent.limits;
    const hid_t space = H5Dget_space(dataset);
    const int axes = found->extent.axes = H5Sget_simple_extent_dims(space, lengths, limits);
    tl_hdf5_release(space);
    /* Older releases of HDF5 take such damage for chunks that were never written. */
    for (int axis = 0; axis < axes; axis++)
        if (lengths[axis] > limits[axis])
            return TL_FAIL(self->error, TL_ERROR_INPUT,
                           "%s is damaged: its shape is larger than its own maximum", name);
    if (self->axis >= 0 && axes == 3 && lengths[self->axis] <= TL_MAX_LENGTH) {
        found->frames = (int64_t)lengths[self->axis];
        found->written = tl_allocate(tl_max(1, found->frames), sizeof *found->written, self->error);
        if (!found->written) return TL_ERROR_MEMORY;
    }
    if (H5Pget_layout(creation) == H5D_VIRTUAL) return check_mappings(self, dataset, creation, name, found);
    TL_TRY(check_filters(self, creation, name));
    TL_TRY(check_raw_files(self, dataset, creation, name));
    found->is_empty = self->axis >= 0 && tl_hdf5_is_empty(dataset);
    if (found->written) mark_chunks(self, dataset, creation, lengths, found);
    return TL_OK;
}

static tl_status check_dataset(inspection *self, hid_t dataset, const char *name, source *found)
{
    source checked = {.key = found->key};
    found->frames = -1;
    const hid_t creation = H5Dget_create_plist(dataset);
    const tl_status status = check_layout(self, dataset, creation, name, &checked);
    tl_hdf5_release(creation);
    *found = checked;
    return status;
}

/* NOLINTEND(misc-no-recursion) */

static tl_status inspect(inspection *self, hid_t dataset, source *found)
{
    const tl_status status = check_dataset(self, dataset, self->name, found);
    tdestroy(self->seen, free_source);
    return status;
}

tl_status tl_hdf5_check_storage(tl_hdf5_file *file, hid_t dataset, const char *name, tl_error *error)
{
    inspection self = {.inputs = file->inputs, .axis = -1, .name = name, .error = error};
    return inspect(&self, dataset, &(source){0});
}

tl_status tl_hdf5_inspect_frames(tl_hdf5_file *file, const char *name, int axis, tl_hdf5_frames *frames,
                                 tl_error *error)
{
    inspection self = {.inputs = file->inputs, .axis = axis, .name = name, .error = error};
    source found = {0};
    const hid_t dataset = tl_hdf5_open_stored(file, name), creation = H5Dget_create_plist(dataset);
    const tl_status status =
        dataset < 0 ? tl_hdf5_refuse_dataset(file, name, error) : inspect(&self, dataset, &found);
    *frames = (tl_hdf5_frames){found.written, 0, self.is_compressed};
    H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &frames->fill);
    tl_hdf5_release(creation);
    tl_hdf5_release(dataset);
    return status;
}
