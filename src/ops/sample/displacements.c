/* A transform as a sampler takes it: a matrix, and a displacement for each voxel. */
#include "backend/backend.h"
#include "geometry/transform.h"

typedef struct displacing {
    const tl_transform *transform;
    tl_affine placement, undo;
    tl_array field;
} displacing;

static void displace_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const displacing *self = argument;
    const tl_array *field = &self->field;
    const int64_t z = row / field->shape[1], y = row % field->shape[1], next = field->strides[3];
    const bool has_depth = field->shape[3] == 3;
    for (int64_t x = 0; x < field->shape[2]; x++) {
        float *vector = (float *)field->data + tl_array_offset(field, z, y, x);
        const tl_vector voxel =
            tl_affine_point(&self->placement, (tl_vector){(double)x, (double)y, (double)z});
        const tl_vector given = {vector[0], vector[next], has_depth ? vector[2 * next] : 0};
        const tl_vector moved = tl_transform_point(self->transform, tl_moved(voxel, 1, given));
        const tl_vector whole = tl_moved(tl_affine_point(&self->undo, moved), -1, voxel);
        vector[0] = (float)whole.x;
        vector[next] = (float)whole.y;
        if (has_depth) vector[2 * next] = (float)whole.z;
    }
}

tl_status tl_transform_displacements(tl_context *context, const tl_transform *transform,
                                     const tl_affine *placement, const tl_array *displacement,
                                     tl_error *error)
{
    if (!context || !transform || !placement || !displacement)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "displacements need a context, a transform, a placement and an array");
    if (displacement->type != TL_FLOAT32 || displacement->device != TL_HOST || displacement->axes != 4 ||
        displacement->shape[3] < tl_max(transform->dimensions, 2) || displacement->shape[3] > 3)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the displacement must be float32 on the host, with a fourth axis of 3 components");
    tl_array first = *displacement, checked;
    first.axes = 3;
    TL_TRY(tl_array_import(&first, 0, "the displacement", &checked, error));
    TL_TRY(tl_check_affine(placement, "the placement", error));
    displacing self = {transform, *placement, tl_affine_inverse(&transform->matrix), *displacement};
    tl_pool_run(context->pool, first.shape[0] * first.shape[1], displace_row, &self);
    return TL_OK;
}
