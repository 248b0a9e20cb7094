#include "robustness/faults.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_HELD = 1 << 16, MOST_FRAMES = 12 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fault armed;
static const char *first_failed;
static void *site[MOST_FRAMES];
static int site_frames;
static const void *held[MOST_HELD];
static int64_t held_count;

void arm_fault(fault next)
{
    pthread_mutex_lock(&lock);
    armed = next;
    first_failed = NULL;
    pthread_mutex_unlock(&lock);
}

const char *disarm_fault(void)
{
    pthread_mutex_lock(&lock);
    armed.kind = FAULT_NONE;
    pthread_mutex_unlock(&lock);
    return first_failed;
}

bool is_armed(fault_kind kind)
{
    pthread_mutex_lock(&lock);
    const bool matches = armed.kind == kind;
    pthread_mutex_unlock(&lock);
    return matches;
}

void print_fault_site(void) { backtrace_symbols_fd(site, site_frames, STDERR_FILENO); }

bool call_fails(fault_kind kind, const char *function)
{
    pthread_mutex_lock(&lock);
    const bool fails = kind == armed.kind && armed.after-- <= 0 && (armed.lasting || !first_failed);
    if (fails && !first_failed) {
        first_failed = function;
        site_frames = backtrace(site, MOST_FRAMES);
    }
    pthread_mutex_unlock(&lock);
    if (fails) errno = kind == FAULT_MEMORY ? ENOMEM : kind == FAULT_WRITING ? ENOSPC : EIO;
    return fails;
}

void *note_held(void *resource)
{
    pthread_mutex_lock(&lock);
    if (held_count == MOST_HELD) abort();
    if (resource) held[held_count++] = resource;
    pthread_mutex_unlock(&lock);
    return resource;
}

void note_released(const void *resource)
{
    pthread_mutex_lock(&lock);
    int64_t index = held_count - 1;
    while (index >= 0 && held[index] != resource) index--;
    if (index >= 0) {
        held[index] = held[--held_count];
        held[held_count] = NULL;
    }
    pthread_mutex_unlock(&lock);
}

/* HDF5 neither counts dataspaces and property lists nor leaks them at exit, but it numbers each kind in
 * order. So this looks at those that were made since the last call. */
static int64_t count_hdf5_leftovers(void)
{
    static hid_t marks[2];
    static int64_t count;
    const hid_t newest[2] = {H5Screate(H5S_SCALAR), H5Pcreate(H5P_LINK_ACCESS)};
    for (int kind = 0; kind < 2; kind++) {
        H5Idec_ref(newest[kind]);
        for (hid_t id = marks[kind]; marks[kind] && id < newest[kind]; id++) count += H5Iis_valid(id) > 0;
        marks[kind] = newest[kind];
    }
    return count;
}

int64_t count_resources(void)
{
    int64_t count = held_count + H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) + count_hdf5_leftovers();
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors) abort();
    while (readdir(descriptors)) count++;
    closedir(descriptors);
    return count;
}
