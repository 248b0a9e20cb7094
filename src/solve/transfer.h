/* Between the caller's arrays and a space's vectors, a frame at a time. */
#pragma once

#include "backend/buffer.h"
#include "solve/space.h"

typedef enum tl_meaning { TL_ANY_VALUES, TL_WEIGHTS, TL_MASK } tl_meaning;

typedef struct tl_import {
    tl_array array;   /* absent if its data is NULL */
    const char *name; /* such as "the support" */
    tl_meaning meaning;
    bool transposed;   /* each frame has its rows and columns swapped */
    int64_t offset[3]; /* of the vector's first element in the array; beyond the array, its edge repeats */
} tl_import;

/* Fills `vector`, and refuses values that make no sense. */
void tl_load_vector(tl_vector_space *space, const tl_import *from, const tl_array *vector);

/* Fills `to` from the part of `vector` that begins at `offset`. */
void tl_store_vector(tl_vector_space *space, const tl_array *vector, const int64_t offset[3],
                     const tl_array *to);

/* Frame `index` of `array`: itself if it is on the host, or else a copy in `buffer`, whose memory is for
 * free(). */
tl_status tl_frame_on_host(tl_context *context, const tl_array *array, int64_t index, tl_buffer *buffer,
                           tl_array *frame, tl_error *error);
