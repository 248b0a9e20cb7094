#include "geometry/transform.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <stdlib.h>

tl_status tl_transform_create(tl_transform **transform, tl_error *error)
{
    *transform = tl_allocate(1, sizeof **transform, error);
    if (!*transform) return TL_ERROR_MEMORY;
    (*transform)->matrix = tl_affine_identity();
    return TL_OK;
}

void tl_transform_free(tl_transform *transform)
{
    for (int i = 0; transform && i < transform->count; i++) free(transform->steps[i].deformation.vectors);
    free(transform);
}

tl_status tl_transform_append(tl_transform *transform, tl_transform_step step, tl_error *error)
{
    tl_transform_step *last = transform->count ? &transform->steps[transform->count - 1] : NULL;
    if (!step.deformation.vectors) transform->matrix = tl_affine_after(&transform->matrix, &step.matrix);
    if (!step.deformation.vectors && last && !last->deformation.vectors) {
        last->matrix = tl_affine_after(&last->matrix, &step.matrix);
        return TL_OK;
    }
    if (transform->count == TL_MAX_TRANSFORM_STEPS) {
        free(step.deformation.vectors);
        return TL_FAIL(error, TL_ERROR_INPUT, "its transforms are past the limit of %d",
                       TL_MAX_TRANSFORM_STEPS);
    }
    transform->steps[transform->count++] = step;
    transform->dimensions = (int)tl_max(transform->dimensions, step.deformation.dimensions);
    return TL_OK;
}

bool tl_transform_matrix(const tl_transform *transform, tl_affine *matrix)
{
    *matrix = transform->matrix;
    return transform->dimensions == 0;
}

typedef struct taps {
    int count;
    int64_t at[TL_MAX_SPLINE_ORDER + 1];
    double weights[TL_MAX_SPLINE_ORDER + 1];
} taps;

/* False beyond the reach. A grid often starts on an image's first voxel, which rounding must not leave out.
 */
static bool find_taps(const tl_deformation *self, int axis, double index, taps *found)
{
    const double rounding = 1e-9;
    const int64_t last = self->size[axis] - 1;
    if (!(index >= self->inset - rounding && index <= (double)last - self->inset + rounding)) return false;
    const double start = index - (self->order - 1) / 2.0, first = floor(start), t = start - first, s = 1 - t;
    const double weights[][TL_MAX_SPLINE_ORDER + 1] = {
        {s, t},
        {s * s / 2, 0.5 + s * t, t * t / 2},
        {s * s * s / 6, t * t * (t / 2 - 1) + 2.0 / 3, s * s * (s / 2 - 1) + 2.0 / 3, t * t * t / 6}};
    found->count = self->order + 1;
    memcpy(found->weights, weights[self->order - 1], sizeof found->weights);
    for (int i = 0; i < found->count; i++) found->at[i] = tl_clamp((int64_t)first + i, 0, last);
    return true;
}

static tl_vector displacement_at(const tl_deformation *self, tl_vector index)
{
    const int n = self->dimensions;
    taps x, y, z = {1, {0}, {1}};
    tl_vector sum = {0};
    if (!find_taps(self, 0, index.x, &x) || !find_taps(self, 1, index.y, &y) ||
        (n == 3 && !find_taps(self, 2, index.z, &z)))
        return sum;
    for (int k = 0; k < z.count; k++)
        for (int j = 0; j < y.count; j++) {
            const double *row = self->vectors + (z.at[k] * self->size[1] + y.at[j]) * self->size[0] * n;
            tl_vector along = {0};
            for (int i = 0; i < x.count; i++) {
                const double *vector = row + x.at[i] * n;
                along = tl_moved(along, x.weights[i], (tl_vector){vector[0], vector[1], vector[n - 1]});
            }
            sum = tl_moved(sum, z.weights[k] * y.weights[j], along);
        }
    if (n == 2) sum.z = 0;
    return sum;
}

tl_vector tl_transform_point(const tl_transform *transform, tl_vector point)
{
    for (int i = transform->count - 1; i >= 0; i--) {
        const tl_transform_step *step = &transform->steps[i];
        const tl_vector mapped = tl_affine_point(&step->matrix, point);
        point = step->deformation.vectors ? tl_moved(point, 1, displacement_at(&step->deformation, mapped))
                                          : mapped;
    }
    return point;
}

void tl_transform_points(const tl_transform *transform, double *points, int64_t count)
{
    for (double *at = points; count > 0; count--, at += 3) {
        const tl_vector moved = tl_transform_point(transform, (tl_vector){at[0], at[1], at[2]});
        memcpy(at, (double[]){moved.x, moved.y, moved.z}, 3 * sizeof *at);
    }
}
