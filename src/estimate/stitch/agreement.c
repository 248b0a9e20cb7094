#include "estimate/stitch/agreement.h"

#include "core/memory.h"

#include <stdlib.h>

enum { STEP = 2, FEWEST_CHANGES = 500, SHORTEST_HALVED = 16 };

static tl_status lay_on_fixed(tl_context *context, const tl_block_means *fixed, const tl_block_means *moving,
                              const tl_affine *transform, const tl_array *laid, tl_error *error)
{
    const tl_affine to_index = tl_affine_inverse(&moving->placement),
                    to_world = tl_affine_after(transform, &fixed->placement),
                    matrix = tl_affine_after(&to_index, &to_world);
    tl_sampler_options reading = tl_sampler_defaults();
    reading.boundary = TL_BOUNDARY_BOX;
    reading.fill = NAN;
    tl_resample_options options = tl_resample_defaults();
    options.matrix = &matrix;
    tl_sampler *sampler = NULL;
    tl_status status = tl_sampler_create(context, &moving->means, &reading, &sampler, error);
    if (status == TL_OK) status = tl_resample(sampler, laid, &options, error);
    tl_sampler_free(sampler);
    return status;
}

/* Of the changes along `axis`; or 0 if there are so few that chance could give any. */
static double correlate(const tl_array *first, const float *second, int axis)
{
    const int64_t along = STEP * first->strides[axis];
    int64_t ends[3] = {first->shape[0], first->shape[1], first->shape[2]}, count = 0;
    ends[axis] -= STEP;
    double common = 0, own = 0;
    for (int64_t line = 0; line < ends[0] * ends[1]; line++) {
        for (int64_t x = 0; x < ends[2]; x++) {
            const int64_t at = tl_array_offset(first, line / ends[1], line % ends[1], x);
            const float *a = (const float *)first->data + at, *b = second + at;
            const double of_a = a[along] - *a, of_b = b[along] - *b;
            if (isnan(of_a + of_b)) continue;
            common += 2 * of_a * of_b;
            own += of_a * of_a + of_b * of_b;
            count++;
        }
    }
    return count >= FEWEST_CHANGES && own > 0 ? common / own : 0;
}

/* Adds up pairs along each long axis, in place. False if there is none. */
static bool halve(tl_array *first, float *second)
{
    bool has_halved = false;
    for (int axis = 0; axis < 3; axis++) {
        if (first->shape[axis] < SHORTEST_HALVED) continue;
        const int64_t next = first->strides[axis];
        first->shape[axis] /= 2;
        first->strides[axis] *= 2;
        for (int64_t line = 0; line < first->shape[0] * first->shape[1]; line++)
            for (int64_t x = 0; x < first->shape[2]; x++) {
                const int64_t at = tl_array_offset(first, line / first->shape[1], line % first->shape[1], x);
                ((float *)first->data)[at] += ((float *)first->data)[at + next];
                second[at] += second[at + next];
            }
        has_halved = true;
    }
    return has_halved;
}

/* Noise hides the details at a fine scale, and a fine texture is lost at a coarse one, so the best scale
 * counts. */
tl_status tl_compare_details(tl_context *context, tl_block_means *fixed, const tl_block_means *moving,
                             const tl_affine *transform, int axis, double *agreement, tl_error *error)
{
    tl_array laid = fixed->means;
    laid.data = tl_allocate_aligned(tl_element_count(laid.shape), sizeof(float), error);
    if (!laid.data) return TL_ERROR_MEMORY;
    const tl_status status = lay_on_fixed(context, fixed, moving, transform, &laid, error);
    *agreement = 0;
    for (bool goes_on = status == TL_OK; goes_on; goes_on = halve(&fixed->means, laid.data))
        *agreement = fmax(*agreement, correlate(&fixed->means, laid.data, axis));
    free(laid.data);
    return status;
}
