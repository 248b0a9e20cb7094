/* Changes the settings of live slices. A change is planned before it is kept. */
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/scan/geometry.h"
#include "job/live/live.h"

#include <math.h>
#include <stdlib.h>

typedef struct change {
    tl_live *live;
    tl_job *options; /* the next ones, which borrow from the present ones */
    tl_scan *scan;   /* or NULL, if it stays */
    tl_trial trial;
} change;

static tl_status begin(change *self, tl_error *error)
{
    TL_TRY(tl_job_like(self->live->options, &self->options, error));
    self->options->data = self->live->options->data;
    return TL_OK;
}

static tl_status move_scan(change *self, const tl_live_changes *asked, tl_error *error)
{
    tl_dataset_info *data = &self->options->data;
    const tl_dataset_options axis = asked->options ? asked->options->settings.scan : tl_dataset_defaults();
    if (axis.auto_axis_column || axis.auto_roll)
        return TL_FAIL(error, TL_ERROR_INPUT, "once a scan is open, its axis and its roll take only numbers");
    if (!asked->scan && axis.axis_column == TL_UNSET && axis.roll_degrees == TL_UNSET) return TL_OK;
    const tl_scan *scan = asked->scan ? asked->scan : data->scan;
    const tl_scan_options *now = &data->scan->options, *next = &scan->options;
    if (next->views != now->views || next->rows != now->rows || next->columns != now->columns)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the new scan must have the projections' views, rows and columns");
    TL_TRY(tl_scan_with_axis(scan, axis.axis_column, axis.roll_degrees, &self->scan, error));
    data->scan = self->scan;
    return tl_build_grid(&self->live->source.dataset->settings, self->scan, &data->grid, error);
}

static tl_status set_options(change *self, const tl_job *asked, tl_error *error)
{
    TL_EACH_SLOT(slot, asked)
    {
        const char *name = slot->row->name;
        if (!slot->text || tl_word_is_among(name, "axis_column roll")) continue;
        if (!tl_word_is_among(slot->group, "volume corrections fbp iterative") ||
            slot->row->traits & TL_NOT_REPEATED)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot change once a scan is open", name);
        TL_TRY(tl_job_set(self->options, name, slot->text, error));
    }
    return TL_OK;
}

/* A fit is made once, and its numbers are kept. */
static tl_status keep_hardening(change *self, tl_error *error)
{
    const tl_corrections *fitted = &self->trial.job->settings.corrections;
    char *text = tl_format_numbers(fitted->hardening, fitted->hardening_terms);
    if (!text) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    const tl_status status = tl_job_set(self->options, "hardening", *text ? text : "none", error);
    free(text);
    return status;
}

static tl_status try_out(change *self, tl_error *error)
{
    tl_context context = tl_live_context(self->live);
    const bool fits = self->options->settings.corrections.auto_hardening;
    TL_TRY(tl_live_plan(self->live, self->options, &context, fits, &self->trial, error));
    const tl_job *planned = self->trial.job;
    self->options->grid = planned->grid;
    /* A job checks these only as it runs. */
    tl_scan *corrected = NULL;
    TL_TRY(tl_prepare_scan(planned->data.scan, &planned->settings.corrections, &corrected, NULL, error));
    tl_scan_free(corrected);
    if (!fits) return TL_OK;
    TL_TRY(keep_hardening(self, error));
    for (const char *warning; (warning = tl_context_take_warning(&context));)
        tl_context_warn(self->live->context, "%s", warning);
    return TL_OK;
}

/* The next options take over what they have borrowed, which is all that `asked` does not set. */
static void keep(change *self, const tl_job *asked)
{
    tl_live *live = self->live;
    tl_job *old = live->options;
    TL_EACH_SLOT(slot, old)
    {
        const ptrdiff_t index = slot - old->slots;
        if (asked && asked->slots[index].text) continue;
        const tl_job_slot copy = self->options->slots[index];
        self->options->slots[index] = *slot;
        *slot = copy;
    }
    live->options = self->options;
    self->options = old;
    if (!self->scan) return;
    tl_scan_free(live->scan);
    live->scan = self->scan;
    self->scan = NULL;
}

static tl_status end(change *self, tl_status status, const tl_job *asked, tl_error *error)
{
    if (status == TL_OK) status = try_out(self, error);
    if (status == TL_OK) keep(self, asked);
    tl_trial_free(&self->trial);
    tl_job_free(self->options);
    tl_scan_free(self->scan);
    return status;
}

tl_status tl_live_change(tl_live *live, const tl_live_changes *changes, tl_error *error)
{
    if (!live) return TL_FAIL(error, TL_ERROR_INPUT, "a change needs live slices");
    tl_live_changes asked = tl_live_changes_defaults();
    TL_TRY(tl_import_sized(&asked, changes, error));
    change self = {live, .trial = {.progress = {asked.progress, asked.progress_user, 0, 1}}};
    tl_status status = begin(&self, error);
    if (status == TL_OK) status = move_scan(&self, &asked, error);
    if (status == TL_OK && asked.options) status = set_options(&self, asked.options, error);
    TL_TRY(end(&self, status, asked.options, error));
    /* Phase retrieval follows the distances. */
    if (asked.scan) tl_context_release(live->context, &live->coarse.corrected);
    return TL_OK;
}

static tl_status narrow(const tl_grid *grid, const double box[6], tl_grid *part, tl_error *error)
{
    *part = *grid;
    for (int axis = 0; axis < 3; axis++) {
        const double start = tl_grid_position(grid, axis, 0), voxel = grid->voxel[axis];
        const double first = fmax(ceil((box[axis] - start) / voxel), 0),
                     last = fmin(floor((box[3 + axis] - start) / voxel), (double)grid->size[axis] - 1);
        if (last < first || !(box[axis] <= box[3 + axis]))
            return TL_FAIL(error, TL_ERROR_INPUT, "from %g to %g along %c, the region holds no voxel",
                           box[axis], box[3 + axis], "xyz"[axis]);
        part->size[axis] = (int64_t)(last - first) + 1;
        part->centre[axis] = tl_grid_position(grid, axis, (first + last) / 2);
    }
    return TL_OK;
}

static tl_status select_region(const change *self, const double box[6], tl_error *error)
{
    tl_job_settings *next = &self->options->settings;
    const tl_job_settings *opened = &self->live->opened->settings;
    next->region = opened->region;
    for (int i = 0; i < 2; i++) next->slices[i] = box ? 0 : opened->slices[i];
    if (!box) return TL_OK;
    if (next->like || tl_job_uses(self->options, tl_job_find(self->options, "rotate")))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a volume turns about its centre, so rotate and like take no region");
    return narrow(&self->live->options->grid, box, &next->region, error);
}

tl_status tl_live_select(tl_live *live, const double box[6], tl_error *error)
{
    if (!live) return TL_FAIL(error, TL_ERROR_INPUT, "a region needs live slices");
    change self = {.live = live};
    tl_status status = begin(&self, error);
    if (status == TL_OK) status = select_region(&self, box, error);
    return end(&self, status, NULL, error);
}
