#include "io/body.h"

#include "core/memory.h"
#include "io/path.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tomolith/sample.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { BUFFER_BYTES = 256 << 10, GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };

typedef struct body {
    tl_body_options options;
    int64_t size_field; /* where in the header; or 0 */
    tl_output beside, *target;
    tl_output waiting[TL_MAX_CHANNELS]; /* a planar file's later channels, until the first is whole */
    z_stream stream;
    Bytef buffer[BUFFER_BYTES];
} body;

static tl_status pack(body *self, int flush, tl_error *error)
{
    do {
        self->stream.next_out = self->buffer;
        self->stream.avail_out = BUFFER_BYTES;
        deflate(&self->stream, flush);
        TL_TRY(tl_output_write(self->target, self->buffer, BUFFER_BYTES - self->stream.avail_out, error));
    } while (self->stream.avail_out == 0);
    return TL_OK;
}

static tl_status put(body *self, const void *data, int64_t bytes, tl_error *error)
{
    if (self->options.packing == TL_PACKING_NONE) return tl_output_write(self->target, data, bytes, error);
    for (int64_t done = 0; done < bytes; done += BUFFER_BYTES) {
        self->stream.next_in = (const Bytef *)data + done;
        self->stream.avail_in = (uInt)tl_min(BUFFER_BYTES, bytes - done);
        TL_TRY(pack(self, Z_NO_FLUSH, error));
    }
    return TL_OK;
}

static tl_status append_body(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    body *self = writer->state;
    if (!self->options.planar)
        return put(self, frames->data, tl_byte_count(frames->shape, frames->type), error);
    const tl_array split = tl_split_channels(frames, writer->channels);
    const int64_t bytes = tl_byte_count(split.shape, split.type);
    tl_array plane =
        tl_contiguous_array(tl_allocate_aligned(bytes, 1, error), split.type, TL_HOST, split.shape);
    tl_status status = plane.data ? TL_OK : TL_ERROR_MEMORY;
    for (int32_t channel = 0; channel < writer->channels && status == TL_OK; channel++) {
        tl_array from = tl_channel_of(&split, channel);
        tl_array_copy(NULL, &plane, &from);
        status = channel == 0 ? put(self, plane.data, bytes, error)
                              : tl_output_write(&self->waiting[channel], plane.data, bytes, error);
    }
    free(plane.data);
    return status;
}

static tl_status put_waiting(tl_writer *writer, const tl_output *channel, tl_error *error)
{
    const tl_input input = {.descriptor = channel->descriptor};
    const int64_t total = tl_byte_count(writer->shape, writer->type);
    char *piece = tl_allocate_aligned(BUFFER_BYTES, 1, error);
    tl_status status = piece ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t done = 0; done < total && status == TL_OK; done += BUFFER_BYTES) {
        int64_t bytes = tl_min(BUFFER_BYTES, total - done);
        status = tl_input_read(&input, done, piece, bytes, NULL) == TL_OK
                     ? put(writer->state, piece, bytes, error)
                     : tl_output_failure(channel, "a temporary file cannot be read back", error);
    }
    free(piece);
    return status;
}

static tl_status fill_size_field(tl_writer *writer, const body *self, tl_error *error)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%-*" PRIu64, TL_SIZE_FIELD_DIGITS, (uint64_t)self->stream.total_out);
    return tl_output_write_at(&writer->output, self->size_field, digits, TL_SIZE_FIELD_DIGITS, error);
}

static tl_status commit_body(tl_writer *writer, tl_error *error)
{
    body *self = writer->state;
    for (int32_t channel = 1; self->options.planar && channel < writer->channels; channel++)
        TL_TRY(put_waiting(writer, &self->waiting[channel], error));
    if (self->options.packing != TL_PACKING_NONE) TL_TRY(pack(self, Z_FINISH, error));
    if (self->size_field) TL_TRY(fill_size_field(writer, self, error));
    return self->options.suffix ? tl_output_commit_pair(&writer->output, &self->beside, error)
                                : tl_commit_file(writer, error);
}

static void close_body(tl_writer *writer)
{
    body *self = writer->state;
    deflateEnd(&self->stream);
    tl_output_free(&self->beside);
    for (int channel = 0; channel < TL_MAX_CHANNELS; channel++) tl_output_free(&self->waiting[channel]);
    free(self);
}

static tl_status open_outputs(tl_writer *writer, body *self, tl_error *error)
{
    for (int32_t channel = 1; self->options.planar && channel < writer->channels; channel++)
        TL_TRY(tl_output_open(writer->name, true, &self->waiting[channel], error));
    self->target = self->options.suffix ? &self->beside : &writer->output;
    if (!self->options.suffix) return TL_OK;
    char *path = tl_new_text(error, "%s%s", writer->name, self->options.suffix);
    tl_status status = path ? tl_output_open(path, writer->overwrite, &self->beside, error) : TL_ERROR_MEMORY;
    free(path);
    return status;
}

tl_status tl_start_body(tl_writer *writer, const void *header, size_t header_bytes,
                        const tl_body_options *options, tl_error *error)
{
    static const tl_writer_kind KIND = {.append = append_body, .commit = commit_body, .close = close_body};
    if (options->packing == TL_PACKING_NONE && !options->suffix &&
        (!options->planar || writer->channels == 1)) {
        TL_TRY(tl_output_write(&writer->output, header, (int64_t)header_bytes, error));
        return tl_start_block(writer, (int64_t)header_bytes, error);
    }
    body *self = writer->state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    writer->kind = &KIND;
    self->options = *options;
    const char *key = options->size_key;
    if (key) self->size_field = strstr(header, key) + strlen(key) - (const char *)header;
    TL_TRY(open_outputs(writer, self, error));
    const int64_t bytes = (int64_t)header_bytes;
    const int window = options->packing == TL_PACKING_GZIP ? GZIP_WINDOW : MAX_WBITS;
    /* Noise leaves little for the slower levels to gain. */
    if (options->packing == TL_PACKING_NONE)
        TL_TRY(
            tl_output_reserve(self->target, (options->suffix ? 0 : bytes) + tl_writer_bytes(writer), error));
    else if (deflateInit2(&self->stream, Z_BEST_SPEED, Z_DEFLATED, window, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return TL_OUT_OF_MEMORY(error);
    return options->packs_header ? put(self, header, bytes, error)
                                 : tl_output_write(&writer->output, header, bytes, error);
}

tl_status tl_start_text_body(tl_writer *writer, tl_printer *print, const tl_body_options *options,
                             tl_error *error)
{
    for (const char *c = tl_base_name(writer->name); options->suffix && *c; c++)
        if ((unsigned char)*c < ' ' || *c == '%')
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: a header cannot name a data file with %% or a control character in its name",
                           writer->name);
    char *header = NULL;
    tl_status status = tl_print_text(print, writer, &header, error);
    if (status == TL_OK) status = tl_start_body(writer, header, strlen(header), options, error);
    free(header);
    return status;
}

/* Readers trim spaces, and take LIST and % to stand for many files. */
void tl_print_data_name(FILE *stream, const tl_writer *writer, const char *suffix)
{
    const char *name = tl_base_name(writer->name);
    fprintf(stream, "%s%s%s", *name == ' ' || tl_starts_with(name, "LIST") ? "./" : "", name, suffix);
}

tl_status tl_refuse_type(const tl_writer *writer, const char *format, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s has no type for %s values, so write them as float32",
                   writer->name, format, tl_type_name(writer->type));
}
