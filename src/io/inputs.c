#include "io/inputs.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "io/text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static tl_file_stamp stamp_of(const struct stat *file)
{
    const uint64_t time = (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    return (tl_file_stamp){file->st_dev, file->st_ino, tl_hash(tl_hash((uint64_t)file->st_size) ^ time)};
}

static tl_status make_room(tl_inputs *inputs, tl_error *error)
{
    if (inputs->count < inputs->room) return TL_OK;
    const int64_t room = tl_max(2, 2 * inputs->room);
    tl_listed_input *items = tl_allocate(room, sizeof *items, error);
    if (!items) return TL_ERROR_MEMORY;
    if (inputs->count) memcpy(items, inputs->items, (size_t)inputs->count * sizeof *items);
    free(inputs->items);
    inputs->items = items;
    inputs->room = room;
    return TL_OK;
}

static tl_status append(tl_inputs *inputs, const char *folder, const char *path, tl_listed_input item,
                        tl_error *error)
{
    TL_TRY(make_room(inputs, error));
    item.path = tl_new_text(error, "%s%s%s", folder, *folder ? "/" : "", path);
    if (!item.path) return TL_ERROR_MEMORY;
    inputs->items[inputs->count++] = item;
    return TL_OK;
}

tl_status tl_list_input(tl_inputs *inputs, const char *path, tl_error *error)
{
    struct stat file;
    if (stat(path, &file) != 0) return TL_OK;
    char here[PATH_MAX];
    if (path[0] == '/' || !getcwd(here, sizeof here)) here[0] = '\0';
    return append(inputs, here, path, (tl_listed_input){NULL, stamp_of(&file), S_ISDIR(file.st_mode)}, error);
}

tl_status tl_merge_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error)
{
    for (int64_t i = 0; more && i < more->count; i++)
        TL_TRY(append(inputs, "", more->items[i].path, more->items[i], error));
    return TL_OK;
}

void tl_clear_inputs(tl_inputs *inputs)
{
    for (int64_t i = 0; i < inputs->count; i++) free(inputs->items[i].path);
    free(inputs->items);
    *inputs = (tl_inputs){0};
}
