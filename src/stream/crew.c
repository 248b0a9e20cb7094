#include "stream/crew.h"

#include <signal.h>
#include <time.h>

void tl_crew_init(tl_crew *crew)
{
    *crew = (tl_crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .status = TL_OK};
}

void tl_crew_free(tl_crew *crew)
{
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
}

static void *run_member(void *argument)
{
    tl_crew_member *member = argument;
    tl_error error = {""};
    tl_crew_note(member->crew, member->work(member->argument, &error), &error);
    tl_crew_advance(member->crew, &member->crew->at_work, -1);
    return NULL;
}

void tl_crew_start(tl_crew_member *member)
{
    tl_crew *crew = member->crew;
    tl_crew_advance(crew, &crew->at_work, 1);
    sigset_t all, previous; /* signals belong to the caller's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    member->started = pthread_create(&member->thread, NULL, run_member, member) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (member->started) return;
    tl_crew_note(crew, TL_ERROR_MEMORY, &(tl_error){"the system refused to start a thread"});
    tl_crew_advance(crew, &crew->at_work, -1);
}

void tl_crew_join(tl_crew_member *member)
{
    if (member->started) pthread_join(member->thread, NULL);
}

bool tl_crew_is_working(tl_crew *crew)
{
    const long moment = 50000000, second = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + moment) / second;
    until.tv_nsec = (until.tv_nsec + moment) % second;
    pthread_mutex_lock(&crew->lock);
    while (crew->at_work > 0 && pthread_cond_timedwait(&crew->changed, &crew->lock, &until) == 0) {
    }
    bool working = crew->at_work > 0;
    pthread_mutex_unlock(&crew->lock);
    return working;
}

tl_status tl_crew_await(tl_crew *crew, const int64_t *counter, int64_t least)
{
    pthread_mutex_lock(&crew->lock);
    while (*counter < least && crew->status == TL_OK) pthread_cond_wait(&crew->changed, &crew->lock);
    tl_status status = crew->status == TL_OK ? TL_OK : TL_CANCELLED;
    pthread_mutex_unlock(&crew->lock);
    return status;
}

void tl_crew_advance(tl_crew *crew, int64_t *counter, int64_t amount)
{
    pthread_mutex_lock(&crew->lock);
    *counter += amount;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

void tl_crew_note(tl_crew *crew, tl_status status, const tl_error *error)
{
    if (status == TL_OK) return;
    pthread_mutex_lock(&crew->lock);
    if (crew->status == TL_OK) {
        crew->status = status;
        crew->error = *error;
    }
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}
