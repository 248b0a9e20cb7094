/* An array that is stored in bricks of one shape, which HDF5 and Zarr call chunks. Those at the edges are
 * padded, and all are numbered in the array's own order. */
#pragma once

#include "core/array.h"

typedef struct tl_bricks {
    int64_t shape[3]; /* of the array */
    int64_t brick[3];
} tl_bricks;

/* What one brick has of a region. */
typedef struct tl_brick_part {
    int64_t position[3], number; /* of the brick */
    int64_t start[3];            /* within the brick */
    tl_array part;               /* of the region */
} tl_brick_part;

/* Bricks of at most this shape, with as little padding as their number allows. */
tl_bricks tl_even_bricks(const int64_t shape[3], const int64_t largest[3]);

int64_t tl_count_all_bricks(const tl_bricks *bricks);

/* How many bricks the region at `start` touches, and the one of those with this index. */
int64_t tl_count_bricks(const tl_bricks *bricks, const int64_t start[3], const tl_array *region);
tl_brick_part tl_brick_part_at(const tl_bricks *bricks, const int64_t start[3], const tl_array *region,
                               int64_t index);

/* Turns a region into the one that holds its samples where an axis of this `length` is stored in reverse. */
void tl_mirror_region(int axis, int64_t length, int64_t start[3], tl_array *region);

/* The brick's frames that a part of whole frames covers, padded with zeros. `packed` is for free(). */
tl_status tl_pack_brick(const tl_bricks *bricks, const tl_brick_part *piece, tl_array *packed,
                        tl_error *error);

typedef struct tl_brick_source {
    tl_bricks bricks;
    tl_type type;
    /* Fills a contiguous array of that type and of the part's shape, on any thread. */
    tl_status (*read)(void *argument, const tl_brick_part *piece, const tl_array *into, tl_error *error);
    void *argument;
    bool is_serial; /* `read` runs only on the caller's thread, so the pool shares out each part's copy */
} tl_brick_source;

/* `into` has any type and strides. */
tl_status tl_read_bricks(tl_pool *pool, const tl_brick_source *source, const int64_t start[3],
                         const tl_array *into, tl_error *error);
