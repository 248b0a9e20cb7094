/* Finding and decoding chunks. */
#include "core/memory.h"
#include "io/formats/zarr/array.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char *tl_zarr_chunk_path(const tl_zarr_array *array, const int64_t position[3], tl_error *error)
{
    char name[TL_ZARR_MAX_AXES * 24] = "c";
    int length = 1;
    for (int axis = 3 - array->axes; axis < 3; axis++)
        length += snprintf(name + length, sizeof name - (size_t)length, "%c%" PRId64, array->separator,
                           axis < 0 ? 0 : position[axis]);
    return tl_new_text(error, "%s/%s", array->folder, name + (array->prefixed ? 0 : 2));
}

/* Where a chunk lies in its file. */
typedef struct extent {
    int64_t offset, bytes; /* both are -1 if it is not stored */
} extent;

enum { CHECKSUM_BYTES = 4 };

/* Whether `data` are followed by their CRC-32C. */
static bool checksum_follows(const uint8_t *data, int64_t bytes)
{
    const uint32_t castagnoli = 0x82F63B78;
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * castagnoli;
    }
    for (int64_t i = 0; i < bytes; i++) sum = sum >> 8 ^ table[(sum ^ data[i]) & 0xFF];
    return ~sum == tl_little_word(data + bytes);
}

static tl_status refuse_index(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the shard is cut short, or its index is damaged");
}

static tl_status check_index(const tl_input *input, extent index, tl_error *error)
{
    uint8_t *all = tl_allocate_aligned(index.bytes, 1, error);
    tl_status status = all ? tl_input_read(input, index.offset, all, index.bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK && !checksum_follows(all, index.bytes - CHECKSUM_BYTES)) status = refuse_index(error);
    free(all);
    return status;
}

/* The checksum is tested with the first chunk alone, so that a shard's index is not read again for each. */
static tl_status find_in_shard(const tl_zarr_shards *shards, const tl_input *input, const int64_t position[3],
                               extent *found, tl_error *error)
{
    int64_t entry = 0;
    for (int axis = 0; axis < 3; axis++)
        entry = entry * shards->chunks[axis] + position[axis] % shards->chunks[axis];
    extent index = {0,
                    shards->entries * (int64_t)sizeof *found + (shards->has_checksum ? CHECKSUM_BYTES : 0)};
    if (index.bytes > input->bytes) return refuse_index(error);
    if (!shards->index_first) index.offset = input->bytes - index.bytes;
    if (shards->has_checksum && entry == 0) TL_TRY(check_index(input, index, error));
    TL_TRY(tl_input_read(input, index.offset + entry * (int64_t)sizeof *found, found, sizeof *found, error));
    if (shards->swapped) tl_swap_bytes(found, 2, sizeof(int64_t));
    const bool is_inside =
        found->offset >= 0 && found->bytes > 0 && found->bytes <= input->bytes - found->offset;
    return is_inside || (found->offset == -1 && found->bytes == -1) ? TL_OK : refuse_index(error);
}

static tl_status refuse_chunk(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the chunk is cut short or damaged, or is not what the array's metadata describe");
}

/* Replaces the stored bytes by the samples, in the file's byte order. */
static tl_status decode(const tl_zarr_coding *coding, uint8_t **data, int64_t stored, int64_t bytes,
                        tl_error *error)
{
    if (coding->has_checksum) stored -= CHECKSUM_BYTES;
    if (stored <= 0 || (coding->has_checksum && !checksum_follows(*data, stored))) return refuse_chunk(error);
    if (!coding->decompress) return stored == bytes ? TL_OK : refuse_chunk(error);
    enum { BEST_RATIO = 1 << 15 }; /* zstd's, which takes 4 bytes for a constant block of 128 KiB */
    TL_TRY(tl_expect_expansion(stored, bytes, BEST_RATIO, error));
    uint8_t *packed = *data;
    *data = tl_allocate_aligned(bytes, 1, error);
    tl_status status = !*data ? TL_ERROR_MEMORY
                       : coding->decompress(packed, (size_t)stored, *data, (size_t)bytes) == (size_t)bytes
                           ? TL_OK
                           : refuse_chunk(error);
    free(packed);
    return status;
}

static tl_status read_coded(const tl_zarr_array *array, const tl_input *input, extent stored,
                            const int64_t start[3], const tl_array *into, tl_error *error)
{
    enum { MOST_OVERHEAD = 1 << 16 };
    const tl_zarr_coding *coding = &array->coding;
    const int64_t bytes = coding->elements * (int64_t)tl_type_size(array->type);
    if (stored.bytes > 2 * bytes + MOST_OVERHEAD) return refuse_chunk(error);
    uint8_t *data = tl_allocate_aligned(stored.bytes, 1, error);
    tl_status status =
        data ? tl_input_read(input, stored.offset, data, stored.bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK) status = decode(coding, &data, stored.bytes, bytes, error);
    if (status == TL_OK) {
        if (array->swapped) tl_swap_bytes(data, coding->elements, tl_type_size(array->type));
        tl_array chunk = tl_contiguous_array(data, array->type, TL_HOST, array->chunks.brick);
        memcpy(chunk.strides, coding->strides, sizeof coding->strides);
        const tl_array part = tl_array_region(&chunk, start, into->shape);
        tl_array_copy(NULL, into, &part);
    }
    free(data);
    return status;
}

static tl_status fill(const tl_zarr_array *array, const tl_array *into)
{
    tl_array value = tl_contiguous_array(&(double){array->fill}, TL_FLOAT64, TL_HOST, into->shape);
    memset(value.strides, 0, sizeof value.strides);
    tl_array_copy(NULL, into, &value);
    return TL_OK;
}

static tl_status read_file(const tl_zarr_array *array, const tl_input *input, const tl_brick_part *piece,
                           const tl_array *into, tl_error *error)
{
    extent stored = {0, input->bytes};
    if (array->shards.entries) TL_TRY(find_in_shard(&array->shards, input, piece->position, &stored, error));
    if (stored.offset < 0) return fill(array, into);
    if (array->coding.is_used) return read_coded(array, input, stored, piece->start, into, error);
    const int64_t *chunk = array->chunks.brick;
    if (stored.bytes != tl_byte_count(chunk, array->type)) return refuse_chunk(error);
    return tl_read_samples(input, &(tl_samples){stored.offset, chunk[1], chunk[2], array->swapped},
                           piece->start, into, error);
}

static tl_status read_part(void *argument, const tl_brick_part *piece, const tl_array *into, tl_error *error)
{
    const tl_zarr_array *array = argument;
    int64_t file[3];
    for (int axis = 0; axis < 3; axis++)
        file[axis] = piece->position[axis] / (array->shards.entries ? array->shards.chunks[axis] : 1);
    char *path = tl_zarr_chunk_path(array, file, error);
    if (!path) return TL_ERROR_MEMORY;
    tl_input input = {.descriptor = -1};
    const bool is_stored = access(path, F_OK) == 0 || errno != ENOENT;
    tl_status status = is_stored ? tl_input_open(path, &input, error) : fill(array, into);
    if (is_stored && status == TL_OK) status = read_file(array, &input, piece, into, error);
    tl_input_close(&input);
    tl_blame(error, status, path);
    free(path);
    return status;
}

tl_status tl_zarr_read(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                       const tl_array *into, tl_error *error)
{
    tl_zarr_array copy = *array;
    return tl_read_bricks(pool, &(tl_brick_source){array->chunks, array->type, read_part, &copy, false},
                          start, into, error);
}
