/* Forward projection of independent slices on the tensor cores.
 *
 * All slices share their weights, so for a tile of 4 columns in two views, and two planes of the volume,
 *     sums[slices][2 views x 4 columns] += voxels[slices][2 planes x 8] * weights[2 planes x 8][2 x 4].
 * Where the two views' rays are too far apart for one window of 8 voxels, each takes a pass of its own. */
#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/halves.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/overlaps.cuh"

constexpr int WINDOW = 8, TILE_COLUMNS = 4, TILES = 4; /* tiles in a warp */
constexpr int PAIR_WARPS = TL_STRIP_TILES / TILES, WARPS = TL_BUNDLE_VIEWS / 2 * PAIR_WARPS,
              THREADS = 32 * WARPS;
constexpr int FRAGMENTS = SLICES / 16; /* the slices of one product */

/* The tensor cores round their sums towards zero. Bands are short, and add up in ordinary floats. */
constexpr int BAND_PLANES = 256;
static_assert(BAND_PLANES <= THREADS);

/* The groups of slices in hand. */
struct Slab {
    const tl_view_map *maps;
    const unsigned *largest;
    float *sums; /* [group][view][column][SLICES] */
    int axis, views, columns, first_slice, slices;

    __device__ float *sums_at(int64_t group, int view, int column) const
    {
        return sums + ((group * views + view) * columns + column) * SLICES;
    }
};

/* [group][plane][width][PIECES]. Zeros make the planes even in number, and at least a window wide. */
struct Band {
    uint4 *pieces;
    int first_plane, planes, width;

    __device__ uint4 *voxel(int64_t group, int plane, int index) const
    {
        return pieces + ((group * planes + plane) * width + index) * PIECES;
    }
};

/* A block takes 32 voxels along x, whichever way the planes lie. */
__global__ static void __launch_bounds__(32 * OCTETS)
    pack_band(const float *volume, int2 size, Slab slab, Band band)
{
    const int wide = slab.axis ? band.width : band.planes, deep = slab.axis ? band.planes : band.width;
    const unsigned across = (wide + 31) / 32;
    const int left = blockIdx.x % across * 32, line = blockIdx.x / across % deep,
              group = blockIdx.x / across / deep;
    const int x = left + threadIdx.x % 32 + (slab.axis ? 0 : band.first_plane),
              y = line + (slab.axis ? band.first_plane : 0), z = group * SLICES + threadIdx.x / 32 * 8;
    float values[8], scale = ldexpf(1, exponent_for(slab.largest));
#pragma unroll
    for (int i = 0; i < 8; i++)
        values[i] = x < size.x && y < size.y && z + i < slab.slices
                        ? scale * volume[((int64_t)(slab.first_slice + z + i) * size.y + y) * size.x + x]
                        : 0;
    const uint4 *pieces = pack_octets(values);
    for (int i = threadIdx.x; i < min(32, wide - left) * PIECES; i += blockDim.x) {
        int along = left + i / PIECES;
        (slab.axis ? band.voxel(group, line, along) : band.voxel(group, along, line))[i % PIECES] = pieces[i];
    }
}

/* The voxels of a plane that a block stages. They are all in the band, so a window among them is always
 * right. */
struct Stretch {
    float first, last_window;

    __device__ int pieces() const { return ((int)last_window + WINDOW) * PIECES; }
};

/* False if every view's strip misses the plane. */
__device__ static bool find_stretch(const tl_track *tracks, int views, int columns, int plane, int width,
                                    int room, Stretch &stretch)
{
    int first = width, end = 0;
    for (int view = 0; view < views; view++) {
        double from = tracks[view].start + plane * tracks[view].slope,
               to = from + columns * tracks[view].pitch;
        if (from >= width || to <= 0) continue;
        first = min(first, max(__double2int_rd(from), 0));
        end = max(end, min(__double2int_ru(to), width));
    }
    int count = min(max(end - first, WINDOW), room);
    stretch = {(float)min(first, width - count), (float)(count - WINDOW)};
    return first < end;
}

/* A warp's first column edge in one view. Start and slope are each two floats, so that the place within a
 * stretch is exact however far along the plane that is. */
struct Edge {
    float start[2], slope[2];

    __device__ Edge(double from, double by)
        : start{(float)floor(from), (float)(from - floor(from))}, slope{(float)by, (float)(by - (float)by)}
    {
    }

    __device__ float at(float plane, Stretch stretch) const
    {
        return fmaf(plane, slope[0], start[0] - stretch.first) + fmaf(plane, slope[1], start[1]);
    }
};

/* In a fragment of weights, a lane holds two neighbouring voxels of each plane, for one column. The upper
 * half of a warp has the second view, and points the loads to the second plane. */
struct Lane {
    Trapezoid weight;
    float tile_width;
    float offset; /* from its first voxel's middle to its column's, if window and tile start together */
    bool upper;
};

/* Tile t's windows start at from + t * advance, and this lane's view of it at edges + t * tile_width. */
__device__ static void add_pass(float (*sum)[FRAGMENTS][4], Lane lane, const Stretch *stretches,
                                const float *edges, const float *from, float advance, unsigned slot,
                                int slices)
{
    unsigned high[TILES][2], low[TILES][2], rows[TILES];
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
        float windows[2];
#pragma unroll
        for (int plane = 0; plane < 2; plane++) {
            float start = fminf(fmaxf(fmaf(tile, advance, from[plane]), 0), stretches[plane].last_window);
            windows[plane] = __fadd_rd(start, FLOOR_BIAS);
            float distance =
                fmaf(tile, lane.tile_width, edges[plane] + lane.offset) - (windows[plane] - FLOOR_BIAS);
            split(lane.weight(distance), lane.weight(distance - 1), high[tile][plane], low[tile][plane]);
        }
        rows[tile] = __float_as_uint(lane.upper ? windows[1] : windows[0]) * TL_PACKED_BYTES + slot;
    }
#pragma unroll
    for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
        if (fragment > 0 && 16 * fragment >= slices) break;
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            unsigned voxels[2][4];
            load_transposed(voxels[0], rows[tile] + 64 * fragment);
            load_transposed(voxels[1], rows[tile] + 64 * fragment + 16);
            multiply(sum[tile][fragment], voxels[0], high[tile][0], high[tile][1]);
            multiply(sum[tile][fragment], voxels[0], low[tile][0], low[tile][1]);
            multiply(sum[tile][fragment], voxels[1], high[tile][0], high[tile][1]);
        }
    }
}

/* One add a launch reaches each sum, so they have a fixed order. */
__device__ static void put_sums(const float (*sum)[FRAGMENTS][4], Slab slab, int group, int view,
                                int first_column, int tile_columns, bool add)
{
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++) {
        int tile = i / 2, inside = 2 * (threadIdx.x & 1) + i % 2,
            column = first_column + tile * tile_columns + inside;
        if (inside >= tile_columns || column >= slab.columns) continue;
        float *to = slab.sums_at(group, view, column) + threadIdx.x % 32 / 4;
#pragma unroll
        for (int octet = 0; octet < OCTETS; octet++, to += 8) {
            float value = sum[tile][octet / 2][octet % 2 * 2 + i % 2];
            if (add)
                atomicAdd(to, value);
            else
                *to = value;
        }
    }
}

struct Bundles {
    int count;
    int views[TL_BUNDLED_VIEWS];
    uint16_t starts[TL_BUNDLED_VIEWS + 1];
};

template <bool BULK>
__global__ static void __launch_bounds__(THREADS, 1)
    project_strips(Slab slab, Band band, Bundles bundles, int tile_columns, int room)
{
    extern __shared__ uint4 slots[];
    __shared__ tl_track tracks[TL_BUNDLE_VIEWS];
    __shared__ Stretch stretches[BAND_PLANES];
    __shared__ int met[2]; /* the first and last pairs of planes that the strip meets */
    const int strip_columns = TL_STRIP_TILES * tile_columns;
    const unsigned strips = (slab.columns + strip_columns - 1) / strip_columns;
    const int first_column = blockIdx.x % strips * strip_columns,
              bundle = blockIdx.x / strips % bundles.count, group = blockIdx.x / strips / bundles.count;
    const int first_view = bundles.starts[bundle], views = bundles.starts[bundle + 1] - first_view;
    if (threadIdx.x < TL_BUNDLE_VIEWS) {
        int view = bundles.views[first_view + min((int)threadIdx.x, views - 1)];
        tl_track track = tl_track_view(slab.maps + view, slab.axis, slab.columns);
        track.start += first_column * track.pitch + band.first_plane * track.slope;
        tracks[threadIdx.x] = track;
        if (threadIdx.x < 2) met[threadIdx.x] = threadIdx.x ? -1 : BAND_PLANES;
    }
    __syncthreads();
    if (threadIdx.x < band.planes &&
        find_stretch(tracks, views, strip_columns, threadIdx.x, band.width, room, stretches[threadIdx.x])) {
        atomicMin(&met[0], (int)threadIdx.x / 2);
        atomicMax(&met[1], (int)threadIdx.x / 2);
    }
    __syncthreads();
    const int first_plane = 2 * met[0], steps = met[1] - met[0] + 1;
    if (steps <= 0 && band.first_plane > 0) return;

    const int index = threadIdx.x % 32, warp = threadIdx.x / 32, pair = warp / PAIR_WARPS * 2,
              warp_column = warp % PAIR_WARPS * TILES * tile_columns;
    const tl_track &track = tracks[pair + (index >> 4)];
    const Edge edge(track.start + warp_column * track.pitch, track.slope);
    const Lane lane = {Trapezoid::of_width(track.pitch), (float)(tile_columns * track.pitch),
                       (float)(((index >> 2 & 3) + 0.5) * track.pitch - (2 * (index & 3) + 0.5)),
                       index >= 16};
    const float other_width = __shfl_xor_sync(~0U, lane.tile_width, 16),
                narrower = fminf(lane.tile_width, other_width),
                slack = WINDOW - 1 - TILES * fmaxf(lane.tile_width, other_width) + (TILES - 1) * narrower;
    auto target = [&](int slot, int plane) { return slots + (ptrdiff_t)(2 * slot + plane) * room * PIECES; };
    const unsigned my_row = settled(shared_address(target(0, lane.upper)) + (index & 7) * TL_PACKED_BYTES +
                                    (index & 8) * 4 - FLOOR_BIAS_BITS * TL_PACKED_BYTES);
    float sum[TILES][FRAGMENTS][4] = {};
    auto add_step = [&](int step, int slot) {
        if (pair >= views) return;
        const int plane = first_plane + 2 * step;
        const Stretch staged[] = {stretches[plane], stretches[plane + 1]};
        const float edges[] = {edge.at(plane, staged[0]), edge.at((float)plane + 1, staged[1])},
                    others[] = {__shfl_xor_sync(~0U, edges[0], 16), __shfl_xor_sync(~0U, edges[1], 16)};
        const bool together =
            __all_sync(~0U, fmaxf(fabsf(edges[0] - others[0]), fabsf(edges[1] - others[1])) <= slack);
#pragma unroll 1
        for (int pass = together; pass < 2; pass++) {
            const bool mine = pass == lane.upper;
            float from[2];
            for (int i = 0; i < 2; i++)
                from[i] = together ? fminf(edges[i], others[i]) : mine ? edges[i] : others[i];
            Lane taking_part = lane;
            if (!together && !mine) taking_part.weight.apex = 0;
            add_pass(sum, taking_part, staged, edges, from,
                     together ? narrower
                     : mine   ? lane.tile_width
                              : other_width,
                     my_row + 2 * slot * room * TL_PACKED_BYTES, slab.slices - group * SLICES);
        }
    };
    auto source = [&](int plane) { return band.voxel(group, plane, (int)stretches[plane].first); };
    if constexpr (!BULK) {
        if (steps > 0)
            stream_by_threads(
                steps,
                [&](int step, int slot) {
                    for (int i = 0, plane = first_plane + 2 * step; i < 2; i++, plane++)
                        copy_pieces_by_threads<THREADS>(target(slot, i), source(plane),
                                                        stretches[plane].pieces());
                },
                add_step);
    } else if constexpr (TL_BULK_COPIES) {
        stream_in_bulk<WARPS>(
            max(steps, 0),
            [&](int step, int slot, unsigned barrier) {
                int plane = first_plane + 2 * step;
                expect_bytes(barrier, 16 * (stretches[plane].pieces() + stretches[plane + 1].pieces()));
                for (int i = 0; i < 2; i++, plane++)
                    copy_pieces_in_bulk(target(slot, i), source(plane), stretches[plane].pieces(), barrier);
            },
            add_step);
    }
    const int view = pair + (index >> 1 & 1);
    if (view < views)
        put_sums(sum, slab, group, first_view + view, first_column + warp_column, tile_columns,
                 band.first_plane > 0);
}

struct Targets {
    float *projections;
    const tl_ray_view *rays;
    double voxel[2];
    int rows;
    int views[TL_BUNDLED_VIEWS], places[TL_BUNDLED_VIEWS];
};

/* Resamples the slices onto the rows. A block takes 32 columns of one view, and a pixel always has the same
 * thread.
 */
__global__ static void __launch_bounds__(256) unpack_sums(Slab slab, Targets to)
{
    __shared__ float sums[32][SLICES + 1];
    __shared__ float view_gain;
    const unsigned across = (slab.columns + 31) / 32;
    const int first = blockIdx.x % across * 32, view = blockIdx.x / across, lane = threadIdx.x % 32,
              warp = threadIdx.x / 32;
    const tl_view_map *map = slab.maps + to.views[view];
    const double rise = map->row[2], per_row = 1 / rise;
    if (threadIdx.x == 0)
        view_gain = (float)(tl_slice_gain(to.voxel, to.rays + to.views[view], map) * fabs(rise));
    const int columns = min(32, slab.columns - first),
              column = map->column[!slab.axis] < 0 ? slab.columns - 1 - first - lane : first + lane;
    const float scale = ldexpf(1, -exponent_for(slab.largest));
    for (int group = 0; group * SLICES < slab.slices; group++) {
        __syncthreads();
        const float *from = slab.sums_at(group, view, first);
#pragma unroll
        for (int i = 0; i < 32 * SLICES; i += 256) {
            int at = i + threadIdx.x;
            sums[at / SLICES][at % SLICES] = at < columns * SLICES ? from[at] : 0;
        }
        __syncthreads();
        const int slices = min(SLICES, slab.slices - group * SLICES);
        const double foot = tl_linear_form(map->row, 0, 0, slab.first_slice + group * SLICES - 0.5),
                     head = foot + slices * rise;
        const int top = (int)fmin(fmax(fmin(foot, head) + 0.5, 0.), (double)to.rows),
                  end = (int)fmax(fmin(fmax(foot, head) + 1.5, (double)to.rows), 0.);
        for (int row = top + ((warp - top) & 7); row < end && lane < columns; row += 8) {
            const Box box = Box::within(slices, (row - foot) * per_row, fabs(per_row));
            float total = 0;
            for (int i = 0; box.first + i < slices && box.reaches(i); i++)
                total = fmaf(box.overlap(i), sums[lane][box.first + i], total);
            float *pixel =
                to.projections + ((int64_t)to.places[view] * to.rows + row) * slab.columns + column;
            atomicAdd(pixel, total * view_gain * scale);
        }
    }
}

bool tl_fit_strips(const tl_cuda_pair *pair, tl_strip_tiling *tiling)
{
    constexpr int64_t USUAL_BYTES = 256 << 20;
    constexpr int STATIC_BYTES = sizeof(Stretch) * BAND_PLANES + sizeof(tl_track) * TL_BUNDLE_VIEWS + 256;
    constexpr double LEAST_PITCH = 0.125; /* below it, windows are nearly empty and weights less exact */
    const tl_rays *rays = pair->problem.rays;
    const int64_t *size = rays->space.size;
    double widest = 0;
    for (int64_t view = 0; view < rays->count; view++) {
        double pitch = tl_track_view(&rays->maps[view], rays->views[view].axis, rays->space.columns).pitch;
        if (!(pitch >= LEAST_PITCH)) return false;
        widest = fmax(widest, pitch);
    }
    tiling->room = (pair->gpu->shared_per_block - STATIC_BYTES) /
                   (2 * ring_slots(pair->gpu->bulk_copies) * TL_PACKED_BYTES);
    tiling->tile_columns =
        (int)fmin(TILE_COLUMNS, fmin(WINDOW - 1, (tiling->room - 2.) / TL_STRIP_TILES) / widest);
    if (tiling->tile_columns < 1) return false;

    int64_t view_bytes = rays->space.columns * SLICES * (int64_t)sizeof(float), band_bytes = TL_PACKED_BYTES;
    for (int axis = 0; axis < 2; axis++)
        band_bytes = tl_max(band_bytes, tl_min(tl_round_up(size[axis], 2), BAND_PLANES) *
                                            tl_max(size[!axis], WINDOW) * TL_PACKED_BYTES);
    tiling->batch = (int)tl_min(tl_clamp(USUAL_BYTES / view_bytes, 1, TL_BUNDLED_VIEWS), rays->count);
    tiling->groups = (int)tl_clamp(USUAL_BYTES / tl_max(band_bytes, tiling->batch * view_bytes), 1,
                                   tl_ceil_div(size[2], SLICES));
    tiling->packed_bytes = tl_round_up(tiling->groups * band_bytes, 256);
    tiling->scratch_bytes =
        TL_LARGEST_BYTES + tiling->packed_bytes + view_bytes * tiling->batch * tiling->groups;
    return true;
}

static cudaError_t project_band(const tl_cuda_pair *pair, const float *volume, Slab slab, Band band,
                                const Bundles &bundles, tl_strip_tiling tiling)
{
    const tl_cuda_device *gpu = pair->gpu;
    const int64_t *size = pair->problem.rays->space.size, groups = tl_ceil_div(slab.slices, SLICES);
    int64_t lines =
        slab.axis ? tl_ceil_div(band.width, 32) * band.planes : tl_ceil_div(band.planes, 32) * band.width;
    cudaError_t result = launch(gpu, pack_band, groups * lines, 32 * OCTETS, 0, volume,
                                make_int2((int)size[0], (int)size[1]), slab, band);
    if (result != cudaSuccess) return result;
    int64_t strips = tl_ceil_div(slab.columns, (int64_t)TL_STRIP_TILES * tiling.tile_columns);
    return launch(gpu, gpu->bulk_copies ? project_strips<true> : project_strips<false>,
                  groups * bundles.count * strips, THREADS,
                  2 * ring_slots(gpu->bulk_copies) * tiling.room * TL_PACKED_BYTES, slab, band, bundles,
                  tiling.tile_columns, tiling.room);
}

cudaError_t tl_launch_strips(const tl_cuda_pair *pair, const float *volume, float *projections,
                             const tl_bundled_views *batch, tl_strip_tiling tiling, void *scratch)
{
    const tl_ray_space *space = &pair->problem.rays->space;
    Bundles bundles = {batch->bundles, {}, {}};
    Targets targets = {projections,      pair->views, {space->voxel[0], space->voxel[1]},
                       (int)space->rows, {},          {}};
    memcpy(bundles.views, batch->views, sizeof batch->views);
    memcpy(bundles.starts, batch->starts, sizeof batch->starts);
    memcpy(targets.views, batch->views, sizeof batch->views);
    memcpy(targets.places, batch->places, sizeof batch->places);
    char *packed = (char *)scratch + TL_LARGEST_BYTES;
    Slab slab = {pair->maps,
                 (unsigned *)scratch,
                 (float *)(packed + tiling.packed_bytes),
                 batch->axis,
                 batch->count,
                 (int)space->columns,
                 0,
                 0};
    const int64_t planes = tl_round_up(space->size[slab.axis], 2);
    cudaError_t result = cudaSuccess;
    for (; result == cudaSuccess && slab.first_slice < space->size[2]; slab.first_slice += slab.slices) {
        slab.slices = (int)tl_min((int64_t)tiling.groups * SLICES, space->size[2] - slab.first_slice);
        for (int plane = 0; result == cudaSuccess && plane < planes; plane += BAND_PLANES) {
            Band band = {(uint4 *)packed, plane, (int)tl_min(planes - plane, BAND_PLANES),
                         (int)tl_max(space->size[!slab.axis], WINDOW)};
            result = project_band(pair, volume, slab, band, bundles, tiling);
        }
        if (result == cudaSuccess)
            result = launch(pair->gpu, unpack_sums, slab.views * tl_ceil_div(slab.columns, 32), 256, 0, slab,
                            targets);
    }
    return result;
}
