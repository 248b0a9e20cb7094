#include "job/trial.h"

#include "core/memory.h"
#include "io/reader.h"
#include "io/scan/geometry.h"

tl_status tl_open_trial_caches(tl_trial_source *source, const tl_dataset_info *data, tl_error *error)
{
    tl_reader *const readers[TL_STACKS] = {data->projections, data->flats, data->darks};
    for (int i = 0; i < TL_STACKS; i++)
        if (readers[i]) TL_TRY(tl_open_cache(readers[i], &source->room, &source->caches[i], error));
    return TL_OK;
}

void tl_close_trial_caches(tl_trial_source *source)
{
    for (int i = 0; i < TL_STACKS; i++) tl_reader_free(source->caches[i]);
}

static tl_status copy_options(const tl_job *from, tl_job *to, tl_error *error)
{
    const tl_job_settings *given = &from->settings;
    tl_job_settings *own = &to->settings;
    own->scan.values = from->data.values;
    own->scan.air = from->data.air;
    own->corrections = given->corrections;
    own->method = given->method;
    own->fbp = given->fbp;
    own->solver = given->solver;
    own->support = given->support;
    own->weights = given->weights;
    own->start = given->start;
    own->region = given->region;
    own->like = given->like;
    memcpy(own->slices, given->slices, sizeof own->slices);
    memcpy(own->rotate, given->rotate, sizeof own->rotate);
    to->spells_flags = from->spells_flags;
    TL_EACH_SLOT(slot, from)
    {
        tl_job_slot *copy = &to->slots[slot - from->slots];
        copy->is_given = slot->is_given;
        if (slot->text) copy->text = tl_new_text(error, "%s", slot->text);
        if (slot->text && !copy->text) return TL_ERROR_MEMORY;
    }
    return TL_OK;
}

tl_status tl_job_like(const tl_job *like, tl_job **job, tl_error *error)
{
    TL_TRY(tl_job_create(job, error));
    return copy_options(like, *job, error);
}

tl_dataset tl_settled_dataset(const tl_dataset *dataset, const tl_job *job)
{
    tl_dataset settled = *dataset;
    settled.auto_axis_column = settled.auto_roll = settled.settings.has_recipe = false;
    settled.settings.hardening_terms = 0; /* the job's options have them, if they apply */
    settled.scan = (tl_scan *)job->data.scan;
    settled.grid = job->data.grid;
    return settled;
}

static tl_status borrow_dataset(const tl_trial_source *source, const tl_job *like, tl_trial *trial,
                                tl_error *error)
{
    tl_dataset *dataset = &trial->dataset;
    *dataset = tl_settled_dataset(source->dataset, like);
    dataset->data.projections = source->caches[TL_STACK_PROJECTIONS];
    dataset->data.flats = source->caches[TL_STACK_FLATS];
    dataset->data.darks = source->caches[TL_STACK_DARKS];
    if (trial->scan) dataset->scan = trial->scan;
    if (!trial->scan || trial->keeps_grid) return TL_OK;
    return tl_build_grid(&dataset->settings, trial->scan, &dataset->grid, error);
}

tl_status tl_plan_trial(const tl_trial_source *source, const tl_job *like, tl_context *context,
                        tl_trial *trial, tl_error *error)
{
    tl_job_data data = like->given;
    data.progress = tl_report_span;
    data.progress_user = &trial->progress;
    data.monitor = NULL;
    if (source->dataset) {
        TL_TRY(borrow_dataset(source, like, trial, error));
        data.dataset = &trial->dataset;
    } else {
        data.scan = trial->scan ? trial->scan : like->data.scan;
        data.flats = like->arrays[TL_JOB_FLATS];
        data.darks = like->arrays[TL_JOB_DARKS];
    }
    return tl_job_plan(trial->job, context, &data, error);
}

void tl_trial_free(tl_trial *trial)
{
    tl_job_free(trial->job);
    tl_scan_free(trial->scan);
}
