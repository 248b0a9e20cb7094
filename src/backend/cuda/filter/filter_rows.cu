/* From raw frames to filtered views in one kernel. A block takes two rows, as one complex row. */
#include "backend/cuda/filter/fft.cuh"
#include "backend/cuda/filter/line_integral.cuh"

/* One row of one frame. */
struct Line {
    int64_t view, row;

    __device__ float *filtered(const tl_cuda_filtering &job) const
    {
        return job.batch.filtered +
               (view * tl_filtered_rows(&job.problem) + job.problem.repeats[0] + row) * job.batch.pitch;
    }

    /* Infinite for a pixel that no photon reached, and NaN for any other bad one. */
    __device__ float integral(const tl_cuda_filtering &job, int column) const
    {
        const tl_filtering &problem = job.problem;
        float value = element(job.batch.frames, tl_array_offset(&job.batch.frames, view, row, column));
        if (!problem.intensities) return screened(value);
        int64_t pixel = row * problem.columns + column;
        return integral_of(value, problem.flat ? problem.flat[pixel] : problem.air,
                           problem.dark ? problem.dark[pixel] : 0);
    }

    __device__ float weight(const tl_cuda_filtering &job, const tl_view_weights &weights, int column) const
    {
        float along = 0, squared = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            float ray =
                fmaf(column, weights.column_step[axis], fmaf(row, weights.row_step[axis], weights.ray[axis]));
            along = fmaf(ray, weights.inward[axis], along);
            squared = fmaf(ray, ray, squared);
        }
        const int64_t columns = job.problem.columns;
        const float *shares = job.batch.redundancy ? job.batch.redundancy + view * columns : nullptr;
        return along * rsqrtf(squared) * tl_share_at(&weights, shares, columns, column, (int)row);
    }
};

/* The last warp fits both ends of both rows, eight lanes to each. `read` gives a row's integral. */
template <class Read>
__device__ static void fit_endings(const tl_filtering &problem, Read read, tl_ending *endings)
{
    constexpr int LANES = 8;
    const int lane = (int)(threadIdx.x + 4 * LANES - blockDim.x), last = (int)problem.columns - 1;
    if (lane < 0) return;
    const int which = lane / (2 * LANES), side = lane / LANES % 2;
    float sums[3] = {};
#pragma unroll
    for (int window = 0; window < 3; window++) {
        const int start = (int)tl_ending_window(&problem, window);
#pragma unroll 1
        for (int inward = start + lane % LANES; inward < start + (int)problem.slope_columns;
             inward += LANES) {
            const float value = read(which, side ? last - inward : inward);
            sums[window] = fmaf(value, value, sums[window]);
        }
#pragma unroll
        for (int step = LANES / 2; step > 0; step /= 2)
            sums[window] += __shfl_xor_sync(~0U, sums[window], step);
    }
    if (lane % LANES == 0)
        endings[lane / LANES] =
            problem.slope_columns ? tl_fit_ending(&problem, read(which, side * last), sums) : tl_ending{};
}

__device__ static float continued(tl_ending ending, float distance, float fade)
{
    const float square = fmaf(-distance, fmaf(distance, ending.curvature, ending.slope), 1);
    return fminf(fade, __saturatef(square) * rsqrtf(fmaxf(square, FLT_MIN)));
}

/* The line integrals wait in the circle's second half, where repairs can read their neighbours. */
__device__ static unsigned fill_circle(const tl_cuda_filtering &job, Row row, const Line *lines, int count)
{
    const int length = (int)job.problem.length, columns = (int)job.problem.columns,
              taper = (int)job.problem.taper, waiting = length / 2;
#pragma unroll 2
    for (int column = threadIdx.x; column < columns; column += blockDim.x)
        row[waiting + column] =
            make_float2(lines[0].integral(job, column), count > 1 ? lines[1].integral(job, column) : 0);
    __syncthreads();
    auto sound = [&](int which, int column) {
        const float value = part(row[waiting + column], which);
        return isfinite(value)
                   ? value
                   : repair(columns, column, [&](int at) { return part(row[waiting + at], which); });
    };
    __shared__ tl_ending endings[4];
    fit_endings(job.problem, sound, endings);
    unsigned repaired = 0;
    const tl_view_weights weights[] = {job.batch.weights[lines[0].view], job.batch.weights[lines[1].view]};
    for (int column = threadIdx.x; column < columns; column += blockDim.x) {
        float2 pair = row[waiting + column];
        if (!isfinite(pair.x + pair.y)) {
            repaired += !isfinite(pair.x) + !isfinite(pair.y);
            pair = make_float2(sound(0, column), sound(1, column));
        }
        row[column] = make_float2(pair.x * lines[0].weight(job, weights[0], column),
                                  pair.y * lines[1].weight(job, weights[1], column));
    }
    __syncthreads();
    const float per_pixel = (float)(TL_PI / 2) / (taper + 1);
#pragma unroll
    for (int side = 0; side < 2; side++) {
        const float2 end = row[side * (columns - 1)];
        const tl_ending one = endings[side], other = endings[2 + side];
        for (int distance = 1 + threadIdx.x; distance <= taper; distance += blockDim.x) {
            const float fade = __cosf(per_pixel * distance);
            row[side ? columns - 1 + distance : length - distance] =
                make_float2(continued(one, distance, fade) * end.x, continued(other, distance, fade) * end.y);
        }
    }
    for (int at = columns + taper + threadIdx.x; at < length - taper; at += blockDim.x)
        row[at] = make_float2(0, 0);
    __syncthreads();
    return repaired;
}

/* The first and the last row of a view also fill its repeats. */
__device__ static void repeat_row(const tl_cuda_filtering &job, Row row, Line line, int which)
{
    const tl_filtering &problem = job.problem;
    const int64_t first = line.row == 0 ? -problem.repeats[0] : 0,
                  last = line.row == problem.rows - 1 ? problem.repeats[1] : 0;
    for (int64_t copy = first; copy <= last; copy++) {
        float *filtered = line.filtered(job) + copy * job.batch.pitch;
        for (int column = threadIdx.x; column < problem.width && copy != 0; column += blockDim.x)
            filtered[column] = part(row[(column - (int)problem.lead) & ((int)problem.length - 1)], which);
    }
}

template <int FIRST_RADIX, bool SHARED>
__global__ static void __launch_bounds__(FFT_THREADS, 2)
    filter_rows(const __grid_constant__ tl_cuda_filtering job)
{
    const tl_filtering &problem = job.problem;
    const int length = (int)problem.length;
    const Row row = row_of_block<SHARED>(job.fft, length);
    const int64_t total = job.batch.frames.shape[0] * problem.rows;
    for (int64_t first = (int64_t)2 * blockIdx.x; first < total; first += (int64_t)2 * gridDim.x) {
        int count = (int)tl_min(2, total - first);
        /* Dividing 64 bits takes as long as a pass over the row. */
        const int64_t view =
            total <= UINT32_MAX ? (uint32_t)first / (uint32_t)problem.rows : first / problem.rows;
        const Line one = {view, first - view * problem.rows},
                   next = one.row + 1 < problem.rows ? Line{view, one.row + 1} : Line{view + 1, 0},
                   lines[] = {one, count > 1 ? next : one};
        unsigned repaired = fill_circle(job, row, lines, count);
        if (repaired) atomicAdd(job.repaired, (unsigned long long)repaired);
        convolve<FIRST_RADIX>(row, length, job.fft.twiddles, job.fft.gains);
        float *filtered[] = {lines[0].filtered(job), lines[1].filtered(job)};
        for (int column = threadIdx.x; column < (int)problem.width; column += blockDim.x) {
            float2 pair = row[(column - (int)problem.lead) & (length - 1)];
            filtered[0][column] = pair.x;
            if (count > 1) filtered[1][column] = pair.y;
        }
#pragma unroll
        for (int which = 0; which < 2; which++)
            if (which < count && (lines[which].row == 0 || lines[which].row == problem.rows - 1))
                repeat_row(job, row, lines[which], which);
        __syncthreads();
    }
}

int64_t tl_fft_work_bytes(const tl_cuda_device *gpu, int64_t length)
{
    return Row::bytes(length) <= gpu->shared_per_block ? 0
                                                       : blocks_with_work(gpu, length) * Row::bytes(length);
}

cudaError_t tl_launch_filter(const tl_cuda_device *gpu, const tl_cuda_filtering *job)
{
    const int64_t pairs = tl_ceil_div(job->batch.frames.shape[0] * job->problem.rows, 2);
    return launch_on_rows(
        gpu, job->fft, job->problem.length, pairs,
        [](auto radix, auto shared) { return filter_rows<radix, shared>; }, *job);
}

__global__ static void sum_frames(const __grid_constant__ tl_array frames, float scale, float *sum, bool add)
{
    int64_t pixel = (int64_t)blockIdx.x * blockDim.x + threadIdx.x, row = pixel / frames.shape[2];
    if (row >= frames.shape[1]) return;
    double total = 0;
    for (int64_t frame = 0; frame < frames.shape[0]; frame++)
        total += tl_element(frames.data, frames.type,
                            tl_array_offset(&frames, frame, row, pixel % frames.shape[2]));
    sum[pixel] = (float)((add ? sum[pixel] : 0) + scale * total);
}

cudaError_t tl_launch_sum_frames(const tl_cuda_device *gpu, const tl_array *frames, float scale, float *sum,
                                 bool add)
{
    return launch(gpu, sum_frames, tl_ceil_div(frames->shape[1] * frames->shape[2], 256), 256, 0, *frames,
                  scale, sum, add);
}
