/* Rebinning, and the back projection of a helix's parallel fans. Both read through the caches. */
#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/rebinning.h"
#include "geometry/view_map.h"

constexpr int REBIN_THREADS = 256, REBIN_VIEWS = 16, COMBINED_SPAN = 4096, HELIX_DEPTH = 8;

/* The sixteen pixels around a place, and their weights. */
struct CubicTaps {
    float across[4], down[4];
    int64_t rows[4];
    int columns[4];

    __device__ CubicTaps(const tl_rebinning &job, const tl_place &place)
    {
        tl_catmull_rom(place.right, across);
        tl_catmull_rom(place.down, down);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            rows[i] = tl_clamp(place.row - 1 + i, 0, job.frame_rows - 1) * job.frame_columns;
            columns[i] = (int)tl_clamp(place.column - 1 + i, 0, job.frame_columns - 1);
        }
    }

    __device__ float read(const float *frame) const
    {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float line = 0;
#pragma unroll
            for (int j = 0; j < 4; j++) line = fmaf(across[j], __ldg(frame + rows[i] + columns[j]), line);
            sum = fmaf(down[i], line, sum);
        }
        return sum;
    }
};

/* A thread takes one pixel through several views, and without tracks it keeps its weights. */
template <bool TRACKED>
__global__ static void __launch_bounds__(REBIN_THREADS) rebin_pixels(const __grid_constant__ tl_rebinning job)
{
    const int64_t pixels = job.rows * job.columns, frame_pixels = job.frame_rows * job.frame_columns;
    const unsigned blocks = (unsigned)tl_ceil_div(pixels, REBIN_THREADS);
    const int64_t pixel = (int64_t)(blockIdx.x % blocks) * REBIN_THREADS + threadIdx.x,
                  first = (int64_t)(blockIdx.x / blocks) * REBIN_VIEWS;
    if (pixel >= pixels) return;
    const tl_place place = job.places[pixel];
    const CubicTaps taps(job, place);
    const int64_t row = pixel / job.columns, column = pixel % job.columns,
                  end = tl_min(first + REBIN_VIEWS, job.count);
    auto value_in = [&](int64_t frame) {
        const float *values = job.frames + frame * frame_pixels;
        return TRACKED ? CubicTaps(job,
                                   tl_place_on_track(&job, job.tracks + frame * job.columns + column, row, 1))
                             .read(values)
                       : taps.read(values);
    };
    for (int64_t view = first; view < end; view++) {
        tl_moment when = job.moments ? job.moments[view * job.columns + column] : tl_moment{(int32_t)view, 0};
        float value = value_in(when.frame);
        if (when.later > 0) value = blend(value, value_in(when.frame + 1), when.later);
        job.views[view * pixels + pixel] = place.gain * value;
    }
}

__global__ static void __launch_bounds__(REBIN_THREADS) warp_pixels(const __grid_constant__ tl_warping job)
{
    const tl_rebinning &shape = job.pixels;
    const int64_t pixels = shape.rows * shape.columns;
    const unsigned blocks = (unsigned)tl_ceil_div(pixels, REBIN_THREADS);
    const int64_t pixel = (int64_t)(blockIdx.x % blocks) * REBIN_THREADS + threadIdx.x,
                  first = (int64_t)(blockIdx.x / blocks) * REBIN_VIEWS;
    if (pixel >= pixels) return;
    const int64_t row = pixel / shape.columns, column = pixel % shape.columns;
    CubicTaps taps(shape, tl_warped_place(&job, first, row, column));
    for (int64_t view = first; view < tl_min(first + REBIN_VIEWS, shape.count); view++) {
        if (!job.same && view > first) taps = CubicTaps(shape, tl_warped_place(&job, view, row, column));
        shape.views[view * pixels + pixel] =
            taps.read(shape.frames + view * shape.frame_rows * shape.frame_columns);
    }
}

/* A block blends the rows of one output row into shared memory, a span at a time, and then gathers along
 * that. */
__global__ static void __launch_bounds__(REBIN_THREADS) combine_rows(const __grid_constant__ tl_combining job)
{
    __shared__ float blend[COMBINED_SPAN];
    const tl_sparse &rows = job.rows, &columns = job.columns;
    const unsigned row = blockIdx.x % (unsigned)rows.outputs;
    const int top = rows.starts[row], bottom = rows.starts[row + 1], inputs = (int)columns.inputs;
    const float *frame = job.from + blockIdx.x / (unsigned)rows.outputs * rows.inputs * inputs;
    float *to = job.to + blockIdx.x * columns.outputs;
    for (int first = 0; first < inputs; first += COMBINED_SPAN) {
        const int count = min(COMBINED_SPAN, inputs - first);
        for (int at = threadIdx.x; at < count; at += REBIN_THREADS) {
            float sum = 0;
            for (int i = top; i < bottom; i++) {
                const tl_entry entry = rows.entries[i];
                sum = fmaf(entry.weight, __ldg(frame + (int64_t)entry.input * inputs + first + at), sum);
            }
            blend[at] = sum;
        }
        __syncthreads();
        for (int column = threadIdx.x; column < columns.outputs; column += REBIN_THREADS) {
            float sum = 0;
            for (int i = columns.starts[column], end = columns.starts[column + 1]; i < end; i++) {
                const tl_entry entry = columns.entries[i];
                if ((unsigned)(entry.input - first) < count)
                    sum = fmaf(entry.weight, blend[entry.input - first], sum);
            }
            to[column] = job.add || first > 0 ? to[column] + sum : sum;
        }
        __syncthreads();
    }
}

/* One angle, as functions of a voxel column's place in its brick. Detector columns count from the axis,
 * less `whole`. */
struct HelixAngle {
    float3 column, fan_sine, ahead;
    int whole;
};

__device__ static float3 in_brick(const tl_helix_backprojection &job, double x, double y, double at_corner,
                                  double scale)
{
    return make_float3((float)(x * job.voxel[0] * scale), (float)(y * job.voxel[1] * scale),
                       (float)(at_corner * scale));
}

__device__ static HelixAngle localise(const tl_helix_backprojection &job, int angle, int3 corner)
{
    double sine, cosine;
    sincos(job.first_radians + angle * job.step_radians, &sine, &cosine);
    double x = job.corner[0] + corner.x * job.voxel[0], y = job.corner[1] + corner.y * job.voxel[1];
    double across = x * cosine + y * sine, whole = rint(across / job.pixel[0]);
    return {in_brick(job, cosine, sine, across - whole * job.pixel[0], 1 / job.pixel[0]),
            in_brick(job, cosine, sine, across, job.curvature),
            in_brick(job, -sine, cosine, y * cosine - x * sine, job.curvature), (int)whole};
}

__device__ static float at_pillar(float3 function, int2 at)
{
    return fmaf(function.x, at.x, fmaf(function.y, at.y, function.z));
}

/* The job's numbers as the inner loops take them. */
struct HelixShape {
    int rows, columns, pitch, axis_whole;
    float axis_fraction, level_row, pixel_height, lift, slice, rise_per_row;
};

/* A voxel column's sums over the views of one angle. */
template <int DEPTH> struct HelixMeans {
    float values[DEPTH] = {}, weights[DEPTH] = {};

    __device__ void add(const HelixShape &shape, const float *pixels, float end_weight, int left, float share,
                        float first_row, float slope)
    {
        const float half = 0.5F * shape.rows;
        const int last = shape.columns - 1, below = shape.rows > 1 ? shape.pitch : 0;
        const float left_weight = left >= 0 && left <= last ? 1 - share : 0,
                    right_weight = left >= -1 && left < last ? share : 0;
        const float *lefts = pixels + min(max(left, 0), last), *rights = pixels + min(max(left + 1, 0), last);
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float row = fmaf(k, slope, first_row);
            float rise = __saturatef((half - fabsf(row - (half - 0.5F))) * shape.rise_per_row);
            float weight = rise * rise * fmaf(-2 * end_weight, rise, 3 * end_weight);
            float biased = __fadd_rd(fmaxf(fminf(row, shape.rows - 2), 0), FLOOR_BIAS);
            unsigned top = (__float_as_uint(biased) - FLOOR_BIAS_BITS) * shape.pitch, bottom = top + below;
            float upper = fmaf(left_weight, __ldg(lefts + top), right_weight * __ldg(rights + top));
            float lower = fmaf(left_weight, __ldg(lefts + bottom), right_weight * __ldg(rights + bottom));
            values[k] =
                fmaf(weight, blend(upper, lower, __saturatef(row - (biased - FLOOR_BIAS))), values[k]);
            weights[k] += weight;
        }
    }
};

__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_helix(const __grid_constant__ tl_helix_backprojection job, const HelixShape shape,
                      const tl_cuda_backprojection target)
{
    static_assert(TL_HELIX_ANGLES <= BRICK_THREADS, "a thread prepares each angle");
    __shared__ HelixAngle angles[TL_HELIX_ANGLES];
    const int3 corner = brick_corner(target, HELIX_DEPTH);
    if (threadIdx.x < job.angles) angles[threadIdx.x] = localise(job, threadIdx.x, corner);
    __syncthreads();
    const int2 at = my_column();
    if (corner.x + at.x >= target.size[0] || corner.y + at.y >= target.size[1]) return;
    const float floor_height = (float)(corner.z * job.voxel[2]);
    const int count = (int)job.angles, rotations = (int)job.rotations;
    const tl_helix_view *views = job.views;
    float sum[HELIX_DEPTH] = {};
    for (int angle = 0; angle < count; angle++, views += rotations) {
        const HelixAngle &local = angles[angle];
        float fan_sine = at_pillar(local.fan_sine, at), fan_cosine = sqrtf(fmaf(-fan_sine, fan_sine, 1));
        float lift = shape.lift * asinf(fan_sine), ahead = at_pillar(local.ahead, at);
        float pixel_height = job.flat ? shape.pixel_height * fan_cosine : shape.pixel_height;
        float across = at_pillar(local.column, at);
        HelixMeans<HELIX_DEPTH> means;
        for (int rotation = 0; rotation < rotations; rotation++) {
            const tl_helix_view view = views[rotation];
            float rows_per_mm = reciprocal(pixel_height * fmaf(view.side, ahead, fan_cosine));
            float slope = rows_per_mm * shape.slice,
                  row = fmaf(floor_height - fmaf(view.side, lift, view.height), rows_per_mm, shape.level_row);
            if (view.end_weight == 0 || row >= shape.rows - 0.5F ||
                fmaf(HELIX_DEPTH - 1, slope, row) <= -0.5F)
                continue;
            float column = fmaf(view.side, across, shape.axis_fraction), left = floorf(column);
            means.add(shape, job.filtered + view.slot * job.rows * job.pitch, view.end_weight,
                      shape.axis_whole + (view.side < 0 ? -local.whole : local.whole) + (int)left,
                      column - left, row, slope);
        }
#pragma unroll
        for (int k = 0; k < HELIX_DEPTH; k++)
            sum[k] =
                fmaf(means.values[k], reciprocal(fmaxf(means.weights[k], TL_HELIX_LEAST_WEIGHT)), sum[k]);
    }
#pragma unroll
    for (int k = 0; k < HELIX_DEPTH; k++)
        put_voxel(target, corner.x + at.x, corner.y + at.y, corner.z + k, sum[k]);
}

/* The voxels of an oblique grid share nothing along z, so each has a thread. */
__global__ static void __launch_bounds__(BRICK_THREADS)
    backproject_oblique_helix(const __grid_constant__ tl_helix_backprojection job, const HelixShape shape,
                              const tl_cuda_backprojection target)
{
    __shared__ float2 directions[TL_HELIX_ANGLES];
    if (threadIdx.x < job.angles) {
        double sine, cosine;
        sincos(job.first_radians + threadIdx.x * job.step_radians, &sine, &cosine);
        directions[threadIdx.x] = make_float2((float)cosine, (float)sine);
    }
    __syncthreads();
    const int3 corner = brick_corner(target, 1);
    const int2 at = my_column();
    const int i = corner.x + at.x, j = corner.y + at.y, k = corner.z;
    if (i >= target.size[0] || j >= target.size[1] || k < target.skipped) return;
    const float x = (float)tl_linear_form(job.placement.rows[0], i, j, k),
                y = (float)tl_linear_form(job.placement.rows[1], i, j, k),
                z = (float)tl_linear_form(job.placement.rows[2], i, j, k);
    const float curvature = (float)job.curvature, columns_per_mm = (float)(1 / job.pixel[0]);
    const int count = (int)job.angles, rotations = (int)job.rotations;
    const tl_helix_view *views = job.views;
    float sum = 0;
    for (int angle = 0; angle < count; angle++, views += rotations) {
        const float2 direction = directions[angle];
        float across = x * direction.x + y * direction.y,
              ahead = (y * direction.x - x * direction.y) * curvature;
        float fan_sine = across * curvature, fan_cosine = sqrtf(fmaf(-fan_sine, fan_sine, 1));
        float lift = shape.lift * asinf(fan_sine);
        float pixel_height = job.flat ? shape.pixel_height * fan_cosine : shape.pixel_height;
        HelixMeans<1> mean;
        for (int rotation = 0; rotation < rotations; rotation++) {
            const tl_helix_view view = views[rotation];
            float rows_per_mm = reciprocal(pixel_height * fmaf(view.side, ahead, fan_cosine));
            float row = fmaf(z - fmaf(view.side, lift, view.height), rows_per_mm, shape.level_row);
            if (view.end_weight == 0 || row >= shape.rows - 0.5F || row <= -0.5F) continue;
            float column = fmaf(view.side * columns_per_mm, across, shape.axis_fraction),
                  left = floorf(column);
            mean.add(shape, job.filtered + view.slot * job.rows * job.pitch, view.end_weight,
                     shape.axis_whole + (int)left, column - left, row, 0);
        }
        sum = fmaf(mean.values[0], reciprocal(fmaxf(mean.weights[0], TL_HELIX_LEAST_WEIGHT)), sum);
    }
    put_voxel(target, i, j, k, sum);
}

static tl_status rebin(tl_context *context, const tl_rebinning *job, tl_error *error)
{
    int64_t blocks =
        tl_ceil_div(job->rows * job->columns, REBIN_THREADS) * tl_ceil_div(job->count, REBIN_VIEWS);
    return tl_cuda_check(launch((const tl_cuda_device *)context->state,
                                job->tracks ? rebin_pixels<true> : rebin_pixels<false>, blocks, REBIN_THREADS,
                                0, *job),
                         error);
}

static tl_status warp(tl_context *context, const tl_warping *job, tl_error *error)
{
    const tl_rebinning &shape = job->pixels;
    const int64_t blocks =
        tl_ceil_div(shape.rows * shape.columns, REBIN_THREADS) * tl_ceil_div(shape.count, REBIN_VIEWS);
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, warp_pixels, blocks, REBIN_THREADS, 0, *job), error);
}

static tl_status combine(tl_context *context, const tl_combining *job, tl_error *error)
{
    const int64_t blocks = job->frames * job->rows.outputs;
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, combine_rows, blocks, REBIN_THREADS, 0, *job), error);
}

static tl_status backproject(tl_context *context, const tl_helix_backprojection *job, tl_error *error)
{
    if (job->rows >= FLOOR_BIAS || job->rows * job->pitch > UINT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT, "a GPU takes a helix's views up to 2^23 rows and 2^32 pixels");
    double axis_whole = floor(job->axis_column);
    HelixShape shape = {(int)job->rows,
                        (int)job->columns,
                        (int)job->pitch,
                        (int)axis_whole,
                        (float)(job->axis_column - axis_whole),
                        (float)job->level_row,
                        (float)job->pixel[1],
                        (float)job->lift,
                        (float)job->voxel[2],
                        1 / (job->taper * (float)job->rows)};
    tl_cuda_backprojection target = {};
    target.slice_stride = job->size[0] * job->size[1];
    target.volume = job->volume - job->skipped * target.slice_stride;
    target.skipped = (int)job->skipped;
    target.add = job->add;
    for (int axis = 0; axis < 3; axis++) target.size[axis] = (int)job->size[axis];
    return tl_cuda_check(launch((const tl_cuda_device *)context->state,
                                job->oblique ? backproject_oblique_helix : backproject_helix,
                                brick_count(&target, job->oblique ? 1 : HELIX_DEPTH), BRICK_THREADS, 0, *job,
                                shape, target),
                         error);
}

const tl_rebin_table tl_cuda_rebin = {rebin, warp, combine, NULL, backproject};
