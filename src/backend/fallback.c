#include "backend/fallback.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)
#define REFUSAL(function, ...)                                                                               \
    static tl_status function(tl_context *context, __VA_ARGS__, tl_error *error)                             \
    {                                                                                                        \
        return TL_FAIL(error, TL_ERROR_DEVICE, "%s has no kernel for %s: use the device \"cpu\"",            \
                       context->info.name, #function);                                                       \
    }
REFUSAL(pinned_staging, int64_t bytes, tl_pinned *pinned)
REFUSAL(sum_frames, const tl_array *frames, float scale, float *sum, bool add)
REFUSAL(filter, const tl_filtering *problem, void **state)
REFUSAL(matched_filter, const tl_matched_filtering *problem, void **state)
REFUSAL(mix_terms, const tl_term_mixing *job)
REFUSAL(backprojector, const tl_backprojection *problem, void **state, const char **kernel)
REFUSAL(projector, const tl_projection *problem, void **state, tl_projector_info *info)
REFUSAL(sampler, const tl_sampling *problem, void **state, tl_sampler_info *info)
REFUSAL(line_filter, const tl_line_filter *pass, const tl_field *from, const tl_field *to)
REFUSAL(lerp, const tl_lerping *problem)
REFUSAL(grid_sample, const struct tl_grid_sampling *job)
REFUSAL(vector_step, const tl_vector_call *call)
REFUSAL(ramp_step, const tl_ramp_call *call)
REFUSAL(total_variation, const tl_variation_call *call)
REFUSAL(integrals, const tl_levels *levels, const tl_array *frames, const tl_array *lines, int64_t *count)
REFUSAL(outliers, const tl_outliers *job, const tl_array *from, const tl_array *lines, int64_t *count)
REFUSAL(level_air, const int64_t columns[2], const tl_array *lines)
REFUSAL(bin, const int64_t across[2], const tl_array *from, const tl_array *to)
REFUSAL(remove_stripes, const tl_stripes *stripes, const tl_array *lines)
REFUSAL(retrieve_phase, const tl_phase *phase, const tl_array *lines)
REFUSAL(polynomial, const tl_polynomial *terms, const tl_array *lines)
REFUSAL(rebin, const tl_rebinning *job)
REFUSAL(warp, const tl_warping *job)
REFUSAL(combine, const tl_combining *job)
REFUSAL(helix_backprojector, const tl_helix_backprojection *job)
REFUSAL(pose_gradient, const tl_posing *job)
REFUSAL(swap, const tl_swapping *job)
REFUSAL(clear, float *values, int64_t count)
REFUSAL(splat, const tl_splatting *job)
REFUSAL(unwarp, const tl_warping *job, float *frames)
REFUSAL(compare, const struct tl_comparing *job)
REFUSAL(gridding, const struct tl_gridding *job)
REFUSAL(mask, const struct tl_masking *job)
REFUSAL(remap, const struct tl_remapping *job)
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)

/* What needs a state is never reached, as none is ever created. */
static const tl_backend refusals = {
    .pinned = &(const tl_pinned_table){pinned_staging, NULL, NULL},
    .filter = &(const tl_filter_table){sum_frames, filter, NULL, NULL, free},
    .matched_filter = &(const tl_matched_filter_table){matched_filter, NULL, mix_terms, free},
    .backprojector = &(const tl_backprojector_table){backprojector, NULL, free},
    .projector = &(const tl_projector_table){projector, NULL, NULL, free, NULL},
    .sampler =
        &(const tl_sampler_table){sampler, free, NULL, NULL, NULL, NULL, line_filter, lerp, grid_sample},
    .vector = &(const tl_vector_table){vector_step, total_variation, ramp_step},
    .correction = &(const tl_correction_table){integrals, outliers, level_air, bin, remove_stripes,
                                               retrieve_phase, polynomial},
    .rebin = &(const tl_rebin_table){rebin, warp, combine, NULL, NULL, helix_backprojector},
    .gradient = &(const tl_gradient_table){pose_gradient},
    .adjoint = &(const tl_adjoint_table){swap, clear, splat, unwarp},
    .compare = compare,
    .gridding = gridding,
    .mask = mask,
    .remap = remap,
};

/* Every member of a table is a pointer to a function. */
static void *merge(void *table, size_t bytes, const char *own, const char *fallback)
{
    for (size_t at = 0; at < bytes; at += sizeof(void (*)(void))) {
        void (*slot)(void) = NULL;
        if (own) memcpy(&slot, own + at, sizeof slot);
        if (!slot && fallback) memcpy(&slot, fallback + at, sizeof slot);
        memcpy((char *)table + at, &slot, sizeof slot);
    }
    return table;
}

void tl_register_backend(tl_context *context, const tl_backend *own, tl_kernel_tables *tables)
{
    const tl_backend *fallback = context->device == TL_HOST ? &tl_reference_backend : &refusals;
    tl_backend *all = &tables->backend;
    *all = *own;
#define MERGE(name)                                                                                          \
    all->name =                                                                                              \
        merge(&tables->name, sizeof tables->name, (const char *)own->name, (const char *)fallback->name)
    MERGE(memory);
    MERGE(pinned);
    MERGE(filter);
    MERGE(matched_filter);
    MERGE(backprojector);
    MERGE(projector);
    MERGE(sampler);
    MERGE(vector);
    MERGE(correction);
    MERGE(rebin);
    MERGE(gradient);
    MERGE(adjoint);
    if (!own->compare) all->compare = fallback->compare;
    if (!own->gridding) all->gridding = fallback->gridding;
    if (!own->mask) all->mask = fallback->mask;
    if (!own->remap) all->remap = fallback->remap;
    context->backend = all;
}
