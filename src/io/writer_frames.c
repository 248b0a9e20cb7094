/* What is done with an open writer. */
#include "core/memory.h"
#include "io/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static tl_status write_direct(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error)
{
    tl_status status = tl_writer_is_sequential(writer) ? writer->kind->append(writer, frames, error)
                                                       : writer->kind->write(writer, first, frames, error);
    writer->written += frames->shape[0];
    writer->ended = status != TL_OK;
    return status;
}

static tl_status write_converted(tl_writer *writer, int64_t start, const tl_array *frames, tl_error *error)
{
    const int64_t joined[3] = {frames->shape[0], frames->shape[1], frames->shape[2] * writer->channels};
    int64_t batch = tl_staged_frames(joined, writer->type);
    void *stage = tl_allocate_aligned(batch * joined[1] * joined[2], tl_type_size(writer->type), error);
    tl_status status = stage ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t first = 0; first < frames->shape[0] && status == TL_OK; first += batch) {
        tl_array part = tl_array_slice(frames, 0, first, tl_min(batch, frames->shape[0] - first));
        tl_array staged = tl_host_array(stage, writer->type, part.shape[0], joined[1], joined[2]);
        tl_array split = tl_split_channels(&staged, writer->channels);
        for (int32_t channel = 0; channel < writer->channels && status == TL_OK; channel++) {
            tl_array to = tl_channel_of(&split, channel), from = tl_channel_of(&part, channel);
            status = tl_writer_convert(writer, &to, &from, error);
        }
        if (status == TL_OK) status = write_direct(writer, start + first, &staged, error);
    }
    free(stage);
    return status;
}

static tl_status check_not_ended(const tl_writer *writer, tl_error *error)
{
    if (!writer->ended) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the writer of %s has already finished or failed", writer->name);
}

tl_status tl_writer_write(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error)
{
    TL_TRY(check_not_ended(writer, error));
    tl_array given;
    TL_TRY(tl_blame(error, tl_import_channels(frames, writer->channels, "the array to write", &given, error),
                    writer->name));
    if (given.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s can be written only from host memory", writer->name);
    if (first < 0 || (tl_writer_is_sequential(writer) && first != writer->written))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot take frame %" PRId64 " out of order", writer->name,
                       first);
    int64_t room = writer->shape[0] - first;
    if (given.shape[0] > room || given.shape[1] != writer->shape[1] || given.shape[2] != writer->shape[2])
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has room for %" PRId64 " more frames of %" PRId64 " x %" PRId64 ", not %" PRId64
                       " of %" PRId64 " x %" PRId64,
                       writer->name, room, writer->shape[1], writer->shape[2], given.shape[0], given.shape[1],
                       given.shape[2]);
    bool direct = writer->channels == 1 && writer->packing.slope == 0 && given.type == writer->type &&
                  tl_array_is_contiguous(&given);
    return (direct ? write_direct : write_converted)(writer, first, &given, error);
}

tl_status tl_writer_append(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    return tl_writer_write(writer, writer->written, frames, error);
}

bool tl_writer_takes_rows(const tl_writer *writer)
{
    return writer->takes_rows && writer->kind->write_rows && writer->channels == 1 && writer->written == 0 &&
           writer->time.volumes == 1 && !writer->ended;
}

tl_status tl_writer_write_rows(tl_writer *writer, const int64_t start[3], const tl_array *rows,
                               tl_error *error)
{
    const tl_status status = writer->kind->write_rows(writer, start, rows, error);
    writer->rows_written += rows->shape[0] * rows->shape[1];
    writer->written = writer->rows_written / writer->shape[1];
    writer->ended = status != TL_OK;
    return status;
}

tl_status tl_writer_sync(tl_writer *writer, tl_error *error)
{
    if (!writer->output.is_open) return writer->draft.folder ? tl_draft_sync(&writer->draft, error) : TL_OK;
    if (fdatasync(writer->output.descriptor) == 0) return TL_OK;
    return tl_output_failure(&writer->output, strerror(errno), error);
}

tl_status tl_commit_file(tl_writer *writer, tl_error *error)
{
    /* A whole draft without its file has already given it away. */
    return writer->output.temporary ? tl_output_commit(&writer->output, error) : TL_OK;
}

static bool is_resumable(const tl_writer *writer)
{
    return writer->draft.role != TL_DRAFT_PRIVATE && !(writer->kind && tl_writer_is_sequential(writer));
}

tl_status tl_writer_finish(tl_writer *writer, tl_error *error)
{
    TL_TRY(check_not_ended(writer, error));
    if (!is_resumable(writer) && writer->written < writer->shape[0])
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has only %" PRId64 " of its %" PRId64 " frames",
                       writer->name, writer->written, writer->shape[0]);
    writer->ended = true;
    TL_TRY(tl_writer_check_rounding(writer, error));
    TL_TRY(tl_inputs_check_unchanged(&writer->inputs, error));
    if (!writer->draft.whole) {
        if (writer->format->complete_file) TL_TRY(writer->format->complete_file(writer, error));
        if (writer->kind->complete) TL_TRY(writer->kind->complete(writer, error));
        if (is_resumable(writer)) TL_TRY(tl_draft_save(&writer->draft, TL_DRAFT_WHOLE, "", 0, error));
    }
    TL_TRY(writer->kind->commit(writer, error));
    tl_draft_close(&writer->draft, false);
    return TL_OK;
}

static void release(tl_writer *writer, bool keep)
{
    if (writer->kind && writer->kind->close) writer->kind->close(writer);
    /* A draft removes its own files, and in the right order. */
    if (keep || writer->draft.folder) tl_output_keep(&writer->output);
    tl_output_free(&writer->output);
    tl_draft_close(&writer->draft, keep);
    tl_pool_free(writer->pool);
    tl_clear_inputs(&writer->inputs);
    free(writer->recipe);
    free(writer->unit);
    free(writer->name);
    free(writer);
}

void tl_writer_free(tl_writer *writer)
{
    if (writer) release(writer, false);
}

void tl_writer_abandon(tl_writer *writer)
{
    if (writer) release(writer, !writer->draft.folder || is_resumable(writer));
}
