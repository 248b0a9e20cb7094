#include "io/mapping.h"

#include "core/numbers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Linux's numbers for MADV_POPULATE_WRITE (5.14) and MADV_COLLAPSE (6.1), which older headers lack. */
enum { POPULATE_WRITE = 23, COLLAPSE = 25 };

static int64_t page_of(int64_t offset) { return offset / TL_LARGE_PAGE * TL_LARGE_PAGE; }

static size_t reserved_bytes(const tl_mapping *mapping)
{
    return (size_t)(mapping->end - mapping->first + TL_LARGE_PAGE);
}

tl_mapping tl_map_output(const tl_output *output, int64_t first, int64_t end)
{
    enum { FEWEST_BYTES = 4 * TL_LARGE_PAGE };
    tl_mapping mapping = {.output = output, .first = page_of(first)};
    struct stat entry;
    if (!output->in_memory || end - first < FEWEST_BYTES || fstat(output->descriptor, &entry) != 0)
        return mapping;
    mapping.end = page_of(tl_min(end + TL_LARGE_PAGE - 1, entry.st_size));
    char *reserved = mmap(NULL, reserved_bytes(&mapping), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED) return mapping;
    mapping.data = reserved + -(uintptr_t)reserved % TL_LARGE_PAGE;
    if (mmap(mapping.data, (size_t)(mapping.end - mapping.first), PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, output->descriptor, mapping.first) == MAP_FAILED)
        munmap(reserved, reserved_bytes(&mapping));
    else
        mapping.reserved = reserved;
    return mapping;
}

/* A large page can be made only around a small one. Populating reports a full file system, where a store
 * would raise SIGBUS. */
static bool store(const tl_mapping *mapping, int64_t offset, const void *data, int64_t bytes)
{
    if (offset >= mapping->end) return false;
    char *page = mapping->data + (page_of(offset) - mapping->first);
    const bool is_ready = fallocate(mapping->output->descriptor, 0, offset, 1) == 0 &&
                          madvise(page, TL_LARGE_PAGE, COLLAPSE) == 0 &&
                          madvise(page, TL_LARGE_PAGE, POPULATE_WRITE) == 0;
    if (is_ready) memcpy(page + offset % TL_LARGE_PAGE, data, (size_t)bytes);
    madvise(page, TL_LARGE_PAGE, MADV_DONTNEED);
    return is_ready;
}

tl_status tl_mapping_write(const tl_mapping *mapping, int64_t offset, const void *data, int64_t bytes,
                           tl_error *error)
{
    if (!mapping->reserved) return tl_output_write_at(mapping->output, offset, data, bytes, error);
    for (int64_t at = offset, count = 0; at < offset + bytes; at += count) {
        const char *part = (const char *)data + (at - offset);
        count = tl_min(page_of(at) + TL_LARGE_PAGE, offset + bytes) - at;
        if (!store(mapping, at, part, count))
            TL_TRY(tl_output_write_at(mapping->output, at, part, count, error));
    }
    return TL_OK;
}

void tl_unmap(const tl_mapping *mapping)
{
    if (mapping->reserved) munmap(mapping->reserved, reserved_bytes(mapping));
}
