/* Arithmetic on affine maps, and the placements of grids. */
#pragma once

#include "core/status.h"
#include "geometry/vector.h"
#include <tomolith/files.h>

static inline tl_affine tl_affine_identity(void)
{
    return (tl_affine){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
}

/* Column 3 is the shift. */
static inline tl_vector tl_affine_column(const tl_affine *map, int column)
{
    return (tl_vector){map->rows[0][column], map->rows[1][column], map->rows[2][column]};
}

static inline void tl_affine_set_column(tl_affine *map, int column, tl_vector value)
{
    map->rows[0][column] = value.x;
    map->rows[1][column] = value.y;
    map->rows[2][column] = value.z;
}

/* A step is a difference of points, so the shift does not act on it. */
tl_vector tl_affine_step(const tl_affine *map, tl_vector step);
tl_vector tl_affine_point(const tl_affine *map, tl_vector point);

/* About x, y or z. Quarter turns are exact, so that they only move voxels. */
tl_affine tl_affine_turn(int axis, double degrees);

/* The inverse of turns about x, then y, then z. */
tl_affine tl_affine_undo_turns(const double degrees[3]);

/* The map that applies `first`, and then `second`. */
tl_affine tl_affine_after(const tl_affine *second, const tl_affine *first);

/* Fails if the map is singular or not finite. `name` is the subject, such as "the transform". */
tl_status tl_check_affine(const tl_affine *map, const char *name, tl_error *error);

/* Of a map that passes the check. */
tl_affine tl_affine_inverse(const tl_affine *map);

/* Whether the first three columns point along +x, +y and +z. */
bool tl_affine_is_upright(const tl_affine *map);

tl_affine tl_placement_of_grid(const tl_grid *grid);

/* The grid with the same voxel size and centre, which leaves out the direction. `size` is x, y, z. */
tl_grid tl_grid_of_placement(const tl_affine *placement, const int64_t size[3]);
