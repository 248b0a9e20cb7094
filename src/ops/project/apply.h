/* One call of a projector's plan, in one piece. */
#pragma once

#include "ops/project/projector.h"

/* One of the caller's arrays, as items of three axes. */
typedef struct tl_batch {
    tl_array first;
    int64_t items, item_stride;
    tl_stand_in *stand_in;
    tl_array floats, on_device; /* of the current item: as float32, and where the kernels use it */
} tl_batch;

static inline tl_array tl_item_of(const tl_batch *array, int64_t index)
{
    tl_array item = array->first;
    item.data = (char *)item.data + index * array->item_stride * (int64_t)tl_type_size(item.type);
    return item;
}

typedef struct tl_projector_call {
    bool forward;
    tl_batch volume, projections;
    tl_application use;
} tl_projector_call;

/* Fills in a call that has its direction. */
tl_status tl_check_projector_call(tl_projector *plan, const tl_array *volume, const tl_array *projections,
                                  const tl_apply_options *options, tl_projector_call *call, tl_error *error);

/* It reports to the plan's `progress`. */
tl_status tl_run_projector_call(tl_projector *plan, tl_projector_call *call, tl_error *error);
