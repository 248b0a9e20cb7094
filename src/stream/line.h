/* What the threads of a pipeline share. A line is one device, with its reader and its deliverer. */
#pragma once

#include "stream/crew.h"
#include "stream/pipeline.h"

#include <stdatomic.h>

enum { TL_MOST_DEPTH = 2, TL_CARRIERS = 2 };

typedef struct tl_queued_slab {
    int64_t index;
    tl_flow_slab slab;
    int64_t frames_before; /* in the queue */
    tl_report report;
} tl_queued_slab;

typedef struct tl_pipeline {
    const tl_flow *flow;
    const tl_slab_sink *sink;
    tl_crew crew;
    tl_queued_slab *queue;
    int64_t queued, lines, frames;     /* line i takes every `lines`th slab of the queue, from the ith */
    int64_t parcel_bytes, frame_bytes; /* the largest of each; the second is a parcel's */
    int64_t slab_frames, slab_rows;    /* likewise */
    int64_t input_bytes;               /* in all parcels */
    pthread_mutex_t reading;           /* over the input and `read_seconds` */
    double read_seconds, write_seconds;
    int64_t frames_delivered;
    atomic_bool stopping;
} tl_pipeline;

typedef struct tl_parcel_buffer {
    tl_array frames;       /* on the device */
    tl_scan_window window; /* that it holds */
} tl_parcel_buffer;

/* Buffers are used in turn, and a counter says how many have been filled or given back so far. */
struct tl_device_line {
    tl_pipeline *pipeline;
    tl_context *context;
    int64_t number;
    tl_parcel_buffer parcels[TL_MOST_DEPTH];
    void *slabs[TL_MOST_DEPTH]; /* on the device */
    int64_t parcels_read, parcels_taken, parcels_used, slabs_begun, slabs_computed, slabs_delivered;
    int64_t steps;           /* parcels used and slabs computed */
    int64_t frames_computed; /* in whole slabs */
    _Atomic double frames_done;
    tl_crew_member members[3];
};

/* The work of the first and the last of the three threads. Each takes a tl_device_line. */
tl_status tl_feed_line(void *argument, tl_error *error);
tl_status tl_drain_line(void *argument, tl_error *error);

/* Where the line's `count`th slab is computed. */
tl_array tl_slab_frames(const tl_device_line *line, int64_t count, const tl_flow_slab *slab);
