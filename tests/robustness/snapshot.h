/* All that a folder holds, in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MOST_ENTRIES = 128 };

typedef struct snapshot {
    int count;
    struct snapshot_entry {
        char name[128]; /* from the folder */
        char *data;     /* NULL for a folder */
        size_t bytes;
    } entries[MOST_ENTRIES]; /* in order, with each folder before its files */
} snapshot;

/* Replaces what the snapshot held, which starts as zeros. */
void take_snapshot(const char *folder, snapshot *into);
void free_snapshot(snapshot *self);

/* Makes the folder hold nothing else. */
void restore_snapshot(const char *folder, const snapshot *from);

/* An output is the entries whose names agree up to the first . or _, such as a series, or a header and its
 * data. Hidden entries are the output "". With NULL, this compares all that are not hidden. */
bool have_same_output(const snapshot *a, const snapshot *b, const char *output);

bool has_hidden_files(const snapshot *self);
