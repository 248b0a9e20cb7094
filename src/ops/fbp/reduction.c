#include "ops/fbp/reduction.h"

#include "geometry/grid.h"
#include "geometry/orbit.h"
#include "geometry/orbit_frame.h"

/* Below this, averaging would change less than its own interpolation does. */
static const double LEAST_FACTOR = 1.05;
/* The weights need this many columns on each side of the axis, and a helix this many rows. */
static const double FEWEST_PIXELS = 4;

/* The scan's axis, in the grid's frame. */
typedef struct axis_line {
    const tl_scan *scan;
    const tl_scan *standing; /* a circle in its own frame; NULL for a helix */
    tl_affine frame, back;
} axis_line;

/* Where the middle of the detector sees it. */
static tl_vector point_on_axis(const axis_line *axis, int64_t view)
{
    const tl_view at = tl_moved_view(&axis->frame, axis->scan, view);
    const double height =
        axis->standing ? tl_height_at_axis(axis->standing, view, (double)(axis->scan->options.rows - 1) / 2)
                       : (tl_scan_is_cone(axis->scan) ? at.source : at.centre).z;
    return tl_affine_point(&axis->back, (tl_vector){0, 0, height});
}

static tl_vector along_grid(int axis) { return (tl_vector){axis == 0, axis == 1, axis == 2}; }

/* The width of a box that has the variance of a voxel's footprint there, in the view where that is least. */
static void measure_footprint(const axis_line *axis, const tl_grid *grid, double pixels[2])
{
    enum { MOST_VIEWS = 360 };
    const int64_t views = axis->scan->options.views;
    pixels[0] = pixels[1] = INFINITY;
    for (int64_t view = 0; view < views; view += tl_ceil_div(views, MOST_VIEWS)) {
        const tl_detector detector = tl_detector_of(axis->scan, view);
        const tl_vector point = point_on_axis(axis, view);
        const double step = tl_length(detector.axes[0]) / 16;
        double squares[2] = {0};
        for (int i = 0; i < 3; i++) {
            const tl_pixel from = tl_locate(&detector, tl_moved(point, -step / 2, along_grid(i))),
                           to = tl_locate(&detector, tl_moved(point, step / 2, along_grid(i)));
            squares[0] += pow((to.column - from.column) / step * grid->voxel[i], 2);
            squares[1] += pow((to.row - from.row) / step * grid->voxel[i], 2);
        }
        for (int i = 0; i < 2; i++) pixels[i] = isfinite(squares[i]) ? fmin(pixels[i], sqrt(squares[i])) : 0;
    }
}

static tl_pixel_layout tiled(int64_t count, double factor)
{
    const double fewer = factor < LEAST_FACTOR ? (double)count : fmax(round((double)count / factor), 1),
                 size = (double)count / fewer;
    return (tl_pixel_layout){(size - 1) / 2, size, (int64_t)fewer};
}

/* Rows that land on the slices where the axis crosses them, which spares a parallel beam a second blur. */
static tl_pixel_layout on_slices(const axis_line *axis, const tl_grid *grid, double factor)
{
    const double rows = (double)axis->scan->options.rows, tie = 1e-6;
    const tl_vector way = tl_affine_column(&axis->back, 2), point = point_on_axis(axis, 0);
    int across = 2;
    for (int i = 0; i < 2; i++)
        if (fabs(tl_dot(way, along_grid(i))) > fabs(tl_dot(way, along_grid(across)))) across = i;
    const double slices = (tl_dot(point, along_grid(across)) - tl_grid_position(grid, across, 0)) /
                          grid->voxel[across],
                 rise = (floor(slices + 0.5 + tie) - slices) * grid->voxel[across] /
                        tl_dot(way, along_grid(across));
    const tl_detector detector = tl_detector_of(axis->scan, 0);
    const double row = tl_locate(&detector, tl_moved(point, rise, way)).row,
                 first = row + factor * ceil((-0.5 - row) / factor - tie);
    if (!(first < rows - 0.5)) return tiled(axis->scan->options.rows, rows);
    return (tl_pixel_layout){first, factor, (int64_t)((rows - 0.5 - first) / factor + tie) + 1};
}

static void lay_out(tl_reduction *self, const axis_line *axis, const tl_grid *grid)
{
    const int64_t columns = self->real->options.columns, rows = self->real->options.rows;
    double factors[2];
    measure_footprint(axis, grid, factors);
    const tl_detector detector = tl_detector_of(self->real, 0);
    const double from_middle = fabs(tl_locate(&detector, point_on_axis(axis, 0)).column - detector.middle[0]),
                 half = (double)columns / 2, narrow = from_middle < half ? half - from_middle : half;
    self->layouts[0] = tiled(columns, fmin(factors[0], narrow / FEWEST_PIXELS));
    if (!axis->standing) factors[1] = fmin(factors[1], (double)rows / FEWEST_PIXELS);
    self->layouts[1] = axis->standing && rows > 1 && factors[1] >= LEAST_FACTOR
                           ? on_slices(axis, grid, factors[1])
                           : tiled(rows, factors[1]);
}

void tl_no_reduction(tl_reduction *self, const tl_scan *scan)
{
    *self = (tl_reduction){scan, scan,
                           .layouts = {tiled(scan->options.columns, 1), tiled(scan->options.rows, 1)}};
}

/* `helix` is still the real scan's. */
static tl_status reduce(tl_reduction *self, const tl_grid *grid, tl_error *error)
{
    tl_orbit orbit = {0};
    const tl_status status = self->helix.scan ? TL_OK : tl_orbit_init(&orbit, self->real, error);
    if (status == TL_OK) {
        const tl_affine *frame = self->helix.scan ? &self->helix.frame : &orbit.frame;
        lay_out(self, &(axis_line){self->real, orbit.scan, *frame, tl_affine_inverse(frame)}, grid);
    }
    tl_orbit_free(&orbit);
    if (status != TL_OK || (self->layouts[0].size == 1 && self->layouts[1].size == 1)) return status;
    TL_TRY(tl_scan_with_pixels(self->real, self->layouts, &self->reduced, error));
    self->scan = self->reduced;
    return TL_OK;
}

tl_status tl_reduction_init(tl_reduction *self, const tl_scan *scan, const tl_grid *grid, tl_error *error)
{
    tl_no_reduction(self, scan);
    TL_TRY(tl_helix_init(&self->helix, scan, error));
    TL_TRY(reduce(self, grid, error));
    if (!self->reduced) return TL_OK;
    tl_helix_free(&self->helix);
    return tl_helix_init(&self->helix, self->reduced, error);
}

tl_status tl_reduce_circle(tl_reduction *self, const tl_scan *scan, const tl_grid *grid, tl_error *error)
{
    tl_no_reduction(self, scan);
    return reduce(self, grid, error);
}

void tl_reduction_free(tl_reduction *self)
{
    tl_helix_free(&self->helix);
    tl_scan_free(self->reduced);
}

/* The part of the real detector that a pixel covers. */
static tl_range box_of(tl_pixel_layout layout, int64_t pixel, int64_t real)
{
    const double centre = layout.first + layout.size * (double)pixel;
    return (tl_range){fmax(centre - layout.size / 2, -0.5),
                      fmin(centre + layout.size / 2, (double)real - 0.5)};
}

/* A pixel's mean is the difference of two running sums, and those are interpolated by Catmull and Rom's
 * cubic. So whole bins are plain means, and pixels of the same size are that cubic. */
typedef struct running_sum {
    int64_t first;    /* pixels before this are wholly in the sum */
    double shares[3]; /* of it and the next two */
} running_sum;

static running_sum sum_until(double end)
{
    const double edge = floor(end - 0.5);
    float weights[4];
    tl_catmull_rom((float)(end - 0.5 - edge), weights);
    return (running_sum){
        (int64_t)edge,
        {(double)weights[1] + weights[2] + weights[3], (double)weights[2] + weights[3], weights[3]}};
}

static double share_in_sum(const running_sum *sum, int64_t pixel)
{
    return pixel < sum->first ? 1 : pixel < sum->first + 3 ? sum->shares[pixel - sum->first] : 0;
}

/* Of a box, in real pixels, which may lie beyond the detector. */
static tl_span reach_of(tl_range box)
{
    return (tl_span){(int64_t)floor(box.low + 0.5) - 1, (int64_t)ceil(box.high + 0.5) + 1};
}

tl_span tl_real_rows(const tl_reduction *self, tl_span rows)
{
    const int64_t count = self->real->options.rows;
    const tl_pixel_layout layout = self->layouts[1];
    if (layout.size == 1) return rows;
    return (tl_span){tl_max(reach_of(box_of(layout, rows.first, count)).first, 0),
                     tl_min(reach_of(box_of(layout, rows.end - 1, count)).end, count)};
}

static tl_status fill(tl_matrix *matrix, tl_pixel_layout layout, tl_span pixels, int64_t count, tl_span real,
                      tl_error *error)
{
    const int64_t outputs = pixels.end - pixels.first, each = (int64_t)fmin(layout.size, (double)count) + 5;
    TL_TRY(tl_matrix_init(matrix, outputs, real.end - real.first, outputs * each, error));
    for (int64_t pixel = pixels.first; pixel < pixels.end; pixel++) {
        const tl_range box = box_of(layout, pixel, count);
        const tl_span reach = reach_of(box);
        const running_sum before = sum_until(box.low), after = sum_until(box.high);
        for (int64_t i = reach.first; i < reach.end; i++)
            tl_matrix_add(matrix, tl_clamp(i, real.first, real.end - 1) - real.first,
                          (share_in_sum(&after, i) - share_in_sum(&before, i)) / (box.high - box.low));
        tl_matrix_end_output(matrix);
    }
    return TL_OK;
}

tl_status tl_reducer_init(tl_separable *reducer, const tl_reduction *self, tl_span rows, tl_span real_rows,
                          tl_error *error)
{
    const tl_scan_options *real = &self->real->options;
    TL_TRY(fill(&reducer->rows, self->layouts[1], rows, real->rows, real_rows, error));
    return fill(&reducer->columns, self->layouts[0], (tl_span){0, self->layouts[0].count}, real->columns,
                (tl_span){0, real->columns}, error);
}
