#include "geometry/part_of_scan.h"

#include "core/memory.h"
#include "geometry/binning.h"

#include <stdlib.h>

tl_status tl_views_of_scan(const tl_scan *scan, const int64_t *views, int64_t count, tl_scan **part,
                           tl_error *error)
{
    tl_view *chosen = tl_allocate(count, sizeof *chosen, error);
    if (!chosen) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++) chosen[i] = scan->views[views[i]];
    tl_status status = tl_scan_with_views(scan, chosen, count, part, error);
    free(chosen);
    return status;
}

tl_status tl_part_of_scan(const tl_scan *scan, tl_scan_window window, tl_scan **part, tl_error *error)
{
    const tl_pixel_layout layouts[] = {{0, 1, scan->options.columns},
                                       {(double)window.first_row, 1, window.rows}};
    TL_TRY(tl_scan_with_pixels(scan, layouts, part, error));
    if (window.views == scan->options.views) return TL_OK;

    tl_scan *all_views = *part;
    *part = NULL;
    tl_status status =
        tl_scan_with_views(all_views, all_views->views + window.first_view, window.views, part, error);
    tl_scan_free(all_views);
    return status;
}

/* Maps are onto a curved detector's tangent plane. The arc is nearer to the source, which draws its rows
 * towards the source's own. */
tl_scan_window tl_slab_footprint(const tl_scan *scan, const tl_view_map *maps, int64_t first_view,
                                 int64_t views, int64_t first_slice, const int64_t size[3], double reach)
{
    enum { SPARE_ROWS = 2 };
    const int64_t rows = scan->options.rows;
    tl_scan_window window = {.first_view = first_view, .views = views, .rows = rows};
    if (scan->options.curved) return window;
    double low = INFINITY, high = -INFINITY;
    for (int64_t view = first_view; view < first_view + views; view++) {
        tl_footprint footprint = tl_box_footprint(&maps[view], (const int64_t[]){-1, -1, first_slice - 1},
                                                  (const int64_t[]){size[0] + 2, size[1] + 2, size[2] + 2});
        low = fmin(low, footprint.row.low - reach);
        high = fmax(high, footprint.row.high + reach);
    }
    window.first_row = (int64_t)fmin(fmax(floor(low) - SPARE_ROWS, 0), (double)rows);
    window.rows = (int64_t)fmin(fmax(ceil(high) + 1 + SPARE_ROWS, 0), (double)rows) - window.first_row;
    return window;
}
