/* One file for each frame. They wait in the draft under their numbers, until all are whole. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/format.h"
#include "io/names.h"
#include "io/path.h"
#include "io/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct member_names {
    char final[PATH_MAX], waiting[PATH_MAX], replaced[PATH_MAX];
} member_names;

static member_names names_of(const tl_writer *series, int64_t index)
{
    member_names names;
    const char *run = tl_find_number_mark(tl_base_name(series->name));
    int digits = (int)strspn(run, "#");
    snprintf(names.final, PATH_MAX, "%.*s%0*" PRId64 "%s", (int)(run - series->name), series->name, digits,
             index, run + digits);
    snprintf(names.waiting, PATH_MAX, "%s/new-%" PRId64, series->draft.folder, index);
    snprintf(names.replaced, PATH_MAX, "%s/old-%" PRId64, series->draft.folder, index);
    return names;
}

static tl_status open_member(const tl_writer *series, int64_t index, tl_writer **member, tl_error *error)
{
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    options.threads = 1;
    options.values = (tl_value_scale){series->slope, series->offset, series->unit};
    options.recipe = series->recipe;
    tl_affine slice = series->placement;
    tl_affine_set_column(&slice, 3, tl_affine_point(&slice, (tl_vector){0, 0, (double)index}));
    options.placement = &slice;
    const member_names names = names_of(series, index);
    return tl_writer_open_member(series, index, names.final, names.waiting, &options, member, error);
}

typedef struct job {
    const tl_writer *series;
    int64_t first;
    const tl_array *frames;
    int64_t first_row;
} job;

static tl_status write_member(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const tl_array frame = tl_array_slice(self->frames, 0, index, 1);
    tl_writer *member = NULL;
    TL_TRY(open_member(self->series, self->first + index, &member, error));
    tl_status status = tl_writer_append(member, &frame, error);
    if (status == TL_OK) status = tl_output_close(&member->output, error);
    tl_writer_abandon(member);
    return status;
}

static tl_status write_series(tl_writer *series, int64_t first, const tl_array *frames, tl_error *error)
{
    return tl_run_tasks(series->pool, frames->shape[0], write_member, &(job){series, first, frames, 0},
                        error);
}

/* Writes the member's header, and notes where its samples begin. */
static tl_status lay_out_member(const tl_writer *series, int64_t index, int64_t *offset, tl_error *error)
{
    tl_writer *member = NULL;
    TL_TRY(open_member(series, index, &member, error));
    *offset = member->layout.offset;
    const tl_status status = tl_output_close(&member->output, error);
    tl_writer_abandon(member);
    return status;
}

/* There may be more members than a process can have open, so each is opened again for its next rows. */
static tl_status write_rows_of_member(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const tl_writer *series = self->series;
    int64_t *offset = (int64_t *)series->state + self->first + index;
    if (*offset == 0) TL_TRY(lay_out_member(series, self->first + index, offset, error));
    const tl_array rows = tl_array_slice(self->frames, 0, index, 1);
    const int64_t row_bytes = rows.shape[2] * (int64_t)tl_type_size(rows.type);
    const member_names names = names_of(series, self->first + index);
    tl_output file;
    tl_status status = tl_output_open_at(names.final, names.waiting, true, true, &file, error);
    if (status == TL_OK)
        status = tl_output_write_at(&file, *offset + self->first_row * row_bytes, rows.data,
                                    rows.shape[1] * row_bytes, error);
    if (status == TL_OK) status = tl_output_close(&file, error);
    tl_output_keep(&file);
    tl_output_free(&file);
    return status;
}

static tl_status write_rows(tl_writer *series, const int64_t start[3], const tl_array *rows, tl_error *error)
{
    if (!series->state) series->state = tl_allocate(series->shape[0], sizeof(int64_t), error);
    if (!series->state) return TL_ERROR_MEMORY;
    return tl_run_tasks(series->pool, rows->shape[0], write_rows_of_member,
                        &(job){series, start[0], rows, start[1]}, error);
}

static void free_offsets(tl_writer *series) { free(series->state); }

/* One past the end too, since that file would be read as part of the series. */
static tl_status check_names(tl_writer *series, tl_error *error)
{
    for (int64_t index = 0; index <= series->shape[0]; index++)
        TL_TRY(tl_check_output_name(names_of(series, index).final, series->overwrite, error));
    return TL_OK;
}

static tl_status check_members(tl_writer *series, tl_error *error)
{
    for (int64_t index = 0; index < series->shape[0]; index++) {
        const member_names names = names_of(series, index);
        if (!tl_path_exists(names.waiting)) return tl_write_failure(names.final, "its draft is gone", error);
    }
    return check_names(series, error);
}

/* All of the old series leaves before any of the new one comes, so the two are never mixed. */
static tl_status exchange(const tl_writer *series, int64_t old_count, tl_error *error)
{
    for (int64_t index = old_count - 1; index >= 0; index--) {
        const member_names names = names_of(series, index);
        const bool is_old = index >= series->shape[0] || tl_path_exists(names.waiting);
        if (is_old && rename(names.final, names.replaced) != 0 && errno != ENOENT)
            return tl_write_failure(names.final, strerror(errno), error);
    }
    /* The last comes second, so a series that a kill cuts short has a gap, which readers notice. */
    for (int64_t turn = 0; turn < series->shape[0]; turn++) {
        const member_names names = names_of(series, turn ? series->shape[0] - turn : 0);
        if (tl_path_exists(names.waiting)) TL_TRY(tl_give_name(names.waiting, names.final, false, error));
    }
    return TL_OK;
}

static void take_back(const tl_writer *series, int64_t count)
{
    for (int64_t index = 0; index < count; index++) {
        const member_names names = names_of(series, index);
        if (index < series->shape[0] && !tl_path_exists(names.waiting)) rename(names.final, names.waiting);
        rename(names.replaced, names.final);
    }
}

static tl_status commit_series(tl_writer *series, tl_error *error)
{
    int64_t count = series->shape[0];
    while (series->overwrite && tl_path_exists(names_of(series, count).final)) count++;
    tl_status status = exchange(series, series->overwrite ? count : 0, error);
    if (status != TL_OK) take_back(series, count);
    return status;
}

tl_status tl_start_series(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {.write = write_series,
                                        .write_rows = write_rows,
                                        .close = free_offsets,
                                        .complete = check_members,
                                        .commit = commit_series};
    enum { LONGEST_SUFFIX = 32 };
    const char *run = tl_find_number_mark(tl_base_name(writer->name));
    if (tl_find_number_mark(run + strspn(run, "#")))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has more than one run of # for the frame's number",
                       writer->name);
    if (strlen(writer->name) + strlen(writer->draft.folder) + LONGEST_SUFFIX > PATH_MAX)
        return tl_write_failure(writer->name, strerror(ENAMETOOLONG), error);
    writer->kind = &KIND;
    if (!writer->draft.whole) TL_TRY(check_names(writer, error));
    if (writer->draft.reopened) return TL_OK;
    /* A trial shows what the format refuses before the work is done. */
    tl_writer *trial = NULL;
    TL_TRY(open_member(writer, 0, &trial, error));
    writer->takes_rows = tl_writer_takes_rows(trial);
    tl_writer_free(trial);
    return TL_OK;
}
