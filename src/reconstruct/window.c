#include "reconstruct/window.h"

#include "geometry/grid.h"
#include "geometry/helix.h"
#include "geometry/orbit.h"
#include "reconstruct/circular.h"

static tl_status find_helical_views(const tl_helix *helix, const tl_grid *grid, tl_scan_window *window,
                                    tl_error *error)
{
    TL_TRY(tl_helix_check_grid(helix, grid, error));
    tl_span frames = tl_helix_frames(helix, tl_helix_views(helix, grid, (tl_span){0, grid->size[2]}));
    window->first_view = frames.first;
    window->views = frames.end - frames.first;
    return TL_OK;
}

tl_status tl_fbp_window(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error)
{
    *window = (tl_scan_window){.views = scan->options.views, .rows = scan->options.rows};
    TL_TRY(tl_check_grid(grid, error));
    if (tl_detector_is_sideways(scan)) return TL_OK;
    tl_helix helix;
    tl_status status = tl_helix_init(&helix, scan, error);
    if (status == TL_OK)
        status = helix.scan ? find_helical_views(&helix, grid, window, error)
                            : tl_circular_rows(scan, grid, window, error);
    tl_helix_free(&helix);
    return status;
}
