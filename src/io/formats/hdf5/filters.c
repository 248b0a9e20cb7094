#include "io/formats/hdf5/filters.h"

#include "core/numbers.h"
#include "io/codecs.h"
#include "io/samples.h"

#include <stdlib.h>

#ifdef TL_HAVE_BLOSC
#include <blosc.h>
#endif
#ifdef TL_HAVE_ZSTD
#include <zstd.h>
#endif

/* Where the filters keep their parameters, and bitshuffle's codes for what follows the shuffling. */
enum { LZF_CHUNK_BYTES = 2, SHUFFLED_SIZE = 2, SHUFFLED_BLOCK = 3, SHUFFLED_CODEC = 4 };
enum { THEN_NOTHING = 0, THEN_LZ4 = 2, THEN_ZSTD = 3 };

typedef struct bytes {
    const uint8_t *data;
    size_t size;
} bytes;

/* Or an empty name. */
static const char *codec_name(const tl_hdf5_filter *filter)
{
    const unsigned inner = filter->id == TL_HDF5_BITSHUFFLE ? filter->values[SHUFFLED_CODEC] : THEN_NOTHING;
    if (filter->id == H5Z_FILTER_DEFLATE) return "zlib";
    if (filter->id == TL_HDF5_LZF) return "lzf";
    if (filter->id == TL_HDF5_BLOSC) return "blosc";
    if (filter->id == TL_HDF5_LZ4 || inner == THEN_LZ4) return "lz4";
    return filter->id == TL_HDF5_ZSTD || inner == THEN_ZSTD ? "zstd" : "";
}

static tl_decompressor *codec_of(const tl_hdf5_filter *filter)
{
    return tl_find_decompressor(codec_name(filter));
}

/* Gives fewer if there are no more. */
static bytes take(bytes *from, size_t count)
{
    const bytes taken = {from->data, count < from->size ? count : from->size};
    *from = (bytes){from->data + taken.size, from->size - taken.size};
    return taken;
}

/* The most significant byte is first. */
static uint64_t take_number(bytes *from, size_t width)
{
    const bytes digits = take(from, width);
    return digits.size == width ? tl_unsigned_at(digits.data, (int)width, true) : 0;
}

/* LZ4 and bitshuffle both start with the decoded bytes of the chunk and of a block. Each block follows its
 * own length. */
static bytes take_block(bytes *from) { return take(from, take_number(from, 4)); }

static size_t decode_lz4_blocks(tl_decompressor *decode, bytes packed, uint8_t *into, size_t room)
{
    const size_t total = take_number(&packed, 8), most = take_number(&packed, 4);
    if (total > room || most == 0) return 0;
    for (size_t done = 0; done < total; done += most) {
        const size_t wanted = total - done < most ? total - done : most;
        const bytes block = take_block(&packed);
        if (block.size == wanted) /* which did not shrink, and was stored */
            memcpy(into + done, block.data, wanted);
        else if (decode(block.data, block.size, into + done, wanted) != wanted)
            return 0;
    }
    return total;
}

/* Of a matrix of 8 x 8 bits, with a row in each byte. */
static uint64_t transposed(uint64_t bits)
{
    static const uint64_t ABOVE[] = {0x00AA00AA00AA00AA, 0x0000CCCC0000CCCC, 0x00000000F0F0F0F0};
    for (int level = 0; level < 3; level++) {
        const int shift = 7 << level;
        const uint64_t differing = (bits ^ bits >> shift) & ABOVE[level];
        bits ^= differing | differing << shift;
    }
    return bits;
}

/* A shuffled block has the lowest bit of each of its samples, then the next bit, and so on. */
static void unshuffle_bits(const uint8_t *planes, uint8_t *into, size_t samples, size_t size)
{
    const size_t plane_bytes = samples / 8;
    for (size_t byte = 0; byte < size; byte++)
        for (size_t group = 0; group < plane_bytes; group++) {
            uint64_t bits = 0;
            for (size_t bit = 0; bit < 8; bit++)
                bits |= (uint64_t)planes[(8 * byte + bit) * plane_bytes + group] << 8 * bit;
            bits = transposed(bits);
            for (size_t i = 0; i < 8; i++) into[(8 * group + i) * size + byte] = (uint8_t)(bits >> 8 * i);
        }
}

/* The last block is cut to a multiple of 8 samples, and any further samples are stored as they are. */
static size_t decode_bitshuffle(const tl_hdf5_filter *filter, bytes packed, uint8_t *into, size_t room)
{
    enum { USUAL_BLOCK_BYTES = 8192, LEAST_USUAL_SAMPLES = 128 };
    tl_decompressor *decode = codec_of(filter);
    const size_t size = filter->values[SHUFFLED_SIZE], total = decode ? take_number(&packed, 8) : packed.size;
    if (size == 0 || total == 0 || total > room || total % size != 0) return 0;
    size_t samples = decode ? take_number(&packed, 4) / size : filter->values[SHUFFLED_BLOCK];
    if (samples == 0)
        samples = (size_t)tl_max(LEAST_USUAL_SAMPLES, (int64_t)(USUAL_BLOCK_BYTES / size / 8 * 8));
    if (samples % 8 != 0) return 0;
    const size_t shuffled = total / size / 8 * 8 * size,
                 most = samples * size < total ? samples * size : total;
    uint8_t *planes = decode ? malloc(most) : NULL;
    bool good = !decode || planes;
    for (size_t done = 0; good && done < shuffled; done += most) {
        const size_t wanted = shuffled - done < most ? shuffled - done : most;
        const bytes block = decode ? take_block(&packed) : take(&packed, wanted);
        good = !decode || decode(block.data, block.size, planes, wanted) == wanted;
        if (good) unshuffle_bits(decode ? planes : block.data, into + done, wanted / size, size);
    }
    free(planes);
    if (!good || packed.size < total - shuffled) return 0;
    memcpy(into + shuffled, packed.data, total - shuffled);
    return total;
}

tl_hdf5_filter tl_hdf5_filter_at(hid_t creation, int index)
{
    tl_hdf5_filter filter = {0};
    size_t count = TL_HDF5_FILTER_VALUES;
    filter.id = H5Pget_filter2(creation, (unsigned)index, NULL, &count, filter.values, sizeof filter.label,
                               filter.label, NULL);
    filter.label[strcspn(filter.label, ";")] = 0;
    return filter;
}

bool tl_hdf5_can_decode(const tl_hdf5_filter *filter)
{
    return codec_of(filter) ||
           (filter->id == TL_HDF5_BITSHUFFLE && filter->values[SHUFFLED_CODEC] == THEN_NOTHING);
}

size_t tl_hdf5_decode(const tl_hdf5_filter *filter, const void *packed, size_t packed_bytes, void *into,
                      size_t room)
{
    const bytes chunk = {packed, packed_bytes};
    if (packed_bytes == 0 || packed_bytes > INT32_MAX || room > TL_HDF5_MAX_CHUNK_BYTES ||
        !tl_hdf5_can_decode(filter))
        return 0;
    if (filter->id == TL_HDF5_BITSHUFFLE) return decode_bitshuffle(filter, chunk, into, room);
    tl_decompressor *decode = codec_of(filter);
    return filter->id == TL_HDF5_LZ4 ? decode_lz4_blocks(decode, chunk, into, room)
                                     : decode(packed, packed_bytes, into, room);
}

/* HDF5 does not tell a filter how large the chunk is. This is what the chunk states, but no more than its
 * codec can make of it. */
static size_t room_for(const tl_hdf5_filter *filter, bytes packed)
{
    enum { MOST_LZF_RATIO = 88, MOST_LZ4_RATIO = 255, MOST_RATIO = 1 << 15 };
    const bool is_framed = filter->id == TL_HDF5_LZ4 || filter->id == TL_HDF5_BITSHUFFLE;
    if (filter->id == TL_HDF5_LZF) /* whose parameter leaves out what a filter before it adds */
        return (size_t)tl_min(MOST_LZF_RATIO * (int64_t)packed.size,
                              filter->values[LZF_CHUNK_BYTES] ? filter->values[LZF_CHUNK_BYTES] + INT64_C(64)
                                                              : TL_HDF5_MAX_CHUNK_BYTES);
    if (is_framed && !codec_of(filter)) return packed.size;
    const size_t most = packed.size * (strcmp(codec_name(filter), "lz4") == 0 ? MOST_LZ4_RATIO : MOST_RATIO);
    size_t stated = is_framed ? take_number(&packed, 8) : 0;
#ifdef TL_HAVE_BLOSC
    if (filter->id == TL_HDF5_BLOSC && blosc_cbuffer_validate(packed.data, packed.size, &stated) != 0)
        return 0;
#endif
#ifdef TL_HAVE_ZSTD
    if (filter->id == TL_HDF5_ZSTD) stated = ZSTD_getFrameContentSize(packed.data, packed.size);
#endif
    return stated <= most ? stated : 0;
}

static size_t undo(H5Z_filter_t id, unsigned flags, size_t count, const unsigned values[],
                   size_t packed_bytes, size_t *held_bytes, void **held)
{
    tl_hdf5_filter filter = {.id = id};
    for (size_t i = 0; i < count && i < TL_HDF5_FILTER_VALUES; i++) filter.values[i] = values[i];
    const size_t room = flags & H5Z_FLAG_REVERSE ? room_for(&filter, (bytes){*held, packed_bytes}) : 0;
    void *into = room > 0 && room <= TL_HDF5_MAX_CHUNK_BYTES ? H5allocate_memory(room, true) : NULL;
    const size_t made = into ? tl_hdf5_decode(&filter, *held, packed_bytes, into, room) : 0;
    H5free_memory(made ? *held : into);
    if (!made) return 0;
    *held = into;
    *held_bytes = room;
    return made;
}

/* Nor does it tell a filter its number. */
#define UNDO(name, id)                                                                                       \
    static size_t name(unsigned flags, size_t count, const unsigned values[], size_t packed_bytes,           \
                       size_t *held_bytes, void **held)                                                      \
    {                                                                                                        \
        return undo(id, flags, count, values, packed_bytes, held_bytes, held);                               \
    }
UNDO(undo_lzf, TL_HDF5_LZF)
UNDO(undo_blosc, TL_HDF5_BLOSC)
UNDO(undo_lz4, TL_HDF5_LZ4)
UNDO(undo_bitshuffle, TL_HDF5_BITSHUFFLE)
UNDO(undo_zstd, TL_HDF5_ZSTD)

bool tl_hdf5_provide_filter(const tl_hdf5_filter *filter)
{
    static const H5Z_class2_t DECODERS[] = {
        {H5Z_CLASS_T_VERS, TL_HDF5_LZF, 0, 1, "lzf", NULL, NULL, undo_lzf},
        {H5Z_CLASS_T_VERS, TL_HDF5_BLOSC, 0, 1, "blosc", NULL, NULL, undo_blosc},
        {H5Z_CLASS_T_VERS, TL_HDF5_LZ4, 0, 1, "lz4", NULL, NULL, undo_lz4},
        {H5Z_CLASS_T_VERS, TL_HDF5_BITSHUFFLE, 0, 1, "bitshuffle", NULL, NULL, undo_bitshuffle},
        {H5Z_CLASS_T_VERS, TL_HDF5_ZSTD, 0, 1, "zstd", NULL, NULL, undo_zstd},
    };
    if (H5Zfilter_avail(filter->id) > 0) return true;
    for (size_t i = 0; i < TL_COUNT_OF(DECODERS); i++)
        if (DECODERS[i].id == filter->id) return tl_hdf5_can_decode(filter) && H5Zregister(&DECODERS[i]) >= 0;
    return false;
}
