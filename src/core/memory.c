#include "core/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static bool byte_count(int64_t count, size_t item_size, size_t *bytes)
{
    if (count < 0 || __builtin_mul_overflow((size_t)count, item_size, bytes)) return false;
    if (*bytes == 0) *bytes = 1;
    return *bytes <= PTRDIFF_MAX;
}

static void *explained(void *memory, int64_t count, size_t item_size, tl_error *error)
{
    if (memory) return memory;
    const double gibibytes = (double)count * (double)item_size / (1 << 30);
    if (gibibytes < 1e-3)
        tl_set_message(error, "there is not enough memory");
    else
        tl_set_message(error, "there is not enough memory for another %.3g GiB", gibibytes);
    return NULL;
}

void *tl_allocate(int64_t count, size_t item_size, tl_error *error)
{
    size_t bytes = 0;
    return explained(byte_count(count, item_size, &bytes) ? calloc(bytes, 1) : NULL, count, item_size, error);
}

void *tl_grow(void *items, int64_t count, size_t item_size, tl_error *error)
{
    if (count & (count - 1)) return items; /* the room doubles, so it is full at powers of two */
    return explained(reallocarray(items, count ? 2 * (size_t)count : 1, item_size), count, item_size, error);
}

void *tl_allocate_aligned(int64_t count, size_t item_size, tl_error *error)
{
    size_t bytes = 0;
    void *memory = NULL;
    if (byte_count(count, item_size, &bytes)) {
        bool huge = bytes >= (size_t)2 * HUGE_PAGE;
        if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, bytes) != 0) memory = NULL;
        /* Kernels stride across these arrays, and would miss the TLB on small pages. */
        if (memory && huge) madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return explained(memory, count, item_size, error);
}
