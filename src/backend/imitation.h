/* For tests, which run every card's choice of kernels on whichever GPU they have. */
#pragma once

#include "backend/backend.h"

/* Leaves a GPU no more than the shared memory and the staging of a compute capability, such as 75. */
void tl_imitate_gpu(tl_context *context, int capability);
