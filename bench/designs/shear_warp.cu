/* Checks and times a shear-warp projector on each kind of scan, beside the library's default. Arguments pick
 * scans by name. README.md has the method and the results. */
#include "projector.cuh"
#include "scans.h"

#include <algorithm>
#include <stdio.h>

constexpr int THREADS = 256, BLOCKS = 1024;

struct Array : DeviceArray<float> {
    int64_t shape[3];

    int64_t count() const { return shape[0] * shape[1] * shape[2]; }
};

/* Without a seed, smooth waves that fade out at the faces. */
__global__ static void fill(float *values, int3 size, uint64_t seed)
{
    const int64_t count = (int64_t)size.x * size.y * size.z;
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += (int64_t)BLOCKS * THREADS) {
        const int64_t line = i / size.x, slice = line / size.y;
        const float x = (i % size.x + 0.5F) / size.x, y = (line % size.y + 0.5F) / size.y,
                    z = (slice + 0.5F) / size.z;
        values[i] = seed
                        ? (float)(2 * tl_uniform((seed << 48) + i) - 1)
                        : sinpif(x) * sinpif(y) * sinpif(z) * (1 + sinpif(7 * x + 3 * y) * sinpif(9 * z + x));
    }
}

struct Products {
    double mixed, first, second, difference; /* of a b, a a, b b and (a - b)^2 */
};

__global__ static void multiply(const float *first, const float *second, int64_t count, Products *all)
{
    Products mine = {};
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += (int64_t)BLOCKS * THREADS) {
        const double a = first[i], b = second[i];
        mine = {mine.mixed + a * b, mine.first + a * a, mine.second + b * b,
                mine.difference + (a - b) * (a - b)};
    }
    atomicAdd(&all->mixed, mine.mixed), atomicAdd(&all->first, mine.first);
    atomicAdd(&all->second, mine.second), atomicAdd(&all->difference, mine.difference);
}

struct Trial {
    tl_context *context;
    const tl_cuda_device *gpu;
    tl_projector *library, *joseph;
    const ShearWarp &design;
    tl_error *error;
    Array volumes[3], views[3];
    DeviceArray<Products> products;

    enum Seed : uint64_t { WAVES, VOLUME_NOISE, VIEWS_NOISE };

    cudaError_t set(const Array &array, Seed seed) const
    {
        return launch(gpu, fill, BLOCKS, THREADS, 0, array.data(),
                      make_int3((int)array.shape[2], (int)array.shape[1], (int)array.shape[0]),
                      (uint64_t)seed);
    }

    cudaError_t compare(const Array &first, const Array &second, Products *result) const
    {
        TRY_CUDA(cudaMemsetAsync(products.data(), 0, sizeof *result, gpu->stream));
        TRY_CUDA(launch(gpu, multiply, BLOCKS, THREADS, 0, first.data(), second.data(), first.count(),
                        products.data()));
        TRY_CUDA(
            cudaMemcpyAsync(result, products.data(), sizeof *result, cudaMemcpyDeviceToHost, gpu->stream));
        return cudaStreamSynchronize(gpu->stream);
    }

    /* The output starts as NaN. */
    template <bool BACK> cudaError_t run_design(const Array &volume, const Array &projections) const
    {
        const Array &output = BACK ? volume : projections;
        TRY_CUDA(cudaMemsetAsync(output.data(), 0xFF, output.count() * sizeof(float), gpu->stream));
        return design.apply<BACK>(volume.data(), projections.data());
    }

    template <bool BACK>
    tl_status run_library(tl_projector *plan, const Array &volume, const Array &projections) const
    {
        const tl_array voxels = tl_contiguous_array(volume.data(), TL_FLOAT32, context->device, volume.shape),
                       pixels = tl_contiguous_array(projections.data(), TL_FLOAT32, context->device,
                                                    projections.shape);
        return BACK ? tl_backproject(plan, &pixels, &voxels, nullptr, error)
                    : tl_project(plan, &voxels, &pixels, nullptr, error);
    }

    /* Prints the whole time, the warp's part of it, and the library's time. */
    template <bool BACK> tl_status time() const
    {
        const Array &volume = volumes[BACK], &projections = views[!BACK];
        double seconds = 0;
        for (ShearWarp::Stages stages : {ShearWarp::BOTH, ShearWarp::WARP}) {
            TL_TRY(time_queued(
                context, [&] { return design.apply<BACK>(volume.data(), projections.data(), stages); },
                &seconds, error));
            printf("%8.1f", 1e3 * seconds);
        }
        const bench_run run = [](void *argument, tl_error *) {
            const Trial &self = *(const Trial *)argument;
            return self.run_library<BACK>(self.library, self.volumes[BACK], self.views[!BACK]);
        };
        TL_TRY(bench_time(context, run, (void *)this, &seconds, error));
        printf("%8.1f%8.2f", 1e3 * seconds, design.untiled(BACK));
        return TL_OK;
    }

    /* Leaves noise in volumes[0] and views[0]. */
    tl_status check(bool *passed) const
    {
        constexpr double MOST_DIFFERENCE = 2e-3, MOST_MISMATCH = 2e-4;
        Products smooth, forward, back, again[2];
        TL_CUDA(set(volumes[0], WAVES));
        TL_CUDA(run_design<false>(volumes[0], views[0]));
        TL_TRY(run_library<false>(joseph, volumes[0], views[1]));
        TL_CUDA(compare(views[0], views[1], &smooth));
        TL_CUDA(set(volumes[0], VOLUME_NOISE));
        TL_CUDA(set(views[0], VIEWS_NOISE));
        for (int i = 1; i < 3; i++) {
            TL_CUDA(run_design<false>(volumes[0], views[i]));
            TL_CUDA(run_design<true>(volumes[i], views[0]));
        }
        TL_CUDA(compare(views[1], views[0], &forward));
        TL_CUDA(compare(volumes[1], volumes[0], &back));
        TL_CUDA(compare(views[1], views[2], &again[0]));
        TL_CUDA(compare(volumes[1], volumes[2], &again[1]));
        const double difference = sqrt(smooth.difference / smooth.second),
                     mismatch = fabs(forward.mixed - back.mixed) /
                                sqrt(forward.first * forward.second / (double)views[0].count());
        const bool repeats = again[0].difference == 0 && again[1].difference == 0;
        printf("%11.1e%10.1e%8s", difference, mismatch, repeats ? "yes" : "NO");
        *passed &= difference < MOST_DIFFERENCE && mismatch < MOST_MISMATCH && repeats;
        return TL_OK;
    }
};

static tl_status try_plan(tl_context *context, const tl_rays &rays, tl_projector *library,
                          tl_projector *joseph, bool *passed, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    ShearWarp design(gpu, rays);
    Trial trial = {context, gpu, library, joseph, design, error, {}, {}, {}};
    TL_CUDA(design.allocate());
    TL_CUDA(trial.products.allocate(1));
    const int64_t views[] = {rays.count, rays.space.rows, rays.space.columns};
    for (int i = 0; i < 3; i++) {
        std::reverse_copy(rays.space.size, rays.space.size + 3, trial.volumes[i].shape);
        std::copy(views, views + 3, trial.views[i].shape);
        TL_CUDA(trial.volumes[i].allocate(trial.volumes[i].count()));
        TL_CUDA(trial.views[i].allocate(trial.views[i].count()));
    }
    TL_CUDA(cudaDeviceSynchronize());
    printf("%6.1f", (double)design.sheet_count() / (double)rays.count);
    TL_TRY(trial.check(passed));
    TL_TRY(trial.time<false>());
    return trial.time<true>();
}

static tl_status try_kind(tl_context *context, const Kind &kind, bool *passed, tl_error *error)
{
    tl_scan *scan = nullptr;
    tl_projector *library = nullptr, *joseph = nullptr;
    tl_projector_options options = tl_projector_defaults();
    options.model = TL_MODEL_JOSEPH;
    tl_rays rays = {};
    printf("%-16s", kind.name);
    tl_status status = make_scan(kind, &scan, error);
    if (status == TL_OK) status = tl_projector_create(context, scan, &kind.grid, nullptr, &library, error);
    if (status == TL_OK) status = tl_projector_create(context, scan, &kind.grid, &options, &joseph, error);
    if (status == TL_OK) status = tl_rays_init(&rays, scan, &kind.grid, error);
    if (status == TL_OK) status = try_plan(context, rays, library, joseph, passed, error);
    puts("");
    fflush(stdout);
    tl_projector_free(joseph);
    tl_projector_free(library);
    tl_rays_free(&rays);
    tl_scan_free(scan);
    return status;
}

int main(int argc, char **argv)
{
    std::vector<Kind> kinds(KINDS, KINDS + (argc > 1 ? 0 : TL_COUNT_OF(KINDS)));
    for (int i = 1; i < argc; i++) {
        const Kind *kind = std::find_if(std::begin(KINDS), std::end(KINDS),
                                        [&](const Kind &one) { return strcmp(one.name, argv[i]) == 0; });
        if (kind == std::end(KINDS)) return fprintf(stderr, "no scan is named %s\n", argv[i]), 2;
        kinds.push_back(*kind);
    }
    tl_error error;
    tl_context_options options = tl_context_defaults();
    options.device = "cuda";
    tl_context *context = nullptr;
    tl_status status = tl_context_create(&options, &context, &error);
    bool passed = true;
    if (status == TL_OK)
        puts("milliseconds     slabs difference  mismatch repeats forward    warp library untiled    back    "
             "warp library untiled");
    for (size_t i = 0; i < kinds.size() && status == TL_OK; i++)
        status = try_kind(context, kinds[i], &passed, &error);
    tl_context_free(context);
    if (status != TL_OK || !passed)
        fprintf(stderr, "%s\n", status != TL_OK ? error.message : "a check failed");
    return status != TL_OK || !passed;
}
