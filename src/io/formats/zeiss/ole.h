/* The streams of an OLE compound file, as [MS-CFB] lays them out. Sentences leave the file's name to the
 * caller.
 *
 * It is parsed here, and not by libgsf, which needs GLib: that ends the process when an allocation fails. */
#pragma once

#include "io/samples.h"

typedef struct tl_ole_entry {
    uint32_t number, parent; /* places in the file's directory */
    char name[32];           /* in lower case */
    bool is_stream;
    uint32_t first_sector;
    int64_t bytes;
} tl_ole_entry;

/* Each sector's successor in its stream. */
typedef struct tl_ole_chains {
    uint8_t *next; /* little-endian words */
    int64_t count, sector_bytes;
} tl_ole_chains;

typedef struct tl_ole {
    tl_input input;
    tl_ole_chains sectors, small_sectors;
    uint8_t *small_streams; /* those below 4 KiB, which share one stream */
    int64_t small_bytes;
    tl_ole_entry *entries; /* by parent and name */
    int64_t entry_count;
} tl_ole;

/* Close `ole` even if this fails. */
tl_status tl_ole_open(const char *path, tl_ole *ole, tl_error *error);
void tl_ole_close(tl_ole *ole);

/* The stream at a path such as "ImageInfo/Angles", in any letter case; or NULL. */
const tl_ole_entry *tl_ole_find(const tl_ole *ole, const char *path);

/* Fails unless the file holds all of the stream. */
tl_status tl_ole_check(const tl_ole *ole, const tl_ole_entry *stream, tl_error *error);

/* Reads a part of a stream that passed the check. Several threads may call this at once. */
tl_status tl_ole_read(const tl_ole *ole, const tl_ole_entry *stream, int64_t offset, void *into,
                      int64_t bytes, tl_error *error);
