/* One file for each frame. None gets its name until all are whole. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/format.h"
#include "io/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static char *member_path(const tl_writer *series, int64_t index, tl_error *error)
{
    const char *run = strchr(tl_base_name(series->name), '#');
    int digits = (int)strspn(run, "#");
    return tl_new_text(error, "%.*s%0*" PRId64 "%s", (int)(run - series->name), series->name, digits, index,
                       run + digits);
}

static tl_status open_member(const tl_writer *series, int64_t index, tl_writer **member, tl_error *error)
{
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = series->overwrite;
    options.values = (tl_value_scale){series->slope, series->offset, series->unit};
    options.recipe = series->recipe;
    tl_affine slice = series->placement;
    tl_affine_set_column(&slice, 3, tl_affine_point(&slice, (tl_vector){0, 0, (double)index}));
    if (series->has_grid) options.placement = &slice;
    char *path = member_path(series, index, error);
    if (!path) return TL_ERROR_MEMORY;
    int64_t shape[3] = {1, series->shape[1], series->shape[2]};
    tl_status status = tl_writer_open(path, series->type, shape, &options, member, error);
    free(path);
    return status;
}

static tl_status write_member(tl_writer *series, int64_t index, const tl_array *frame, tl_error *error)
{
    tl_writer *member = NULL;
    TL_TRY(open_member(series, index, &member, error));
    tl_status status = tl_writer_append(member, frame, error);
    if (status == TL_OK) status = tl_output_close(&member->output, error);
    /* The file is whole after its last frame, and only its name is left to give. */
    ((tl_output *)series->state)[index] = member->output;
    member->output = (tl_output){0};
    tl_writer_free(member);
    return status;
}

static tl_status append_series(tl_writer *series, const tl_array *frames, tl_error *error)
{
    for (int64_t i = 0; i < frames->shape[0]; i++) {
        tl_array frame = tl_array_slice(frames, 0, i, 1);
        TL_TRY(write_member(series, series->written + i, &frame, error));
    }
    return TL_OK;
}

/* What is left of a longer series would be read as part of this one. */
static tl_status remove_old_tail(const tl_writer *series, tl_error *error)
{
    for (int64_t index = series->shape[0];; index++) {
        char *path = member_path(series, index, error);
        if (!path) return TL_ERROR_MEMORY;
        int fault = unlink(path) == 0 ? 0 : errno;
        if (fault && fault != ENOENT)
            tl_set_message(error, "%s is left from an older series, and cannot be removed (%s)", path,
                           strerror(fault));
        free(path);
        if (fault) return fault == ENOENT ? TL_OK : TL_ERROR_OUTPUT;
    }
}

static tl_status commit_series(tl_writer *series, tl_error *error)
{
    tl_output *outputs = series->state;
    for (int64_t index = 0; index < series->shape[0]; index++) {
        tl_status status = tl_output_commit(&outputs[index], error);
        if (status == TL_OK) continue;
        while (index-- > 0) unlink(outputs[index].path);
        return status;
    }
    return series->overwrite ? remove_old_tail(series, error) : TL_OK;
}

static void close_series(tl_writer *series)
{
    tl_output *outputs = series->state;
    for (int64_t index = 0; index < series->written; index++) tl_output_free(&outputs[index]);
    free(outputs);
}

tl_status tl_start_series(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {append_series, commit_series, close_series};
    const char *run = strchr(tl_base_name(writer->name), '#');
    if (strchr(run + strspn(run, "#"), '#'))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has more than one run of # for the frame's number",
                       writer->name);
    /* One past the end too, since that file would be read as part of the series. */
    for (int64_t index = 0; index <= writer->shape[0]; index++) {
        char *path = member_path(writer, index, error);
        tl_status status = path ? tl_check_output_name(path, writer->overwrite, error) : TL_ERROR_MEMORY;
        free(path);
        TL_TRY(status);
    }
    /* A trial shows a missing or read-only folder before the work is done. */
    tl_writer *trial = NULL;
    TL_TRY(open_member(writer, 0, &trial, error));
    tl_writer_free(trial);
    writer->state = tl_allocate(writer->shape[0], sizeof(tl_output), error);
    if (!writer->state) return TL_ERROR_MEMORY;
    writer->kind = &KIND;
    return TL_OK;
}
