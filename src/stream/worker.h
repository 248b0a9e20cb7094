/* What the executor's threads share. A worker is one device, with its reader and its writer. */
#pragma once

#include "backend/buffer.h"
#include "stream/executor.h"
#include "stream/thread_group.h"

#include <stdatomic.h>

typedef struct tl_queued_tile {
    tl_tile tile;
    int64_t rows_before; /* in the queue, over all frames */
    tl_report report;
} tl_queued_tile;

typedef struct tl_pipeline {
    const tl_execution *job;
    tl_thread_group group;
    tl_queued_tile *queue;
    int64_t queued, workers, rows;               /* worker i takes every `workers`th tile, from the ith */
    int64_t chunk_bytes, tile_bytes;             /* the largest of each */
    int64_t chunk_frame_bytes, tile_frame_bytes; /* likewise */
    int64_t input_bytes;                         /* in all chunks */
    pthread_mutex_t reading;                     /* over the input and `read_seconds` */
    double read_seconds, write_seconds;
    int64_t rows_written;
    atomic_bool stopping;
} tl_pipeline;

typedef struct tl_chunk_buffer {
    tl_buffer room;
    tl_array frames;
    tl_region region; /* that it holds */
} tl_chunk_buffer;

/* Buffers are used in turn, and a counter says how many have been filled or released so far. */
typedef struct tl_worker {
    tl_pipeline *pipeline;
    tl_context *context;
    int32_t device; /* of its buffers */
    int64_t number;
    tl_chunk_buffer chunks[TL_MOST_BUFFERS];
    void *tiles[TL_MOST_BUFFERS];
    int64_t chunks_read, chunks_taken, chunks_used, tiles_begun, tiles_computed, tiles_written;
    int64_t steps;                       /* chunks used and tiles computed */
    int64_t rows_computed, rows_in_hand; /* in whole tiles, and in the one that it makes */
    _Atomic double rows_done;
    tl_group_member members[3];
} tl_worker;

/* The work of the first and the last of the three threads. Each takes a tl_worker. */
tl_status tl_read_chunks(void *argument, tl_error *error);
tl_status tl_write_tiles(void *argument, tl_error *error);

/* Where the worker's `count`th tile is computed. */
tl_array tl_tile_frames(const tl_worker *worker, int64_t count, tl_region out);
