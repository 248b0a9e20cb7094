/* Whether an output would harm an input. Files are compared by device and inode, so no link or spelling of a
 * path hides one. */
#include "io/draft.h"
#include "io/inputs.h"
#include "io/names.h"
#include "io/path.h"
#include "io/writer.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct guard {
    const char *output;
    tl_inputs doomed; /* all that writing it could replace or delete, in the order of `compare` */
    bool dooms_folder;
} guard;

static tl_status doom_file(void *user, const char *path, const struct stat *file, tl_error *error)
{
    guard *self = user;
    self->dooms_folder |= S_ISDIR(file->st_mode);
    return tl_list_input(&self->doomed, path, error);
}

static tl_status doom(guard *self, const char *path, tl_error *error)
{
    return tl_path_exists(path) ? tl_visit_files(path, false, doom_file, self, error) : TL_OK;
}

/* A header's data go into a file whose name extends the header's. */
static tl_status doom_detached_data(guard *self, tl_error *error)
{
    static const char *const SUFFIXES[] = {".raw", ".raw.gz", ".zraw"};
    for (size_t i = 0; i < TL_COUNT_OF(SUFFIXES) && tl_has_extension(self->output, "nhdr mhd vgi"); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s", self->output, SUFFIXES[i]);
        TL_TRY(doom(self, path, error));
    }
    return TL_OK;
}

/* Whether `name` is `pattern` with a number for its run of #. */
static bool is_member(const char *name, const char *pattern)
{
    const char *run = tl_find_number_mark(pattern), *after = run + strspn(run, "#");
    const size_t before = (size_t)(run - pattern), length = strlen(name), tail = strlen(after);
    return length >= strlen(pattern) && strncmp(name, pattern, before) == 0 &&
           strcmp(name + length - tail, after) == 0 &&
           strspn(name + before, "0123456789") >= length - before - tail;
}

/* Members of any number count, since the new series either replaces them or is mixed with them. */
static tl_status doom_members(guard *self, tl_error *error)
{
    const char *pattern = tl_base_name(self->output);
    const int length = tl_folder_length(self->output);
    if (!tl_find_number_mark(pattern)) return TL_OK;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.", length, self->output);
    DIR *folder = opendir(path);
    if (!folder) return errno == ENOMEM ? TL_OUT_OF_MEMORY(error) : TL_OK;
    tl_status status = TL_OK;
    for (const struct dirent *entry; status == TL_OK && (entry = readdir(folder));) {
        snprintf(path, sizeof path, "%.*s%s", length, self->output, entry->d_name);
        if (is_member(entry->d_name, pattern)) status = doom(self, path, error);
    }
    closedir(folder);
    return status;
}

static int compare(const void *first, const void *second)
{
    const tl_file_stamp *a = &((const tl_listed_input *)first)->stamp,
                        *b = &((const tl_listed_input *)second)->stamp;
    if (a->device != b->device) return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static tl_status find_doomed(guard *self, tl_error *error)
{
    char *draft = tl_draft_name(self->output, error);
    const tl_status status = draft ? doom(self, draft, error) : TL_ERROR_MEMORY;
    free(draft);
    TL_TRY(status);
    TL_TRY(doom(self, self->output, error));
    TL_TRY(doom_detached_data(self, error));
    TL_TRY(doom_members(self, error));
    if (self->doomed.count)
        qsort(self->doomed.items, (size_t)self->doomed.count, sizeof *self->doomed.items, compare);
    return TL_OK;
}

static tl_status spare_file(void *user, const char *path, const struct stat *file, tl_error *error)
{
    (void)path;
    const guard *self = user;
    const tl_listed_input key = {.stamp = {.device = file->st_dev, .inode = file->st_ino}};
    const tl_listed_input *found =
        bsearch(&key, self->doomed.items, (size_t)self->doomed.count, sizeof key, compare);
    if (!found) return TL_OK;
    const char *name = found->path + found->given;
    if (strcmp(name, self->output) == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is an input%s, so it cannot be an output too", name,
                       found->is_folder ? " or holds one" : "");
    return TL_FAIL(error, TL_ERROR_INPUT, "%s is an input, so %s cannot be an output: it would replace that",
                   name, self->output);
}

/* A link that the input is reached by may lie in a doomed folder, though the input does not. */
static tl_status spare_folders_above(guard *self, const tl_listed_input *input, tl_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", input->path);
    for (char *cut = strrchr(path, '/'); cut && cut > path; cut = strrchr(path, '/')) {
        *cut = '\0';
        struct stat folder;
        if (stat(path, &folder) == 0) TL_TRY(spare_file(self, path, &folder, error));
    }
    return TL_OK;
}

static tl_status spare(guard *self, const tl_listed_input *input, tl_error *error)
{
    struct stat file;
    if (input->is_folder) return tl_visit_files(input->path, true, spare_file, self, error);
    return stat(input->path, &file) == 0 ? spare_file(self, input->path, &file, error) : TL_OK;
}

static bool share_folder(const char *one, const char *other)
{
    const int length = tl_folder_length(one);
    return length == tl_folder_length(other) && strncmp(one, other, (size_t)length) == 0;
}

/* Even a new file there could pass for a chunk. */
static tl_status stay_outside(const char *output, const tl_listed_input *folder, tl_error *error)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%.*s.", tl_folder_length(output), output);
    struct stat here, below = {0};
    for (; length < PATH_MAX && stat(path, &here) == 0; below = here) {
        if (here.st_dev == below.st_dev && here.st_ino == below.st_ino) break;
        if (here.st_dev == folder->stamp.device && here.st_ino == folder->stamp.inode)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s is an input, so %s cannot be an output inside it",
                           folder->path + folder->given, output);
        length += snprintf(path + length, sizeof path - (size_t)length, "/..");
    }
    return TL_OK;
}

tl_status tl_inputs_check_output(const tl_inputs *inputs, const char *path, tl_error *error)
{
    if (!path || !*path || inputs->count == 0) return TL_OK;
    guard self = {.output = path};
    tl_status status = find_doomed(&self, error);
    for (int64_t i = 0; i < inputs->count && status == TL_OK; i++) {
        const tl_listed_input *input = &inputs->items[i];
        if (self.doomed.count) status = spare(&self, input, error);
        if (status == TL_OK && self.dooms_folder && (i == 0 || !share_folder(input[-1].path, input->path)))
            status = spare_folders_above(&self, input, error);
        if (status == TL_OK && input->is_folder) status = stay_outside(path, input, error);
    }
    tl_clear_inputs(&self.doomed);
    return status;
}

tl_status tl_writer_guard(tl_writer *writer, const tl_inputs *inputs, tl_error *error)
{
    tl_status status = tl_inputs_check_output(inputs, writer->name, error);
    if (status == TL_OK) status = tl_merge_inputs(&writer->inputs, inputs, error);
    writer->ended |= status != TL_OK;
    return status;
}

tl_status tl_writer_guard_reader(tl_writer *writer, const tl_reader *reader, tl_error *error)
{
    tl_inputs inputs = {0};
    tl_status status = tl_inputs_add_reader(&inputs, reader, error);
    if (status == TL_OK) status = tl_writer_guard(writer, &inputs, error);
    tl_clear_inputs(&inputs);
    return status;
}
