/* A stage makes an output in tiles, each from some chunks of an input. It answers three questions: `needs`,
 * `scratch_bytes` and `run`. The tiler (tiler.h) then fits the tiles to a budget, and the executor
 * (executor.h) reads, runs and writes them. */
#pragma once

#include "backend/backend.h"
#include "core/progress.h"
#include "core/region.h"
#include "geometry/part_of_scan.h"

static inline tl_region tl_region_of_window(tl_scan_window window, int64_t columns)
{
    return (tl_region){{window.first_view, window.first_row, 0}, {window.views, window.rows, columns}};
}

static inline tl_scan_window tl_window_of_region(tl_region region)
{
    return (tl_scan_window){region.start[0], region.shape[0], region.start[1], region.shape[1]};
}

typedef struct tl_tile {
    int64_t index;
    tl_region out, need; /* the first has whole rows; the second may be empty */
    int64_t chunk;       /* layers of `need` at a time */
    int64_t chunks;
    const tl_region *listed; /* the chunks, if the stage lists its own */
} tl_tile;

/* A tile's chunks, as they arrive on a device. */
typedef struct tl_source {
    tl_context *context;
    tl_report *report;         /* the tile's own */
    tl_progress_span progress; /* through the tile */
    struct tl_worker *worker;  /* or NULL, if the one chunk is `whole` */
    tl_array whole;
} tl_source;

/* What a stage allows for a length. Zeros allow anything. */
typedef struct tl_lengths {
    int64_t least, most;
    int64_t grain; /* that the kernels take at once */
    int64_t last;  /* the least for a remainder */
} tl_lengths;

typedef struct tl_stage {
    void *self;
    /* Which input does this output read? It is called on several threads at once. */
    tl_status (*needs)(void *self, tl_region out, tl_region *need, tl_error *error);
    /* What `run` takes on the device, beside its chunks and its output. */
    int64_t (*scratch_bytes)(void *self, const tl_tile *tile);
    /* It takes each chunk that is not empty, and returns when its kernels are done. */
    tl_status (*run)(void *self, const tl_tile *tile, tl_source *in, const tl_array *to, tl_error *error);

    int64_t shape[3]; /* of the output */
    tl_type input_type, output_type;
    tl_lengths frames, rows, chunk;
    bool cuts_rows; /* a tile may be some rows of its frames */
    int chunk_axis;
    bool in_one_chunk;    /* a need comes whole, and `chunk` is only the step that `run` takes through it */
    bool shares_input;    /* every tile needs the same one chunk, which is read once */
    bool on_host;         /* its chunks and tiles stay on the host, whatever the device */
    const char *smallest; /* the subject of a refusal, such as "one slice at a time" */

    /* The rest may be NULL. */
    /* What to read for a part of the need, if that is more or less than the part. */
    tl_region (*reads)(void *self, const tl_tile *tile, tl_region part);
    /* Reads what else a tile needs, while at most one other waits on its device. A stage that `lists_chunks`
     * does so here, and counts them in its scratch. */
    tl_status (*begin)(void *self, tl_tile *tile, tl_error *error);
    bool lists_chunks;
    /* What `begin` takes on the host for two tiles. */
    int64_t (*host_bytes)(void *self, const tl_tile *tile);
} tl_stage;

static inline tl_region tl_part_of_need(const tl_stage *stage, const tl_tile *tile, int64_t index)
{
    if (tile->listed) return tile->listed[index];
    if (stage->in_one_chunk) return tile->need;
    return tl_region_part(tile->need, stage->chunk_axis, tile->chunk, index, tl_max(stage->chunk.last, 1));
}

static inline tl_region tl_chunk_of(const tl_stage *stage, const tl_tile *tile, int64_t index)
{
    const tl_region part = tl_part_of_need(stage, tile, index);
    return stage->reads ? stage->reads(stage->self, tile, part) : part;
}

/* Waits for the next chunk, which must not be changed. A worker's is contiguous on its device. */
tl_status tl_take_chunk(tl_source *in, tl_array *chunk);
/* When no kernel reads it any more. Taking the next one, or ending the run, does this too. */
void tl_release_chunk(tl_source *in);
