#include "io/formats/hdf5/virtual.h"

#include "io/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* %b is the block's number, and %% a percent sign. Returns whether there was a number. */
static bool expand(const char *pattern, int64_t block, char name[PATH_MAX])
{
    enum { LONGEST_NUMBER = 20 };
    bool is_numbered = false;
    size_t length = 0;
    for (; *pattern && length + LONGEST_NUMBER < PATH_MAX; pattern++) {
        const bool is_escape = pattern[0] == '%' && pattern[1];
        pattern += is_escape;
        if (is_escape && *pattern == 'b') {
            length += (size_t)snprintf(name + length, LONGEST_NUMBER, "%" PRId64, block);
            is_numbered = true;
        } else {
            name[length++] = *pattern;
        }
    }
    name[length] = 0;
    return is_numbered;
}

tl_hdf5_source_name tl_hdf5_name_source(hid_t creation, size_t mapping, int64_t block)
{
    tl_hdf5_source_name named;
    char path[PATH_MAX] = "", dataset[PATH_MAX] = "";
    H5Pget_virtual_filename(creation, mapping, path, sizeof path - 1);
    H5Pget_virtual_dsetname(creation, mapping, dataset, sizeof dataset - 1);
    named.is_numbered = expand(path, block, named.path);
    named.is_numbered |= expand(dataset, block, named.dataset);
    return named;
}

static bool try_folder(const char *folder, int length, const char *name, tl_inputs *inputs,
                       tl_hdf5_file *file)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s", length, folder, length && folder[length - 1] != '/' ? "/" : "",
             name);
    if (tl_hdf5_open_file(path, inputs, file, NULL) == TL_OK) return true;
    tl_hdf5_close_file(file, TL_OK, NULL);
    return false;
}

/* HDF5 does not say which file it took, so this tries the same places in the same order. */
bool tl_hdf5_open_source_file(hid_t dataset, const char *holder, const char *path, tl_inputs *inputs,
                              tl_hdf5_file *file)
{
    if (strcmp(path, ".") == 0) return try_folder("", 0, holder, inputs, file);
    if (*path == '/' && try_folder("", 0, path, inputs, file)) return true;
    const char *name = *path == '/' ? tl_base_name(path) : path;
    for (const char *list = getenv("HDF5_VDS_PREFIX"); list && *(list += strspn(list, ":"));) {
        const int length = (int)strcspn(list, ":");
        if (try_folder(list, length, name, inputs, file)) return true;
        list += length;
    }
    char prefix[PATH_MAX] = "", real[PATH_MAX];
    const hid_t access = H5Dget_access_plist(dataset);
    H5Pget_virtual_prefix(access, prefix, sizeof prefix); /* in which ${ORIGIN} has been replaced */
    tl_hdf5_release(access);
    return (*prefix && try_folder(prefix, (int)strlen(prefix), name, inputs, file)) ||
           try_folder(holder, tl_folder_length(holder), name, inputs, file) ||
           try_folder("", 0, name, inputs, file) ||
           (realpath(holder, real) && try_folder(real, tl_folder_length(real), name, inputs, file));
}

/* Of one block, where there are any number of them. */
static double count_selected(hid_t space)
{
    hsize_t count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0 ||
        H5Sget_regular_hyperslab(space, NULL, NULL, count, block) < 0)
        return (double)H5Sget_select_npoints(space);
    double product = 1;
    for (int axis = H5Sget_simple_extent_ndims(space) - 1; axis >= 0; axis--)
        product *= (double)block[axis] * (count[axis] == H5S_UNLIMITED ? 1 : (double)count[axis]);
    return product;
}

/* HDF5 does not check this, and then reads other bytes or never returns. */
bool tl_hdf5_fits_source(hid_t creation, size_t mapping, const tl_hdf5_extent *source)
{
    const hid_t ours = H5Pget_virtual_vspace(creation, mapping),
                theirs = H5Pget_virtual_srcspace(creation, mapping);
    const H5S_sel_type kind = H5Sget_select_type(theirs);
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    bool fits = kind == H5S_SEL_NONE || H5Sget_simple_extent_ndims(theirs) == source->axes;
    if (kind == H5S_SEL_ALL) {
        double whole = 1;
        for (int axis = 0; axis < source->axes; axis++) whole *= (double)source->lengths[axis];
        fits = whole == count_selected(ours);
    } else if (fits && H5Sget_select_bounds(theirs, first, last) >= 0) {
        for (int axis = 0; axis < source->axes; axis++)
            fits &= last[axis] == H5S_UNLIMITED ||
                    last[axis] < (axis == 0 ? source->limits : source->lengths)[axis];
    }
    tl_hdf5_release(theirs);
    tl_hdf5_release(ours);
    return fits;
}

static int64_t bounded(hsize_t index) { return index < TL_MAX_LENGTH ? (int64_t)index : TL_MAX_LENGTH; }

/* An irregular selection is taken as its bounding box. This releases `space`. */
static tl_hdf5_run run_of(hid_t space, int axis, int64_t whole)
{
    hsize_t start[H5S_MAX_RANK] = {0}, stride[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK] = {0},
            block[H5S_MAX_RANK] = {0};
    tl_hdf5_run run = {0, 1, 1, whole, false};
    const H5S_sel_type kind = H5Sget_select_type(space);
    if (kind == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0 &&
        H5Sget_regular_hyperslab(space, start, stride, count, block) >= 0)
        run = (tl_hdf5_run){bounded(start[axis]), bounded(stride[axis]), tl_max(1, bounded(block[axis])),
                            bounded(count[axis]) * bounded(block[axis]),
                            count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED};
    else if (kind != H5S_SEL_ALL && H5Sget_select_bounds(space, start, count) >= 0)
        run = (tl_hdf5_run){bounded(start[axis]), 1, 1, bounded(count[axis] - start[axis] + 1), false};
    else if (kind != H5S_SEL_ALL)
        run.count = 0;
    run.count = tl_min(run.count, TL_MAX_LENGTH);
    tl_hdf5_release(space);
    return run;
}

void tl_hdf5_find_runs(hid_t creation, size_t mapping, int axis, int64_t block, int64_t length,
                       tl_hdf5_run *ours, tl_hdf5_run *theirs)
{
    hsize_t lengths[H5S_MAX_RANK] = {0};
    const hid_t space = H5Pget_virtual_vspace(creation, mapping);
    H5Sget_simple_extent_dims(space, lengths, NULL);
    *ours = run_of(space, axis, bounded(lengths[axis]));
    *theirs = run_of(H5Pget_virtual_srcspace(creation, mapping), axis, length);
    if (block >= 0 && ours->is_unlimited)
        *ours = (tl_hdf5_run){ours->start + block * ours->stride, 1, 1, ours->block, false};
}
