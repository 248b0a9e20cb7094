#include "estimate/stitch/trust.h"

#include "core/memory.h"

enum { MOST_CELLS_ACROSS = 256 };

static tl_trust_cell *cell_at(const tl_trust *trust, int64_t row, int64_t column)
{
    return &trust->cells[row * trust->columns + column];
}

tl_status tl_trust_begin(tl_trust *trust, const int64_t shape[3], tl_error *error)
{
    const int64_t side = tl_ceil_div(tl_max(shape[1], shape[2]), MOST_CELLS_ACROSS);
    *trust = (tl_trust){
        {shape[0], shape[1], shape[2]}, side, tl_ceil_div(shape[1], side), tl_ceil_div(shape[2], side), NULL};
    trust->cells = tl_allocate(trust->rows * trust->columns, sizeof *trust->cells, error);
    if (!trust->cells) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < trust->rows * trust->columns; i++) trust->cells[i].high = (float)(shape[0] - 1);
    return TL_OK;
}

/* An end stays just beyond the volume, since its neighbours are interpolated with it. */
static void narrow(const tl_trust *trust, tl_trust_cell *cell, double low, double high)
{
    cell->low = (float)fmax(cell->low, fmin(low, (double)trust->shape[0]));
    cell->high = (float)fmin(cell->high, fmax(high, -1));
}

/* How far the cell reaches from the axis, along x or y. */
static double reach_of(const tl_trust *trust, const tl_affine *placement, int axis, int64_t cell)
{
    const double step = placement->rows[axis][axis];
    const double first = placement->rows[axis][3] + step * (double)(cell * trust->side);
    return fmax(fabs(first), fabs(first + step * (double)(trust->side - 1)));
}

void tl_trust_scan(tl_trust *trust, const tl_scan_options *scan, const tl_affine *placement)
{
    if (scan->feed != 0 || scan->axis_tilt_degrees != 0 || !tl_affine_is_upright(placement)) return;
    const bool is_cone = scan->beam == TL_BEAM_CONE;
    const double to_axis = scan->source_to_axis, to_detector = scan->source_to_detector;
    /* An offset detector measures as far out as its longer side. */
    const double width =
        (fmax(scan->axis_column, (double)scan->columns - 1 - scan->axis_column) + 0.5) * scan->pixel[0];
    const double radius = is_cone ? to_axis * width / hypot(width, to_detector) : width;
    const double rolled = width * fabs(sin(tl_radians(scan->roll_degrees)));
    const double bottom = rolled - scan->central_row * scan->pixel[1],
                 top = ((double)scan->rows - 1 - scan->central_row) * scan->pixel[1] - rolled;
    const double step = placement->rows[2][2], origin = placement->rows[2][3];
    for (int64_t row = 0; row < trust->rows; row++)
        for (int64_t column = 0; column < trust->columns; column++) {
            const double out =
                hypot(reach_of(trust, placement, 0, column), reach_of(trust, placement, 1, row));
            const double near = is_cone ? (to_axis - out) / to_detector : 1,
                         far = is_cone ? (to_axis + out) / to_detector : 1;
            const double low = fmax(bottom * near, bottom * far), high = fmin(top * near, top * far);
            narrow(trust, cell_at(trust, row, column), out > radius ? INFINITY : (low - origin) / step,
                   out > radius ? -INFINITY : (high - origin) / step);
        }
}

/* Measured values are noisy, so a rim is a run of one value at the end of a row. That covers a zero that was
 * stored in a window or in Hounsfield units. */
static tl_span within_rim(const float *row, int64_t count)
{
    tl_span span = {0, count};
    if (row[0] == 0 || (count > 1 && row[1] == row[0]))
        while (span.first < count && row[span.first] == row[0]) span.first++;
    if (row[count - 1] == 0 || (count > 1 && row[count - 2] == row[count - 1]))
        while (span.end > span.first && row[span.end - 1] == row[count - 1]) span.end--;
    return span;
}

void tl_trust_see_slice(const tl_trust *trust, const tl_region *region, int64_t slice, const float *values,
                        tl_span *seen)
{
    const int64_t width = trust->shape[2], side = trust->side;
    for (int64_t first = 0; first < region->shape[1]; first += side) {
        tl_span all = {0, width};
        for (int64_t y = first; y < tl_min(first + side, region->shape[1]); y++) {
            const tl_span one = within_rim(values + y * width, width);
            all = (tl_span){tl_max(all.first, one.first), tl_min(all.end, one.end)};
        }
        tl_span *cells = seen + (region->start[1] + first) / side * trust->columns;
        const int64_t end = all.end == width ? trust->columns : all.end / side;
        for (int64_t column = tl_ceil_div(all.first, side); column < end && all.first < all.end; column++)
            cells[column] = (tl_span){cells[column].end ? cells[column].first : slice, slice + 1};
    }
}

/* Only an end of the volume has a rim: what looks like one further in is a gap in the object. */
void tl_trust_end_region(tl_trust *trust, const tl_region *region, const tl_span *seen)
{
    const int64_t first = region->start[0], end = first + region->shape[0];
    const int64_t first_row = region->start[1] / trust->side,
                  end_row = tl_ceil_div(region->start[1] + region->shape[1], trust->side);
    for (int64_t i = first_row * trust->columns; i < end_row * trust->columns; i++) {
        const tl_span slices = seen[i].end ? seen[i] : (tl_span){end, first};
        narrow(trust, &trust->cells[i], first == 0 ? (double)slices.first : 0,
               end == trust->shape[0] ? (double)(slices.end - 1) : INFINITY);
    }
}

/* Passes distances on from the cells that come before, in the order of `step`. */
static void sweep(tl_trust *trust, int64_t step)
{
    static const int BEFORE[][2] = {{0, -1}, {-1, -1}, {-1, 0}, {-1, 1}};
    const int64_t count = trust->rows * trust->columns;
    for (int64_t i = step > 0 ? 0 : count - 1; i >= 0 && i < count; i += step)
        for (size_t k = 0; k < TL_COUNT_OF(BEFORE); k++) {
            const int64_t row = i / trust->columns + step * BEFORE[k][0],
                          column = i % trust->columns + step * BEFORE[k][1];
            if (row < 0 || row >= trust->rows || column < 0 || column >= trust->columns) continue;
            const float apart = (float)trust->side * (k % 2 ? (float)M_SQRT2 : 1);
            trust->cells[i].inset = fminf(trust->cells[i].inset, cell_at(trust, row, column)->inset + apart);
        }
}

void tl_trust_settle(tl_trust *trust)
{
    for (int64_t i = 0; i < trust->rows * trust->columns; i++)
        trust->cells[i].inset = trust->cells[i].low > trust->cells[i].high ? 0 : (float)TL_MAX_LENGTH;
    sweep(trust, 1);
    sweep(trust, -1);
}

static tl_trust_cell cell_around(const tl_trust *trust, tl_vector index)
{
    const double side = (double)trust->side;
    const double x = fmin(fmax((index.x + 0.5) / side - 0.5, 0), (double)trust->columns - 1),
                 y = fmin(fmax((index.y + 0.5) / side - 0.5, 0), (double)trust->rows - 1);
    const int64_t column = (int64_t)x, row = (int64_t)y;
    const float right = (float)(x - (double)column), up = (float)(y - (double)row);
    tl_trust_cell sum = {0};
    for (int corner = 0; corner < 4; corner++) {
        const float share = (corner & 1 ? right : 1 - right) * (corner & 2 ? up : 1 - up);
        if (share == 0) continue;
        const tl_trust_cell *cell = cell_at(trust, row + corner / 2, column + corner % 2);
        sum = (tl_trust_cell){sum.low + share * cell->low, sum.high + share * cell->high,
                              sum.inset + share * cell->inset};
    }
    return sum;
}

static double depth_within(double position, double low, double high)
{
    return fmin(position - low, high - position) + 0.5;
}

double tl_trust_depth(const tl_trust *trust, tl_vector index)
{
    const tl_trust_cell cell = cell_around(trust, index);
    return depth_within(index.z, cell.low, cell.high);
}

/* A product, so that a rim which two volumes share leaves their ratio as it is. */
double tl_trust_weight(const tl_trust *trust, tl_vector index)
{
    const double unmeasured = 1e-6, least = 1e-3;
    const tl_trust_cell cell = cell_around(trust, index);
    const double along = fmax(depth_within(index.z, 0, (double)trust->shape[0] - 1), least),
                 y = fmax(depth_within(index.y, 0, (double)trust->shape[1] - 1), least),
                 x = fmax(depth_within(index.x, 0, (double)trust->shape[2] - 1), least);
    const double measured = fmax(depth_within(index.z, cell.low, cell.high), 0);
    return measured * fmin(x, cell.inset) * fmin(y, cell.inset) + unmeasured * along * x * y;
}
