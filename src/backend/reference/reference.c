#include "backend/reference/reference.h"

#include "backend/adjoints.h"
#include "backend/correcting.h"
#include "backend/masking.h"
#include "backend/matched_filtering.h"
#include "backend/posing.h"
#include "backend/rebinning.h"
#include "backend/vectors.h"

#include <stdio.h>

tl_status tl_open_reference(tl_context *context, const char *variant, tl_error *error)
{
    static const tl_backend backend = {
        .memory = &tl_host_memory,
        .correction = &tl_reference_correction,
        .filter = &tl_reference_filter,
        .matched_filter = &tl_reference_matched_filter,
        .backprojector = &tl_reference_backprojector,
        .projector = &tl_reference_projector,
        .rebin = &tl_reference_rebin,
        .sampler = &tl_reference_sampler,
        .vector = &tl_host_vector,
        .gradient = &tl_host_gradient,
        .adjoint = &tl_host_adjoint,
        .mask = tl_mask_on_host,
    };
    if (variant)
        return TL_FAIL(error, TL_ERROR_INPUT, "the device \"reference\" takes nothing after a colon");
    context->backend = &backend;
    snprintf(context->info.name, sizeof context->info.name, "reference");
    snprintf(context->info.description, sizeof context->info.description, "scalar code in double precision");
    return TL_OK;
}
