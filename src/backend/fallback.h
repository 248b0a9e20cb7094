/* Fills the slots that a back end leaves empty. */
#pragma once

#include "backend/adjoints.h"
#include "backend/correcting.h"
#include "backend/matched_filtering.h"
#include "backend/pinned.h"
#include "backend/posing.h"
#include "backend/rebinning.h"
#include "backend/sampling.h"
#include "backend/vectors.h"

typedef struct tl_kernel_tables {
    tl_backend backend;
    tl_memory_table memory;
    tl_pinned_table pinned;
    tl_filter_table filter;
    tl_matched_filter_table matched_filter;
    tl_backprojector_table backprojector;
    tl_projector_table projector;
    tl_sampler_table sampler;
    tl_vector_table vector;
    tl_correction_table correction;
    tl_rebin_table rebin;
    tl_gradient_table gradient;
    tl_adjoint_table adjoint;
} tl_kernel_tables;

/* Gives a context that `own` has opened its `backend`, in `tables`, which must live as long. */
void tl_register_backend(tl_context *context, const tl_backend *own, tl_kernel_tables *tables);
