#include "io/formats/zeiss/ole.h"

#include "core/memory.h"
#include "io/text.h"

#include <stdlib.h>

#define NO_ENTRY 0xFFFFFFFFU

/* Offsets in the header, and in an entry of the directory. */
enum {
    SECTOR_SHIFT = 30,
    TABLE_SECTORS = 44,
    DIRECTORY = 48,
    SMALL_TABLE = 60,
    MORE_TABLES = 68,
    TABLES = 76
};
enum { KIND = 66, LEFT = 68, RIGHT = 72, CHILD = 76, FIRST_SECTOR = 116, SIZE = 120 };

enum { HEADER_BYTES = 512, ENTRY_BYTES = 128, SMALL_SECTOR_BYTES = 64, LARGE_STREAM = 4096, STREAM_KIND = 2 };
enum { LARGEST_SECTOR = 4096, MOST_LOADED_BYTES = 64 << 20 };

static tl_status refuse_damage(const char *part, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, or its %s is damaged", part);
}

static int64_t next_sector(const tl_ole_chains *chains, int64_t sector)
{
    return tl_little_word(chains->next + 4 * sector);
}

/* The header fills the room of one sector. */
static int64_t offset_of(const tl_ole *ole, int64_t sector)
{
    return (sector + 1) * ole->sectors.sector_bytes;
}

/* The file's own tables are not streams in this sense, however short. */
static bool is_small(const tl_ole_entry *stream) { return stream->is_stream && stream->bytes < LARGE_STREAM; }

tl_status tl_ole_check(const tl_ole *ole, const tl_ole_entry *stream, tl_error *error)
{
    const bool small = is_small(stream);
    const tl_ole_chains *chains = small ? &ole->small_sectors : &ole->sectors;
    const int64_t size = chains->sector_bytes, room = small ? ole->small_bytes : ole->input.bytes - size;
    if (stream->bytes < 0 || stream->bytes > room) return refuse_damage("directory", error);
    int64_t sector = stream->first_sector;
    for (int64_t left = stream->bytes; left > 0; left -= size, sector = next_sector(chains, sector))
        if (sector >= chains->count || sector * size + tl_min(left, size) > room)
            return refuse_damage("table of sectors", error);
    /* A chain may have sectors to spare, but one that loops never ends. */
    for (int64_t spare = stream->bytes / size + 8; stream->bytes > 0 && sector < chains->count; spare--) {
        if (spare == 0) return refuse_damage("table of sectors", error);
        sector = next_sector(chains, sector);
    }
    return TL_OK;
}

tl_status tl_ole_read(const tl_ole *ole, const tl_ole_entry *stream, int64_t offset, void *into,
                      int64_t bytes, tl_error *error)
{
    const tl_ole_chains *chains = is_small(stream) ? &ole->small_sectors : &ole->sectors;
    const int64_t size = chains->sector_bytes;
    int64_t sector = stream->first_sector;
    for (; offset >= size; offset -= size) sector = next_sector(chains, sector);
    for (int64_t done = 0; done < bytes; offset = 0) {
        const int64_t first = sector;
        int64_t run = size - offset;
        for (; done + run < bytes && next_sector(chains, sector) == sector + 1; run += size) sector++;
        run = tl_min(run, bytes - done);
        if (is_small(stream))
            memcpy((char *)into + done, ole->small_streams + first * size + offset, (size_t)run);
        else
            TL_TRY(
                tl_input_read(&ole->input, offset_of(ole, first) + offset, (char *)into + done, run, error));
        done += run;
        sector = next_sector(chains, sector);
    }
    return TL_OK;
}

/* The header lists the first sectors of the table, and a chain of its own lists the rest. */
static tl_status load_sectors(tl_ole *ole, const uint8_t header[HEADER_BYTES], tl_error *error)
{
    tl_ole_chains *chains = &ole->sectors;
    const int64_t size = chains->sector_bytes, in_file = tl_ceil_div(ole->input.bytes, size) - 1;
    const int64_t parts = tl_min(tl_little_word(header + TABLE_SECTORS), tl_ceil_div(4 * in_file, size));
    if (parts == 0) return refuse_damage("header", error);
    chains->next = tl_allocate_aligned(parts, (size_t)size, error);
    if (!chains->next) return TL_ERROR_MEMORY;
    uint8_t more[LARGEST_SECTOR];
    const uint8_t *listed = header + TABLES, *end = header + HEADER_BYTES, *link = header + MORE_TABLES;
    for (int64_t part = 0; part < parts; part++, listed += 4) {
        if (listed == end) {
            TL_TRY(tl_input_read(&ole->input, offset_of(ole, tl_little_word(link)), more, size, error));
            listed = more;
            link = end = more + size - 4;
        }
        TL_TRY(tl_input_read(&ole->input, offset_of(ole, tl_little_word(listed)), chains->next + part * size,
                             size, error));
    }
    chains->count = tl_min(in_file, parts * size / 4);
    return TL_OK;
}

/* One of the file's own streams, for free(). With `*bytes` below 0, it is as long as its chain. */
static tl_status load_chain(const tl_ole *ole, uint32_t first, int64_t *bytes, uint8_t **data,
                            tl_error *error)
{
    const tl_ole_chains *chains = &ole->sectors;
    if (*bytes < 0) {
        *bytes = 0;
        for (int64_t sector = first; sector < chains->count && *bytes <= ole->input.bytes;
             sector = next_sector(chains, sector))
            *bytes += chains->sector_bytes;
    }
    const tl_ole_entry stream = {.first_sector = first, .bytes = *bytes};
    TL_TRY(tl_ole_check(ole, &stream, error));
    if (*bytes > MOST_LOADED_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its directory or its small streams are past the limit of %d MiB",
                       MOST_LOADED_BYTES >> 20);
    *data = tl_allocate(*bytes + 1, 1, error);
    return *data ? tl_ole_read(ole, &stream, 0, *data, *bytes, error) : TL_ERROR_MEMORY;
}

static tl_ole_entry entry_at(const tl_ole *ole, const uint8_t *directory, uint32_t number, uint32_t parent)
{
    const uint8_t *stored = directory + (int64_t)number * ENTRY_BYTES;
    /* With small sectors, old writers leave rubbish in the upper half of the size. */
    const int size_bytes = ole->sectors.sector_bytes == HEADER_BYTES ? 4 : 8;
    tl_ole_entry entry = {.number = number,
                          .parent = parent,
                          .is_stream = stored[KIND] == STREAM_KIND,
                          .first_sector = tl_little_word(stored + FIRST_SECTOR),
                          .bytes = (int64_t)(tl_unsigned_at(stored + SIZE, size_bytes, false) & INT64_MAX)};
    for (size_t i = 0; i + 1 < sizeof entry.name && (stored[2 * i] || stored[2 * i + 1]); i++)
        entry.name[i] = (char)(stored[2 * i + 1] ? '?' : tl_lower((char)stored[2 * i]));
    return entry;
}

static int compare_entries(const void *first, const void *second)
{
    const tl_ole_entry *a = first, *b = second;
    if (a->parent != b->parent) return a->parent < b->parent ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* Each folder is a tree of siblings, which not every writer keeps in order. So all are listed and sorted. */
static tl_status list_entries(tl_ole *ole, uint8_t *directory, int64_t count, tl_error *error)
{
    enum { SEEN = 0xFF };
    if (count == 0) return refuse_damage("directory", error);
    ole->entries = tl_allocate(count, sizeof *ole->entries, error);
    if (!ole->entries) return TL_ERROR_MEMORY;
    ole->entries[ole->entry_count++] = entry_at(ole, directory, 0, NO_ENTRY);
    directory[KIND] = SEEN;
    for (const tl_ole_entry *entry = ole->entries; entry < ole->entries + ole->entry_count; entry++)
        for (int link = LEFT; link <= CHILD; link += 4) {
            const int64_t other = tl_little_word(directory + (int64_t)entry->number * ENTRY_BYTES + link);
            if (other == NO_ENTRY) continue;
            if (other >= count || directory[other * ENTRY_BYTES + KIND] == SEEN)
                return refuse_damage("directory", error);
            ole->entries[ole->entry_count++] =
                entry_at(ole, directory, (uint32_t)other, link == CHILD ? entry->number : entry->parent);
            directory[other * ENTRY_BYTES + KIND] = SEEN;
        }
    return TL_OK;
}

static tl_status load_directory(tl_ole *ole, const uint8_t header[HEADER_BYTES], tl_error *error)
{
    uint8_t *directory = NULL;
    int64_t bytes = -1;
    tl_status status = load_chain(ole, tl_little_word(header + DIRECTORY), &bytes, &directory, error);
    if (status == TL_OK) status = list_entries(ole, directory, bytes / ENTRY_BYTES, error);
    free(directory);
    return status;
}

static tl_status load_small_streams(tl_ole *ole, const uint8_t header[HEADER_BYTES], tl_error *error)
{
    const tl_ole_entry *root = ole->entries;
    ole->small_bytes = root->bytes;
    TL_TRY(load_chain(ole, root->first_sector, &ole->small_bytes, &ole->small_streams, error));
    int64_t bytes = -1;
    TL_TRY(load_chain(ole, tl_little_word(header + SMALL_TABLE), &bytes, &ole->small_sectors.next, error));
    ole->small_sectors.count = bytes / 4;
    return TL_OK;
}

tl_status tl_ole_open(const char *path, tl_ole *ole, tl_error *error)
{
    static const uint8_t MAGIC[] = {0xD0, 0xCF, 0x11, 0xE0, 0xA1, 0xB1, 0x1A, 0xE1};
    *ole = (tl_ole){.small_sectors.sector_bytes = SMALL_SECTOR_BYTES};
    TL_TRY(tl_input_open(path, &ole->input, error));
    uint8_t header[HEADER_BYTES];
    TL_TRY(tl_input_read(&ole->input, 0, header, HEADER_BYTES, error));
    const uint64_t shift = tl_unsigned_at(header + SECTOR_SHIFT, 2, false);
    if (memcmp(header, MAGIC, sizeof MAGIC) != 0 || (shift != 9 && shift != 12))
        return TL_FAIL(error, TL_ERROR_INPUT, "it is not an OLE compound file, as Zeiss's are");
    ole->sectors.sector_bytes = (int64_t)1 << shift;
    TL_TRY(load_sectors(ole, header, error));
    TL_TRY(load_directory(ole, header, error));
    TL_TRY(load_small_streams(ole, header, error));
    qsort(ole->entries, (size_t)ole->entry_count, sizeof *ole->entries, compare_entries);
    return TL_OK;
}

void tl_ole_close(tl_ole *ole)
{
    tl_input_close(&ole->input);
    free(ole->sectors.next);
    free(ole->small_sectors.next);
    free(ole->small_streams);
    free(ole->entries);
}

const tl_ole_entry *tl_ole_find(const tl_ole *ole, const char *path)
{
    for (uint32_t parent = 0;; path++) {
        tl_ole_entry key = {.parent = parent};
        for (size_t i = 0; *path && *path != '/'; path++)
            if (i + 1 < sizeof key.name) key.name[i++] = (char)tl_lower(*path);
        const tl_ole_entry *found =
            bsearch(&key, ole->entries, (size_t)ole->entry_count, sizeof key, compare_entries);
        if (!found || !*path) return found && found->is_stream ? found : NULL;
        parent = found->number;
    }
}
