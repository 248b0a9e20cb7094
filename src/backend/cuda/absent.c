/* Stands in for this folder in a build without nvcc. */
#include "backend/backend.h"

int32_t tl_gpu_count(void) { return 0; }

tl_status tl_open_cuda(tl_context *context, const char *variant, tl_error *error)
{
    (void)context;
    (void)variant;
    return TL_FAIL(error, TL_ERROR_DEVICE, "this build has no GPU kernels, as nvcc was not found");
}
