/* The adjoint of fan_beam.h, as a gather. A voxel's first column is only estimated, and its weights come from
 * the exact edges of the columns from there on. */
#pragma once

#include "backend/cpu/project/fan_rays.h"
#include "backend/cpu/project/resample_line.h"
#include "backend/cpu/project/slice_lines.h"

enum { EDGE_BITS = 23 }; /* in the fraction of a position within a brick */

/* With a last one that lies beyond the detector. */
KERNEL_INLINE int64_t fans_in_view(const tl_ray_space *space)
{
    return tl_ceil_div(space->columns, LANES) + 1;
}

/* Only the rays are packed. */
static void pack_fan(const tl_projector_layout *layout, int64_t view, const float *pixels,
                     int64_t first_slice, float *packed)
{
    (void)pixels, (void)first_slice;
    fan_rays *fans = (void *)packed;
    for (int64_t i = 0; i < fans_in_view(&layout->rays->space); i++)
        find_fan(&layout->rays->space, &layout->rays->views[view], i * LANES, &fans[i]);
}

typedef struct column_estimate {
    float column[3], depth[3]; /* of the view's map: across, from plane to plane, and at the first voxel */
    float bend, middle;        /* the map's columns count from the middle one */
    float error;               /* at most */
} column_estimate;

/* From the tangent plane to the arc, by a continued fraction of the arc tangent. */
KERNEL_INLINE floats onto_arc(floats column, float bend)
{
    const floats square = smaller(column * column * (bend * bend), splat(1e6F));
    return column * (945 + square * (735 + square * 64)) / (945 + square * (1050 + square * 225));
}

static column_estimate estimate_of(const tl_rays *rays, int64_t index, const int64_t first[3])
{
    const tl_ray_view *view = &rays->views[index];
    const double middle = (double)(rays->space.columns - 1) / 2, x = (double)first[0], y = (double)first[1];
    tl_view_map map = rays->maps[index];
    tl_move_map_origin(&map, middle, 0);
    column_estimate made = {{(float)map.column[!view->axis], (float)map.column[view->axis],
                             (float)tl_linear_form(map.column, x, y, 0)},
                            {(float)map.depth[!view->axis], (float)map.depth[view->axis],
                             (float)tl_linear_form(map.depth, x, y, 0)},
                            (float)view->bend,
                            (float)middle,
                            0.02F + 1e-5F * (float)middle};
    if (view->bend == 0) return made;
    /* The fraction, and leaving out a flying source, are worst at the ends. */
    const double end = tan(view->bend * (middle + 0.5)) / view->bend,
                 estimate = onto_arc(splat((float)end), made.bend)[0];
    tl_footprint ends = {.column = {middle - end, middle + end}};
    tl_bend_footprint(&rays->space, view, &ends);
    made.error += 2 * (float)fmax(fabs(ends.column.low - middle + estimate),
                                  fabs(ends.column.high - middle - estimate));
    return made;
}

/* From the middle column. */
KERNEL_INLINE floats estimate_columns(const column_estimate *by, floats across, floats plane)
{
    const floats column = (across * by->column[0] + (plane * by->column[1] + by->column[2])) /
                          (across * by->depth[0] + (plane * by->depth[1] + by->depth[2]));
    return by->bend == 0 ? column : onto_arc(column, by->bend);
}

/* One view's columns in a few planes of a brick. */
typedef struct column_table {
    /* [plane][column - first]. The edges are integers in fixed point, from a voxel before the brick. */
    float *edges, *values;
    int64_t pitch;
    tl_span planes, columns;
    int64_t taps;
} column_table;

/* Those that the planes meet, from the start of a vector. */
KERNEL_INLINE tl_span columns_of_planes(const column_estimate *by, const slice_lines *lines, tl_span planes,
                                        int64_t columns)
{
    const ints corner = truncated(lane_numbers());
    const floats across = choose((corner & 1) == 0, splat(0), splat((float)lines->length)) - 0.5F;
    const floats plane =
        choose((corner & 2) == 0, splat((float)planes.first), splat((float)(planes.end - 1)));
    const floats at = estimate_columns(by, across, plane - (float)lines->planes.first) + (by->middle + 0.5F);
    const floats last = splat((float)columns);
    const tl_span met = span_of((ranges){smaller(larger(at - by->error - 1, splat(0)), last),
                                         larger(smaller(at + by->error, last - 1), splat(-1))},
                                ~(ints){0});
    return met.first < met.end ? (tl_span){met.first & -LANES, met.end} : (tl_span){0, 0};
}

/* The most columns to a voxel. */
KERNEL_INLINE float find_spacing(const fan_rays *fans, const column_table *table)
{
    floats spacing = {0};
    for (int64_t column = table->columns.first; column < table->columns.end; column += LANES) {
        const per_step width = widths_from(&fans[column / LANES], table->planes.first);
        const floats least =
            smaller(width.start, at_step(width, table->planes.end - table->planes.first - 1));
        spacing = larger(spacing, choose(lane_numbers() < (float)(table->columns.end - column),
                                         1 / larger(least, splat(0x1p-30F)), splat(0)));
    }
    return largest(spacing);
}

/* `pixels` is the view's first. */
KERNEL_APART void fill_columns(const tl_ray_space *space, const tl_ray_view *view, const fan_rays *rays,
                               const float *pixels, int64_t column, const slice_lines *lines,
                               const column_table *table)
{
    const int64_t first = table->planes.first, count = table->planes.end - first, pitch = table->pitch;
    float *edges = table->edges + column - table->columns.first,
          *values = table->values + column - table->columns.first;
    fixed_positions left = start_positions(rays->left.start, rays->left.step, first, ~(ints){0});
    left.whole += (int32_t)(1 - lines->first_voxel);
    for (int64_t n = 0; n < count; n++) {
        const ints part = (ints)(left.fraction >> (32 - EDGE_BITS));
        floats unused;
        const ints whole = clamp_ints(take_step(&left, &unused), (int32_t)lines->length + 1);
        store(edges + n * pitch, (floats)(whole << EDGE_BITS | part));
    }
    const tl_span rows = column < table->columns.end ? rows_in_slice(space, rays, table->planes, lines->slice)
                                                     : (tl_span){0, 0};
    const per_step width = widths_from(rays, first), row_pitch = from_plane(&rays->row_pitch, first, 0);
    floats sums[FAN_PLANES];
    for (int64_t row = rows.first; row < rows.end; row++) {
        const per_step top = top_of_row(rays, first, row, lines->slice);
        const floats value = load_up_to(pixels + upward_row(space, view, row) * space->columns + column,
                                        space->columns - column) *
                             fan_step_lengths(rays, row);
        for (int64_t n = 0; n < count; n++)
            sums[n] = (row > rows.first ? sums[n] : splat(0)) +
                      value * height_in_slice(at_step(top, n), at_step(row_pitch, n));
    }
    for (int64_t n = 0; n < count; n++) {
        const floats scale = overlap_scale(space, rays, first + n, at_step(width, n), at_step(row_pitch, n));
        store(values + n * pitch, rows.first < rows.end ? sums[n] * scale : splat(0));
    }
}

KERNEL_INLINE void add_columns(column_table table, column_estimate by, bool ascends, slice_lines lines,
                               int64_t taps, int vectors)
{
    const float shift = by.middle + 0.5F - by.error - (float)table.columns.first,
                last = (float)(table.columns.end - 1 - table.columns.first);
    const float unit = (ascends ? 1.0F : -1.0F) / (1 << EDGE_BITS);
    for (int64_t plane = table.planes.first; plane < table.planes.end;
         plane++, table.edges += table.pitch, table.values += table.pitch) {
        float *line = lines.data + (plane - lines.planes.first) * lines.pitch;
        const floats in_brick = splat((float)(plane - lines.planes.first));
        floats voxels = lane_numbers();
        for (int64_t x = 0; x < lines.length; x += LANES, voxels += LANES) {
            const floats across =
                smaller(voxels, splat((float)(lines.length - 1))) + (ascends ? -0.5F : 0.5F);
            ints index = truncated(
                smaller(larger(estimate_columns(&by, across, in_brick) + shift, splat(0)), splat(last)));
            const int32_t first = !vectors ? 0 : ascends ? index[0] : index[LANES - 1];
            index -= first;
            const ints face = (truncated(voxels) + 1) << EDGE_BITS;
            ints before =
                clamp_ints((ints)read_inputs(table.edges + first, index, vectors) - face, 1 << EDGE_BITS);
            floats sum = {0};
            for (int64_t tap = 0; tap < taps; tap++) {
                const ints after = clamp_ints(
                    (ints)read_inputs(table.edges + first + tap + 1, index, vectors) - face, 1 << EDGE_BITS);
                sum += read_inputs(table.values + first + tap, index, vectors) * to_floats(after - before);
                before = after;
            }
            store(line + x, load(line + x) + sum * unit);
        }
    }
}

KERNEL_APART void spread_columns(const column_table *table, const column_estimate *by, bool ascends,
                                 const slice_lines *lines, float spacing)
{
    /* An estimate on an arc may stray by its error from one lane to another. */
    const int vectors =
        table->taps > LANES ? 0 : window_vectors(spacing + (by->bend == 0 ? 0 : 2 * by->error / (LANES - 1)));
    if (vectors == 1 && table->taps == 2)
        add_columns(*table, *by, ascends, *lines, 2, 1);
    else if (vectors == 1 || vectors == 2)
        add_columns(*table, *by, ascends, *lines, table->taps, 2);
    else if (vectors == 4)
        add_columns(*table, *by, ascends, *lines, table->taps, 4);
    else
        add_columns(*table, *by, ascends, *lines, table->taps, 0);
}

static void spread_fans(const tl_projector_layout *layout, const tl_packed_subset *subset, int64_t i,
                        const tl_brick *brick)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[subset->views[i]];
    const slice_lines lines = brick_lines(brick, view->axis);
    const fan_rays *fans = (const void *)(subset->data + i * subset->stride);
    const column_estimate by = estimate_of(layout->rays, subset->views[i], brick->first);
    column_table table = {brick->sums + layout->brick_floats, .pitch = layout->packing.pitch};
    table.values = table.edges + FAN_PLANES * table.pitch;
    for (int64_t plane = lines.planes.first; plane < lines.planes.end; plane += FAN_PLANES) {
        table.planes = (tl_span){plane, tl_min(plane + FAN_PLANES, lines.planes.end)};
        table.columns = columns_of_planes(&by, &lines, table.planes, space->columns);
        if (table.columns.first >= table.columns.end) continue;
        const float spacing = find_spacing(fans, &table);
        table.taps =
            tl_min((int64_t)ceilf(spacing + 2 * by.error) + 1, table.columns.end - table.columns.first);
        for (int64_t column = table.columns.first; column < table.columns.end + table.taps; column += LANES)
            fill_columns(space, view, &fans[tl_min(column / LANES, fans_in_view(space) - 1)],
                         subset->projections + i * space->rows * space->columns, column, &lines, &table);
        spread_columns(&table, &by, fans->ascends, &lines, spacing);
    }
}

static void backproject_fan(const tl_projector_layout *layout, const tl_packed_subset *subset,
                            const tl_brick *brick)
{
    for (int64_t i = 0; i < subset->count; i++) spread_fans(layout, subset, i, brick);
    write_slice_lines(brick);
}
