#include "estimate/centre/pairing.h"

#include "core/memory.h"
#include "core/order.h"
#include "geometry/orbit.h"

#include <stdlib.h>

enum {
    MOST_CONE_VIEWS = 1024, /* in a turn; a cone needs nearly all that it keeps */
    PROBES = 16
};

static const double TURN = 2 * TL_PI, WIDEST_SEAM_DEGREES = 12;

double tl_fan_angle(const tl_scan *scan, double columns)
{
    if (!tl_scan_is_cone(scan)) return 0;
    double ratio = columns * scan->options.pixel[0] / scan->options.source_to_detector;
    return scan->options.curved ? ratio : atan(ratio);
}

static tl_view_cursor cursor_at(const tl_pairing *self, int64_t view, double turn_start)
{
    int64_t next = view + 1 < self->view_count ? view + 1 : 0;
    return (tl_view_cursor){view, next, turn_start + self->views[view].angle,
                            turn_start + self->views[next].angle + (next == 0 ? TURN : 0)};
}

tl_view_cursor tl_locate_angle(const tl_pairing *pairing, double angle)
{
    angle += TL_SAME_ANGLE;
    double turn_start = TURN * floor((angle - pairing->views[0].angle) / TURN);
    int64_t low = 0, high = pairing->view_count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(turn_start + pairing->views[middle].angle <= angle ? &low : &high) = middle;
    }
    return cursor_at(pairing, low, turn_start);
}

tl_view_cursor tl_next_view(const tl_pairing *pairing, tl_view_cursor at)
{
    return cursor_at(pairing, at.next, at.next_angle - pairing->views[at.next].angle);
}

static void sort_from(tl_pairing *self, double origin)
{
    for (int64_t i = 0; i < self->view_count; i++) {
        double angle = self->views[i].angle - origin;
        self->views[i].angle = angle - TURN * floor(angle / TURN);
    }
    qsort(self->views, (size_t)self->view_count, sizeof *self->views, tl_compare_doubles);
}

static double gap_after(const tl_pairing *self, int64_t view)
{
    tl_view_cursor at = cursor_at(self, view, 0);
    return at.next_angle - at.angle;
}

static tl_status sort_views(tl_pairing *self, const tl_scan *scan, tl_error *error)
{
    for (int64_t i = 0; i < self->view_count; i++)
        self->views[i] = (tl_paired_view){.angle = tl_radians(fmod(scan->degrees[i], 360)), .index = i};
    sort_from(self, 0);
    tl_coverage coverage;
    tl_status status = tl_measure_coverage(scan, TURN, &coverage, error);
    int64_t widest = 0;
    for (int64_t i = 0; i < self->view_count && status == TL_OK; i++) {
        double middle = self->views[i].angle + gap_after(self, i) / 2;
        self->views[i].joined = gap_after(self, i) < TL_PI / 4 &&
                                (coverage.arc_count == 0 || tl_depth_in_coverage(&coverage, middle) > 0);
        if (gap_after(self, i) > gap_after(self, widest)) widest = i;
    }
    tl_coverage_free(&coverage);
    sort_from(self, self->views[(widest + 1) % self->view_count].angle);
    return status;
}

/* Drops the views that are not needed. With `bridge`, their neighbours are joined across them. */
static void keep_needed(tl_pairing *self, bool bridge)
{
    int64_t kept = 0;
    bool first_was_kept = self->views[0].needed;
    for (int64_t i = 0; i < self->view_count; i++) {
        tl_paired_view view = self->views[i];
        if (view.needed)
            self->views[kept++] = (tl_paired_view){view.angle, view.index, view.joined, false};
        else if (kept > 0)
            self->views[kept - 1].joined &= bridge && view.joined;
    }
    if (!first_was_kept && kept > 0) self->views[kept - 1].joined = false;
    self->view_count = kept;
}

static void thin_out(tl_pairing *self, double least_gap)
{
    double previous = -INFINITY;
    for (int64_t i = 0; i < self->view_count; i++) {
        tl_paired_view *view = &self->views[i];
        view->needed = view->angle - previous >= (view->joined ? least_gap : 2 * TL_SAME_ANGLE);
        if (view->needed) previous = view->angle;
    }
    keep_needed(self, true);
}

static bool is_measured(const tl_pairing *self, double angle)
{
    return tl_cursor_holds(self, tl_locate_angle(self, angle), angle);
}

static bool is_seen_twice(const tl_pairing *self, double direction, double half_fan)
{
    int probes = half_fan > 0 ? PROBES : 1, seen = 0;
    for (int i = 0; i < probes && 4 * seen < probes; i++) {
        double fan = half_fan * ((2 * i + 1.0) / probes - 1);
        seen += is_measured(self, direction + fan) && is_measured(self, direction + TL_PI - fan);
    }
    return 4 * seen >= probes;
}

static void need_views_around(tl_pairing *self, double direction, double half_fan)
{
    for (tl_view_cursor at = tl_locate_angle(self, direction - half_fan);; at = tl_next_view(self, at)) {
        self->views[at.view].needed = true;
        if (at.angle > direction + half_fan - TL_SAME_ANGLE) return;
    }
}

/* Opposite directions are the same rays, so those are spread over half a turn. */
static void choose_directions(tl_pairing *self, double half_fan, int64_t most)
{
    int64_t found = 0;
    for (int64_t i = 0; i < self->view_count; i++)
        if (is_seen_twice(self, self->views[i].angle, half_fan))
            self->directions[found++] = fmod(self->views[i].angle + TL_SAME_ANGLE, TL_PI) - TL_SAME_ANGLE;
    qsort(self->directions, (size_t)found, sizeof *self->directions, tl_compare_doubles);
    int64_t distinct = 0;
    for (int64_t i = 0; i < found; i++)
        if (i == 0 || self->directions[i] - self->directions[distinct - 1] > TL_SAME_ANGLE)
            self->directions[distinct++] = self->directions[i];
    self->direction_count = tl_min(distinct, most);
    for (int64_t i = 0; i < self->direction_count; i++) {
        self->directions[i] = self->directions[(2 * i + 1) * distinct / (2 * self->direction_count)];
        need_views_around(self, self->directions[i], half_fan);
        need_views_around(self, self->directions[i] + TL_PI, half_fan);
    }
}

static void choose_seam(tl_pairing *self)
{
    self->seam = true;
    self->direction_count = 1;
    for (int64_t i = 0; i < TL_SEAM_SIDE; i++)
        self->views[i].needed = self->views[self->view_count - 1 - i].needed = true;
}

/* A cone's directions share their views. Each parallel one costs views of its own, and a tall detector has
 * enough rows to do with few. */
static int64_t most_directions(const tl_scan *scan, bool find_roll)
{
    if (tl_scan_is_cone(scan)) return find_roll ? 256 : 128;
    return scan->options.rows < 256 ? 128 : 32;
}

tl_status tl_pair_views(const tl_scan *scan, bool find_roll, tl_pairing *pairing, tl_error *error)
{
    int64_t count = scan->options.views;
    *pairing = (tl_pairing){.views = tl_allocate(count, sizeof(tl_paired_view), error),
                            .view_count = count,
                            .directions = tl_allocate(count, sizeof(double), error)};
    if (!pairing->views || !pairing->directions) return TL_ERROR_MEMORY;
    TL_TRY(sort_views(pairing, scan, error));
    bool cone = tl_scan_is_cone(scan);
    thin_out(pairing, cone ? TURN / MOST_CONE_VIEWS : 2 * TL_SAME_ANGLE);

    double range = pairing->views[pairing->view_count - 1].angle;
    double step = range / (double)tl_max(pairing->view_count - 1, 1);
    double half_fan = tl_fan_angle(scan, (double)scan->options.columns / 2);
    double overlap = range + 2 * half_fan - TL_PI;
    bool has_seam = pairing->view_count >= TL_SEAM_VIEWS && overlap > -tl_radians(WIDEST_SEAM_DEGREES);
    if (overlap > TL_SEAM_SIDE * step || !has_seam)
        choose_directions(pairing, half_fan, most_directions(scan, find_roll));
    if (pairing->direction_count == 0 && has_seam && range < TL_PI + TL_SEAM_SIDE * step)
        choose_seam(pairing);
    if (pairing->direction_count == 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the views span %.4g degrees, and too few rays were measured from both sides",
                       tl_degrees(range));
    keep_needed(pairing, false);
    return TL_OK;
}

void tl_pairing_free(tl_pairing *pairing)
{
    free(pairing->views);
    free(pairing->directions);
    *pairing = (tl_pairing){0};
}
