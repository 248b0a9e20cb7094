/* Stages a rectangle of each of a series of images in shared memory, with zeros beyond the image. */
#pragma once

#include "backend/cuda/kernels.h"
#include "backend/cuda/pipeline.cuh"

constexpr int TILE_THREADS = 256;
constexpr int ALIGNMENT = 4;         /* pixels in 16 bytes */
constexpr int BARRIER_BYTES = 128;   /* the pipeline's static shared memory, up to the tiles' alignment */
constexpr int RESERVED_BYTES = 1024; /* of shared memory, by the driver, for each block */

/* The address, the pitch and the stride are multiples of 16 bytes. */
struct Images {
    const float *data;
    int64_t pitch, stride; /* from row to row, and from image to image */
    int columns, rows, count;
};

__host__ __device__ inline Images images_of(const tl_cuda_backprojection &job)
{
    return {job.views, job.pitch, job.pitch * job.rows, job.columns, job.rows, job.count};
}

inline cudaError_t encode_map(const tl_cuda_device *gpu, const float *data, int axes, const cuuint64_t *size,
                              const cuuint64_t *strides, const cuuint32_t *box, CUtensorMap *map)
{
    *map = {};
    if (!gpu->bulk_copies) return cudaSuccess;
    const cuuint32_t steps[] = {1, 1, 1, 1};
    CUresult result =
        gpu->encode_tensor_map(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, axes, (void *)data, size, strides, box,
                               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

/* Describes the images to the copy engine, if there is one. One copy moves `strip` rows of `pitch` pixels. */
inline cudaError_t map_images(const tl_cuda_device *gpu, Images images, int pitch, int strip,
                              CUtensorMap *map)
{
    const cuuint64_t size[] = {(cuuint64_t)images.columns, (cuuint64_t)images.rows, (cuuint64_t)images.count};
    const cuuint64_t strides[] = {(cuuint64_t)images.pitch * 4, (cuuint64_t)images.stride * 4};
    const cuuint32_t box[] = {(cuuint32_t)pitch, (cuuint32_t)strip, 1};
    return encode_map(gpu, images.data, 3, size, strides, box, map);
}

/* A copy always fills the whole pitch. To read only `columns` of it, this describes each row as overlapping
 * windows of that width, beyond which the engine writes zeros without reading. */
inline cudaError_t map_windows(const tl_cuda_device *gpu, Images images, int columns, int pitch, int strip,
                               CUtensorMap *map)
{
    const cuuint64_t size[] = {(cuuint64_t)columns, (cuuint64_t)(images.columns - columns) / ALIGNMENT + 1,
                               (cuuint64_t)images.rows, (cuuint64_t)images.count};
    const cuuint64_t strides[] = {ALIGNMENT * sizeof(float), (cuuint64_t)images.pitch * 4,
                                  (cuuint64_t)images.stride * 4};
    const cuuint32_t box[] = {(cuuint32_t)pitch, 1, (cuuint32_t)strip, 1};
    return encode_map(gpu, images.data, 4, size, strides, box, map);
}

constexpr int WINDOW_STEP = 16;

/* Its first column is a multiple of ALIGNMENT. It may have no rows. If `window` is not 0, only that many
 * WINDOW_STEPs of columns are needed. They lie within the image, and the map at that index describes them. */
struct alignas(16) Rectangle {
    int2 origin;
    int image;
    short rows, window;
};

template <int PITCH, int STRIP>
__device__ inline void load_in_bulk(const CUtensorMap *maps, Rectangle part, unsigned tile, unsigned barrier)
{
    expect_bytes(barrier, (part.rows + STRIP - 1) / STRIP * (STRIP * PITCH * 4));
#pragma unroll 1
    for (int row = 0; row < part.rows; row += STRIP)
        if (part.window)
            asm volatile(TL_BULK_COPY(".tensor.4d") "[%0], [%1, {%6, %2, %3, %4}], [%5];" ::"r"(
                             tile + row * PITCH * 4),
                         "l"(maps + part.window), "r"(part.origin.x / ALIGNMENT), "r"(part.origin.y + row),
                         "r"(part.image), "r"(barrier), "r"(0)
                         : "memory");
        else
            asm volatile(
                TL_BULK_COPY(".tensor.3d") "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(tile + row * PITCH * 4),
                "l"(maps), "r"(part.origin.x), "r"(part.origin.y + row), "r"(part.image), "r"(barrier)
                : "memory");
}

template <int PITCH> __device__ inline void load_by_threads(const Images &images, Rectangle part, float *tile)
{
    for (int at = threadIdx.x * ALIGNMENT; at < part.rows * PITCH; at += TILE_THREADS * ALIGNMENT) {
        int column = part.origin.x + at % PITCH, row = part.origin.y + at / PITCH;
        int inside = row < 0 || row >= images.rows || column < 0 ? 0 : images.columns - column;
        const float *from = images.data + part.image * images.stride + row * images.pitch + column;
        if (inside >= ALIGNMENT)
            __pipeline_memcpy_async(tile + at, from, 16);
        else
            for (int i = 0; i < ALIGNMENT; i++) tile[at + i] = i < inside ? from[i] : 0;
    }
}

/* Calls `use(step, address)` once the tile at that address holds `part(step)`. Each tile has room for `rows`
 * rows. */
template <int PITCH, int STRIP, bool BULK, int SLOTS = ring_slots(BULK), class Part, class Use>
__device__ inline void stream_tiles(const Images &images, const CUtensorMap *map, float *tiles, int rows,
                                    int steps, Part part, Use use)
{
    auto address = [&](int slot) { return shared_address(tiles) + slot * rows * (PITCH * 4); };
    auto use_slot = [&](int step, int slot) { use(step, address(slot)); };
    if constexpr (!BULK)
        stream_by_threads(
            steps,
            [&](int step, int slot) {
                load_by_threads<PITCH>(images, part(step), tiles + (ptrdiff_t)slot * rows * PITCH);
            },
            use_slot);
    else if constexpr (TL_BULK_COPIES)
        stream_in_bulk<TILE_THREADS / 32, SLOTS>(
            steps,
            [&](int step, int slot, unsigned barrier) {
                load_in_bulk<PITCH, STRIP>(map, part(step), address(slot), barrier);
            },
            use_slot);
}
