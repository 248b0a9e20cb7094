/* One array of Zarr version 2: a folder with a file for each chunk, uncompressed and in C order. */
#pragma once

#include "io/bricks.h"
#include "io/format.h"

#include <jansson.h>

typedef struct tl_zarr_array {
    const char *name; /* for sentences */
    char *folder;     /* for free() */
    tl_bricks chunks;
    tl_type type;
    char separator; /* between the numbers in a chunk's name */
    bool swapped;
    double fill; /* the value of a chunk that has no file */
} tl_zarr_array;

/* Our own attributes, beside OME's. */
#define TL_ZARR_KEY "tomolith"

tl_status tl_zarr_read(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                       const tl_array *into, tl_error *error);

/* `frames` has the array's type, and its rows and columns are those of whole chunks. */
tl_status tl_zarr_write(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                        const tl_array *frames, tl_error *error);

/* Fills `coarse` with the means of 2 x 2 x 2 voxels of `fine`, or of as many as there are. */
tl_status tl_zarr_halve(tl_pool *pool, const tl_zarr_array *fine, const tl_zarr_array *coarse,
                        tl_error *error);
