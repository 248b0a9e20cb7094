#include "bench.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <stdlib.h>

const bench_workload BENCH_WORKLOADS[] = {
    {"cone-512",
     BENCH_ON_GPU,
     {{512, 512, 512}, {1, 1, 1}, {0}},
     720,
     768,
     768,
     360,
     1.5,
     1024,
     1536,
     0,
     0,
     false},
    {"cone-1024",
     BENCH_ON_GPU,
     {{1024, 1024, 1024}, {0.5, 0.5, 0.5}, {0}},
     1440,
     1536,
     1536,
     360,
     0.75,
     1024,
     1536,
     0,
     0,
     false},
    {"cone-odd",
     BENCH_ON_GPU,
     {{500, 470, 333}, {0.07, 0.07, 0.07}, {0}},
     701,
     607,
     811,
     -360,
     0.4,
     100,
     400,
     13.3,
     0,
     false},
    {"cone-rolled",
     BENCH_ON_GPU,
     {{512, 512, 512}, {1, 1, 1}, {0}},
     720,
     768,
     768,
     360,
     1.5,
     1024,
     1536,
     0,
     1,
     false},
    {"rays-512",
     BENCH_ON_GPU,
     {{512, 512, 512}, {1, 1, 1}, {0}},
     360,
     512,
     512,
     360,
     2.25,
     1024,
     1536,
     0,
     0,
     false},
    {"parallel-2048",
     BENCH_ON_GPU,
     {{2048, 2048, 128}, {1, 1, 1}, {0}},
     1800,
     128,
     2048,
     180,
     1,
     0,
     0,
     0,
     0,
     false},
    {"cpu-cone",
     BENCH_ON_CPU,
     {{256, 256, 256}, {2, 2, 2}, {0}},
     360,
     384,
     384,
     360,
     3,
     1024,
     1536,
     0,
     0,
     false},
    {"cpu-parallel",
     BENCH_ON_CPU,
     {{1024, 1024, 32}, {1, 1, 1}, {0}},
     900,
     32,
     1024,
     180,
     1,
     0,
     0,
     0,
     0,
     false},
    {"tiny", BENCH_BY_NAME, {{16, 16, 16}, {32, 32, 32}, {0}}, 48, 24, 24, 360, 48, 1024, 1536, 0, 0, false},
    {"drr",
     BENCH_BY_NAME,
     {{512, 512, 133}, {0.703, 0.703, 2.5}, {0}},
     1000,
     200,
     200,
     0,
     2,
     850,
     1020,
     0,
     0,
     true},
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
    TL_TRY(make_orbit(workload, &camera, error));
    tl_status status = make_poses(workload, camera, scan, error);
    tl_scan_free(camera);
    return status;
}
