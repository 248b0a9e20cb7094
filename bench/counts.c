#include "counts.h"

#include "arrays.h"
#include "backend/backend.h"
#include "core/clock.h"
#include "core/memory.h"

#include <stdlib.h>

enum { FIELD_FRAMES = 10, PHOTONS = 20000, DARK = 100 };

static tl_status allocate_frames(int64_t count, const tl_array *like, tl_array *frames, tl_error *error)
{
    *frames = tl_host_array(NULL, TL_UINT16, count, like->shape[1], like->shape[2]);
    frames->data = tl_allocate_aligned(tl_element_count(frames->shape), sizeof(uint16_t), error);
    return frames->data ? TL_OK : TL_ERROR_MEMORY;
}

/* Each pixel's gain is up to 1% off its flat's, which makes rings in every row. */
static void expose_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const tl_array *floats = argument;
    const int64_t pixels = floats->strides[0];
    float *values = (float *)floats->data + view * pixels;
    for (int64_t i = 0; i < pixels; i++) {
        float photons = PHOTONS * (1 + 0.01F * bench_noise(0, i)) * expf(-values[i]);
        values[i] = (float)(int)(DARK + photons +
                                 sqrtf(3 * photons) * bench_noise((uint64_t)pixels, view * pixels + i));
    }
}

tl_status bench_record_counts(tl_context *context, const bench_workload *workload, const tl_scan *scan,
                              const tl_array *floats, bench_counts *counts, tl_error *error)
{
    double radius = (double)workload->grid.size[0] * workload->grid.voxel[0] / 2;
    const tl_ellipsoid parts[] = {
        {1 / radius, {0, 0.05 * radius, 0}, {0.7 * radius, 0.85 * radius, 2 * radius}, 0},
        {1 / radius, {0.3 * radius, 0.2 * radius, 0}, {0.1 * radius, 0.25 * radius, 0.6 * radius}, 30},
    };
    TL_TRY(allocate_frames(workload->views, floats, &counts->projections, error));
    TL_TRY(allocate_frames(FIELD_FRAMES, floats, &counts->flats, error));
    TL_TRY(allocate_frames(FIELD_FRAMES, floats, &counts->darks, error));
    for (int64_t i = 0; i < tl_element_count(counts->flats.shape); i++) {
        ((uint16_t *)counts->flats.data)[i] = PHOTONS + DARK;
        ((uint16_t *)counts->darks.data)[i] = DARK;
    }
    TL_TRY(tl_phantom_project(context, parts, TL_COUNT_OF(parts), scan, floats, error));
    tl_array exposed = *floats;
    tl_pool_run(context->pool, workload->views, expose_view, &exposed);
    tl_array_copy(context->pool, &counts->projections, floats);
    return TL_OK;
}

void bench_counts_free(bench_counts *counts)
{
    free(counts->projections.data);
    free(counts->flats.data);
    free(counts->darks.data);
}

tl_status bench_correct_and_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                        const bench_counts *counts, const tl_array *projections,
                                        const tl_array *volume, tl_reconstruct_options options,
                                        bench_result *result, tl_error *error)
{
    double started = tl_now();
    tl_centre_options search = tl_centre_defaults();
    tl_centre_report found = tl_centre_report_defaults();
    options.flats = search.flats = &counts->flats;
    options.darks = search.darks = &counts->darks;
    TL_TRY(tl_find_centre(context, scan, projections, &search, &found, error));
    result->centre_seconds = tl_now() - started;

    tl_scan_options placed = tl_scan_defaults();
    tl_scan_describe(scan, &placed);
    placed.vectors = NULL;
    placed.axis_column = found.axis_column;
    tl_scan *centred = NULL;
    TL_TRY(tl_scan_create(&placed, &centred, error));
    tl_corrections corrections = tl_corrections_defaults();
    corrections.rings = true;
    options.corrections = &corrections;
    tl_status status =
        tl_reconstruct(context, centred, grid, projections, volume, &options, &result->report, error);
    tl_scan_free(centred);
    return status;
}
