/* The distance and joseph pairs for a standing detector. The rays of one column form an upright sheet, which
 * crosses each plane of the volume among a few pillars, at evenly spaced heights. Forward, those pillars are
 * blended and then resampled to rows. Back, the rows are resampled and then added to those pillars. */
#pragma once

#include "backend/cpu/backproject/resample_line.h"

enum {
    SHEET_BRICK = 16,
    SHEET_HEIGHT = 256,
    SHEET_BAND = 16,  /* columns in a bundle */
    SHEET_GROUP = 8,  /* views in a bundle, and the sheets that are traced together */
    SHEET_PLANES = 4, /* whose pillars stay in the first-level cache from one sheet to the next */
};

typedef struct per_plane {
    double start, step;
} per_plane;

KERNEL_INLINE double in_plane(per_plane value, int64_t plane)
{
    return value.start + (double)plane * value.step;
}

/* Its rows are counted upwards, whichever way the detector's run. */
typedef struct sheet {
    per_plane centre, width;     /* across */
    per_plane bottom, row_pitch; /* along z */
    tl_range extent;             /* in planes: infinite unless the rays are clipped */
    /* From plane to plane, in millimetres: the square of the level distance, and the climb of each row. */
    float level_squared, climb, climb_per_row;
    int axis; /* whose planes it steps through */
} sheet;

KERNEL_INLINE per_plane through_planes(tl_line line, int axis, int other)
{
    double slope = line.direction[other] / line.direction[axis];
    return (per_plane){line.pixel[other] - line.pixel[axis] * slope, slope};
}

KERNEL_INLINE int64_t upward_row(const tl_ray_space *space, const tl_ray_view *view, int64_t row)
{
    return view->row_step[2] > 0 ? row : space->rows - 1 - row;
}

static sheet sheet_of(const tl_pillar_layout *layout, int64_t index, int64_t column)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    tl_line line = tl_pixel_line(space, view, (double)column, (double)upward_row(space, view, 0));
    int axis = layout->joseph ? tl_major_axis(line.direction[0], line.direction[1], 0) : view->axis;
    double pitch = fabs(view->row_step[2]), spread = space->cone ? pitch / line.direction[axis] : 0;
    sheet made = {.axis = axis,
                  .centre = through_planes(line, axis, !axis),
                  .width = {1, 0},
                  .bottom = through_planes(line, axis, 2),
                  .row_pitch = {pitch - line.pixel[axis] * spread, spread},
                  .extent = {-INFINITY, INFINITY},
                  .climb_per_row = (float)(spread * space->voxel[2])};
    double sideways = made.centre.step * space->voxel[!axis];
    made.level_squared = (float)(space->voxel[axis] * space->voxel[axis] + sideways * sideways);
    made.climb = (float)(made.bottom.step * space->voxel[2]);
    if (space->clip) *(line.direction[axis] > 0 ? &made.extent.high : &made.extent.low) = line.pixel[axis];
    if (layout->joseph) return made;
    per_plane left = through_planes(tl_pixel_line(space, view, (double)column - 0.5, 0), axis, !axis),
              right = through_planes(tl_pixel_line(space, view, (double)column + 0.5, 0), axis, !axis);
    made.centre = (per_plane){(left.start + right.start) / 2, (left.step + right.step) / 2};
    made.width = (per_plane){right.start - left.start, right.step - left.step};
    return made;
}

KERNEL_INLINE floats step_lengths(const sheet *rays, int64_t first_row)
{
    floats climb = (lane_numbers() + (float)first_row) * rays->climb_per_row + rays->climb;
    return square_root(climb * climb + rays->level_squared);
}

/* Where a sheet meets one plane of a box of voxels. Slices count from the box's first. */
typedef struct crossing {
    footprints across, rows_from_slices, slices_from_rows;
    tl_span pillars, rows, slices;
} crossing;

/* False if they do not meet. */
KERNEL_INLINE bool cross(const tl_pillar_layout *layout, const sheet *rays, int64_t plane,
                         const int64_t first[3], const int64_t size[3], crossing *at)
{
    int other = !rays->axis;
    at->across = boxes(in_plane(rays->centre, plane), 0, fabs(in_plane(rays->width, plane)));
    at->pillars =
        inputs_read(&at->across, (tl_span){0, 1}, (tl_span){first[other], first[other] + size[other]});
    if (at->pillars.first >= at->pillars.end) return false;
    double near = (double)plane - 0.5, far = near + 1, pitch = in_plane(rays->row_pitch, plane);
    double share = clamp_double(rays->extent.high, near, far) - clamp_double(rays->extent.low, near, far);
    if (!(share > 0 && pitch > 0)) return false;
    at->across.scale *= share;
    at->rows_from_slices =
        boxes(in_plane(rays->bottom, plane) - (double)first[2], pitch, layout->joseph ? 1 : pitch);
    at->slices_from_rows = transposed(at->rows_from_slices);
    const tl_span rows = {0, layout->rays->space.rows}, slices = {0, size[2]};
    at->rows = inputs_read(&at->slices_from_rows, slices, rows);
    at->slices = inputs_read(&at->rows_from_slices, rows, slices);
    bool meets = at->rows.first < at->rows.end && at->slices.first < at->slices.end;
    at->rows.first &= -LANES;
    at->slices.first &= -LANES;
    return meets;
}

/* Holds the planes in which a sheet meets the volume. */
static tl_span planes_met(const sheet *rays, const int64_t size[3])
{
    const int64_t planes = size[rays->axis];
    const double reach = fmax(fabs(rays->width.start), fabs(in_plane(rays->width, planes))) / 2 + 1;
    const double low = -reach - rays->centre.start, high = low + (double)(size[!rays->axis] - 1) + 2 * reach;
    if (rays->centre.step == 0) return (tl_span){0, low < 0 && high > 0 ? planes : 0};
    const double a = low / rays->centre.step, b = high / rays->centre.step;
    return (tl_span){(int64_t)clamp_double(floor(a < b ? a : b), 0, (double)planes),
                     (int64_t)clamp_double(ceil(a < b ? b : a), 0, (double)planes)};
}

static void plan_sheets(tl_pillar_layout *layout)
{
    const tl_ray_space *space = &layout->rays->space;
    int64_t pitch = tl_round_up(space->rows, LANES) + RESAMPLE_MARGIN;
    layout->packing =
        (tl_packing){.brick = {SHEET_BRICK, SHEET_BRICK, even_brick_height(space->size[2], SHEET_HEIGHT)},
                     .pitch = pitch,
                     .floats = RESAMPLE_MARGIN + space->columns * pitch};
    layout->band = SHEET_BAND;
    layout->group = SHEET_GROUP;
    layout->bundle_floats = pitch * SHEET_BAND * SHEET_GROUP;
}

KERNEL_INLINE void add_scaled(float *to, const float *from, float weight, tl_span part)
{
    for (int64_t i = part.first; i < part.end; i += LANES)
        store(to + i, load(to + i) + load(from + i) * weight);
}

/* The first two pillars go together. A second that is not needed has no weight, or is in the border. */
KERNEL_INLINE void blend_pillars(const crossing *at, const float *plane, int64_t stride, float *line)
{
    const float *left = plane + at->pillars.first * stride, *right = left + stride;
    float left_weight = footprint_weight(&at->across, 0, at->pillars.first),
          right_weight = footprint_weight(&at->across, 0, at->pillars.first + 1);
    const tl_span slices = at->slices;
    for (int64_t z = slices.first; z < slices.end; z += LANES)
        store(line + z, load(left + z) * left_weight + load(right + z) * right_weight);
    for (int64_t i = at->pillars.first + 2; i < at->pillars.end; i++)
        add_scaled(line, plane + i * stride, footprint_weight(&at->across, 0, i), slices);
}

typedef struct pillar_slab {
    const float *pillars;
    int64_t first[3], size[3], stride[2];
    float *line; /* for one blended pillar, with margins */
} pillar_slab;

KERNEL_APART void project_sheet(const tl_pillar_layout *layout, const sheet *rays, const pillar_slab *slab,
                                tl_span planes, float *sums)
{
    int axis = rays->axis;
    for (int64_t plane = planes.first; plane < planes.end; plane++) {
        crossing at;
        if (!cross(layout, rays, plane, slab->first, slab->size, &at)) continue;
        blend_pillars(&at, slab->pillars + plane * slab->stride[axis], slab->stride[!axis], slab->line);
        resample(slab->line, slab->size[2], &at.rows_from_slices, true, at.rows, true, sums);
    }
}

/* Adds sums that are held as [column][upward row] to one view of a bundle. */
static void write_sheets(const tl_pillar_layout *layout, const tl_bundle *bundle, int64_t index,
                         const sheet *sheets, const float *sums)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[bundle->views[index]];
    float *pixels = bundle->projections + index * space->rows * space->columns + bundle->columns.first;
    int64_t columns = bundle->columns.end - bundle->columns.first;
    for (int64_t row = 0; row < space->rows; row += LANES)
        for (int64_t column = 0; column < columns; column += LANES) {
            floats block[LANES];
            for (int64_t i = column; i < column + LANES; i++)
                block[i - column] =
                    i < columns ? load(sums + i * layout->packing.pitch + row) * step_lengths(&sheets[i], row)
                                : splat(0);
            transpose(block);
            for (int64_t i = 0; i < tl_min(LANES, space->rows - row); i++) {
                float *to = pixels + upward_row(space, view, row + i) * space->columns + column;
                store_up_to(to, load_up_to(to, columns - column) + block[i], columns - column);
            }
        }
}

static void project_sheets(const tl_pillar_layout *layout, const tl_bundle *bundle)
{
    const int64_t *size = layout->rays->space.size, height = layout->packing.brick[2],
                  pitch = layout->packing.pitch;
    const int64_t columns = bundle->columns.end - bundle->columns.first, count = bundle->count * columns;
    sheet sheets[SHEET_GROUP * SHEET_BAND];
    tl_span met[SHEET_GROUP * SHEET_BAND], all = {INT64_MAX, 0};
    bool is_seen[SHEET_GROUP] = {false};
    for (int64_t i = 0; i < count; i++) {
        sheets[i] = sheet_of(layout, bundle->views[i / columns], bundle->columns.first + i % columns);
        met[i] = planes_met(&sheets[i], size);
        if (met[i].first >= met[i].end) continue;
        all = (tl_span){tl_min(all.first, met[i].first), tl_max(all.end, met[i].end)};
        is_seen[i / columns] = true;
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            memset(bundle->sums + i * columns * pitch, 0, (size_t)(columns * pitch) * sizeof(float));
    for (int64_t z = 0; z < size[2]; z += height) {
        VECTOR_ALIGNED float line[RESAMPLE_MARGIN + SHEET_HEIGHT + RESAMPLE_MARGIN] = {0};
        const pillar_slab slab = {bundle->pillars + z / height * layout->slab_pitch,
                                  {0, 0, z},
                                  {size[0], size[1], slab_slices(layout, z)},
                                  {height, layout->line_pitch},
                                  line + RESAMPLE_MARGIN};
        for (int64_t plane = all.first; plane < all.end; plane += SHEET_PLANES)
            for (int64_t i = 0; i < count; i++) {
                const tl_span planes = {tl_max(plane, met[i].first),
                                        tl_min(plane + SHEET_PLANES, met[i].end)};
                if (planes.first < planes.end)
                    project_sheet(layout, &sheets[i], &slab, planes, bundle->sums + i * pitch);
            }
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            write_sheets(layout, bundle, i, sheets + i * columns, bundle->sums + i * columns * pitch);
}

/* As [column][upward row], times the length of each ray's step. */
static void pack_sheets(const tl_pillar_layout *layout, int64_t index, const float *pixels,
                        int64_t first_slice, float *packed)
{
    (void)first_slice;
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    for (int64_t column = 0; column < space->columns; column += LANES) {
        int64_t columns = tl_min(LANES, space->columns - column);
        sheet sheets[LANES];
        for (int64_t i = 0; i < columns; i++) sheets[i] = sheet_of(layout, index, column + i);
        for (int64_t row = 0; row < space->rows; row += LANES) {
            floats block[LANES];
            for (int i = 0; i < LANES; i++)
                block[i] =
                    row + i < space->rows
                        ? load_up_to(pixels + upward_row(space, view, row + i) * space->columns + column,
                                     columns)
                        : splat(0);
            transpose(block);
            for (int64_t i = 0; i < columns; i++)
                store(packed + RESAMPLE_MARGIN + (column + i) * layout->packing.pitch + row,
                      block[i] * step_lengths(&sheets[i], row));
        }
    }
}

KERNEL_APART void spread_sheet(const tl_pillar_layout *layout, const sheet *rays, const float *rows,
                               int64_t first_plane, const tl_brick *brick)
{
    const int axis = rays->axis;
    const int64_t height = layout->packing.brick[2], stride[2] = {height, SHEET_BRICK * height};
    VECTOR_ALIGNED float line[SHEET_HEIGHT];
    for (int64_t plane = first_plane; plane < tl_min(first_plane + SHEET_PLANES, brick->size[axis]);
         plane++) {
        crossing at;
        if (!cross(layout, rays, brick->first[axis] + plane, brick->first, brick->size, &at)) continue;
        resample(rows, layout->rays->space.rows, &at.slices_from_rows, !layout->joseph, at.slices, false,
                 line);
        for (int64_t i = at.pillars.first; i < at.pillars.end; i++)
            add_scaled(brick->sums + plane * stride[axis] + (i - brick->first[!axis]) * stride[!axis], line,
                       footprint_weight(&at.across, 0, i), at.slices);
    }
}

static void backproject_sheets(const tl_pillar_layout *layout, const tl_packed_subset *subset,
                               const tl_brick *brick)
{
    for (int64_t view = 0; view < subset->count; view++) {
        tl_pixel_box box = tl_pixels_of_box(layout->rays, subset->views[view], brick->first, brick->size);
        if (box.rows.first >= box.rows.end) continue;
        const float *packed = subset->data + view * subset->stride + RESAMPLE_MARGIN;
        for (int64_t column = box.columns.first; column < box.columns.end; column += SHEET_GROUP) {
            int64_t count = tl_min(SHEET_GROUP, box.columns.end - column);
            sheet sheets[SHEET_GROUP];
            for (int64_t i = 0; i < count; i++) sheets[i] = sheet_of(layout, subset->views[view], column + i);
            for (int64_t plane = 0; plane < SHEET_BRICK; plane += SHEET_PLANES)
                for (int64_t i = 0; i < count; i++)
                    spread_sheet(layout, &sheets[i], packed + (column + i) * layout->packing.pitch, plane,
                                 brick);
        }
    }
    write_pillars(&layout->packing, brick);
}

static const tl_pillar_kernel sheet_pair = {"sheets",       plan_sheets, pack_pillar_line,
                                            project_sheets, pack_sheets, backproject_sheets};
