#include "estimate/calibrate/support.h"

#include "core/memory.h"
#include "geometry/detector.h"
#include "geometry/grid.h"

#include <stdlib.h>

static tl_ray corner_ray(const tl_scan *scan, int64_t view, int corner)
{
    return tl_scan_ray(scan, view, corner & 1 ? (double)scan->options.columns - 0.5 : -0.5,
                       corner & 2 ? (double)scan->options.rows - 0.5 : -0.5);
}

tl_grid tl_grid_around(const tl_scan *scan)
{
    const double margin = 1.05; /* where what lies outside the field can go */
    const tl_scan_options *options = &scan->options;
    const double shrink = tl_scan_is_cone(scan) ? options->source_to_axis / options->source_to_detector : 1,
                 width = shrink * options->pixel[tl_lies_sideways(options)],
                 height = shrink * options->pixel[!tl_lies_sideways(options)];
    double radius = 0;
    for (int64_t i = 0; i < 4 * options->views; i++) {
        const tl_ray ray = corner_ray(scan, i / 4, (int)(i % 4));
        radius = fmax(radius,
                      fabs(tl_cross(ray.origin, ray.direction).z) / hypot(ray.direction.x, ray.direction.y));
    }
    radius = margin * radius + width;
    if (tl_scan_is_cone(scan)) /* the grid's corners stay in front of the source */
        radius = fmin(radius, 0.6 * options->source_to_axis * cos(tl_radians(options->axis_tilt_degrees)));
    tl_range heights = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < 4 * options->views; i++) {
        const tl_ray ray = corner_ray(scan, i / 4, (int)(i % 4));
        const double level = hypot(ray.direction.x, ray.direction.y), rise = ray.direction.z / level,
                     middle =
                         ray.origin.z -
                         rise * (ray.origin.x * ray.direction.x + ray.origin.y * ray.direction.y) / level;
        heights.low = fmin(heights.low, middle - fabs(rise) * radius);
        heights.high = fmax(heights.high, middle + fabs(rise) * radius);
    }
    const int64_t across = (int64_t)ceil(2 * radius / width);
    if (options->rows == 1)
        return (tl_grid){{across, across, 1}, {width, width, 2 * (heights.high - heights.low)}, {0}};
    /* Steep rays cross far more slices than a flat sample fills. */
    const double slices = fmin((heights.high - heights.low) / height + 2,
                               2.0 * (double)tl_max(options->rows, options->columns));
    return (tl_grid){{across, across, (int64_t)ceil(slices)},
                     {width, width, height},
                     {0, 0, (heights.low + heights.high) / 2}};
}

/* In pixels across the axis. A side has no end unless air, which reads zero, lies beyond it. */
static tl_range shadow_of(const float *frame, const tl_scan_options *scan, double *sums)
{
    const double faintest = 0.02, margin = 2; /* a share of the strongest line along the axis, and pixels */
    const bool sideways = tl_lies_sideways(scan);
    const int64_t count = sideways ? scan->rows : scan->columns;
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t row = 0; row < scan->rows; row++)
        for (int64_t column = 0; column < scan->columns; column++) sums[sideways ? row : column] += *frame++;
    const tl_range range = tl_range_of(sums, count);
    const double least = faintest * fmax(range.high, -range.low);
    int64_t first = 0, last = count - 1;
    while (first < count && fabs(sums[first]) <= least) first++;
    while (last > first && fabs(sums[last]) <= least) last--;
    if (first == count) return (tl_range){-INFINITY, INFINITY};
    return (tl_range){first > 0 ? (double)first - margin : -INFINITY,
                      last < count - 1 ? (double)last + margin : INFINITY};
}

/* Whether any part of an upright line of voxels is. */
static bool is_in_shadow(const tl_detector *detector, bool sideways, tl_range shadow, const tl_grid *grid,
                         int64_t x, int64_t y)
{
    double places[2];
    for (int end = 0; end < 2; end++) {
        const tl_vector point = {tl_grid_position(grid, 0, (double)x), tl_grid_position(grid, 1, (double)y),
                                 tl_grid_position(grid, 2, (double)(end * (grid->size[2] - 1)))};
        if (!tl_is_ahead(detector, point)) return true;
        const tl_pixel pixel = tl_locate(detector, point);
        places[end] = sideways ? pixel.row : pixel.column;
    }
    return fmax(places[0], places[1]) >= shadow.low && fmin(places[0], places[1]) <= shadow.high;
}

static tl_status carve(const tl_scan *scan, const tl_array *integrals, const tl_grid *grid, tl_span *spans,
                       tl_error *error)
{
    const tl_scan_options *options = &scan->options;
    const bool sideways = tl_lies_sideways(options);
    double *sums = tl_allocate(tl_max(options->rows, options->columns), sizeof *sums, error);
    if (!sums) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options->views; view++) {
        const tl_range shadow =
            shadow_of((const float *)integrals->data + view * integrals->strides[0], options, sums);
        const tl_detector detector = tl_detector_of(scan, view);
        for (int64_t y = 0; y < grid->size[1]; y++) {
            tl_span *span = &spans[y];
            while (span->first < span->end &&
                   !is_in_shadow(&detector, sideways, shadow, grid, span->first, y))
                span->first++;
            while (span->first < span->end &&
                   !is_in_shadow(&detector, sideways, shadow, grid, span->end - 1, y))
                span->end--;
        }
    }
    free(sums);
    return TL_OK;
}

static void narrow(tl_grid *grid, int axis, tl_span kept)
{
    grid->centre[axis] = tl_grid_position(grid, axis, (double)(kept.first + kept.end - 1) / 2);
    grid->size[axis] = kept.end - kept.first;
}

tl_status tl_find_support(const tl_scan *scan, const tl_array *integrals, tl_grid *grid, tl_span **spans,
                          tl_error *error)
{
    tl_span *rows = *spans = tl_allocate(grid->size[1], sizeof **spans, error);
    if (!rows) return TL_ERROR_MEMORY;
    for (int64_t y = 0; y < grid->size[1]; y++) rows[y].end = grid->size[0];
    if (!integrals) return TL_OK;
    TL_TRY(carve(scan, integrals, grid, rows, error));
    tl_span xs = {grid->size[0], 0}, ys = {grid->size[1], 0};
    for (int64_t y = 0; y < grid->size[1]; y++) {
        if (rows[y].first == rows[y].end) continue;
        xs = (tl_span){tl_min(xs.first, rows[y].first), tl_max(xs.end, rows[y].end)};
        ys = (tl_span){tl_min(ys.first, y), y + 1};
    }
    if (ys.end == 0) return TL_OK; /* no object casts such shadows, and the misfit will say so */
    for (int64_t y = ys.first; y < ys.end; y++)
        rows[y - ys.first] = rows[y].first == rows[y].end
                                 ? (tl_span){0}
                                 : (tl_span){rows[y].first - xs.first, rows[y].end - xs.first};
    narrow(grid, 0, xs);
    narrow(grid, 1, ys);
    return TL_OK;
}
