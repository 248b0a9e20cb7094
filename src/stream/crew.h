/* Threads that wait for each other's counters, and that all stop at the first failure. */
#pragma once

#include "core/status.h"

#include <pthread.h>

typedef struct tl_crew {
    pthread_mutex_t lock; /* over every counter */
    pthread_cond_t changed;
    int64_t at_work;
    tl_status status;
    tl_error error;
} tl_crew;

typedef struct tl_crew_member {
    tl_crew *crew;
    tl_status (*work)(void *argument, tl_error *error);
    void *argument;
    pthread_t thread;
    bool started;
} tl_crew_member;

void tl_crew_init(tl_crew *crew);
void tl_crew_free(tl_crew *crew);

/* A thread that cannot start is the crew's failure. */
void tl_crew_start(tl_crew_member *member);
void tl_crew_join(tl_crew_member *member);

/* Waits for a moment at most, and returns whether any member is still at work. */
bool tl_crew_is_working(tl_crew *crew);

/* Returns when the counter has reached `least`, or with TL_CANCELLED after any failure. */
tl_status tl_crew_await(tl_crew *crew, const int64_t *counter, int64_t least);
void tl_crew_advance(tl_crew *crew, int64_t *counter, int64_t amount);

/* Keeps the first status that is not TL_OK, with its sentence. */
void tl_crew_note(tl_crew *crew, tl_status status, const tl_error *error);
