/* The CPU back end. Plans and threads are plain C, and call the kernels of one instruction set. */
#pragma once

#include "backend/backend.h"
#include "backend/cpu/backproject/backprojector.h"
#include "backend/cpu/correct/correct.h"
#include "backend/cpu/filter/filter.h"
#include "backend/cpu/fourier/gridding.h"
#include "backend/cpu/project/projector.h"
#include "backend/cpu/project/remap.h"
#include "backend/cpu/sample/sampler.h"
#include "backend/rebinning.h"

enum { TL_HELIX_BRICK = 16 }; /* voxel columns along x and along y */

/* What each instruction set's file makes of simd/table.h. */
typedef struct tl_cpu_kernels {
    int lanes;
    const tl_brick_kernel *const *bricks; /* from the most special to the one that suits every problem */
    tl_row_filter filter_rows;
    const tl_projector_kernel *parallel_beam_kernel, *parallel_lines_kernel, *ray_planes_kernel,
        *fan_beam_kernel;
    const tl_ray_tile_kernel *ray_tiles_kernel;
    const tl_sample_kernels *sampler;
    const tl_task *gridding_steps; /* their argument is a tl_lane_gridding */
    tl_task helix_brick;           /* its argument is a tl_helix_backprojection */
    const tl_correction_kernels *correction;
    tl_circle_filter convolve_circles;
    void (*remap_to_boxes)(const tl_remapped_line *line), (*remap_to_cells)(const tl_remapped_line *line);
    void (*compare_part)(const struct tl_comparing *job, int64_t part, int64_t *histogram);
} tl_cpu_kernels;

extern const tl_cpu_kernels tl_baseline_kernels, tl_avx2_kernels, tl_avx512_kernels;

extern const struct tl_matched_filter_table tl_cpu_matched_filter;
extern const tl_correction_table tl_cpu_correction;
extern const tl_rebin_table tl_cpu_rebin;

static inline const tl_cpu_kernels *tl_cpu_kernels_of(const tl_context *context) { return context->state; }

/* Zeroes on every thread, so that no one of them meets all the page faults. */
void tl_cpu_clear(tl_pool *pool, float *values, int64_t count);

tl_status tl_cpu_compare(tl_context *context, const struct tl_comparing *job, tl_error *error);
tl_status tl_cpu_gridding(tl_context *context, const tl_gridding *job, tl_error *error);
tl_status tl_cpu_combine(tl_context *context, const tl_combining *job, tl_error *error);
