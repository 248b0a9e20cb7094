/* The distance and joseph projectors for a parallel beam on a standing detector. Lanes are slices, which
 * share their weights, and rows are resampled to or from slices once. Both directions gather from a group of
 * lines of voxel columns: planes of the volume in one, and views in the other. */
#pragma once

#include "backend/cpu/backproject/independent_slices.h"
#include "backend/cpu/project/fixed_steps.h"
#include "backend/cpu/project/footprints.h"

enum {
    GATHER_TAPS = TL_PACKED_BORDER, /* in one pass, so that a pass clamped into the border reads only zeros */
    GATHER_BAND = 64,               /* columns in a bundle */
    GATHER_VIEWS = 16               /* in a bundle */
};

typedef struct parallel_view {
    int axis;
    footprints across; /* of the columns in plane 0 */
    double slope;      /* across, from one plane to the next */
    footprints rows;   /* over all slices, with the scale of a whole weight */
} parallel_view;

KERNEL_INLINE parallel_view parallel_view_of(const tl_projector_layout *layout, int64_t index)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    const int axis = view->axis;
    tl_line corner = tl_pixel_line(space, view, 0, 0);
    double slope = view->source[!axis] / view->source[axis], sideways = slope * space->voxel[!axis];
    double pitch = view->column_step[!axis] - view->column_step[axis] * slope, row_pitch = view->row_step[2];
    parallel_view made = {
        axis,
        boxes(corner.pixel[!axis] - corner.pixel[axis] * slope, pitch, layout->joseph ? 1 : fabs(pitch)),
        slope, boxes(corner.pixel[2], row_pitch, layout->joseph ? 1 : fabs(row_pitch))};
    made.rows.scale *=
        made.across.scale * sqrt(space->voxel[axis] * space->voxel[axis] + sideways * sideways);
    return made;
}

/* For each line of a group: where the footprint of output (x, y) begins, counted from the line's border. */
typedef struct line_group {
    VECTOR_ALIGNED double corner[SLICES_GROUP], x_step[SLICES_GROUP], y_step[SLICES_GROUP];
    VECTOR_ALIGNED float base[SLICES_GROUP], top[SLICES_GROUP];
    const float *data; /* the first line's border */
    int64_t count, line_stride, voxel_column_stride, length, taps;
} line_group;

KERNEL_INLINE void add_line(line_group *group, double corner, double x_step, double y_step,
                            const footprints *shape)
{
    int64_t line = group->count++;
    group->corner[line] = TL_PACKED_BORDER + corner - shape->reach + 1;
    group->x_step[line] = x_step;
    group->y_step[line] = y_step;
    group->base[line] = (float)(2 * shape->reach);
    group->top[line] = (float)shape->top;
    group->taps = tl_max(group->taps, tap_count(shape->reach));
}

/* What a run of outputs reads, as [x][line]. */
typedef struct gather_taps {
    VECTOR_ALIGNED int32_t first[SLICES_TILE][SLICES_GROUP];
    VECTOR_ALIGNED float weights[SLICES_TILE][GATHER_TAPS][SLICES_GROUP];
} gather_taps;

typedef struct output_run {
    int x, y, count; /* at most SLICES_TILE, from (x, y) along x */
    float *sums;
} output_run;

KERNEL_INLINE void find_gather_taps(const line_group *group, output_run run, int64_t first_tap, int taps,
                                    gather_taps *found)
{
    for (int line = 0; line < group->count; line += LANES) {
        VECTOR_ALIGNED double start[LANES];
        for (int i = 0; i < LANES; i++)
            start[i] = group->corner[line + i] + run.y * group->y_step[line + i] + (double)first_tap;
        fixed_positions at = start_positions(start, group->x_step + line, run.x, ~(ints){0});
        const floats base = load(group->base + line), top = load(group->top + line);
        for (int x = 0; x < SLICES_TILE; x++) {
            floats fraction;
            store_ints(&found->first[x][line],
                       clamp_ints(take_step(&at, &fraction), (int32_t)group->length + TL_PACKED_BORDER));
            const floats rise = (float)(first_tap + 1) - fraction;
            for (int tap = 0; tap < taps; tap++)
                store(&found->weights[x][tap][line], trapezoid(rise + (float)tap, base, top));
        }
    }
}

KERNEL_INLINE void gather_pass(const line_group *group, output_run run, int64_t first_tap, int taps,
                               int vectors)
{
    gather_taps found;
    find_gather_taps(group, run, first_tap, taps, &found);
    const int64_t count = group->count, line_stride = group->line_stride, stride = group->voxel_column_stride;
    for (int64_t x = 0; x < run.count; x++) {
        floats sums[GATHER_TAPS][SLICES_MOST_VECTORS] = {0};
        const float *data = group->data;
        for (int64_t line = 0; line < count; line++, data += line_stride) {
            const float *voxel_column = data + found.first[x][line] * stride;
            for (int tap = 0; tap < taps; tap++) {
                floats weight = load_splat(&found.weights[x][tap][line]);
                for (int64_t i = 0; i < vectors; i++)
                    sums[tap][i] += load(voxel_column + tap * stride + i * LANES) * weight;
            }
        }
        for (int64_t i = 0; i < vectors; i++) {
            float *to = run.sums + (x * vectors + i) * LANES;
            for (int tap = 1; tap < taps; tap++) sums[0][i] += sums[tap][i];
            store(to, load(to) + sums[0][i]);
        }
    }
}

KERNEL_INLINE void gather_vectors(const line_group *group, output_run run, int vectors)
{
    for (int64_t tap = 0; tap < group->taps; tap += GATHER_TAPS)
        if (group->taps - tap >= GATHER_TAPS)
            gather_pass(group, run, tap, GATHER_TAPS, vectors);
        else
            gather_pass(group, run, tap, GATHER_TAPS - 1, vectors);
}

KERNEL_APART void gather_run(const line_group *group, output_run run, int64_t height)
{
    int64_t vectors = height / LANES;
    if (vectors == 1)
        gather_vectors(group, run, 1);
    else if (vectors == SLICES_MOST_VECTORS)
        gather_vectors(group, run, SLICES_MOST_VECTORS);
    else if (vectors == 2)
        gather_vectors(group, run, 2);
    else
        gather_vectors(group, run, SLICES_MOST_VECTORS - 1);
}

static void plan_parallel_beam(tl_projector_layout *layout)
{
    const tl_ray_space *space = &layout->rays->space;
    int64_t height = even_brick_height(space->size[2], (int64_t)SLICES_MOST_VECTORS * LANES);
    layout->packing = (tl_packing){
        .brick = {SLICES_BRICK, SLICES_BRICK, height},
        .pitch = height,
        .floats = (TL_PACKED_BORDER + tl_round_up(space->columns, LANES) + TL_PACKED_BORDER) * height,
        .by_slab = true};
    layout->band = GATHER_BAND;
    layout->group = GATHER_VIEWS;
    layout->task_floats = height * GATHER_BAND * GATHER_VIEWS;
    layout->brick_floats = height * SLICES_BRICK * SLICES_BRICK;
    plan_voxel_columns(layout);
}

/* Adds a group of planes to a band of columns. */
static void gather_planes(const tl_projector_layout *layout, const parallel_view *view, const float *slab,
                          int64_t first_plane, tl_span band, float *sums)
{
    const int64_t *size = layout->rays->space.size, height = layout->packing.pitch;
    const int64_t stride[2] = {height, layout->line_pitch},
                  planes = tl_min(SLICES_GROUP, size[view->axis] - first_plane);
    if (planes <= 0) return;
    footprints swept = view->across;
    swept.first += view->slope * ((double)first_plane + (double)(planes - 1) / 2);
    swept.reach += fabs(view->slope) * (double)(planes - 1) / 2;
    swept = transposed(swept);
    tl_span columns = inputs_read(&swept, (tl_span){0, size[!view->axis]}, band);
    if (columns.first >= columns.end) return;

    line_group group = {.data =
                            slab + first_plane * stride[view->axis] - TL_PACKED_BORDER * stride[!view->axis],
                        .line_stride = stride[view->axis],
                        .voxel_column_stride = stride[!view->axis],
                        .length = size[!view->axis]};
    double corner = view->across.first + (double)columns.first * view->across.spacing;
    for (int64_t plane = first_plane; plane < first_plane + planes; plane++)
        add_line(&group, corner + (double)plane * view->slope, view->across.spacing, 0, &view->across);
    for (int64_t column = columns.first; column < columns.end; column += SLICES_TILE)
        gather_run(&group,
                   (output_run){(int)(column - columns.first), 0,
                                (int)tl_min(SLICES_TILE, columns.end - column),
                                sums + (column - band.first) * height},
                   height);
}

/* Resamples sums that are held as [column][slice], and adds them to a view's rows. */
static void write_rows(const tl_projector_layout *layout, const parallel_view *view, int64_t first_slice,
                       tl_span band, const float *sums, float *pixels)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t height = layout->packing.pitch, columns = band.end - band.first;
    VECTOR_ALIGNED float slices[SLICES_MOST_VECTORS * LANES][GATHER_BAND];
    for (int64_t column = 0; column < columns; column += LANES)
        for (int64_t z = 0; z < height; z += LANES) {
            floats block[LANES];
            for (int i = 0; i < LANES; i++) block[i] = load(sums + (column + i) * height + z);
            transpose(block);
            for (int i = 0; i < LANES; i++) store(&slices[z + i][column], block[i]);
        }
    const footprints from_rows = transposed(view->rows);
    for (int64_t z = first_slice; z < first_slice + slab_slices(layout, first_slice); z++) {
        tl_span rows = inputs_read(&from_rows, (tl_span){z, z + 1}, (tl_span){0, space->rows});
        for (int64_t row = rows.first; row < rows.end; row++) {
            float weight = footprint_weight(&view->rows, row, z),
                  *to = pixels + row * space->columns + band.first;
            for (int64_t i = 0; i < columns; i += LANES)
                store_up_to(to + i,
                            load_up_to(to + i, columns - i) + load(&slices[z - first_slice][i]) * weight,
                            columns - i);
        }
    }
}

static void project_slices(const tl_projector_layout *layout, const tl_bundle *bundle)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t height = layout->packing.pitch, view_floats = GATHER_BAND * height;
    parallel_view views[GATHER_VIEWS];
    for (int64_t i = 0; i < bundle->count; i++) views[i] = parallel_view_of(layout, bundle->views[i]);
    for (int64_t z = 0; z < space->size[2]; z += height) {
        const float *slab = first_voxel_column(layout, bundle->slabs + z / height * layout->slab_pitch);
        memset(bundle->sums, 0, (size_t)(bundle->count * view_floats) * sizeof(float));
        for (int64_t plane = 0; plane < tl_max(space->size[0], space->size[1]); plane += SLICES_GROUP)
            for (int64_t i = 0; i < bundle->count; i++)
                gather_planes(layout, &views[i], slab, plane, bundle->columns,
                              bundle->sums + i * view_floats);
        for (int64_t i = 0; i < bundle->count; i++)
            write_rows(layout, &views[i], z, bundle->columns, bundle->sums + i * view_floats,
                       bundle->projections + i * space->rows * space->columns);
    }
}

/* As [column][slice], with every factor that a view's weights share. */
static void pack_parallel_view(const tl_projector_layout *layout, int64_t index, const float *pixels,
                               int64_t first_slice, float *packed)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t height = layout->packing.pitch;
    const parallel_view view = parallel_view_of(layout, index);
    footprints from_rows = transposed(view.rows);
    from_rows.scale *= fabs(view.across.spacing); /* the trapezoids across are measured in columns */
    for (int64_t first = 0; first < space->columns; first += GATHER_BAND)
        for (int64_t z = 0; z < height; z += LANES) {
            int64_t columns = tl_min(GATHER_BAND, space->columns - first);
            floats blocks[GATHER_BAND / LANES][LANES] = {0};
            for (int64_t i = 0, slice = first_slice + z; i < LANES && slice < space->size[2]; i++, slice++) {
                tl_span rows =
                    inputs_read(&from_rows, (tl_span){slice, slice + 1}, (tl_span){0, space->rows});
                for (int64_t row = rows.first; row < rows.end; row++) {
                    float weight = footprint_weight(&from_rows, slice, row);
                    const float *from = pixels + row * space->columns + first;
                    for (int64_t column = 0; column < columns; column += LANES)
                        blocks[column / LANES][i] += load_up_to(from + column, columns - column) * weight;
                }
            }
            for (int64_t column = 0; column < columns; column += LANES) {
                transpose(blocks[column / LANES]);
                for (int i = 0; i < LANES; i++)
                    store(packed + (TL_PACKED_BORDER + first + column + i) * height + z,
                          blocks[column / LANES][i]);
            }
        }
}

static line_group group_views(const tl_projector_layout *layout, const tl_packed_subset *subset,
                              int64_t first, const tl_brick *brick)
{
    line_group group = {.data = subset->data + first * subset->stride,
                        .line_stride = subset->stride,
                        .voxel_column_stride = layout->packing.pitch,
                        .length = layout->rays->space.columns};
    for (int64_t i = first; i < tl_min(first + SLICES_GROUP, subset->count); i++) {
        const parallel_view view = parallel_view_of(layout, subset->views[i]);
        const footprints columns = transposed(view.across);
        double across = columns.spacing, along = -view.slope * across;
        double x_step = view.axis ? across : along, y_step = view.axis ? along : across;
        add_line(&group, columns.first + x_step * (double)brick->first[0] + y_step * (double)brick->first[1],
                 x_step, y_step, &columns);
    }
    return group;
}

/* The columns of one line that a brick reads. */
static void prefetch_line(const line_group *group, int64_t line)
{
    const double half = (SLICES_BRICK - 1) / 2.0, end = (double)(group->length + TL_PACKED_BORDER);
    const double x_step = group->x_step[line], y_step = group->y_step[line];
    double middle = group->corner[line] + half * (x_step + y_step),
           reach = half * (fabs(x_step) + fabs(y_step));
    int64_t first = (int64_t)clamp_double(middle - reach, 0, end);
    int64_t count = (int64_t)clamp_double(middle + reach + GATHER_TAPS, 0, end) - first;
    prefetch_floats(group->data + line * group->line_stride + first * group->voxel_column_stride,
                    count * group->voxel_column_stride);
}

static void backproject_parallel_beam(const tl_projector_layout *layout, const tl_packed_subset *subset,
                                      const tl_brick *brick)
{
    const int64_t height = layout->packing.pitch;
    line_group group = group_views(layout, subset, 0, brick);
    for (int64_t next = SLICES_GROUP; group.count > 0; next += SLICES_GROUP) {
        line_group coming = {0};
        if (next < subset->count) coming = group_views(layout, subset, next, brick);
        for (int tile = 0; tile < SLICES_TILES * SLICES_TILES; tile++) {
            if (tile < coming.count) prefetch_line(&coming, tile);
            int x = tile % SLICES_TILES * SLICES_TILE, first_y = tile / SLICES_TILES * SLICES_TILE;
            int count = (int)tl_min(SLICES_TILE, brick->size[0] - x);
            for (int y = first_y; count > 0 && y < tl_min(first_y + SLICES_TILE, brick->size[1]); y++)
                gather_run(&group, (output_run){x, y, count, brick->sums + (y * SLICES_BRICK + x) * height},
                           height);
        }
        group = coming;
    }
    write_voxel_columns(&layout->packing, brick);
}

static const tl_projector_kernel parallel_beam_kernel = {"slices",           plan_parallel_beam,
                                                         pack_voxel_columns, project_slices,
                                                         pack_parallel_view, backproject_parallel_beam};
