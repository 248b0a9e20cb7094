/* Input files, and the uncompressed samples in them. Sentences here leave the file's name to the caller. */
#pragma once

#include "core/array.h"
#include "core/status.h"

#define TL_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)

/* Stands between an input and a compressed file. */
typedef struct tl_decoder tl_decoder;
struct tl_decoder {
    tl_status (*read)(tl_decoder *decoder, int64_t offset, void *into, int64_t bytes, tl_error *error);
    tl_status (*expect)(tl_decoder *decoder, int64_t bytes, tl_error *error);
    void (*release)(tl_decoder *decoder);
};

typedef struct tl_input {
    int descriptor; /* or -1 */
    int64_t bytes;
    tl_decoder *decoder; /* or NULL */
} tl_input;

/* Opens a regular file that is not empty. Close `input` even if this fails. */
tl_status tl_input_open(const char *path, tl_input *input, tl_error *error);
tl_status tl_input_read(const tl_input *input, int64_t offset, void *into, int64_t bytes, tl_error *error);
void tl_input_close(tl_input *input);

/* Reads a file's first `bytes`, and returns its whole length; or -1 if they cannot be read. */
int64_t tl_read_file_start(const char *path, void *into, int64_t bytes);

/* A part of a file that is kept in memory, so that one read serves many small fields. It starts zeroed. */
typedef struct tl_input_window {
    int64_t start, end;
    uint8_t bytes[4096];
} tl_input_window;

/* Points at the `bytes` at `offset`, which must fit the window. */
tl_status tl_input_peek(const tl_input *input, tl_input_window *window, int64_t offset, int64_t bytes,
                        const uint8_t **data, tl_error *error);

/* Fails unless the file is at least `bytes` long. */
tl_status tl_input_expect(const tl_input *input, int64_t bytes, tl_error *error);

/* Fails unless `packed` bytes can decode to `bytes`, by a codec that never does better than `best_ratio`. */
tl_status tl_expect_expansion(int64_t packed, int64_t bytes, int64_t best_ratio, tl_error *error);

/* The most that a strip, tile, chunk or frame may hold, if it is decoded as a whole. */
enum { TL_MAX_PIECE_BYTES = 1 << 30 };

/* Frames that follow one another in a file, row after row. */
typedef struct tl_samples {
    int64_t offset;
    int64_t rows, columns;
    bool swapped; /* the byte order is not this machine's */
} tl_samples;

/* `into` is contiguous, and has the samples' type. */
tl_status tl_read_samples(const tl_input *input, const tl_samples *samples, const int64_t start[3],
                          const tl_array *into, tl_error *error);

void tl_swap_bytes(void *data, int64_t count, size_t size);

static inline uint64_t tl_unsigned_at(const uint8_t *data, int bytes, bool big_endian)
{
    uint64_t value = 0;
    for (int i = 0; i < bytes; i++) value = value << 8 | data[big_endian ? i : bytes - 1 - i];
    return value;
}

static inline uint32_t tl_little_word(const uint8_t at[4]) { return (uint32_t)tl_unsigned_at(at, 4, false); }

/* As tl_array_import. Where there are several channels, `theirs` has them on a fourth axis, and `ours` is the
 * first of them, from which tl_channel_of finds the others. */
tl_status tl_import_channels(const tl_array *theirs, int32_t channels, const char *name, tl_array *ours,
                             tl_error *error);
tl_array tl_channel_of(const tl_array *first, int32_t channel);

/* The first channel of an array whose rows hold all of them, side by side. */
tl_array tl_split_channels(const tl_array *joined, int32_t channels);

/* All the channels of a host array, as a sampler takes them. */
tl_array tl_with_channels_first(const tl_array *first, int32_t channels);

/* `kind` is NumPy's letter: 'f', 'i' or 'u'. */
char tl_type_kind(tl_type type);
bool tl_find_type(char kind, size_t bytes, tl_type *type);

/* From now on, offsets in `input` count the bytes that the gzip or zlib stream at `offset` expands to.
 * Reading onwards decodes each byte once, and going back resumes from a saved state nearby. */
tl_status tl_input_inflate(tl_input *input, int64_t offset, tl_error *error);

bool tl_input_has_gzip(const tl_input *input, int64_t offset);
