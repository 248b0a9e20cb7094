#include "io/formats/hdf5/chunks.h"

#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* HDF5 walks its whole index to find one chunk's address. Each thread holds two copies of a compressed chunk.
 */
enum { MAX_ADDRESSES = 8192, MAX_DECODED_BYTES = 128 << 20 };

static int64_t address_of(tl_hdf5_reader *self, int64_t number, const hsize_t corner[3])
{
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    unsigned skipped_filters = 0;
    if (!self->addresses[number] &&
        H5Dget_chunk_info_by_coord(self->dataset, corner, &skipped_filters, &address, &bytes) >= 0 &&
        address != HADDR_UNDEF)
        self->addresses[number] = (int64_t)address;
    return self->addresses[number];
}

/* For free(); or NULL. */
static void *fetch(const tl_hdf5_reader *self, const hsize_t corner[3], hsize_t *bytes)
{
    uint32_t skipped_filters = 0;
    if (H5Dget_chunk_storage_size(self->dataset, corner, bytes) < 0 || *bytes == 0 ||
        *bytes > (hsize_t)2 * MAX_DECODED_BYTES)
        return NULL;
    void *packed = malloc(*bytes);
#if H5_VERSION_GE(2, 0, 0)
#define READ_CHUNK H5Dread_chunk1
#else
#define READ_CHUNK H5Dread_chunk
#endif
    if (packed && READ_CHUNK(self->dataset, H5P_DEFAULT, corner, &skipped_filters, packed) >= 0 &&
        !skipped_filters)
        return packed;
    free(packed);
    return NULL;
}

/* A shuffled chunk has the first byte of every sample, then the second, and so on. */
static void unshuffle(const tl_array *planes, const tl_array *into, int64_t plane_bytes)
{
    const int64_t size = (int64_t)tl_type_size(into->type), columns = into->shape[2];
    for (int64_t line = 0; line < into->shape[0] * into->shape[1]; line++) {
        const uint8_t *from = (const uint8_t *)planes->data +
                              tl_array_offset(planes, line / into->shape[1], line % into->shape[1], 0);
        uint8_t *to = (uint8_t *)into->data + line * columns * size;
        for (int64_t byte = 0; byte < size; byte++)
            for (int64_t i = 0; i < columns; i++) to[i * size + byte] = from[byte * plane_bytes + i];
    }
}

/* HDF5 must not get a chunk that failed here: it inflates without bound, and reads past one that is short. */
static tl_status decode_part(const tl_hdf5_reader *self, const tl_brick_part *piece, const hsize_t corner[3],
                             const tl_array *into, bool *tried, tl_error *error)
{
    hsize_t in_bytes = 0;
    void *packed = NULL;
    TL_QUIETLY(packed = fetch(self, corner, &in_bytes));
    const size_t out_bytes = (size_t)tl_byte_count(self->chunks.brick, into->type);
    void *room = packed ? malloc(out_bytes) : NULL;
    errno = 0;
    const bool good = room && tl_hdf5_decode(&self->filter, packed, in_bytes, room, out_bytes) == out_bytes;
    *tried = good || (room && errno != ENOMEM);
    if (good) {
        tl_array chunk =
            tl_contiguous_array(room, self->shuffled ? TL_UINT8 : into->type, TL_HOST, self->chunks.brick);
        tl_array part = tl_array_region(&chunk, piece->start, into->shape);
        if (self->shuffled)
            unshuffle(&part, into, tl_element_count(chunk.shape));
        else
            tl_array_copy(NULL, into, &part);
    }
    free(room);
    free(packed);
    if (good || !*tried) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the data cannot be read (a chunk is damaged, or decodes to another size than its own)");
}

/* What is unusual about a chunk, such as being unwritten, is left to HDF5. */
static tl_status read_part(void *argument, const tl_brick_part *piece, const tl_array *into, tl_error *error)
{
    tl_hdf5_reader *self = argument;
    const int64_t *chunk = self->chunks.brick;
    hsize_t corner[3];
    int64_t start[3], address = 0;
    for (int axis = 0; axis < 3; axis++) {
        corner[axis] = (hsize_t)piece->position[axis] * (hsize_t)chunk[axis];
        start[axis] = (int64_t)corner[axis] + piece->start[axis];
    }
    bool is_decoded = false;
    if (self->filter.id) TL_TRY(decode_part(self, piece, corner, into, &is_decoded, error));
    if (is_decoded) return TL_OK;
    if (self->offset) address = self->offset + piece->number * tl_byte_count(chunk, into->type);
    if (self->addresses) TL_QUIETLY(address = address_of(self, piece->number, corner));
    if (address)
        return tl_read_samples(&self->input, &(tl_samples){address, chunk[1], chunk[2], false}, piece->start,
                               into, error);
    tl_status status = TL_OK;
    TL_QUIETLY(status = tl_hdf5_read_region(self, start, into, error));
    return status;
}

static tl_status read_chunked(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    const tl_brick_source source = {((tl_hdf5_reader *)reader)->chunks, reader->info.type, read_part, reader,
                                    false};
    return tl_blame(error, tl_read_bricks(tl_reader_pool(reader), &source, start, into, error), reader->name);
}

static tl_status read_contiguous(tl_reader *reader, const int64_t start[3], const tl_array *into,
                                 tl_error *error)
{
    const tl_hdf5_reader *self = (tl_hdf5_reader *)reader;
    const tl_samples samples = {self->offset, reader->info.shape[1], reader->info.shape[2], false};
    return tl_read_samples(&self->input, &samples, start, into, error);
}

static bool is_native(const tl_hdf5_reader *self)
{
    hid_t stored = H5Dget_type(self->dataset), native = tl_hdf5_native_type(self->reader.info.type);
    bool same = H5Tequal(stored, native) > 0;
    tl_hdf5_release(native);
    tl_hdf5_release(stored);
    return same;
}

/* Versions of HDF5 disagree on whether an address counts a user's block at the start of the file. */
static bool share_file(tl_hdf5_reader *self)
{
    hid_t file = H5Iget_file_id(self->dataset);
    hid_t access = H5Fget_access_plist(file), creation = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    void *descriptor = NULL;
    if (H5Pget_driver(access) == H5FD_SEC2 && H5Pget_userblock(creation, &user_block) >= 0 && !user_block &&
        H5Fget_vfd_handle(file, access, &descriptor) >= 0)
        self->input.descriptor = fcntl(*(int *)descriptor, F_DUPFD_CLOEXEC, 0);
    tl_hdf5_release(creation);
    tl_hdf5_release(access);
    tl_hdf5_release(file);
    return self->input.descriptor >= 0;
}

/* HDF5 gives wrong addresses for some datasets whose frames may grow. */
static bool has_fixed_frames(hid_t dataset)
{
    hsize_t lengths[3], limits[3];
    hid_t space = H5Dget_space(dataset);
    bool fixed = H5Sget_simple_extent_dims(space, lengths, limits) == 3 && lengths[1] == limits[1] &&
                 lengths[2] == limits[2];
    tl_hdf5_release(space);
    return fixed;
}

static bool locate_plain_chunks(tl_hdf5_reader *self)
{
    H5D_chunk_index_t index = H5D_CHUNK_IDX_BTREE;
    if (!has_fixed_frames(self->dataset) || !share_file(self)) return false;
    const int64_t count = tl_count_all_bricks(&self->chunks);
    if (H5Dget_chunk_index_type(self->dataset, &index) >= 0 && index == H5D_CHUNK_IDX_NONE)
        self->offset = tl_hdf5_find_chunks(self->dataset, &self->chunks, self->reader.info.type);
    else if (count <= MAX_ADDRESSES)
        self->addresses = tl_allocate(count, sizeof *self->addresses, NULL);
    return self->offset || self->addresses;
}

static bool can_read_chunks(tl_hdf5_reader *self, hid_t creation)
{
    hsize_t chunk[3];
    if (H5Pget_chunk(creation, 3, chunk) != 3) return false;
    for (int axis = 0; axis < 3; axis++) {
        self->chunks.shape[axis] = self->reader.info.shape[axis];
        self->chunks.brick[axis] = (int64_t)chunk[axis];
    }
    if (tl_check_shape(self->chunks.brick, "a chunk", NULL) != TL_OK) return false;
    const int filters = H5Pget_nfilters(creation);
    if (filters == 0) return locate_plain_chunks(self);
    self->shuffled = tl_hdf5_filter_at(creation, 0).id == H5Z_FILTER_SHUFFLE;
    const tl_hdf5_filter last = tl_hdf5_filter_at(creation, filters - 1);
    unsigned options = 0; /* which may leave the chunks at the edges unfiltered, without a mark */
    if (H5Pget_chunk_opts(creation, &options) < 0 || options || filters != 1 + self->shuffled ||
        !tl_hdf5_can_decode(&last) ||
        tl_byte_count(self->chunks.brick, self->reader.info.type) > MAX_DECODED_BYTES)
        return false;
    self->filter = last;
    return true;
}

void tl_hdf5_choose_kind(tl_hdf5_reader *self)
{
    static const tl_reader_kind CONTIGUOUS = {read_contiguous, tl_hdf5_close_reader, false};
    static const tl_reader_kind CHUNKED = {read_chunked, tl_hdf5_close_reader, true};
    if (!is_native(self)) return;
    hid_t creation = H5Dget_create_plist(self->dataset);
    const H5D_layout_t layout = H5Pget_layout(creation);
    const haddr_t offset = layout == H5D_CONTIGUOUS ? H5Dget_offset(self->dataset) : HADDR_UNDEF;
    if (offset != HADDR_UNDEF && share_file(self)) {
        self->offset = (int64_t)offset;
        self->reader.kind = &CONTIGUOUS;
        self->reader.concurrent = true;
    }
    if (layout == H5D_CHUNKED && can_read_chunks(self, creation)) self->reader.kind = &CHUNKED;
    tl_hdf5_release(creation);
}
