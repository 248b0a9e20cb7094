/* Writes to a file that lives in memory. Plain writes to one file take turns, and so do faults of small
 * pages, but large pages can be made and filled on every core at once. */
#pragma once

#include "io/output.h"

enum { TL_LARGE_PAGE = 2 << 20 };

typedef struct tl_mapping {
    const tl_output *output;
    char *reserved;     /* NULL if nothing is mapped */
    char *data;         /* within that, on a large page */
    int64_t first, end; /* in the file, on large pages */
} tl_mapping;

/* For writes between these offsets, which the file already has. It maps nothing where that would not help. */
tl_mapping tl_map_output(const tl_output *output, int64_t first, int64_t end);

/* As tl_output_write_at. The pages do not stay in the process's resident memory. */
tl_status tl_mapping_write(const tl_mapping *mapping, int64_t offset, const void *data, int64_t bytes,
                           tl_error *error);

void tl_unmap(const tl_mapping *mapping);
