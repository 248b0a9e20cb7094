#include "backend/reference/reference.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct pair {
    tl_pool *pool;
    tl_projection problem;
    const tl_application *use;
    double value; /* of the pixel that is being spread */
    double sums[];
} pair;

static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    pair *self = *state = tl_allocate(
        1, sizeof *self + (size_t)tl_element_count(problem->rays->space.size) * sizeof(double), error);
    if (!self) return TL_ERROR_MEMORY;
    self->pool = context->pool;
    self->problem = *problem;
    info->forward_kernel = info->back_kernel = "reference";
    return TL_OK;
}

static void project_line(void *state, int64_t line, int worker)
{
    (void)worker;
    const pair *self = state;
    const tl_application *use = self->use;
    const tl_ray_space *space = &self->problem.rays->space;
    float *pixels = use->projections + line * space->columns;
    for (int64_t column = 0; column < space->columns; column++)
        pixels[column] =
            (float)((use->add ? pixels[column] : 0) + tl_reference_pixel(&self->problem, use->volume,
                                                                         use->views[line / space->rows],
                                                                         line % space->rows, column));
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    (void)error;
    pair *self = state;
    self->use = use;
    tl_pool_run(self->pool, use->count * self->problem.rays->space.rows, project_line, self);
    return TL_OK;
}

static void spread(void *state, int64_t voxel, double weight)
{
    pair *self = state;
    self->sums[voxel] += weight * self->value;
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    (void)error;
    pair *self = state;
    const tl_ray_space *space = &self->problem.rays->space;
    int64_t voxels = tl_element_count(space->size);
    for (int64_t i = 0; i < voxels; i++) self->sums[i] = use->add ? use->volume[i] : 0;
    for (int64_t line = 0; line < use->count * space->rows; line++)
        for (int64_t column = 0; column < space->columns; column++) {
            self->value = use->projections[line * space->columns + column];
            tl_reference_ray(&self->problem, use->views[line / space->rows], line % space->rows, column,
                             spread, self);
        }
    for (int64_t i = 0; i < voxels; i++) use->volume[i] = (float)self->sums[i];
    return TL_OK;
}

const tl_projector_table tl_reference_projector = {create, forward, back, free, NULL};
