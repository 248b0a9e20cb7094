#include "io/preview/upright.h"

#include "geometry/affine.h"

static tl_affine snapped_to_axes(const tl_affine *placement, const tl_grid *grid)
{
    tl_affine left = *placement, snapped = {0};
    for (int round = 0; round < 3; round++) {
        int row = 0, column = 0;
        double best = -1;
        for (int i = 0; i < 9; i++) {
            double share = fabs(left.rows[i / 3][i % 3]) / grid->voxel[i % 3];
            if (!(share > best)) continue;
            best = share;
            row = i / 3;
            column = i % 3;
        }
        snapped.rows[row][column] = copysign(grid->voxel[column], left.rows[row][column]);
        snapped.rows[row][3] =
            grid->centre[row] - snapped.rows[row][column] * (double)(grid->size[column] - 1) / 2;
        for (int i = 0; i < 3; i++) left.rows[row][i] = left.rows[i][column] = NAN;
    }
    return snapped;
}

tl_upright_view tl_view_upright(const tl_affine *placement, const int64_t size[3])
{
    tl_upright_view view = {.grid = tl_grid_of_placement(placement, size)};
    const bool is_slice = size[0] == 1 || size[1] == 1 || size[2] == 1;
    const tl_affine shown = is_slice ? snapped_to_axes(placement, &view.grid) : *placement;
    for (int axis = 0; axis < 3; axis++) {
        double extent = 0, voxel = 0;
        for (int column = 0; column < 3; column++) {
            extent += fabs(shown.rows[axis][column]) * (double)size[column];
            voxel = fmax(voxel, fabs(shown.rows[axis][column]));
        }
        view.grid.voxel[axis] = voxel;
        view.grid.size[axis] = llround(extent / voxel);
    }
    const tl_affine to_world = tl_placement_of_grid(&view.grid), from_world = tl_affine_inverse(&shown);
    view.to_index = tl_affine_after(&from_world, &to_world);
    return view;
}

static tl_vector point_at(const int64_t index[3])
{
    return (tl_vector){(double)index[0], (double)index[1], (double)index[2]};
}

void tl_align_upright_view(tl_upright_view *view, int64_t index[3])
{
    const tl_affine from_index = tl_affine_inverse(&view->to_index);
    const tl_vector found = tl_affine_point(&from_index, point_at(index));
    const double exact[3] = {found.x, found.y, found.z};
    tl_affine shift = tl_affine_identity();
    for (int axis = 0; axis < 3; axis++) {
        index[axis] = tl_clamp(llround(exact[axis]), 0, view->grid.size[axis] - 1);
        shift.rows[axis][3] = exact[axis] - (double)index[axis];
        view->grid.centre[axis] += shift.rows[axis][3] * view->grid.voxel[axis];
    }
    view->to_index = tl_affine_after(&view->to_index, &shift);
}

bool tl_upright_value(const tl_upright_view *view, const tl_array *volume, const int64_t index[3],
                      double *value)
{
    const tl_vector found = tl_affine_point(&view->to_index, point_at(index));
    const int64_t voxel[3] = {llround(found.z), llround(found.y), llround(found.x)};
    for (int axis = 0; axis < 3; axis++)
        if (voxel[axis] < 0 || voxel[axis] >= volume->shape[axis]) return false;
    *value = tl_element(volume->data, volume->type, tl_array_offset(volume, voxel[0], voxel[1], voxel[2]));
    return true;
}
