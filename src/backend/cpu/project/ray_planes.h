/* The distance and joseph projectors for a standing detector. Forward, the voxel columns that a ray plane
 * crosses are blended and then resampled to rows. Back, the rows are resampled and then added to those voxel
 * columns. Lanes run along z for that, but along the ray plane to find its crossings. */
#pragma once

#include "backend/cpu/project/ray_plane.h"
#include "backend/cpu/project/resample_line.h"

enum {
    RAY_PLANE_BRICK = 16,
    RAY_PLANE_HEIGHT = 256,
    RAY_PLANE_BAND = 16, /* columns in a bundle */
    RAY_PLANE_GROUP = 8, /* views in a bundle */
    RAY_PLANE_FLOATS = sizeof(ray_plane) / sizeof(float),
    BLENDED_FLOATS = RESAMPLE_MARGIN + LANES * (RAY_PLANE_HEIGHT + RESAMPLE_MARGIN)
};

/* A box of the volume, held as voxel columns. Two more of them follow it along x and along y. */
typedef struct voxel_columns {
    float *data; /* the first voxel */
    int64_t first[3], size[3], stride[2];
} voxel_columns;

/* Some planes of a box. */
typedef struct plane_run {
    float *data;                  /* the first one's first voxel column */
    int64_t count, along, across; /* the strides from plane to plane, and within one */
} plane_run;

KERNEL_INLINE plane_run run_of(const voxel_columns *box, int axis, tl_span planes)
{
    return (plane_run){box->data + (planes.first - box->first[axis]) * box->stride[axis],
                       planes.end - planes.first, box->stride[axis], box->stride[!axis]};
}

/* Where a ray plane meets a vector of planes of a box. Voxels count from the box's first. */
typedef struct crossings {
    /* The first voxel column, and how many further the last is: at least two. The weights are of the first,
     * of those in between, and of the last. */
    VECTOR_ALIGNED int32_t across[LANES], to_last[LANES];
    VECTOR_ALIGNED float weights[3][LANES];
    /* What meets, from the start of a vector. */
    VECTOR_ALIGNED int32_t first_row[LANES], end_row[LANES], first_slice[LANES], end_slice[LANES];
    /* Of the outputs' footprints along z, which are those of rows or of slices. */
    VECTOR_ALIGNED double start[LANES], spacing[LANES];
    VECTOR_ALIGNED float width[LANES], other_width[LANES];
} crossings;

KERNEL_INLINE void cross_planes(const tl_projector_layout *layout, const ray_plane *restrict rays,
                                const voxel_columns *box, int64_t first_plane, bool forward,
                                crossings *restrict at)
{
    const ray_plane ray = *rays;
    const double rows = (double)layout->rays->space.rows, slices = (double)box->size[2],
                 length = (double)box->size[!ray.axis], side = (double)box->first[!ray.axis],
                 floor_slice = (double)box->first[2], first = (double)first_plane;
    const double fixed_height = layout->joseph, pitches_high = !layout->joseph;
    for (int lane = 0; lane < LANES; lane++) {
        const double plane = first + lane, pitch = ray.row_pitch.start + plane * ray.row_pitch.step,
                     height = fixed_height + pitches_high * pitch;
        const footprints from_slices =
                             boxes(ray.bottom.start + plane * ray.bottom.step - floor_slice, pitch, height),
                         from_rows = transposed(from_slices), along = forward ? from_slices : from_rows;
        footprints across = boxes(ray.centre.start + plane * ray.centre.step - side, 0,
                                  fabs(ray.width.start + plane * ray.width.step));
        const double share = clamp_double(ray.extent.high, plane - 0.5, plane + 0.5) -
                             clamp_double(ray.extent.low, plane - 0.5, plane + 0.5);
        across.scale *= share * along.scale;
        const tl_range columns = inputs_reached(&across, 0, 0, (tl_range){0, length}),
                       rows_met = inputs_reached(&from_rows, 0, slices - 1, (tl_range){0, rows}),
                       slices_met = inputs_reached(&from_slices, 0, rows - 1, (tl_range){0, slices});
        const double last = columns.high - 1 > columns.low + 2 ? columns.high - 1 : columns.low + 2;
        const bool meets = (columns.low < columns.high) & (rows_met.low < rows_met.high) &
                           (slices_met.low < slices_met.high) & (share > 0) & (pitch > 0);
        at->across[lane] = (int32_t)columns.low;
        at->to_last[lane] = (int32_t)(last - columns.low);
        at->weights[0][lane] = (float)weight_at(&across, 0, columns.low);
        at->weights[1][lane] = (float)weight_at(&across, 0, columns.low + 1);
        at->weights[2][lane] = (float)weight_at(&across, 0, last);
        at->first_row[lane] = (int32_t)rows_met.low & -LANES;
        at->first_slice[lane] = (int32_t)slices_met.low & -LANES;
        at->end_row[lane] = (int32_t)(meets ? rows_met.high : 0);
        at->end_slice[lane] = (int32_t)(meets ? slices_met.high : 0);
        at->start[lane] = along.first +
                          (forward ? at->first_row[lane] : at->first_slice[lane]) * along.spacing -
                          along.reach;
        at->spacing[lane] = along.spacing;
        at->width[lane] = (float)(forward ? height : along.spacing);
        at->other_width[lane] = (float)(forward ? 1 : height * along.spacing);
    }
}

KERNEL_INLINE resampling resampling_of(const crossings *at, int64_t count, bool hats)
{
    const double a = at->spacing[0], b = at->spacing[count - 1];
    return choose_resampling((tl_range){a < b ? a : b, a < b ? b : a}, hats);
}

/* Whether no crossing takes more than two voxel columns. */
KERNEL_INLINE bool is_narrow(const ray_plane *rays, tl_span planes)
{
    return fabs(in_plane(rays->width, planes.first)) <= 1 && fabs(in_plane(rays->width, planes.end - 1)) <= 1;
}

KERNEL_INLINE resampler resampler_of(const crossings *at, int64_t i, const float *inputs, int64_t count,
                                     resampling kind)
{
    resampler made = make_resampler(count, at->spacing[i], at->width[i], at->other_width[i], kind);
    place_resampler(&made, inputs, at->start[i], kind);
    return made;
}

/* Holds the planes in which a ray plane meets a box. */
KERNEL_INLINE tl_span planes_met(const ray_plane *rays, const voxel_columns *box)
{
    const int axis = rays->axis;
    const int64_t first = box->first[axis], end = first + box->size[axis];
    const double a = fabs(in_plane(rays->width, first)), b = fabs(in_plane(rays->width, end));
    const double reach = ((a > b ? a : b) + 1) / 2;
    const double low = (double)box->first[!axis] - reach - rays->centre.start,
                 high = low + (double)(box->size[!axis] - 1) + 2 * reach;
    if (rays->centre.step == 0) return (tl_span){first, low < 0 && high > 0 ? end : first};
    const double inverse = 1 / rays->centre.step, in = (inverse > 0 ? low : high) * inverse,
                 out = (inverse > 0 ? high : low) * inverse;
    return (tl_span){(int64_t)clamp_double(floor(in) + 1, (double)first, (double)end),
                     (int64_t)clamp_double(ceil(out), (double)first, (double)end)};
}

static void plan_ray_planes(tl_projector_layout *layout)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t rows = tl_round_up(space->rows, LANES), pitch = rows + RESAMPLE_MARGIN;
    const int64_t height = even_brick_height(space->size[2], RAY_PLANE_HEIGHT);
    /* A brick that was both wide and tall would not stay in the cache. */
    const int64_t width = height <= RAY_PLANE_HEIGHT / 2
                              ? brick_side(space->size, 2 * (int64_t)RAY_PLANE_BRICK)
                              : RAY_PLANE_BRICK;
    layout->packing = (tl_packing){.brick = {width, width, height},
                                   .pitch = pitch,
                                   .floats = RESAMPLE_MARGIN + space->columns * (pitch + RAY_PLANE_FLOATS)};
    layout->band = RAY_PLANE_BAND;
    layout->group = RAY_PLANE_GROUP;
    layout->task_floats = pitch * RAY_PLANE_BAND * RAY_PLANE_GROUP + BLENDED_FLOATS;
    layout->brick_floats = (width + 3) * (width + 2) * height;
    plan_voxel_columns(layout);
}

/* Makes a line for each crossing. */
KERNEL_INLINE void blend_voxel_columns(const crossings *at, plane_run run, bool narrow, float *line,
                                       int64_t line_pitch)
{
    for (int64_t i = 0; i < run.count; i++, run.data += run.along, line += line_pitch) {
        const float *first = run.data + at->across[i] * run.across, *second = first + run.across,
                    *last = first + at->to_last[i] * run.across;
        const floats weights[] = {load_splat(&at->weights[0][i]), load_splat(&at->weights[1][i]),
                                  load_splat(&at->weights[2][i])};
        for (int64_t z = at->first_slice[i], end = at->end_slice[i]; z < end; z += LANES) {
            floats between = load(second + z);
            for (const float *column = second + run.across; !narrow && column < last; column += run.across)
                between += load(column + z);
            const floats sum = load(first + z) * weights[0] + between * weights[1];
            store(line + z, narrow ? sum : sum + load(last + z) * weights[2]);
        }
    }
}

KERNEL_INLINE void add_to_rows(const crossings *at, int64_t count, const float *line, int64_t line_pitch,
                               int64_t slices, resampling kind, float *sums)
{
    for (int64_t i = 0; i < count; i++, line += line_pitch) {
        const int64_t first = at->first_row[i], end = at->end_row[i];
        if (first >= end) continue;
        resampler rows = resampler_of(at, i, line, slices, kind);
        for (int64_t row = first; row < end; row += LANES)
            store(sums + row, load(sums + row) + resample(&rows, kind));
    }
}

/* All the lines are made before any is read, as a load that straddles two recent stores waits for them. */
KERNEL_APART void project_ray_plane(const tl_projector_layout *layout, const ray_plane *rays,
                                    const voxel_columns *slab, tl_span planes, float *lines, float *sums)
{
    const int64_t slices = slab->size[2], pitch = tl_round_up(slices, LANES) + RESAMPLE_MARGIN;
    const plane_run run = run_of(slab, rays->axis, planes);
    crossings at;
    cross_planes(layout, rays, slab, planes.first, true, &at);
    if (is_narrow(rays, planes))
        blend_voxel_columns(&at, run, true, lines, pitch);
    else
        blend_voxel_columns(&at, run, false, lines, pitch);
    const resampling kind = resampling_of(&at, run.count, false);
    if (kind == NARROW_BOXES)
        add_to_rows(&at, run.count, lines, pitch, slices, NARROW_BOXES, sums);
    else if (kind == BOXES)
        add_to_rows(&at, run.count, lines, pitch, slices, BOXES, sums);
    else if (kind == WIDE_BOXES)
        add_to_rows(&at, run.count, lines, pitch, slices, WIDE_BOXES, sums);
    else if (kind == ANY_VECTORS)
        add_to_rows(&at, run.count, lines, pitch, slices, ANY_VECTORS, sums);
    else
        add_to_rows(&at, run.count, lines, pitch, slices, SINGLY, sums);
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
    voxel_columns slab = {.size = {size[0], size[1]}, .stride = {height, layout->line_pitch}};
    ray_plane ray_planes[RAY_PLANE_GROUP * RAY_PLANE_BAND];
    tl_span met[RAY_PLANE_GROUP * RAY_PLANE_BAND], all = {INT64_MAX, 0};
    bool is_seen[RAY_PLANE_GROUP] = {false};
    for (int64_t view = 0; view < bundle->count; view++)
        for (int64_t i = 0; i < columns; i += LANES)
            find_ray_planes(layout, bundle->views[view], bundle->columns.first + i,
                            tl_min(LANES, columns - i), ray_planes + view * columns + i);
    for (int64_t i = 0; i < count; i++) {
        met[i] = planes_met(&ray_planes[i], &slab);
        if (met[i].first >= met[i].end) continue;
        all = (tl_span){tl_min(all.first, met[i].first), tl_max(all.end, met[i].end)};
        is_seen[i / columns] = true;
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            memset(bundle->sums + i * columns * pitch, 0, (size_t)(columns * pitch) * sizeof(float));
    float *lines = bundle->sums + count * pitch;
    for (int64_t z = 0; z < size[2]; z += height) {
        slab.data = first_voxel_column(layout, bundle->slabs + z / height * layout->slab_pitch);
        slab.first[2] = z;
        slab.size[2] = slab_slices(layout, z);
        memset(lines, 0, (size_t)(RESAMPLE_MARGIN + LANES * (height + RESAMPLE_MARGIN)) * sizeof *lines);
        for (int64_t plane = all.first & -LANES; plane < all.end; plane += LANES)
            for (int64_t i = 0; i < count; i++) {
                const tl_span planes = {tl_max(plane, met[i].first), tl_min(plane + LANES, met[i].end)};
                if (planes.first < planes.end)
                    project_ray_plane(layout, &ray_planes[i], &slab, planes, lines + RESAMPLE_MARGIN,
                                      bundle->sums + i * pitch);
            }
    }
    for (int64_t i = 0; i < bundle->count; i++)
        if (is_seen[i])
            write_ray_planes(layout, bundle, i, ray_planes + i * columns, bundle->sums + i * columns * pitch);
}

/* Where a packed view keeps the ray plane of a column. */
KERNEL_INLINE int64_t ray_plane_offset(const tl_projector_layout *layout, int64_t column)
{
    return RESAMPLE_MARGIN + layout->rays->space.columns * layout->packing.pitch + column * RAY_PLANE_FLOATS;
}

/* As [column][upward row], times the length of each ray's step, and then the ray planes. */
static void pack_ray_planes(const tl_projector_layout *layout, int64_t index, const float *pixels,
                            int64_t first_slice, float *packed)
{
    (void)first_slice;
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    for (int64_t column = 0; column < space->columns; column += LANES) {
        int64_t columns = tl_min(LANES, space->columns - column);
        ray_plane ray_planes[LANES];
        find_ray_planes(layout, index, column, columns, ray_planes);
        memcpy(packed + ray_plane_offset(layout, column), ray_planes, (size_t)columns * sizeof *ray_planes);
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

KERNEL_INLINE void add_to_voxel_columns(const crossings *at, const float *rows, int64_t row_count,
                                        resampling kind, plane_run run, bool narrow)
{
    for (int64_t i = 0; i < run.count; i++, run.data += run.along) {
        const int64_t first_slice = at->first_slice[i], end = at->end_slice[i];
        if (first_slice >= end) continue;
        float *first = run.data + at->across[i] * run.across, *second = first + run.across,
              *last = first + at->to_last[i] * run.across;
        const floats weights[] = {load_splat(&at->weights[0][i]), load_splat(&at->weights[1][i]),
                                  load_splat(&at->weights[2][i])};
        resampler slices = resampler_of(at, i, rows, row_count, kind);
        for (int64_t z = first_slice; z < end; z += LANES) {
            const floats values = resample(&slices, kind);
            store(first + z, load(first + z) + values * weights[0]);
            store(second + z, load(second + z) + values * weights[1]);
            if (narrow) continue;
            for (float *column = second + run.across; column < last; column += run.across)
                store(column + z, load(column + z) + values * weights[1]);
            store(last + z, load(last + z) + values * weights[2]);
        }
    }
}

KERNEL_APART void spread_ray_plane(const tl_projector_layout *layout, const ray_plane *rays,
                                   const float *rows, tl_span planes, const voxel_columns *brick)
{
    const int64_t row_count = layout->rays->space.rows;
    const plane_run run = run_of(brick, rays->axis, planes);
    crossings at;
    cross_planes(layout, rays, brick, planes.first, false, &at);
    const resampling kind = resampling_of(&at, run.count, layout->joseph);
    const bool narrow = is_narrow(rays, planes);
    if (kind == NARROW_BOXES && narrow)
        add_to_voxel_columns(&at, rows, row_count, NARROW_BOXES, run, true);
    else if (kind == NARROW_BOXES)
        add_to_voxel_columns(&at, rows, row_count, NARROW_BOXES, run, false);
    else if (kind == BOXES && narrow)
        add_to_voxel_columns(&at, rows, row_count, BOXES, run, true);
    else if (kind == BOXES)
        add_to_voxel_columns(&at, rows, row_count, BOXES, run, false);
    else if (kind == WIDE_BOXES)
        add_to_voxel_columns(&at, rows, row_count, WIDE_BOXES, run, narrow);
    else if (kind == HATS)
        add_to_voxel_columns(&at, rows, row_count, HATS, run, true);
    else if (kind == ANY_VECTORS)
        add_to_voxel_columns(&at, rows, row_count, ANY_VECTORS, run, narrow);
    else
        add_to_voxel_columns(&at, rows, row_count, SINGLY, run, narrow);
}

static void backproject_ray_planes(const tl_projector_layout *layout, const tl_packed_subset *subset,
                                   const tl_brick *brick)
{
    /* An odd count spreads the voxel columns of one x over the cache's sets. */
    const tl_packing bordered = {.brick = {layout->packing.brick[0] + 3, 0, layout->packing.brick[2]}};
    voxel_columns sums = {brick->sums, .stride = {bordered.brick[2], bordered.brick[0] * bordered.brick[2]}};
    memcpy(sums.first, brick->first, sizeof sums.first);
    memcpy(sums.size, brick->size, sizeof sums.size);
    for (int64_t view = 0; view < subset->count; view++) {
        tl_pixel_box box = tl_pixels_of_box(layout->rays, subset->views[view], brick->first, brick->size);
        if (box.rows.first >= box.rows.end) continue;
        const float *packed = subset->data + view * subset->stride;
        for (int64_t column = box.columns.first; column < box.columns.end; column++) {
            ray_plane rays;
            memcpy(&rays, packed + ray_plane_offset(layout, column), sizeof rays);
            const tl_span met = planes_met(&rays, &sums);
            for (int64_t plane = met.first; plane < met.end; plane += LANES)
                spread_ray_plane(layout, &rays, packed + RESAMPLE_MARGIN + column * layout->packing.pitch,
                                 (tl_span){plane, tl_min(plane + LANES, met.end)}, &sums);
        }
    }
    write_voxel_columns(&bordered, brick);
}

static const tl_projector_kernel ray_planes_kernel = {"ray planes",       plan_ray_planes,
                                                      pack_voxel_columns, project_ray_planes,
                                                      pack_ray_planes,    backproject_ray_planes};
