/* The sampler for batches, one sample at a time, in double. */
#include "backend/grid_sampling.h"
#include "backend/reference/sample/interpolate.h"
#include "core/memory.h"

#include <stdlib.h>

/* The kernel's derivative of this order at `distance`, on the piece that begins at the distance `piece`. */
static double kernel_at(const tl_grid_sampling *job, int piece, double distance, int order)
{
    static const double HAT[4] = {1, -1}, KEYS[2][4] = {{1, 0, -2.25, 1.25}, {3, -6, 3.75, -0.75}},
                        SPLINE[2][4] = {{2. / 3, 0, -1, 0.5}, {4. / 3, -2, 1, -1. / 6}};
    const double *terms = job->problem.interpolation == TL_INTERPOLATION_LINEAR ? HAT
                          : job->pytorch                                        ? KEYS[piece > 0]
                                                                                : SPLINE[piece > 0];
    double sum = 0;
    for (int power = 0; power < 4; power++) {
        if (power < order) continue;
        double term = terms[power] * pow(distance, power - order);
        for (int k = 0; k < order; k++) term *= power - k;
        sum += term;
    }
    return sum;
}

/* PyTorch's padding of a position. Returns the derivative of the new by the old. */
static double pad_position(tl_boundary boundary, double last, double *position)
{
    double slope = 1, p = *position;
    if (boundary != TL_BOUNDARY_CLAMP) {
        const double low = boundary == TL_BOUNDARY_MIRROR ? 0 : -0.5, span = last - 2 * low;
        if (p < low) slope = -1;
        p = fmod(fabs(p - low), 2 * span);
        if (p >= span) slope = -slope;
        p = low + (p >= span ? 2 * span - p : p);
    }
    *position = fmin(fmax(p, 0), last);
    return p > 0 && p < last ? slope : 0;
}

/* The slopes are by the index. False where the sample takes the fill. */
static bool find_taps(const tl_grid_sampling *job, int axis, double position, tl_axis_taps *taps)
{
    const tl_sampling *problem = &job->problem;
    const int64_t size = problem->size[axis];
    *taps = (tl_axis_taps){.count = 1, .weight = {1}};
    if (axis >= problem->dimensions) return true;
    tl_boundary boundary = problem->boundary;
    double chain = 1, t;
    if (job->pytorch && problem->interpolation != TL_INTERPOLATION_CUBIC &&
        boundary != TL_BOUNDARY_CONSTANT) {
        chain = pad_position(boundary, (double)size - 1, &position);
        boundary = TL_BOUNDARY_CONSTANT;
    }
    if (problem->boxed ? !tl_is_in_box(position, size) : !isfinite(position)) return false;
    if (job->pytorch && problem->interpolation == TL_INTERPOLATION_NEAREST) position = rint(position);
    const int64_t first = tl_first_tap(position, problem->interpolation, &t);
    taps->count = tl_tap_count(problem->interpolation);
    for (int k = 0; k < taps->count; k++) taps->index[k] = tl_fold(first + k, size, boundary);
    const int order = job->derivative[axis], before = taps->count / 2 - 1;
    for (int k = 0; k < taps->count && taps->count > 1; k++) {
        const int piece = k <= before ? before - k : k - before - 1;
        const double side = k <= before ? chain : -chain, distance = fabs(t + before - k);
        const double factor = pow(side * job->positions.basis[axis][axis], order);
        taps->weight[k] = factor * kernel_at(job, piece, distance, order);
        taps->slope[k] = factor * side * kernel_at(job, piece, distance, order + 1);
    }
    return true;
}

static bool find_stencil(const tl_grid_sampling *job, const tl_positions *positions, const int64_t at[3],
                         tl_stencil *stencil)
{
    const tl_field *vectors = &positions->vectors;
    bool reads = true;
    for (int i = 0; i < 3; i++) {
        const double *row = positions->matrix.rows[i], scale = positions->basis[i][i];
        double position = row[0] * (double)at[0] + row[1] * (double)at[1] + row[2] * (double)at[2] + row[3];
        if (vectors->data && i < job->problem.dimensions) {
            const double vector =
                tl_grid_element(job, vectors, tl_field_offset(vectors, i, at[0], at[1], at[2]));
            position = job->pytorch && vectors->type != TL_FLOAT64
                           ? (float)((float)(vector + 1) * scale + (position - scale))
                           : position + scale * vector;
        }
        reads &= find_taps(job, i, position, &stencil->axes[i]);
    }
    return reads;
}

typedef struct item_job {
    const tl_grid_sampling *job;
    tl_field image, values, by_vectors;
    double *sums, *by_matrix; /* the first lies as the gradient by the image does. Either may be NULL */
} item_job;

/* Returns the value, adds `weight` times its gradient to `slope`, and spreads `weight`. */
static double visit_taps(const item_job *item, const tl_stencil *stencil, int64_t channel, double weight,
                         double slope[3])
{
    const tl_grid_sampling *job = item->job;
    const tl_axis_taps *x = &stencil->axes[0], *y = &stencil->axes[1], *z = &stencil->axes[2];
    double value = 0;
    for (int n = 0; n < x->count * y->count * z->count; n++) {
        const int i = n % x->count, j = n / x->count % y->count, k = n / x->count / y->count;
        const int64_t at[3] = {x->index[i], y->index[j], z->index[k]};
        const double share = x->weight[i] * y->weight[j] * z->weight[k];
        double tap = job->problem.fill;
        if ((at[0] | at[1] | at[2]) >= 0 && item->image.data)
            tap = tl_grid_element(job, &item->image,
                                  tl_field_offset(&item->image, channel, at[0], at[1], at[2]));
        if ((at[0] | at[1] | at[2]) >= 0 && item->sums)
            item->sums[tl_field_offset(&job->by_image.field, channel, at[0], at[1], at[2])] += weight * share;
        value += tap * share;
        if (x->count == 1) continue;
        slope[0] += weight * tap * x->slope[i] * y->weight[j] * z->weight[k];
        slope[1] += weight * tap * x->weight[i] * y->slope[j] * z->weight[k];
        slope[2] += weight * tap * x->weight[i] * y->weight[j] * z->slope[k];
    }
    return value;
}

static void read_sample(const item_job *item, const tl_stencil *stencil, const int64_t at[3])
{
    const tl_grid_sampling *job = item->job;
    const tl_field *image = &item->image, *values = &item->values;
    const tl_axis_taps *axes = stencil ? stencil->axes : NULL;
    const bool copies = axes && axes[0].count == 1 && image->type == values->type &&
                        (axes[0].index[0] | axes[1].index[0] | axes[2].index[0]) >= 0;
    for (int64_t channel = 0; channel < job->problem.channels; channel++) {
        const int64_t to = tl_field_offset(values, channel, at[0], at[1], at[2]);
        if (copies)
            tl_move_element(
                values->data, values->type, to, image->data, image->type,
                tl_field_offset(image, channel, axes[0].index[0], axes[1].index[0], axes[2].index[0]));
        else if (stencil)
            tl_set_grid_element(job, values, to, visit_taps(item, stencil, channel, 0, (double[3]){0}));
        else
            tl_set_grid_element(job, values, to, tl_is_derivative(job) ? 0 : job->problem.fill);
    }
}

static void differentiate_sample(const item_job *item, const tl_stencil *stencil, const int64_t at[3])
{
    const tl_grid_sampling *job = item->job;
    const int64_t columns = job->matrices.field.size[0];
    double slope[3] = {0};
    for (int64_t channel = 0; stencil && channel < job->problem.channels; channel++) {
        const int64_t from = tl_field_offset(&item->values, channel, at[0], at[1], at[2]);
        visit_taps(item, stencil, channel, tl_grid_element(job, &item->values, from), slope);
    }
    for (int i = 0; i < job->problem.dimensions; i++) {
        if (item->by_vectors.data)
            ((float *)item->by_vectors.data)[tl_field_offset(&item->by_vectors, i, at[0], at[1], at[2])] =
                (float)(slope[i] * job->positions.basis[i][i]);
        for (int64_t j = 0; item->by_matrix && j < columns; j++)
            item->by_matrix[i * columns + j] += slope[i] * (j < columns - 1 ? (double)at[j] : 1);
    }
}

static void run_item(const tl_grid_sampling *job, int64_t index, double *sums)
{
    const tl_positions positions = tl_positions_of_item(job, index);
    const int64_t *size = positions.size, entries = job->problem.dimensions * job->matrices.field.size[0];
    item_job item = {job, tl_item(&job->image.field, job->image.step, index),
                     tl_item(&job->values.field, job->values.step, index),
                     .by_vectors = tl_item(&job->by_vectors.field, job->by_vectors.step, index)};
    if (sums) item.sums = sums + index * job->by_image.step;
    if (job->by_matrices)
        item.by_matrix = memset(job->by_matrices + index * entries, 0, (size_t)entries * sizeof(double));
    for (int64_t n = 0; n < tl_element_count(size); n++) {
        const int64_t at[3] = {n % size[0], n / size[0] % size[1], n / size[0] / size[1]};
        tl_stencil stencil;
        const bool reads = find_stencil(job, &positions, at, &stencil);
        (job->backward ? differentiate_sample : read_sample)(&item, reads ? &stencil : NULL, at);
    }
}

tl_status tl_reference_grid_sample(tl_context *context, const tl_grid_sampling *job, tl_error *error)
{
    (void)context;
    if (job->scratch_bytes) return TL_OK;
    float *by_image = job->by_image.field.data;
    double *sums = by_image ? tl_allocate(tl_sum_count(job), sizeof *sums, error) : NULL;
    if (by_image && !sums) return TL_ERROR_MEMORY;
    for (int64_t item = 0; item < job->items; item++) run_item(job, item, sums);
    for (int64_t i = 0; sums && i < tl_sum_count(job); i++) by_image[i] = (float)sums[i];
    free(sums);
    return TL_OK;
}
