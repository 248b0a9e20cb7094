/* Projectors for tests of their kernels. */
#pragma once

#include "ops/project/projector.h"

#include <string.h>

static inline tl_projector_options model(tl_model which)
{
    tl_projector_options options = tl_projector_defaults();
    options.model = which;
    return options;
}

/* As a large scan takes it: left to itself, the forward kernel of prefix sums hands a small one to another.
 */
static inline int usual_shape(const tl_projector *plan, bool forward)
{
    return forward && strcmp(plan->info.forward_kernel, "prefix sums") == 0;
}
