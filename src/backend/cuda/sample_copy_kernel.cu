/* An image's copies in other layouts: overlapping cells, and textures with the reads through them. */
#include "backend/cuda/elements.cuh"
#include "backend/cuda/sample_walk.cuh"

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
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        int at[3] = {(int)x, y, z};
        for (int i = 0; i < 3; i++)
            if (i < job.problem.dimensions)
                at[i] = fold(at[i] - 1, (int)job.problem.size[i], job.problem.boundary);
        float value = job.fill;
        if ((at[0] | at[1] | at[2]) >= 0)
            with_elements(job.image.data, job.image.type, [&](auto *data) {
                value = data[tl_field_offset(&job.image, channel, at[0], at[1], at[2])];
            });
        surf3Dwrite(value, surface, (int)(x * sizeof value), y, z);
    });
}

cudaError_t tl_launch_fill_texture(const tl_cuda_device *gpu, const tl_cuda_sampling *sampling, int channel,
                                   cudaSurfaceObject_t surface)
{
    tl_cuda_sampling job = *sampling;
    job.order = {};
    for (int i = 0; i < 3; i++) job.positions.size[i] = tl_texture_length(&job.problem, i);
    const sample_walk walk = plan_walk(&job);
    return launch(gpu, fill_texture, walk.blocks, WALK_THREADS, 0, job, walk, channel, surface);
}

/* Brings a position to within the rim, where the boundary repeats. Elsewhere the texture's clamp does. */
__device__ __noinline__ static double first_period(double position, double size, tl_boundary boundary)
{
    const double shift = boundary == TL_BOUNDARY_REFLECT ? 0.5 : 0;
    const double period = boundary == TL_BOUNDARY_WRAP ? size : fmax(1., 2 * (size - 1 + 2 * shift));
    const double within = position + shift - floor((position + shift) / period) * period;
    return (boundary == TL_BOUNDARY_WRAP ? within : fmin(within, period - within)) - shift;
}

__global__ static void read_textures(tl_cuda_sampling job, sample_walk walk, tl_channel_textures textures)
{
    const tl_sampling &problem = job.problem;
    const bool repeats = problem.boundary != TL_BOUNDARY_CONSTANT && problem.boundary != TL_BOUNDARY_CLAMP;
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        double position[3];
        const bool reads = find_position(job, x, y, z, position);
        float at[3];
        for (int i = 0; i < 3; i++) {
            if (repeats && (position[i] < 0 || position[i] > (double)problem.size[i] - 1))
                position[i] = first_period(position[i], (double)problem.size[i], problem.boundary);
            at[i] = (float)(position[i] + 1.5);
        }
#pragma unroll
        for (int channel = 0; channel < TL_MAX_CHANNELS; channel++)
            if (channel < problem.channels)
                store(job.values, tl_field_offset(&job.values, channel, x, y, z),
                      reads ? tex3D<float>(textures.of[channel], at[0], at[1], at[2]) : job.fill);
    });
}

cudaError_t tl_launch_read_textures(const tl_cuda_device *gpu, const tl_cuda_sampling *job,
                                    const tl_channel_textures *textures)
{
    const sample_walk walk = plan_walk(job);
    return launch(gpu, read_textures, walk.blocks, WALK_THREADS, 0, *job, walk, *textures);
}
