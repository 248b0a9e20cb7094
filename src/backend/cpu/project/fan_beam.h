/* The distance projector for a cone and a few slices. Lanes run along the detector's row, or along a line of
 * voxels, and each plane resamples one to the other, by footprints that are not evenly spaced. */
#pragma once

#include "backend/cpu/project/fan_adjoint.h"

enum { FAN_BAND = 64, FAN_GROUP = 8 };

static void plan_fan(tl_projector_layout *layout)
{
    const tl_ray_space *space = &layout->rays->space;
    plan_slice_lines(layout);
    /* The table of columns goes on for their taps, which are no more than they. */
    layout->packing.pitch = odd_pitch(2 * fans_in_view(space) * LANES + LINE_MARGIN);
    layout->packing.floats = fans_in_view(space) * (int64_t)(sizeof(fan_rays) / sizeof(float));
    layout->band = FAN_BAND;
    layout->group = FAN_GROUP;
    layout->task_floats = layout->brick_floats + layout->packing.pitch * 2 * FAN_PLANES;
}

/* Holds the planes in which some column meets the lines of a whole slice. */
KERNEL_INLINE tl_span planes_of_fan(const fan_rays *rays, const slice_lines *lines)
{
    const float slack = 0.25F;
    const per_step low = from_plane(rays->ascends ? &rays->left : &rays->right, 0, 0),
                   width = widths_from(rays, 0);
    ranges planes = {splat(0), splat((float)(lines->planes.end - 1))};
    keep_positive(&planes, low.start + width.start + slack, low.step + width.step);
    keep_positive(&planes, ((float)lines->length + slack) - low.start, -low.step);
    return span_of(planes, planes.from <= planes.to);
}

/* For each plane, the sum of a line under each column's footprint. */
KERNEL_INLINE void sum_footprints(const fan_rays *rays, const slice_lines *lines, tl_span planes,
                                  per_step width, int64_t taps, int vectors, floats *sums)
{
    const per_plane_lanes *low = rays->ascends ? &rays->left : &rays->right;
    const int lowest = rays->ascends ? 0 : LANES - 1;
    fixed_positions edges = start_positions(low->start, low->step, planes.first, ~(ints){0});
    const int64_t step = (int64_t)(low->step[lowest] * TL_FIXED_ONE);
    int64_t position = (int64_t)(low->start[lowest] * TL_FIXED_ONE) + planes.first * step;
    const float *line = lines->data + planes.first * lines->pitch;
    for (int64_t n = 0; n < planes.end - planes.first; n++, position += step, line += lines->pitch) {
        const float *window = line + tl_clamp(position >> 32, -LINE_MARGIN, lines->length);
        floats fraction, rest = at_step(width, n), sum = {0};
        const ints whole = take_step(&edges, &fraction), index = whole - (int32_t)(position >> 32);
        floats room = 1 - fraction;
        for (int64_t tap = 0; tap < taps; tap++, room = splat(1)) {
            const floats weight = smaller(rest, room);
            const ints in_line = clamp_ints(whole + (int32_t)tap + 1, (int32_t)lines->length + 1);
            sum += weight *
                   (vectors ? read_inputs(window + tap, index, vectors) : read_inputs(line - 1, in_line, 0));
            rest -= weight;
        }
        sums[n] = sum;
    }
}

/* `pixels` is the first column's, in row 0. */
KERNEL_APART void sum_fan(const tl_ray_space *space, const tl_ray_view *view, const fan_rays *rays,
                          int64_t columns, const slice_lines *lines, tl_span planes, float *pixels)
{
    const tl_span rows = rows_in_slice(space, rays, planes, lines->slice);
    if (rows.first >= rows.end) return;
    const int64_t count = planes.end - planes.first;
    const per_step width = widths_from(rays, planes.first),
                   pitch = from_plane(&rays->row_pitch, planes.first, 0);
    const float widest = largest(larger(width.start, at_step(width, count - 1)));
    const int64_t taps = (int64_t)ceilf(widest) + 1;
    const int vectors = window_vectors(widest);
    floats values[FAN_PLANES];
    if (vectors == 1)
        sum_footprints(rays, lines, planes, width, 2, 1, values);
    else if (vectors == 2 && taps <= 3)
        sum_footprints(rays, lines, planes, width, 3, 2, values);
    else if (vectors != 0)
        sum_footprints(rays, lines, planes, width, taps, 4, values);
    else
        sum_footprints(rays, lines, planes, width, taps, 0, values);
    for (int64_t n = 0; n < count; n++)
        values[n] *= overlap_scale(space, rays, planes.first + n, at_step(width, n), at_step(pitch, n));
    for (int64_t row = rows.first; row < rows.end; row++) {
        const per_step top = top_of_row(rays, planes.first, row, lines->slice);
        floats sum = {0};
        for (int64_t n = 0; n < count; n++)
            sum += values[n] * height_in_slice(at_step(top, n), at_step(pitch, n));
        float *to = pixels + upward_row(space, view, row) * space->columns;
        store_up_to(to, load_up_to(to, columns) + sum * fan_step_lengths(rays, row), columns);
    }
}

static void project_fan(const tl_projector_layout *layout, const tl_bundle *bundle)
{
    const tl_ray_space *space = &layout->rays->space;
    for (int64_t column = bundle->columns.first; column < bundle->columns.end; column += LANES)
        for (int64_t i = 0; i < bundle->count; i++) {
            const tl_ray_view *view = &layout->rays->views[bundle->views[i]];
            fan_rays rays;
            find_fan(space, view, column, &rays);
            for (int64_t z = 0; z < space->size[2]; z++) {
                const slice_lines lines = packed_lines(layout, bundle->slabs, z, view->axis);
                const tl_span met = planes_of_fan(&rays, &lines);
                for (int64_t plane = met.first; plane < met.end; plane += FAN_PLANES)
                    sum_fan(space, view, &rays, bundle->columns.end - column, &lines,
                            (tl_span){plane, tl_min(plane + FAN_PLANES, met.end)},
                            bundle->projections + i * space->rows * space->columns + column);
            }
        }
}

static const tl_projector_kernel fan_beam_kernel = {"fan",       plan_fan, pack_slice_lines,
                                                    project_fan, pack_fan, backproject_fan};
