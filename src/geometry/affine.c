#include "geometry/affine.h"

#include "core/numbers.h"

#include "geometry/grid.h"

tl_vector tl_affine_step(const tl_affine *map, tl_vector step)
{
    tl_vector sum = tl_scaled(tl_affine_column(map, 0), step.x);
    return tl_moved(tl_moved(sum, step.y, tl_affine_column(map, 1)), step.z, tl_affine_column(map, 2));
}

tl_vector tl_affine_point(const tl_affine *map, tl_vector point)
{
    return tl_moved(tl_affine_step(map, point), 1, tl_affine_column(map, 3));
}

tl_affine tl_affine_turn(int axis, double degrees)
{
    double radians = tl_radians(fmod(degrees, 360)), cosine = cos(radians), sine = sin(radians);
    if (fmod(degrees, 90) == 0) {
        cosine = round(cosine);
        sine = round(sine);
    }
    int u = (axis + 1) % 3, v = (axis + 2) % 3;
    tl_affine turn = tl_affine_identity();
    turn.rows[u][u] = turn.rows[v][v] = cosine;
    turn.rows[v][u] = sine;
    turn.rows[u][v] = -sine;
    return turn;
}

tl_affine tl_affine_undo_turns(const double degrees[3])
{
    tl_affine undo = tl_affine_identity();
    for (int axis = 0; axis < 3; axis++) {
        const tl_affine turn = tl_affine_turn(axis, -degrees[axis]);
        undo = tl_affine_after(&undo, &turn);
    }
    return undo;
}

tl_affine tl_affine_after(const tl_affine *second, const tl_affine *first)
{
    tl_affine both;
    for (int column = 0; column < 3; column++)
        tl_affine_set_column(&both, column, tl_affine_step(second, tl_affine_column(first, column)));
    tl_affine_set_column(&both, 3, tl_affine_point(second, tl_affine_column(first, 3)));
    return both;
}

static tl_vector direction(const tl_affine *map, int axis) { return tl_unit(tl_affine_column(map, axis)); }

tl_status tl_check_affine(const tl_affine *map, const char *name, tl_error *error)
{
    for (int column = 0; column < 4; column++)
        if (!isfinite(tl_length(tl_affine_column(map, column))))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s has a number that is not finite", name);
    /* A flat matrix that was rounded to float keeps about this much volume. */
    if (fabs(tl_dot(tl_cross(direction(map, 0), direction(map, 1)), direction(map, 2))) > 1e-6) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s is singular: its three axes do not span a volume", name);
}

tl_affine tl_affine_inverse(const tl_affine *map)
{
    tl_affine inverse;
    for (int row = 0; row < 3; row++) {
        tl_vector normal =
            tl_cross(tl_affine_column(map, (row + 1) % 3), tl_affine_column(map, (row + 2) % 3));
        normal = tl_scaled(normal, 1 / tl_dot(normal, tl_affine_column(map, row)));
        const double numbers[4] = {normal.x, normal.y, normal.z, -tl_dot(normal, tl_affine_column(map, 3))};
        memcpy(inverse.rows[row], numbers, sizeof numbers);
    }
    return inverse;
}

bool tl_affine_is_upright(const tl_affine *map)
{
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            if (!(fabs(map->rows[row][column]) < 1e-9 * map->rows[column][column]) && row != column)
                return false;
    return true;
}

bool tl_affine_is_sheared(const tl_affine *placement)
{
    for (int axis = 0; axis < 3; axis++)
        if (fabs(tl_dot(direction(placement, axis), direction(placement, (axis + 1) % 3))) > 1e-4)
            return true;
    return false;
}

tl_affine tl_placement_of_grid(const tl_grid *grid)
{
    tl_affine placement = {0};
    for (int axis = 0; axis < 3; axis++) {
        placement.rows[axis][axis] = grid->voxel[axis];
        placement.rows[axis][3] = tl_grid_position(grid, axis, 0);
    }
    return placement;
}

tl_grid tl_grid_of_placement(const tl_affine *placement, const int64_t size[3])
{
    tl_vector last = {(double)size[0] - 1, (double)size[1] - 1, (double)size[2] - 1};
    tl_vector centre = tl_affine_point(placement, tl_scaled(last, 0.5));
    tl_grid grid = {{size[0], size[1], size[2]}, {0}, {centre.x, centre.y, centre.z}};
    for (int axis = 0; axis < 3; axis++) {
        grid.voxel[axis] = tl_length(tl_affine_column(placement, axis));
        /* A centre that was worked out from a corner misses zero by rounding. */
        if (fabs(grid.centre[axis]) < 1e-9 * grid.voxel[axis]) grid.centre[axis] = 0;
    }
    return grid;
}
