/* Matched projectors. Each output belongs to one task, which sums it in a fixed order, so the bits do
 * not depend on the threads. */
#pragma once

#include "backend/cpu/project/block.h"
#include "backend/projection.h"

/* The first picks one of the others. Voxel columns serve the distance model, and joseph on upright detectors.
 * Ray tiles serve joseph elsewhere, and single rays the other models. */
extern const tl_projector_table tl_cpu_projector, tl_voxel_column_projector, tl_ray_tile_projector,
    tl_ray_driven_projector;

/* Whether the rays are parallel, horizontal and whole, and the detector stands: slices then share their
 * weights. */
bool tl_is_level_beam(const tl_rays *rays);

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
    tl_packing packing;             /* for the back direction; a slab is as high as a brick */
    int64_t band, group;            /* the most columns and views in a bundle */
    int64_t brick_floats;           /* of a brick's sums, which are cleared for its task */
    int64_t task_floats;            /* that any task has, if that is more */
    int64_t line_pitch, slab_pitch; /* of the packed volume */
    int64_t lines_together;         /* that one task packs */
} tl_projector_layout;

/* One task of the forward direction: a band of columns in a group of views. */
typedef struct tl_bundle {
    float *slabs; /* the packed volume, to read */
    const int64_t *views;
    int64_t count;
    tl_span columns;
    float *projections; /* the group's first view, to add to */
    float *sums;        /* the layout's `task_floats`, with any values */
} tl_bundle;

/* What a task of the back direction reads. */
typedef struct tl_packed_subset {
    const float *data, *projections; /* packed, and as they were given */
    const int64_t *views;
    int64_t count, stride;
} tl_packed_subset;

typedef struct tl_projector_kernel {
    const char *name;
    void (*plan)(tl_projector_layout *layout); /* fills in all but the first two fields */
    /* Of the slab that begins at `first_slice`. It starts as zeros, and borders are left so. */
    void (*pack_lines)(const tl_projector_layout *layout, const float *volume, int64_t first_slice,
                       tl_span lines, float *slab);
    void (*project)(const tl_projector_layout *layout, const tl_bundle *bundle);
    /* `packed` starts as zeros, and borders are left so. */
    void (*pack_view)(const tl_projector_layout *layout, int64_t view, const float *pixels,
                      int64_t first_slice, float *packed);
    void (*backproject)(const tl_projector_layout *layout, const tl_packed_subset *subset,
                        const tl_brick *brick);
} tl_projector_kernel;

/* One view of a call. */
typedef struct tl_ray_job {
    const tl_ray_space *space;
    const tl_ray_view *view;
    float *pixels;
} tl_ray_job;

typedef struct tl_ray_tile_kernel {
    /* Takes the steep rays or the others, and says whether any is steep. The box holds whole tiles. */
    bool (*project)(const tl_ray_job *job, tl_pixel_box pixels, const tl_block *volume, bool steep, bool add);
    void (*spread)(const tl_ray_job *job, tl_pixel_box pixels, tl_brick_sums *sums);
    /* `from` has `lines` of that `length`. */
    void (*transpose)(const float *from, int64_t from_stride, float *to, int64_t to_stride, int64_t lines,
                      int64_t length, bool add);
} tl_ray_tile_kernel;
