#include "robustness/jobs.h"

#include "backend/backend.h"

#include <stdio.h>
#include <stdlib.h>

const tl_grid GRID = {{12, 10, ROWS}, {1, 1, 1}, {0, 0, 0}},
              WIDE_GRID = {{64, 64, ROWS}, {0.3, 0.3, 1}, {0, 0, 0}};

tl_status run_job(job_run *run)
{
    memset(&run->held, 0, sizeof run->held);
    run->error.message[0] = 0;
    run->count = run->resumed_slices = 0;
    run->context->memory = run->job->in_slabs ? run->budget : 0;
    const tl_status status = run->job->run(run);
    tl_job_free(run->held.job);
    tl_projector_free(run->held.projector);
    tl_sampler_free(run->held.sampler);
    tl_transform_free(run->held.transform);
    tl_scan_free(run->held.scan);
    tl_scan_free(run->held.other_scan);
    tl_reader_free(run->held.reader);
    tl_writer_free(run->held.writer);
    tl_dataset_free(run->held.dataset);
    tl_context_free(run->held.context);
    for (int64_t i = 0; i < run->held.arrays_on_device; i++)
        tl_context_release(run->context, &run->held.on_device[i]);
    /* Memory that is kept would count as a leak, and spare the next trial its allocations. */
    const tl_memory_table *memory = run->context->backend->memory;
    if (memory->trim) memory->trim(run->context);
    return status;
}

tl_status expect_slabs(job_run *run, int64_t slabs)
{
    if (slabs > 1) return TL_OK;
    return TL_FAIL(&run->error, TL_CANCELLED, "the job took only one slab");
}

tl_status settle_budget(job_run *run)
{
    tl_status status = run->job->in_slabs ? TL_CANCELLED : TL_OK;
    for (run->budget = 4 << 20; status == TL_CANCELLED && run->budget > 16 << 10; status = run_job(run))
        run->budget -= run->budget / 16;
    return status;
}

path output_path(const job_run *run, const char *name)
{
    path made;
    snprintf(made.text, sizeof made.text, "%s/%s", run->folder, name);
    return made;
}

tl_array job_array(job_run *run, tl_type type, int64_t frames, int64_t rows, int64_t columns)
{
    enum { PERIOD = 61 };
    const int64_t size = (int64_t)tl_type_size(type), count = frames * rows * columns;
    char *data = run->arena + run->held.arena_bytes;
    run->held.arena_bytes += tl_round_up(count * size, 64);
    if (run->held.arena_bytes > ARENA_BYTES) abort();
    double period[PERIOD];
    for (int i = 0; i < PERIOD; i++) period[i] = 1 + i * 7 % PERIOD / 16.0;
    const tl_array from = tl_host_array(period, TL_FLOAT64, 1, 1, tl_min(PERIOD, count));
    const tl_array to = tl_host_array(data, type, 1, 1, from.shape[2]);
    tl_array_copy(NULL, &to, &from);
    for (int64_t done = PERIOD; done < count; done *= 2)
        memcpy(data + done * size, data, (size_t)(tl_min(done, count - done) * size));
    return tl_host_array(data, type, frames, rows, columns);
}

tl_status simulate_scan(job_run *run, scan_kind kind, tl_array *projections)
{
    enum { TURNS = 3 };
    double degrees[TURNS * VIEWS];
    for (int view = 0; view < TURNS * VIEWS; view++)
        degrees[view] = view * (kind == SHORT ? 80.0 : 360) / VIEWS;
    tl_scan_options scan = tl_scan_defaults();
    scan.degrees = degrees;
    scan.views = kind == HELICAL || kind == SHAKING || kind == SHORT ? TURNS * VIEWS : VIEWS;
    scan.rows = kind == FAN ? 1 : kind == TALL ? 3 * ROWS : ROWS;
    scan.columns = COLUMNS;
    if (kind != PARALLEL) {
        scan.beam = TL_BEAM_CONE;
        scan.source_to_axis = 200;
        scan.source_to_detector = 210;
    }
    if (kind == OFFSET) scan.axis_column = 9;
    scan.curved = kind == CURVED;
    scan.axis_tilt_degrees = kind == TILTED ? 20 : 0;
    scan.feed = kind == HELICAL || kind == SHAKING ? 4 : 0;
    if (kind == AWKWARD) {
        scan.axis_tilt_degrees = 25;
        scan.roll_degrees = 86;
        scan.rows = COLUMNS;
        scan.columns = ROWS;
        scan.central_row = 8;
        scan.pixel[0] = scan.pixel[1] = 0.6;
    }
    TL_TRY(tl_scan_create(&scan, &run->held.scan, &run->error));
    if (kind == AWKWARD) {
        run->held.other_scan = run->held.scan;
        run->held.scan = NULL;
        TL_TRY(tl_scan_orient(run->held.other_scan, &GRID, (double[]){10, 0, 0}, NULL, &run->held.scan,
                              &(tl_affine){0}, &run->error));
    }
    if (kind == SHAKING) { /* a helix of matrices, whose every other picture is half a pixel aside */
        double matrices[TURNS * VIEWS][3][4];
        TL_TRY(tl_scan_matrices(run->held.scan, &matrices[0][0][0], &run->error));
        for (int i = 0; i < TURNS * VIEWS * 4; i++)
            matrices[i / 4][0][i % 4] += i / 4 % 2 * matrices[i / 4][2][i % 4] / 2;
        scan.degrees = NULL;
        scan.feed = 0;
        scan.matrices = &matrices[0][0][0];
        tl_scan_free(run->held.scan);
        TL_TRY(tl_scan_create(&scan, &run->held.scan, &run->error));
    }
    const tl_ellipsoid parts[] = {{0.01, {0, 0, 0}, {11, 9, 9}, 20},
                                  {0.1, {-5, 2, 1}, {2, 2, 12}, 0},
                                  {0.1, {4, 5, -1}, {2, 3, 11}, 0}};
    *projections = job_array(run, TL_FLOAT32, scan.views, scan.rows, scan.columns);
    return tl_phantom_project(run->context, parts, TL_COUNT_OF(parts), run->held.scan, projections,
                              &run->error);
}

tl_status put_on_device(job_run *run, tl_array *array)
{
    tl_array copy = *array;
    TL_TRY(tl_context_allocate(run->context, &copy, &run->error));
    run->held.on_device[run->held.arrays_on_device++] = copy;
    TL_TRY(tl_context_copy(run->context, &copy, array, &run->error));
    *array = copy;
    return TL_OK;
}

static float *room_for(job_run *run, int64_t count)
{
    run->count += count;
    if (run->count > MOST_VALUES) abort();
    return run->values + run->count - count;
}

tl_status keep_array(job_run *run, const tl_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->axes; axis++) count *= array->shape[axis];
    tl_array kept = *array;
    kept.data = room_for(run, count);
    kept.device = TL_HOST;
    return tl_context_copy(run->context, &kept, array, &run->error);
}

void keep_numbers(job_run *run, const double *numbers, int64_t count)
{
    for (int64_t i = 0; i < count; i++) *room_for(run, 1) = (float)numbers[i];
}

void keep_text(job_run *run, const char *text)
{
    for (; text && *text; text++) *room_for(run, 1) = (float)*text / 128;
}

void keep_scan(job_run *run, const tl_scan *scan)
{
    tl_scan_options options = tl_scan_defaults();
    tl_scan_describe(scan, &options);
    keep_numbers(run, options.vectors, 12 * options.views);
}

tl_status open_job_dataset(job_run *run, tl_dataset_info *data)
{
    *data = tl_dataset_info_defaults();
    TL_TRY(tl_dataset_open(run->job->file, NULL, &run->held.dataset, &run->error));
    tl_dataset_describe(run->held.dataset, data);
    return TL_OK;
}
