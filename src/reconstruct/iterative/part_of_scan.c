#include "reconstruct/iterative/part_of_scan.h"

#include "prepare/crop.h"

tl_status tl_part_of_scan(const tl_scan *scan, tl_scan_window window, tl_scan **part, tl_error *error)
{
    tl_corrections crop = tl_corrections_defaults();
    crop.crop_columns[1] = scan->options.columns;
    crop.crop_rows[0] = window.first_row;
    crop.crop_rows[1] = window.first_row + window.rows;
    TL_TRY(tl_crop_scan(scan, &crop, (const int64_t[]){1, 1}, part, error));
    if (window.views == scan->options.views) return TL_OK;

    tl_scan *all_views = *part;
    tl_scan_options options = tl_scan_defaults();
    options.beam = scan->options.beam;
    options.views = window.views;
    options.rows = window.rows;
    options.columns = scan->options.columns;
    options.vectors = (const double *)(all_views->views + window.first_view);
    options.curved = scan->options.curved;
    options.clip_rays = scan->options.clip_rays;
    *part = NULL;
    tl_status status = tl_scan_create(&options, part, error);
    tl_scan_free(all_views);
    return status;
}
