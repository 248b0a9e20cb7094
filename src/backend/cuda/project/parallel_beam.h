/* The distance model for parallel beams, on the tensor cores. Its weight is a product: the overlap of a pixel
 * with a voxel's segment across the view's axis, their overlap along z, and a gain for each view. */
#pragma once

#include "backend/cuda/kernels.h"
#include "backend/cuda/project/operators.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const tl_cuda_operator tl_cuda_parallel_forward, tl_cuda_parallel_adjoint;

enum {
    TL_GROUP_SLICES = 64,
    TL_PACKED_BYTES = 4 * TL_GROUP_SLICES + 16, /* for one pixel or voxel of a group */
    TL_LARGEST_BYTES = 256                      /* ahead of packed data, for its largest magnitude */
};

/* Leaves the bits of the largest magnitude in `largest`. */
cudaError_t tl_launch_find_largest(const tl_cuda_device *gpu, const float *values, int64_t lines, int length,
                                   int64_t pitch, unsigned *largest);

/* The ray's length from plane to plane, times the most of a pixel's width that one voxel covers. */
TL_INLINE double tl_slice_gain(const double voxel[2], const tl_ray_view *view, const tl_view_map *map)
{
    return hypot(view->source[0] * voxel[0], view->source[1] * voxel[1]) / fabs(view->source[view->axis]) *
           fmin(1., fabs(map->column[!view->axis]));
}

/* False if the voxels are too wide. `batch` is the most views in a launch. */
bool tl_fit_tensor_transpose(const tl_rays *rays, int64_t batch, tl_tensor_tiling *tiling);

/* `most_gain` bounds every view's gain times its rows to a slice. */
cudaError_t tl_launch_tensor_transpose(const tl_cuda_pair *pair, const tl_cuda_backprojection *job,
                                       const tl_view_list *list, double most_gain, tl_tensor_tiling tiling,
                                       void *scratch);

/* Where a view's rays cross the planes along its axis. Column edge j meets plane n at start + j * pitch + n *
 * slope, where voxel k runs from k to k + 1. Columns count backwards if that makes the pitch positive. */
typedef struct tl_track {
    double start, pitch, slope;
    bool mirrored;
} tl_track;

TL_INLINE tl_track tl_track_view(const tl_view_map *map, int axis, int64_t columns)
{
    double inverse = 1 / map->column[!axis], edge = inverse < 0 ? (double)columns - 0.5 : -0.5;
    tl_track track = {(edge - map->column[3]) * inverse + 0.5, fabs(inverse), -map->column[axis] * inverse,
                      inverse < 0};
    return track;
}

enum {
    TL_BUNDLE_VIEWS = 16,
    TL_STRIP_TILES = 8,
    TL_BUNDLED_VIEWS = 480 /* as many as a launch's 4 KiB of arguments hold */
};

/* A block projects a strip of columns for a bundle of views, which share the voxels that it stages. */
typedef struct tl_strip_tiling {
    int tile_columns;
    int room;   /* for the staged voxels of one plane */
    int batch;  /* the most views at one time */
    int groups; /* of slices at one time */
    int64_t packed_bytes, scratch_bytes;
} tl_strip_tiling;

/* Views with one axis. */
typedef struct tl_bundled_views {
    int axis, count, bundles;
    int views[TL_BUNDLED_VIEWS];
    int places[TL_BUNDLED_VIEWS];          /* in the projections */
    uint16_t starts[TL_BUNDLED_VIEWS + 1]; /* of each bundle, and then the end */
} tl_bundled_views;

/* False if the voxels are too wide or too narrow. */
bool tl_fit_strips(const tl_cuda_pair *pair, tl_strip_tiling *tiling);

/* Adds to the projections. The scratch starts with the volume's largest magnitude. */
cudaError_t tl_launch_strips(const tl_cuda_pair *pair, const float *volume, float *projections,
                             const tl_bundled_views *batch, tl_strip_tiling tiling, void *scratch);

#ifdef __cplusplus
}
#endif
