/* One Zarr array: a folder with a file for each chunk, or for each shard of chunks. */
#pragma once

#include "io/bricks.h"
#include "io/codecs.h"
#include "io/format.h"
#include "io/samples.h"

#include <jansson.h>

/* How a chunk that is not simply its samples in C order is stored. */
typedef struct tl_zarr_coding {
    bool is_used;
    int64_t elements, strides[3]; /* once it is decoded */
    tl_decompressor *decompress;  /* or NULL */
    bool has_checksum;
} tl_zarr_coding;

/* A shard's index has an offset and a length for each of its chunks. */
typedef struct tl_zarr_shards {
    int64_t entries;   /* 0 if each chunk has a file */
    int64_t chunks[3]; /* along each axis */
    bool index_first, has_checksum, swapped;
} tl_zarr_shards;

typedef struct tl_zarr_array {
    const char *name; /* for sentences */
    char *folder;     /* for free() */
    tl_bricks chunks;
    tl_type type;
    int axes;       /* those before the last three have a length of 1 */
    char separator; /* between the numbers in a file's name */
    bool prefixed;  /* a "c" comes before them */
    bool swapped;
    double fill; /* the value of a chunk that is not stored */
    tl_zarr_coding coding;
    tl_zarr_shards shards;
} tl_zarr_array;

enum { TL_ZARR_MAX_AXES = 8 };

/* Our own attributes, beside OME's. */
#define TL_ZARR_KEY "tomolith"

/* For free(). On failure it leaves a sentence and returns NULL. */
char *tl_zarr_chunk_path(const tl_zarr_array *array, const int64_t position[3], tl_error *error);

tl_status tl_zarr_read(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                       const tl_array *into, tl_error *error);

/* `frames` has the array's type, and its rows and columns are those of whole chunks. */
tl_status tl_zarr_write(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                        const tl_array *frames, tl_error *error);

/* Fills `coarse` with the means of 2 x 2 x 2 voxels of `fine`, or of as many as there are. Of `labels` it
 * takes the first. */
tl_status tl_zarr_halve(tl_pool *pool, const tl_zarr_array *fine, const tl_zarr_array *coarse, bool labels,
                        tl_error *error);

/* Fills in the array whose `folder` is set. */
tl_status tl_zarr_describe(tl_zarr_array *array, tl_error *error);

/* Of an array or a group, for json_decref; or NULL. */
tl_status tl_zarr_load_attributes(const char *folder, json_t **attributes, tl_error *error);

/* Or an empty string. */
const char *tl_json_text(const json_t *object, const char *key);
