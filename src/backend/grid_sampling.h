/* The sampler for batches: tl_grid_sample and its gradients as one job, which keeps no state. */
#pragma once

#include "backend/sampling.h"

/* The first item of a batch, with NULL for its data if there is none. */
typedef struct tl_items {
    tl_field field;
    int64_t step; /* in elements; 0 where one item serves for all */
} tl_items;

typedef struct tl_grid_sampling {
    tl_sampling problem;
    int64_t items;
    tl_positions positions; /* of the first item. Its `gpu_matrix` is not used */
    int64_t vector_step;
    tl_items matrices; /* each adds to the positions' matrix, with its columns along x */
    bool host_matrices;
    /* Each counts by a component of the vectors. Beside these or `pytorch`, the basis is diagonal. */
    int derivative[3];
    bool pytorch, bfloat16, repeatable; /* as in tl_grid_sample_options */
    tl_items image, values;

    /* With this the values are weights, and the job overwrites the gradients. The first two have no gaps, and
     * the last is [item][dimension][the matrices' columns], or NULL. */
    bool backward;
    tl_items by_image, by_vectors;
    double *by_matrices;

    void *scratch;
    int64_t *scratch_bytes; /* if not NULL, the job only leaves here what it needs */
} tl_grid_sampling;

/* The job of a plan's one image. */
static inline tl_grid_sampling tl_spreading_of(const tl_sampling *problem, const tl_positions *positions,
                                               const tl_field *values, float *image)
{
    const int64_t *size = problem->size;
    tl_grid_sampling job;
    memset(&job, 0, sizeof job);
    job.problem = *problem;
    job.items = 1;
    job.positions = *positions;
    job.positions.scattered = false; /* a plan chooses for itself whether to sort */
    job.matrices.field = positions->gpu_matrix;
    job.values.field = *values;
    job.backward = true;
    const tl_field sums = {NULL,
                           TL_FLOAT32,
                           {size[0], size[1], size[2]},
                           {1, size[0], size[0] * size[1]},
                           problem->channels,
                           tl_element_count(size)};
    job.by_image.field = sums;
    job.by_image.field.data = image;
    return job;
}

static inline tl_field tl_item(const tl_field *first, int64_t step, int64_t item)
{
    tl_field field = *first;
    if (field.data) field.data = (char *)field.data + item * step * (int64_t)tl_type_size(field.type);
    return field;
}

/* One item's own positions, for matrices that the host can read. */
static inline tl_positions tl_positions_of_item(const tl_grid_sampling *job, int64_t item)
{
    tl_positions positions = job->positions;
    positions.vectors = tl_item(&positions.vectors, job->vector_step, item);
    const tl_field matrix = tl_item(&job->matrices.field, job->matrices.step, item);
    for (int64_t i = 0; matrix.data && i < matrix.size[1]; i++)
        for (int64_t j = 0; j < matrix.size[0]; j++)
            positions.matrix.rows[i][j == matrix.size[0] - 1 ? 3 : j] +=
                tl_element(matrix.data, matrix.type, tl_field_offset(&matrix, 0, j, i, 0));
    return positions;
}

/* Floats in the gradient by the image. */
static inline int64_t tl_sum_count(const tl_grid_sampling *job)
{
    return (job->by_image.step ? job->items : 1) * job->problem.channels *
           tl_element_count(job->problem.size);
}

TL_INLINE bool tl_is_derivative(const tl_grid_sampling *job)
{
    return job->derivative[0] || job->derivative[1] || job->derivative[2];
}

/* Whether a plan's kernels give the same values for one item. */
static inline bool tl_plans_can_read(const tl_grid_sampling *job)
{
    return !job->pytorch && !job->bfloat16 && !tl_is_derivative(job) &&
           (!job->positions.vectors.data || job->positions.vectors.type != TL_FLOAT16);
}

TL_INLINE float tl_bfloat_to_float(uint16_t number)
{
    const uint32_t bits = (uint32_t)number << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* To the nearest, with ties to even. */
TL_INLINE uint16_t tl_bfloat_from_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* As tl_element and tl_set_element, with the job's meaning of uint16. */
TL_INLINE double tl_grid_element(const tl_grid_sampling *job, const tl_field *field, int64_t offset)
{
    if (job->bfloat16 && field->type == TL_UINT16)
        return tl_bfloat_to_float(((const uint16_t *)field->data)[offset]);
    return tl_element(field->data, field->type, offset);
}

TL_INLINE void tl_set_grid_element(const tl_grid_sampling *job, const tl_field *field, int64_t offset,
                                   double value)
{
    if (job->bfloat16 && field->type == TL_UINT16)
        ((uint16_t *)field->data)[offset] = tl_bfloat_from_float((float)value);
    else
        tl_set_element(field->data, field->type, offset, value);
}
