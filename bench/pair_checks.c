#include "pair_checks.h"

#include "arrays.h"
#include "backend/reference/reference.h"
#include "backend/walk.h"
#include "core/memory.h"
#include "geometry/part_of_scan.h"
#include "geometry/scan.h"

#include <stdlib.h>

enum { CHECKED_PIXELS = 600, CHECKED_ROWS = 3, COUNTED_RAYS = 200000, PARTS = 256 };

typedef struct pixel {
    int64_t index, view, row, column;
} pixel;

static int64_t pixel_count(const tl_rays *rays)
{
    return rays->count * rays->space.rows * rays->space.columns;
}

static pixel random_pixel(const tl_rays *rays, int64_t draw)
{
    const int64_t rows = rays->space.rows, columns = rays->space.columns;
    int64_t index = (int64_t)(tl_hash((uint64_t)draw) % (uint64_t)pixel_count(rays));
    return (pixel){index, index / columns / rows, index / columns % rows, index % columns};
}

typedef struct tracing {
    const tl_projection *problem;
    const float *volume;
    double expected[CHECKED_PIXELS];
} tracing;

static void trace_pixel(void *argument, int64_t draw, int worker)
{
    (void)worker;
    tracing *job = argument;
    pixel at = random_pixel(job->problem->rays, draw);
    job->expected[draw] = tl_reference_pixel(job->problem, job->volume, at.view, at.row, at.column);
}

double bench_forward_error(tl_pool *pool, const tl_projection *problem, const float *volume,
                           const float *projections)
{
    tracing job = {problem, volume, {0}};
    tl_pool_run(pool, CHECKED_PIXELS, trace_pixel, &job);
    double squared_error = 0, squared_norm = 0;
    for (int64_t draw = 0; draw < CHECKED_PIXELS; draw++) {
        double off = projections[random_pixel(problem->rays, draw).index] - job.expected[draw];
        squared_error += off * off;
        squared_norm += job.expected[draw] * job.expected[draw];
    }
    return sqrt(squared_error / squared_norm);
}

static tl_status project_row(tl_context *reference, const tl_scan *scan, tl_scan_window row,
                             const tl_grid *grid, const tl_projector_options *options, const tl_array *volume,
                             float *pixels, tl_error *error)
{
    tl_scan *part = NULL;
    tl_projector *plan = NULL;
    const tl_array result = tl_host_array(pixels, TL_FLOAT32, 1, 1, scan->options.columns);
    tl_status status = tl_part_of_scan(scan, row, &part, error);
    if (status == TL_OK) status = tl_projector_create(reference, part, grid, options, &plan, error);
    if (status == TL_OK) status = tl_project(plan, volume, &result, NULL, error);
    tl_projector_free(plan);
    tl_scan_free(part);
    return status;
}

tl_status bench_error_in_rows(const tl_scan *scan, const tl_grid *grid, const tl_projector_options *options,
                              const tl_array *volume, const float *projections, double *relative,
                              tl_error *error)
{
    const tl_scan_options *shape = &scan->options;
    tl_context *reference = NULL;
    TL_TRY(tl_context_create(&(tl_context_options){sizeof(tl_context_options), "reference", 0, 0}, &reference,
                             error));
    float *expected = tl_allocate(shape->columns, sizeof *expected, error);
    tl_status status = expected ? TL_OK : TL_ERROR_MEMORY;
    double squared_error = 0, squared_norm = 0;
    for (uint64_t draw = 0; draw < CHECKED_ROWS && status == TL_OK; draw++) {
        const int64_t view = (int64_t)(tl_hash(draw) % (uint64_t)shape->views),
                      row = (int64_t)(draw + 2) * shape->rows / (CHECKED_ROWS + 3);
        const tl_scan_window window = {.first_view = view, .views = 1, .first_row = row, .rows = 1};
        status = project_row(reference, scan, window, grid, options, volume, expected, error);
        for (int64_t column = 0; column < shape->columns; column++) {
            const double off =
                projections[(view * shape->rows + row) * shape->columns + column] - expected[column];
            squared_error += off * off;
            squared_norm += (double)expected[column] * expected[column];
        }
    }
    *relative = sqrt(squared_error / squared_norm);
    free(expected);
    tl_context_free(reference);
    return status;
}

typedef struct multiplying {
    const float *values;
    int64_t count;
    uint64_t seed;
    bench_products parts[PARTS];
} multiplying;

static void multiply_part(void *argument, int64_t part, int worker)
{
    (void)worker;
    multiplying *job = argument;
    bench_products sum = {0};
    for (int64_t i = job->count * part / PARTS, end = job->count * (part + 1) / PARTS; i < end; i++) {
        double value = job->values[i], noise = bench_noise(job->seed, i);
        sum.mixed += value * noise;
        sum.array_squared += value * value;
        sum.noise_squared += noise * noise;
    }
    job->parts[part] = sum;
}

bench_products bench_multiply(tl_pool *pool, const tl_array *host, uint64_t seed)
{
    multiplying job = {.values = host->data, .count = tl_element_count(host->shape), .seed = seed};
    tl_pool_run(pool, PARTS, multiply_part, &job);
    bench_products sum = {0};
    for (int part = 0; part < PARTS; part++) {
        sum.mixed += job.parts[part].mixed;
        sum.array_squared += job.parts[part].array_squared;
        sum.noise_squared += job.parts[part].noise_squared;
    }
    return sum;
}

static bool is_inside(const tl_ray_space *space, const tl_walk *walk, int64_t n)
{
    for (int i = 0; i < 3; i++) {
        double at = (double)(walk->start[i] + n * walk->step[i]) / TL_FIXED_ONE;
        if (at < -0.5 || at >= (double)space->size[i] - 0.5) return false;
    }
    return true;
}

double bench_samples_inside(const tl_projection *problem)
{
    const tl_rays *rays = problem->rays;
    int64_t inside = 0;
    for (int64_t draw = 0; draw < COUNTED_RAYS; draw++) {
        pixel at = random_pixel(rays, draw);
        tl_line line = tl_pixel_line(&rays->space, &rays->views[at.view], (double)at.column, (double)at.row);
        tl_walk walk = tl_walk_samples(&rays->space, line, problem->options.samples_per_voxel);
        while (walk.first < walk.end && !is_inside(&rays->space, &walk, walk.first)) walk.first++;
        while (walk.first < walk.end && !is_inside(&rays->space, &walk, walk.end - 1)) walk.end--;
        inside += tl_max(walk.end - walk.first, 0);
    }
    return (double)inside / COUNTED_RAYS * (double)pixel_count(rays);
}
