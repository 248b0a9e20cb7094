#include "io/samples.h"

#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

tl_status tl_input_open(const char *path, tl_input *input, tl_error *error)
{
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    *input = (tl_input){open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), 0, NULL};
    if (input->descriptor < 0 && errno == ENOENT)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no such file");
    struct stat entry;
    if (input->descriptor < 0 || fstat(input->descriptor, &entry) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file cannot be opened (%s)", strerror(errno));
    if (!S_ISREG(entry.st_mode)) return TL_FAIL(error, TL_ERROR_INPUT, "this is not a regular file");
    if (entry.st_size == 0) return TL_FAIL(error, TL_ERROR_INPUT, "the file is empty");
    input->bytes = entry.st_size;
    return TL_OK;
}

tl_status tl_input_read(const tl_input *input, int64_t offset, void *into, int64_t bytes, tl_error *error)
{
    if (input->decoder) return input->decoder->read(input->decoder, offset, into, bytes, error);
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(input->descriptor, (char *)into + done, (size_t)(bytes - done), offset + done);
        if (got == 0) return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short");
        if (got > 0)
            done += got;
        else if (errno != EINTR)
            return TL_FAIL(error, TL_ERROR_INPUT, "the file cannot be read (%s)", strerror(errno));
    }
    return TL_OK;
}

void tl_input_close(tl_input *input)
{
    if (input->decoder) input->decoder->release(input->decoder);
    input->decoder = NULL;
    if (input->descriptor >= 0) close(input->descriptor);
    input->descriptor = -1;
}

int64_t tl_read_file_start(const char *path, void *into, int64_t bytes)
{
    tl_input input;
    const bool is_read =
        tl_input_open(path, &input, NULL) == TL_OK && tl_input_read(&input, 0, into, bytes, NULL) == TL_OK;
    tl_input_close(&input);
    return is_read ? input.bytes : -1;
}

tl_status tl_input_peek(const tl_input *input, tl_input_window *window, int64_t offset, int64_t bytes,
                        const uint8_t **data, tl_error *error)
{
    if (offset < window->start || offset + bytes > window->end) {
        const int64_t wanted = tl_clamp(input->bytes - offset, bytes, sizeof window->bytes);
        window->start = window->end = offset;
        TL_TRY(tl_input_read(input, offset, window->bytes, wanted, error));
        window->end += wanted;
    }
    *data = window->bytes + (offset - window->start);
    return TL_OK;
}

tl_status tl_input_expect(const tl_input *input, int64_t bytes, tl_error *error)
{
    if (input->decoder) return input->decoder->expect(input->decoder, bytes, error);
    if (bytes <= input->bytes) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the file is cut short, with %" PRId64 " bytes where its header promises %" PRId64,
                   input->bytes, bytes);
}

tl_status tl_expect_expansion(int64_t packed, int64_t bytes, int64_t best_ratio, tl_error *error)
{
    if (bytes / best_ratio <= packed) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the file is cut short: %" PRId64 " compressed bytes cannot expand to the %" PRId64
                   " that its header promises",
                   packed, bytes);
}

void tl_swap_bytes(void *data, int64_t count, size_t size)
{
#define SWAP(bits)                                                                                           \
    for (char *at = data; size * 8 == (bits) && count > 0; count--, at += (bits) / 8) {                      \
        uint##bits##_t word;                                                                                 \
        memcpy(&word, at, sizeof word);                                                                      \
        word = __builtin_bswap##bits(word);                                                                  \
        memcpy(at, &word, sizeof word);                                                                      \
    }
    SWAP(16)
    SWAP(32)
    SWAP(64)
#undef SWAP
}

/* `count` runs of `length` bytes, which lie `pitch` apart in the file and end up side by side. */
static tl_status read_runs(const tl_input *input, int64_t offset, int64_t count, int64_t length,
                           int64_t pitch, char *into, tl_error *error)
{
    /* Reading through a small gap costs less than another system call. */
    enum { SMALL_GAP = 8 << 10, BATCH_BYTES = 256 << 10 };
    if (length == pitch) return tl_input_read(input, offset, into, count * length, error);
    int64_t batch = tl_min(count, BATCH_BYTES / pitch);
    if (pitch - length > SMALL_GAP || batch < 2) {
        for (int64_t run = 0; run < count; run++)
            TL_TRY(tl_input_read(input, offset + run * pitch, into + run * length, length, error));
        return TL_OK;
    }
    char *span = tl_allocate_aligned(batch * pitch, 1, error);
    tl_status status = span ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t first = 0; first < count && status == TL_OK; first += batch) {
        int64_t runs = tl_min(batch, count - first);
        status = tl_input_read(input, offset + first * pitch, span, (runs - 1) * pitch + length, error);
        for (int64_t run = 0; run < runs && status == TL_OK; run++)
            memcpy(into + (first + run) * length, span + run * pitch, (size_t)length);
    }
    free(span);
    return status;
}

tl_status tl_read_samples(const tl_input *input, const tl_samples *samples, const int64_t start[3],
                          const tl_array *into, tl_error *error)
{
    int64_t size = (int64_t)tl_type_size(into->type);
    int64_t row_pitch = samples->columns * size, frame_pitch = samples->rows * row_pitch;
    int64_t offset = samples->offset + start[0] * frame_pitch + start[1] * row_pitch + start[2] * size;
    int64_t row_bytes = into->shape[2] * size, frame_bytes = into->shape[1] * row_bytes;
    if (row_bytes == row_pitch)
        TL_TRY(read_runs(input, offset, into->shape[0], frame_bytes, frame_pitch, into->data, error));
    else
        for (int64_t frame = 0; frame < into->shape[0]; frame++)
            TL_TRY(read_runs(input, offset + frame * frame_pitch, into->shape[1], row_bytes, row_pitch,
                             (char *)into->data + frame * frame_bytes, error));
    if (samples->swapped) tl_swap_bytes(into->data, tl_element_count(into->shape), (size_t)size);
    return TL_OK;
}

tl_status tl_import_channels(const tl_array *theirs, int32_t channels, const char *name, tl_array *ours,
                             tl_error *error)
{
    if (!theirs || (channels == 1 && theirs->axes != 4)) return tl_array_import(theirs, 0, name, ours, error);
    if (theirs->axes != 4 || theirs->shape[3] != channels)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file has %d channels for each voxel, but %s has %" PRId64,
                       (int)channels, name, theirs->axes == 4 ? theirs->shape[3] : 1);
    tl_array first = *theirs;
    first.axes = 3;
    TL_TRY(tl_array_import(&first, 0, name, ours, error));
    ours->strides[3] = theirs->strides[3];
    return TL_OK;
}

tl_array tl_channel_of(const tl_array *first, int32_t channel)
{
    return tl_array_slice(first, 3, channel, 1);
}

tl_array tl_split_channels(const tl_array *joined, int32_t channels)
{
    tl_array first = *joined;
    first.shape[2] /= channels;
    first.strides[3] = joined->strides[2];
    first.strides[2] *= channels;
    return first;
}

tl_array tl_with_channels_first(const tl_array *first, int32_t channels)
{
    const int64_t *shape = first->shape, *strides = first->strides;
    return (tl_array){first->data,
                      first->type,
                      TL_HOST,
                      4,
                      .shape = {channels, shape[0], shape[1], shape[2]},
                      .strides = {strides[3], strides[0], strides[1], strides[2]}};
}

char tl_type_kind(tl_type type) { return tl_type_name(type)[0]; }

bool tl_find_type(char kind, size_t bytes, tl_type *type)
{
    for (*type = TL_FLOAT32; tl_type_size(*type); ++*type)
        if (tl_type_kind(*type) == kind && tl_type_size(*type) == bytes) return true;
    return false;
}
