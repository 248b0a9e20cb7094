#include "io/samples.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    BUFFER_BYTES = 64 << 10,
    LEAST_SPACING = 1 << 20, /* between saved states, which take about 40 KiB each */
    MOST_SAVED = 1024,
    GZIP_OR_ZLIB = MAX_WBITS + 32,
    BEST_RATIO = 1032, /* that deflate can reach */
    USUAL_RATIO = 8,
    MOST_SURPLUS = 16 << 20 /* between the array's end and the checksum */
};

/* zlib's state points back at its stream, so these never move. */
typedef struct cursor {
    z_stream stream;
    int64_t taken, given; /* offsets in the file, and in what it expands to */
    bool at_member_end;
} cursor;

typedef struct inflater {
    tl_decoder decoder;
    tl_input file;
    int64_t first, promised, spacing, saved_count;
    cursor now, saved[MOST_SAVED];
    Bytef buffer[BUFFER_BYTES], waste[BUFFER_BYTES];
} inflater;

static tl_status copy_cursor(cursor *to, cursor *from, tl_error *error)
{
    inflateEnd(&to->stream);
    *to = (cursor){.taken = from->taken, .given = from->given, .at_member_end = from->at_member_end};
    if (inflateCopy(&to->stream, &from->stream) != Z_OK) return TL_OUT_OF_MEMORY(error);
    to->stream.avail_in = 0;
    return TL_OK;
}

static tl_status refuse_short(const inflater *self, tl_error *error)
{
    if (self->now.given >= self->promised) return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short");
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the file is cut short: it expands to %" PRId64
                   " bytes where its header promises %" PRId64,
                   self->now.given, self->promised);
}

/* One call of zlib, which may give nothing. */
static tl_status step(inflater *self, Bytef *into, int64_t room, tl_error *error)
{
    cursor *now = &self->now;
    z_stream *stream = &now->stream;
    if (stream->avail_in == 0) {
        stream->next_in = self->buffer;
        stream->avail_in = (uInt)tl_min(BUFFER_BYTES, self->file.bytes - now->taken);
        TL_TRY(tl_input_read(&self->file, now->taken, self->buffer, stream->avail_in, error));
    }
    if (now->at_member_end) inflateReset(stream); /* gzip files may be joined end to end */
    const uInt offered = stream->avail_in, wanted = (uInt)tl_min(room, LEAST_SPACING);
    stream->next_out = into;
    stream->avail_out = wanted;
    int result = inflate(stream, Z_NO_FLUSH);
    now->taken += offered - stream->avail_in;
    now->given += wanted - stream->avail_out;
    now->at_member_end = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR) return refuse_short(self, error);
    if (result == Z_MEM_ERROR) return TL_OUT_OF_MEMORY(error);
    if (result != Z_OK && result != Z_STREAM_END)
        return TL_FAIL(error, TL_ERROR_INPUT, "the compressed data are damaged (%s)",
                       stream->msg ? stream->msg : "zlib gives no reason");
    if (self->saved_count == MOST_SAVED ||
        now->given < self->saved[self->saved_count - 1].given + self->spacing)
        return TL_OK;
    TL_TRY(copy_cursor(&self->saved[self->saved_count], now, error));
    self->saved_count++;
    return TL_OK;
}

static tl_status seek(inflater *self, int64_t offset, tl_error *error)
{
    if (self->now.given == offset) return TL_OK;
    cursor *nearest = &self->saved[self->saved_count - 1];
    while (nearest->given > offset) nearest--;
    if (self->now.given > offset || self->now.given < nearest->given)
        TL_TRY(copy_cursor(&self->now, nearest, error));
    while (self->now.given < offset)
        TL_TRY(step(self, self->waste, tl_min(BUFFER_BYTES, offset - self->now.given), error));
    return TL_OK;
}

static tl_status expand(inflater *self, int64_t offset, void *into, int64_t bytes, tl_error *error)
{
    const int64_t end = offset + bytes;
    TL_TRY(seek(self, offset, error));
    while (self->now.given < end)
        TL_TRY(step(self, (Bytef *)into + (self->now.given - offset), end - self->now.given, error));
    /* The checksum follows the last byte. */
    while (end == self->promised && !self->now.at_member_end) {
        if (self->now.given - end > MOST_SURPLUS)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the compressed data go on after the array that the header describes, past the "
                           "limit of %d MiB",
                           MOST_SURPLUS >> 20);
        TL_TRY(step(self, self->waste, BUFFER_BYTES, error));
    }
    return TL_OK;
}

static tl_status read_inflated(tl_decoder *decoder, int64_t offset, void *into, int64_t bytes,
                               tl_error *error)
{
    inflater *self = (inflater *)decoder;
    const tl_status status = expand(self, offset, into, bytes, error);
    if (status != TL_OK) self->now.given = INT64_MAX; /* so that the next read goes back to a saved state */
    return status;
}

/* A gzip stream ends with the low 32 bits of its length. A zlib stream does not state it. */
static bool is_plausible(const inflater *self, int64_t bytes, int64_t packed)
{
    if (!tl_input_has_gzip(&self->file, self->first)) return bytes / USUAL_RATIO <= packed;
    uint8_t last[4];
    return tl_input_read(&self->file, self->file.bytes - 4, last, 4, NULL) == TL_OK &&
           tl_little_word(last) == (uint32_t)bytes;
}

/* Where there is doubt it decodes the stream, which takes time only for what the file really holds. */
static tl_status expect_inflated(tl_decoder *decoder, int64_t bytes, tl_error *error)
{
    inflater *self = (inflater *)decoder;
    const int64_t packed = self->file.bytes - self->first;
    TL_TRY(tl_expect_expansion(packed, bytes, BEST_RATIO, error));
    self->promised = bytes;
    self->spacing = tl_max(LEAST_SPACING, bytes / MOST_SAVED);
    return is_plausible(self, bytes, packed) ? TL_OK : seek(self, bytes, error);
}

static void free_inflater(tl_decoder *decoder)
{
    inflater *self = (inflater *)decoder;
    inflateEnd(&self->now.stream);
    for (int64_t i = 0; i < self->saved_count; i++) inflateEnd(&self->saved[i].stream);
    free(self);
}

tl_status tl_input_inflate(tl_input *input, int64_t offset, tl_error *error)
{
    TL_TRY(tl_input_expect(input, offset + 1, error));
    inflater *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->decoder = (tl_decoder){read_inflated, expect_inflated, free_inflater};
    self->file = *input;
    self->first = self->now.taken = offset;
    self->promised = -1;
    self->spacing = LEAST_SPACING;
    self->saved_count = 1;
    input->decoder = &self->decoder;
    if (inflateInit2(&self->now.stream, GZIP_OR_ZLIB) != Z_OK) return TL_OUT_OF_MEMORY(error);
    return copy_cursor(&self->saved[0], &self->now, error);
}

bool tl_input_has_gzip(const tl_input *input, int64_t offset)
{
    uint8_t magic[2];
    return tl_input_read(input, offset, magic, sizeof magic, NULL) == TL_OK && magic[0] == 0x1F &&
           magic[1] == 0x8B;
}
