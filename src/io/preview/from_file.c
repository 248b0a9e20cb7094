/* A preview of a volume that stays in its file. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/preview/upright.h"
#include "io/reader.h"

#include <stdlib.h>

/* The shown slices' axes and indices in the file, by x, y and z. Returns false if they cut across its own. */
static bool find_slices(const tl_file_info *file, const tl_preview_options *options, int axes[3],
                        int64_t at[3])
{
    const int64_t *size = file->grid.size;
    bool is_chosen = false;
    for (int axis = 0; axis < 3; axis++) {
        axes[axis] = axis;
        at[axis] =
            options->through[axis] < 0 ? size[axis] / 2 : tl_min(options->through[axis], size[axis] - 1);
        is_chosen |= options->through[axis] >= 0;
    }
    const tl_affine *placement = options->placement;
    if (!placement || tl_check_affine(placement, "", NULL) != TL_OK || tl_affine_is_upright(placement))
        return true;
    const tl_upright_view view = tl_view_upright(placement, size);
    for (int axis = 0; axis < 3; axis++) {
        const double *row = view.to_index.rows[axis];
        int normal = 0;
        for (int i = 1; i < 3; i++)
            if (fabs(row[i]) > fabs(row[normal])) normal = i;
        double drift = 0;
        for (int i = 0; i < 3; i++) drift += i == normal ? 0 : fabs(row[i]) * (double)view.grid.size[i];
        if (!(drift < 0.1)) return false;
        axes[normal] = axis;
        const int64_t middle = view.grid.size[normal] / 2;
        if (!is_chosen)
            at[axis] = tl_clamp(llround(row[3] + row[normal] * (double)middle), 0, size[axis] - 1);
    }
    return true;
}

/* With an axis of -1, the whole volume. Its data is for free(). */
static tl_status read_plane(tl_reader *reader, int axis, int64_t index, tl_array *plane, tl_error *error)
{
    const tl_file_info *file = &reader->info;
    int64_t start[3] = {0, 0, 0}, shape[3] = {file->shape[0], file->shape[1], file->shape[2]};
    if (axis >= 0) {
        start[2 - axis] = index;
        shape[2 - axis] = 1;
    }
    *plane = tl_contiguous_array(tl_allocate_aligned(tl_byte_count(shape, file->type), 1, error), file->type,
                                 TL_HOST, shape);
    if (!plane->data) return TL_ERROR_MEMORY;
    TL_TRY(tl_reader_read(reader, start, plane, error));
    memcpy(plane->shape, file->shape, sizeof file->shape);
    if (axis >= 0) plane->strides[2 - axis] = 0;
    return TL_OK;
}

tl_status tl_write_file_preview(const char *path, tl_reader *volume, const tl_preview_options *options,
                                tl_error *error)
{
    if (!volume) return TL_FAIL(error, TL_ERROR_INPUT, "no reader was given for the preview");
    tl_preview_options given = tl_preview_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    int axes[3];
    int64_t at[3];
    tl_array planes[3] = {{0}};
    const bool is_aligned = find_slices(&volume->info, &given, axes, at);
    tl_inputs inputs = {0};
    tl_status status = tl_inputs_add_reader(&inputs, volume, error);
    if (status == TL_OK) status = tl_inputs_check_output(&inputs, path, error);
    if (status == TL_OK && !is_aligned) status = read_plane(volume, -1, 0, planes, error);
    for (int normal = 0; is_aligned && normal < 3 && status == TL_OK; normal++)
        status = read_plane(volume, axes[normal], at[axes[normal]], &planes[normal], error);
    status = tl_end_watch(&inputs, status, error);
    if (status == TL_OK)
        status = tl_write_preview_of_planes(path, planes, is_aligned ? planes : NULL, &given, error);
    for (int normal = 0; normal < 3; normal++) free(planes[normal].data);
    return status;
}
