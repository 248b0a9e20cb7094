#include "stream/thread_group.h"

#include <signal.h>
#include <time.h>

void tl_group_init(tl_thread_group *group)
{
    *group = (tl_thread_group){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .status = TL_OK};
}

void tl_group_free(tl_thread_group *group)
{
    pthread_cond_destroy(&group->changed);
    pthread_mutex_destroy(&group->lock);
}

static void *run_member(void *argument)
{
    tl_group_member *member = argument;
    tl_error error = {""};
    tl_group_note(member->group, member->work(member->argument, &error), &error);
    tl_group_advance(member->group, &member->group->at_work, -1);
    return NULL;
}

void tl_group_start(tl_group_member *member)
{
    tl_thread_group *group = member->group;
    tl_group_advance(group, &group->at_work, 1);
    sigset_t all, previous; /* signals belong to the caller's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    member->started = pthread_create(&member->thread, NULL, run_member, member) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (member->started) return;
    tl_group_note(group, TL_ERROR_MEMORY, &(tl_error){"the system refused to start a thread"});
    tl_group_advance(group, &group->at_work, -1);
}

void tl_group_join(tl_group_member *member)
{
    if (member->started) pthread_join(member->thread, NULL);
}

bool tl_group_is_working(tl_thread_group *group)
{
    const long moment = 50000000, second = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + moment) / second;
    until.tv_nsec = (until.tv_nsec + moment) % second;
    pthread_mutex_lock(&group->lock);
    while (group->at_work > 0 && pthread_cond_timedwait(&group->changed, &group->lock, &until) == 0) {
    }
    bool working = group->at_work > 0;
    pthread_mutex_unlock(&group->lock);
    return working;
}

tl_status tl_group_await(tl_thread_group *group, const int64_t *counter, int64_t least)
{
    pthread_mutex_lock(&group->lock);
    while (*counter < least && group->status == TL_OK) pthread_cond_wait(&group->changed, &group->lock);
    tl_status status = group->status == TL_OK ? TL_OK : TL_CANCELLED;
    pthread_mutex_unlock(&group->lock);
    return status;
}

void tl_group_advance(tl_thread_group *group, int64_t *counter, int64_t amount)
{
    pthread_mutex_lock(&group->lock);
    *counter += amount;
    pthread_cond_broadcast(&group->changed);
    pthread_mutex_unlock(&group->lock);
}

void tl_group_note(tl_thread_group *group, tl_status status, const tl_error *error)
{
    if (status == TL_OK) return;
    pthread_mutex_lock(&group->lock);
    if (group->status == TL_OK) {
        group->status = status;
        group->error = *error;
    }
    pthread_cond_broadcast(&group->changed);
    pthread_mutex_unlock(&group->lock);
}
