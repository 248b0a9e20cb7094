/* Conservative remapping along lines: each box takes the mean of a smooth curve whose integral follows the
 * cells'. Cells beyond a line are zero. reference/project/remap.c defines the curve. */
#pragma once

#include "backend/backend.h"
#include "geometry/line_maps.h"

typedef struct tl_remapping {
    const tl_line_maps *maps; /* in device memory, as are the images */
    const int64_t *views;     /* on the host: the maps of each image */
    int64_t count;            /* up to TL_MAX_BATCH */
    float *cells, *boxes;
    int64_t cell_stride, box_stride; /* from image to image */
    int64_t most_lines, most_cells, most_boxes;
    bool of_columns; /* the lines are neighbours in memory; or else a line's cells are */
    bool adjoint;    /* from the boxes to the cells */
    bool add;        /* to what the boxes hold */
} tl_remapping;

enum { TL_REMAP_TAPS = 5 };

/* The share of cell i that lies below i - 2 + piece + t is a cubic in t. This is its term of one power. */
TL_INLINE float tl_remap_term(int piece, int power)
{
    const float shares[] = {0, -1.F / 32, -1.F / 32, 33.F / 32, 33.F / 32, 1},
                slopes[] = {0, -1.F / 8, 5.F / 8, 5.F / 8, -1.F / 8, 0};
    const float rise = shares[piece + 1] - shares[piece], from = slopes[piece], to = slopes[piece + 1];
    return power == 0   ? shares[piece]
           : power == 1 ? from
           : power == 2 ? 3 * rise - 2 * from - to
                        : from + to - 2 * rise;
}

/* The integral from the start of a cell to t into it is the sum of its five neighbours times such cubics. */
TL_INLINE float tl_tap_term(int tap, int power)
{
    return tl_remap_term(TL_REMAP_TAPS - 1 - tap, power) - (float)(power == 0 && tap < TL_REMAP_TAPS / 2);
}
