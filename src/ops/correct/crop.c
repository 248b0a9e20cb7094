#include "ops/correct/crop.h"

#include "core/numbers.h"
#include "geometry/binning.h"

#include <inttypes.h>

static tl_status settle_range(int64_t range[2], int64_t count, const char *name, tl_error *error)
{
    if (range[1] == 0) range[1] = count;
    if (range[0] >= 0 && range[0] < range[1] && range[1] <= count) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the crop keeps %s %" PRId64 ":%" PRId64 ", but the detector's are 0:%" PRId64, name,
                   range[0], range[1], count);
}

tl_status tl_settle_crop(const tl_scan *scan, tl_corrections *settings, int64_t bin[2], tl_error *error)
{
    int64_t *ranges[] = {settings->crop_columns, settings->crop_rows};
    TL_TRY(settle_range(ranges[0], scan->options.columns, "columns", error));
    TL_TRY(settle_range(ranges[1], scan->options.rows, "rows", error));
    int64_t longest = tl_max(ranges[0][1] - ranges[0][0], ranges[1][1] - ranges[1][0]);
    if (settings->bin < 1 || settings->bin > longest)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the bin is %" PRId64 " pixels, but must be from 1 to the detector's %" PRId64,
                       settings->bin, longest);
    for (int axis = 0; axis < 2; axis++) {
        int64_t count = ranges[axis][1] - ranges[axis][0];
        bin[axis] = tl_min(settings->bin, count);
        ranges[axis][1] -= count % bin[axis];
    }
    return TL_OK;
}

bool tl_keeps_detector(const tl_scan *scan, const tl_corrections *settings)
{
    return settings->bin == 1 &&
           settings->crop_columns[1] - settings->crop_columns[0] == scan->options.columns &&
           settings->crop_rows[1] - settings->crop_rows[0] == scan->options.rows;
}

tl_status tl_crop_scan(const tl_scan *scan, const tl_corrections *settings, const int64_t bin[2],
                       tl_scan **cropped, tl_error *error)
{
    const int64_t *ranges[] = {settings->crop_columns, settings->crop_rows};
    tl_pixel_layout layouts[2];
    for (int axis = 0; axis < 2; axis++)
        layouts[axis] = (tl_pixel_layout){(double)ranges[axis][0] + (double)(bin[axis] - 1) / 2,
                                          (double)bin[axis], (ranges[axis][1] - ranges[axis][0]) / bin[axis]};
    return tl_scan_with_pixels(scan, layouts, cropped, error);
}
