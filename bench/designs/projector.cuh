/* A shear-warp projector and its adjoint, between arrays on the GPU in the public layout. */
#pragma once

#include "../probe_gpu.cuh"
#include "plan.cuh"

template <class T> struct DeviceArray : held<void *, cudaFree> {
    T *data() const { return (T *)handle; }
    cudaError_t allocate(int64_t count) { return cudaMalloc(&handle, count * sizeof(T)); }
};

#define TRY_CUDA(call)                                                                                       \
    do {                                                                                                     \
        const cudaError_t failure = (call);                                                                  \
        if (failure != cudaSuccess) return failure;                                                          \
    } while (0)

/* Between the volume and its planes across `axis`. A block takes 32 x 32 voxels of one slice. The transpose
 * adds to the volume for the second axis. */
template <bool BACK>
__global__ void copy_planes(float *volume, int2 size, int axis, float *planes, int2 plane)
{
    __shared__ float square[32][33];
    const unsigned across = (size.x + 31) / 32, down = (size.y + 31) / 32;
    const int x = blockIdx.x % across * 32, y = blockIdx.x / across % down * 32, lane = threadIdx.x % 32;
    const int64_t z = blockIdx.x / across / down;
    for (int pass = 0; pass < 2; pass++, __syncthreads())
        for (int i = threadIdx.x / 32; i < 32; i += blockDim.x / 32) {
            const bool of_volume = pass == BACK, turned = !of_volume && axis == 0;
            const int2 own = turned ? int2{i, lane} : int2{lane, i}, at = {x + own.x, y + own.y};
            if (at.x >= size.x || at.y >= size.y) continue;
            float &far =
                of_volume
                    ? volume[(z * size.y + at.y) * size.x + at.x]
                    : planes[((axis ? at.y : at.x) * (int64_t)plane.y + z) * plane.x + (axis ? at.x : at.y)];
            if (pass == 0)
                square[own.y][own.x] = far;
            else
                far = square[own.y][own.x] + (BACK && axis ? far : 0);
        }
}

class ShearWarp
{
  public:
    enum Stages { SHEAR = 1, WARP = 2, BOTH = 3 };

    ShearWarp(const tl_cuda_device *gpu, const tl_rays &rays)
        : gpu(gpu), space(rays.space), plan(make_plan(rays))
    {
    }

    cudaError_t allocate()
    {
        int64_t most = 0;
        for (const Batch &batch : plan.batches) {
            int64_t all = 0;
            for (const Slab &slab : batch.slabs) all += (int64_t)batch.views * slab.size.x * slab.size.y;
            most = tl_max(most, all);
        }
        TRY_CUDA(pixels.allocate(most));
        TRY_CUDA(cudaMemset(pixels.data(), 0, most * sizeof(float)));
        for (const Batch &batch : plan.batches) {
            float *next = pixels.data();
            for (size_t i = 0; i < batch.slabs.size() * batch.views; i++) {
                Sheet &sheet = plan.sheets[batch.first_sheet + i];
                sheet.pixels = next;
                next += (int64_t)sheet.size.x * sheet.size.y;
            }
        }
        TRY_CUDA(planes.allocate(tl_max(plane_floats(0) * space.size[0], plane_floats(1) * space.size[1])));
        TRY_CUDA(largest.allocate(1));
        TRY_CUDA(upload(sheets, plan.sheets));
        return upload(fans, plan.fans);
    }

    /* Leaving out a stage is only for timing the other. */
    template <bool BACK> cudaError_t apply(float *volume, float *projections, Stages stages = BOTH) const
    {
        for (int axis = 0; axis < 2; axis++) {
            if (stages & SHEAR)
                TRY_CUDA(cudaMemsetAsync(planes.data(), 0,
                                         plane_floats(axis) * space.size[axis] * sizeof(float), gpu->stream));
            if (!BACK && stages & SHEAR) TRY_CUDA(copy<false>(volume, axis));
            for (const Batch &batch : plan.batches) {
                if (batch.axis != axis) continue;
                if (BACK && stages & WARP) TRY_CUDA(warp(true, batch, projections));
                for (size_t slab = 0; slab < batch.slabs.size() && stages & SHEAR; slab++)
                    TRY_CUDA(shear<BACK>(batch, slab));
                if (!BACK && stages & WARP) TRY_CUDA(warp(false, batch, projections));
            }
            if (BACK && stages & SHEAR) TRY_CUDA(copy<true>(volume, axis));
        }
        return cudaSuccess;
    }

    /* The share of planes x views that no tile serves. */
    double untiled(bool back) const
    {
        double all = 0, some = 0;
        for (const Batch &batch : plan.batches)
            for (const Slab &slab : batch.slabs) {
                all += batch.views * slab.planes;
                some += slab.pitches[back] ? 0 : batch.views * slab.planes;
            }
        return some / all;
    }

    size_t sheet_count() const { return plan.sheets.size(); }

  private:
    const tl_cuda_device *gpu;
    tl_ray_space space;
    Plan plan;
    DeviceArray<float> planes, pixels, largest;
    DeviceArray<Sheet> sheets;
    DeviceArray<Fan> fans;

    template <class T> static cudaError_t upload(DeviceArray<T> &to, const std::vector<T> &from)
    {
        TRY_CUDA(to.allocate(from.size()));
        return cudaMemcpy(to.data(), from.data(), from.size() * sizeof(T), cudaMemcpyHostToDevice);
    }

    int64_t plane_floats(int axis) const
    {
        return (int64_t)plane_size(space, axis).x * plane_size(space, axis).y;
    }

    template <bool BACK> cudaError_t copy(float *volume, int axis) const
    {
        return launch(gpu, copy_planes<BACK>,
                      tl_ceil_div(space.size[0], 32) * tl_ceil_div(space.size[1], 32) * space.size[2], 256, 0,
                      volume, make_int2((int)space.size[0], (int)space.size[1]), axis, planes.data(),
                      plane_size(space, axis));
    }

    template <bool BACK, bool BULK> static auto kernel_for(int pitch)
    {
        return pitch == PITCHES[0] ? shear_tiles<BACK, PITCHES[0], BULK>
                                   : shear_tiles<BACK, PITCHES[1], BULK>;
    }

    template <bool BACK> cudaError_t shear(const Batch &batch, size_t index) const
    {
        const Slab &slab = batch.slabs[index];
        const size_t sheet = batch.first_sheet + index * batch.views;
        const Shear job =
            shear_of<BACK>(space, batch, slab, fans.data() + sheet,
                           planes.data() + slab.first * plane_floats(batch.axis), plan.sheets[sheet].pixels);
        const int64_t squares = (int64_t)(job.size.x / SIDE) * (job.size.y / SIDE);
        const int pitch = slab.pitches[BACK];
        if (pitch == 0)
            return launch(gpu, shear_directly<BACK>, squares * job.layers, SIDE * SIDE / RUN, 0, job);
        CUtensorMap map;
        TRY_CUDA(map_images(gpu, job.input, pitch, STRIP, &map));
        return launch(gpu, gpu->bulk_copies ? kernel_for<BACK, true>(pitch) : kernel_for<BACK, false>(pitch),
                      squares * tl_ceil_div(job.layers, LAYERS), TILE_THREADS,
                      ring_slots(gpu->bulk_copies) * TILE_ROWS * pitch * (int)sizeof(float), job, map);
    }

    cudaError_t warp(bool back, const Batch &batch, float *projections) const
    {
        const int64_t view_pixels = space.rows * space.columns;
        const Warp job = {sheets.data() + batch.first_sheet,
                          (int)batch.slabs.size(),
                          batch.views,
                          (int)space.rows,
                          (int)space.columns,
                          make_float3((float)space.voxel[!batch.axis], (float)space.voxel[2],
                                      (float)space.voxel[batch.axis]),
                          projections + batch.first * view_pixels};
        if (!back)
            return launch(gpu, warp_forward,
                          tl_ceil_div(job.columns, SIDE) * tl_ceil_div(job.rows, SIDE) * job.views,
                          WARP_THREADS, 0, job);
        TRY_CUDA(cudaMemsetAsync(largest.data(), 0, sizeof(float), gpu->stream));
        TRY_CUDA(launch(gpu, find_largest, (int64_t)8 * gpu->multiprocessors, 256, 0, job.projections,
                        job.views * view_pixels, largest.data()));
        for (int slab = 0; slab < job.slabs; slab++) {
            const int2 size = batch.slabs[slab].size;
            TRY_CUDA(launch(gpu, warp_back,
                            tl_ceil_div(size.x, PATCH) * tl_ceil_div(size.y, PATCH) * job.views, WARP_THREADS,
                            0, job, slab, largest.data()));
        }
        return cudaSuccess;
    }
};
