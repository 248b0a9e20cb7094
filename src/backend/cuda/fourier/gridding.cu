/* The GPU's steps of backend/gridding.h. Spectra are [view][slice][frequency], and the grid is
 * [slice][line][cell]. A line's transform takes the place of its first cells. */
#include "backend/cuda/fourier/gather.cuh"
#include "backend/cuda/fourier/transform.cuh"

/* Each step has a block fill a row, transform it, and store what it needs of the result. */
struct ViewPairs {
    __host__ __device__ static int rows(const tl_gridding &job) { return ((int)job.problem.views + 1) / 2; }

    __device__ static void run(const tl_gridding &job, int, Transform row, int slice, int64_t pair)
    {
        const int count = (int)tl_min(2, job.problem.views - 2 * pair), columns = (int)job.problem.columns,
                  frequencies = (int)job.shape.frequencies;
        const tl_gridded_view *views[] = {job.views + 2 * pair, job.views + 2 * pair + count - 1};
        const tl_row_blend blends[] = {tl_blend_of_slice(&job, views[0], job.first + slice),
                                       tl_blend_of_slice(&job, views[1], job.first + slice)};
        auto read = [&](const tl_row_blend &blend, int column) {
            return blend.weights[0] * __ldg(blend.rows[0] + column) +
                   blend.weights[1] * __ldg(blend.rows[1] + column);
        };
        each_index(
            columns,
            [&](int column) {
                return float2{read(blends[0], column), read(blends[1], column)};
            },
            [&](int column, float2 both) { row[column] = both; });
        for (int column = columns + threadIdx.x; column < row.length; column += blockDim.x) row[column] = {};
        const uint64_t phases[] = {views[0]->phase, views[1]->phase};
        row.run();
        float2 *spectra = (float2 *)job.spectra + (2 * pair * job.count + slice) * frequencies;
        each_index(
            frequencies, [&](int k) { return __ldg(job.gains + k); },
            [&](int k, float gain) {
                const float2 a = row.frequency(k), b = row.frequency(-k),
                             own[] = {{a.x + b.x, a.y - b.y}, {a.y + b.y, b.x - a.x}};
#pragma unroll
                for (int which = 0; which < 2; which++) {
                    const float angle =
                        (int32_t)(phases[which] * (uint32_t)k >> 32) * (float)(TL_PI * 0x1p-31);
                    if (which < count)
                        spectra[which * (int)job.count * frequencies + k] =
                            times<false>(own[which], {gain * __cosf(angle), gain * __sinf(angle)});
                }
            });
    }
};

struct Lines {
    __host__ __device__ static int rows(const tl_gridding &job) { return (int)job.shape.lines; }

    __device__ static void run(const tl_gridding &job, int lines, Transform row, int slice, int line)
    {
        const int height = (int)job.problem.size[1];
        float2 *cells = (float2 *)job.grid + (int64_t)(slice * lines + line) * row.length;
        each_index(
            row.length / 2, [&](int pair) { return ((const float4 *)cells)[pair]; },
            [&](int pair, float4 two) {
                row[2 * pair] = {two.x, two.y}, row[2 * pair + 1] = {two.z, two.w};
            });
        row.run();
        each_index(
            height + height % 2, [&](int y) { return y < height ? __ldg(job.divisors[1] + y) : 0; },
            [&](int y, float divisor) {
                const float2 value = row.frequency(y - height / 2);
                cells[y] = {value.x * divisor, value.y * divisor};
            });
    }
};

struct RowPairs {
    __host__ __device__ static int rows(const tl_gridding &job) { return ((int)job.problem.size[1] + 1) / 2; }

    __device__ static void run(const tl_gridding &job, int lines, Transform row, int slice, int64_t pair)
    {
        const int width = (int)job.problem.size[0], used = (int)job.shape.lines,
                  pitch = (int)job.shape.cells[1] / 2;
        const float4 *column = (const float4 *)job.grid + (int64_t)slice * lines * pitch + pair;
        each_index(
            used, [&](int line) { return __ldg(column + (int64_t)line * pitch); },
            [&](int line, float4 two) {
                row[line ? row.length - line : 0] = {two.x + two.w, two.z - two.y};
                row[line] = {two.x - two.w, two.y + two.z};
            });
        for (int line = used + threadIdx.x; line <= row.length - used; line += blockDim.x) row[line] = {};
        row.run();
        float *voxels = job.volume + ((job.first + slice) * job.problem.size[1] + 2 * pair) * width;
        const bool both = 2 * pair + 1 < job.problem.size[1];
        each_index(
            width, [&](int x) { return __ldg(job.divisors[0] + x); },
            [&](int x, float divisor) {
                const float2 value = row.frequency(x - width / 2);
                voxels[x] = value.x * divisor;
                if (both) voxels[width + x] = value.y * divisor;
            });
    }
};

template <class Step, bool SHARED>
__global__ static void __launch_bounds__(TRANSFORM_THREADS, 2)
    transform_rows(const __grid_constant__ tl_gridding job, int lines, int length, float2 *work)
{
    const int rows = Step::rows(job);
    for (int index = blockIdx.x; index < rows * (int)job.count; index += gridDim.x) {
        Step::run(job, lines, Transform::of_block<SHARED>(length, work), index / rows, index % rows);
        if (SHARED) return;
        __syncthreads();
    }
}

template <class Step>
static tl_status transform(tl_context *context, const tl_gridding &job, int lines, int64_t length,
                           tl_error *error)
{
    const tl_cuda_device *gpu = (const tl_cuda_device *)context->state;
    const int64_t bytes = with_gaps((int)length) * (int64_t)sizeof(float2),
                  rows = Step::rows(job) * job.count, butterflies = length / 16,
                  rounds = tl_ceil_div(butterflies, TRANSFORM_THREADS);
    const int threads = (int)tl_round_up(tl_ceil_div(butterflies, rounds), 32);
    if (bytes <= gpu->shared_per_block)
        return tl_cuda_check(launch(gpu, transform_rows<Step, true>, rows, threads, (int)bytes, job, lines,
                                    (int)length, (float2 *)nullptr),
                             error);
    const int64_t blocks = blocks_with_work(gpu, length);
    float2 *work = nullptr;
    TL_TRY(tl_cuda_allocate(context, blocks * bytes, (void **)&work, error));
    const cudaError_t result =
        launch(gpu, transform_rows<Step, false>, blocks, threads, 0, job, lines, (int)length, work);
    cudaFree(work); /* which waits for the kernel */
    return tl_cuda_check(result, error);
}

tl_status tl_cuda_gridding(tl_context *context, const tl_gridding *job, tl_error *error)
{
    const int lines = (int)tl_round_up(job->shape.lines, TILE);
    TL_TRY(transform<ViewPairs>(context, *job, lines, job->shape.length, error));
    TL_CUDA(launch_gather((const tl_cuda_device *)context->state, *job, lines));
    TL_TRY(transform<Lines>(context, *job, lines, job->shape.cells[1], error));
    return transform<RowPairs>(context, *job, lines, job->shape.cells[0], error);
}
