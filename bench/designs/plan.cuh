/* Cuts a scan into batches of views and the volume into slabs, and places the virtual detectors. */
#pragma once

#include "geometry/rays.h"
#include "warp.cuh"

#include <algorithm>
#include <vector>

constexpr int MOST_VIEWS = 192;
constexpr int PITCHES[] = {76, 108}; /* each is 12 past a multiple of 32, which spreads rows over the banks */

struct Slab {
    int first, planes;
    int2 size;      /* of its virtual detectors */
    int pitches[2]; /* of the tiles, forward and back; 0 if none fits */

    double middle() const { return first + (planes - 1) / 2.; }
};

/* Consecutive views whose rays cross the planes of one axis. */
struct Batch {
    int first, views, axis;
    size_t first_sheet;
    std::vector<Slab> slabs;
};

struct Plan {
    std::vector<Batch> batches;
    std::vector<Sheet> sheets; /* whose pixels are not set */
    std::vector<Fan> fans;     /* of the sheets, side by side */
};

inline int axis_of(const tl_ray_space &space, const tl_ray_view &view)
{
    double way[2];
    for (int i = 0; i < 2; i++)
        way[i] = space.voxel[i] * (view.source[i] - (space.cone ? (double)(space.size[i] - 1) / 2 : 0));
    return tl_major_axis(way[0], way[1], 0);
}

/* The thickest slab from plane `first` that every view scales by about 1, in whole blocks if it can be. */
inline Slab next_slab(const tl_rays &rays, const Batch &batch, int first)
{
    Slab slab = {first, (int)tl_min(MOST_STEPS, rays.space.size[batch.axis] - first), {}, {}};
    for (int view = batch.first; rays.space.cone && view < batch.first + batch.views; view++)
        while ((slab.planes - 1) / 2. >
               MOST_DRIFT * fabs(slab.middle() - rays.views[view].source[batch.axis]))
            slab.planes = slab.planes > LAYERS ? (slab.planes - 1) / LAYERS * LAYERS : slab.planes - 1;
    return slab;
}

/* Where a pixel's ray meets the plane `middle`, as (along the plane, z, 1) times a factor. The factor is 1
 * for the detector's centre, and all three are linear in the pixel. */
inline double3 meeting(const tl_ray_space &space, const tl_ray_view &view, int axis, double middle,
                       double column, double row)
{
    const tl_line line = tl_pixel_line(&space, &view, column, row);
    const double scale = 1 / (space.cone ? view.centre[axis] - view.source[axis] : view.source[axis]);
    auto along = [&](int i) {
        return scale *
               (line.pixel[i] * line.direction[axis] + (middle - line.pixel[axis]) * line.direction[i]);
    };
    return {along(!axis), along(2), scale * line.direction[axis]};
}

struct Extent {
    double2 low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};

    void take(double x, double y)
    {
        low = {fmin(low.x, x), fmin(low.y, y)}, high = {fmax(high.x, x), fmax(high.y, y)};
    }
};

/* The part of the middle plane that both the slab and the real detector cover. */
inline Extent covered(const tl_ray_space &space, const tl_ray_view &view, int axis, const Slab &slab)
{
    Extent footprint, detector;
    for (int i = 0; i < 8; i++) {
        const double x = i & 1 ? (double)space.size[!axis] : -1, z = i & 2 ? (double)space.size[2] : -1,
                     plane = slab.first + (i & 4 ? slab.planes - 1 : 0);
        const double3 way =
            space.cone ? double3{x - view.source[!axis], z - view.source[2], plane - view.source[axis]}
                       : double3{view.source[!axis], view.source[2], view.source[axis]};
        const double steps = (slab.middle() - plane) / way.z;
        footprint.take(x + steps * way.x, z + steps * way.y);
    }
    for (int i = 0; i < 4; i++) {
        const double3 at = meeting(space, view, axis, slab.middle(), i & 1 ? (double)space.columns - 1 : 0,
                                   i & 2 ? (double)space.rows - 1 : 0);
        if (!(at.z > 0)) return footprint;
        detector.take(at.x / at.z, at.y / at.z);
    }
    return {{fmax(footprint.low.x, detector.low.x), fmax(footprint.low.y, detector.low.y)},
            {fmin(footprint.high.x, detector.high.x), fmin(footprint.high.y, detector.high.y)}};
}

inline Sheet sheet_of(const tl_rays &rays, int index, int axis, double middle, int2 origin)
{
    const tl_ray_view &view = rays.views[index];
    const tl_view_map &map = rays.maps[index];
    const double columns = (double)rays.space.columns, rows = (double)rays.space.rows;
    const double3 base = meeting(rays.space, view, axis, middle, 0, 0),
                  wide = meeting(rays.space, view, axis, middle, columns, 0),
                  high = meeting(rays.space, view, axis, middle, 0, rows);
    const double3 forms[] = {
        {(wide.x - base.x) / columns, (wide.y - base.y) / columns, (wide.z - base.z) / columns},
        {(high.x - base.x) / rows, (high.y - base.y) / rows, (high.z - base.z) / rows},
        base};
    Sheet sheet = {};
    for (int i = 0; i < 3; i++) {
        sheet.right[i] = forms[i].x - origin.x * forms[i].z;
        sheet.up[i] = forms[i].y - origin.y * forms[i].z;
        sheet.ahead[i] = forms[i].z;
    }
    auto restrict_to_plane = [&](float *form, const double *whole) {
        form[0] = (float)whole[!axis], form[1] = (float)whole[2];
        form[2] = (float)(whole[!axis] * origin.x + whole[axis] * middle + whole[2] * origin.y + whole[3]);
    };
    restrict_to_plane(sheet.column, map.column);
    restrict_to_plane(sheet.row, map.row);
    restrict_to_plane(sheet.depth, map.depth);
    const double spread = rays.space.cone ? 1 / (middle - view.source[axis]) : 0;
    auto slope = [&](int i, int at) {
        return (float)(rays.space.cone ? (at - view.source[i]) * spread : view.source[i] / view.source[axis]);
    };
    sheet.fan = {(float)spread, {slope(!axis, origin.x), slope(2, origin.y)}, origin};
    return sheet;
}

/* The views of one block have the same origin, so that they read nearly the same voxels. */
inline void place_sheets(const tl_rays &rays, const Batch &batch, Slab &slab, Plan &plan)
{
    constexpr int MARGIN = 4; /* for the cubic's window */
    slab.size = {SIDE, SIDE};
    for (int first = batch.first, last = first + batch.views; first < last; first += LAYERS) {
        const int end = std::min(first + LAYERS, last);
        Extent all;
        for (int view = first; view < end; view++) {
            const Extent one = covered(rays.space, rays.views[view], batch.axis, slab);
            if (one.low.x <= one.high.x && one.low.y <= one.high.y)
                all.take(one.low.x, one.low.y), all.take(one.high.x, one.high.y);
        }
        if (all.low.x > all.high.x) all.take(0, 0);
        const int2 origin = {(int)floor(all.low.x) - MARGIN, (int)floor(all.low.y) - MARGIN};
        slab.size = {
            std::max(slab.size.x, (int)tl_round_up((int)ceil(all.high.x) + MARGIN - origin.x, SIDE)),
            std::max(slab.size.y, (int)tl_round_up((int)ceil(all.high.y) + MARGIN - origin.y, SIDE))};
        for (int view = first; view < end; view++) {
            plan.sheets.push_back(sheet_of(rays, view, batch.axis, slab.middle(), origin));
            plan.fans.push_back(plan.sheets.back().fan);
        }
    }
}

/* The planes across `axis`, each padded to whole blocks. */
inline int2 plane_size(const tl_ray_space &space, int axis)
{
    return {(int)tl_round_up(space.size[!axis], SIDE), (int)tl_round_up(space.size[2], SIDE)};
}

template <bool BACK>
Shear shear_of(const tl_ray_space &space, const Batch &batch, const Slab &slab, const Fan *fans,
               float *planes, float *pixels)
{
    const int2 plane = plane_size(space, batch.axis), in = BACK ? slab.size : plane;
    return {
        fans,
        {BACK ? pixels : planes, in.x, (int64_t)in.x * in.y, in.x, in.y, BACK ? batch.views : slab.planes},
        BACK ? planes : pixels,
        BACK ? plane : slab.size,
        BACK ? slab.planes : batch.views,
        (float)(slab.planes - 1) / 2};
}

/* A block's reach is convex in its position, so the blocks in the corners need the largest tiles. */
template <bool BACK> int fitting_pitch(const Shear &job)
{
    constexpr int ROUNDED = 1; /* what a block in between may gain by rounding to whole pixels */
    int2 most = {};
    for (int layer = 0; layer < job.layers; layer += LAYERS)
        for (int i = 0; i < 4 * job.input.count; i++) {
            const int4 box =
                job.reach<BACK>({i & 1 ? job.size.x - SIDE : 0, i & 2 ? job.size.y - SIDE : 0, layer}, i / 4);
            most = {std::max(most.x, box.z - box.x + ALIGNMENT + ROUNDED),
                    std::max(most.y, box.w - box.y + 1 + ROUNDED)};
        }
    for (int pitch : PITCHES)
        if (most.x <= pitch && most.y <= TILE_ROWS) return pitch;
    return 0;
}

inline Plan make_plan(const tl_rays &rays)
{
    Plan plan;
    for (int first = 0; first < rays.count; first += plan.batches.back().views) {
        const int axis = axis_of(rays.space, rays.views[first]);
        int run = 1;
        while (first + run < rays.count && axis_of(rays.space, rays.views[first + run]) == axis) run++;
        const int64_t even = tl_round_up(tl_ceil_div(run, tl_ceil_div(run, MOST_VIEWS)), LAYERS);
        Batch batch = {first, (int)tl_min(run, even), axis, plan.sheets.size(), {}};
        for (int plane = 0; plane < rays.space.size[axis]; plane += batch.slabs.back().planes) {
            Slab slab = next_slab(rays, batch, plane);
            place_sheets(rays, batch, slab, plan);
            const size_t sheet = plan.sheets.size() - batch.views;
            for (int view = 0; view < batch.views; view++) plan.sheets[sheet + view].size = slab.size;
            slab.pitches[0] = fitting_pitch<false>(
                shear_of<false>(rays.space, batch, slab, &plan.fans[sheet], nullptr, nullptr));
            slab.pitches[1] = fitting_pitch<true>(
                shear_of<true>(rays.space, batch, slab, &plan.fans[sheet], nullptr, nullptr));
            batch.slabs.push_back(slab);
        }
        plan.batches.push_back(batch);
    }
    return plan;
}
