#include "backend/reference/reference.h"

#include "backend/vectors.h"

#include <stdio.h>

static tl_status open_reference(tl_context *context, const char *variant, tl_error *error)
{
    if (variant)
        return TL_FAIL(error, TL_ERROR_INPUT, "the device \"reference\" takes nothing after a colon");
    snprintf(context->info.name, sizeof context->info.name, "reference");
    snprintf(context->info.description, sizeof context->info.description, "scalar code in double precision");
    return TL_OK;
}

const tl_backend tl_reference_backend = {
    .name = "reference",
    .open = open_reference,
    .memory = &tl_host_memory,
    .correction = &tl_reference_correction,
    .filter = &tl_reference_filter,
    .matched_filter = &tl_reference_matched_filter,
    .backprojector = &tl_reference_backprojector,
    .projector = &tl_reference_projector,
    .rebin = &tl_reference_rebin,
    .sampler = &tl_reference_sampler,
    .vector = &tl_host_vector,
    .gradient = &tl_reference_gradient,
    .adjoint = &tl_reference_adjoint,
    .compare = tl_reference_compare,
    .gridding = tl_reference_gridding,
    .mask = tl_reference_mask,
    .remap = tl_reference_remap,
};
