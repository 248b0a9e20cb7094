#include "geometry/scan.h"

#include "core/array.h"
#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

enum { VIEW_NUMBERS = 12 };
_Static_assert(sizeof(tl_view) == VIEW_NUMBERS * sizeof(double), "a view has the public layout");

/* Of an arc's radius. A focal spot flies by a millimetre or so, and much more is a mistake in the vectors. */
static const double FARTHEST_FLIGHT = 0.02;
/* In radians: a few roundings of a float. It moves no pixel of a detector 4096 wide by over 0.002. */
static const double FLOAT_ROUNDING = 1e-6;

static tl_status check_numbers(const tl_scan_options *options, tl_error *error)
{
    bool cone = options->beam == TL_BEAM_CONE;
    const struct {
        const char *name;
        double value;
        bool positive;
    } numbers[] = {
        {"source_to_axis", options->source_to_axis, cone},
        {"source_to_detector", options->source_to_detector, cone},
        {"the pixel width", options->pixel[0], true},
        {"the pixel height", options->pixel[1], true},
        {"axis_column", options->axis_column, false},
        {"central_row", options->central_row, false},
        {"roll", options->roll_degrees, false},
        {"slant", options->slant_degrees, false},
        {"feed", options->feed, false},
        {"axis_tilt", options->axis_tilt_degrees, false},
    };
    for (size_t i = 0; i < TL_COUNT_OF(numbers); i++)
        if (!isfinite(numbers[i].value) || (numbers[i].positive && numbers[i].value <= 0))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s is %g, but must be a %s number", numbers[i].name,
                           numbers[i].value, numbers[i].positive ? "positive" : "finite");
    for (int64_t view = 0; view < options->views; view++)
        if (!isfinite(options->degrees[view]))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the angle of view %" PRId64 " is %g, but must be a finite number", view,
                           options->degrees[view]);
    for (int64_t i = 0; options->shifts && i < options->views * TL_SHIFT_NUMBERS; i++)
        if (!isfinite(options->shifts[i]))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the shift of view %" PRId64 " holds %g, but must be in finite numbers",
                           i / TL_SHIFT_NUMBERS, options->shifts[i]);
    if (fabs(options->slant_degrees) >= 90)
        return TL_FAIL(error, TL_ERROR_INPUT, "slant is %g, but must be between -90 and 90",
                       options->slant_degrees);
    if (options->slant_degrees != 0 && options->curved)
        return TL_FAIL(error, TL_ERROR_INPUT, "a curved detector lies around the source, so it has no slant");
    return TL_OK;
}

/* Angles wrap if they stay within one turn, and run one way but for a few jumps by a whole turn. Views that
 * are merely out of order do not, and their angles give their heights as they stand. */
static bool angles_wrap(const double *degrees, int64_t count)
{
    double net = 0, travelled = 0;
    int64_t jumps = 0;
    for (int64_t view = 1; view < count; view++) {
        double step = degrees[view] - degrees[view - 1];
        jumps += fabs(step) > 180;
        net += remainder(step, 360);
        travelled += fabs(remainder(step, 360));
    }
    tl_range range = tl_range_of(degrees, count);
    return range.high - range.low < 360.5 && 2 * jumps < count - 1 && fabs(net) > 0.9 * travelled;
}

static void unwrap(double *degrees, int64_t count)
{
    for (int64_t view = 1; view < count; view++) {
        double step = degrees[view] - degrees[view - 1];
        if (fabs(step) > 180) degrees[view] -= 360 * round(step / 360);
    }
}

static tl_arc_shape arc_of(const tl_view *view)
{
    tl_vector normal = tl_unit(tl_cross(view->column_step, view->row_step));
    double radius = tl_dot(normal, tl_moved(view->source, -1, view->centre)),
           width = tl_length(view->column_step);
    return (tl_arc_shape){width / fabs(radius), tl_scaled(normal, copysign(width, radius))};
}

/* Moves the detector's centre along its columns, and on an arc turns its tangent too. */
static void slide_centre(tl_view *view, tl_arc_shape arc, double columns)
{
    if (arc.bend == 0) {
        view->centre = tl_moved(view->centre, columns, view->column_step);
        return;
    }
    double sine = sin(arc.bend * columns), cosine = cos(arc.bend * columns);
    view->centre = tl_moved(tl_moved(view->centre, sine / arc.bend, view->column_step),
                            (1 - cosine) / arc.bend, arc.inward);
    view->column_step = tl_moved(tl_scaled(view->column_step, cosine), sine, arc.inward);
}

tl_view tl_view_at(const tl_scan_options *options, double degrees, double height)
{
    double angle = tl_radians(fmod(degrees, 360));
    double tilt = tl_radians(options->axis_tilt_degrees), roll = tl_radians(options->roll_degrees);
    tl_vector across = {cos(angle), sin(angle), 0};
    tl_vector ray = {-sin(angle) * cos(tilt), cos(angle) * cos(tilt), sin(tilt)};
    tl_vector up = {sin(angle) * sin(tilt), -cos(angle) * sin(tilt), cos(tilt)};
    const double slant = tl_radians(options->slant_degrees);
    if (slant != 0) across = tl_moved(tl_scaled(across, cos(slant)), sin(slant), ray);
    tl_view view = {
        .source = ray,
        .centre = {0, 0, height},
        .column_step = tl_scaled(tl_moved(tl_scaled(across, cos(roll)), sin(roll), up), options->pixel[0]),
        .row_step = tl_scaled(tl_moved(tl_scaled(up, cos(roll)), -sin(roll), across), options->pixel[1]),
    };
    if (options->beam == TL_BEAM_CONE) {
        view.source = tl_moved(view.centre, -options->source_to_axis, ray);
        view.centre = tl_moved(view.centre, options->source_to_detector - options->source_to_axis, ray);
    }
    bool curved = options->curved && options->beam == TL_BEAM_CONE;
    slide_centre(&view, curved ? arc_of(&view) : (tl_arc_shape){0},
                 (double)(options->columns - 1) / 2 - options->axis_column);
    view.centre =
        tl_moved(view.centre, (double)(options->rows - 1) / 2 - options->central_row, view.row_step);
    return view;
}

static tl_scan_options moved_by(const tl_scan_options *options, const double shift[TL_SHIFT_NUMBERS])
{
    tl_scan_options moved = *options;
    moved.axis_column += shift[TL_SHIFT_COLUMN];
    moved.central_row += shift[TL_SHIFT_ROW];
    moved.roll_degrees += shift[TL_SHIFT_TURN];
    moved.shifts = NULL;
    return moved;
}

tl_scan_options tl_shifted_options(const tl_scan_options *options, int64_t view)
{
    return options->shifts ? moved_by(options, options->shifts + view * TL_SHIFT_NUMBERS) : *options;
}

tl_status tl_steady_scan(const tl_scan *scan, tl_scan **steady, tl_error *error)
{
    const tl_scan_options *options = &scan->options;
    double mean[TL_SHIFT_NUMBERS] = {0};
    for (int64_t i = 0; i < options->views * TL_SHIFT_NUMBERS; i++)
        mean[i % TL_SHIFT_NUMBERS] += options->shifts[i] / (double)options->views;
    tl_scan_options moved = moved_by(options, mean);
    moved.vectors = NULL;
    return tl_scan_create(&moved, steady, error);
}

static tl_status keep_shifts(tl_scan *scan, tl_error *error)
{
    const int64_t count = scan->options.views * TL_SHIFT_NUMBERS;
    scan->shifts = tl_allocate(count, sizeof *scan->shifts, error);
    if (!scan->shifts) return TL_ERROR_MEMORY;
    scan->options.shifts = memcpy(scan->shifts, scan->options.shifts, (size_t)count * sizeof *scan->shifts);
    return TL_OK;
}

static tl_status lower_angles(tl_scan *scan, tl_error *error)
{
    tl_scan_options *options = &scan->options;
    if (options->axis_column == TL_UNSET) options->axis_column = (double)(options->columns - 1) / 2;
    if (options->central_row == TL_UNSET) options->central_row = (double)(options->rows - 1) / 2;
    TL_TRY(check_numbers(options, error));
    scan->degrees = tl_allocate(options->views, sizeof *scan->degrees, error);
    if (!scan->degrees) return TL_ERROR_MEMORY;
    options->degrees =
        memcpy(scan->degrees, options->degrees, (size_t)options->views * sizeof *scan->degrees);
    if (options->shifts) TL_TRY(keep_shifts(scan, error));
    if (options->feed != 0 && angles_wrap(scan->degrees, options->views))
        unwrap(scan->degrees, options->views);
    tl_range range = tl_range_of(scan->degrees, options->views);
    double middle = (range.low + range.high) / 2;
    for (int64_t view = 0; view < options->views; view++) {
        const tl_scan_options own = tl_shifted_options(options, view);
        scan->views[view] =
            tl_view_at(&own, scan->degrees[view], options->feed * (scan->degrees[view] - middle) / 360);
    }
    return TL_OK;
}

static tl_status keep_matrices(tl_scan *scan, const double *matrices, tl_error *error)
{
    scan->matrices = tl_allocate(scan->options.views, sizeof(tl_affine), error);
    if (!scan->matrices) return TL_ERROR_MEMORY;
    scan->options.matrices =
        memcpy(scan->matrices, matrices, (size_t)scan->options.views * sizeof(tl_affine));
    return tl_lower_matrices(scan, error);
}

static const char *fault_of_view(const tl_scan *scan, int64_t index)
{
    for (int i = 0; i < VIEW_NUMBERS; i++)
        if (!isfinite(scan->options.vectors[index * VIEW_NUMBERS + i])) return "a vector is not finite";
    const tl_view *view = &scan->views[index];
    tl_vector normal = tl_cross(tl_unit(view->column_step), tl_unit(view->row_step));
    if (!(tl_length(normal) > 1e-9)) return "the column and row steps do not span a plane";
    tl_vector ray = tl_scan_is_cone(scan) ? tl_moved(view->centre, -1, view->source) : view->source;
    if (!(fabs(tl_dot(normal, tl_unit(ray))) > 1e-9)) return "the rays do not cross the detector's plane";
    if (!scan->options.curved) return NULL;
    if (!tl_scan_is_cone(scan)) return "the detector is curved, which needs a cone beam";
    tl_vector along = tl_unit(view->column_step);
    if (fabs(tl_dot(along, tl_unit(view->row_step))) > 1e-5)
        return "the curved detector's column step is not square to its row step";
    if (fabs(tl_dot(along, ray)) > FARTHEST_FLIGHT * fabs(tl_dot(normal, ray)))
        return "the source is over 2% of the radius from the curved detector's axis: the column step must be "
               "the arc's tangent at its centre";
    return arc_of(view).bend * (double)scan->options.columns < TL_PI
               ? NULL
               : "the curved detector spans 180 degrees or more";
}

static tl_status fill(tl_scan *scan, tl_error *error)
{
    tl_scan_options *options = &scan->options;
    scan->views = tl_allocate(options->views, sizeof *scan->views, error);
    if (!scan->views) return TL_ERROR_MEMORY;
    const double *matrices = options->matrices;
    options->matrices = NULL;
    if (!options->degrees) options->shifts = NULL;
    if (options->vectors)
        memcpy(scan->views, options->vectors, (size_t)options->views * sizeof *scan->views);
    else if (matrices)
        TL_TRY(keep_matrices(scan, matrices, error));
    else
        TL_TRY(lower_angles(scan, error));
    options->vectors = (const double *)scan->views;
    for (int64_t view = 0; view < options->views; view++) {
        const char *fault = fault_of_view(scan, view);
        if (fault) return TL_FAIL(error, TL_ERROR_INPUT, "in view %" PRId64 ", %s", view, fault);
    }
    return TL_OK;
}

tl_status tl_scan_create(const tl_scan_options *options, tl_scan **scan, tl_error *error)
{
    *scan = NULL;
    tl_scan_options given = tl_scan_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.beam != TL_BEAM_PARALLEL && given.beam != TL_BEAM_CONE)
        return TL_FAIL(error, TL_ERROR_INPUT, "the beam is neither parallel nor a cone");
    if (!given.degrees == !(given.vectors || given.matrices))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a scan needs either angles or vectors or matrices, and only one of them");
    TL_TRY(tl_check_shape((int64_t[]){given.views, given.rows, given.columns},
                          "the scan (views, rows, columns)", error));
    tl_scan *made = tl_allocate(1, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    made->options = given;
    tl_status status = fill(made, error);
    if (status == TL_OK)
        *scan = made;
    else
        tl_scan_free(made);
    return status;
}

void tl_scan_free(tl_scan *scan)
{
    if (!scan) return;
    free(scan->views);
    free(scan->degrees);
    free(scan->matrices);
    free(scan->shifts);
    free(scan);
}

void tl_scan_describe(const tl_scan *scan, tl_scan_options *options)
{
    tl_export_sized(options, &scan->options);
}

/* What is left of a step without its part along a unit vector, if that part is only rounding. */
static tl_vector squared_to(tl_vector unit, tl_vector step)
{
    const double along = tl_dot(step, unit);
    return fabs(along) < FLOAT_ROUNDING * tl_length(step) ? tl_moved(step, -along, unit) : step;
}

tl_view tl_level_view(const tl_scan *scan, int64_t index)
{
    const tl_vector z = {0, 0, 1};
    tl_view view = scan->views[index];
    if (!tl_scan_is_cone(scan)) view.source = squared_to(z, view.source);
    const tl_vector normal = tl_unit(tl_cross(view.column_step, view.row_step)),
                    level_normal = tl_unit((tl_vector){normal.x, normal.y, 0});
    tl_vector *steps[] = {&view.column_step, &view.row_step};
    for (int i = 0; i < 2; i++) {
        if (normal.z != 0 && fabs(normal.z) < FLOAT_ROUNDING) *steps[i] = squared_to(level_normal, *steps[i]);
        *steps[i] = squared_to(z, *steps[i]);
        if (hypot(steps[i]->x, steps[i]->y) < FLOAT_ROUNDING * fabs(steps[i]->z))
            steps[i]->x = steps[i]->y = 0;
    }
    return view;
}

tl_arc_shape tl_detector_arc(const tl_scan *scan, int64_t view)
{
    return scan->options.curved ? arc_of(&scan->views[view]) : (tl_arc_shape){0};
}

static tl_ray ray_through(const tl_scan *scan, tl_view view, tl_arc_shape arc, double column, double row)
{
    slide_centre(&view, arc, column - (double)(scan->options.columns - 1) / 2);
    tl_vector pixel = tl_moved(view.centre, row - (double)(scan->options.rows - 1) / 2, view.row_step);
    if (tl_scan_is_cone(scan)) return (tl_ray){view.source, tl_moved(pixel, -1, view.source)};
    return (tl_ray){pixel, view.source};
}

tl_ray tl_scan_ray(const tl_scan *scan, int64_t view, double column, double row)
{
    return ray_through(scan, scan->views[view], tl_detector_arc(scan, view), column, row);
}

tl_ray tl_tangent_ray(const tl_scan *scan, int64_t view, double column, double row)
{
    return ray_through(scan, scan->views[view], (tl_arc_shape){0}, column, row);
}

tl_status tl_scan_transpose(const tl_scan *scan, tl_scan **transposed, tl_error *error)
{
    tl_scan shape = *scan;
    shape.options.rows = scan->options.columns;
    shape.options.columns = scan->options.rows;
    shape.options.curved = shape.options.clip_rays = false;
    TL_TRY(tl_scan_with_views(&shape, scan->views, scan->options.views, transposed, error));
    (*transposed)->options.feed = scan->options.feed;
    for (int64_t view = 0; view < scan->options.views; view++) {
        (*transposed)->views[view].column_step = scan->views[view].row_step;
        (*transposed)->views[view].row_step = scan->views[view].column_step;
    }
    return TL_OK;
}

tl_status tl_scan_copy(const tl_scan *scan, tl_scan **copy, tl_error *error)
{
    tl_scan_options options = scan->options;
    if (options.degrees) options.vectors = NULL;
    return tl_scan_create(&options, copy, error);
}

tl_status tl_reversed_scan(const tl_scan *scan, double degrees, tl_scan **reversed, tl_error *error)
{
    tl_scan_options options = scan->options;
    double *angles = tl_allocate(options.views, sizeof *angles, error);
    if (!angles) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options.views; view++)
        angles[view] = degrees - (scan->degrees[view] - degrees);
    options.degrees = angles;
    options.vectors = NULL;
    const tl_status status = tl_scan_create(&options, reversed, error);
    free(angles);
    return status;
}

tl_status tl_scan_with_views(const tl_scan *scan, const tl_view *views, int64_t count, tl_scan **made,
                             tl_error *error)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = scan->options.beam;
    options.views = count;
    options.rows = scan->options.rows;
    options.columns = scan->options.columns;
    options.vectors = (const double *)views;
    options.curved = scan->options.curved;
    options.clip_rays = scan->options.clip_rays;
    return tl_scan_create(&options, made, error);
}
