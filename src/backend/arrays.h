/* Arrays of any number of axes. */
#pragma once

#include "backend/backend.h"

tl_status tl_check_axes(const tl_array *array, int64_t *elements, tl_error *error);

/* The same shape with contiguous strides. */
tl_array tl_packed(tl_array array);
bool tl_is_packed(const tl_array *array);

/* tl_context_copy, for a caller that has entered the context. */
tl_status tl_copy_array(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error);
