#include "io/codecs.h"

#include "core/numbers.h"
#include "io/text.h"

#ifdef TL_HAVE_LZF
#include <lzf.h>
static size_t from_lzf(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    return lzf_decompress(packed, (unsigned)packed_bytes, into, (unsigned)room);
}
#endif

#ifdef TL_HAVE_LZ4
#include <lz4.h>
static size_t from_lz4(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    return (size_t)tl_max(0, LZ4_decompress_safe(packed, into, (int)packed_bytes, (int)room));
}
#endif

#ifdef TL_HAVE_ZSTD
#include <zstd.h>
static size_t from_zstd(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    const size_t made = ZSTD_decompress(into, room, packed, packed_bytes);
    return ZSTD_isError(made) ? 0 : made;
}
#endif

#ifdef TL_HAVE_BLOSC
#include <blosc.h>
static size_t from_blosc(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    size_t stated = 0;
    if (blosc_cbuffer_validate(packed, packed_bytes, &stated) != 0 || stated > room) return 0;
    return (size_t)tl_max(0, blosc_decompress_ctx(packed, into, room, 1));
}
#endif

#ifdef TL_HAVE_DEFLATE
#include <libdeflate.h>
static size_t from_deflate(bool gzip, const void *packed, size_t packed_bytes, void *into, size_t room)
{
    struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
    size_t made = 0;
    const bool good = decoder && (gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
                                     decoder, packed, packed_bytes, into, room, &made) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decoder);
    return good ? made : 0;
}

static size_t from_gzip(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    return from_deflate(true, packed, packed_bytes, into, room);
}

static size_t from_zlib(const void *packed, size_t packed_bytes, void *into, size_t room)
{
    return from_deflate(false, packed, packed_bytes, into, room);
}
#endif

tl_decompressor *tl_find_decompressor(const char *name)
{
    (void)name; /* in a build with none */
#ifdef TL_HAVE_LZF
    if (tl_same_word(name, "lzf")) return from_lzf;
#endif
#ifdef TL_HAVE_LZ4
    if (tl_same_word(name, "lz4")) return from_lz4;
#endif
#ifdef TL_HAVE_ZSTD
    if (tl_same_word(name, "zstd")) return from_zstd;
#endif
#ifdef TL_HAVE_BLOSC
    if (tl_same_word(name, "blosc")) return from_blosc;
#endif
#ifdef TL_HAVE_DEFLATE
    if (tl_same_word(name, "gzip")) return from_gzip;
    if (tl_same_word(name, "zlib")) return from_zlib;
#endif
    return NULL;
}
