/* Either direction of the matched filter in one kernel. A block takes two rows of one item at a time. */
#include "backend/cuda/filter/fft.cuh"
#include "backend/cuda/project/operators.h"
#include "backend/matched_filtering.h"
#include "core/memory.h"

#include <stdlib.h>

constexpr int WARP = 32, MIXING_THREADS = 256;

struct MatchedFilter {
    tl_matched_filtering problem; /* with its gains and shares on the GPU */
    tl_cuda_fft fft;
    tl_context *context;
};

/* One half of the block's complex row. */
struct MatchedRow {
    const tl_matched_filtering &problem;
    const tl_matched_pass &pass;
    Row circle;
    int which, view, number;
    float *pixels, *filtered;

    __device__ float &point(int column) const
    {
        return part(circle[column & ((int)problem.length - 1)], which);
    }

    __device__ float taper_gain(int distance) const
    {
        return __cosf((float)(TL_PI / 2) / (float)(problem.taper + 1) * (float)distance);
    }

    __device__ float weight(const tl_view_gains &gains, int column) const
    {
        return tl_gains_at(&gains, 1, column, number).before *
               tl_share_at(&gains.weights, problem.shares ? problem.shares + view * problem.columns : nullptr,
                           problem.columns, column, number);
    }

    __device__ void read_pixels() const
    {
        const tl_view_gains gains = problem.gains[view];
        const int last = (int)problem.columns - 1, taper = (int)problem.taper;
        for (int at = (int)threadIdx.x - taper; at <= last + taper; at += (int)blockDim.x) {
            const int column = min(max(at, 0), last);
            const float value = weight(gains, column) * pixels[column];
            point(at) = at == column ? value : value * taper_gain(abs(at - column));
        }
    }

    /* The first warp sums each faded end, in a fixed order. */
    __device__ void fold_ends() const
    {
        if (threadIdx.x >= WARP) return;
        for (int side = -1; side <= 1; side += 2) {
            const int end = side < 0 ? 0 : (int)problem.columns - 1;
            float sum = 0;
            for (int distance = 1 + (int)threadIdx.x; distance <= problem.taper; distance += WARP)
                sum = fmaf(taper_gain(distance), point(end + side * distance), sum);
            for (int lanes = WARP / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
            if (threadIdx.x == 0) point(end) += sum;
        }
    }

    __device__ void write_pixels() const
    {
        const tl_view_gains gains = problem.gains[view];
        for (int column = (int)threadIdx.x; column < problem.columns; column += (int)blockDim.x)
            pixels[column] = fmaf(weight(gains, column), point(column), pass.add ? pixels[column] : 0);
    }

    __device__ void pass_terms() const
    {
        const tl_view_gains gains = problem.gains[view];
        const int64_t term_stride = pass.count * problem.rows * problem.width;
        for (int out = (int)threadIdx.x; out < problem.width; out += (int)blockDim.x) {
            const int column = out - (int)problem.lead;
            const tl_pixel_gains at = tl_gains_at(&gains, problem.terms, column, number);
            float value = point(column);
#pragma unroll
            for (int term = 0; term < TL_FAN_TERMS; term++) {
                if (term >= problem.terms) break;
                if (pass.transposed)
                    value = fmaf(at.after[term], filtered[term * term_stride + out], value);
                else
                    filtered[term * term_stride + out] = at.after[term] * value;
            }
            if (pass.transposed) point(column) = value;
        }
    }
};

template <int FIRST_RADIX, bool SHARED>
__global__ static void __launch_bounds__(FFT_THREADS, 2)
    filter_matched(const __grid_constant__ MatchedFilter filter, const __grid_constant__ tl_matched_pass pass,
                   const __grid_constant__ tl_view_list list)
{
    const tl_matched_filtering &problem = filter.problem;
    const int length = (int)problem.length;
    const Row circle = row_of_block<SHARED>(filter.fft, length);
    const int64_t lines = pass.count * problem.rows, pairs = tl_ceil_div(lines, 2);
    for (int64_t pair = blockIdx.x; pair < pass.items * pairs; pair += gridDim.x) {
        const int64_t item = pair / pairs, first = pair % pairs * 2;
        auto on_both = [&](auto step) {
#pragma unroll 1
            for (int64_t line = first; line < tl_min(first + 2, lines); line++)
                step(MatchedRow{problem, pass, circle, (int)(line - first), list.views[line / problem.rows],
                                (int)(line % problem.rows),
                                pass.pixels + item * pass.item_stride + line * problem.columns,
                                pass.filtered + (item * problem.terms * lines + line) * problem.width});
            __syncthreads();
        };
        for (int at = (int)threadIdx.x; at < length; at += (int)blockDim.x) circle[at] = make_float2(0, 0);
        __syncthreads();
        on_both([&](const MatchedRow &row) { pass.transposed ? row.pass_terms() : row.read_pixels(); });
        convolve<FIRST_RADIX>(circle, length, filter.fft.twiddles, filter.fft.gains);
        if (pass.transposed) on_both([](const MatchedRow &row) { row.fold_ends(); });
        on_both([&](const MatchedRow &row) { pass.transposed ? row.write_pixels() : row.pass_terms(); });
    }
}

__global__ static void mix_terms(const __grid_constant__ tl_term_mixing job)
{
    const int64_t index = (int64_t)blockIdx.x * MIXING_THREADS + threadIdx.x, line = index / job.size[0];
    if (line < job.items * job.size[1])
        tl_mix_voxel(&job, line / job.size[1], index % job.size[0], line % job.size[1]);
}

static tl_status create(tl_context *context, const tl_matched_filtering *problem, void **state,
                        tl_error *error)
{
    auto *self = (MatchedFilter *)(*state = tl_allocate(1, sizeof(MatchedFilter), error));
    if (!self) return TL_ERROR_MEMORY;
    self->context = context;
    self->problem = *problem;
    self->problem.shares = nullptr;
    TL_TRY(tl_cuda_upload(context, problem->gains, problem->views * (int64_t)sizeof *problem->gains,
                          (void **)&self->problem.gains, error));
    if (problem->shares)
        TL_TRY(tl_cuda_upload(context, problem->shares,
                              problem->views * problem->columns * (int64_t)sizeof(float),
                              (void **)&self->problem.shares, error));
    return tl_cuda_fft_init(&self->fft, context, problem->response, problem->length, error);
}

static tl_status run(void *state, const tl_matched_pass *pass, tl_error *error)
{
    const auto *self = (const MatchedFilter *)state;
    tl_view_list list = {(int)pass->count, {}};
    for (int i = 0; i < list.count; i++) list.views[i] = (int)pass->views[i];
    const int64_t pairs = pass->items * tl_ceil_div(pass->count * self->problem.rows, 2);
    auto kernel_for = [](auto radix, auto shared) { return filter_matched<radix, shared>; };
    return tl_cuda_check(launch_on_rows((const tl_cuda_device *)self->context->state, self->fft,
                                        self->problem.length, pairs, kernel_for, *self, *pass, list),
                         error);
}

static tl_status mix(tl_context *context, const tl_term_mixing *job, tl_error *error)
{
    const int64_t blocks = tl_ceil_div(job->items * job->size[0] * job->size[1], MIXING_THREADS);
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, mix_terms, blocks, MIXING_THREADS, 0, *job), error);
}

static void destroy(void *state)
{
    auto *self = (MatchedFilter *)state;
    if (!self) return;
    cudaFree((void *)self->problem.gains);
    cudaFree((void *)self->problem.shares);
    tl_cuda_fft_free(&self->fft, self->context);
    free(self);
}

const tl_matched_filter_table tl_cuda_matched_filter = {create, run, mix, destroy};
