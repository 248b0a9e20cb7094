/* What the adjoints of the distance-driven projection for an upright detector share. Four lanes own a
 * square of voxels in a few slices, and each takes one line of it along the view's planes. */
#pragma once

#include "backend/cuda/project/box_sums.cuh"
#include "backend/cuda/project/upright.cuh"

/* The job of `count` views from `first`, but for their pixels. Its slices are in the order of the rows. */
inline tl_cuda_backprojection rising_job(const tl_cuda_pair *pair, const tl_application *use, int64_t first,
                                         int count)
{
    const tl_ray_space &space = pair->problem.rays->space;
    const int64_t slice = space.size[0] * space.size[1];
    const bool falling = rows_fall(pair);
    return {pair->maps,
            NULL,
            0,
            count,
            (int)space.rows,
            (int)space.columns,
            use->volume + (falling ? slice * (space.size[2] - 1) : 0),
            falling ? -slice : slice,
            {(int)space.size[0], (int)space.size[1], (int)space.size[2]},
            use->add || first > 0,
            false,
            0};
}

__device__ inline float4 swapped(float4 function)
{
    return make_float4(function.y, function.x, function.z, function.w);
}

/* The map with x along the planes, in which pixel i covers i to i + 1. It counts from the brick's middle,
 * which halves the positions, and so their rounding. */
__device__ inline LocalMap map_along_planes(const tl_cuda_backprojection &job, int view, bool axis,
                                            int3 corner, int3 size)
{
    tl_view_map whole = job.maps[view];
    if (job.slice_stride < 0) tl_reverse_slices(&whole, job.size[2]);
    LocalMap map = localise(
        whole, make_int3(corner.x + (size.x >> 1), corner.y + (size.y >> 1), corner.z + (size.z >> 1)));
    if (!axis) map = {swapped(map.column), swapped(map.row), swapped(map.depth), map.origin};
    return {moved(map.column, map.depth, -0.5F), moved(map.row, map.depth, -0.5F), map.depth, map.origin};
}

/* The least and the greatest of some numbers. */
struct Span {
    float low = INFINITY, high = -INFINITY;

    __device__ void take(float value) { low = fminf(low, value), high = fmaxf(high, value); }

    __device__ void widen(float by) { low -= by, high += by; }

    __device__ float largest() const { return fmaxf(-low, high); }
};

/* Where the boxes of a brick's voxels lie on a view, and their heights. */
struct Bounds {
    Span columns, rows, steps;
    bool regular; /* without it, only the columns hold */

    /* All of these are ratios of linear functions, so the brick's corners bound them. No column of the
     * detector is wider than `widest` of the map's. */
    __device__ Bounds(const LocalMap &map, bool axis, int3 size, float widest = 1)
    {
        if (!axis) size = make_int3(size.y, size.x, size.z);
        Span spreads, rises, growths; /* the last two from one column to the next */
#pragma unroll
        for (int i = 0; i < 8; i++) {
            float x = (i & 1 ? size.x : 0) - (size.x >> 1) - 0.5F,
                  y = (i & 2 ? size.y - 1 : 0) - (size.y >> 1),
                  z = (i & 4 ? size.z : 0) - (size.z >> 1) - 0.5F;
            float inverse = reciprocal(at_foot(map.depth, x, y)),
                  column = at_foot(map.column, x, y) * inverse,
                  row = fmaf(z, map.row.z, at_foot(map.row, x, y)) * inverse, step = map.row.z * inverse;
            float spread = fmaf(-column, map.depth.x, map.column.x), per_spread = reciprocal(spread);
            columns.take(column), rows.take(row), steps.take(step), spreads.take(spread);
            rises.take(fmaf(-row, map.depth.x, map.row.x) * per_spread);
            growths.take(map.depth.x * step * per_spread);
        }
        /* The middle of a column is up to half a pixel beside the brick, and its far edge a whole one. */
        columns.widen(ROUNDING), rows.widen(0.51F * widest * rises.largest() + ROUNDING);
        regular = (spreads.low > 0 || spreads.high < 0) && steps.low > 2 * widest * growths.largest();
        steps.widen(0.51F * widest * growths.largest());
    }

    __device__ bool miss(int2 origin, int all_columns, int all_rows) const
    {
        return columns.high + origin.x < 0 || columns.low + origin.x > all_columns ||
               (regular && (rows.high + origin.y < 0 || rows.low + origin.y > all_rows));
    }
};

constexpr int LINE = 4;

/* A thread's line of voxels: the low corner of its first, and how many lie within the volume. */
struct Line {
    float start, plane, bottom, length;
};

/* Takes a line's detector columns in turn. Its boxes move and grow evenly from one column to the next. */
struct Sweep {
    float low, high;   /* where the line's ends land */
    float first, last; /* the columns of those */
    float origin;      /* the column whose middle meets the line's start */
    Boxes at_origin, change;
    float reach, scale; /* a ray `d` columns past the line's start is d * reach / step voxels along it */
    float covered[LINE] = {}; /* of each voxel, up to the last edge */

    __device__ Sweep(const LocalMap &map, Line line)
    {
        float distance = at_foot(map.depth, line.start, line.plane), inverse = reciprocal(distance);
        float column = at_foot(map.column, line.start, line.plane), start = column * inverse;
        float end =
            fmaf(line.length, map.column.x, column) * reciprocal(fmaf(line.length, map.depth.x, distance));
        low = fminf(start, end), high = fmaxf(start, end);
        first = floorf(low), last = floorf(high), origin = start - 0.5F;
        at_origin = {fmaf(line.bottom, map.row.z, at_foot(map.row, line.start, line.plane)) * inverse,
                     map.row.z * inverse};
        float spread = fmaf(-start, map.depth.x, map.column.x), per_spread = reciprocal(spread);
        change = {fmaf(-at_origin.edge, map.depth.x, map.row.x) * per_spread,
                  -at_origin.step * map.depth.x * per_spread};
        reach = map.row.z * per_spread, scale = reciprocal(reach * at_origin.step);
    }

    __device__ Boxes boxes_at(float column) const
    {
        float past = column - origin;
        return {fmaf(past, change.edge, at_origin.edge), fmaf(past, change.step, at_origin.step)};
    }

    /* Gives the lengths of the voxels that lie between the last edge and the column's edge on this `side`. */
    __device__ void advance(float column, float side, float (&overlaps)[LINE])
    {
        float past = column - origin + side, per_step = reciprocal(fmaf(past, change.step, at_origin.step));
#pragma unroll
        for (int i = 0; i < LINE; i++) {
            float part = __saturatef(fmaf(past * reach, per_step, -i));
            overlaps[i] = part - covered[i], covered[i] = part;
        }
    }

    /* One over the width of the column whose boxes have this `step`, with the overlaps' sign. */
    __device__ float per_width(float step) const
    {
        return scale * fmaf(step, step, -0.25F * change.step * change.step);
    }

    /* As that, for a column whose edges land at `from` and `to`. */
    __device__ float per_width(float from, float to) const
    {
        return scale * boxes_at(from - 0.5F).step * boxes_at(to - 0.5F).step * reciprocal(to - from);
    }
};

/* A line beyond the volume repeats the last one within it, where the maps are sure to hold. */
__device__ inline Line line_of(int3 square, int3 size, int axis)
{
    const int along = axis ? size.x : size.y, across = axis ? size.y : size.x;
    const int start = min(axis ? square.x : square.y, (along - 1) & -LINE);
    const int plane = min((axis ? square.y : square.x) + (int)threadIdx.x % LINE, across - 1);
    return {start - (along >> 1) - 0.5F, (float)(plane - (across >> 1)), square.z - (size.z >> 1) - 0.5F,
            (float)min(LINE, along - start)};
}

/* The four lanes of a square trade its rows for its columns. */
template <int DEPTH> __device__ void turn_square(float (&sum)[LINE][DEPTH])
{
#pragma unroll
    for (int bit = 1; bit < LINE; bit *= 2) {
        const bool upper = threadIdx.x & bit;
#pragma unroll
        for (int i = 0; i < LINE; i++)
#pragma unroll
            for (int k = 0; k < DEPTH && !(i & bit); k++) {
                float &low = sum[i][k], &high = sum[i | bit][k];
                float other = __shfl_xor_sync(~0U, upper ? low : high, bit);
                low = upper ? other : low, high = upper ? high : other;
            }
    }
}

template <int DEPTH>
__device__ void put_square(const tl_cuda_backprojection &job, int3 foot, int axis, float (&sum)[LINE][DEPTH])
{
    if (axis != 0) turn_square(sum); /* so that lanes run along x */
#pragma unroll
    for (int i = 0; i < LINE; i++)
        put_column(job, make_int3(foot.x + (int)threadIdx.x % LINE, foot.y + i, foot.z), DEPTH, sum[i]);
}
