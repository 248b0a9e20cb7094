#include "io/inputs.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "io/reader.h"
#include "io/text.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

tl_status tl_visit_files(const char *path, bool enters_links, tl_file_visitor *visit, void *user,
                         tl_error *error)
{
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s", path);
    FTS *tree = fts_open((char *[]){root, NULL},
                         FTS_NOCHDIR | FTS_COMFOLLOW | (enters_links ? FTS_LOGICAL : FTS_PHYSICAL), NULL);
    tl_status status = TL_OK;
    bool lacks_memory = !tree;
    while (status == TL_OK && !lacks_memory) {
        errno = 0;
        const FTSENT *entry = fts_read(tree);
        lacks_memory = (entry ? entry->fts_errno : errno) == ENOMEM;
        if (!entry) break;
        struct stat target;
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_D)
            status = visit(user, entry->fts_path, entry->fts_statp, error);
        else if (entry->fts_info == FTS_SL && stat(entry->fts_path, &target) == 0)
            status = visit(user, entry->fts_path, &target, error);
    }
    if (tree) fts_close(tree);
    return lacks_memory ? TL_OUT_OF_MEMORY(error) : status;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static tl_file_stamp stamp_of(const struct stat *file)
{
    const uint64_t contents = tl_hash(tl_hash((uint64_t)file->st_size) ^ nanoseconds(file->st_mtim));
    return (tl_file_stamp){file->st_dev, file->st_ino, contents, nanoseconds(file->st_ctim)};
}

static tl_status add_to_sum(void *sum, const char *path, const struct stat *file, tl_error *error)
{
    (void)path;
    (void)error;
    if (S_ISREG(file->st_mode)) *(uint64_t *)sum += stamp_of(file).contents;
    return TL_OK;
}

/* What is gone has a stamp of zeros. */
static tl_status take_stamp(const tl_listed_input *input, tl_file_stamp *stamp, tl_error *error)
{
    struct stat file;
    *stamp = stat(input->path, &file) == 0 ? stamp_of(&file) : (tl_file_stamp){0};
    if (!input->is_folder) return TL_OK;
    stamp->contents = 0;
    return tl_visit_files(input->path, true, add_to_sum, &stamp->contents, error);
}

static tl_status append(tl_inputs *inputs, const char *folder, const char *path, tl_listed_input item,
                        tl_error *error)
{
    tl_listed_input *grown = tl_grow(inputs->items, inputs->count, sizeof *grown, error);
    if (!grown) return TL_ERROR_MEMORY;
    inputs->items = grown;
    item.path = tl_new_text(error, "%s%s%s", folder, *folder ? "/" : "", path);
    if (!item.path) return TL_ERROR_MEMORY;
    if (*folder) item.given = (int32_t)strlen(folder) + 1;
    inputs->items[inputs->count++] = item;
    return TL_OK;
}

tl_status tl_list_input(tl_inputs *inputs, const char *path, tl_error *error)
{
    struct stat file;
    if (stat(path, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) return TL_OK;
    char here[PATH_MAX];
    if (path[0] == '/' || !getcwd(here, sizeof here)) here[0] = '\0';
    return append(inputs, here, path,
                  (tl_listed_input){.stamp = stamp_of(&file), .is_folder = S_ISDIR(file.st_mode)}, error);
}

tl_status tl_merge_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error)
{
    for (int64_t i = 0; more && i < more->count; i++)
        TL_TRY(append(inputs, "", more->items[i].path, more->items[i], error));
    return TL_OK;
}

tl_status tl_watch_inputs(tl_inputs *inputs, const tl_inputs *more, tl_error *error)
{
    for (int64_t i = 0; i < more->count; i++) {
        tl_listed_input item = more->items[i];
        if (item.is_folder || item.is_loaded) TL_TRY(take_stamp(&item, &item.stamp, error));
        TL_TRY(append(inputs, "", item.path, item, error));
    }
    return TL_OK;
}

tl_status tl_inputs_add_reader(tl_inputs *inputs, const tl_reader *reader, tl_error *error)
{
    for (; reader; reader = reader->inner) TL_TRY(tl_watch_inputs(inputs, &reader->inputs, error));
    return TL_OK;
}

tl_status tl_watch_dataset(tl_inputs *inputs, const tl_dataset_info *data, tl_error *error)
{
    TL_TRY(tl_inputs_add_reader(inputs, data->projections, error));
    TL_TRY(tl_inputs_add_reader(inputs, data->flats, error));
    return tl_inputs_add_reader(inputs, data->darks, error);
}

uint64_t tl_inputs_digest(const tl_inputs *inputs)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < inputs->count; i++)
        if (!inputs->items[i].is_loaded) sum += inputs->items[i].stamp.contents;
    return sum;
}

/* Either sign alone proves nothing: chmod changes the status, and FUSE renumbers files that it forgets. */
static bool is_another_file(const tl_file_stamp *then, const tl_file_stamp *now)
{
    return then->inode != now->inode && then->status != now->status;
}

tl_status tl_inputs_check_unchanged(const tl_inputs *inputs, tl_error *error)
{
    for (int64_t i = 0; i < inputs->count; i++) {
        const tl_listed_input *input = &inputs->items[i];
        tl_file_stamp now;
        TL_TRY(take_stamp(input, &now, error));
        if (now.contents != input->stamp.contents || is_another_file(&input->stamp, &now))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s has %s since it was opened, so the result cannot be trusted: start again when "
                           "the inputs are at rest",
                           input->path + input->given, now.inode ? "changed" : "gone");
    }
    return TL_OK;
}

tl_status tl_end_watch(tl_inputs *inputs, tl_status status, tl_error *error)
{
    if (status == TL_OK) status = tl_inputs_check_unchanged(inputs, error);
    tl_clear_inputs(inputs);
    return status;
}

void tl_clear_inputs(tl_inputs *inputs)
{
    for (int64_t i = 0; i < inputs->count; i++) free(inputs->items[i].path);
    free(inputs->items);
    *inputs = (tl_inputs){0};
}

tl_status tl_inputs_create(tl_inputs **inputs, tl_error *error)
{
    *inputs = tl_allocate(1, sizeof **inputs, error);
    return *inputs ? TL_OK : TL_ERROR_MEMORY;
}

void tl_inputs_free(tl_inputs *inputs)
{
    if (inputs) tl_clear_inputs(inputs);
    free(inputs);
}

tl_status tl_inputs_add_file(tl_inputs *inputs, const char *path, tl_error *error)
{
    tl_inputs found = {0};
    tl_status status = path ? tl_list_array_inputs(&found, path, error) : TL_OK;
    if (status == TL_OK) status = tl_watch_inputs(inputs, &found, error);
    tl_clear_inputs(&found);
    return status;
}
