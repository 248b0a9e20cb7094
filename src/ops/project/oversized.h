/* A matched pair on host arrays that do not fit the GPU.  The bodies are in src/stream/. */
#pragma once

#include "ops/project/projector.h"

/* Whether host arrays with this many views would pass the GPU's budget, for a model that can go in slabs. */
bool tl_is_oversized(const tl_projector *plan, int64_t views);

/* On host arrays of three axes, with any type and strides, and within about `bytes` on the device. */
tl_status tl_apply_in_slabs(tl_projector *plan, bool forward, const tl_array *volume,
                            const tl_array *projections, const tl_application *use, int64_t bytes,
                            tl_error *error);
