/* Runs a stage's tiles. Each device has three threads, which read, compute and write at the same time. */
#pragma once

#include "stream/tiler.h"

/* Where the tiles go. Its functions are called one at a time and in the order of the tiles, but not on the
 * caller's thread. */
typedef struct tl_sink {
    void *user;
    /* Whether a tile is this run's to do; or NULL for all. It is called first, on the caller's thread. */
    bool (*wants)(void *user, int64_t index, const tl_region *tile);
    /* A few frames of a tile: contiguous on the host, and it may change them. */
    tl_status (*take)(void *user, const int64_t start[3], const tl_array *frames, tl_error *error);
    /* After a tile's last frames; or NULL. */
    tl_status (*end_tile)(void *user, const tl_region *tile, const tl_report *report, tl_error *error);
    /* If it has data, tiles of whole frames are made right there, and no function is called. */
    tl_array in_place;
} tl_sink;

/* Where the chunks come from. It is called one at a time, to fill a contiguous array on the host. */
typedef struct tl_feed {
    void *user;
    tl_status (*read)(void *user, const int64_t start[3], const tl_array *into, tl_error *error);
} tl_feed;

typedef struct tl_execution {
    const tl_stage *stage;
    const tl_setting *setting;
    tl_tiling tiling;
    tl_feed feed;
    const tl_sink *sink;
    tl_progress_span progress; /* reported on the caller's thread */
    const tl_tile *tiles;      /* `count` of the stage's own, in place of the tiling's; or NULL */
    int64_t count;
} tl_execution;

/* Adds the tiles' counts and times to the report. */
tl_status tl_execute(const tl_execution *job, tl_report *report, tl_error *error);

/* Work in memory is one tile of one chunk. It runs on the caller's thread and arrays, so it needs no buffers.
 * The stage then enters the context itself. */
tl_status tl_execute_whole(const tl_stage *stage, const tl_tile *tile, tl_source in, const tl_array *to,
                           tl_error *error);

/* An array on the host as either end. The job's own threads are busy, so each end has its own. */
typedef struct tl_array_end {
    tl_array array;
    tl_pool *pool;
    bool add; /* to what the array holds, as a sink */
} tl_array_end;

/* A tl_feed's `read` and a tl_sink's `take`, whose `user` is a tl_array_end. */
tl_status tl_read_array(void *user, const int64_t start[3], const tl_array *into, tl_error *error);
tl_status tl_write_array(void *user, const int64_t start[3], const tl_array *frames, tl_error *error);
