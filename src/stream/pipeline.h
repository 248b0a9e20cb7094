/* Runs a job's slabs. Each device has three threads, which read, compute and deliver at the same time. */
#pragma once

#include "stream/slabs.h"

/* Where the slices go. Its functions are called one at a time and in the order of the slices, but not on the
 * caller's thread. */
typedef struct tl_slab_sink {
    void *user;
    /* Whether a slab is this run's to do; or NULL for all. This one is called first, on the caller's thread.
     */
    bool (*wants)(void *user, int64_t index, int64_t first_slice, int64_t slices);
    /* A few slices: contiguous floats on the host, which it may change. */
    tl_status (*take)(void *user, int64_t first_slice, const tl_array *slices, tl_error *error);
    /* After a slab's last slices; or NULL. */
    tl_status (*end_slab)(void *user, const tl_slab *slab, const tl_report *report, tl_error *error);
    tl_array volume; /* in place of the functions, for a job that is in place */
} tl_slab_sink;

/* Progress is reported on the caller's thread. */
tl_status tl_run_slabs(const tl_slab_job *job, const tl_slab_sink *sink, tl_report *report, tl_error *error);
