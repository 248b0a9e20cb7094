/* Stripes. A thread sorts its column in registers, a block judges a row, and a thread changes a column. */
#include "backend/cuda/correct/correct.cuh"

typedef float real;
#define PROFILE_INLINE __device__ static inline
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `index`
#define EACH(index, count) for (int index = threadIdx.x; (index) < (count); (index) += blockDim.x)
#define BARRIER() __syncthreads()
#include "backend/stripes.h"

constexpr int THREADS = 128, ROW_THREADS = 1024, CHANGED_VIEWS = 48;

/* A thread's place, where blocks count through a row's columns, then the rows, then runs of views. */
struct Place {
    int64_t run, row, columns;
    int column;
    float *planes; /* at this column */

    static int64_t blocks(const tl_array &lines)
    {
        return tl_ceil_div(lines.shape[2], THREADS) * lines.shape[1];
    }

    __device__ Place(const tl_stripes &stripes, const tl_array &lines) : columns(lines.shape[2])
    {
        unsigned across = (unsigned)tl_ceil_div(columns, THREADS), rows = (unsigned)lines.shape[1];
        column = blockIdx.x % across * THREADS + threadIdx.x;
        row = blockIdx.x / across % rows;
        run = blockIdx.x / across / rows;
        planes = stripes.work + row * TL_STRIPE_PLANES * columns + column;
    }
};

__global__ static void __launch_bounds__(THREADS)
    profile_columns(const __grid_constant__ tl_stripes stripes, const __grid_constant__ tl_array lines)
{
    __shared__ int64_t members[TL_SORTED_VIEWS];
    const Place at(stripes, lines);
    const int64_t views = lines.shape[0], groups = tl_ceil_div(views, TL_SORTED_VIEWS);
    const float *sinogram = tl_row_at(&lines, 0, at.row) + tl_min(at.column, at.columns - 1);
    float sums[TL_BANDS] = {};
    for (int64_t group = 0; group < groups; group++) {
        __syncthreads();
        if (threadIdx.x < TL_SORTED_VIEWS)
            members[threadIdx.x] =
                stripes.order[tl_sorted_view(views, group, threadIdx.x)] * lines.strides[0];
        __syncthreads();
        float values[TL_SORTED_VIEWS];
#pragma unroll
        for (int i = 0; i < TL_SORTED_VIEWS; i++) values[i] = sinogram[members[i]];
        sort_views(values);
#pragma unroll
        for (int band = 0; band < TL_BANDS; band++) {
            float sum = 0;
#pragma unroll
            for (int rank = 0; rank < TL_BAND_RANKS; rank++) sum += values[band * TL_BAND_RANKS + rank];
            sums[band] += sum;
        }
    }
    if (at.column >= at.columns) return;
#pragma unroll
    for (int band = 0; band < TL_BANDS; band++)
        at.planes[(TL_LEVELS + band) * at.columns] = sums[band] / (float)(groups * TL_BAND_RANKS);

    auto read = [&](int64_t place) { return sinogram[stripes.order[place] * lines.strides[0]]; };
    float before = read(0), value = read(1), activity = 0;
#pragma unroll 16
    for (int64_t place = 2; place < views; place++) {
        float after = read(place);
        activity += fabsf(before - 2 * value + after);
        before = value;
        value = after;
    }
    at.planes[TL_ACTIVITY * at.columns] = activity / (float)(views - 2);
}

__global__ static void __launch_bounds__(ROW_THREADS)
    judge_rows(const __grid_constant__ tl_stripes stripes, const __grid_constant__ tl_array lines)
{
    find_stripes(&stripes, &lines, blockIdx.x, stripes.work + blockIdx.x * lines.shape[2] * TL_STRIPE_PLANES);
}

__global__ static void subtract_changes(const __grid_constant__ tl_stripes stripes,
                                        const __grid_constant__ tl_array lines)
{
    const Place at(stripes, lines);
    if (at.column >= at.columns) return;
    float levels[TL_BANDS], changes[TL_BANDS], gaps[TL_BANDS], slopes[TL_BANDS];
#pragma unroll
    for (int band = 0; band < TL_BANDS; band++) {
        levels[band] = at.planes[(TL_LEVELS + band) * at.columns];
        changes[band] = at.planes[(TL_CHANGES + band) * at.columns];
    }
#pragma unroll
    for (int band = 0; band + 1 < TL_BANDS; band++) {
        gaps[band] = fmaxf(levels[band + 1] - levels[band], TL_LEAST_BAND_GAP);
        slopes[band] = (changes[band + 1] - changes[band]) / gaps[band];
    }
    constexpr int IN_FLIGHT = 8;
    const int64_t stride = lines.strides[0],
                  views = tl_min(CHANGED_VIEWS, lines.shape[0] - at.run * CHANGED_VIEWS);
    float *pixel = tl_row_at(&lines, at.run * CHANGED_VIEWS, at.row) + at.column;
    for (int first = 0; first < views; first += IN_FLIGHT, pixel += IN_FLIGHT * stride) {
        float values[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) values[i] = first + i < views ? pixel[i * stride] : 0;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            float change = changes[0];
#pragma unroll
            for (int band = 0; band + 1 < TL_BANDS; band++)
                change += slopes[band] * fminf(fmaxf(values[i] - levels[band], 0), gaps[band]);
            if (first + i < views) pixel[i * stride] = values[i] - change;
        }
    }
}

__global__ static void bridge_faults(const __grid_constant__ tl_stripes stripes,
                                     const __grid_constant__ tl_array lines)
{
    const Place at(stripes, lines);
    if (at.column >= at.columns) return;
    const float *faulty = at.planes + TL_FAULTY * at.columns - at.column;
    int sound[2];
    if (faulty[at.column] == 0 || !find_sound_columns(faulty, (int)at.columns, at.column, sound)) return;
    for (int64_t view = at.run * CHANGED_VIEWS; view < tl_min((at.run + 1) * CHANGED_VIEWS, lines.shape[0]);
         view++)
        bridge_column(tl_row_at(&lines, view, at.row), at.column, sound);
}

tl_status tl_cuda_remove_stripes(tl_context *context, const tl_stripes *stripes, const tl_array *lines,
                                 tl_error *error)
{
    int64_t blocks = Place::blocks(*lines), runs = tl_ceil_div(lines->shape[0], CHANGED_VIEWS);
    TL_TRY(start(context, error, profile_columns, blocks, THREADS, 0, *stripes, *lines));
    TL_TRY(start(context, error, judge_rows, lines->shape[1], ROW_THREADS, 0, *stripes, *lines));
    TL_TRY(start(context, error, subtract_changes, blocks * runs, THREADS, 0, *stripes, *lines));
    return start(context, error, bridge_faults, blocks * runs, THREADS, 0, *stripes, *lines);
}
