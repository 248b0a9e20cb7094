/* A job's arguments, and what each of its slabs reads. */
#include "stream/slabs.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "io/tasks.h"
#include "ops/fbp/reconstruct.h"
#include "stream/reading.h"

#include <stdlib.h>

static tl_status describe_stacks(tl_slab_job *job, tl_error *error)
{
    static const char *const names[] = {"the projections", "the flats", "the darks"};
    tl_reader *readers[] = {job->data.projections, job->data.flats, job->data.darks};
    const tl_scan_options *scan = &job->data.scan->options;
    for (int stack = TL_PROJECTIONS; stack <= TL_DARKS; stack++) {
        tl_file_info *file = &job->files[stack];
        *file = tl_file_info_defaults();
        if (!readers[stack]) continue;
        tl_reader_describe(readers[stack], file);
        tl_reader_set_threads(readers[stack], tl_pool_size(job->context->pool));
        tl_array frames = tl_contiguous_array(NULL, file->type, TL_HOST, file->shape);
        int64_t count = stack == TL_PROJECTIONS ? scan->views : file->shape[0];
        TL_TRY(tl_array_expect_shape(&frames, (int64_t[]){count, scan->rows, scan->columns}, names[stack],
                                     error));
    }
    job->rows_decoded = tl_reader_decoded_rows(job->data.projections);
    return TL_OK;
}

tl_status tl_open_slab_job(tl_slab_job *job, const tl_dataset_info *data, const tl_grid *grid,
                           const tl_reconstruct_options *options, tl_error *error)
{
    tl_dataset_info *ours = &job->data;
    *ours = tl_dataset_info_defaults();
    job->options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(ours, data, error));
    TL_TRY(tl_import_sized(&job->options, options, error));
    if (!job->context || !ours->scan || !ours->projections || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a dataset and a grid");
    job->grid = *grid;
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(describe_stacks(job, error));
    TL_TRY(tl_check_levels(ours->values, ours->air, error));
    TL_TRY(tl_check_padding(job->options.padding, error));
    TL_TRY(tl_plan_corrections(ours->scan, job->options.corrections, &job->corrections, error));
    TL_TRY(tl_survey_fbp(job->corrections.scan, grid, &job->survey, error));
    TL_TRY(tl_settle_dataset_levels(ours, error));
    tl_warn_of_missing_rays(job->context, &job->survey.field, grid, job->options.mask);
    if (ours->flats || ours->values != TL_VALUES_INTENSITIES) ours->air = 0;
    return TL_OK;
}

void tl_close_slab_job(tl_slab_job *job) { tl_correction_plan_free(&job->corrections); }

tl_report tl_slab_job_report(const tl_slab_job *job)
{
    tl_report report = tl_report_defaults();
    report.values = job->data.values;
    report.air = job->data.air;
    report.weighting = job->survey.field.weighting;
    report.covered_degrees = job->survey.field.covered_degrees;
    report.slabs = job->slabs;
    return report;
}

int64_t tl_slab_job_devices(const tl_slab_job *job)
{
    return job->in_place ? 1 : tl_count_devices(job->context);
}

typedef struct listing {
    const tl_slab_job *job;
    tl_slab *slabs;
} listing;

static tl_status describe_slab(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const tl_slab_job *job = ((listing *)argument)->job;
    tl_slab *slab = &((listing *)argument)->slabs[index];
    slab->first_slice = index * job->cut.slices;
    slab->grid = tl_grid_slices(&job->grid, slab->first_slice, job->cut.slices);
    TL_TRY(tl_fbp_window(job->corrections.scan, &slab->grid, &slab->window, error));
    slab->parcel_views = tl_takes_views_together(job) ? slab->window.views : job->cut.batch;
    slab->parcels = tl_ceil_div(slab->window.views, slab->parcel_views);
    return TL_OK;
}

tl_status tl_list_slabs(const tl_slab_job *job, tl_slab **slabs, tl_error *error)
{
    listing all = {job, tl_allocate(job->slabs, sizeof *all.slabs, error)};
    if (!all.slabs) return TL_ERROR_MEMORY;
    tl_status status = tl_run_tasks(job->context->pool, job->slabs, describe_slab, &all, error);
    if (status == TL_OK)
        *slabs = all.slabs;
    else
        free(all.slabs);
    return status;
}

tl_parcel tl_parcel_of(const tl_slab_job *job, const tl_slab *slab, int64_t index)
{
    tl_scan_window wanted = slab->window;
    wanted.first_view += index * slab->parcel_views;
    wanted.views = tl_min(slab->parcel_views, wanted.views - index * slab->parcel_views);
    tl_scan_window corrected = tl_window_to_correct(&job->corrections, wanted);
    return (tl_parcel){corrected, tl_window_to_read(&job->corrections, corrected)};
}

int64_t tl_parcel_chunk_pixels(const tl_slab_job *job, const tl_parcel *parcel)
{
    enum { MOST_PIXELS = 1 << 25, ROWS = 32 };
    /* A smaller batch stands for smaller chunks. */
    int64_t rows = tl_ceil_div(ROWS * job->cut.batch, job->survey.batch);
    return tl_min(parcel->read.views * tl_min(rows, parcel->read.rows) * job->data.scan->options.columns,
                  MOST_PIXELS);
}
