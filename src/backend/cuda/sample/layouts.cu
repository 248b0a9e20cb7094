/* An image's copies in other layouts: overlapping cells, and textures with the reads through them. */
#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/walk.cuh"

template <class T> struct alignas(TL_CELL_WIDTH * sizeof(T)) cell_row {
    T samples[TL_CELL_WIDTH];
};

template <class T> __device__ static cell_row<T> empty_row(const T *) { return {}; }

/* A thread packs one row of a cell. A block's cells are in one row of the image, and `spans` blocks cover it.
 */
__global__ static void pack_cells(tl_field image, void *cells, unsigned spans)
{
    constexpr int ROWS = TL_CELL_SAMPLES / TL_CELL_WIDTH;
    const unsigned across = tl_cells_in_row(image.size), rows = image.size[1] - 1, planes = image.size[2] - 1;
    const unsigned line = blockIdx.x / spans, cell = (blockIdx.x % spans * blockDim.x + threadIdx.x) / ROWS,
                   row = threadIdx.x % ROWS;
    if (cell >= across) return;
    const int64_t from = tl_field_offset(&image, line / rows / planes, 0, line % rows + row % 2,
                                         line / rows % planes + row / 2);
    with_elements(image.data, image.type, [&](auto *data) {
        auto packed = empty_row(data);
        for (int i = 0; i < TL_CELL_WIDTH; i++)
            packed.samples[i] =
                data[from + tl_min(cell * (TL_CELL_WIDTH - 1) + i, image.size[0] - 1) * image.step[0]];
        ((decltype(packed) *)cells)[((int64_t)line * across + cell) * ROWS + row] = packed;
    });
}

cudaError_t tl_launch_pack_cells(const tl_cuda_device *gpu, const tl_field *image, void *cells)
{
    const int64_t threads = tl_cells_in_row(image->size) * (TL_CELL_SAMPLES / TL_CELL_WIDTH);
    const unsigned spans = tl_ceil_div(threads, WALK_THREADS);
    return launch(gpu, pack_cells, spans * (image->size[1] - 1) * (image->size[2] - 1) * image->channels,
                  (int)tl_round_up(tl_ceil_div(threads, spans), 32), 0, *image, cells, spans);
}

/* Here `job.positions.size` is the texture's. */
__global__ static void fill_texture(tl_cuda_sampling job, sample_walk walk, int channel,
                                    cudaSurfaceObject_t surface)
{
    walk_samples(job, walk, [&](const sample &texel) {
        int at[3] = {(int)texel.x, texel.y, texel.z};
        for (int i = 0; i < 3; i++)
            if (i < job.problem.dimensions)
                at[i] = fold(at[i] - 1, (int)job.problem.size[i], job.problem.boundary);
        float value = job.fill;
        if ((at[0] | at[1] | at[2]) >= 0)
            with_elements(job.image.data, job.image.type, [&](auto *data) {
                value = data[tl_field_offset(&job.image, channel, at[0], at[1], at[2])];
            });
        asm volatile("sust.b.3d.b32.trap [%0, {%1, %2, %3, %3}], {%4};" ::"l"(surface),
                     "r"((int)(texel.x * sizeof value)), "r"(texel.y), "r"(texel.z),
                     "r"(__float_as_uint(value))
                     : "memory");
    });
}

cudaError_t tl_launch_fill_texture(const tl_cuda_device *gpu, const tl_cuda_sampling *sampling, int channel,
                                   cudaSurfaceObject_t surface)
{
    tl_cuda_sampling job = *sampling;
    job.order = {};
    job.positions = {};
    for (int i = 0; i < 3; i++) job.positions.size[i] = tl_texture_length(&job.problem, i);
    const sample_walk walk = plan_walk(gpu, &job);
    return launch(gpu, fill_texture, walk.blocks, WALK_THREADS, 0, job, walk, channel, surface);
}

/* Brings a position to within the rim, where the boundary repeats. Elsewhere the texture's clamp does. */
__device__ static double first_period(double position, double size, tl_boundary boundary)
{
    const double shift = boundary == TL_BOUNDARY_REFLECT ? 0.5 : 0;
    const double period = boundary == TL_BOUNDARY_WRAP ? size : fmax(1., 2 * (size - 1 + 2 * shift));
    const double within = position + shift - floor((position + shift) * __drcp_rn(period)) * period;
    return (boundary == TL_BOUNDARY_WRAP ? within : fmin(within, period - within)) - shift;
}

__global__ static void __launch_bounds__(WALK_THREADS, resident_blocks(WALK_THREADS, 6))
    read_textures(tl_cuda_sampling job, sample_walk walk, tl_channel_textures textures)
{
    const tl_sampling &problem = job.problem;
    const bool repeats = problem.boundary != TL_BOUNDARY_CONSTANT && problem.boundary != TL_BOUNDARY_CLAMP;
    walk_samples(job, walk, [&](sample at) {
        const bool reads = at.reads(walk);
        if (repeats)
            for (int i = 0; i < 3; i++)
                if (at.position[i] < 0 || at.position[i] > (int)problem.size[i] - 1)
                    at.position[i] = first_period(at.position[i], (int)problem.size[i], problem.boundary);
        const float x = (float)at.position[0] + 1.5F, y = (float)at.position[1] + 1.5F,
                    z = (float)at.position[2] + 1.5F;
#pragma unroll
        for (int channel = 0; channel < TL_MAX_CHANNELS; channel++) {
            store(job.values, at.value + channel * job.values.channel_step,
                  reads ? tex3D<float>(textures.of[channel], x, y, z) : job.fill);
            if (channel + 1 == (int)problem.channels) break;
        }
    });
}

cudaError_t tl_launch_read_textures(const tl_cuda_device *gpu, const tl_cuda_sampling *job,
                                    const tl_channel_textures *textures)
{
    const sample_walk walk = plan_walk(gpu, job);
    return launch(gpu, read_textures, walk.blocks, WALK_THREADS, 0, *job, walk, *textures);
}
