/* The distance and joseph projectors for a parallel beam and a few slices. Lanes run along the detector's
 * row, or along a line of voxels, and each plane resamples one to the other. Columns are counted in the order
 * of the voxels that they meet, whichever way the detector's run. */
#pragma once

#include "backend/cpu/project/parallel_beam.h"
#include "backend/cpu/project/resample_line.h"
#include "backend/cpu/project/slice_lines.h"

enum { LINES_BAND = 512, LINES_GROUP = 8 };

static void plan_parallel_lines(tl_projector_layout *layout)
{
    plan_slice_lines(layout);
    layout->packing.floats = RESAMPLE_MARGIN + layout->rays->space.columns + RESAMPLE_MARGIN;
    layout->packing.by_slab = true;
    layout->band = LINES_BAND;
    layout->group = LINES_GROUP;
}

KERNEL_INLINE footprints ascending(footprints columns, int64_t count)
{
    if (columns.spacing < 0) columns.first += (double)(count - 1) * columns.spacing;
    columns.spacing = fabs(columns.spacing);
    return columns;
}

/* Lines of inputs and of outputs for some planes. Either pitch may be zero. */
typedef struct line_pairs {
    const float *inputs;
    float *outputs;
    int64_t input_pitch, output_pitch, input_count, output_count, planes;
} line_pairs;

/* `shift` moves the footprints from one plane to the next. Their scale is left out. */
KERNEL_INLINE void add_lines_as(line_pairs lines, footprints by, double shift, bool hats, resampling kind)
{
    const double inverse = 1 / by.spacing, start = by.first - by.reach, end = (double)lines.output_count;
    const double other_width = hats ? by.spacing : 1;
    resampler each = make_resampler(lines.input_count, by.spacing, (float)(2 * by.reach - other_width),
                                    (float)other_width, kind);
    for (int64_t plane = 0; plane < lines.planes; plane++, lines.outputs += lines.output_pitch) {
        const double from = start + (double)plane * shift;
        const int64_t first = (int64_t)clamp_double(floor((-from - 2 * by.reach) * inverse) + 1, 0, end),
                      stop = (int64_t)clamp_double(ceil(((double)(lines.input_count - 1) - from) * inverse),
                                                   0, end);
        if (first >= stop) continue;
        place_resampler(&each, lines.inputs + plane * lines.input_pitch,
                        from + (double)(first & -LANES) * by.spacing, kind);
        for (int64_t i = first & -LANES; i < stop; i += LANES)
            store(lines.outputs + i, load(lines.outputs + i) + resample(&each, kind));
    }
}

KERNEL_APART void add_lines(const line_pairs *lines, const footprints *by, double shift, bool hats)
{
    const resampling kind = choose_resampling((tl_range){by->spacing, by->spacing}, hats);
    if (kind == NARROW_BOXES)
        add_lines_as(*lines, *by, shift, hats, NARROW_BOXES);
    else if (kind == BOXES)
        add_lines_as(*lines, *by, shift, hats, BOXES);
    else if (kind == WIDE_BOXES)
        add_lines_as(*lines, *by, shift, hats, WIDE_BOXES);
    else if (kind == HATS)
        add_lines_as(*lines, *by, shift, hats, HATS);
    else if (kind == ANY_VECTORS)
        add_lines_as(*lines, *by, shift, hats, ANY_VECTORS);
    else
        add_lines_as(*lines, *by, shift, hats, SINGLY);
}

KERNEL_INLINE tl_span rows_of_slice_in(const tl_ray_space *space, const parallel_view *view, int64_t slice)
{
    const footprints from_rows = transposed(view->rows);
    return inputs_read(&from_rows, (tl_span){slice, slice + 1}, (tl_span){0, space->rows});
}

static void project_parallel_lines(const tl_projector_layout *layout, const tl_bundle *bundle)
{
    const tl_ray_space *space = &layout->rays->space;
    const int64_t count = bundle->columns.end - bundle->columns.first;
    for (int64_t z = 0; z < space->size[2]; z++)
        for (int64_t i = 0; i < bundle->count; i++) {
            const parallel_view view = parallel_view_of(layout, bundle->views[i]);
            const slice_lines lines = packed_lines(layout, bundle->slabs, z, view.axis);
            footprints band = view.across;
            band.first += (double)bundle->columns.first * band.spacing;
            band = ascending(band, count);
            VECTOR_ALIGNED float sums[LINES_BAND] = {0};
            add_lines(&(line_pairs){lines.data, sums, lines.pitch, 0, lines.length, count, lines.planes.end},
                      &band, view.slope, false);
            const tl_span rows = rows_of_slice_in(space, &view, z);
            for (int64_t row = rows.first; row < rows.end; row++) {
                const float weight = footprint_weight(&view.rows, row, z);
                float *to =
                    bundle->projections + (i * space->rows + row) * space->columns + bundle->columns.first;
                for (int64_t j = 0; j < count; j++)
                    to[j] += weight * sums[view.across.spacing < 0 ? count - 1 - j : j];
            }
        }
}

/* One slice's rows, with every factor that a view's weights share. */
static void pack_parallel_line(const tl_projector_layout *layout, int64_t index, const float *pixels,
                               int64_t slice, float *packed)
{
    const int64_t columns = layout->rays->space.columns;
    const parallel_view view = parallel_view_of(layout, index);
    const tl_span rows = rows_of_slice_in(&layout->rays->space, &view, slice);
    float *line = packed + RESAMPLE_MARGIN;
    memset(line, 0, (size_t)columns * sizeof *line);
    for (int64_t row = rows.first; row < rows.end; row++) {
        const float weight = footprint_weight(&view.rows, row, slice) * (float)fabs(view.across.spacing),
                    *from = pixels + row * columns;
        for (int64_t j = 0; j < columns; j++)
            line[j] += weight * from[view.across.spacing < 0 ? columns - 1 - j : j];
    }
}

static void backproject_parallel_lines(const tl_projector_layout *layout, const tl_packed_subset *subset,
                                       const tl_brick *brick)
{
    const int64_t columns = layout->rays->space.columns;
    for (int64_t i = 0; i < subset->count; i++) {
        const parallel_view view = parallel_view_of(layout, subset->views[i]);
        const slice_lines lines = brick_lines(brick, view.axis);
        footprints across = ascending(view.across, columns);
        across.first += (double)lines.planes.first * view.slope - (double)lines.first_voxel;
        const footprints from_columns = transposed(across);
        add_lines(&(line_pairs){subset->data + i * subset->stride + RESAMPLE_MARGIN, lines.data, 0,
                                lines.pitch, columns, lines.length, brick->size[view.axis]},
                  &from_columns, -view.slope * from_columns.spacing, layout->joseph);
    }
    write_slice_lines(brick);
}

static const tl_projector_kernel parallel_lines_kernel = {"lines",
                                                          plan_parallel_lines,
                                                          pack_slice_lines,
                                                          project_parallel_lines,
                                                          pack_parallel_line,
                                                          backproject_parallel_lines};
