#include "ops/fbp/redundancy.h"

#include "core/memory.h"

#include <stdlib.h>

static const double TURN = 2 * TL_PI, DEGREE = TL_PI / 180;
static const double RISE = 30 * TL_PI / 180;          /* of the weight, from a gap */
static const double WIDEST_BRIDGE = 30 * TL_PI / 180; /* beyond which one fades, until half as wide again */

/* Where nothing better was measured, a row's continuation past the detector stands in, and last of all the
 * view nearest to a wide gap. */
static const double PAST_THE_EDGE = 1e-5, IN_A_WEDGE = 1e-12;

/* Rises as sin^2, from 0 at 0 to 1 at 1. */
static double smooth_step(double along)
{
    if (along <= 0 || along >= 1) return along > 0;
    double sine = sin(TL_PI / 2 * along);
    return sine * sine;
}

static double bridged_share(double missing, double usual_gap)
{
    const double widest = fmax(WIDEST_BRIDGE, tl_least_wedge(usual_gap));
    return 1 - smooth_step(2 * ((missing + usual_gap) / widest - 1));
}

static tl_gap gap_after(const tl_coverage *coverage, int64_t arc, double period)
{
    const tl_arc *arcs = coverage->arcs;
    const double start = arcs[arc].start + arcs[arc].length,
                 end = arc + 1 < coverage->arc_count ? arcs[arc + 1].start : arcs[0].start + period;
    return (tl_gap){start, end - start, bridged_share(end - start, coverage->usual_gap), 0};
}

static int64_t arc_before(const tl_coverage *coverage, int64_t arc)
{
    return (arc + coverage->arc_count - 1) % coverage->arc_count;
}

static tl_status find_gaps(tl_redundancy *self, tl_error *error)
{
    const tl_coverage *turn = &self->turn;
    self->gaps = tl_allocate(turn->arc_count + 1, sizeof *self->gaps, error);
    if (!self->gaps) return TL_ERROR_MEMORY;
    /* An opposite ray is better than a bridge, the more so the wider the gap. But where a detector's wide
     * side has none, going over from one to the other along the row would streak more than the bridge does.
     */
    const double wing = self->offset * fabs(self->fan.high + self->fan.low) / fmax(self->overlap, DBL_MIN),
                 preference = 64 * self->likeness * (1 - smooth_step(2 * wing));
    for (int64_t arc = 0; arc < turn->arc_count; arc++) {
        tl_gap *gap = &self->gaps[arc];
        *gap = gap_after(turn, arc, TURN);
        const double excess = (gap->length + turn->usual_gap) / tl_least_wedge(turn->usual_gap) - 1;
        gap->weight = 1 / (1 + preference * excess * excess);
    }
    return TL_OK;
}

static tl_range common_fan(const tl_scan *scan)
{
    tl_range fan = {-INFINITY, INFINITY};
    for (int64_t view = 0; view < tl_distinct_views(scan); view++)
        for (int end = 0; end < 2; end++) {
            double row = (double)(end * (scan->options.rows - 1));
            double first = tl_fan_position(scan, view, 0, row);
            double last = tl_fan_position(scan, view, (double)(scan->options.columns - 1), row);
            fan.low = fmax(fan.low, fmin(first, last));
            fan.high = fmin(fan.high, fmax(first, last));
        }
    return fan;
}

/* An axis within a pixel of the middle leaves nothing to gain from the wider side. Where a ray's opposite
 * only resembles it, the gain must be large. */
static void find_offset(tl_redundancy *self)
{
    const tl_range fan = self->fan;
    const double pixel = (fan.high - fan.low) / (double)self->scan->options.columns,
                 wing = fabs(fan.high + fan.low);
    self->wide_side = fan.high + fan.low > 0 ? 1 : -1;
    self->overlap = fmin(-fan.low, fan.high);
    self->rise = fmin(2 * self->overlap, fmax(wing, 0.2 * self->overlap));
    const double least = fmax(pixel, (1 - self->likeness) * self->overlap / 2);
    if (pixel > 0) self->offset = smooth_step(wing / least - 1);
}

static tl_status fold(tl_redundancy *self, tl_error *error)
{
    const int64_t views = self->scan->options.views;
    const double both_sides = smooth_step((self->turn.covered - 190 * DEGREE) / RISE);
    self->folding = self->likeness * (1 - self->offset * both_sides);
    if (self->folding == 0) return TL_OK;
    self->folded = tl_allocate(views, sizeof *self->folded, error);
    if (!self->folded) return TL_ERROR_MEMORY;
    tl_coverage half;
    const tl_status status = tl_measure_coverage(self->scan, TL_PI, &half, error);
    for (int64_t view = 0; view < views && status == TL_OK; view++) {
        const tl_cell *cell = &half.cells[view];
        self->folded[view] = cell->radians;
        for (int after = 0; after < 2; after++) {
            if ((after ? cell->after : cell->before) >= 0) continue;
            const tl_gap gap = gap_after(&half, after ? cell->arc : arc_before(&half, cell->arc), TL_PI);
            self->folded[view] += cell->part * gap.bridged * gap.length / 2;
        }
    }
    tl_coverage_free(&half);
    return status;
}

tl_status tl_redundancy_init(tl_redundancy *self, const tl_scan *scan, tl_error *error)
{
    *self = (tl_redundancy){.scan = scan,
                            .fan = common_fan(scan),
                            .likeness = 1 - smooth_step((tl_least_tilt(scan) / DEGREE - 1) / 2)};
    TL_TRY(tl_measure_coverage(scan, TURN, &self->turn, error));
    find_offset(self);
    TL_TRY(find_gaps(self, error));
    return tl_scan_is_cone(scan) ? TL_OK : fold(self, error);
}

void tl_redundancy_free(tl_redundancy *self)
{
    tl_coverage_free(&self->turn);
    free(self->gaps);
    free(self->folded);
    *self = (tl_redundancy){0};
}

bool tl_shares_differ(const tl_redundancy *self)
{
    return self->folding < 1 && (self->turn.arc_count > 0 || self->offset > 0);
}

static double folded_radians(const tl_redundancy *self, int64_t view)
{
    return self->folded ? self->folding * self->folded[view] : 0;
}

double tl_view_radians(const tl_redundancy *self, int64_t view)
{
    const double radians = self->turn.cells[view].radians;
    return tl_shares_differ(self) ? radians : folded_radians(self, view) + (1 - self->folding) * radians / 2;
}

double tl_wing_bridged(const tl_redundancy *self)
{
    double least = 1;
    for (int64_t i = 0; i < self->turn.arc_count; i++) least = fmin(least, self->gaps[i].bridged);
    return least;
}

/* Dips smoothly towards each gap, as far as the weight of its bridge. Only those above `level` stand. */
static double angular_weight(const tl_redundancy *self, double level, double angle)
{
    double weight = 1, nearest = 0;
    for (const tl_gap *gap = self->gaps; gap < self->gaps + self->turn.arc_count; gap++) {
        const double along = tl_wrapped(angle - gap->start, TURN),
                     distance = fmin(along - gap->length, TURN - along);
        const double least = gap->bridged > level ? gap->weight : 0;
        weight *= least + (1 - least) * smooth_step(distance / RISE);
        if (distance < 0) nearest = fmin(along, -distance);
    }
    return weight > PAST_THE_EDGE ? weight : weight + IN_A_WEDGE * exp(-nearest / (2 * DEGREE));
}

/* Falls smoothly towards an offset detector's near edge. */
static double fan_weight(const tl_redundancy *self, double fan)
{
    const double seen = smooth_step((self->wide_side * fan + self->overlap) / fmax(self->rise, DBL_MIN));
    return 1 - self->offset * (1 - seen);
}

/* A column's rays in every view, and their opposites. */
typedef struct ray_pair {
    double own, opposite; /* the weights of their fan positions */
    double delay;         /* the radians from one to the other */
    double level;         /* for angular_weight */
} ray_pair;

static ray_pair pair_at(const tl_redundancy *self, double fan, double level)
{
    return (ray_pair){fan_weight(self, fan) + PAST_THE_EDGE, fan_weight(self, -fan) + PAST_THE_EDGE,
                      TL_PI - (tl_scan_is_cone(self->scan) ? 2 * fan : 0), level};
}

static double share_of(const tl_redundancy *self, const ray_pair *rays, double angle, double own_weight)
{
    const double own = rays->own * own_weight;
    return own / (own + rays->opposite * angular_weight(self, rays->level, angle + rays->delay));
}

/* A stretch of a gap over which the opposite rays were all measured, or all not. */
typedef struct stretch {
    double end, missing; /* `missing` is its length, or 0 if they were measured */
} stretch;

static stretch stretch_from(const tl_redundancy *self, const tl_gap *own, double start, double delay)
{
    const double rounding = 1e-9, limit = own->start + own->length;
    double measured = TURN;
    for (const tl_gap *gap = self->gaps; gap < self->gaps + self->turn.arc_count; gap++) {
        const double along = tl_wrapped(start + rounding + delay - gap->start, TURN);
        if (along < gap->length) {
            const double end = fmin(start + rounding + gap->length - along, limit);
            return (stretch){end, end - start};
        }
        measured = fmin(measured, TURN - along);
    }
    return (stretch){fmin(start + rounding + measured, limit), 0};
}

/* The radians of a gap's first or second half that the view beside it takes on. */
static double bridge(const tl_redundancy *self, const ray_pair *rays, const tl_gap *gap, bool second)
{
    enum { NODES = 8 };
    const double from = gap->start + second * gap->length / 2, to = from + gap->length / 2,
                 seen = fmin(rays->opposite, 1);
    double sum = 0;
    stretch part = {gap->start, 0};
    while (part.end < fmin(to, gap->start + gap->length)) {
        const double low = fmax(part.end, from);
        part = stretch_from(self, gap, part.end, rays->delay);
        const double step = (fmin(part.end, to) - low) / NODES,
                     bridged = seen * bridged_share(part.missing, self->turn.usual_gap) +
                               (1 - seen) * (gap->bridged > rays->level);
        for (int node = 0; node < NODES && step > 0 && bridged > 0; node++) {
            const double angle = low + (node + 0.5) * step;
            sum += bridged * step * share_of(self, rays, angle, angular_weight(self, rays->level, angle));
        }
    }
    return sum;
}

static void add_shares(const tl_redundancy *self, int64_t view, tl_span columns, double level, double weight,
                       float *shares)
{
    const tl_scan *scan = self->scan;
    const tl_cell *cell = &self->turn.cells[view];
    const double angle = tl_view_angle(scan, view), own = angular_weight(self, level, angle),
                 row = (double)(scan->options.rows - 1) / 2;
    for (int64_t column = columns.first; column < columns.end; column++) {
        const ray_pair rays = pair_at(self, tl_fan_position(scan, view, (double)column, row), level);
        double radians = cell->radians * share_of(self, &rays, angle, own);
        if (cell->before < 0)
            radians +=
                cell->part * bridge(self, &rays, &self->gaps[arc_before(&self->turn, cell->arc)], true);
        if (cell->after < 0) radians += cell->part * bridge(self, &rays, &self->gaps[cell->arc], false);
        shares[column] += (float)(weight * radians / cell->radians);
    }
}

/* A bridge that is fading mixes the shares with it and those without it. A half-hearted weight would be worse
 * than either. */
void tl_view_shares(const tl_redundancy *self, int64_t view, tl_span columns, float *shares)
{
    for (int64_t column = columns.first; column < columns.end; column++)
        shares[column] = (float)(folded_radians(self, view) / self->turn.cells[view].radians);
    double level = 0;
    while (level < 1) {
        double next = 1;
        for (int64_t i = 0; i < self->turn.arc_count; i++)
            if (self->gaps[i].bridged > level) next = fmin(next, self->gaps[i].bridged);
        add_shares(self, view, columns, level, (next - level) * (1 - self->folding), shares);
        level = next;
    }
}

tl_missing tl_missing_at(const tl_redundancy *self, double fan)
{
    const bool paired = self->likeness > 0.5 && (self->offset < 0.5 || fabs(fan) <= self->overlap);
    const double delay = pair_at(self, fan, 0).delay;
    tl_missing found = {0};
    for (const tl_gap *gap = self->gaps; gap < self->gaps + self->turn.arc_count; gap++)
        for (stretch part = {gap->start, 0}; part.end < gap->start + gap->length;) {
            part = paired ? stretch_from(self, gap, part.end, delay)
                          : (stretch){gap->start + gap->length, gap->length};
            found.widest = fmax(found.widest, part.missing);
            /* Paired gaps are met from both sides. */
            found.weight += pow(part.missing, 3) / (1 + paired);
        }
    found.weight = cbrt(found.weight);
    found.bridged = bridged_share(found.widest, self->turn.usual_gap) > 0.5;
    return found;
}
