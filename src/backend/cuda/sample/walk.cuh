/* Which samples each thread takes: a few of a tile of the lattice, or of a run of sorted points. */
#pragma once

#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/kernels.h"

constexpr int WALK_THREADS = 256;

struct sample_walk {
    int shift[3];      /* a block's threads are 2^shift along each axis */
    unsigned tiles[3]; /* along each axis */
    int64_t blocks;

    /* A thread takes up to `repeats` samples along `axis`. These lead from one to the next. */
    int axis, repeats, stride;
    int64_t value_stride, vector_stride;
    double position_stride[3];

    double lowest[3], highest[3]; /* of the positions that read the image */
};

/* Compact tiles, whose reads overlap. What a short axis cannot use goes to the others. */
inline void tile_lattice(const tl_cuda_device *gpu, const int64_t size[3], sample_walk *walk)
{
    enum { MOST_REPEATS = 8, THREADS_TO_FILL = 4096 };
    int left = 8;
    for (int most : {4, 8})
        for (int axis = 0; axis < 3; axis++)
            for (; left > 0 && walk->shift[axis] < most && 1 << walk->shift[axis] < size[axis]; left--)
                walk->shift[axis]++;
    walk->shift[0] += left;
    walk->axis = size[2] > 1 ? 2 : size[1] > 1;
    walk->repeats =
        (int)tl_clamp(tl_element_count(size) / gpu->multiprocessors / THREADS_TO_FILL, 2, MOST_REPEATS);
    walk->blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        walk->tiles[axis] =
            tl_ceil_div(size[axis], (axis == walk->axis ? walk->repeats : 1) << walk->shift[axis]);
        walk->blocks *= walk->tiles[axis];
    }
    walk->stride = 1 << walk->shift[walk->axis];
}

inline sample_walk plan_walk(const tl_cuda_device *gpu, const tl_cuda_sampling *job)
{
    sample_walk walk = {};
    walk.stride = 32;
    walk.blocks = tl_ceil_div((int64_t)job->order.slabs * job->order.chunks, WALK_THREADS / 32);
    if (!job->order.starts) tile_lattice(gpu, job->positions.size, &walk);
    walk.value_stride = walk.stride * job->values.step[walk.axis];
    walk.vector_stride = walk.stride * job->positions.vectors.step[walk.axis];
    const double reach = tl_reach_of(&job->problem);
    for (int i = 0; i < 3; i++) {
        walk.position_stride[i] = walk.stride * job->positions.matrix.rows[i][walk.axis];
        walk.lowest[i] = -reach;
        walk.highest[i] = (double)(job->problem.size[i] - 1) + reach;
    }
    return walk;
}

struct sample {
    int64_t x;
    int y, z;
    int64_t value; /* its offset in the values' first channel */
    double position[3];

    /* False where it takes the fill whatever the image holds. */
    __device__ bool reads(const sample_walk &walk) const
    {
        bool all = true;
        for (int i = 0; i < 3; i++) all &= position[i] >= walk.lowest[i] && position[i] <= walk.highest[i];
        return all;
    }
};

/* Finds the thread's first sample, and returns how many it has. */
__device__ inline int start_walk(const tl_cuda_sampling &job, const sample_walk &walk, sample *first)
{
    const tl_sample_order &order = job.order;
    if (order.scattered && *order.scattered != (order.starts != NULL)) return 0;
    if (order.starts) {
        const unsigned run = blockIdx.x * (WALK_THREADS / 32) + threadIdx.x / 32;
        if (run >= order.slabs * order.chunks) return 0;
        const int place = order.starts[run] + threadIdx.x % 32;
        first->x = (int64_t)(run % order.chunks) * TL_SORT_CHUNK + place;
        return (order.starts[run + order.chunks] - place + 31) >> 5;
    }
    int64_t at[3];
    int count = walk.repeats;
    unsigned block = blockIdx.x, thread = threadIdx.x;
    for (int axis = 0; axis < 3; axis++) {
        const int width = 1 << walk.shift[axis];
        const unsigned tile = axis < 2 ? block % walk.tiles[axis] : block;
        at[axis] =
            (int64_t)tile * (axis == walk.axis ? walk.repeats * width : width) + (thread & (width - 1));
        const int64_t left = job.positions.size[axis] - at[axis];
        if (left <= 0) return 0;
        if (axis == walk.axis) count = (int)tl_min(count, (left + width - 1) >> walk.shift[axis]);
        block /= walk.tiles[axis];
        thread >>= walk.shift[axis];
    }
    first->x = at[0], first->y = (int)at[1], first->z = (int)at[2];
    return count;
}

__device__ inline void add_vector(const tl_cuda_sampling &job, int64_t offset, double position[3])
{
    const tl_field &vectors = job.positions.vectors;
    double vector[3];
    auto load = [&](auto *data) {
        for (int i = 0; i < 3; i++)
            vector[i] = i < job.problem.dimensions ? __ldg(data + offset + i * vectors.channel_step) : 0;
    };
    vectors.type == TL_FLOAT32 ? load((const float *)vectors.data) : load((const double *)vectors.data);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) position[i] += job.positions.basis[i][j] * vector[j];
}

__device__ inline void add_column(const tl_field &matrix, int column, double times, double position[3])
{
    for (int i = 0; i < 3; i++) {
        if (i >= matrix.size[1]) break;
        const int64_t at = column * matrix.step[0] + i * matrix.step[1];
        position[i] += times * (matrix.type == TL_FLOAT32 ? __ldg((const float *)matrix.data + at)
                                                          : __ldg((const double *)matrix.data + at));
    }
}

/* Calls `visit(sample)`, with positions as tl_position has them. */
template <class Visit>
__device__ inline void walk_samples(const tl_cuda_sampling &job, const sample_walk &walk, Visit visit)
{
    sample next = {};
    int count = start_walk(job, walk, &next);
    if (count <= 0) return;
    next.value = tl_field_offset(&job.values, 0, next.x, next.y, next.z);
    int64_t vector = tl_field_offset(&job.positions.vectors, 0, next.x, next.y, next.z);
    for (int i = 0; i < 3; i++) {
        const double *row = job.positions.matrix.rows[i];
        next.position[i] = row[0] * (double)next.x + row[1] * next.y + row[2] * next.z + row[3];
    }
    const tl_field &matrix = job.positions.gpu_matrix;
#pragma unroll 1
    for (int j = 0, last = (int)matrix.size[0] - 1; j <= last; j++)
        add_column(matrix, j,
                   j == last ? 1
                   : j == 0  ? (double)next.x
                   : j == 1  ? next.y
                             : next.z,
                   next.position);
#pragma unroll 1
    for (; count > 0; count--) {
        sample moved = next;
        if (job.positions.vectors.data) add_vector(job, vector, moved.position);
        visit(moved);
        next.x += walk.axis == 0 ? walk.stride : 0;
        next.y += walk.axis == 1 ? walk.stride : 0;
        next.z += walk.axis == 2 ? walk.stride : 0;
        next.value += walk.value_stride;
        vector += walk.vector_stride;
        for (int i = 0; i < 3; i++) next.position[i] += walk.position_stride[i];
        if (matrix.data) add_column(matrix, walk.axis, walk.stride, next.position);
    }
}
