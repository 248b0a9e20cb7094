/* Every kernel, compiled for the instruction set whose file includes this. */
#pragma once

#include "backend/cpu/cpu.h"
#include "backend/cpu/kernels/fan_pair.h"
#include "backend/cpu/kernels/filter_rows.h"
#include "backend/cpu/kernels/general.h"
#include "backend/cpu/kernels/helix.h"
#include "backend/cpu/kernels/phase_rows.h"
#include "backend/cpu/kernels/sample_lines.h"
#include "backend/cpu/kernels/sample_tiles.h"
#include "backend/cpu/kernels/sheet_pair.h"
#include "backend/cpu/kernels/slice_pair.h"
#include "backend/cpu/kernels/slices.h"
#include "backend/cpu/kernels/stripe_rows.h"

#ifdef HAS_PERMUTE
#include "backend/cpu/kernels/planar.h"
#include "backend/cpu/kernels/upright.h"

static const tl_brick_kernel *const brick_kernels[] = {&planar_kernel, &slices_kernel, &upright_kernel,
                                                       &general_kernel};
#else
static const tl_brick_kernel *const brick_kernels[] = {&slices_kernel, &general_kernel};
#endif

static const tl_sample_kernels sample_kernels = {locate_run, read_tile, filter_strip, lerp_range};

static const tl_correction_kernels correction_kernels = {row_integrals,    replace_in_row, find_row_stripes,
                                                         subtract_stripes, to_spectrum,    from_spectra};

const tl_cpu_kernels KERNELS = {LANES,
                                brick_kernels,
                                filter_rows,
                                &slice_pair,
                                &sheet_pair,
                                &fan_pair,
                                &sample_kernels,
                                .helix_brick = backproject_helix,
                                .correction = &correction_kernels,
                                .convolve_circles = convolve_circles};
