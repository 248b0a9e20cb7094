/* Back projection runs in passes. A pass packs views into the layout that its kernel reads, and then
 * each task sums them all into one brick of the volume, in memory that stays in its core's cache. */
#pragma once

#include "backend/backprojection.h"

extern const tl_backprojector_table tl_cpu_backprojector;

/* The most that packing takes for each view of a batch, unless it is by slab, or the batch has one view. A
 * layout that needs more takes the batch in several passes. */
static inline int64_t tl_packed_view_floats(int64_t columns, int64_t rows)
{
    return (columns + 32) * (rows + 96);
}

/* What kernels are chosen by. They see a detector cropped to the size of the volume's largest footprint. */
typedef struct tl_brick_problem {
    tl_map_class map_class;
    int64_t slices, columns, rows;
    bool slices_land_on_rows; /* in each view, all the voxels of a slice have the same row */
    /* The most that one step moves a voxel, if the maps are upright. The change in depth is relative. */
    double rows_per_slice, columns_per_voxel, depth_per_voxel;
    bool plain; /* as in tl_backprojection; only the general kernel has it */
} tl_brick_problem;

typedef struct tl_packing {
    int64_t columns, rows; /* of the cropped detector */
    int64_t brick[3];      /* x, y, z */
    int64_t pitch;         /* floats in a line of the kernel's layout */
    int64_t floats;        /* in a packed view */
    int64_t parts;         /* tasks that pack one view */
    bool by_slab;          /* a view is packed anew for each slab of bricks, and `floats` is for one slab */
    bool plain;
} tl_packing;

/* One task's share of packing. */
typedef struct tl_view_part {
    const float *pixels;
    int64_t pitch;
    const tl_view_map *map;
    int64_t index;       /* below the packing's `parts` */
    int64_t first_slice; /* of the slab, if the packing is by slab */
} tl_view_part;

typedef struct tl_packed_views {
    const float *data;
    int64_t count, stride;
    const tl_view_map *maps;
} tl_packed_views;

typedef struct tl_brick {
    int64_t first[3], size[3]; /* smaller than the packing's at the volume's far faces */
    float *sums;               /* zeros, as many as a whole brick has voxels */
    float *voxels;             /* the brick's first, in the volume */
    int64_t line_stride, slice_stride;
    bool add;
} tl_brick;

/* Brick `index` of a contiguous volume, counted along x first. It leaves `sums` and `add` unset. */
tl_brick tl_select_brick(float *volume, const int64_t size[3], const int64_t whole[3], int64_t index);

typedef struct tl_brick_kernel {
    const char *name;
    /* Completes a packing that has its columns and rows. False if the kernel does not suit the problem. */
    bool (*plan)(const tl_brick_problem *problem, tl_packing *packing);
    /* `packed` starts as zeros, and borders are left so. */
    void (*pack)(const tl_packing *packing, const tl_view_part *part, float *packed);
    void (*backproject)(const tl_packing *packing, const tl_packed_views *views, const tl_brick *brick);
} tl_brick_kernel;
