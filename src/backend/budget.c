#include "backend/budget.h"

#include "backend/backend.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const double HOST_SHARE = 0.75, GPU_SHARE = 0.9; /* of what is free */

/* The number after `key` at the start of a line, or `otherwise`. */
static int64_t number_in(const char *folder, const char *name, const char *key, int64_t otherwise)
{
    char line[PATH_MAX + NAME_MAX];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file) return otherwise;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *start = line + strlen(key), *end = NULL;
        int64_t number = strtoll(start, &end, 10);
        if (end != start) otherwise = number;
        break;
    }
    fclose(file);
    return otherwise;
}

typedef struct hierarchy {
    const char *marker, *mount, *limit, *usage, *cache[2];
} hierarchy;

/* Every ancestor's limit holds too. A container sees its own group at the mount, whatever the path says. */
static int64_t room_in_group(const char *root, const hierarchy *kind, const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%.*s", root, kind->mount, (int)strcspn(group, "\n"), group);
    int64_t room = INT64_MAX;
    for (; strlen(folder) >= strlen(root) + strlen(kind->mount); *strrchr(folder, '/') = '\0') {
        int64_t limit = number_in(folder, kind->limit, "", INT64_MAX);
        if (limit > INT64_MAX / 2) continue;
        int64_t used = number_in(folder, kind->usage, "", 0);
        /* The kernel drops cached files to make room. */
        for (int i = 0; i < 2; i++) used -= number_in(folder, "memory.stat", kind->cache[i], 0);
        room = tl_min(room, limit - tl_max(used, 0));
    }
    return room;
}

static int64_t room_in_groups(const char *root)
{
    static const hierarchy kinds[] = {
        {"0::/", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
        {":memory:/",
         "/sys/fs/cgroup/memory",
         "memory.limit_in_bytes",
         "memory.usage_in_bytes",
         {"total_active_file ", "total_inactive_file "}},
    };
    int64_t room = INT64_MAX;
    char line[PATH_MAX / 2];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file) return room;
    while (fgets(line, sizeof line, file))
        for (size_t i = 0; i < TL_COUNT_OF(kinds); i++) {
            const char *found = strstr(line, kinds[i].marker);
            if (found) room = tl_min(room, room_in_group(root, &kinds[i], strchr(found, '/')));
        }
    fclose(file);
    return room;
}

int64_t tl_free_on_host(const char *root)
{
    int64_t kibibytes = number_in(root, "proc/meminfo",
                                  "MemAvailable:", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024);
    return tl_max(0, tl_min(kibibytes * 1024, room_in_groups(root)));
}

int64_t tl_context_host_budget(const tl_context *context)
{
    return context->memory ? context->memory : (int64_t)(HOST_SHARE * (double)tl_free_on_host(""));
}

int64_t tl_context_device_budget(tl_context *context)
{
    if (context->device == TL_HOST) return tl_context_host_budget(context);
    tl_context_enter(context);
    int64_t unused = context->info.memory - context->backend->memory->in_use(context);
    tl_context_leave(context);
    int64_t share = (int64_t)(GPU_SHARE * (double)unused);
    return context->memory ? tl_min(context->memory, share) : share;
}
