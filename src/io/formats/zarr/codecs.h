/* What Zarr's codecs do to a chunk's bytes. */
#pragma once

#include "core/status.h"

/* Returns false unless `packed` is sound and holds just `bytes`. It may run on any thread. */
typedef bool tl_zarr_decompressor(const void *packed, size_t packed_bytes, void *into, size_t bytes);

/* Fails with the name if this build has no such codec. */
tl_status tl_find_zarr_decompressor(const char *name, tl_zarr_decompressor **found, tl_error *error);

enum { TL_ZARR_CHECKSUM_BYTES = 4 };

/* Whether `data` are followed by their CRC-32C. */
bool tl_zarr_checksum_follows(const uint8_t *data, int64_t bytes);
