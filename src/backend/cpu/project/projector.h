/* Matched projectors. Each output belongs to one task, which sums it in a fixed order, so the bits do
 * not depend on the threads. */
#pragma once

#include "backend/cpu/backproject/backprojector.h"
#include "backend/projection.h"

/* The first picks one of the other two. Voxel columns serve the distance model, and joseph on upright
 * detectors. Tracing serves the rest. */
extern const tl_projector_table tl_cpu_projector, tl_voxel_column_projector, tl_ray_driven_projector;

typedef struct tl_pixel_box {
    tl_span columns, rows;
} tl_pixel_box;

/* Holds every pixel that some model lets touch the box of voxels. */
tl_pixel_box tl_pixels_of_box(const tl_rays *rays, int64_t view, const int64_t first[3],
                              const int64_t size[3]);

/* Voxel column kernels see the volume as [slab][y][x][z], with this many zero voxel columns on each side. */
enum { TL_PACKED_BORDER = 3 };

typedef struct tl_projector_layout {
    const tl_rays *rays;
    bool joseph;
    tl_packing packing;  /* for the back direction; a slab is as high as a brick */
    int64_t band, group; /* the most columns and views in a bundle */
    int64_t bundle_floats;
    int64_t line_pitch, slab_pitch; /* of the packed volume */
} tl_projector_layout;

/* One task of the forward direction: a band of columns in a group of views. */
typedef struct tl_bundle {
    const float *voxel_columns; /* voxel (0, 0, 0) */
    const int64_t *views;
    int64_t count;
    tl_span columns;
    float *projections; /* the group's first view, to add to */
    float *sums;        /* the layout's `bundle_floats`, with any values */
} tl_bundle;

/* What a task of the back direction reads. */
typedef struct tl_packed_subset {
    const float *data;
    const int64_t *views;
    int64_t count, stride;
} tl_packed_subset;

typedef struct tl_projector_kernel {
    const char *name;
    void (*plan)(tl_projector_layout *layout); /* fills in the packing and the size of bundles */
    /* Packs line `y` of the slab that begins at `first_slice`. */
    void (*pack_line)(const tl_projector_layout *layout, const float *volume, int64_t first_slice, int64_t y,
                      float *line);
    void (*project)(const tl_projector_layout *layout, const tl_bundle *bundle);
    /* `packed` starts as zeros, and borders are left so. */
    void (*pack_view)(const tl_projector_layout *layout, int64_t view, const float *pixels,
                      int64_t first_slice, float *packed);
    void (*backproject)(const tl_projector_layout *layout, const tl_packed_subset *subset,
                        const tl_brick *brick);
} tl_projector_kernel;
