/* Stands in for this folder in a build without nvcc. */
#include "backend/driver.h"
#include "backend/imitation.h"
#include "backend/link.h"

int32_t tl_gpu_count(void) { return 0; }
bool tl_gpu_may_be_present(void) { return false; }

tl_status tl_open_cuda(tl_context *context, const char *variant, tl_error *error)
{
    (void)context;
    (void)variant;
    return TL_FAIL(error, TL_ERROR_DEVICE, "this build has no GPU kernels, which need nvcc");
}

void tl_context_enter(tl_context *context) { (void)context; }
void tl_context_leave(tl_context *context) { (void)context; }
void tl_imitate_gpu(tl_context *context, int capability) { (void)context, (void)capability; }

tl_status tl_link_open(tl_link *link, int32_t device, int64_t bytes, tl_error *error)
{
    (void)link, (void)device, (void)bytes;
    return tl_open_cuda(NULL, NULL, error);
}

tl_status tl_link_move(const tl_link *link, void *to, const void *from, int64_t bytes, tl_error *error)
{
    (void)link, (void)to, (void)from, (void)bytes;
    return tl_open_cuda(NULL, NULL, error);
}

void tl_link_close(tl_link *link) { (void)link; }
