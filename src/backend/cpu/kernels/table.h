/* Every kernel, compiled for the instruction set whose file includes this. */
#pragma once

#include "backend/cpu/cpu.h"
#include "backend/cpu/kernels/filter_rows.h"
#include "backend/cpu/kernels/general.h"
#include "backend/cpu/kernels/slices.h"
#ifdef HAS_PERMUTE
#include "backend/cpu/kernels/upright.h"
#endif

static const tl_brick_kernel *const brick_kernels[] = {&slices_kernel,
#ifdef HAS_PERMUTE
                                                       &upright_kernel,
#endif
                                                       &general_kernel};

const tl_cpu_kernels KERNELS = {LANES, brick_kernels, filter_rows};
