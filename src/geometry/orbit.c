#include "geometry/orbit.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "core/order.h"

#include <stdlib.h>

double tl_view_angle(const tl_scan *scan, int64_t view)
{
    tl_vector tangent = tl_view_tangent(scan, view);
    return atan2(tangent.y, tangent.x);
}

tl_vector tl_view_tangent(const tl_scan *scan, int64_t view)
{
    tl_vector inward = tl_scaled(scan->views[view].source, tl_scan_is_cone(scan) ? -1 : 1);
    double length = sqrt(inward.x * inward.x + inward.y * inward.y);
    return length > 0 ? (tl_vector){inward.y / length, -inward.x / length, 0} : (tl_vector){1, 0, 0};
}

double tl_magnification(const tl_scan *scan, int64_t view)
{
    if (!tl_scan_is_cone(scan)) return 1;
    const tl_view *at = &scan->views[view];
    tl_vector normal = tl_unit(tl_cross(at->column_step, at->row_step));
    double to_plane = fabs(tl_dot(normal, tl_moved(at->centre, -1, at->source)));
    double to_axis = hypot(at->source.x, at->source.y);
    return to_axis > 0 ? to_plane / to_axis : 1;
}

double tl_mean_magnification(const tl_scan *scan)
{
    double shrink = 0;
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) shrink += 1 / tl_magnification(scan, view);
    return (double)tl_distinct_views(scan) / shrink;
}

static tl_vector inward_of(tl_vector tangent) { return (tl_vector){-tangent.y, tangent.x, 0}; }

double tl_height_at_axis(const tl_scan *scan, int64_t view, double row)
{
    const double column = fmin(fmax(tl_fan_column(scan, view, 0), 0), (double)(scan->options.columns - 1));
    const tl_ray ray = tl_scan_ray(scan, view, column, row);
    const tl_vector inward = inward_of(tl_view_tangent(scan, view));
    double along = -tl_dot(ray.origin, inward) / tl_dot(ray.direction, inward);
    if (tl_scan_is_cone(scan) && !(along > 0)) return copysign(INFINITY, ray.direction.z);
    return ray.origin.z + along * ray.direction.z;
}

double tl_fan_position(const tl_scan *scan, int64_t view, double column, double row)
{
    tl_vector tangent = tl_view_tangent(scan, view);
    tl_ray ray = tl_scan_ray(scan, view, column, row);
    if (!tl_scan_is_cone(scan)) return tl_dot(ray.origin, tangent);
    return atan2(tl_dot(ray.direction, tangent), tl_dot(ray.direction, inward_of(tangent)));
}

double tl_fan_column(const tl_scan *scan, int64_t view, double position)
{
    tl_vector tangent = tl_view_tangent(scan, view), step = scan->views[view].column_step;
    tl_ray first = tl_tangent_ray(scan, view, 0, (double)(scan->options.rows - 1) / 2);
    if (!tl_scan_is_cone(scan)) return (position - tl_dot(first.origin, tangent)) / tl_dot(step, tangent);
    tl_vector normal = tl_moved(tl_scaled(tangent, cos(position)), -sin(position), inward_of(tangent));
    double column = -tl_dot(first.direction, normal) / tl_dot(step, normal);
    double bend = tl_detector_arc(scan, view).bend, middle = (double)(scan->options.columns - 1) / 2;
    return bend == 0 ? column : middle + atan((column - middle) * bend) / bend;
}

double tl_least_tilt(const tl_scan *scan)
{
    const double column = (double)(scan->options.columns - 1) / 2,
                 share = 1 / (double)tl_distinct_views(scan);
    double lowest = 0, highest = 0;
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        const double one = tl_unit(tl_scan_ray(scan, view, column, 0).direction).z,
                     other =
                         tl_unit(tl_scan_ray(scan, view, column, (double)(scan->options.rows - 1)).direction)
                             .z;
        lowest += share * fmin(one, other);
        highest += share * fmax(one, other);
    }
    return asin(fmin(fmax(fmax(lowest, -highest), 0), 1));
}

bool tl_is_laminography(const tl_scan *scan) { return tl_least_tilt(scan) > tl_radians(2); }

typedef struct sorted_view {
    double angle; /* first, so that by_value sorts these too */
    int64_t view;
} sorted_view;

/* Sorts the views around the circle from the end of the widest gap, so that no group straddles the seam. */
static void sort_views(const tl_scan *scan, double period, sorted_view *sorted)
{
    int64_t count = scan->options.views;
    for (int64_t view = 0; view < count; view++)
        sorted[view] = (sorted_view){tl_wrapped(tl_view_angle(scan, view), period), view};
    qsort(sorted, (size_t)count, sizeof *sorted, tl_compare_doubles);
    int64_t first = 0;
    double widest = sorted[0].angle + period - sorted[count - 1].angle;
    for (int64_t i = 1; i < count; i++)
        if (sorted[i].angle - sorted[i - 1].angle > widest) {
            widest = sorted[i].angle - sorted[i - 1].angle;
            first = i;
        }
    for (int64_t i = 0; i < first; i++) sorted[i].angle += period;
    qsort(sorted, (size_t)count, sizeof *sorted, tl_compare_doubles);
}

/* The gap that 95% of the others do not pass: a high rank looks past repeated turns and random spacing,
 * and still leaves out a few missing wedges. With one angle only, it is the period. */
static double find_high_gap(const sorted_view *sorted, int64_t count, double period, double *gaps)
{
    int64_t distinct = 0;
    for (int64_t i = 1; i < count; i++)
        if (sorted[i].angle - sorted[i - 1].angle > 1e-6)
            gaps[distinct++] = sorted[i].angle - sorted[i - 1].angle;
    if (distinct == 0) return period;
    qsort(gaps, (size_t)distinct, sizeof *gaps, tl_compare_doubles);
    return gaps[(distinct - 1) * 19 / 20];
}

/* Views at nearly one angle share a cell equally, which keeps the noise lowest. */
static int64_t end_of_cell(const sorted_view *sorted, int64_t count, int64_t first, double high_gap)
{
    int64_t end = first;
    while (end < count && sorted[end].angle - sorted[first].angle <= 0.05 * high_gap) end++;
    return end;
}

static void share_circle(const sorted_view *sorted, int64_t count, double period, double high_gap,
                         tl_coverage *coverage)
{
    /* Where views come in short bursts, the gaps between those are among the high ones, but far above the
     * mean. */
    double cells = 0;
    for (int64_t first = 0; first < count; first = end_of_cell(sorted, count, first, high_gap)) cells++;
    const double usual = coverage->usual_gap = fmin(high_gap, period / cells);
    double previous = sorted[count - 1].angle - period;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        end = end_of_cell(sorted, count, first, high_gap);
        double low = sorted[first].angle, high = sorted[end - 1].angle;
        double before = low - previous,
               after = (end < count ? sorted[end].angle : sorted[0].angle + period) - high;
        tl_cell cell = {.part = 1 / (double)(end - first),
                        .before = sorted[(first + count - 1) % count].view,
                        .after = sorted[end % count].view};
        if (tl_is_wedge(before, usual)) {
            before = usual;
            cell.before = -1;
            coverage->arcs[coverage->arc_count++] = (tl_arc){low - before / 2, 0};
        }
        if (tl_is_wedge(after, usual)) {
            after = usual;
            cell.after = -1;
        }
        double radians = before / 2 + (high - low) + after / 2;
        cell.radians = radians * cell.part;
        cell.arc = coverage->arc_count - 1;
        for (int64_t i = first; i < end; i++) coverage->cells[sorted[i].view] = cell;
        if (coverage->arc_count) coverage->arcs[cell.arc].length += radians;
        coverage->covered += radians;
        previous = high;
    }
}

tl_status tl_measure_coverage(const tl_scan *scan, double period, tl_coverage *coverage, tl_error *error)
{
    int64_t count = scan->options.views;
    *coverage = (tl_coverage){.cells = tl_allocate(count, sizeof(tl_cell), error),
                              .arcs = tl_allocate(count, sizeof(tl_arc), error)};
    sorted_view *sorted = tl_allocate(count, sizeof *sorted, error);
    double *gaps = tl_allocate(count, sizeof *gaps, error);
    bool allocated = coverage->cells && coverage->arcs && sorted && gaps;
    if (allocated) {
        sort_views(scan, period, sorted);
        share_circle(sorted, count, period, find_high_gap(sorted, count, period, gaps), coverage);
    }
    free(gaps);
    free(sorted);
    return allocated ? TL_OK : TL_ERROR_MEMORY;
}

void tl_coverage_free(tl_coverage *coverage)
{
    free(coverage->cells);
    free(coverage->arcs);
    *coverage = (tl_coverage){0};
}

tl_status tl_turns_fully(const tl_scan *scan, bool *full_turn, tl_error *error)
{
    tl_coverage coverage;
    tl_status status = tl_measure_coverage(scan, 2 * TL_PI, &coverage, error);
    *full_turn = tl_nearly_full_turn(&coverage);
    tl_coverage_free(&coverage);
    return status;
}

double tl_depth_in_coverage(const tl_coverage *coverage, double angle)
{
    for (int64_t i = 0; i < coverage->arc_count; i++) {
        double along = tl_wrapped(angle - coverage->arcs[i].start, 2 * TL_PI);
        if (along < coverage->arcs[i].length) return fmin(along, coverage->arcs[i].length - along);
    }
    return 0;
}
