/* Copies of the volume in the layouts that forward kernels read. */
#pragma once

#include "backend/cpu/backproject/brick.h"
#include "backend/cpu/project/projector.h"

/* `from` has `lines` of that `length`. */
static void transpose_floats(const float *from, int64_t from_stride, float *to, int64_t to_stride,
                             int64_t lines, int64_t length, bool add)
{
    for (int64_t line = 0; line < lines; line += LANES)
        for (int64_t at = 0; at < length; at += LANES) {
            floats block[LANES];
            for (int i = 0; i < LANES; i++)
                block[i] = line + i < lines ? load_up_to(from + (line + i) * from_stride + at, length - at)
                                            : splat(0);
            /* The lines are too far apart for the processor to foresee. */
            for (int64_t next = line + LANES; next < tl_min(line + LANES + LANES, lines); next++)
                prefetch_floats(from + next * from_stride + at, 1);
            transpose(block);
            for (int i = 0; i < LANES; i++) {
                if (at + i >= length) continue;
                float *part = to + (at + i) * to_stride + line;
                store_up_to(part, add ? load_up_to(part, lines - line) + block[i] : block[i], lines - line);
            }
        }
}

static inline int64_t slab_slices(const tl_projector_layout *layout, int64_t first_slice)
{
    return tl_min(layout->packing.brick[2], layout->rays->space.size[2] - first_slice);
}

/* A wide brick cuts fewer rays short, but half its width gives a small volume more tasks. The threads have no
 * say, since a brick's size changes its rounding. */
static inline int64_t brick_side(const int64_t size[3], int64_t widest)
{
    const int64_t enough = 16;
    return tl_ceil_div(size[0], widest) * tl_ceil_div(size[1], widest) >= enough ? widest : widest / 2;
}

/* A slab is [y][x][z], as high as a brick. */
static void plan_voxel_columns(tl_projector_layout *layout)
{
    const int64_t *size = layout->rays->space.size, borders = 2 * (int64_t)TL_PACKED_BORDER;
    /* An odd count spreads the voxel columns of one x over the cache's sets. */
    layout->line_pitch = ((size[0] + borders) | 1) * layout->packing.brick[2];
    layout->slab_pitch = (size[1] + borders) * layout->line_pitch;
    layout->lines_together = 1;
}

KERNEL_INLINE float *first_voxel_column(const tl_projector_layout *layout, float *slab)
{
    return slab + TL_PACKED_BORDER * (layout->line_pitch + layout->packing.brick[2]);
}

static void pack_voxel_columns(const tl_projector_layout *layout, const float *volume, int64_t first_slice,
                               tl_span lines, float *slab)
{
    const int64_t *size = layout->rays->space.size;
    for (int64_t y = lines.first; y < lines.end; y++)
        transpose_floats(volume + (first_slice * size[1] + y) * size[0], size[1] * size[0],
                         first_voxel_column(layout, slab) + y * layout->line_pitch, layout->packing.brick[2],
                         slab_slices(layout, first_slice), size[0], false);
}
