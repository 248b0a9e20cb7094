/* Finds a scan's metal, and the prior that its trace is replaced from. */
#pragma once

#include "estimate/overview.h"
#include "ops/correct/metal.h"

/* It starts zeroed. */
typedef struct tl_found_metal {
    bool is_found;
    tl_metal metal;
    tl_range box[3]; /* around all of it, in millimetres */
    double volume;   /* in cubic millimetres */
    double typical;  /* a line integral without it */
    tl_held prior, kept;
} tl_found_metal;

/* With a threshold of 0, metal is what stands far out from the rest of the object. */
tl_status tl_find_metal(tl_fit_input *input, double threshold, tl_found_metal *found, tl_error *error);
void tl_found_metal_free(tl_found_metal *found);

static inline int64_t tl_metal_bytes(const tl_found_metal *found)
{
    return tl_held_bytes(&found->prior) + tl_held_bytes(&found->kept);
}
