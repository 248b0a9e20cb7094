#include "ops/fbp/circle.h"

#include "core/memory.h"
#include "geometry/orbit.h"
#include "geometry/upright.h"

#include <stdlib.h>

/* In pixels. Vectors that were rounded to float32 differ by less. */
static const double SAME_PLACE = 1e-3;

static tl_status find_warps(tl_circle *self, tl_error *error)
{
    const tl_scan_options *shape = &self->upright->options;
    self->warps = tl_allocate(shape->views, sizeof *self->warps, error);
    if (!self->warps) return TL_ERROR_MEMORY;
    self->same_warps = true;
    for (int64_t view = 0; view < shape->views; view++) {
        self->warps[view] = tl_warp_between(self->upright, self->orbit.scan, view);
        for (int corner = 0; corner < 4 && self->same_warps; corner++) {
            const double column = (double)(corner % 2 * (shape->columns - 1)),
                         row = corner < 2 ? 0 : (double)(shape->rows - 1);
            const tl_pixel first = tl_warped(self->warps, column, row),
                           own = tl_warped(self->warps + view, column, row);
            self->same_warps = hypot(own.column - first.column, own.row - first.row) < SAME_PLACE;
        }
    }
    return TL_OK;
}

/* A cone sees the end slices' rim from the far side only. This is how many rows the near side lacks. */
static int64_t missing_rows(const tl_scan *scan, int end)
{
    if (!tl_scan_is_cone(scan) || tl_is_laminography(scan)) return 0;
    const double rows = (double)scan->options.rows, row = end * (rows - 1), widest = 0.75;
    double rim = 0;
    for (int side = 0; side < 2; side++)
        rim =
            fmax(rim, sin(fabs(tl_fan_position(scan, 0, (double)(side * (scan->options.columns - 1)), row))));
    rim = fmin(rim, widest);
    const double height = tl_height_at_axis(scan, 0, row), outward = end ? 1 : -1,
                 from_level = (height - scan->views[0].source.z) /
                              (tl_height_at_axis(scan, 0, row + outward) - height);
    return (int64_t)fmin(fmax(ceil(from_level * rim / (1 - rim) - 1e-6), 0), rows);
}

static tl_status map_grid(tl_circle *self, tl_context *context, const tl_grid *grid, tl_error *error)
{
    tl_backprojector *plan = &self->backprojector;
    tl_backprojector_free(plan);
    TL_TRY(tl_backprojector_init(plan, context, self->seen, grid, error));
    const double magnification = tl_mean_magnification(self->filtered);
    for (int64_t view = 0; view < plan->problem.views; view++)
        tl_scale_map(&plan->maps[view], magnification / tl_magnification(self->seen, view));
    return TL_OK;
}

/* A long object goes on beyond the detector much as it is at the edge, so the outer rows are repeated. */
static void choose_rows(tl_circle *self)
{
    const tl_scan_options *shape = &self->filtered->options;
    const int64_t before = tl_round_up(missing_rows(self->filtered, 0), 2);
    tl_backprojector_window(&self->backprojector, 0, shape->columns, -before,
                            before + shape->rows + missing_rows(self->filtered, 1));
    int64_t first = 0, count = 0;
    tl_backprojector_rows(&self->backprojector, &first, &count);
    tl_backprojector_window(&self->backprojector, 0, shape->columns, before, shape->rows);
    const int64_t end = tl_max(first + count - before, 1);
    first -= before;
    if (first >= shape->rows) first = (shape->rows - 1) / 2 * 2;
    self->rows = (tl_span){tl_max(first, 0), tl_min(end, shape->rows)};
    self->repeats[0] = self->rows.first - first;
    self->repeats[1] = end - self->rows.end;
}

/* The cubic reads one row before its place and two after. Rows bow only on a curved detector, and gently. */
static void find_scan_rows(tl_circle *self)
{
    const int64_t last_column = self->upright->options.columns - 1,
                  warps = self->same_warps ? 1 : self->scan->options.views,
                  step = !self->scan->options.curved ? tl_max(last_column, 1)
                         : self->same_warps          ? 1
                                                     : 8;
    const double last = (double)(self->scan->options.rows - 1), bow = step == 8 ? 0.25 : 0;
    double low = INFINITY, high = -INFINITY;
    for (int64_t view = 0; view < warps; view++)
        for (int64_t column = 0; column < last_column + step; column += step)
            for (int end = 0; end < 2; end++) {
                const double row = tl_warped(&self->warps[view], (double)tl_min(column, last_column),
                                             (double)(end ? self->rows.end - 1 : self->rows.first))
                                       .row;
                low = fmin(low, fmin(floor(row - bow), last) - 1);
                high = fmax(high, fmax(floor(row + bow), 0) + 2);
            }
    self->scan_rows = (tl_span){(int64_t)fmax(low, 0), (int64_t)fmin(high, last) + 1};
}

tl_status tl_circle_init(tl_circle *self, tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         bool sliced, tl_error *error)
{
    *self = (tl_circle){.scan = scan, .seen = scan};
    TL_TRY(tl_orbit_init(&self->orbit, scan, error));
    TL_TRY(tl_upright_scan(self->orbit.scan, tl_affine_column(&self->orbit.frame, 2), &self->upright, error));
    self->filtered = self->upright ? self->upright : self->orbit.scan;
    if (self->upright) {
        TL_TRY(find_warps(self, error));
        const tl_affine back = tl_affine_inverse(&self->orbit.frame);
        if (self->orbit.moved) TL_TRY(tl_moved_scan(&back, self->upright, &self->placed, error));
        self->seen = self->placed ? self->placed : self->upright;
    }
    TL_TRY(map_grid(self, context, grid, error));
    choose_rows(self);
    self->scan_rows = self->rows;
    if (self->upright) find_scan_rows(self);
    if (sliced) { /* it would pass for a simpler geometry than the volume that it is part of */
        tl_grid thick = *grid;
        thick.size[2] = 2;
        thick.centre[2] += thick.voxel[2] / 2;
        TL_TRY(map_grid(self, context, &thick, error));
        self->backprojector.problem.size[2] = 1;
    }
    tl_backprojector_window(&self->backprojector, 0, self->filtered->options.columns,
                            self->rows.first - self->repeats[0],
                            self->repeats[0] + self->rows.end - self->rows.first + self->repeats[1]);
    return TL_OK;
}

void tl_circle_free(tl_circle *self)
{
    tl_backprojector_free(&self->backprojector);
    free(self->warps);
    tl_scan_free(self->placed);
    tl_scan_free(self->upright);
    tl_orbit_free(&self->orbit);
}

void tl_circle_take_all_rows(tl_circle *self)
{
    const int64_t rows = self->filtered->options.rows;
    tl_backprojector_window(&self->backprojector, 0, self->filtered->options.columns, -self->rows.first,
                            self->repeats[0] + rows + self->repeats[1]);
    self->rows = (tl_span){0, rows};
    self->scan_rows = (tl_span){0, self->scan->options.rows};
}

int64_t tl_circle_batch(const tl_circle *self, double area)
{
    tl_backprojection real = self->backprojector.problem;
    real.columns = tl_max(real.columns, (int64_t)fmin(area * (double)self->scan->options.columns, 1e9));
    return tl_usual_batch(&real);
}

tl_status tl_stage_warping(const tl_circle *self, tl_staging *stage, tl_warping *warping, tl_error *error)
{
    const int64_t count = self->same_warps ? 1 : self->scan->options.views;
    const void *warps;
    TL_TRY(tl_stage_table(stage, self->warps, count * (int64_t)sizeof(tl_warp), &warps, error));
    *warping = (tl_warping){.pixels = {.frame_rows = self->scan_rows.end - self->scan_rows.first,
                                       .frame_columns = self->scan->options.columns,
                                       .rows = self->rows.end - self->rows.first,
                                       .columns = self->filtered->options.columns},
                            .warps = warps,
                            .same = self->same_warps,
                            .first_row = self->rows.first,
                            .first_frame_row = self->scan_rows.first};
    return TL_OK;
}
