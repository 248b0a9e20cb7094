/* What the GPU's driver says where CUDA's runtime cannot start. */
#pragma once

#include <stdbool.h>

/* False without a driver, or with one that finds no GPU. */
bool tl_gpu_may_be_present(void);
