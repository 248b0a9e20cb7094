/* Ellipsoids as the maps that turn them into the unit ball. */
#pragma once

#include "core/array.h"
#include "core/status.h"
#include "geometry/vector.h"
#include <tomolith/phantom.h>

typedef struct tl_ball_map {
    double value;
    tl_vector centre;
    tl_vector rows[3]; /* of the matrix that acts on offsets from the centre */
} tl_ball_map;

/* Checks the ellipsoids. `maps` is for free(). */
tl_status tl_map_ellipsoids(const tl_ellipsoid *ellipsoids, int64_t count, tl_ball_map **maps,
                            tl_error *error);

static inline tl_vector tl_ball_direction(const tl_ball_map *map, tl_vector direction)
{
    return (tl_vector){tl_dot(map->rows[0], direction), tl_dot(map->rows[1], direction),
                       tl_dot(map->rows[2], direction)};
}

static inline tl_vector tl_ball_point(const tl_ball_map *map, tl_vector point)
{
    return tl_ball_direction(map, tl_moved(point, -1, map->centre));
}

/* Half the range of t over which origin + t * direction is in the unit ball. The cross product stays
 * accurate for a distant origin, where the usual discriminant cancels. */
static inline double tl_half_chord(tl_vector origin, tl_vector direction)
{
    tl_vector moment = tl_cross(origin, direction);
    double speed_squared = tl_dot(direction, direction), inside = speed_squared - tl_dot(moment, moment);
    return inside > 0 ? sqrt(inside) / speed_squared : 0;
}

/* Fills a float32 array on the context's threads, with each row summed in double. */
/* As tl_array_import, for an array that must be float32 and on the host. */
tl_status tl_import_host_floats(const tl_array *theirs, int new_axis, const char *name, tl_array *ours,
                                tl_error *error);

/* Adds one ellipsoid's share to one row. `geometry` is a scan or a grid. */
typedef void (*tl_row_adder)(const tl_ball_map *map, const void *geometry, int64_t frame, int64_t row,
                             double *sums);

tl_status tl_sum_ellipsoids(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                            tl_row_adder add, const void *geometry, const tl_array *array, tl_error *error);
