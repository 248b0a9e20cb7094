/* The record of an unfinished job, in the draft of its output. docs/large-scans.md gives the format.
 */
#pragma once

#include "io/draft.h"
#include "job/fingerprint.h"

typedef struct tl_journal_header {
    char magic[8];
    int64_t version;
    tl_fingerprint fingerprint;
    tl_slab_cut cut;
    double window[2];
    int64_t recipe_bytes;
} tl_journal_header;

/* A slab's counts stand with its first slice. */
typedef struct tl_slice_record {
    int64_t written, repaired_pixels, outliers;
} tl_slice_record;

/* It starts zeroed. */
typedef struct tl_journal {
    const char *output; /* its name, for sentences */
    int descriptor;
    bool is_open;
    int64_t size[3]; /* of the grid */
    tl_journal_header header;
    char *recipe;             /* or NULL */
    tl_slice_record *records; /* for each slice */
} tl_journal;

/* Makes an empty one if the draft has none.  Free the journal even if this fails, which leaves it as it
 * started. */
tl_status tl_journal_open(tl_journal *journal, const tl_draft *draft, const tl_grid *grid, tl_error *error);
void tl_journal_free(tl_journal *journal);
/* Lets go of the file, and keeps what was read. */
void tl_journal_close(tl_journal *journal);

/* Reads the header. `found` is false for a file whose job never began. */
tl_status tl_journal_load(tl_journal *journal, bool *found, tl_error *error);
/* Reads the recipe and the records, once the fingerprint has shown that the job is this one. */
tl_status tl_journal_load_records(tl_journal *journal, tl_error *error);

/* Writes the recipe, which may be NULL, and empty records. The header comes last, by tl_journal_save_header.
 */
tl_status tl_journal_begin(tl_journal *journal, const char *recipe, tl_error *error);
tl_status tl_journal_save_header(tl_journal *journal, tl_error *error);

tl_status tl_journal_save_records(tl_journal *journal, int64_t first, int64_t count, tl_error *error);
tl_status tl_journal_sync(tl_journal *journal, tl_error *error);

/* Keeps what these slices hold of the preview's three planes. */
tl_status tl_journal_save_planes(tl_journal *journal, int64_t first, const tl_array *slices, tl_error *error);
/* For tl_write_preview_of_planes. Free the first plane's data, even if this fails. */
tl_status tl_journal_load_planes(tl_journal *journal, tl_array planes[3], tl_error *error);
