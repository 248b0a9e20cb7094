/* From raw frames to averaged line integrals in one pass. A block makes a few rows of a run of columns. It
 * blends the real rows into shared memory, a span of columns at a time, and then gathers along those. */
#include "backend/cuda/filter/line_integral.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/rebinning.h"

constexpr int THREADS = 128, ROWS = 8; /* a block makes this many columns and rows, at most */
constexpr int SPAN = 512, HEIGHT = 64; /* the real columns and rows in hand */
constexpr int IN_FLIGHT = 8;           /* loads of a thread */

/* The inputs that some outputs read. Those before `own_end` belong to no other block. */
struct Inputs {
    int first, own_end, end;

    __device__ Inputs(const tl_sparse &matrix, int output, int outputs)
    {
        const tl_entry *next = matrix.entries + matrix.starts[output + outputs];
        first = output > 0 ? matrix.entries[matrix.starts[output]].input : 0;
        own_end = output + outputs < matrix.outputs ? next->input : (int)matrix.inputs;
        end = max(own_end, next[-1].input + 1);
    }
};

/* A number for each of the block's rows. */
struct alignas(16) Stack {
    float rows[ROWS];

    __device__ void add(float factor, Stack other)
    {
#pragma unroll
        for (int i = 0; i < ROWS; i++) rows[i] = fmaf(factor, other.rows[i], rows[i]);
    }
};

__device__ __attribute__((noinline)) static float repaired_pixel(const tl_reducing &job, int64_t frame,
                                                                 int row, int column, bool own)
{
    if (own && job.repaired) atomicAdd((unsigned long long *)job.repaired, 1ULL);
    return repair((int)job.columns.inputs, column, [&](int at) {
        return integral_at(job.frames, tl_array_offset(&job.frames, frame, row, at), job.levels,
                           row * job.columns.inputs + at);
    });
}

/* Of the real rows from `top` on, in `count` rows from `output` on. */
__device__ static void fill_weights(Stack *weights, const tl_sparse &matrix, int output, int count, int top)
{
    constexpr int LANES = THREADS / ROWS;
    __syncthreads();
    if (threadIdx.x < HEIGHT) weights[threadIdx.x] = {};
    __syncthreads();
    const int row = threadIdx.x / LANES;
    if (row < count)
        for (int i = matrix.starts[output + row] + threadIdx.x % LANES; i < matrix.starts[output + row + 1];
             i += LANES) {
            const tl_entry entry = matrix.entries[i];
            if ((unsigned)(entry.input - top) < HEIGHT) weights[entry.input - top].rows[row] = entry.weight;
        }
    __syncthreads();
}

/* Adds the real rows from `top` on, which are the weights', to one column's sums. */
template <class Integral>
__device__ static void blend_column(Stack &sums, const tl_reducing &job, Integral integral,
                                    const Stack *weights, int64_t frame, Inputs rows, int top, int column,
                                    bool own)
{
    const int64_t start = tl_array_offset(&job.frames, frame, 0, column);
    for (int first = top; first < min(rows.end, top + HEIGHT); first += IN_FLIGHT) {
        float values[IN_FLIGHT], all = 0;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int row = min(first + i, rows.end - 1);
            all += values[i] =
                integral(start + row * job.frames.strides[1], row * job.columns.inputs + column);
        }
        if (!isfinite(all)) {
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                if (!isfinite(values[i]))
                    values[i] = repaired_pixel(job, frame, min(first + i, rows.end - 1), column,
                                               own && first + i < rows.own_end);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) sums.add(values[i], weights[first - top + i]);
    }
}

__global__ static void __launch_bounds__(THREADS, 8)
    reduce_frames(const __grid_constant__ tl_reducing job, int across, int down)
{
    __shared__ Stack blends[SPAN], weights[HEIGHT];
    const int width = ((int)job.columns.outputs + across - 1) / across,
              first_column = blockIdx.x % across * width, first_row = blockIdx.x / across % down * ROWS,
              frame = blockIdx.x / across / down;
    const int column_count = min(width, (int)job.columns.outputs - first_column),
              row_count = min(ROWS, (int)job.rows.outputs - first_row), mine = first_column + threadIdx.x;
    const Inputs columns(job.columns, first_column, column_count), rows(job.rows, first_row, row_count);
    const bool present = (int)threadIdx.x < column_count;
    int entry = present ? job.columns.starts[mine] : 0;
    const int end = present ? job.columns.starts[mine + 1] : 0;
    Stack result = {};
    for (int left = columns.first; left < columns.end; left += SPAN) {
        for (int top = rows.first; top < rows.end; top += HEIGHT) {
            fill_weights(weights, job.rows, first_row, row_count, top);
            with_integrals(job.frames, job.levels, [&](auto integral) {
                for (int column = left + threadIdx.x; column < min(columns.end, left + SPAN);
                     column += THREADS) {
                    Stack sums = top == rows.first ? Stack{} : blends[column - left];
                    blend_column(sums, job, integral, weights, frame, rows, top, column,
                                 column < columns.own_end);
                    blends[column - left] = sums;
                }
            });
        }
        __syncthreads();
        for (; entry < end; entry++) {
            const tl_entry tap = job.columns.entries[entry];
            if (tap.input >= left + SPAN) break;
            result.add(tap.weight, blends[tap.input - left]);
        }
    }
    float *to = job.to + (frame * job.rows.outputs + first_row) * job.columns.outputs + mine;
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        if (present && i < row_count) to[i * job.columns.outputs] = result.rows[i];
}

tl_status tl_cuda_reduce(tl_context *context, const tl_reducing *job, tl_error *error)
{
    const int across = (int)tl_ceil_div(job->columns.outputs, THREADS),
              down = (int)tl_ceil_div(job->rows.outputs, ROWS);
    return tl_cuda_check(launch((const tl_cuda_device *)context->state, reduce_frames,
                                job->frames.shape[0] * down * across, THREADS, 0, *job, across, down),
                         error);
}
