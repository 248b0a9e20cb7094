#include "bench.h"

#include "core/memory.h"

#include <stdlib.h>

const bench_workload BENCH_WORKLOADS[] = {
    {"cone-512", BENCH_ON_GPU, {{512, 512, 512}, {1, 1, 1}, {0}}, 720, 768, 768, 360, 1.5, 1024, 1536, 0, 0},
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
     0},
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
     0},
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
     1},
    {"rays-512", BENCH_ON_GPU, {{512, 512, 512}, {1, 1, 1}, {0}}, 360, 512, 512, 360, 2.25, 1024, 1536, 0, 0},
    {"parallel-2048", BENCH_ON_GPU, {{2048, 2048, 128}, {1, 1, 1}, {0}}, 1800, 128, 2048, 180, 1, 0, 0, 0, 0},
    {"cpu-cone", BENCH_ON_CPU, {{256, 256, 256}, {2, 2, 2}, {0}}, 360, 384, 384, 360, 3, 1024, 1536, 0, 0},
    {"cpu-parallel", BENCH_ON_CPU, {{1024, 1024, 32}, {1, 1, 1}, {0}}, 900, 32, 1024, 180, 1, 0, 0, 0, 0},
    {"tiny", BENCH_BY_NAME, {{16, 16, 16}, {32, 32, 32}, {0}}, 48, 24, 24, 360, 48, 1024, 1536, 0, 0},
    {0},
};

tl_status bench_scan(const bench_workload *workload, tl_scan **scan, tl_error *error)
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
