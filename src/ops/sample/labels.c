/* Label maps between their voxels: the eight around a position vote with their linear weights. */
#include "backend/backend.h"
#include "backend/taps.h"
#include "geometry/affine.h"
#include <tomolith/transform.h>

enum { CORNERS = 8, RUN = 256 };

typedef struct voting {
    tl_array image, output;
    const tl_array *displacement; /* or NULL */
    tl_affine matrix, to_index;
    tl_boundary boundary;
    bool is_boxed;
    double fill;
    size_t bytes; /* of a label */
} voting;

/* Labels are told apart by their bits, since a double holds only 53 of them. */
typedef struct candidate {
    uint64_t bits;
    double weight;
} candidate;

static bool is_lower(const voting *self, const candidate *a, const candidate *b)
{
    const tl_type type = self->image.type;
    if (type == TL_UINT64) return a->bits < b->bits;
    if (type == TL_INT64) return (int64_t)a->bits < (int64_t)b->bits;
    union {
        double as_any;
        uint64_t bits;
    } labels[2];
    memcpy(&labels[0], &a->bits, sizeof a->bits);
    memcpy(&labels[1], &b->bits, sizeof b->bits);
    return tl_element(&labels[0], type, 0) < tl_element(&labels[1], type, 0);
}

/* False where the fill stands. */
static bool vote(const voting *self, tl_vector position, uint64_t *label)
{
    const double along[3] = {position.z, position.y, position.x};
    int64_t offsets[3][2];
    double fractions[3];
    for (int axis = 0; axis < 3; axis++) {
        const int64_t size = self->image.shape[axis];
        if (!isfinite(along[axis]) || (self->is_boxed && !tl_is_in_box(along[axis], size))) return false;
        const int64_t first = tl_first_tap(along[axis], TL_INTERPOLATION_LINEAR, &fractions[axis]);
        for (int i = 0; i < 2; i++)
            offsets[axis][i] = tl_fold(first + i, size, self->boundary) * self->image.strides[axis];
    }
    candidate found[CORNERS], *end = found;
    for (int corner = 0; corner < CORNERS; corner++) {
        candidate next = {0, 1}, *same = found;
        int64_t offset = 0;
        for (int axis = 0; axis < 3; axis++) {
            offset += offsets[axis][corner >> axis & 1];
            next.weight *= corner >> axis & 1 ? fractions[axis] : 1 - fractions[axis];
        }
        memcpy(&next.bits, (const char *)self->image.data + offset * (int64_t)self->bytes, self->bytes);
        while (same < end && same->bits != next.bits) same++;
        if (same < end)
            same->weight += next.weight;
        else
            *end++ = next;
    }
    const candidate *best = found;
    for (const candidate *other = found + 1; other < end; other++) {
        const double lead = other->weight - best->weight;
        if (lead > TL_TIE || (lead >= -TL_TIE && is_lower(self, other, best))) best = other;
    }
    *label = best->bits;
    return true;
}

static tl_vector position_of(const voting *self, int64_t z, int64_t y, int64_t x)
{
    const tl_vector position = tl_affine_point(&self->matrix, (tl_vector){(double)x, (double)y, (double)z});
    const tl_array *field = self->displacement;
    if (!field) return position;
    double move[3] = {0};
    for (int i = 0; i < field->shape[3]; i++)
        move[i] =
            tl_element(field->data, field->type, tl_array_offset(field, z, y, x) + i * field->strides[3]);
    return tl_moved(position, 1, tl_affine_step(&self->to_index, (tl_vector){move[0], move[1], move[2]}));
}

/* A run is all labels or all fill, and is converted to the output's type as a whole. */
static void vote_along_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    voting *self = argument;
    const int64_t z = row / self->output.shape[1], y = row % self->output.shape[1];
    for (int64_t first = 0, count = 0; first < self->output.shape[2]; first += count) {
        uint64_t labels[RUN];
        const bool is_inside = vote(self, position_of(self, z, y, first), labels);
        const int64_t most = tl_min(RUN, self->output.shape[2] - first);
        for (count = 1; count < most; count++)
            if (vote(self, position_of(self, z, y, first + count), labels + count) != is_inside) break;
        tl_array from = is_inside ? tl_host_array(labels, self->image.type, 1, 1, count)
                                  : tl_host_array(&self->fill, TL_FLOAT64, 1, 1, count);
        from.strides[2] = is_inside ? (int64_t)(sizeof *labels / self->bytes) : 0;
        const tl_array to = tl_array_region(&self->output, (int64_t[]){z, y, first}, from.shape);
        tl_array_copy(NULL, &to, &from);
    }
}

static tl_status check_displacement(const tl_array *field, const int64_t shape[3], tl_error *error)
{
    if (field->axes != 4 || field->shape[3] < 2 || field->shape[3] > 3)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the displacement must have a fourth axis of 2 or 3 components");
    tl_array first = *field, checked;
    first.axes = 3;
    TL_TRY(tl_array_import(&first, 0, "the displacement", &checked, error));
    return tl_array_expect_shape(&checked, shape, "the displacement", error);
}

tl_status tl_resample_labels(tl_context *context, const tl_array *image, const tl_sampler_options *sampler,
                             const tl_array *output, const tl_resample_options *options, tl_error *error)
{
    tl_sampler_options reading = tl_sampler_defaults();
    tl_resample_options given = tl_resample_defaults();
    TL_TRY(tl_import_sized(&reading, sampler, error));
    TL_TRY(tl_import_sized(&given, options, error));
    if (!context || (unsigned)reading.boundary > TL_BOUNDARY_BOX)
        return TL_FAIL(error, TL_ERROR_INPUT, "resampling labels needs a context, and a known boundary");
    voting self = {
        .displacement = given.displacement,
        .matrix = given.matrix ? *given.matrix : tl_affine_identity(),
        .to_index = given.displacement_to_index ? *given.displacement_to_index : tl_affine_identity(),
        .is_boxed = reading.boundary == TL_BOUNDARY_BOX || reading.boundary == TL_BOUNDARY_CONSTANT,
        .fill = reading.fill};
    self.boundary = self.is_boxed ? TL_BOUNDARY_CLAMP : reading.boundary;
    TL_TRY(tl_array_import(image, 0, "the labels", &self.image, error));
    TL_TRY(tl_array_import(output, 0, "the output", &self.output, error));
    if (given.displacement) TL_TRY(check_displacement(given.displacement, self.output.shape, error));
    if (image->device != TL_HOST || output->device != TL_HOST || given.gpu_matrix ||
        (given.displacement && given.displacement->device != TL_HOST))
        return TL_FAIL(error, TL_ERROR_INPUT, "labels are resampled only with arrays in host memory");
    if (image->data == output->data)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output cannot be the image itself");
    self.bytes = tl_type_size(image->type);
    tl_pool_run(context->pool, self.output.shape[0] * self.output.shape[1], vote_along_row, &self);
    return TL_OK;
}
