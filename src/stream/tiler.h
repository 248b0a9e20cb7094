/* Fits a stage's tiles and chunks to a budget. Its one cost is the bytes that a device waits for: all that
 * are read, and those that are written while it has no other tile to make. */
#pragma once

#include "stream/stage.h"

enum { TL_MOST_BUFFERS = 2, TL_PINNED_BUFFERS = 2 };

typedef struct tl_budget {
    int64_t host, gpu; /* `gpu` is for each entry of the device list */
} tl_budget;

typedef struct tl_tiling {
    int64_t frames, rows, chunk;         /* in a tile, and the layers in a chunk of the largest need */
    int64_t tile_buffers, chunk_buffers; /* one or two of each, on each device */
    int64_t read_bytes, write_frames;    /* at a time */
} tl_tiling;

/* Where a stage runs, and what its two ends can do. */
typedef struct tl_setting {
    tl_context *context;
    int64_t devices; /* the first of the context's list */
    int64_t ranks;   /* the processes that share the tiles, or 0 */
    tl_budget budget;
    int64_t rows_decoded; /* the fewest of a frame that reading any of it costs */
    bool in_place;        /* tiles are made in the output itself */
    bool narrows;         /* the sink copies what it takes into a smaller type */
} tl_setting;

int64_t tl_count_devices(const tl_context *context);
/* With the context's own budget. */
tl_setting tl_setting_of(tl_context *context, int64_t devices);

/* Refuses with TL_ERROR_MEMORY if even the smallest tile passes the budget by much. */
tl_status tl_plan_tiles(const tl_stage *stage, const tl_setting *setting, tl_tiling *tiling, tl_error *error);

/* Gives buffers to a tiling that has its lengths, and says whether it then fits. */
tl_status tl_keep_tiles(const tl_stage *stage, const tl_setting *setting, tl_tiling *tiling, bool *fits,
                        tl_error *error);

int64_t tl_count_tiles(const tl_stage *stage, const tl_tiling *tiling);

/* Free the list even if this fails. */
tl_status tl_list_tiles(const tl_stage *stage, tl_pool *pool, const tl_tiling *tiling, tl_tile **tiles,
                        tl_error *error);
