#include "bench.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <stdlib.h>

const bench_workload BENCH_WORKLOADS[] = {
    {"cone-512", BENCH_ON_GPU, .grid = {{512, 512, 512}, {1, 1, 1}, {0}}, .views = 720, .rows = 768,
     .columns = 768, .range_degrees = 360, .pixel = 1.5, .source_to_axis = 1024, .source_to_detector = 1536},
    {"cone-1024", BENCH_ON_GPU, .grid = {{1024, 1024, 1024}, {0.5, 0.5, 0.5}, {0}}, .views = 1440,
     .rows = 1536, .columns = 1536, .range_degrees = 360, .pixel = 0.75, .source_to_axis = 1024,
     .source_to_detector = 1536},
    {"cone-odd", BENCH_ON_GPU, .grid = {{500, 470, 333}, {0.07, 0.07, 0.07}, {0}}, .views = 701, .rows = 607,
     .columns = 811, .range_degrees = -360, .pixel = 0.4, .source_to_axis = 100, .source_to_detector = 400,
     .axis_offset = 13.3},
    {"cone-rolled", BENCH_ON_GPU, .grid = {{512, 512, 512}, {1, 1, 1}, {0}}, .views = 720, .rows = 768,
     .columns = 768, .range_degrees = 360, .pixel = 1.5, .source_to_axis = 1024, .source_to_detector = 1536,
     .roll_degrees = 1},
    {"rays-512", BENCH_ON_GPU, .grid = {{512, 512, 512}, {1, 1, 1}, {0}}, .views = 360, .rows = 512,
     .columns = 512, .range_degrees = 360, .pixel = 2.25, .source_to_axis = 1024, .source_to_detector = 1536},
    {"parallel-2048", BENCH_ON_GPU, .grid = {{2048, 2048, 128}, {1, 1, 1}, {0}}, .views = 1800, .rows = 128,
     .columns = 2048, .range_degrees = 180, .pixel = 1},
    {"cpu-cone", BENCH_ON_CPU, .grid = {{256, 256, 256}, {2, 2, 2}, {0}}, .views = 360, .rows = 384,
     .columns = 384, .range_degrees = 360, .pixel = 3, .source_to_axis = 1024, .source_to_detector = 1536},
    {"cpu-parallel", BENCH_ON_CPU, .grid = {{1024, 1024, 32}, {1, 1, 1}, {0}}, .views = 900, .rows = 32,
     .columns = 1024, .range_degrees = 180, .pixel = 1},
    {"tiny", BENCH_BY_NAME, .grid = {{16, 16, 16}, {32, 32, 32}, {0}}, .views = 48, .rows = 24, .columns = 24,
     .range_degrees = 360, .pixel = 48, .source_to_axis = 1024, .source_to_detector = 1536},
    {"fourier-2048", BENCH_BY_NAME, .gridded = true, .grid = {{2048, 2048, 128}, {1, 1, 1}, {0}},
     .views = 1800, .rows = 128, .columns = 2048, .range_degrees = 180, .pixel = 1},
    {"fourier-4096", BENCH_BY_NAME, .gridded = true, .grid = {{4096, 4096, 64}, {1, 1, 1}, {0}},
     .views = 3600, .rows = 64, .columns = 4096, .range_degrees = 180, .pixel = 1},
    {"fourier-8192", BENCH_BY_NAME, .gridded = true, .grid = {{8192, 8192, 32}, {1, 1, 1}, {0}},
     .views = 7200, .rows = 32, .columns = 8192, .range_degrees = 180, .pixel = 1},
    {"drr", BENCH_BY_NAME, .grid = {{512, 512, 133}, {0.703, 0.703, 2.5}, {0}}, .views = 1000, .rows = 200,
     .columns = 200, .pixel = 2, .source_to_axis = 850, .source_to_detector = 1020, .posed = true},
    {0},
};

static tl_status make_orbit(const bench_workload *workload, tl_scan **scan, tl_error *error)
{
    double *degrees = tl_allocate(workload->views, sizeof *degrees, error);
    if (!degrees) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < workload->views; view++)
        degrees[view] = (double)view * workload->range_degrees / (double)workload->views;
    tl_scan_options options = tl_scan_defaults();
    options.beam = workload->source_to_axis > 0 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    options.views = workload->views;
    options.rows = workload->rows;
    options.columns = workload->columns;
    options.degrees = degrees;
    options.source_to_axis = workload->source_to_axis;
    options.source_to_detector = workload->source_to_detector;
    options.pixel[0] = options.pixel[1] = workload->pixel;
    options.axis_column = (double)(workload->columns - 1) / 2 + workload->axis_offset;
    options.roll_degrees = workload->roll_degrees;
    tl_status status = tl_scan_create(&options, scan, error);
    free(degrees);
    return status;
}

/* As a registration would try them, around a front view. */
static tl_status make_poses(const bench_workload *workload, const tl_scan *camera, tl_scan **scan,
                            tl_error *error)
{
    enum { NUMBERS = 6, MOST_DEGREES = 15, MOST_MILLIMETRES = 20 };
    double *poses = tl_allocate(workload->views * NUMBERS, sizeof *poses, error);
    if (!poses) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < workload->views * NUMBERS; i++)
        poses[i] = (2 * tl_uniform((uint64_t)i) - 1) * (i % NUMBERS < 3 ? MOST_DEGREES : MOST_MILLIMETRES);
    tl_status status =
        tl_scan_from_poses(camera, workload->grid.centre, poses, workload->views, NUMBERS, scan, error);
    free(poses);
    return status;
}

tl_status bench_scan(const bench_workload *workload, tl_scan **scan, tl_error *error)
{
    if (!workload->posed) return make_orbit(workload, scan, error);
    tl_scan *camera = NULL;
    bench_workload front = *workload;
    front.views = 1;
    TL_TRY(make_orbit(&front, &camera, error));
    tl_status status = make_poses(workload, camera, scan, error);
    tl_scan_free(camera);
    return status;
}
