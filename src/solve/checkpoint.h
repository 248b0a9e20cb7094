/* An iterate in a NRRD file, with what it came from. docs/iterative.md fixes the format. */
#pragma once

#include "backend/backend.h"
#include <tomolith/files.h>

typedef struct tl_checkpoint {
    int64_t iterations;
    uint64_t inputs, options; /* fingerprints */
} tl_checkpoint;

/* `volume` is the space's vector on `grid`. */
tl_status tl_save_checkpoint(const char *path, const tl_checkpoint *state, tl_context *context,
                             const tl_grid *grid, const tl_array *volume, tl_error *error);

/* With any part of a newer one that a killed run left. */
void tl_remove_checkpoint(const char *path);

/* Its fingerprint of the options, or 0. */
tl_status tl_peek_at_checkpoint(const char *path, uint64_t *options, tl_error *error);

/* Refuses a file whose fingerprints are not `state`'s. Otherwise it gives the file's iterations and grid. */
tl_status tl_open_checkpoint(const char *path, tl_checkpoint *state, tl_grid *grid, tl_reader **reader,
                             tl_error *error);
tl_status tl_read_checkpoint(tl_reader *reader, tl_context *context, const tl_array *volume, tl_error *error);
