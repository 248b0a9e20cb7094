/* The distance and joseph projectors for a standing detector. The rays of one column form an upright ray
 * plane, which crosses each plane of the volume among a few voxel columns, at evenly spaced heights. Forward,
 * those voxel columns are blended and then resampled to rows. Back, the rows are resampled and then added to
 * those voxel columns. */
#pragma once

#include "backend/cpu/backproject/resample_line.h"

enum {
    RAY_PLANE_BRICK = 16,
    RAY_PLANE_HEIGHT = 256,
    RAY_PLANE_BAND = 16, /* columns in a bundle */
    RAY_PLANE_GROUP = 8, /* views in a bundle, and the ray planes that are traced together */
    PLANES_TOGETHER =
        4, /* whose voxel columns stay in the first-level cache from one ray plane to the next */
};

typedef struct per_plane {
    double start, step;
} per_plane;

KERNEL_INLINE double in_plane(per_plane value, int64_t plane)
{
    return value.start + (double)plane * value.step;
}

/* Its rows are counted upwards, whichever way the detector's run. */
typedef struct ray_plane {
    per_plane centre, width;     /* across */
    per_plane bottom, row_pitch; /* along z */
    tl_range extent;             /* in planes: infinite unless the rays are clipped */
    /* From plane to plane, in millimetres: the square of the level distance, and the climb of each row. */
    float level_squared, climb, climb_per_row;
    int axis; /* whose planes it steps through */
} ray_plane;

KERNEL_INLINE per_plane through_planes(tl_line line, int axis, int other)
{
    double slope = line.direction[other] / line.direction[axis];
    return (per_plane){line.pixel[other] - line.pixel[axis] * slope, slope};
}

KERNEL_INLINE int64_t upward_row(const tl_ray_space *space, const tl_ray_view *view, int64_t row)
{
    return view->row_step[2] > 0 ? row : space->rows - 1 - row;
}

static ray_plane ray_plane_of(const tl_projector_layout *layout, int64_t index, int64_t column)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    tl_line line = tl_pixel_line(space, view, (double)column, (double)upward_row(space, view, 0));
    int axis = layout->joseph ? tl_major_axis(line.direction[0], line.direction[1], 0) : view->axis;
    double pitch = fabs(view->row_step[2]), spread = space->cone ? pitch / line.direction[axis] : 0;
    ray_plane made = {.axis = axis,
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

KERNEL_INLINE floats step_lengths(const ray_plane *rays, int64_t first_row)
{
    floats climb = (lane_numbers() + (float)first_row) * rays->climb_per_row + rays->climb;
    return square_root(climb * climb + rays->level_squared);
}

/* Where a ray plane meets one plane of a box of voxels. Slices count from the box's first. */
typedef struct crossing {
    footprints across, rows_from_slices, slices_from_rows;
    tl_span voxel_columns, rows, slices;
} crossing;

/* False if they do not meet. */
KERNEL_INLINE bool cross(const tl_projector_layout *layout, const ray_plane *rays, int64_t plane,
                         const int64_t first[3], const int64_t size[3], crossing *at)
{
    int other = !rays->axis;
    at->across = boxes(in_plane(rays->centre, plane), 0, fabs(in_plane(rays->width, plane)));
    at->voxel_columns =
        inputs_read(&at->across, (tl_span){0, 1}, (tl_span){first[other], first[other] + size[other]});
    if (at->voxel_columns.first >= at->voxel_columns.end) return false;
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

/* Holds the planes in which a ray plane meets the volume. */
static tl_span planes_met(const ray_plane *rays, const int64_t size[3])
{
    const int64_t planes = size[rays->axis];
    const double reach = fmax(fabs(rays->width.start), fabs(in_plane(rays->width, planes))) / 2 + 1;
    const double low = -reach - rays->centre.start, high = low + (double)(size[!rays->axis] - 1) + 2 * reach;
    if (rays->centre.step == 0) return (tl_span){0, low < 0 && high > 0 ? planes : 0};
    const double a = low / rays->centre.step, b = high / rays->centre.step;
    return (tl_span){(int64_t)clamp_double(floor(a < b ? a : b), 0, (double)planes),
                     (int64_t)clamp_double(ceil(a < b ? b : a), 0, (double)planes)};
}

static void plan_ray_planes(tl_projector_layout *layout)
{
    const tl_ray_space *space = &layout->rays->space;
    int64_t pitch = tl_round_up(space->rows, LANES) + RESAMPLE_MARGIN;
    layout->packing = (tl_packing){
        .brick = {RAY_PLANE_BRICK, RAY_PLANE_BRICK, even_brick_height(space->size[2], RAY_PLANE_HEIGHT)},
        .pitch = pitch,
        .floats = RESAMPLE_MARGIN + space->columns * pitch};
    layout->band = RAY_PLANE_BAND;
    layout->group = RAY_PLANE_GROUP;
    layout->bundle_floats = pitch * RAY_PLANE_BAND * RAY_PLANE_GROUP;
}

KERNEL_INLINE void add_scaled(float *to, const float *from, float weight, tl_span part)
{
    for (int64_t i = part.first; i < part.end; i += LANES)
        store(to + i, load(to + i) + load(from + i) * weight);
}

/* The first two voxel columns go together. A second that is not needed has no weight, or is in the border. */
KERNEL_INLINE void blend_voxel_columns(const crossing *at, const float *plane, int64_t stride, float *line)
{
    const float *left = plane + at->voxel_columns.first * stride, *right = left + stride;
    float left_weight = footprint_weight(&at->across, 0, at->voxel_columns.first),
          right_weight = footprint_weight(&at->across, 0, at->voxel_columns.first + 1);
    const tl_span slices = at->slices;
    for (int64_t z = slices.first; z < slices.end; z += LANES)
        store(line + z, load(left + z) * left_weight + load(right + z) * right_weight);
    for (int64_t i = at->voxel_columns.first + 2; i < at->voxel_columns.end; i++)
        add_scaled(line, plane + i * stride, footprint_weight(&at->across, 0, i), slices);
}

typedef struct voxel_column_slab {
    const float *voxel_columns;
    int64_t first[3], size[3], stride[2];
    float *line; /* for one blended voxel column, with margins */
} voxel_column_slab;

KERNEL_APART void project_ray_plane(const tl_projector_layout *layout, const ray_plane *rays,
                                    const voxel_column_slab *slab, tl_span planes, float *sums)
{
    int axis = rays->axis;
    for (int64_t plane = planes.first; plane < planes.end; plane++) {
        crossing at;
        if (!cross(layout, rays, plane, slab->first, slab->size, &at)) continue;
        blend_voxel_columns(&at, slab->voxel_columns + plane * slab->stride[axis], slab->stride[!axis],
                            slab->line);
        resample(slab->line, slab->size[2], &at.rows_from_slices, true, at.rows, true, sums);
    }
}

/* Adds sums that are held as [column][upward row] to one view of a bundle. */
static void write_ray_planes(const tl_projector_layout *layout, const tl_bundle *bundle, int64_t index,
                             const ray_plane *ray_planes, const float *sums)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[bundle->views[index]];
    float *pixels = bundle->projections + index * space->rows * space->columns + bundle->columns.first;
    int64_t columns = bundle->columns.end - bundle->columns.first;
    for (int64_t row = 0; row < space->rows; row += LANES)
        for (int64_t column = 0; column < columns; column += LANES) {
            floats block[LANES];
            for (int64_t i = column; i < column + LANES; i++)
                block[i - column] = i < columns ? load(sums + i * layout->packing.pitch + row) *
                                                      step_lengths(&ray_planes[i], row)
                                                : splat(0);
            transpose(block);
            for (int64_t i = 0; i < tl_min(LANES, space->rows - row); i++) {
                float *to = pixels + upward_row(space, view, row + i) * space->columns + column;
                store_up_to(to, load_up_to(to, columns - column) + block[i], columns - column);
            }
        }
}

static void project_ray_planes(const tl_projector_layout *layout, const tl_bundle *bundle)
{
    const int64_t *size = layout->rays->space.size, height = layout->packing.brick[2],
                  pitch = layout->packing.pitch;
    const int64_t columns = bundle->columns.end - bundle->columns.first, count = bundle->count * columns;
    ray_plane ray_planes[RAY_PLANE_GROUP * RAY_PLANE_BAND];
    tl_span met[RAY_PLANE_GROUP * RAY_PLANE_BAND], all = {INT64_MAX, 0};
    bool is_seen[RAY_PLANE_GROUP] = {false};
    for (int64_t i = 0; i < count; i++) {
        ray_planes[i] = ray_plane_of(layout, bundle->views[i / columns], bundle->columns.first + i % columns);
        met[i] = planes_met(&ray_planes[i], size);
        if (met[i].first >= met[i].end) continue;
        all = (tl_span){tl_min(all.first, met[i].first), tl_max(all.end, met[i].end)};
        is_seen[i / columns] = true;
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            memset(bundle->sums + i * columns * pitch, 0, (size_t)(columns * pitch) * sizeof(float));
    for (int64_t z = 0; z < size[2]; z += height) {
        VECTOR_ALIGNED float line[RESAMPLE_MARGIN + RAY_PLANE_HEIGHT + RESAMPLE_MARGIN] = {0};
        const voxel_column_slab slab = {bundle->voxel_columns + z / height * layout->slab_pitch,
                                        {0, 0, z},
                                        {size[0], size[1], slab_slices(layout, z)},
                                        {height, layout->line_pitch},
                                        line + RESAMPLE_MARGIN};
        for (int64_t plane = all.first; plane < all.end; plane += PLANES_TOGETHER)
            for (int64_t i = 0; i < count; i++) {
                const tl_span planes = {tl_max(plane, met[i].first),
                                        tl_min(plane + PLANES_TOGETHER, met[i].end)};
                if (planes.first < planes.end)
                    project_ray_plane(layout, &ray_planes[i], &slab, planes, bundle->sums + i * pitch);
            }
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            write_ray_planes(layout, bundle, i, ray_planes + i * columns, bundle->sums + i * columns * pitch);
}

/* As [column][upward row], times the length of each ray's step. */
static void pack_ray_planes(const tl_projector_layout *layout, int64_t index, const float *pixels,
                            int64_t first_slice, float *packed)
{
    (void)first_slice;
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    for (int64_t column = 0; column < space->columns; column += LANES) {
        int64_t columns = tl_min(LANES, space->columns - column);
        ray_plane ray_planes[LANES];
        for (int64_t i = 0; i < columns; i++) ray_planes[i] = ray_plane_of(layout, index, column + i);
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
                      block[i] * step_lengths(&ray_planes[i], row));
        }
    }
}

KERNEL_APART void spread_ray_plane(const tl_projector_layout *layout, const ray_plane *rays,
                                   const float *rows, int64_t first_plane, const tl_brick *brick)
{
    const int axis = rays->axis;
    const int64_t height = layout->packing.brick[2], stride[2] = {height, RAY_PLANE_BRICK * height};
    VECTOR_ALIGNED float line[RAY_PLANE_HEIGHT];
    for (int64_t plane = first_plane; plane < tl_min(first_plane + PLANES_TOGETHER, brick->size[axis]);
         plane++) {
        crossing at;
        if (!cross(layout, rays, brick->first[axis] + plane, brick->first, brick->size, &at)) continue;
        resample(rows, layout->rays->space.rows, &at.slices_from_rows, !layout->joseph, at.slices, false,
                 line);
        for (int64_t i = at.voxel_columns.first; i < at.voxel_columns.end; i++)
            add_scaled(brick->sums + plane * stride[axis] + (i - brick->first[!axis]) * stride[!axis], line,
                       footprint_weight(&at.across, 0, i), at.slices);
    }
}

static void backproject_ray_planes(const tl_projector_layout *layout, const tl_packed_subset *subset,
                                   const tl_brick *brick)
{
    for (int64_t view = 0; view < subset->count; view++) {
        tl_pixel_box box = tl_pixels_of_box(layout->rays, subset->views[view], brick->first, brick->size);
        if (box.rows.first >= box.rows.end) continue;
        const float *packed = subset->data + view * subset->stride + RESAMPLE_MARGIN;
        for (int64_t column = box.columns.first; column < box.columns.end; column += RAY_PLANE_GROUP) {
            int64_t count = tl_min(RAY_PLANE_GROUP, box.columns.end - column);
            ray_plane ray_planes[RAY_PLANE_GROUP];
            for (int64_t i = 0; i < count; i++)
                ray_planes[i] = ray_plane_of(layout, subset->views[view], column + i);
            for (int64_t plane = 0; plane < RAY_PLANE_BRICK; plane += PLANES_TOGETHER)
                for (int64_t i = 0; i < count; i++)
                    spread_ray_plane(layout, &ray_planes[i], packed + (column + i) * layout->packing.pitch,
                                     plane, brick);
        }
    }
    write_voxel_columns(&layout->packing, brick);
}

static const tl_projector_kernel ray_planes_kernel = {"ray planes",           plan_ray_planes,
                                                      pack_voxel_column_line, project_ray_planes,
                                                      pack_ray_planes,        backproject_ray_planes};
