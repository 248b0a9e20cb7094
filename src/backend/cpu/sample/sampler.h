/* What the CPU's sampler asks of an instruction set. */
#pragma once

#include "backend/reference/sample/interpolate.h"

extern const tl_sampler_table tl_cpu_sampler;
tl_status tl_cpu_grid_sample(tl_context *context, const struct tl_grid_sampling *job, tl_error *error);

enum {
    TL_RUN = 64,              /* samples along x that kernels take at once */
    TL_BOX_FLOATS = 128 << 10 /* of the image, staged for one tile; it stays in a core's own cache */
};

/* Some of the output's samples. */
typedef struct tl_tile {
    int64_t first[3], count[3]; /* at most TL_RUN along x */
} tl_tile;

typedef struct tl_reading {
    const tl_host_sampler *sampler;
    const tl_positions *positions;
    const tl_field *values;
} tl_reading;

/* Points share no box, and floats do not hold every label. */
static inline bool tl_is_staged(const tl_reading *reading)
{
    return !reading->positions->scattered && tl_is_sampler_type(reading->sampler->image.type) &&
           tl_is_sampler_type(reading->values->type);
}

/* The positions of one row of a tile, as tl_position gives them. */
typedef struct tl_run {
    _Alignas(64) double position[3][TL_RUN];
    int32_t reads[TL_RUN];
} tl_run;

enum { TL_DISPLACED_ROWS = 64 }; /* the most in a tile that has vectors */

/* A worker's own memory. */
typedef struct tl_tile_scratch {
    _Alignas(64) float box[TL_BOX_FLOATS + TL_RUN];
    tl_run runs[TL_DISPLACED_ROWS];
} tl_tile_scratch;

enum {
    TL_LINE_BLOCK = 128,
    TL_LINE_BLOCK_LENGTH = 192
}; /* lines that are filtered side by side, and samples at once */

/* Floats that the filter of one block needs. */
static inline int64_t tl_line_block_floats(const tl_line_filter *filter)
{
    return (2 * (TL_LINE_BLOCK_LENGTH + filter->radius) + 1) * TL_LINE_BLOCK;
}

typedef struct tl_sample_kernels {
    void (*read_tile)(const tl_reading *reading, tl_tile tile, tl_tile_scratch *scratch);
    /* The line that starts at `first`, and unless it runs along x, up to TL_LINE_BLOCK - 1 beside it. */
    void (*filter_line_block)(const tl_line_filter *filter, const tl_field *from, const tl_field *to,
                              int64_t channel, const int64_t first[3], float *scratch);
    void (*lerp)(const tl_lerping *problem, int64_t first, int64_t end);
} tl_sample_kernels;
