/* Back projection of a helix's parallel fans. A block owns a brick, and stages its footprint on each view
 * that sees it. Where voxels share nothing along z, or are too large for that, each has a thread and reads
 * the views where they lie. */
#include "backend/cuda/backproject/direct_reads.cuh"
#include "backend/cuda/backproject/staged_tiles.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/rebin/helix_geometry.cuh"

constexpr int DEPTH = 16, GROUP = 4; /* slices in a brick, and that a view adds to or skips together */
constexpr int HELIX_STRIP = 8;       /* rows in one bulk copy */

/* A view that sees the brick. */
struct Sighting {
    Rectangle part;
    float height, end_weight, side;
    float axis;      /* the tile's column where HelixAngle's is 0 */
    float top, span; /* the tile's first row, and the rows from there to the last that a voxel may land on */
    int angle;
    unsigned groups; /* a bit for each that it sees */
};

struct Brick {
    int2 last;      /* of its columns that are in the volume */
    int first, end; /* of its slices that are stored */
    float floor_height;
};

__device__ static Sighting sight(const HelixShape &shape, const Brick &brick, const HelixAngle &local,
                                 int angle, tl_helix_view view, int room)
{
    const FanBounds bounds(shape, local, view, brick.last);
    const Interval edges =
        Interval{-0.5F - shape.level_row, shape.rows - 0.5F - shape.level_row}.times(bounds.row_height);
    const float lowest = fmaxf(
                    ceilf((bounds.source.low + edges.low - brick.floor_height) / shape.slice - ROUNDING),
                    brick.first),
                highest = fminf(
                    floorf((bounds.source.high + edges.high - brick.floor_height) / shape.slice + ROUNDING),
                    brick.end - 1);
    if (view.end_weight == 0 || lowest > highest) return {};

    /* The tile is that of the whole brick, for the same rounding in any slab. */
    const Interval rows = Interval{brick.floor_height - bounds.source.high,
                                   fmaf(DEPTH - 1, shape.slice, brick.floor_height) - bounds.source.low}
                              .times({1 / bounds.row_height.high, 1 / bounds.row_height.low});
    auto on_detector = [&](float row) { return fminf(fmaxf(row, 0), shape.rows - 1); };
    const float top = on_detector(floorf(shape.level_row + rows.low - ROUNDING)),
                span = fminf(on_detector(ceilf(shape.level_row + rows.high + ROUNDING)) - top, room - 2);
    const int whole = shape.axis_whole + (view.side < 0 ? -local.whole : local.whole);
    const int left = (whole + (int)floorf(Interval::over(local.column, brick.last, view.side).low +
                                          shape.axis_fraction - ROUNDING)) &
                     -ALIGNMENT;
    return {{{left, (int)top}, view.slot, (short)(span + 2), 0},
            view.height,
            view.end_weight,
            view.side,
            shape.axis_fraction + (whole - left),
            top,
            span,
            angle,
            (2U << (int)highest / GROUP) - (1U << (int)lowest / GROUP)};
}

/* Gathers the threads' sightings that see anything, in their order, and counts them. */
__device__ static int list_sightings(const Sighting &mine, Sighting *list)
{
    __shared__ int counts[BRICK_THREADS / 32];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const unsigned seeing = __ballot_sync(~0U, mine.groups != 0);
    __syncthreads();
    if (lane == 0) counts[warp] = __popc(seeing);
    __syncthreads();
    int before = __popc(seeing & ((1U << lane) - 1)), all = 0;
    for (int i = 0; i < BRICK_THREADS / 32; i++) {
        before += i < warp ? counts[i] : 0;
        all += counts[i];
    }
    if (mine.groups) list[before] = mine;
    return all;
}

/* A voxel column's sums over the views of one angle. */
template <int SLICES> struct Means {
    float values[SLICES] = {}, weights[SLICES] = {};

    /* Adds them to `sum`, and starts anew. */
    __device__ void move_to(float (&sum)[SLICES])
    {
#pragma unroll
        for (int k = 0; k < SLICES; k++) {
            sum[k] = fmaf(values[k], reciprocal(fmaxf(weights[k], TL_HELIX_LEAST_WEIGHT)), sum[k]);
            values[k] = weights[k] = 0;
        }
    }
};

/* A voxel's place is a share of the tile's span, as clamping that to repeat the edge rows costs nothing. */
template <int PITCH>
__device__ static void add_view(Means<DEPTH> &means, const HelixShape &shape, const Sighting &view,
                                Tile<PITCH> tile, Fan fan, float across, float floor_height)
{
    const float rows_per_mm = fan.rows_per_mm(view.side), slope = rows_per_mm * shape.slice,
                row =
                    fmaf(floor_height - fmaf(view.side, fan.lift, view.height), rows_per_mm, shape.level_row);
    const float per_row = reciprocal(fmaxf(view.span, 1));
    const Landing at =
        Landing::on(tile, fmaf(view.side, across, view.axis), (row - view.top) * per_row, slope * per_row, 1);
    const float half = 0.5F * shape.rows, peak = half * shape.rise_per_row,
                from_middle = (row - (half - 0.5F)) * shape.rise_per_row,
                outwards = slope * shape.rise_per_row;
    const float gain = view.end_weight * at.weight, per_gain = reciprocal(at.weight);
#pragma unroll
    for (int group = 0; group < DEPTH / GROUP; group++) {
        if (!(view.groups >> group & 1)) continue;
#pragma unroll
        for (int k = group * GROUP; k < (group + 1) * GROUP; k++) {
            const float rise = __saturatef(peak - fabsf(fmaf(k, outwards, from_middle))),
                        weight = rise * rise * fmaf(-2 * gain, rise, 3 * gain);
            const float share = __saturatef(fmaf(k, at.step, at.row)),
                        biased = __fmaf_rd(share, view.span, FLOOR_BIAS);
            const float *pixel = Tile<PITCH>::pixel(at.column, biased);
            const float value = blend(at.blended(pixel), at.blended(pixel + PITCH),
                                      fmaf(share, view.span, FLOOR_BIAS - biased));
            means.values[k] = fmaf(weight, value, means.values[k]);
            means.weights[k] = fmaf(weight, per_gain, means.weights[k]);
        }
    }
}

__host__ __device__ static Images images_of(const tl_helix_backprojection &job)
{
    return {job.filtered, job.pitch, job.pitch * job.rows, (int)job.columns, (int)job.rows, (int)job.slots};
}

template <int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_bricks(const __grid_constant__ tl_helix_backprojection job, const HelixShape shape,
                       const tl_cuda_backprojection target, int room,
                       const __grid_constant__ CUtensorMap views)
{
    static_assert(TL_HELIX_ANGLES <= BRICK_THREADS, "a thread prepares each angle");
    extern __shared__ __align__(128) float tiles[];
    __shared__ HelixAngle angles[TL_HELIX_ANGLES];
    __shared__ Sighting list[BRICK_THREADS];
    const int3 corner = brick_corner(target, DEPTH);
    if (threadIdx.x < job.angles) angles[threadIdx.x] = localise(job, threadIdx.x, corner);
    __syncthreads();
    const Brick brick = {make_int2(min(BRICK_SIDE, target.size[0] - corner.x) - 1,
                                   min(BRICK_SIDE, target.size[1] - corner.y) - 1),
                         max(target.skipped - corner.z, 0), min(target.size[2] - corner.z, DEPTH),
                         (float)(corner.z * job.voxel[2])};
    const int2 mine = my_column(), at = make_int2(min(mine.x, brick.last.x), min(mine.y, brick.last.y));
    const int rotations = (int)job.rotations, count = (int)job.angles * rotations;
    float sum[DEPTH] = {}, across = 0;
    Means<DEPTH> means;
    Fan fan = {};
    for (int first = 0, angle = -1; first < count; first += BRICK_THREADS) {
        const int index = first + threadIdx.x, own = index / rotations;
        const int sightings = list_sightings(
            index < count ? sight(shape, brick, angles[own], own, job.views[index], room) : Sighting{}, list);
        if (sightings == 0) continue;
        stream_tiles<PITCH, HELIX_STRIP, BULK>(
            images_of(job), &views, tiles, room, sightings,
            [&](int step) {
                return Rectangle{list[step].part.origin, list[step].part.image, list[step].part.rows, 0};
            },
            [&](int step, unsigned tile) {
                const Sighting view = list[step];
                if (view.angle != angle) {
                    means.move_to(sum);
                    angle = view.angle;
                    const HelixAngle &local = angles[angle];
                    fan = Fan::through(shape, at_column(local.fan_sine, at), at_column(local.ahead, at));
                    across = at_column(local.column, at);
                }
                add_view(means, shape, view, Tile<PITCH>(tile), fan, across, brick.floor_height);
            });
    }
    means.move_to(sum);
    put_column(target, make_int3(corner.x + mine.x, corner.y + mine.y, corner.z), DEPTH, sum);
}

__device__ static float bilinear(const tl_helix_backprojection &job, int slot, int whole, float column,
                                 float row)
{
    const int rows = (int)job.rows;
    return read_between(job.filtered + slot * job.rows * job.pitch, rows > 1 ? (int)job.pitch : 0,
                        job.columns > 1, Neighbours(whole, column, (int)job.columns),
                        Neighbours(0, fminf(fmaxf(row, 0), rows - 1), rows));
}

/* The placement counts, whether or not the job is oblique. */
__global__ static void __launch_bounds__(BRICK_THREADS)
    backproject_voxels(const __grid_constant__ tl_helix_backprojection job, const HelixShape shape,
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
    float sum[1] = {};
    Means<1> mean;
    for (int angle = 0; angle < count; angle++, views += rotations) {
        const float2 direction = directions[angle];
        const float across = x * direction.x + y * direction.y, half = 0.5F * shape.rows;
        const Fan fan =
            Fan::through(shape, across * curvature, (y * direction.x - x * direction.y) * curvature);
        for (int rotation = 0; rotation < rotations; rotation++) {
            const tl_helix_view view = views[rotation];
            const float row = fmaf(z - fmaf(view.side, fan.lift, view.height), fan.rows_per_mm(view.side),
                                   shape.level_row),
                        rise = __saturatef((half - fabsf(row - (half - 0.5F))) * shape.rise_per_row),
                        weight = view.end_weight * rise * rise * fmaf(-2, rise, 3);
            if (weight == 0) continue;
            const float column = fmaf(view.side * columns_per_mm, across, shape.axis_fraction);
            mean.values[0] =
                fmaf(weight, bilinear(job, view.slot, shape.axis_whole, column, row), mean.values[0]);
            mean.weights[0] += weight;
        }
        mean.move_to(sum);
    }
    put_voxel(target, i, j, k, sum[0]);
}

/* Of the voxel that is farthest from the axis, as a share of the source's distance. */
static double reach_of(const tl_helix_backprojection *job)
{
    double farthest[2];
    for (int i = 0; i < 2; i++)
        farthest[i] =
            fmax(fabs(job->corner[i]), fabs(job->corner[i] + (double)(job->size[i] - 1) * job->voxel[i]));
    return hypot(farthest[0], farthest[1]) * job->curvature;
}

template <int PITCH> static auto kernel_for(bool bulk)
{
    return bulk ? backproject_bricks<PITCH, true> : backproject_bricks<PITCH, false>;
}

static cudaError_t launch_helix(const tl_cuda_device *gpu, tl_helix_backprojection job,
                                const HelixShape &shape, const tl_cuda_backprojection &target)
{
    constexpr int LIST_BYTES =
        TL_HELIX_ANGLES * sizeof(HelixAngle) + BRICK_THREADS * sizeof(Sighting) + (size_t)2 * BARRIER_BYTES;
    constexpr int SPARE_ROWS = 5; /* for rounding both ends, and for a neighbour */
    const double columns =
        (BRICK_SIDE - 1) * hypot(job.voxel[0], job.voxel[1]) / job.pixel[0] + 2 * ROUNDING + ADDED_COLUMNS;
    const int pitch = columns <= NARROW ? NARROW : WIDE,
              room =
                  (int)tl_round_up((int64_t)most_rows(&job, reach_of(&job), DEPTH) + SPARE_ROWS, HELIX_STRIP);
    const int64_t bytes = (int64_t)ring_slots(gpu->bulk_copies) * room * pitch * 4;
    const bool aligned = job.pitch % ALIGNMENT == 0 && (uintptr_t)job.filtered % 16 == 0;
    if (!job.oblique && aligned && columns <= WIDE && bytes + LIST_BYTES <= gpu->shared_per_block) {
        CUtensorMap views;
        const cudaError_t result = map_images(gpu, images_of(job), pitch, HELIX_STRIP, &views);
        if (result != cudaSuccess) return result;
        return launch(
            gpu, pitch == NARROW ? kernel_for<NARROW>(gpu->bulk_copies) : kernel_for<WIDE>(gpu->bulk_copies),
            brick_count(&target, DEPTH), BRICK_THREADS, (int)bytes, job, shape, target, room, views);
    }
    if (!job.oblique)
        job.placement = {{{job.voxel[0], 0, 0, job.corner[0]},
                          {0, job.voxel[1], 0, job.corner[1]},
                          {0, 0, job.voxel[2], 0}}};
    return launch(gpu, backproject_voxels, brick_count(&target, 1), BRICK_THREADS, 0, job, shape, target);
}

tl_status tl_cuda_backproject_helix(tl_context *context, const tl_helix_backprojection *job, tl_error *error)
{
    if (job->rows >= FLOOR_BIAS || job->rows * job->pitch > UINT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT, "a GPU takes a helix's views up to 2^23 rows and 2^32 pixels");
    double axis_whole = floor(job->axis_column);
    HelixShape shape = {(int)job->rows,
                        (int)axis_whole,
                        (float)(job->axis_column - axis_whole),
                        (float)job->level_row,
                        (float)job->pixel[1],
                        (float)job->lift,
                        (float)job->voxel[2],
                        1 / (job->taper * (float)job->rows),
                        (float)(1 - reach_of(job)),
                        job->flat};
    tl_cuda_backprojection target = {};
    target.slice_stride = job->size[0] * job->size[1];
    target.volume = job->volume - job->skipped * target.slice_stride;
    target.skipped = (int)job->skipped;
    target.add = job->add;
    for (int axis = 0; axis < 3; axis++) target.size[axis] = (int)job->size[axis];
    return tl_cuda_check(launch_helix((const tl_cuda_device *)context->state, *job, shape, target), error);
}
