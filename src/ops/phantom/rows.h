/* Fills a float32 array on the context's threads, with each row summed in double. */
#pragma once

#include "core/array.h"
#include "ops/phantom/ellipsoid.h"

/* As tl_array_import, for an array that must be float32 and on the host. */
tl_status tl_import_host_floats(const tl_array *theirs, int new_axis, const char *name, tl_array *ours,
                                tl_error *error);

/* Adds one ellipsoid's share to one row. `geometry` is a scan or a grid. */
typedef void (*tl_row_adder)(const tl_ball_map *map, const void *geometry, int64_t frame, int64_t row,
                             double *sums);

tl_status tl_sum_ellipsoids(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                            tl_row_adder add, const void *geometry, const tl_array *array, tl_error *error);
