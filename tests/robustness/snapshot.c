#include "robustness/snapshot.h"

#include "support/scratch.h"

#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static FTS *walk(const char *folder)
{
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    if (!tree) abort();
    return tree;
}

void take_snapshot(const char *folder, snapshot *into)
{
    free_snapshot(into);
    FTS *tree = walk(folder);
    for (const FTSENT *found; (found = fts_read(tree));) {
        if (found->fts_level == 0 || found->fts_info == FTS_DP) continue;
        if (into->count == MOST_ENTRIES) abort();
        struct snapshot_entry *entry = &into->entries[into->count++];
        *entry = (struct snapshot_entry){0};
        snprintf(entry->name, sizeof entry->name, "%s", found->fts_path + strlen(folder) + 1);
        if (found->fts_info == FTS_D) continue;
        entry->bytes = (size_t)found->fts_statp->st_size;
        entry->data = malloc(entry->bytes + 1);
        FILE *file = fopen(found->fts_path, "rb");
        if (!entry->data || !file || fread(entry->data, 1, entry->bytes, file) != entry->bytes) abort();
        fclose(file);
    }
    fts_close(tree);
}

void free_snapshot(snapshot *self)
{
    while (self->count > 0) free(self->entries[--self->count].data);
}

void restore_snapshot(const char *folder, const snapshot *from)
{
    FTS *tree = walk(folder);
    for (const FTSENT *found; (found = fts_read(tree));)
        if (found->fts_level > 0 && found->fts_info != FTS_D && remove(found->fts_path) != 0) abort();
    fts_close(tree);
    for (const struct snapshot_entry *entry = from->entries; entry < from->entries + from->count; entry++) {
        const char *path = formatted("%s/%s", folder, entry->name);
        if (entry->data)
            write_bytes(path, entry->data, entry->bytes);
        else if (mkdir(path, 0777) != 0)
            abort();
    }
}

static int next_of(const snapshot *self, int index, const char *output)
{
    for (; index < self->count; index++) {
        const char *name = self->entries[index].name;
        const size_t length = strcspn(name, "._/");
        if (output ? length == strcspn(output, "._/") && strncmp(name, output, length) == 0 : length > 0)
            break;
    }
    return index;
}

bool have_same_output(const snapshot *a, const snapshot *b, const char *output)
{
    int i = next_of(a, 0, output), j = next_of(b, 0, output);
    for (; i < a->count && j < b->count; i = next_of(a, i + 1, output), j = next_of(b, j + 1, output)) {
        const struct snapshot_entry *x = &a->entries[i], *y = &b->entries[j];
        if (strcmp(x->name, y->name) != 0 || x->bytes != y->bytes || !x->data != !y->data ||
            (x->data && memcmp(x->data, y->data, x->bytes) != 0))
            return false;
    }
    return i == a->count && j == b->count;
}

bool has_hidden_files(const snapshot *self) { return next_of(self, 0, "") < self->count; }
