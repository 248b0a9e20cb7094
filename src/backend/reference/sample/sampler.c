#include "backend/reference/reference.h"
#include "backend/reference/sample/interpolate.h"
#include "core/memory.h"

#include <stdlib.h>

/* Visits every index of a lattice, x fastest. */
#define FOR_EACH_INDEX(at, size)                                                                             \
    for (int64_t(at)[3] = {0}; (at)[2] < (size)[2]; (at)[2]++)                                               \
        for ((at)[1] = 0; (at)[1] < (size)[1]; (at)[1]++)                                                    \
            for ((at)[0] = 0; (at)[0] < (size)[0]; (at)[0]++)

static tl_status create(tl_context *context, const tl_sampling *problem, void **state, tl_sampler_info *info,
                        tl_error *error)
{
    *state = tl_allocate(1, sizeof(tl_host_sampler), error);
    info->kernel = "reference";
    return *state ? tl_host_sampler_init(*state, context, problem, info, error) : TL_ERROR_MEMORY;
}

static tl_status load(void *state, const tl_field *image, tl_error *error)
{
    (void)error;
    ((tl_host_sampler *)state)->image = *image;
    return TL_OK;
}

static tl_status read_all(void *state, const tl_positions *positions, const tl_field *values,
                          const tl_gradients *gradients, tl_error *error)
{
    (void)error;
    FOR_EACH_INDEX(at, positions->size) tl_read_one(state, positions, at, values, gradients);
    return TL_OK;
}

static void spread_stencil(const tl_stencil *stencil, const int64_t size[3], double value, float *channel)
{
    const tl_axis_taps *x = &stencil->axes[0], *y = &stencil->axes[1], *z = &stencil->axes[2];
    for (int k = 0; k < z->count; k++)
        for (int j = 0; j < y->count; j++)
            for (int i = 0; i < x->count; i++)
                if ((x->index[i] | y->index[j] | z->index[k]) >= 0)
                    channel[(z->index[k] * size[1] + y->index[j]) * size[0] + x->index[i]] +=
                        (float)(value * x->weight[i] * y->weight[j] * z->weight[k]);
}

static tl_status spread(void *state, const tl_positions *positions, const tl_field *values, float *image,
                        tl_error *error)
{
    (void)error;
    const tl_sampling *problem = &((tl_host_sampler *)state)->problem;
    int64_t count = tl_element_count(problem->size);
    memset(image, 0, (size_t)(count * problem->channels) * sizeof *image);
    FOR_EACH_INDEX(at, positions->size)
    {
        tl_stencil stencil;
        if (!tl_find_stencil(problem, positions, at, &stencil)) continue;
        for (int64_t channel = 0; channel < problem->channels; channel++)
            spread_stencil(&stencil, problem->size,
                           ((float *)values->data)[tl_field_offset(values, channel, at[0], at[1], at[2])],
                           image + channel * count);
    }
    return TL_OK;
}

static tl_status differentiate(void *state, const tl_positions *positions, const tl_field *weights,
                               double *by_matrix, const tl_field *by_vectors, tl_error *error)
{
    (void)error;
    double sums[12] = {0};
    FOR_EACH_INDEX(at, positions->size) tl_differentiate_one(state, positions, at, weights, sums, by_vectors);
    if (by_matrix) memcpy(by_matrix, sums, sizeof sums);
    return TL_OK;
}

static void filter_line(const tl_line_filter *filter, const tl_field *from, int64_t from_start,
                        const tl_field *to, float *line, double *sums)
{
    int axis = filter->axis;
    int64_t shorter = (filter->transpose ? to : from)->size[axis];
    memset(sums, 0, (size_t)to->size[axis] * sizeof *sums);
    for (int64_t i = 0; i < shorter + 2 * filter->margin; i++)
        for (int64_t k = -filter->radius; k <= filter->radius; k++) {
            int64_t j = tl_fold(i - filter->margin + k, shorter, filter->boundary);
            double tap = filter->taps[k < 0 ? -k : k];
            if (j >= 0)
                sums[filter->transpose ? j : i] +=
                    tap * tl_element(from->data, from->type,
                                     from_start + (filter->transpose ? i : j) * from->step[axis]);
            else if (!filter->transpose)
                sums[i] += tap * filter->fill;
        }
    for (int64_t i = 0; i < to->size[axis]; i++) line[i * to->step[axis]] = (float)sums[i];
}

static tl_status filter_lines(tl_context *context, const tl_line_filter *filter, const tl_field *from,
                              const tl_field *to, tl_error *error)
{
    (void)context;
    double *sums = tl_allocate(to->size[filter->axis], sizeof *sums, error);
    if (!sums) return TL_ERROR_MEMORY;
    int64_t starts[3] = {to->size[0], to->size[1], to->size[2]};
    starts[filter->axis] = 1;
    for (int64_t channel = 0; channel < to->channels; channel++) FOR_EACH_INDEX(at, starts)
        {
            filter_line(filter, from, tl_field_offset(from, channel, at[0], at[1], at[2]), to,
                        (float *)to->data + tl_field_offset(to, channel, at[0], at[1], at[2]), sums);
        }
    free(sums);
    return TL_OK;
}

static tl_status lerp(tl_context *context, const tl_lerping *problem, tl_error *error)
{
    (void)context;
    (void)error;
    for (int64_t i = 0; i < problem->count; i++) tl_lerp_one(problem, i);
    return TL_OK;
}

const tl_sampler_table tl_reference_sampler = {
    create, free, load, read_all, spread, differentiate, filter_lines, lerp, tl_reference_grid_sample};
