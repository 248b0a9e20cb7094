/* Short, scalar and in double: the definition of each kernel. */
#pragma once

#include "backend/backend.h"

extern const tl_filter_table tl_reference_filter;
extern const tl_backprojector_table tl_reference_backprojector;

/* One voxel's sum over a batch in host memory. */
double tl_reference_voxel(const tl_backprojection *problem, const tl_view_batch *batch, int64_t x, int64_t y,
                          int64_t z);
