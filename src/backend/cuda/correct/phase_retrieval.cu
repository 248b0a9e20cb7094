/* Phase retrieval. A block takes one row of two views, as one complex row. That row's work memory is its
 * spectrum, and then a circle for when shared memory is too small. */
#include "backend/cuda/correct/correct.cuh"
#include "backend/cuda/filter/fft.cuh"

constexpr int THREADS = 256;

struct PairOfRows {
    int length, columns;
    int64_t row;
    float *views[2]; /* the same twice, for the last of an odd number */
    float2 *spectrum, *circle;

    __device__ PairOfRows(const tl_phase &phase, const tl_array &lines, bool shared)
        : length((int)phase.length), columns((int)lines.shape[2]), row(blockIdx.x % lines.shape[1])
    {
        extern __shared__ float2 shared_points[];
        int64_t pair = blockIdx.x / lines.shape[1];
        for (int part = 0; part < 2; part++)
            views[part] = tl_row_at(&lines, tl_min(2 * pair + part, lines.shape[0] - 1), row);
        spectrum = (float2 *)phase.work + blockIdx.x * phase.length * 2;
        circle = shared ? shared_points : spectrum + length;
    }

    template <bool INVERSE> __device__ void transform(const tl_phase &phase) const
    {
        for (int half = length / 2; half >= 1; half /= 2) {
            __syncthreads();
            for (int i = threadIdx.x; i < length / 2; i += THREADS) {
                int k = i & (half - 1), low = 2 * i - k;
                float2 a = circle[low], b = circle[low + half];
                circle[low] = make_float2(a.x + b.x, a.y + b.y);
                circle[low + half] = times<INVERSE>(make_float2(a.x - b.x, a.y - b.y),
                                                    ((const float2 *)phase.turns)[half + k]);
            }
        }
        __syncthreads();
    }

    /* The transform leaves its points in bit-reversed order. */
    __device__ float2 result(int index) const { return circle[__brev(index) >> __clz(length - 1)]; }
};

__global__ static void to_spectra(const __grid_constant__ tl_phase phase,
                                  const __grid_constant__ tl_array lines, bool shared)
{
    const PairOfRows pair(phase, lines, shared);
    auto transmission = [](float integral) {
        return expf(-fminf(fmaxf(integral, -TL_PHASE_RANGE), TL_PHASE_RANGE));
    };
    for (int point = threadIdx.x; point < pair.length; point += THREADS) {
        int64_t column = tl_circle_column(point, pair.columns, pair.length);
        pair.circle[point] =
            make_float2(transmission(pair.views[0][column]), transmission(pair.views[1][column]));
    }
    pair.transform<false>(phase);
    for (int k = threadIdx.x; k < pair.length; k += THREADS) pair.spectrum[k] = pair.result(k);
}

__global__ static void from_spectra(const __grid_constant__ tl_phase phase,
                                    const __grid_constant__ tl_array lines, bool shared)
{
    const PairOfRows pair(phase, lines, shared);
    const int rows_below = (int)pair.row, rows_above = (int)(lines.shape[1] - 1 - pair.row);
    for (int k = threadIdx.x; k < pair.length; k += THREADS) {
        const tl_phase_tap tap = phase.taps[min(k, pair.length - k)];
        const float2 *own = pair.spectrum + k;
        float2 sum = {0, 0};
#pragma unroll 4
        for (int step = tap.reach; step > 0; step--) {
            float2 below = own[-2 * phase.length * min(step, rows_below)],
                   above = own[2 * phase.length * min(step, rows_above)];
            sum =
                make_float2(tap.decay * (sum.x + below.x + above.x), tap.decay * (sum.y + below.y + above.y));
        }
        pair.circle[k] = make_float2(tap.gain * (sum.x + own->x), tap.gain * (sum.y + own->y));
    }
    pair.transform<true>(phase);
    for (int column = threadIdx.x; column < pair.columns; column += THREADS) {
        float2 both = pair.result(column);
        pair.views[1][column] = -logf(fmaxf(both.y, expf(-TL_PHASE_RANGE)));
        pair.views[0][column] = -logf(fmaxf(both.x, expf(-TL_PHASE_RANGE)));
    }
}

tl_status tl_cuda_retrieve_phase(tl_context *context, const tl_phase *phase, const tl_array *lines,
                                 tl_error *error)
{
    int64_t blocks = tl_ceil_div(lines->shape[0], 2) * lines->shape[1],
            bytes = phase->length * (int64_t)sizeof(float2);
    bool shared = bytes <= ((const tl_cuda_device *)context->state)->shared_per_block;
    int shared_bytes = shared ? (int)bytes : 0;
    TL_TRY(start(context, error, to_spectra, blocks, THREADS, shared_bytes, *phase, *lines, shared));
    return start(context, error, from_spectra, blocks, THREADS, shared_bytes, *phase, *lines, shared);
}
