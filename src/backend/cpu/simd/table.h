/* Every kernel, compiled for the instruction set whose file includes this. */
#pragma once

#include "backend/cpu/backproject/any_geometry.h"
#include "backend/cpu/backproject/helix.h"
#include "backend/cpu/backproject/independent_slices.h"
#include "backend/cpu/correct/outliers_and_stripes.h"
#include "backend/cpu/correct/phase_retrieval.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/filter/filter_rows.h"
#include "backend/cpu/fourier/steps.h"
#include "backend/cpu/project/fan_beam.h"
#include "backend/cpu/project/parallel_beam.h"
#include "backend/cpu/project/parallel_lines.h"
#include "backend/cpu/project/ray_planes.h"
#include "backend/cpu/project/ray_tiles.h"
#include "backend/cpu/project/remap_line.h"
#include "backend/cpu/register/metric.h"
#include "backend/cpu/sample/line_filters.h"
#include "backend/cpu/sample/tiles.h"

#ifdef HAS_PERMUTE
#include "backend/cpu/backproject/single_row.h"
#include "backend/cpu/backproject/upright_detector.h"

static const tl_brick_kernel *const brick_kernels[] = {&planar_kernel, &slices_kernel, &upright_kernel,
                                                       &general_kernel};
#else
static const tl_brick_kernel *const brick_kernels[] = {&slices_kernel, &general_kernel};
#endif

static const tl_sample_kernels sample_kernels = {read_tile, filter_line_block, lerp_range};

static const tl_correction_kernels correction_kernels = {row_integrals,    replace_in_row, find_row_stripes,
                                                         subtract_stripes, to_spectrum,    from_spectra};

const tl_cpu_kernels KERNELS = {LANES,
                                brick_kernels,
                                filter_rows,
                                &parallel_beam_kernel,
                                &parallel_lines_kernel,
                                &ray_planes_kernel,
                                &fan_beam_kernel,
                                &ray_tiles_kernel,
                                &sample_kernels,
                                gridding_steps,
                                .helix_brick = backproject_helix,
                                .compare_part = compare_points,
                                .correction = &correction_kernels,
                                .convolve_circles = convolve_circles,
                                .remap_to_boxes = remap_to_boxes,
                                .remap_to_cells = remap_to_cells};
