#include "estimate/register/pyramid.h"

#include "core/memory.h"
#include "geometry/affine.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_TAPS = 6, FEWEST_TO_HALVE = 16, COARSEST_VOXELS = 2000, COARSEST_PIXELS = 500 };

/* Output i weighs the inputs from step * i + first on. */
typedef struct binomial {
    int step, first, count;
    float weights[MOST_TAPS];
} binomial;

static const binomial KEEP = {1, 0, 1, {1}}, SMOOTH = {1, -1, 3, {0.25F, 0.5F, 0.25F}},
                      HALVE = {2, -2, 6, {0x1p-5F, 0x5p-5F, 0xAp-5F, 0xAp-5F, 0x5p-5F, 0x1p-5F}};

/* The taps of one output that lie among `length` inputs, with weights that add up to 1. Here and around
 * holes, a tap goes with its mirror image, since smoothing from one side would shift what the image shows. */
static binomial taps_within(const binomial *filter, int64_t output, int64_t length)
{
    const int64_t start = filter->step * output + filter->first;
    const int skipped = (int)tl_max(0, tl_max(-start, start + filter->count - length));
    binomial taps = {filter->step, (int)start + skipped, filter->count - 2 * skipped, {0}};
    float total = 0;
    for (int k = 0; k < taps.count; k++) total += filter->weights[skipped + k];
    for (int k = 0; k < taps.count; k++) taps.weights[k] = filter->weights[skipped + k] / total;
    return taps;
}

/* NaN if only the outermost taps are left. So left-out values neither leak nor spread. */
static float mean_around_holes(const binomial *taps, const float *from, int64_t stride)
{
    float sum = 0, total = 0;
    for (int k = 0; k < taps->count; k++) {
        if (!isfinite(from[k * stride]) || !isfinite(from[(taps->count - 1 - k) * stride])) continue;
        sum += taps->weights[k] * from[k * stride];
        total += taps->weights[k];
    }
    return total > 0.25F ? sum / total : NAN;
}

static inline __attribute__((always_inline)) bool weigh(const float *weights, int taps, const float *from,
                                                        int64_t stride, int step, float *restrict to,
                                                        int64_t count)
{
    int finite = 1;
    for (int64_t i = 0; i < count; i++) {
        float sum = weights[0] * from[step * i];
        for (int k = 1; k < taps; k++) sum += weights[k] * from[step * i + k * stride];
        to[i] = sum;
        finite &= fabsf(sum) <= FLT_MAX;
    }
    return finite;
}

/* Output i has its first tap at from[step * i]. Returns whether all are finite. */
static bool blend(const binomial *taps, const float *from, int64_t stride, int step, float *to, int64_t count)
{
    bool finite; /* Constant counts let the compiler vectorise. */
    if (taps->count == SMOOTH.count && step == 1)
        finite = weigh(taps->weights, SMOOTH.count, from, stride, 1, to, count);
    else if (taps->count == HALVE.count && step == 1)
        finite = weigh(taps->weights, HALVE.count, from, stride, 1, to, count);
    else if (taps->count == HALVE.count)
        finite = weigh(taps->weights, HALVE.count, from, 1, 2, to, count);
    else
        finite = weigh(taps->weights, taps->count, from, stride, step, to, count);
    if (finite) return true;
    finite = true;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(to[i])) to[i] = mean_around_holes(taps, from + step * i, stride);
        finite = finite && isfinite(to[i]);
    }
    return finite;
}

static bool filter_row(const binomial *filter, const float *from, int64_t length, float *to, int64_t count)
{
    bool finite = true;
    for (int64_t x = 0, run; x < count; x += run) {
        const binomial taps = taps_within(filter, x, length);
        run = taps.count < filter->count ? 1 : (length - taps.first - taps.count) / taps.step + 1;
        finite = blend(&taps, from + taps.first, 1, taps.step, to + x, run) && finite;
    }
    return finite;
}

typedef struct shrinking {
    const tl_scaled_image *from;
    tl_scaled_image *to;
    const binomial *filters[3];
    float *scratch; /* a slice and a row of the input, for each worker */
    atomic_bool has_holes;
} shrinking;

static void shrink_slice(void *argument, int64_t z, int worker)
{
    shrinking *job = argument;
    const int64_t *size = job->from->size, *counts = job->to->size, area = size[0] * size[1];
    float *slice = job->scratch + worker * (area + size[0]), *row = slice + area;
    binomial taps = taps_within(job->filters[2], z, size[2]);
    blend(&taps, job->from->values + taps.first * area, area, 1, slice, area);
    for (int64_t y = 0; y < counts[1]; y++) {
        taps = taps_within(job->filters[1], y, size[1]);
        blend(&taps, slice + taps.first * size[0], size[0], 1, row, size[0]);
        if (!filter_row(job->filters[0], row, size[0], job->to->values + (z * counts[1] + y) * counts[0],
                        counts[0]))
            job->has_holes = true;
    }
}

static double spacing(const tl_scaled_image *image, int axis)
{
    return tl_length(tl_affine_column(&image->placement, axis));
}

static void find_box(tl_scaled_image *image)
{
    const int64_t *size = image->size;
    for (int i = 0; i < 3; i++)
        image->box[i] = image->has_holes ? (tl_span){size[i], 0} : (tl_span){0, size[i]};
    for (int64_t line = 0; image->has_holes && line < size[1] * size[2]; line++) {
        const float *row = image->values + line * size[0];
        const int64_t y = line % size[1], z = line / size[1];
        tl_span found[] = {{0, size[0]}, {y, y + 1}, {z, z + 1}};
        while (found->first < found->end && isnan(row[found->first])) found->first++;
        while (found->first < found->end && isnan(row[found->end - 1])) found->end--;
        for (int i = 0; i < 3 && found->first < found->end; i++)
            image->box[i] = (tl_span){tl_min(image->box[i].first, found[i].first),
                                      tl_max(image->box[i].end, found[i].end)};
    }
}

static tl_status add_level(tl_context *context, const tl_scaled_image *from, const binomial *const filters[3],
                           tl_pyramid *pyramid, tl_error *error)
{
    tl_scaled_image *to = &pyramid->levels[pyramid->count++];
    shrinking job = {from, to, {filters[0], filters[1], filters[2]}, NULL, false};
    tl_affine to_finer = tl_affine_identity();
    for (int i = 0; i < 3; i++) {
        to->size[i] = from->size[i] / filters[i]->step;
        to_finer.rows[i][i] = filters[i]->step;
        to_finer.rows[i][3] = (filters[i]->step - 1) / 2.;
    }
    to->placement = tl_affine_after(&from->placement, &to_finer);
    to->values = tl_allocate_aligned(tl_element_count(to->size), sizeof(float), error);
    if (!to->values) return TL_ERROR_MEMORY;
    job.scratch = tl_allocate_aligned(tl_pool_size(context->pool) * from->size[0] * (from->size[1] + 1),
                                      sizeof(float), error);
    if (!job.scratch) return TL_ERROR_MEMORY;
    tl_pool_run(context->pool, to->size[2], shrink_slice, &job);
    free(job.scratch);
    to->has_holes = job.has_holes;
    find_box(to);
    return TL_OK;
}

/* Replaces an array on a GPU with its copy in `*memory`, which is for free(). */
static tl_status bring_to_host(tl_context *context, tl_array *array, void **memory, tl_error *error)
{
    if (array->device == TL_HOST) return TL_OK;
    *memory = tl_allocate_aligned(tl_element_count(array->shape), tl_type_size(array->type), error);
    if (!*memory) return TL_ERROR_MEMORY;
    const tl_array far = *array;
    *array = tl_contiguous_array(*memory, far.type, TL_HOST, far.shape);
    return tl_context_copy(context, array, &far, error);
}

typedef struct masking {
    const tl_array *mask;
    float *values;
} masking;

static void mask_slice(void *argument, int64_t z, int worker)
{
    (void)worker;
    const masking *job = argument;
    const tl_array *mask = job->mask;
    float *value = job->values + z * mask->shape[1] * mask->shape[2];
    for (int64_t y = 0; y < mask->shape[1]; y++)
        for (int64_t x = 0; x < mask->shape[2]; x++, value++)
            if (tl_element(mask->data, mask->type, tl_array_offset(mask, z, y, x)) == 0) *value = NAN;
}

/* Makes `values` contiguous float32 on the host, with NaN for the mask. `copies` are for free(). */
static tl_status as_floats(tl_context *context, tl_array *values, tl_array *mask, void *copies[3],
                           tl_error *error)
{
    TL_TRY(bring_to_host(context, values, &copies[0], error));
    if (!mask && values->type == TL_FLOAT32 && tl_array_is_contiguous(values)) return TL_OK;
    copies[1] = tl_allocate_aligned(tl_element_count(values->shape), sizeof(float), error);
    if (!copies[1]) return TL_ERROR_MEMORY;
    const tl_array floats = tl_contiguous_array(copies[1], TL_FLOAT32, TL_HOST, values->shape);
    tl_array_copy(context->pool, &floats, values);
    *values = floats;
    if (!mask) return TL_OK;
    TL_TRY(bring_to_host(context, mask, &copies[2], error));
    tl_pool_run(context->pool, mask->shape[0], mask_slice, &(masking){mask, floats.data});
    return TL_OK;
}

tl_status tl_pyramid_begin(tl_context *context, const tl_placed_volume *image, tl_image_kind kind,
                           const char *name, tl_pyramid *pyramid, tl_error *error)
{
    tl_array values, mask;
    TL_TRY(tl_import_array(context, image ? image->values : NULL, 0, name, &values, error));
    if (image->mask) {
        TL_TRY(tl_blame(error, tl_import_array(context, image->mask, 0, "its mask", &mask, error), name));
        TL_TRY(tl_blame(error, tl_array_expect_shape(&mask, values.shape, "its mask", error), name));
    }
    TL_TRY(tl_blame(error, tl_check_affine(&image->placement, "its placement", error), name));
    pyramid->axes = kind == TL_PICTURES ? 2 : 3;
    tl_scaled_image given = {.placement = image->placement};
    const binomial *filters[3];
    for (int i = 0; i < 3; i++) {
        given.size[i] = values.shape[2 - i];
        /* Reading between thick slices blurs enough, and a round blur is the same however the image turns. */
        const bool is_thin = spacing(&given, i) < M_SQRT2 * tl_finest_spacing(&given);
        filters[i] = kind == TL_SAMPLED_VOLUME && is_thin ? &SMOOTH : &KEEP;
        if (i < pyramid->axes && given.size[i] < 4)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s must have at least 4 samples along %c to be registered",
                           name, "xyz"[i]);
    }
    void *copies[3] = {NULL, NULL, NULL};
    tl_status status = as_floats(context, &values, image->mask ? &mask : NULL, copies, error);
    given.values = values.data;
    if (status == TL_OK) status = add_level(context, &given, filters, pyramid, error);
    for (int i = 0; i < 3; i++) free(copies[i]);
    return status;
}

static tl_status halve(tl_context *context, tl_pyramid *pyramid, const bool halved[3], tl_error *error)
{
    const tl_scaled_image *last = &pyramid->levels[pyramid->count - 1];
    const binomial *filters[3];
    for (int i = 0; i < 3; i++) filters[i] = halved[i] ? &HALVE : &KEEP;
    if (halved[0] || halved[1] || halved[2]) return add_level(context, last, filters, pyramid, error);
    pyramid->levels[pyramid->count++] = *last;
    return TL_OK;
}

/* Picks the axes that halving brings nearer to this size. False if the level would be too small to use. */
static bool plan_level(const tl_pyramid *pyramid, double millimetres, bool halved[3], bool *shrinks)
{
    const tl_scaled_image *last = &pyramid->levels[pyramid->count - 1];
    int64_t samples = 1;
    for (int i = 0; i < pyramid->axes; i++) {
        halved[i] = last->size[i] >= FEWEST_TO_HALVE && spacing(last, i) * M_SQRT2 < millimetres;
        samples *= last->size[i] >> halved[i];
    }
    if (!halved[0] && !halved[1] && !halved[2]) return true;
    *shrinks = true;
    return samples >= (pyramid->axes == 3 ? COARSEST_VOXELS : COARSEST_PIXELS);
}

tl_status tl_pyramids_grow(tl_context *context, tl_pyramid *moving, tl_pyramid *fixed, int *finest,
                           tl_error *error)
{
    const double spacings[] = {tl_finest_spacing(moving->levels), tl_finest_spacing(fixed->levels)};
    /* A pixel is blurred by its own area only, and so shows finer detail than an interpolated voxel. */
    const double detail = fmax(spacings[0], spacings[1] / (fixed->axes == 2 ? 2 : 1));
    *finest = 0;
    for (int level = 1; level < TL_MOST_SCALES; level++) {
        const double millimetres = ldexp(fmin(spacings[0], spacings[1]), level);
        bool halved[2][3] = {{false}}, shrinks = false;
        if (!plan_level(moving, millimetres, halved[0], &shrinks) ||
            !plan_level(fixed, millimetres, halved[1], &shrinks) || !shrinks)
            break;
        TL_TRY(halve(context, moving, halved[0], error));
        TL_TRY(halve(context, fixed, halved[1], error));
        if (millimetres <= detail) *finest = level;
    }
    return TL_OK;
}

void tl_pyramid_free(tl_pyramid *pyramid)
{
    for (int i = pyramid->count - 1; i >= 0; i--)
        if (i == 0 || pyramid->levels[i].values != pyramid->levels[i - 1].values)
            free(pyramid->levels[i].values);
}

int tl_levels_with(const tl_pyramid *pyramid, int first, int64_t samples)
{
    int end = first + 1;
    while (end < pyramid->count && tl_element_count(pyramid->levels[end].size) >= samples) end++;
    return end - first;
}

double tl_finest_spacing(const tl_scaled_image *image)
{
    return fmin(fmin(spacing(image, 0), spacing(image, 1)), spacing(image, 2));
}

tl_vector tl_middle_of(const tl_scaled_image *image)
{
    double index[3];
    for (int i = 0; i < 3; i++) index[i] = (double)(image->box[i].first + image->box[i].end - 1) / 2;
    return tl_affine_point(&image->placement, (tl_vector){index[0], index[1], index[2]});
}
