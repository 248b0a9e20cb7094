/* Checks the arguments of a reconstruction. */
#include "stream/slabs.h"

#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "ops/fbp/response.h"
#include "stream/reading.h"

static tl_status describe_stacks(tl_slab_job *job, tl_error *error)
{
    static const char *const names[] = {"the projections", "the flats", "the darks"};
    tl_reader *readers[] = {job->data.projections, job->data.flats, job->data.darks};
    tl_array *stacks[] = {&job->measured.projections, &job->measured.flats, &job->measured.darks};
    const tl_scan_options *scan = &job->data.scan->options;
    for (size_t i = 0; i < TL_COUNT_OF(names); i++) {
        if (!readers[i]) continue;
        tl_reader_set_threads(readers[i], tl_pool_size(job->context->pool));
        *stacks[i] = tl_contiguous_array(NULL, readers[i]->info.type, TL_HOST, readers[i]->info.shape);
        const int64_t shape[] = {i == 0 ? scan->views : stacks[i]->shape[0], scan->rows, scan->columns};
        TL_TRY(tl_array_expect_shape(stacks[i], shape, names[i], error));
    }
    return TL_OK;
}

static tl_status plan(tl_slab_job *job, const tl_grid *grid, tl_error *error)
{
    job->grid = *grid;
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(tl_check_padding(job->options.padding, error));
    return tl_plan_corrections(job->data.scan, job->options.corrections, &job->corrections, error);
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
    TL_TRY(describe_stacks(job, error));
    TL_TRY(tl_check_levels(ours->values, ours->air, error));
    TL_TRY(plan(job, grid, error));
    TL_TRY(tl_plan_fbp(job->corrections.scan, grid, &job->options, &job->fbp_plan, error));
    TL_TRY(tl_settle_dataset_levels(ours, error));
    tl_warn_of_missing_rays(job->context, &job->fbp_plan.field, grid, job->options.mask);
    if (ours->flats || ours->values != TL_VALUES_INTENSITIES) ours->air = 0;
    job->measured.values = ours->values;
    job->measured.air = ours->air;
    return TL_OK;
}

tl_status tl_open_array_job(tl_slab_job *job, const tl_scan *scan, const tl_grid *grid,
                            const tl_array *projections, const tl_reconstruct_options *options,
                            tl_error *error)
{
    if (!job->context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a scan and a grid");
    const tl_reconstruct_options *given = &job->options;
    job->data.scan = scan;
    job->options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(&job->options, options, error));
    const tl_prepare_options levels = {
        .values = given->values, .flats = given->flats, .darks = given->darks, .air = given->air};
    TL_TRY(tl_import_measurement(job->context, scan, tl_whole_window(scan), projections, &levels,
                                 &job->measured, error));
    return plan(job, grid, error);
}

void tl_close_slab_job(tl_slab_job *job) { tl_correction_plan_free(&job->corrections); }

tl_report tl_slab_job_report(const tl_slab_job *job)
{
    tl_report report = tl_report_defaults();
    report.values = job->measured.values;
    report.air = job->measured.air;
    report.weighting = job->fbp_plan.field.weighting;
    report.covered_degrees = job->fbp_plan.field.covered_degrees;
    report.backprojection = job->fbp_plan.backprojection;
    report.slabs = job->slabs;
    return report;
}
