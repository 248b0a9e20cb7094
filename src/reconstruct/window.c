#include "reconstruct/window.h"

#include "geometry/grid.h"
#include "geometry/orbit.h"
#include "project/backprojector.h"

tl_status tl_fbp_window(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error)
{
    *window = (tl_scan_window){.views = scan->options.views, .rows = scan->options.rows};
    TL_TRY(tl_check_grid(grid, error));
    if (tl_detector_is_sideways(scan) || scan->options.curved || scan->options.feed != 0) return TL_OK;
    tl_backprojector plan;
    tl_status status = tl_backprojector_init(&plan, NULL, scan, grid, error);
    if (status == TL_OK) tl_backprojector_rows(&plan, &window->first_row, &window->rows);
    tl_backprojector_free(&plan);
    return status;
}
