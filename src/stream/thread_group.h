/* Threads that wait for each other's counters, and that all stop at the first failure. */
#pragma once

#include "core/status.h"

#include <pthread.h>

typedef struct tl_thread_group {
    pthread_mutex_t lock; /* over every counter */
    pthread_cond_t changed;
    int64_t at_work;
    tl_status status;
    tl_error error;
} tl_thread_group;

typedef struct tl_group_member {
    tl_thread_group *group;
    tl_status (*work)(void *argument, tl_error *error);
    void *argument;
    pthread_t thread;
    bool started;
} tl_group_member;

void tl_group_init(tl_thread_group *group);
void tl_group_free(tl_thread_group *group);

/* A thread that cannot start is the group's failure. */
void tl_group_start(tl_group_member *member);
void tl_group_join(tl_group_member *member);

/* Waits for a moment at most, and returns whether any member is still at work. */
bool tl_group_is_working(tl_thread_group *group);

/* Returns when the counter has reached `least`, or with TL_CANCELLED after any failure. */
tl_status tl_group_await(tl_thread_group *group, const int64_t *counter, int64_t least);
void tl_group_advance(tl_thread_group *group, int64_t *counter, int64_t amount);

/* Keeps the first status that is not TL_OK, with its sentence. */
void tl_group_note(tl_thread_group *group, tl_status status, const tl_error *error);
