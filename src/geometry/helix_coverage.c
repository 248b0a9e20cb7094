/* Which parts of a volume a helix sees, and from which views. */
#include "geometry/helix.h"

#include "geometry/affine.h"
#include "geometry/grid.h"

enum { RIM_POINTS = 180 };

/* This share of the detector's height, at each edge, has too little weight to count. */
static const double EDGE = 0.01;

/* A point of a circle about the axis, as the views along and against one direction see it. */
typedef struct rim_point {
    double fan;
    double rows[2]; /* the height of one row there, in each view */
} rim_point;

static rim_point on_rim(const tl_helix *helix, double radius, int index)
{
    double radians = 2 * TL_PI * index / RIM_POINTS, ratio = radius * helix->curvature;
    double fan = asin(ratio * sin(radians)), height = helix->pixel[1] * (helix->flat ? cos(fan) : 1);
    return (rim_point){
        fan, {height * (cos(fan) + ratio * cos(radians)), height * (cos(fan) - ratio * cos(radians))}};
}

/* The top of each view must reach the bottom of the next.
 * Opposite views are half a turn apart, give or take twice the fan angle. */
double tl_helix_largest_feed(const tl_helix *helix, double radius, bool whole_turns)
{
    double below = helix->level_row + 0.5, above = (double)helix->rows - below, largest = INFINITY;
    for (int index = 0; index < RIM_POINTS; index++) {
        rim_point at = on_rim(helix, radius, index);
        double feed = whole_turns ? (above + below) * at.rows[0]
                                  : (above * at.rows[0] + below * at.rows[1]) / (0.5 + fabs(at.fan) / TL_PI);
        largest = fmin(largest, feed);
    }
    return (1 - 2 * EDGE) * largest;
}

/* Of the voxels in some of a grid's slices, in the helix's frame. */
typedef struct extent {
    double radius;
    tl_range heights;
} extent;

static extent extent_of(const tl_helix *helix, const tl_grid *grid, tl_span slices)
{
    extent found = {0, {INFINITY, -INFINITY}};
    for (int corner = 0; corner < 8; corner++) {
        const tl_vector at = tl_affine_point(
            &helix->frame,
            (tl_vector){tl_grid_position(grid, 0, (double)(corner & 1 ? grid->size[0] - 1 : 0)),
                        tl_grid_position(grid, 1, (double)(corner & 2 ? grid->size[1] - 1 : 0)),
                        tl_grid_position(grid, 2, (double)(corner & 4 ? slices.end - 1 : slices.first))});
        found = (extent){fmax(found.radius, hypot(at.x, at.y)),
                         {fmin(found.heights.low, at.z), fmax(found.heights.high, at.z)}};
    }
    return found;
}

tl_status tl_helix_check_grid(const tl_helix *helix, const tl_grid *grid, tl_error *error)
{
    double radius = extent_of(helix, grid, (tl_span){0, grid->size[2]}).radius;
    if (!(radius * helix->curvature < 0.999))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the source is inside the volume in some views: check source_to_axis and the volume's "
                       "size and voxel, which are in millimetres");
    if (!(radius < 1e9 * helix->pixel[0] && grid->voxel[2] < 1e9 * helix->pixel[1]))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the volume lands over 10^9 pixels from the detector: check the units");
    radius = fmin(radius, helix->field_radius);
    double feed = fabs(helix->feed), largest = tl_helix_largest_feed(helix, radius, helix->offset),
           height = (double)helix->rows * helix->pixel[1];
    if (feed <= largest) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "the feed of %.4g mm is a pitch of %.3g, which leaves gaps: within %.4g mm of the axis, this "
        "%sdetector allows a feed of at most %.4g mm, a pitch of %.3g; for more, " TL_USE_A_SOLVER,
        feed, feed / height, radius, helix->offset ? "offset " : "", largest, largest / height);
}

/* Each view of the lowest rotation must reach down to the first height, and each of the highest up to the
 * last. */
tl_range tl_helix_heights(const tl_helix *helix)
{
    double one = tl_helix_height(helix, helix->angles - 1),
           other = tl_helix_height(helix, helix->views - helix->angles);
    bool rising = helix->feed * helix->sense > 0;
    double edge = fmax(EDGE * (double)helix->rows, 0.5), below = helix->level_row + 0.5 - edge,
           above = (double)helix->rows - 2 * edge - below;
    tl_range heights = {-INFINITY, INFINITY};
    for (int index = 0; index < RIM_POINTS; index++) {
        rim_point at = on_rim(helix, helix->field_radius, index);
        double lift = helix->feed * at.fan / (2 * TL_PI);
        heights.low = fmax(heights.low, (rising ? one : other) + lift - below * at.rows[0]);
        heights.high = fmin(heights.high, (rising ? other : one) + lift + above * at.rows[0]);
    }
    return heights;
}

tl_span tl_helix_views(const tl_helix *helix, const tl_grid *grid, tl_span slices)
{
    const extent part = extent_of(helix, grid, slices);
    /* The whole grid's radius keeps the slabs' spans in order. */
    double ratio = extent_of(helix, grid, (tl_span){0, grid->size[2]}).radius * helix->curvature,
           row = helix->pixel[1] * (1 + ratio);
    double lift = fabs(helix->feed) * asin(ratio) / (2 * TL_PI), below = helix->level_row + 0.5;
    double low = part.heights.low - lift - fmax((double)helix->rows - below, 0) * row,
           high = part.heights.high + lift + fmax(below, 0) * row;
    double start = tl_helix_height(helix, 0), rise = helix->feed * helix->sense * helix->step / (2 * TL_PI);
    double one = (low - start) / rise, other = (high - start) / rise, views = (double)helix->views;
    return (tl_span){(int64_t)fmin(fmax(ceil(fmin(one, other)), 0), views),
                     (int64_t)fmin(fmax(floor(fmax(one, other)) + 1, 0), views)};
}

int64_t tl_helix_frame_at(const tl_helix *helix, tl_span frames, double turned)
{
    while (frames.end - frames.first > 1) {
        int64_t middle = (frames.first + frames.end) / 2;
        *(helix->turned[middle] <= turned ? &frames.first : &frames.end) = middle;
    }
    return frames.first;
}

tl_span tl_helix_frames(const tl_helix *helix, tl_span views)
{
    tl_span all = {0, helix->scan->options.views};
    double one = helix->lead + helix->sense * tl_helix_fan(helix, 0),
           other = helix->lead + helix->sense * tl_helix_fan(helix, helix->columns - 1);
    int64_t first = tl_helix_frame_at(helix, all,
                                      (double)views.first * helix->step + fmin(one, other) - helix->slack),
            last = tl_helix_frame_at(helix, all,
                                     (double)(views.end - 1) * helix->step + fmax(one, other) + helix->slack);
    return (tl_span){first, tl_clamp(last + 2, first + 1, all.end)};
}
