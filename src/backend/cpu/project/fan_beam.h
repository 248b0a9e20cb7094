/* The distance projector for one row and one slice, where a ray plane is a single ray and a voxel column is a
 * single voxel. Lanes are planes. */
#pragma once

#include "backend/cpu/project/ray_planes.h"

enum { FAN_BRICK = 32, FAN_BAND = 32, FAN_GROUP = 8 };

static void plan_fan(tl_projector_layout *layout)
{
    layout->packing = (tl_packing){.brick = {FAN_BRICK, FAN_BRICK, 1}, .floats = layout->rays->space.columns};
    layout->band = FAN_BAND;
    layout->group = FAN_GROUP;
}

static void pack_fan_line(const tl_projector_layout *layout, const float *volume, int64_t first_slice,
                          int64_t y, float *line)
{
    (void)first_slice;
    int64_t width = layout->rays->space.size[0];
    memcpy(line, volume + y * width, (size_t)width * sizeof *line);
}

KERNEL_INLINE floats in_planes(per_plane value, int64_t first_plane, double origin)
{
    return lane_numbers() * (float)value.step + (float)(in_plane(value, first_plane) - origin);
}

/* The share of the row that the slice holds, times the share of each step that comes before the detector. */
KERNEL_INLINE floats plane_shares(const ray_plane *ray, int64_t first_plane)
{
    floats height = magnitude(in_planes(ray->row_pitch, first_plane, 0)), base = height + 1;
    floats held =
        trapezoid(in_planes(ray->bottom, first_plane, 0) + base * 0.5F, base, smaller(height, splat(1)));
    floats from = larger((float)(ray->extent.low - (double)first_plane) - lane_numbers(), splat(-0.5F));
    floats to = smaller((float)(ray->extent.high - (double)first_plane) - lane_numbers(), splat(0.5F));
    return held / height * larger(to - from, splat(0));
}

/* Reads a vector of planes of a rectangle of voxels, or adds `value` to their `sums`. Both pointers are to
 * the rectangle's first voxel, and `plane` counts from there. */
KERNEL_INLINE floats trace_planes(const ray_plane *ray, const int64_t first[3], const int64_t size[3],
                                  int64_t plane, const int64_t stride[2], const float *voxels, float *sums,
                                  float value, bool forward)
{
    const int axis = ray->axis;
    const int64_t n = first[axis] + plane, planes = tl_min(LANES, size[axis] - plane);
    const int32_t length = (int32_t)size[!axis];
    double reach = (fabs(in_plane(ray->width, n)) + LANES * fabs(ray->width.step) + 1) / 2;
    double centre = in_plane(ray->centre, n) - (double)first[!axis], drift = LANES * ray->centre.step;
    double low = centre + (drift < 0 ? drift : 0) - reach, high = centre + (drift > 0 ? drift : 0) + reach;
    floats total = {0};
    if (low >= length || high < 0) return total;

    double origin = floor(low) - 1; /* positions are positive from here, so they round down */
    floats width = magnitude(in_planes(ray->width, n, 0)), base = width + 1, top = smaller(width, splat(1));
    floats start = in_planes(ray->centre, n, origin + (double)first[!axis]) - base * 0.5F;
    floats scale = plane_shares(ray, n) / width, rise = to_floats(truncated(start)) - start;
    ints index = truncated(start) + (int32_t)origin, in_planes_left = lane_numbers() < (float)planes;
    for (int64_t tap = tap_count(reach); tap > 0; tap--) {
        index += 1;
        rise += 1;
        ints inside = clamp_ints(index, length - 1);
        floats weight =
            choose((inside == index) & in_planes_left, trapezoid(rise, base, top) * scale, splat(0));
        floats values = weight * value;
        for (int lane = 0; lane < LANES; lane++) {
            int64_t offset = (plane + tl_min(lane, planes - 1)) * stride[axis] + inside[lane] * stride[!axis];
            if (!forward)
                sums[offset] += values[lane];
            else
                values[lane] = voxels[offset];
        }
        total += values * weight;
    }
    return total;
}

static void project_fan(const tl_projector_layout *layout, const tl_bundle *bundle)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t first[3] = {0}, stride[2] = {1, layout->line_pitch};
    for (int64_t view = 0; view < bundle->count; view++)
        for (int64_t column = bundle->columns.first; column < bundle->columns.end; column++) {
            const ray_plane ray = ray_plane_of(layout, bundle->views[view], column);
            floats sums = {0};
            for (int64_t plane = 0; plane < space->size[ray.axis]; plane += LANES)
                sums += trace_planes(&ray, first, space->size, plane, stride, bundle->voxel_columns, NULL, 0,
                                     true);
            float sum = 0;
            for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
            bundle->projections[view * space->columns + column] += sum * step_lengths(&ray, 0)[0];
        }
}

static void pack_fan(const tl_projector_layout *layout, int64_t view, const float *pixels,
                     int64_t first_slice, float *packed)
{
    (void)first_slice;
    for (int64_t column = 0; column < layout->rays->space.columns; column++) {
        const ray_plane ray = ray_plane_of(layout, view, column);
        packed[column] = pixels[column] * step_lengths(&ray, 0)[0];
    }
}

static void backproject_fan(const tl_projector_layout *layout, const tl_packed_subset *subset,
                            const tl_brick *brick)
{
    const int64_t stride[2] = {1, FAN_BRICK};
    for (int64_t view = 0; view < subset->count; view++) {
        tl_span columns =
            tl_pixels_of_box(layout->rays, subset->views[view], brick->first, brick->size).columns;
        for (int64_t column = columns.first; column < columns.end; column++) {
            const ray_plane ray = ray_plane_of(layout, subset->views[view], column);
            for (int64_t plane = 0; plane < brick->size[ray.axis]; plane += LANES)
                trace_planes(&ray, brick->first, brick->size, plane, stride, NULL, brick->sums,
                             subset->data[view * subset->stride + column], false);
        }
    }
    for (int64_t y = 0; y < brick->size[1]; y++)
        for (int64_t x = 0; x < brick->size[0]; x += LANES)
            write_voxels(brick, x, y, 0, load(brick->sums + y * FAN_BRICK + x));
}

static const tl_projector_kernel fan_beam_kernel = {"fan",       plan_fan, pack_fan_line,
                                                    project_fan, pack_fan, backproject_fan};
