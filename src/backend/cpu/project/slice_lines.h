/* A few slices could not fill lanes along z. So each is taken by itself, and is held twice: as lines along x,
 * and as lines along y. */
#pragma once

#include "backend/cpu/project/packed_volume.h"

enum {
    WIDEST_SLICE_BRICK = 128,
    LINE_MARGIN = 5 * LANES /* zeros around a packed line: a window of four vectors, and its taps */
};

/* A rectangle of one slice, as lines across one axis's planes. */
typedef struct slice_lines {
    float *data; /* the first voxel */
    int64_t pitch, slice, first_voxel, length;
    tl_span planes;
} slice_lines;

/* An odd count of cache lines spreads the lines over the cache's sets. */
KERNEL_INLINE int64_t odd_pitch(int64_t floats_in_line)
{
    return (tl_ceil_div(floats_in_line, LINE_FLOATS) | 1) * LINE_FLOATS;
}

KERNEL_INLINE int64_t floats_in_lines(const int64_t size[3], int64_t margin)
{
    return margin + size[1] * odd_pitch(size[0] + margin) + size[0] * odd_pitch(size[1] + margin);
}

/* The lines along x come first. */
KERNEL_INLINE slice_lines lines_in(float *memory, const int64_t first[3], const int64_t size[3],
                                   int64_t margin, int axis)
{
    return (slice_lines){memory + margin + (axis == 0 ? size[1] * odd_pitch(size[0] + margin) : 0),
                         odd_pitch(size[!axis] + margin),
                         first[2],
                         first[!axis],
                         size[!axis],
                         {first[axis], first[axis] + size[axis]}};
}

KERNEL_INLINE slice_lines packed_lines(const tl_projector_layout *layout, float *slabs, int64_t slice,
                                       int axis)
{
    return lines_in(slabs + slice * layout->slab_pitch, (int64_t[]){0, 0, slice}, layout->rays->space.size,
                    LINE_MARGIN, axis);
}

KERNEL_INLINE slice_lines brick_lines(const tl_brick *brick, int axis)
{
    return lines_in(brick->sums, brick->first, brick->size, 0, axis);
}

static void plan_slice_lines(tl_projector_layout *layout)
{
    const int64_t *size = layout->rays->space.size, side = brick_side(size, WIDEST_SLICE_BRICK);
    layout->packing = (tl_packing){.brick = {side, side, 1}};
    layout->brick_floats = floats_in_lines(layout->packing.brick, 0);
    layout->lines_together = LINE_FLOATS;
    layout->slab_pitch = floats_in_lines(size, LINE_MARGIN);
}

static void pack_slice_lines(const tl_projector_layout *layout, const float *volume, int64_t slice,
                             tl_span lines, float *slab)
{
    const int64_t *size = layout->rays->space.size, first[3] = {0};
    const slice_lines along_x = lines_in(slab, first, size, LINE_MARGIN, 1),
                      along_y = lines_in(slab, first, size, LINE_MARGIN, 0);
    const float *from = volume + slice * size[1] * size[0];
    for (int64_t y = lines.first; y < lines.end; y++)
        memcpy(along_x.data + y * along_x.pitch, from + y * size[0], (size_t)size[0] * sizeof *from);
    transpose_floats(from + lines.first * size[0], size[0], along_y.data + lines.first, along_y.pitch,
                     lines.end - lines.first, size[0], false);
}

static void write_slice_lines(const tl_brick *brick)
{
    const slice_lines along_x = brick_lines(brick, 1), along_y = brick_lines(brick, 0);
    transpose_floats(along_y.data, along_y.pitch, along_x.data, along_x.pitch, brick->size[0], brick->size[1],
                     true);
    for (int64_t y = 0; y < brick->size[1]; y++)
        for (int64_t x = 0; x < brick->size[0]; x += LANES)
            write_voxels(brick, x, y, 0, load(along_x.data + y * along_x.pitch + x));
}
