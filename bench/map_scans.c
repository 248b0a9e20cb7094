#include "core/memory.h"
#include "core/numbers.h"
#include "geometry/scan.h"
#include "map.h"

#include <stdlib.h>

typedef struct kind_of_scan {
    const char *name;
    int64_t size[3];
    double voxel[3];
    int64_t views;
    double range_degrees;
    int64_t columns, rows;
    double pixel[2];
    double source_to_axis, source_to_detector; /* 0 for a parallel beam */
    struct {
        double first_degrees, axis_offset, roll_degrees, tilt_degrees, feed, wobble_degrees;
        bool fixed_detector; /* only the source moves, from one end of the range to the other */
    } with;
} kind_of_scan;

/* clang-format off */
static const kind_of_scan KINDS[] = {
    /* name             voxels             of mm               views over  pixels      of mm             distances */
    {"cone-512",        {512, 512, 512},   {1, 1, 1},          720, 360,   768, 768,   {1.5, 1.5},       1024, 1536, .with = {0}},
    {"walnut",          {501, 501, 501},   {0.1, 0.1, 0.1},    1200, 360,  768, 972,   {0.1496, 0.1496}, 66, 199, .with = {0}},
    {"walnut-rolled",   {501, 501, 501},   {0.1, 0.1, 0.1},    1200, 360,  768, 972,   {0.1496, 0.1496}, 66, 199,
     {.roll_degrees = 0.3}},
    {"lab-rolled",      {1000, 1000, 500}, {0.06, 0.06, 0.06}, 1000, 360,  1000, 500,  {0.4, 0.4},       150, 1000,
     {.roll_degrees = 0.2}},
    {"half-fan",        {512, 512, 200},   {0.9, 0.9, 1},      656, 360,   1024, 768,  {0.388, 0.388},   1000, 1500,
     {.axis_offset = -381.5}},
    {"c-arm",           {512, 512, 512},   {0.5, 0.5, 0.5},    496, 200,   1248, 960,  {0.32, 0.32},     785, 1200,
     {.wobble_degrees = 0.2}},
    {"helix",           {512, 512, 192},   {0.7, 0.7, 1},      6912, 2160, 736, 64,    {1.286, 1.095},   595, 1085.6,
     {.feed = 38}},
    {"tomosynthesis",   {2400, 60, 1600},  {0.1, 1, 0.1},      25, 50,     3584, 2816, {0.085, 0.085},   620, 665,
     {.first_degrees = -25, .fixed_detector = true}},
    {"laminography",    {1024, 1024, 128}, {1, 1, 1},          900, 360,   1024, 1024, {1, 1},           0, 0,
     {.tilt_degrees = 30}},
    {"sparse",          {512, 512, 512},   {1, 1, 1},          45, 360,    768, 768,   {1.5, 1.5},       1024, 1536, .with = {0}},
    {"coarse-grid",     {192, 192, 192},   {8./3, 8./3, 8./3}, 720, 360,   768, 768,   {1.5, 1.5},       1024, 1536, .with = {0}},
    {"fine-grid",       {512, 512, 512},   {1, 1, 1},          720, 360,   256, 256,   {4.5, 4.5},       1024, 1536, .with = {0}},
    {"wide-cone",       {384, 384, 384},   {1, 1, 1},          720, 360,   768, 768,   {2, 2},           400, 800, .with = {0}},
    {"tilt-series",     {1024, 300, 1024}, {1, 1, 1},          41, 123,    1024, 1024, {1, 1},           0, 0,
     {.first_degrees = -60, .wobble_degrees = 1}},
    {"parallel-rolled", {1024, 1024, 256}, {1, 1, 1},          900, 180,   1024, 256,  {1, 1},           0, 0,
     {.roll_degrees = 0.1}},
    {"parallel-coarse", {1024, 1024, 128}, {2, 2, 2},          900, 180,   2048, 256,  {1, 1},           0, 0, .with = {0}},
    {"small-cone",      {128, 128, 128},   {1, 1, 1},          120, 360,   160, 160,   {1.5, 1.5},       400, 600, .with = {0}},
};
/* clang-format on */

const char *bench_kind_name(int kind) { return kind < (int)TL_COUNT_OF(KINDS) ? KINDS[kind].name : NULL; }

/* Divides a count, to the nearest but no fewer than two, and gives the factor by which its step grows. */
static double divide(int64_t *count, int64_t by)
{
    const double before = (double)*count;
    *count = tl_max(2, llround(before / (double)by));
    return before / (double)*count;
}

static kind_of_scan shrunk(kind_of_scan kind, int64_t by)
{
    for (int axis = 0; axis < 3; axis++) kind.voxel[axis] *= divide(&kind.size[axis], by);
    const double wider = divide(&kind.columns, by);
    kind.pixel[0] *= wider;
    kind.with.axis_offset /= wider;
    kind.pixel[1] *= divide(&kind.rows, by);
    divide(&kind.views, by);
    return kind;
}

static tl_status make_orbit(const kind_of_scan *kind, tl_scan **scan, tl_error *error)
{
    double *degrees = tl_allocate(kind->views, sizeof *degrees, error);
    if (!degrees) return TL_ERROR_MEMORY;
    const double steps = (double)(kind->with.fixed_detector ? kind->views - 1 : kind->views);
    for (int64_t view = 0; view < kind->views; view++)
        degrees[view] = kind->with.first_degrees + (double)view * kind->range_degrees / steps;
    tl_scan_options options = tl_scan_defaults();
    options.beam = kind->source_to_axis > 0 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    options.views = kind->views;
    options.rows = kind->rows;
    options.columns = kind->columns;
    options.degrees = degrees;
    options.source_to_axis = kind->source_to_axis;
    options.source_to_detector = kind->source_to_detector;
    memcpy(options.pixel, kind->pixel, sizeof options.pixel);
    options.axis_column = (double)(kind->columns - 1) / 2 + kind->with.axis_offset;
    options.roll_degrees = kind->with.roll_degrees;
    options.axis_tilt_degrees = kind->with.tilt_degrees;
    options.feed = kind->with.feed;
    tl_status status = tl_scan_create(&options, scan, error);
    free(degrees);
    return status;
}

/* Turns a view about the origin by a small rotation, which changes smoothly as `along` goes from 0 to 1. */
static void wobble(tl_view *view, double degrees, double along)
{
    const tl_vector turn = {sin(9 * along), sin(15.3 * along + 1), sin(5.4 * along + 2)},
                    axis = tl_unit(turn);
    const double angle = tl_radians(degrees) * tl_length(turn);
    tl_vector *vectors[] = {&view->source, &view->centre, &view->column_step, &view->row_step};
    for (int i = 0; i < 4; i++) {
        const tl_vector sideways = tl_cross(axis, *vectors[i]);
        *vectors[i] =
            tl_moved(tl_moved(*vectors[i], sin(angle), sideways), 1 - cos(angle), tl_cross(axis, sideways));
    }
}

/* Makes a scan of vectors, and spoils the orbit's. */
static tl_status leave_orbit(const kind_of_scan *kind, tl_scan *orbit, tl_scan **scan, tl_error *error)
{
    const tl_view front = tl_view_at(&orbit->options, 0, 0);
    for (int64_t i = 0; i < kind->views; i++) {
        tl_view *view = &orbit->views[i];
        if (kind->with.fixed_detector)
            *view = (tl_view){view->source, front.centre, front.column_step, front.row_step};
        wobble(view, kind->with.wobble_degrees, (double)i / (double)(kind->views - 1));
    }
    return tl_scan_with_views(orbit, orbit->views, kind->views, scan, error);
}

tl_status bench_kind_scan(int kind, int64_t shrink, tl_scan **scan, tl_grid *grid, tl_error *error)
{
    const kind_of_scan sized = shrunk(KINDS[kind], shrink);
    *grid = (tl_grid){0};
    memcpy(grid->size, sized.size, sizeof grid->size);
    memcpy(grid->voxel, sized.voxel, sizeof grid->voxel);
    if (!sized.with.fixed_detector && sized.with.wobble_degrees == 0) return make_orbit(&sized, scan, error);
    tl_scan *orbit = NULL;
    TL_TRY(make_orbit(&sized, &orbit, error));
    tl_status status = leave_orbit(&sized, orbit, scan, error);
    tl_scan_free(orbit);
    return status;
}
