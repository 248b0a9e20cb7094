/* A box within an array of three axes: frames, rows and columns. */
#pragma once

#include "core/array.h"

typedef struct tl_region {
    int64_t start[3], shape[3];
} tl_region;

static inline tl_region tl_whole_region(const int64_t shape[3])
{
    return (tl_region){{0, 0, 0}, {shape[0], shape[1], shape[2]}};
}

static inline bool tl_same_region(tl_region a, tl_region b) { return memcmp(&a, &b, sizeof a) == 0; }

static inline int64_t tl_region_bytes(tl_region region, tl_type type)
{
    return tl_byte_count(region.shape, type);
}

/* The `index`th run of `length` along an axis. The last takes from the one before it to have `shortest`. */
static inline tl_region tl_region_part(tl_region whole, int axis, int64_t length, int64_t index,
                                       int64_t shortest)
{
    const int64_t all = whole.shape[axis], latest = tl_max(all - shortest, 0), next = (index + 1) * length;
    const int64_t first = tl_min(index * length, latest);
    whole.start[axis] += first;
    whole.shape[axis] = (next >= all ? all : tl_min(next, latest)) - first;
    return whole;
}
