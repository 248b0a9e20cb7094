#include "stream/oblique_slabs.h"

#include "core/array.h"
#include "geometry/view_map.h"

#include <math.h>

static const double MARGIN = 2; /* samples around a position that a linear read may touch, with rounding */

static int64_t index_within(double position, int64_t first, int64_t end)
{
    return (int64_t)fmin(fmax(ceil(position), (double)first), (double)end);
}

/* Where the plane at `offset` meets the slice `z`. */
static double row_on_plane(const double normal[2], double offset, double z)
{
    const double nearly_level = 1e-9;
    return (offset - normal[1] * z) / fmax(normal[0], nearly_level);
}

tl_scan_window tl_oblique_output(const tl_oblique_plan *plan, const tl_oblique_slab *slab, int64_t first)
{
    const int64_t slices = tl_min(plan->step, plan->output[0] - first), rows = plan->output[1];
    const double middle = (double)first + (double)(slices - 1) / 2;
    const int64_t top = index_within(row_on_plane(plan->across_output, slab->from, middle), 0, rows);
    const int64_t end = index_within(row_on_plane(plan->across_output, slab->to, middle), 0, rows);
    return (tl_scan_window){first, slices, top, end - top};
}

tl_scan_window tl_oblique_input(const tl_oblique_plan *plan, const tl_oblique_slab *slab, int64_t first)
{
    const tl_scan_window *box = &slab->box;
    const int64_t end = tl_min(first + plan->step, box->first_view + box->views);
    first = tl_max(first, box->first_view);
    if (first >= end) return (tl_scan_window){0};
    const double *normal = plan->across_image, near = (double)first - MARGIN,
                 far = (double)(end - 1) + MARGIN;
    const double low = fmin(row_on_plane(normal, slab->low, near), row_on_plane(normal, slab->low, far));
    const double high = fmax(row_on_plane(normal, slab->high, near), row_on_plane(normal, slab->high, far));
    const int64_t last_end = box->first_row + box->rows,
                  top = index_within(low - MARGIN, box->first_row, last_end);
    return (tl_scan_window){first, end - first, top, index_within(high + MARGIN, top, last_end) - top};
}

static void widen(tl_range *range, double value)
{
    *range = (tl_range){fmin(range->low, value), fmax(range->high, value)};
}

/* Sets its `low` and `high`, and a box around all its positions. */
static void find_reach(const tl_oblique_plan *plan, tl_oblique_slab *slab)
{
    tl_range y = {INFINITY, -INFINITY}, z = y, across = y;
    for (int64_t first = 0; first < plan->output[0]; first += plan->step) {
        const tl_scan_window rows = tl_oblique_output(plan, slab, first);
        for (int corner = 0; corner < 8 && rows.rows > 0; corner++) {
            const double at[3] = {(double)((corner & 1) * (plan->output[2] - 1)),
                                  (double)(rows.first_row + (corner >> 1 & 1) * (rows.rows - 1)),
                                  (double)(first + (corner >> 2) * (rows.views - 1))};
            const double row = tl_linear_form(plan->matrix.rows[1], at[0], at[1], at[2]);
            const double slice = tl_linear_form(plan->matrix.rows[2], at[0], at[1], at[2]);
            widen(&y, row);
            widen(&z, slice);
            widen(&across, plan->across_image[0] * row + plan->across_image[1] * slice);
        }
    }
    slab->low = across.low;
    slab->high = across.high;
    tl_scan_window *box = &slab->box;
    box->first_view = index_within(z.low - MARGIN, 0, plan->image[0]);
    box->views = index_within(z.high + MARGIN, box->first_view, plan->image[0]) - box->first_view;
    box->first_row = index_within(y.low - MARGIN, 0, plan->image[1]);
    box->rows = index_within(y.high + MARGIN, box->first_row, plan->image[1]) - box->first_row;
}

static tl_oblique_slab slab_between(const tl_oblique_plan *plan, double from, double to)
{
    tl_oblique_slab slab = {from, to, .pitch = 1};
    find_reach(plan, &slab);
    int64_t first_slice = 0, end_slice = 0, end_row = 0;
    for (int64_t first = 0; first < plan->image[0]; first += plan->step) {
        const tl_scan_window rows = tl_oblique_input(plan, &slab, first);
        if (rows.rows == 0) continue;
        if (slab.rows_read == 0) first_slice = rows.first_view;
        slab.pitch = tl_max(slab.pitch, tl_max(rows.rows, end_row - rows.first_row));
        slab.rows_read += rows.views * rows.rows;
        end_slice = rows.first_view + rows.views;
        end_row = rows.first_row + rows.rows;
    }
    slab.box.first_view = first_slice;
    slab.box.views = end_slice - first_slice;
    /* A slab that misses the image misses any row of it, too. */
    if (slab.rows_read == 0) slab.box = (tl_scan_window){0, 1, 0, 1};
    return slab;
}

tl_oblique_slab tl_oblique_from(const tl_oblique_plan *plan, double from)
{
    tl_oblique_slab best = {.from = from, .to = from};
    double too_far = plan->end, to = too_far;
    while (too_far - best.to > 0.5) {
        const tl_oblique_slab tried = slab_between(plan, from, to);
        if (tl_oblique_held(&tried) <= plan->room)
            best = tried;
        else
            too_far = to;
        to = (best.to + too_far) / 2;
    }
    return best;
}

static bool normalise(double normal[2])
{
    const double length = copysign(hypot(normal[0], normal[1]), normal[0]);
    normal[0] /= length;
    normal[1] /= length;
    return isfinite(normal[0]) && isfinite(normal[1]);
}

static bool find_normals(tl_oblique_plan *plan)
{
    const double *y = plan->matrix.rows[1], *z = plan->matrix.rows[2];
    for (int i = 0; i < 4; i++)
        if (!(fabs(y[i]) < 0x1p40 && fabs(z[i]) < 0x1p40)) return false;
    /* Where the two kinds of row are parallel, any plane along them will do. */
    const bool parallel = hypot(y[0], z[0]) * (double)plan->output[2] < 0.5;
    double *image = plan->across_image, *output = plan->across_output;
    image[0] = parallel ? 0 : z[0];
    image[1] = parallel ? 1 : -y[0];
    if (!normalise(image)) return false;
    for (int i = 0; i < 2; i++) output[i] = image[0] * y[1 + i] + image[1] * z[1 + i];
    return normalise(output);
}

bool tl_plan_oblique_slabs(tl_oblique_plan *plan)
{
    enum { STEPS_IN_ROOM = 8, LONGEST_STEP = 16, MOST_PASSES = 3 };
    if (!find_normals(plan)) return false;
    plan->room = tl_min(plan->room, TL_MAX_LENGTH); /* they may be copied as one array */
    plan->step = tl_clamp(plan->room / plan->image[1] / STEPS_IN_ROOM, 1, LONGEST_STEP);
    const double height = plan->across_output[1] * (double)plan->output[0];
    plan->start = fmin(height, 0) - 1;
    plan->end = fmax(height, 0) + plan->across_output[0] * (double)plan->output[1] + 1;
    int64_t rows_read = 0;
    for (tl_oblique_slab slab = {.to = plan->start}; slab.to < plan->end;) {
        slab = tl_oblique_from(plan, slab.to);
        rows_read += slab.rows_read;
        if (slab.to == slab.from || rows_read > MOST_PASSES * plan->image[0] * plan->image[1]) return false;
        plan->count++;
    }
    return true;
}
