/* The distance projector for a cone and a few slices. Lanes run along the detector's row, or along a line of
 * voxels, and each plane resamples one to the other, by footprints that are not evenly spaced. */
#pragma once

#include "backend/cpu/project/fan_rays.h"
#include "backend/cpu/project/resample_line.h"
#include "backend/cpu/project/slice_lines.h"

enum {
    FAN_BAND = 64,
    FAN_GROUP = 8,
    EDGE_BITS = 23 /* in the fraction of a position within a brick */
};

/* How many vectors hold the inputs of a vector of outputs, or 0 if they are read lane by lane. */
KERNEL_INLINE int window_vectors(float spacing)
{
#ifdef HAS_PERMUTE
    for (int vectors = 1; vectors <= 4; vectors *= 2)
        if ((LANES - 1) * spacing < (float)(vectors * LANES - 1) - 0.05F) return vectors;
#endif
    (void)spacing;
    return 0;
}

KERNEL_INLINE float largest(floats values)
{
    VECTOR_ALIGNED int32_t bits[LANES]; /* which, unlike floats, the compiler may compare in any order */
    store_ints(bits, (ints)larger(values, splat(0)));
    int32_t most = 0;
    for (int lane = 0; lane < LANES; lane++) most = bits[lane] > most ? bits[lane] : most;
    return ((floats)((ints){0} + most))[0];
}

/* With a last one that lies beyond the detector. */
KERNEL_INLINE int64_t fans_in_view(const tl_ray_space *space)
{
    return tl_ceil_div(space->columns, LANES) + 1;
}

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
            sum +=
                weight *
                (vectors ? read_inputs(window + tap, index, vectors)
                         : read_inputs(line - 1,
                                       clamp_ints(whole + (int32_t)tap + 1, (int32_t)lines->length + 1), 0));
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

/* Only the rays are packed. */
static void pack_fan(const tl_projector_layout *layout, int64_t view, const float *pixels,
                     int64_t first_slice, float *packed)
{
    (void)pixels, (void)first_slice;
    fan_rays *fans = (void *)packed;
    for (int64_t i = 0; i < fans_in_view(&layout->rays->space); i++)
        find_fan(&layout->rays->space, &layout->rays->views[view], i * LANES, &fans[i]);
}

/* Back, a voxel's first column is only estimated. Its weights come from the edges of the columns from there.
 */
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
    float *edges,
        *values; /* [plane][column - first]; the edges are integers, from a voxel before the brick */
    int64_t pitch;
    tl_span planes, columns;
    int64_t taps;
} column_table;

/* Those that the planes meet, from the start of a vector. */
KERNEL_INLINE tl_span columns_of_planes(const column_estimate *by, const slice_lines *lines, tl_span planes,
                                        int64_t columns)
{
    const ints corner = truncated(lane_numbers());
    const floats at =
        estimate_columns(
            by, choose((corner & 1) == 0, splat(-0.5F), splat((float)lines->length - 0.5F)),
            choose((corner & 2) == 0, splat((float)planes.first), splat((float)(planes.end - 1))) -
                (float)lines->planes.first) +
        (by->middle + 0.5F);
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
        store(
            edges + n * pitch,
            (floats)(clamp_ints(take_step(&left, &unused), (int32_t)lines->length + 1) << EDGE_BITS | part));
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
    for (int64_t n = 0; n < count; n++)
        store(values + n * pitch,
              rows.first < rows.end
                  ? sums[n] * overlap_scale(space, rays, first + n, at_step(width, n), at_step(row_pitch, n))
                  : splat(0));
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

static const tl_projector_kernel fan_beam_kernel = {"fan",       plan_fan, pack_slice_lines,
                                                    project_fan, pack_fan, backproject_fan};
