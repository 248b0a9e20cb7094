/* Reads an image where it lies, at any positions: every type, stride and boundary. */
#include "backend/cuda/sample_taps.cuh"
#include "backend/cuda/sample_walk.cuh"

/* Calls `use(i, derivative)` for each component of the vectors. */
template <class Use>
__device__ static void by_components(const tl_cuda_sampling &job, const float slope[3], Use use)
{
    const auto &basis = job.positions.basis;
    for (int i = 0; i < 3; i++)
        if (i < job.problem.dimensions)
            use(i, (float)(basis[0][i] * slope[0] + basis[1][i] * slope[1] + basis[2][i] * slope[2]));
}

__device__ static void store_gradient(const tl_cuda_sampling &job, int channel, int64_t x, int y, int z,
                                      const float slope[3])
{
    float *gradient =
        (float *)job.gradients.field.data + tl_field_offset(&job.gradients.field, channel, x, y, z);
    by_components(job, slope,
                  [&](int i, float value) { gradient[i * job.gradients.component_step] = value; });
}

__global__ static void read_nearest(tl_cuda_sampling job, sample_walk walk)
{
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        double position[3];
        int at[3] = {-1, -1, -1};
        if (find_position(job, x, y, z, position))
            for (int i = 0; i < 3; i++) at[i] = find_taps<1>(job.problem, i, position[i]).index[0];
        const float flat[3] = {};
#pragma unroll 1
        for (int channel = 0; channel < job.problem.channels; channel++) {
            const int64_t to = tl_field_offset(&job.values, channel, x, y, z);
            if ((at[0] | at[1] | at[2]) < 0)
                tl_set_element(job.values.data, job.values.type, to, job.problem.fill);
            else
                tl_move_element(job.values.data, job.values.type, to, job.image.data, job.image.type,
                                tl_field_offset(&job.image, channel, at[0], at[1], at[2]));
            if (job.gradients.field.data) store_gradient(job, channel, x, y, z, flat);
        }
    });
}

/* Most linear reads have all their taps inside the image, and take this short way. False for the others. */
template <bool GRADIENTS>
__device__ static bool read_interior(const tl_cuda_sampling &job, const double position[3], int64_t x, int y,
                                     int z)
{
    const tl_field &image = job.image;
    const bool solid = job.problem.dimensions == 3;
    unsigned cell[3];
    float t[3];
    bool interior = true;
    for (int i = 0; i < 3; i++) {
        const int below = __double2int_rd(position[i]);
        cell[i] = below;
        t[i] = (float)(position[i] - below);
        interior &= cell[i] < (unsigned)image.size[i] - 1 || (i == 2 && !solid);
    }
    if (!interior) return false;
    int64_t at = tl_field_offset(&image, 0, cell[0], cell[1], cell[2]), channel_step = image.channel_step;
    int64_t step[3] = {image.step[0], image.step[1], image.step[2]};
    if (job.cells) {
        constexpr unsigned STRIDE = TL_CELL_WIDTH - 1;
        at = ((cell[2] * (image.size[1] - 1) + cell[1]) * tl_cells_in_row(image.size) + cell[0] / STRIDE) *
                 TL_CELL_SAMPLES +
             cell[0] % STRIDE;
        channel_step = tl_cell_count(image.size) * TL_CELL_SAMPLES;
        step[0] = 1, step[1] = TL_CELL_WIDTH, step[2] = 2 * TL_CELL_WIDTH;
    }
#pragma unroll 1
    for (int channel = 0; channel < job.problem.channels; channel++, at += channel_step) {
        float taps[8];
        with_elements(job.cells ? job.cells : image.data, image.type, [&](auto *data) {
            for (int i = 0; i < 8; i++)
                taps[i] =
                    i < 4 || solid
                        ? (float)__ldg(data + at + i % 2 * step[0] + i / 2 % 2 * step[1] + i / 4 * step[2])
                        : 0;
        });
        const float near = mix_square(taps, 1, 2, t), far = mix_square(taps + 4, 1, 2, t);
        store(job.values, tl_field_offset(&job.values, channel, x, y, z),
              solid ? mix(near, far, t[2]) : near);
        if (!GRADIENTS) continue;
        const float by_x[4] = {taps[1] - taps[0], taps[3] - taps[2], taps[5] - taps[4], taps[7] - taps[6]};
        const float by_y[4] = {taps[2] - taps[0], taps[3] - taps[1], taps[6] - taps[4], taps[7] - taps[5]};
        const float along_x_z[2] = {t[0], t[2]};
        const float slope[3] = {mix_square(by_x, 1, 2, t + 1), mix_square(by_y, 1, 2, along_x_z),
                                solid ? far - near : 0};
        store_gradient(job, channel, x, y, z, slope);
    }
    return true;
}

template <int TAPS, bool GRADIENTS>
__global__ static void __launch_bounds__(WALK_THREADS, TAPS == 2 ? 4 : 2)
    read_weighted(tl_cuda_sampling job, sample_walk walk)
{
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        double position[3];
        const bool reads = find_position(job, x, y, z, position);
        if (TAPS == 2 && reads && read_interior<GRADIENTS>(job, position, x, y, z)) return;
        const stencil<TAPS> taps(job.problem, position);
#pragma unroll 1
        for (int channel = 0; channel < job.problem.channels; channel++) {
            const reading found = reads ? taps.read(job, channel) : reading{job.fill, {}};
            store(job.values, tl_field_offset(&job.values, channel, x, y, z), found.value);
            if (GRADIENTS) store_gradient(job, channel, x, y, z, found.slope);
        }
    });
}

template <int TAPS> __global__ static void spread_values(tl_cuda_sampling job, sample_walk walk, float *image)
{
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        double position[3];
        if (!find_position(job, x, y, z, position)) return;
        const stencil<TAPS> taps(job.problem, position);
#pragma unroll 1
        for (int channel = 0; channel < job.problem.channels; channel++)
            taps.spread(image + channel * tl_element_count(job.problem.size), job.problem.size,
                        ((const float *)job.values.data)[tl_field_offset(&job.values, channel, x, y, z)]);
    });
}

__device__ static void add_over_block(const double (&sums)[12], double *total)
{
    __shared__ double parts[WALK_THREADS / 32][12];
    for (int i = 0; i < 12; i++) {
        double sum = sums[i];
        for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
        if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32][i] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= 12) return;
    double sum = 0;
    for (auto &part : parts) sum += part[threadIdx.x];
    atomicAdd(total + threadIdx.x, sum);
}

/* `job.values` are the weights, and `job.gradients.field` is by the vectors, with a channel for each. */
template <int TAPS>
__global__ static void differentiate(tl_cuda_sampling job, sample_walk walk, double *by_matrix)
{
    double sums[12] = {};
    walk_samples(walk, job.positions.size, [&](int64_t x, int y, int z) {
        double position[3];
        float slope[3] = {};
        if (find_position(job, x, y, z, position) && job.problem.interpolation != TL_INTERPOLATION_NEAREST) {
            const stencil<TAPS> taps(job.problem, position);
#pragma unroll 1
            for (int channel = 0; channel < job.problem.channels; channel++) {
                const float weight =
                    ((const float *)job.values.data)[tl_field_offset(&job.values, channel, x, y, z)];
                const reading found = taps.read(job, channel);
                for (int i = 0; i < 3; i++) slope[i] = fmaf(weight, found.slope[i], slope[i]);
            }
        }
        if (job.gradients.field.data) store_gradient(job, 0, x, y, z, slope);
        const double index[4] = {(double)x, (double)y, (double)z, 1};
        for (int i = 0; i < 12 && by_matrix; i++) sums[i] += slope[i / 4] * index[i % 4];
    });
    if (by_matrix) add_over_block(sums, by_matrix);
}

cudaError_t tl_launch_read(const tl_cuda_device *gpu, const tl_cuda_sampling *job)
{
    const sample_walk walk = plan_walk(job);
    const int taps = tl_tap_count(job->problem.interpolation);
    auto kernel = taps == 1 ? read_nearest
                  : job->gradients.field.data
                      ? (taps == 2 ? read_weighted<2, true> : read_weighted<4, true>)
                      : (taps == 2 ? read_weighted<2, false> : read_weighted<4, false>);
    return launch(gpu, kernel, walk.blocks, WALK_THREADS, 0, *job, walk);
}

cudaError_t tl_launch_spread(const tl_cuda_device *gpu, const tl_cuda_sampling *job, float *image)
{
    const sample_walk walk = plan_walk(job);
    const int taps = tl_tap_count(job->problem.interpolation);
    auto kernel = taps == 1 ? spread_values<1> : taps == 2 ? spread_values<2> : spread_values<4>;
    return launch(gpu, kernel, walk.blocks, WALK_THREADS, 0, *job, walk, image);
}

cudaError_t tl_launch_differentiate(const tl_cuda_device *gpu, const tl_cuda_sampling *job, double *by_matrix)
{
    const sample_walk walk = plan_walk(job);
    auto kernel = job->problem.interpolation == TL_INTERPOLATION_CUBIC ? differentiate<4> : differentiate<2>;
    return launch(gpu, kernel, walk.blocks, WALK_THREADS, 0, *job, walk, by_matrix);
}
