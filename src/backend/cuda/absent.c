/* Stands in for this folder in a build without nvcc. */
#include "backend/backend.h"

int32_t tl_gpu_count(void) { return 0; }

tl_status tl_open_cuda(tl_context *context, const char *variant, tl_error *error)
{
    (void)context;
    (void)variant;
    return TL_FAIL(error, TL_ERROR_DEVICE, "this build has no GPU kernels, which need nvcc");
}

void tl_context_enter(tl_context *context) { (void)context; }
void tl_context_leave(tl_context *context) { (void)context; }
void tl_imitate_oldest_gpu(tl_context *context) { (void)context; }
