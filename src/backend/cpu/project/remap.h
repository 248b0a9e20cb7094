#pragma once

#include "backend/remapping.h"

enum { TL_REMAP_BORDER = 32 }; /* floats on both sides of each of a line's arrays */

/* One line, in a worker's memory. The cells and the boxes start as zeros with their borders, but for those
 * that are read. */
typedef struct tl_remapped_line {
    tl_line_map map;
    int32_t cell_count, box_count;
    float *cells, *boxes;
    int32_t *places;          /* for each edge: its cell */
    float *parts, *per_width; /* how far into that it lies, and one over the width of its box */
    float *sums;              /* eight for each cell, or one for each edge */
} tl_remapped_line;

tl_status tl_cpu_remap(tl_context *context, const tl_remapping *job, tl_error *error);
