/* Remapping, as a gather in both directions. A block makes a piece of each of a few lines, in two steps:
 * first what belongs to each edge of a box or to each cell, and then the outputs from neighbours among those.
 */
#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/operators.h"
#include "backend/remapping.h"

#include <float.h>
#include <type_traits>

constexpr int LINES = 32, PIECE = 64, THREADS = 256, SHARING = THREADS / LINES, HALF = TL_REMAP_TAPS / 2;

/* A line's map near one of its edges, from which boxes count. Positions count from one cell. */
struct NearMap {
    int edge, cell;
    float start, slope, bend;
    float low, high; /* the line's ends, from `start` */

    __device__ static NearMap of(tl_line_map map, int boxes, int edge)
    {
        constexpr double FAR = 1 << 29;
        const double inverse = 1 / (map.c * edge + map.d), at = (map.a * edge + map.b) * inverse,
                     cell = floor(fmin(fmax(at, -FAR), FAR));
        NearMap near = {edge, (int)cell, (float)(at - cell), (float)((map.a - at * map.c) * inverse),
                        (float)(map.c * inverse)};
        near.low = near.past((float)-edge), near.high = near.past((float)(boxes - edge));
        return near;
    }

    __device__ float past(float boxes) const { return boxes * slope * reciprocal(fmaf(boxes, bend, 1)); }
    __device__ float at(int index) const { return __fadd_rn(past((float)(index - edge)), start); }

    /* The first edge that is not before a position: from 0 to one past the last. */
    __device__ int edge_after(float position, int boxes) const
    {
        const float by = position - start;
        if (by <= low || by > high) return by <= low ? 0 : boxes + 1;
        return min(max(edge + __float2int_ru(by * reciprocal(fmaf(-by, bend, slope))), 0), boxes);
    }
};

/* One line of the input, which is zero beyond its ends. */
struct Input {
    const float *first;
    int step, count;

    __device__ const float *address(int index) const { return first + (int64_t)index * step; }
    __device__ float operator[](int index) const
    {
        return (unsigned)index < (unsigned)count ? __ldg(address(index)) : 0;
    }
};

/* What a thread's line holds in shared memory: terms[i][slot]. */
template <int PITCH> struct Terms {
    float *first;

    __device__ float *operator[](int term) const { return first + (ptrdiff_t)term * LINES * PITCH; }
};

/* A box is the cells between its edges, and the difference of the integrals from the start of each edge's
 * cell. */
struct ToBoxes {
    static constexpr int TERMS = 2, SLOTS = PIECE + 1;

    template <class Terms>
    __device__ static void prepare(const NearMap &map, const Input &cells, int edge, Terms terms, int slot)
    {
        const float position = map.at(edge), whole = floorf(fminf(fmaxf(position, -0x1p29F), 0x1p29F));
        const int first = map.cell + (int)whole - HALF;
        float taps[TL_REMAP_TAPS], powers[4] = {};
        if (first >= 0 && first + TL_REMAP_TAPS <= cells.count) {
#pragma unroll
            for (int tap = 0; tap < TL_REMAP_TAPS; tap++) taps[tap] = __ldg(cells.address(first + tap));
        } else {
#pragma unroll
            for (int tap = 0; tap < TL_REMAP_TAPS; tap++) taps[tap] = cells[first + tap];
        }
#pragma unroll
        for (int i = 0; i < 4 * TL_REMAP_TAPS; i++)
            powers[i % 4] = fmaf(tl_tap_term(i / 4, i % 4), taps[i / 4], powers[i % 4]);
        const float t = __saturatef(position - whole);
        terms[0][slot] = position;
        terms[1][slot] = fmaf(fmaf(fmaf(powers[3], t, powers[2]), t, powers[1]), t, powers[0]);
    }

    template <class Terms>
    __device__ static float finish(const NearMap &map, const Input &cells, Terms terms, int slot)
    {
        const float from = terms[0][slot], to = terms[0][slot + 1];
        const float low = (float)-map.cell, high = (float)(cells.count - map.cell);
        const int end = map.cell + __float2int_rd(fminf(to, high));
        float sum = terms[1][slot + 1] - terms[1][slot];
#pragma unroll 1
        for (int cell = map.cell + __float2int_rd(fminf(fmaxf(from, low), high)); cell < end; cell++)
            sum += __ldg(cells.address(cell));
        return sum * reciprocal(fmaxf(to - from, FLT_EPSILON));
    }
};

/* A cell sums the powers of the edges within it, each times the fall in the boxes' density there. */
struct ToCells {
    static constexpr int TERMS = TL_REMAP_TAPS, SLOTS = PIECE + 2 * HALF;

    template <class Terms>
    __device__ static void prepare(const NearMap &map, const Input &boxes, int index, Terms terms, int slot)
    {
        const float start = (float)(index - HALF - map.cell);
        const int first = map.edge_after(start, boxes.count), end = map.edge_after(start + 1, boxes.count);
        auto density_of = [&](int box, float from, float to) {
            return (unsigned)box < (unsigned)boxes.count
                       ? __ldg(boxes.address(box)) * reciprocal(fmaxf(to - from, FLT_EPSILON))
                       : 0;
        };
        float at = map.at(first), density = density_of(first - 1, map.at(first - 1), at), powers[4] = {};
#pragma unroll 1
        for (int edge = first; edge < end; edge++) {
            const float next = map.at(edge + 1), t = at - start, before = density;
            density = density_of(edge, at, next), at = next;
            const float fall = before - density, once = fall * t, square = t * t;
            powers[0] += fall, powers[1] += once;
            powers[2] = fmaf(fall, square, powers[2]), powers[3] = fmaf(once, square, powers[3]);
        }
#pragma unroll
        for (int tap = 0; tap < TL_REMAP_TAPS; tap++) {
            float sum = tap == HALF ? density : 0;
#pragma unroll
            for (int power = 0; power < 4; power++) sum = fmaf(tl_tap_term(tap, power), powers[power], sum);
            terms[tap][slot] = sum;
        }
    }

    template <class Terms>
    __device__ static float finish(const NearMap &, const Input &, Terms terms, int slot)
    {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap < TL_REMAP_TAPS; tap++) sum += terms[tap][slot + 2 * HALF - tap];
        return sum;
    }
};

/* With `OF_COLUMNS`, the lanes of a warp take different lines. */
template <bool ADJOINT, bool OF_COLUMNS>
__global__ static void __launch_bounds__(THREADS)
    remap_lines(const __grid_constant__ tl_remapping job, const __grid_constant__ tl_view_list list)
{
    using Way = std::conditional_t<ADJOINT, ToCells, ToBoxes>;
    constexpr int PITCH =
        OF_COLUMNS ? Way::SLOTS | 1 : PIECE + SHARING; /* which spreads a warp over the banks */
    __shared__ NearMap near[LINES];
    __shared__ float shared[Way::TERMS * LINES * PITCH];
    const unsigned along = ((ADJOINT ? job.most_cells : job.most_boxes) + PIECE - 1) / PIECE,
                   across = (job.most_lines + LINES - 1) / LINES;
    const int image = blockIdx.x / along / across, first_line = blockIdx.x / along % across * LINES,
              first = blockIdx.x % along * PIECE;
    const tl_line_maps &maps = job.maps[list.views[image]];
    const int lines = min(maps.lines - first_line, LINES),
              outputs = min((ADJOINT ? maps.cells : maps.boxes) - first, PIECE);
    if (lines <= 0 || outputs <= 0) return;
    if ((int)threadIdx.x < lines) {
        const tl_line_map map = tl_map_of_line(&maps, first_line + (int)threadIdx.x);
        const int middle = first + outputs / 2;
        near[threadIdx.x] =
            NearMap::of(map, maps.boxes, ADJOINT ? (int)tl_edge_near(map, maps.boxes, middle) : middle);
    }
    __syncthreads();

    const int line = OF_COLUMNS ? threadIdx.x % LINES : threadIdx.x / SHARING,
              first_slot = line >= lines ? Way::SLOTS
                           : OF_COLUMNS  ? threadIdx.x / LINES
                                         : threadIdx.x % SHARING;
    const NearMap map = near[min(line, lines - 1)];
    const Terms<PITCH> terms = {shared + line * PITCH};
    float *cells = job.cells + image * job.cell_stride, *boxes = job.boxes + image * job.box_stride;
    const tl_line_layout from = ADJOINT ? maps.of_boxes : maps.of_cells,
                         to = ADJOINT ? maps.of_cells : maps.of_boxes;
    const Input input = {(ADJOINT ? boxes : cells) + from.first + (int64_t)(first_line + line) * from.line,
                         ADJOINT || OF_COLUMNS ? from.step : 1, ADJOINT ? maps.boxes : maps.cells};
#pragma unroll 3
    for (int slot = first_slot; slot < outputs + Way::SLOTS - PIECE; slot += SHARING)
        Way::prepare(map, input, first + slot, terms, slot);
    __syncthreads();

    float *output = (ADJOINT ? cells : boxes) + to.first + (int64_t)(first_line + line) * to.line;
#pragma unroll 2
    for (int slot = first_slot; slot < outputs; slot += SHARING) {
        float *place = output + (int64_t)(first + slot) * to.step;
        *place = Way::finish(map, input, terms, slot) + (!ADJOINT && job.add ? *place : 0);
    }
}

tl_status tl_cuda_remap(tl_context *context, const tl_remapping *job, tl_error *error)
{
    const auto kernel = job->adjoint
                            ? (job->of_columns ? remap_lines<true, true> : remap_lines<true, false>)
                            : (job->of_columns ? remap_lines<false, true> : remap_lines<false, false>);
    tl_application use = {};
    use.views = job->views, use.count = job->count;
    const int64_t blocks = job->count * tl_ceil_div(job->most_lines, LINES) *
                           tl_ceil_div(job->adjoint ? job->most_cells : job->most_boxes, PIECE);
    return tl_cuda_check(launch((const tl_cuda_device *)context->state, kernel, blocks, THREADS, 0, *job,
                                tl_list_views(&use, 0, TL_MAX_BATCH)),
                         error);
}
