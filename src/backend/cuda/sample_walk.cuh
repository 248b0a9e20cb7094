/* Which samples each thread takes: a few of a tile of the lattice, or of a run of sorted points. */
#pragma once

#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample_kernels.h"

constexpr int WALK_THREADS = 256;

struct sample_walk {
    tl_sample_order order;
    int shift[3];      /* a block's threads are 2^shift along each axis */
    unsigned tiles[3]; /* along each axis */
    int axis, repeats; /* a thread takes samples that are a block's width apart along this axis */
    int64_t blocks;
};

inline sample_walk plan_walk(const tl_cuda_sampling *job)
{
    sample_walk walk = {job->order, {}, {}, 0, 4, 1};
    if (job->order.starts) {
        walk.blocks = tl_ceil_div((int64_t)job->order.slabs * job->order.chunks, WALK_THREADS / 32);
        return walk;
    }
    /* Compact tiles, whose reads overlap. What a short axis cannot use goes to the others. */
    const int64_t *size = job->positions.size;
    int left = 8;
    for (int most : {4, 8})
        for (int axis = 0; axis < 3; axis++)
            for (; left > 0 && walk.shift[axis] < most && 1 << walk.shift[axis] < size[axis]; left--)
                walk.shift[axis]++;
    walk.shift[0] += left;
    walk.axis = size[2] > 1 ? 2 : size[1] > 1;
    for (int axis = 0; axis < 3; axis++) {
        walk.tiles[axis] =
            tl_ceil_div(size[axis], (axis == walk.axis ? walk.repeats : 1) << walk.shift[axis]);
        walk.blocks *= walk.tiles[axis];
    }
    return walk;
}

/* Calls `visit(x, y, z)`. */
template <class Visit>
__device__ inline void walk_samples(const sample_walk &walk, const int64_t size[3], Visit visit)
{
    const tl_sample_order &order = walk.order;
    if (order.scattered && *order.scattered != (order.starts != NULL)) return;
    int64_t x = 0, end = size[0];
    int y = 0, z = 0, step[3] = {32, 0, 0}, repeats = TL_SORT_CHUNK;
    if (order.starts) {
        const unsigned run = blockIdx.x * (WALK_THREADS / 32) + threadIdx.x / 32;
        if (run >= order.slabs * order.chunks) return;
        const int64_t chunk = (int64_t)(run % order.chunks) * TL_SORT_CHUNK;
        x = chunk + order.starts[run] + threadIdx.x % 32;
        end = chunk + order.starts[run + order.chunks];
    } else {
        int64_t at[3];
        unsigned block = blockIdx.x, thread = threadIdx.x;
        for (int axis = 0; axis < 3; axis++) {
            const int width = 1 << walk.shift[axis];
            step[axis] = axis == walk.axis ? width : 0;
            at[axis] =
                (int64_t)(block % walk.tiles[axis]) * (axis == walk.axis ? walk.repeats * width : width) +
                (thread & (width - 1));
            block /= walk.tiles[axis];
            thread >>= walk.shift[axis];
        }
        x = at[0], y = (int)at[1], z = (int)at[2], repeats = walk.repeats;
    }
#pragma unroll 1
    for (; repeats > 0 && x < end && y < size[1] && z < size[2];
         repeats--, x += step[0], y += step[1], z += step[2])
        visit(x, y, z);
}

/* As tl_position, with the loads of the vector in flight together. */
__device__ inline bool find_position(const tl_cuda_sampling &job, int64_t x, int y, int z, double position[3])
{
    const tl_positions &positions = job.positions;
    for (int i = 0; i < 3; i++) position[i] = positions.matrix.rows[i][3];
    if (!positions.scattered)
        for (int i = 0; i < 3; i++) {
            const double *row = positions.matrix.rows[i];
            position[i] += row[0] * (double)x + row[1] * y + row[2] * z;
        }
    if (positions.vectors.data) {
        const tl_field &vectors = positions.vectors;
        const int64_t offset = tl_field_offset(&vectors, 0, x, y, z);
        double vector[3];
        auto load = [&](auto *data) {
            for (int i = 0; i < 3; i++)
                vector[i] = i < job.problem.dimensions ? __ldg(data + offset + i * vectors.channel_step) : 0;
        };
        vectors.type == TL_FLOAT32 ? load((const float *)vectors.data) : load((const double *)vectors.data);
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) position[i] += positions.basis[i][j] * vector[j];
    }
    bool reads = true;
    for (int i = 0; i < 3; i++)
        reads &=
            job.problem.boxed ? tl_is_in_box(position[i], job.problem.size[i]) : fabs(position[i]) <= DBL_MAX;
    return reads;
}
