#include "backend/driver.h"

#include <cuda.h>
#include <dlfcn.h>

/* The runtime gives one error for a driver that is too old and for none, so this asks the driver itself. It
 * stays loaded, as it does for the runtime: it may have started threads. */
bool tl_gpu_may_be_present(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!driver) return false;
    CUresult (*start)(unsigned flags) = NULL;
    *(void **)&start = dlsym(driver, "cuInit");
    const CUresult result = start ? start(0) : CUDA_ERROR_UNKNOWN;
    dlclose(driver);
    return result != CUDA_ERROR_NO_DEVICE && result != CUDA_ERROR_STUB_LIBRARY;
}
