/* Makes an output in slabs of frames, each from some parcels of an input. Each device has three threads,
 * which read, compute and deliver at the same time. */
#pragma once

#include "backend/backend.h"
#include "ops/fbp/window.h"

typedef struct tl_budget {
    int64_t host, gpu; /* `gpu` is for each entry of the device list */
} tl_budget;

int64_t tl_count_devices(const tl_context *context);
/* For the first `devices` of the context's list. */
tl_budget tl_find_budget(tl_context *context, int64_t devices);

/* What lies between one stage and the next, on each device. */
typedef struct tl_buffering {
    int64_t parcels, slabs; /* one or two of each */
    int64_t inflow_bytes;   /* a piece of a parcel on its way in */
    bool waits_on_host;     /* a GPU's one slab moves whole into the pieces, and is written from there */
    int64_t outflow_frames; /* a piece of a slab on its way out */
} tl_buffering;

typedef struct tl_flow_sizes {
    int64_t input_frame, output_frame; /* in bytes */
    int64_t slab_frames;
} tl_flow_sizes;

/* With the buffers counted, sizes the pieces for one device's share of the host's budget. Returns what they
 * take there. */
int64_t tl_size_pieces(const tl_context *context, int64_t host_budget, tl_flow_sizes sizes,
                       tl_buffering *buffering);

typedef struct tl_flow_slab {
    int64_t first, frames;
    int64_t first_row, rows; /* of each frame */
    int64_t parcels;
} tl_flow_slab;

typedef tl_status (*tl_read_region)(void *user, const int64_t start[3], const tl_array *into,
                                    tl_error *error);

typedef struct tl_device_line tl_device_line;

/* One slab in the making. */
typedef struct tl_turn {
    tl_device_line *line;
    tl_context *context;
    int64_t slab;
    tl_array frames; /* to fill: floats on the context's device */
    tl_report *report;
} tl_turn;

typedef struct tl_flow {
    tl_context *context;
    int64_t devices, slabs;
    tl_type type;    /* of a parcel */
    int64_t columns; /* of the input */
    int64_t output_columns;
    tl_buffering buffering;
    tl_progress progress; /* called on the caller's thread; or NULL */
    void *progress_user;

    void *user;
    tl_flow_slab (*slab)(void *user, int64_t slab);
    /* Its views are the input's frames, whatever they show. One without rows is passed over. */
    tl_scan_window (*parcel)(void *user, int64_t slab, int64_t index);
    /* These two are called one at a time. The first may be NULL; it reads what else a slab needs, while at
     * most one other slab waits on that device. */
    tl_status (*begin_slab)(void *user, int64_t slab, tl_error *error);
    tl_read_region read;
    /* It takes each of the slab's parcels, and returns when its kernels are done. */
    tl_status (*fill)(void *user, const tl_turn *turn, tl_error *error);
} tl_flow;

/* Waits for the next parcel, which is contiguous on the device, and must not be changed. */
tl_status tl_take_parcel(const tl_turn *turn, tl_array *parcel);
/* When no kernel reads it any more. Taking the next one, or ending the turn, does this too. */
void tl_give_parcel_back(const tl_turn *turn);
/* Notes the share of the slab that is done. False if the work should stop. */
bool tl_turn_progress(const tl_turn *turn, double done);

/* Where the frames go. Its functions are called one at a time and in the order of the slabs, but not on the
 * caller's thread. */
typedef struct tl_slab_sink {
    void *user;
    /* Whether a slab is this run's to do; or NULL for all. This one is called first, on the caller's thread.
     */
    bool (*wants)(void *user, int64_t index, const tl_flow_slab *slab);
    /* A few frames of a slab: contiguous floats on the host, which it may change. */
    tl_status (*take)(void *user, const int64_t start[3], const tl_array *frames, tl_error *error);
    /* After a slab's last frames; or NULL. */
    tl_status (*end_slab)(void *user, const tl_flow_slab *slab, const tl_report *report, tl_error *error);
    /* If it has data, slabs of whole frames are made right there, and no function is called. */
    tl_array in_place;
} tl_slab_sink;

/* Adds the slabs' counts and times to the report. */
tl_status tl_run_flow(const tl_flow *flow, const tl_slab_sink *sink, tl_report *report, tl_error *error);
