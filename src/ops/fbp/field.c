#include "ops/fbp/field.h"

#include "backend/masking.h"

#include <stdio.h>

/* Bridges that weigh more than this streak a ball of water by over 1%. */
static const double VISIBLE_BRIDGES = 7 * TL_PI / 180;
/* Of the field's size. An axis a little off the middle takes this much from the usual grid. */
static const double UNREMARKED = 0.1;

static tl_range common_heights(const tl_scan *scan)
{
    tl_range common = {-INFINITY, INFINITY};
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        const double one = tl_height_at_axis(scan, view, -0.5),
                     other = tl_height_at_axis(scan, view, (double)scan->options.rows - 0.5);
        common = (tl_range){fmax(common.low, fmin(one, other)), fmin(common.high, fmax(one, other))};
    }
    return common;
}

/* Goes outwards from the axis, for as long as the gaps are bridged. Returns the fan position that it reaches.
 */
static double follow_gaps(tl_field *field, const tl_redundancy *redundancy, double reach)
{
    enum { STEPS = 64 };
    double weight = 0, widest = 0;
    int step = 0;
    for (; step <= STEPS && redundancy->turn.arc_count > 0; step++) {
        const tl_missing missing = tl_missing_at(redundancy, reach * step / STEPS);
        if (!missing.bridged) break;
        weight = fmax(weight, missing.weight);
        widest = fmax(widest, missing.widest);
    }
    if (weight > VISIBLE_BRIDGES) field->bridged_degrees = tl_degrees(widest + redundancy->turn.usual_gap);
    field->empty = field->misses_axis || (step == 0 && redundancy->turn.arc_count > 0);
    return step == 0 ? reach : reach * (step - 1) / STEPS;
}

static tl_weighting name_weighting(const tl_field *field, const tl_weights *weights, bool lacks_angles)
{
    const tl_redundancy *redundancy = &weights->redundancy;
    const bool whole_turn = tl_wing_bridged(redundancy) > 0.5;
    if (field->empty || field->bridged_degrees > 0 || lacks_angles) return TL_WEIGHTING_LIMITED_ANGLE;
    if (whole_turn) return redundancy->offset > 0.5 ? TL_WEIGHTING_OFFSET_DETECTOR : TL_WEIGHTING_FULL_TURN;
    return tl_scan_is_cone(weights->scan) ? TL_WEIGHTING_SHORT_SCAN : TL_WEIGHTING_HALF_TURN;
}

tl_field tl_field_of_circle(const tl_circle *circle, const tl_weights *weights)
{
    const tl_redundancy *redundancy = &weights->redundancy;
    const tl_scan *scan = weights->scan;
    const tl_range fan = redundancy->fan;
    tl_field field = {.covered_degrees = tl_degrees(redundancy->turn.covered),
                      .misses_axis = fan.low > 0 || fan.high < 0,
                      .frame = circle->orbit.frame,
                      .heights = common_heights(circle->scan->options.curved ? circle->orbit.scan : scan)};
    const bool wide = field.misses_axis || (redundancy->offset > 0.5 && tl_wing_bridged(redundancy) > 0.5);
    const double reach = wide ? fmax(-fan.low, fan.high) : redundancy->overlap,
                 reached = follow_gaps(&field, redundancy, reach),
                 source = hypot(scan->views[0].source.x, scan->views[0].source.y),
                 half_pixel = tl_length(scan->views[0].column_step) / weights->magnification / 2;
    field.cut_short = (1 + UNREMARKED) * reached < fmax(-fan.low, fan.high);
    field.weighting = name_weighting(&field, weights, reached < reach);
    field.radius = half_pixel + (tl_scan_is_cone(scan) ? source * sin(reached) : reached);
    field.usual_radius = tl_scan_is_cone(scan) && !circle->scan->options.curved
                             ? half_pixel + source * tan(fmin(reached, TL_PI / 3))
                             : field.radius;
    return field;
}

tl_field tl_field_of_helix(const tl_helix *helix)
{
    const double radius = helix->field_radius + helix->pixel[0] / 2;
    return (tl_field){.weighting = TL_WEIGHTING_HELICAL,
                      .covered_degrees =
                          tl_degrees(helix->turned[helix->scan->options.views - 1] + helix->step),
                      .frame = helix->frame,
                      .radius = radius,
                      .heights = tl_helix_heights(helix),
                      .usual_radius = radius};
}

static tl_affine placement_in(const tl_field *field, const tl_grid *grid)
{
    const tl_affine placement = tl_placement_of_grid(grid);
    return tl_affine_after(&field->frame, &placement);
}

/* Judges by the middles of the grid's faces. Leaves `part` empty if they are all within the field. */
static void name_missing_part(const tl_field *field, const tl_grid *grid, char *part, size_t capacity)
{
    const tl_affine placement = placement_in(field, grid);
    const tl_range heights = field->heights;
    const double slack = UNREMARKED * fmax(heights.high - heights.low, 0) / 2;
    bool wider = false, taller = false;
    for (int face = 0; face < 6; face++) {
        double at[3];
        for (int i = 0; i < 3; i++) at[i] = (double)(grid->size[i] - 1) * (i == face / 2 ? face % 2 : 0.5);
        const tl_vector point = tl_affine_point(&placement, (tl_vector){at[0], at[1], at[2]});
        wider |= hypot(point.x, point.y) > (1 + UNREMARKED) * field->usual_radius;
        taller |= point.z < heights.low - slack || point.z > heights.high + slack;
    }
    char across[64] = "", along[96] = "";
    if (wider) snprintf(across, sizeof across, "over %.4g mm from the axis", field->radius);
    if (taller && heights.low < heights.high)
        snprintf(along, sizeof along, "below %.4g or above %.4g mm along the axis", heights.low,
                 heights.high);
    else if (taller)
        snprintf(along, sizeof along, "at every height");
    snprintf(part, capacity, "%s%s%s", across, wider && taller ? ", and those " : "", along);
}

void tl_warn_of_missing_rays(tl_context *context, const tl_field *field, const tl_grid *grid, bool masked)
{
    char part[192] = "", streaks[128] = "";
    if (!masked || field->cut_short) name_missing_part(field, grid, part, sizeof part);
    if (field->bridged_degrees > 0)
        snprintf(streaks, sizeof streaks,
                 "gaps of up to %.3g degrees between the rays are bridged: expect streaks",
                 field->bridged_degrees);
    if (field->misses_axis)
        tl_context_warn(
            context, "the axis lies beside the detector, so the whole grid lacks rays: expect wrong values");
    else if (field->empty)
        tl_context_warn(
            context,
            "the views cover only %.4g degrees, so the whole grid lacks rays: expect streaks, or use an "
            "iterative method, such as tv",
            field->covered_degrees);
    else if (*part)
        tl_context_warn(context, "the voxels %s lack rays, and %s%s%s", part,
                        masked ? "are blanked: an object that reaches them also shades the rest"
                               : "the mask option of reconstruct blanks them",
                        *streaks ? "; " : "", streaks);
    else if (*streaks)
        tl_context_warn(context, "%s", streaks);
}

tl_status tl_mask_volume(tl_context *context, const tl_field *field, const tl_grid *grid, float *volume,
                         tl_error *error)
{
    /* The same voxels must fall on the border's either side in every slab. */
    const double tie = 1e-6 * grid->voxel[2];
    tl_masking job = {.size = {grid->size[0], grid->size[1], grid->size[2]},
                      .placement = placement_in(field, grid),
                      .radius = field->radius + tie,
                      .heights = {field->heights.low - tie, field->heights.high + tie}};
    job.volume = volume;
    return context->backend->mask(context, &job, error);
}
