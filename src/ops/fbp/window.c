#include "ops/fbp/window.h"

#include "geometry/grid.h"
#include "ops/fbp/circle.h"
#include "ops/fbp/reduction.h"

static tl_status find_helical_views(const tl_helix *helix, const tl_grid *grid, tl_scan_window *window,
                                    tl_error *error)
{
    TL_TRY(tl_helix_check_grid(helix, grid, error));
    tl_span frames = tl_helix_frames(helix, tl_helix_views(helix, grid, (tl_span){0, grid->size[2]}));
    window->first_view = frames.first;
    window->views = frames.end - frames.first;
    return TL_OK;
}

static tl_status find_circular_rows(const tl_reduction *reduction, const tl_grid *grid,
                                    tl_scan_window *window, tl_error *error)
{
    tl_circle circle;
    const tl_status status = tl_circle_init(&circle, NULL, reduction->scan, grid, false, error);
    if (status == TL_OK) {
        const tl_span rows = tl_real_rows(reduction, circle.scan_rows);
        window->first_row = rows.first;
        window->rows = rows.end - rows.first;
    }
    tl_circle_free(&circle);
    return status;
}

tl_status tl_fbp_window(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error)
{
    *window = (tl_scan_window){.views = scan->options.views, .rows = scan->options.rows};
    TL_TRY(tl_check_grid(grid, error));
    if (tl_detector_is_sideways(scan)) return TL_OK;
    tl_reduction reduction;
    tl_status status = tl_reduction_init(&reduction, scan, grid, error);
    if (status == TL_OK)
        status = reduction.helix.scan ? find_helical_views(&reduction.helix, grid, window, error)
                                      : find_circular_rows(&reduction, grid, window, error);
    tl_reduction_free(&reduction);
    return status;
}
