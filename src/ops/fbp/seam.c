#include "ops/fbp/seam.h"

#include "core/memory.h"
#include "core/order.h"

#include <stdlib.h>

/* In overlaps from the axis: the nodes, at which a line through the overlap is best known. */
static const double NODE = 2. / 3;
/* The share of a step's slope that goes on beyond the overlap. It gives the least squared error on random
 * balls. */
static const double LASTING_SLOPE = 0.45;

static double strength_of(const tl_redundancy *redundancy)
{
    return redundancy->overlap > 0
               ? (1 - redundancy->likeness) * redundancy->offset * tl_wing_bridged(redundancy)
               : 0;
}

bool tl_has_seam(const tl_weights *weights) { return strength_of(&weights->redundancy) > 0; }

/* In the middle row of view 0, positive on the wide side. */
static double fan_of(const tl_redundancy *redundancy, double column)
{
    const tl_scan *scan = redundancy->scan;
    return redundancy->wide_side * tl_fan_position(scan, 0, column, (double)(scan->options.rows - 1) / 2);
}

/* The least-squares line through the overlap, at a node. `side` is -1 or 1. */
static tl_status fill_measure(tl_matrix *matrix, const tl_redundancy *redundancy, double side,
                              tl_error *error)
{
    const int64_t columns = redundancy->scan->options.columns;
    const double rim = 1 + 1e-6;
    double sums[3] = {0};
    for (int64_t column = 0; column < columns; column++) {
        const double x = fan_of(redundancy, (double)column) / redundancy->overlap;
        for (int power = 0; power < 3 && fabs(x) <= rim; power++) sums[power] += pow(x, power);
    }
    const double mean = sums[1] / sums[0], variance = sums[2] / sums[0] - mean * mean;
    TL_TRY(tl_matrix_init(matrix, 1, columns, columns, error));
    for (int64_t column = 0; column < columns; column++) {
        const double x = fan_of(redundancy, (double)column) / redundancy->overlap;
        if (fabs(x) <= rim)
            tl_matrix_add(matrix, column,
                          (1 + (sums[0] > 1 ? (side * NODE - mean) * (x - mean) / variance : 0)) / sums[0]);
    }
    tl_matrix_end_output(matrix);
    return TL_OK;
}

/* Features end, so the slope dies away. The whole curve ends at the detector's far edge. */
static tl_status fill_spread(tl_matrix *matrix, const tl_redundancy *redundancy, double side, tl_error *error)
{
    const int64_t columns = redundancy->scan->options.columns;
    const double reach = fmax(-redundancy->fan.low, redundancy->fan.high);
    TL_TRY(tl_matrix_init(matrix, columns, 1, columns, error));
    for (int64_t column = 0; column < columns; column++) {
        const double fan = fan_of(redundancy, (double)column),
                     slope = side / NODE * LASTING_SLOPE * asinh(fan / redundancy->overlap);
        tl_matrix_add(matrix, 0, -(1 + slope) / 2 * fmax(1 - pow(fan / reach, 4), 0));
        tl_matrix_end_output(matrix);
    }
    return TL_OK;
}

typedef struct placed_view {
    double angle; /* first, for tl_compare_doubles */
    int64_t view;
} placed_view;

/* The opposite level is interpolated between the two views beside it. */
static void add_opposite(tl_matrix *matrix, const placed_view *sorted, int64_t first, double angle,
                         double weight)
{
    const int64_t count = matrix->inputs / 2;
    int64_t low = 0, high = count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (sorted[middle].angle <= angle)
            low = middle + 1;
        else
            high = middle;
    }
    const placed_view before = sorted[(low + count - 1) % count], after = sorted[low % count];
    const double past = tl_wrapped(angle - before.angle, 2 * TL_PI),
                 later = past / (past + tl_wrapped(after.angle - angle, 2 * TL_PI) + DBL_MIN);
    tl_matrix_add(matrix, first + before.view, weight * (1 - later));
    tl_matrix_add(matrix, first + after.view, weight * later);
}

static tl_status fill_views(tl_matrix *matrix, const tl_redundancy *redundancy, tl_error *error)
{
    const int64_t views = redundancy->scan->options.views;
    const double half = strength_of(redundancy) / 2;
    TL_TRY(tl_matrix_init(matrix, 2 * views, 2 * views, 6 * views, error));
    placed_view *sorted = tl_allocate(views, sizeof *sorted, error);
    if (!sorted) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < views; view++)
        sorted[view] = (placed_view){tl_wrapped(tl_view_angle(redundancy->scan, view), 2 * TL_PI), view};
    qsort(sorted, (size_t)views, sizeof *sorted, tl_compare_doubles);
    for (int node = 0; node < 2; node++) {
        const double fan = redundancy->wide_side * (node ? NODE : -NODE) * redundancy->overlap,
                     delay = TL_PI - (tl_scan_is_cone(redundancy->scan) ? 2 * fan : 0);
        for (int64_t view = 0; view < views; view++) {
            tl_matrix_add(matrix, node * views + view, half);
            add_opposite(matrix, sorted, (1 - node) * views,
                         tl_wrapped(tl_view_angle(redundancy->scan, view) + delay, 2 * TL_PI), -half);
            tl_matrix_end_output(matrix);
        }
    }
    free(sorted);
    return TL_OK;
}

static tl_status allocate_levels(tl_seam *self, tl_context *context, int64_t rows, tl_error *error)
{
    const int64_t bytes = self->compare.rows.outputs * rows * (int64_t)sizeof(float);
    self->context = context;
    self->views = self->compare.rows.outputs / 2;
    self->rows = rows;
    TL_TRY(context->backend->memory->allocate(context, bytes, &self->levels, error));
    return context->backend->memory->allocate(context, bytes, &self->steps, error);
}

tl_status tl_seam_init(tl_seam *self, tl_context *context, const tl_weights *weights, int64_t rows,
                       tl_error *error)
{
    for (int node = 0; node < 2; node++) {
        TL_TRY(tl_matrix_identity(&self->measure[node].rows, rows, error));
        TL_TRY(tl_matrix_identity(&self->spread[node].rows, rows, error));
        TL_TRY(fill_measure(&self->measure[node].columns, &weights->redundancy, node ? 1 : -1, error));
        TL_TRY(fill_spread(&self->spread[node].columns, &weights->redundancy, node ? 1 : -1, error));
    }
    TL_TRY(tl_matrix_identity(&self->compare.columns, rows, error));
    TL_TRY(fill_views(&self->compare.rows, &weights->redundancy, error));
    return allocate_levels(self, context, rows, error);
}

tl_status tl_seam_adjoint(const tl_seam *self, tl_seam *adjoint, tl_error *error)
{
    for (int node = 0; node < 2; node++) {
        TL_TRY(tl_separable_transpose(&self->spread[node], &adjoint->measure[node], error));
        TL_TRY(tl_separable_transpose(&self->measure[node], &adjoint->spread[node], error));
    }
    TL_TRY(tl_separable_transpose(&self->compare, &adjoint->compare, error));
    return allocate_levels(adjoint, self->context, self->rows, error);
}

void tl_seam_free(tl_seam *self)
{
    for (int node = 0; node < 2; node++) {
        tl_separable_free(&self->measure[node]);
        tl_separable_free(&self->spread[node]);
    }
    tl_separable_free(&self->compare);
    if (!self->context) return;
    self->context->backend->memory->release(self->context, self->levels);
    self->context->backend->memory->release(self->context, self->steps);
}

tl_status tl_seam_measure(tl_seam *self, const float *views, int64_t first, int64_t count, tl_error *error)
{
    for (int node = 0; node < 2; node++)
        TL_TRY(tl_separable_run(&self->measure[node], self->context, views,
                                (float *)self->levels + (node * self->views + first) * self->rows, count,
                                false, error));
    return TL_OK;
}

tl_status tl_seam_compare(tl_seam *self, tl_error *error)
{
    return tl_separable_run(&self->compare, self->context, self->levels, self->steps, 1, false, error);
}

tl_status tl_seam_mend(tl_seam *self, float *views, int64_t first, int64_t count, tl_error *error)
{
    for (int node = 0; node < 2; node++)
        TL_TRY(tl_separable_run(&self->spread[node], self->context,
                                (const float *)self->steps + (node * self->views + first) * self->rows, views,
                                count, true, error));
    return TL_OK;
}
