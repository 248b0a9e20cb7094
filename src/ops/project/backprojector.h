/* A plan for voxel-driven back projection, on any back end. */
#pragma once

#include "backend/backend.h"

typedef struct tl_backprojector {
    tl_context *context;
    tl_backprojection problem;
    tl_view_map *maps;
    void *state;
    const char *kernel;
} tl_backprojector;

/* Lays out the geometry, and takes nothing on the device yet. Free the plan even if this fails. */
tl_status tl_backprojector_init(tl_backprojector *plan, tl_context *context, const tl_scan *scan,
                                const tl_grid *grid, tl_error *error);

/* The detector rows that some voxel reads: at least one. */
void tl_backprojector_rows(const tl_backprojector *plan, int64_t *first, int64_t *count);

/* Makes the plan take a window of each view, which may reach beyond the detector. */
void tl_backprojector_window(tl_backprojector *plan, int64_t first_column, int64_t columns, int64_t first_row,
                             int64_t rows);

int64_t tl_usual_batch(const tl_backprojection *problem);

/* Picks the kernel, and the batch size unless that is set, and takes the memory. */
tl_status tl_backprojector_start(tl_backprojector *plan, tl_precision precision, tl_error *error);

/* Takes any number of views. The first view of the scan starts the volume anew, and the rest add to it. */
tl_status tl_backprojector_run(const tl_backprojector *plan, const tl_view_batch *views, float *volume,
                               tl_error *error);

void tl_backprojector_free(tl_backprojector *plan);
