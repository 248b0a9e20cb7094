/* Where the columns of a curved, upright detector lie on its tangent plane, onto which a view's map projects.
 * Pixel i covers i to i + 1, on the arc and on the plane. */
#pragma once

#include "backend/cuda/project/upright_adjoint_sweep.cuh"

struct alignas(16) ArcColumn {
    float from, middle, to; /* less the column's index, which keeps them exact */
    float shrinkage;        /* of heights above the source, from the plane to the arc: their ratio less 1 */

    __device__ static ArcColumn of(const tl_ray_space &space, const tl_ray_view &view, const tl_view_map &map,
                                   int column)
    {
        auto depth_at = [&](const double *at) { return tl_linear_form(map.depth, at[0], at[1], at[2]); };
        auto landing = [&](double side) {
            const tl_line line = tl_pixel_line(&space, &view, column + side, 0);
            const double *at = line.pixel;
            return (float)(tl_linear_form(map.column, at[0], at[1], at[2]) / depth_at(at) + 0.5 - column);
        };
        return {landing(-0.5), landing(0), landing(0.5),
                (float)(depth_at(tl_pixel_line(&space, &view, column, 0).pixel) / depth_at(view.centre) - 1)};
    }
};

/* What a brick needs of one view's arc. */
struct ArcView {
    float2 chord; /* the arc's column is about chord.x * c + chord.y, where c counts from the map's origin */
    float lever;  /* the rows from the source's level to that origin */

    /* Says whether the brick may meet the detector. */
    __device__ bool place(const tl_ray_space &space, const tl_ray_view &view, const ArcColumn *columns,
                          const LocalMap &map, int3 size)
    {
        const ArcColumn left = columns[0], right = columns[space.columns - 1];
        const Bounds bounds(map, view.axis, size, fmaxf(left.to - left.from, right.to - right.from));
        const double column = map.origin.x - 0.5, row = map.origin.y - 0.5;
        tl_footprint footprint = {{column + bounds.columns.low, column + bounds.columns.high},
                                  {row + bounds.rows.low, row + bounds.rows.high},
                                  {}};
        tl_bend_footprint(&space, &view, &footprint);
        chord.x = (float)(footprint.column.high - footprint.column.low) /
                  (bounds.columns.high - bounds.columns.low);
        chord.y = (float)footprint.column.low + 0.5F - chord.x * bounds.columns.low;
        lever = (float)(row - (double)(space.rows - 1) / 2 -
                        (view.source[2] - view.centre[2]) / view.row_step[2]);
        auto meets = [](tl_range range, int64_t count) {
            return range.high > -0.5 && range.low < (double)count - 0.5;
        };
        return meets(footprint.column, space.columns) &&
               (!bounds.regular || meets(footprint.row, space.rows));
    }

    __device__ Boxes bent(Boxes flat, const ArcColumn &column) const
    {
        return {fmaf(flat.edge + lever, column.shrinkage, flat.edge),
                fmaf(flat.step, column.shrinkage, flat.step)};
    }
};
