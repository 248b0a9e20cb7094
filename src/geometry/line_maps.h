/* Where lines of boxes lie over lines of cells: one pass of a projective map between two images. */
#pragma once

#include "core/numbers.h"

/* Element i of line l is at first + l * line + i * step in its image. */
typedef struct tl_line_layout {
    int32_t first, line, step;
} tl_line_layout;

/* Cell i covers i to i + 1. Box k runs from edge k to edge k + 1, and edge k is at (a k + b) / (c k + d),
 * which rises with k. */
typedef struct tl_line_map {
    double a, b, c, d;
} tl_line_map;

typedef struct tl_line_maps {
    tl_line_map first, change; /* from line to line */
    int32_t lines, cells, boxes;
    tl_line_layout of_cells, of_boxes;
} tl_line_maps;

TL_INLINE tl_line_map tl_map_of_line(const tl_line_maps *maps, double line)
{
    const tl_line_map first = maps->first, change = maps->change,
                      map = {first.a + line * change.a, first.b + line * change.b, first.c + line * change.c,
                             first.d + line * change.d};
    return map;
}

TL_INLINE double tl_edge_at(tl_line_map map, double edge)
{
    return (map.a * edge + map.b) / (map.c * edge + map.d);
}

/* The inverse of that, kept between the first edge and the last. */
TL_INLINE double tl_edge_near(tl_line_map map, int32_t boxes, double position)
{
    if (position <= tl_edge_at(map, 0)) return 0;
    if (position >= tl_edge_at(map, boxes)) return boxes;
    return (map.d * position - map.b) / (map.a - map.c * position);
}
