#include "io/formats/zarr/codecs.h"

#include "io/samples.h"
#include "io/text.h"

#ifdef TL_HAVE_BLOSC
#include <blosc.h>

static bool from_blosc(const void *packed, size_t packed_bytes, void *into, size_t bytes)
{
    size_t stated = 0;
    return blosc_cbuffer_validate(packed, packed_bytes, &stated) == 0 && stated == bytes &&
           blosc_decompress_ctx(packed, into, bytes, 1) == (int)bytes;
}
#endif

#ifdef TL_HAVE_ZSTD
#include <zstd.h>

static bool from_zstd(const void *packed, size_t packed_bytes, void *into, size_t bytes)
{
    return ZSTD_decompress(into, bytes, packed, packed_bytes) == bytes;
}
#endif

#ifdef TL_HAVE_DEFLATE
#include <libdeflate.h>

static bool from_deflate(bool gzip, const void *packed, size_t packed_bytes, void *into, size_t bytes)
{
    struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
    const bool good = decoder && (gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
                                     decoder, packed, packed_bytes, into, bytes, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decoder);
    return good;
}

static bool from_gzip(const void *packed, size_t packed_bytes, void *into, size_t bytes)
{
    return from_deflate(true, packed, packed_bytes, into, bytes);
}

static bool from_zlib(const void *packed, size_t packed_bytes, void *into, size_t bytes)
{
    return from_deflate(false, packed, packed_bytes, into, bytes);
}
#endif

tl_status tl_find_zarr_decompressor(const char *name, tl_zarr_decompressor **found, tl_error *error)
{
    *found = NULL;
#ifdef TL_HAVE_BLOSC
    if (tl_same_word(name, "blosc")) *found = from_blosc;
#endif
#ifdef TL_HAVE_ZSTD
    if (tl_same_word(name, "zstd")) *found = from_zstd;
#endif
#ifdef TL_HAVE_DEFLATE
    if (tl_same_word(name, "gzip")) *found = from_gzip;
    if (tl_same_word(name, "zlib")) *found = from_zlib;
#endif
    if (*found) return TL_OK;
    if (tl_word_is_among(name, "blosc zstd gzip zlib"))
        return TL_FAIL(error, TL_ERROR_INPUT, "this build of tomolith was made without %s support", name);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the array uses the codec \"%.40s\", and only blosc, zstd, gzip and zlib can be read",
                   name);
}

bool tl_zarr_checksum_follows(const uint8_t *data, int64_t bytes)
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
