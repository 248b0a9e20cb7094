/* Progress through a job that has parts. */
#pragma once

#include <tomolith/base.h>

/* One part of a longer job, which reports its progress as the whole job's. */
typedef struct tl_progress_span {
    tl_progress progress; /* or NULL */
    void *user;
    double from, to;
} tl_progress_span;

static inline double tl_share_of_job(const tl_progress_span *span, double done)
{
    return span->from * (1 - done) + span->to * done;
}

/* A tl_progress whose `user` is a span. */
static inline bool tl_report_span(void *span, double done)
{
    const tl_progress_span *self = (const tl_progress_span *)span;
    return !self->progress || self->progress(self->user, tl_share_of_job(self, done));
}

/* The part from `first` to `end` of `count` equal steps. */
static inline tl_progress_span tl_part_of_span(tl_progress_span whole, int64_t first, int64_t end,
                                               int64_t count)
{
    return (tl_progress_span){whole.progress, whole.user,
                              tl_share_of_job(&whole, (double)first / (double)count),
                              tl_share_of_job(&whole, (double)end / (double)count)};
}
