/* What the threads of a pipeline share. A line is one device, with its reader and its deliverer. */
#pragma once

#include "backend/buffer.h"
#include "backend/link.h"
#include "stream/crew.h"
#include "stream/pipeline.h"
#include "stream/reading.h"

#include <stdatomic.h>

enum { TL_MOST_DEPTH = 2 };

typedef struct tl_queued_slab {
    tl_slab slab;
    int64_t slices_before; /* in the queue */
    tl_report report;
} tl_queued_slab;

typedef struct tl_pipeline {
    const tl_slab_job *job;
    const tl_slab_sink *sink;
    tl_crew crew;
    tl_queued_slab *queue;
    int64_t queued, lines, slices; /* line i takes every `lines`th slab of the queue, from the ith */
    int64_t parcel_bytes, piece_bytes;
    pthread_mutex_t reading; /* over the readers and `read_seconds` */
    double read_seconds, write_seconds;
    int64_t slices_delivered;
    atomic_bool stopping;
} tl_pipeline;

/* Buffers are used in turn, and a counter says how many have been filled or given back so far. */
typedef struct tl_device_line {
    tl_pipeline *pipeline;
    tl_context *context;
    int64_t number;
    void *parcels[TL_MOST_DEPTH], *volumes[TL_MOST_DEPTH]; /* on the device */
    tl_window_data fields[TL_MOST_DEPTH];                  /* a slab's flats and darks */
    int64_t parcels_read, parcels_used, fields_read, slabs_computed, slabs_delivered;
    _Atomic double slices_done;
    tl_crew_member members[3];
} tl_device_line;

/* The work of the three threads. Each takes a tl_device_line. */
tl_status tl_feed_line(void *argument, tl_error *error);
tl_status tl_compute_line(void *argument, tl_error *error);
tl_status tl_drain_line(void *argument, tl_error *error);

/* The frames that the line's `count`th parcel holds. */
tl_array tl_parcel_frames(const tl_device_line *line, int64_t count, const tl_parcel *parcel);
/* Where the line's `count`th slab is computed. */
tl_array tl_slab_volume(const tl_device_line *line, int64_t count, const tl_slab *slab);
