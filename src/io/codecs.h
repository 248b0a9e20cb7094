/* The general compressors that HDF5's filters and Zarr's codecs are built on. */
#pragma once

#include <stddef.h>

/* Returns how many bytes it made; or 0 if `packed` is damaged or needs more room, or if errno tells of a want
 * of memory. It may run on any thread. */
typedef size_t tl_decompressor(const void *packed, size_t packed_bytes, void *into, size_t room);

/* Or NULL, if this build has none of that name. */
tl_decompressor *tl_find_decompressor(const char *name);
