/* A job on connected scans: each part is a job of its own, and their volumes are stitched onto the whole's
 * grid. */
#include "backend/backend.h"
#include "core/clock.h"
#include "core/memory.h"
#include "core/progress.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/text.h"
#include "job/job.h"
#include "ops/correct/measurement.h"

#include <stdlib.h>

void tl_connected_free(tl_connected *connected)
{
    tl_stitch_free(connected->stitch);
    for (int64_t i = 0; connected->jobs && i < connected->scans.logs.count; i++)
        tl_job_free(connected->jobs[i]);
    free(connected->jobs);
    tl_connected_scans_free(&connected->scans);
}

static tl_status refuse_options(const tl_job *job, tl_error *error)
{
    static const char *const NAMES[] = {"rotate", "like", "checkpoint", "convergence", "resume"};
    const char *refused = job->given.parts > 1 ? "several ranks" : NULL;
    if (job->arrays[TL_JOB_SUPPORT] || job->arrays[TL_JOB_WEIGHTS] || job->arrays[TL_JOB_START])
        refused = "a support, weights or a first volume";
    tl_option_name name;
    for (size_t i = 0; i < TL_COUNT_OF(NAMES) && !refused; i++) {
        name = tl_job_spell(job, NAMES[i]);
        if (tl_job_uses(job, tl_job_find(job, NAMES[i]))) refused = name.text;
    }
    if (!refused) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "connected scans cannot be reconstructed with %s: name each part's log in turn, and stitch "
        "their volumes",
        refused);
}

static void copy_hardening(tl_job *to, const tl_job *from)
{
    to->settings.corrections.auto_hardening = false;
    to->settings.corrections.hardening = from->settings.corrections.hardening;
    to->settings.corrections.hardening_terms = from->settings.corrections.hardening_terms;
}

/* A part has the whole's voxel size, and all its own slices. Across, it has room for the stage's error. */
static tl_status plan_part(tl_job *job, int64_t index, tl_error *error)
{
    enum { MARGIN = 16 };
    TL_TRY(tl_job_create(&job->connected.jobs[index], error));
    tl_job *part = job->connected.jobs[index];
    part->spells_flags = job->spells_flags;
    TL_EACH_SLOT(slot, job)
    {
        if (slot->text && strcmp(slot->group, "output") != 0 &&
            !tl_word_is_among(slot->row->name, "size centre slices"))
            TL_TRY(tl_job_set(part, slot->row->name, slot->text, error));
    }
    if (job->fitted_hardening) copy_hardening(part, job);
    tl_job_data data = job->given;
    data.input = job->connected.scans.logs.paths[index];
    data.output = NULL;
    data.progress = NULL;
    TL_TRY(tl_job_plan(part, job->context, &data, error));
    const tl_grid *asked = &job->settings.region;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = asked->size[axis];
        if (size > 0)
            part->grid.size[axis] = tl_max(size, tl_min(size + 2 * (int64_t)MARGIN, part->grid.size[axis]));
        if (asked->centre[axis] != TL_UNSET) part->grid.centre[axis] = asked->centre[axis];
    }
    TL_TRY(tl_check_grid(&part->grid, error));
    return tl_merge_inputs(&job->inputs, &part->inputs, error);
}

/* The slices that the stage's travel adds to the first part's. */
static double added_slices(const tl_connected *connected)
{
    const tl_range heights = tl_range_of(connected->scans.heights, connected->scans.logs.count);
    return fmin(round((heights.high - heights.low) / connected->jobs[0]->grid.voxel[2]), TL_MAX_LENGTH);
}

/* What a log says of its part alone is not true of the whole. */
static void keep_other_lines(const char *lines, tl_notes *kept)
{
    for (int length = 0; *(lines += strspn(lines, "\n")); lines += length) {
        length = (int)strcspn(lines, "\n");
        const char *mention = strstr(lines, "connected scans");
        if (!mention || mention > lines + length) tl_note(kept, "%.*s", length, lines);
    }
}

tl_status tl_job_plan_connected(tl_job *job, tl_error *error)
{
    tl_connected *connected = &job->connected;
    TL_TRY(refuse_options(job, error));
    connected->jobs = tl_allocate(connected->scans.logs.count, sizeof(tl_job *), error);
    if (!connected->jobs) return TL_ERROR_MEMORY;
    /* Fits of their own would give the parts different values. The middle one holds most of the sample. */
    const int64_t middle = connected->scans.logs.count / 2;
    TL_TRY(plan_part(job, middle, error));
    job->fitted_hardening = connected->jobs[middle]->fitted_hardening;
    job->hardening = connected->jobs[middle]->hardening;
    copy_hardening(job, connected->jobs[middle]);
    for (int64_t i = 0; i < connected->scans.logs.count; i++)
        if (i != middle) TL_TRY(plan_part(job, i, error));
    const tl_job *first = connected->jobs[0];
    job->data = first->data;
    job->centre = first->centre;
    job->calibration = first->calibration;
    keep_other_lines(first->data.assumptions, &connected->assumptions);
    keep_other_lines(first->data.unapplied, &connected->unapplied);
    job->data.assumptions = connected->assumptions.text;
    job->data.unapplied = connected->unapplied.text;
    job->grid = first->grid;
    job->grid.size[2] += (int64_t)added_slices(connected);
    TL_TRY(tl_grid_select(&job->grid, &job->settings.region, job->settings.slices, error));
    return tl_check_grid(&job->grid, error);
}

static tl_status run_part(tl_job *job, int64_t index, const tl_array *volume, tl_progress_span progress,
                          tl_error *error)
{
    tl_job *part = job->connected.jobs[index];
    part->given.progress = tl_report_span;
    part->given.progress_user = &progress;
    const tl_status status = tl_job_run(part, volume, error);
    part->given.progress = NULL;
    part->given.progress_user = NULL;
    TL_TRY(status);
    tl_report *all = &job->report;
    const tl_report *own = &part->report;
    job->reconstruct_seconds += part->reconstruct_seconds;
    if (index == 0) {
        *all = *own;
        return TL_OK;
    }
    all->repaired_pixels += own->repaired_pixels;
    all->outliers += own->outliers;
    all->read_seconds += own->read_seconds;
    all->correct_seconds += own->correct_seconds;
    all->filter_seconds += own->filter_seconds;
    all->backproject_seconds += own->backproject_seconds;
    all->transfer_seconds += own->transfer_seconds;
    return TL_OK;
}

typedef struct reconstructed {
    tl_array values;
    tl_affine placement;
} reconstructed;

/* With a `sense` of 1, a rising stage brings lower parts of the sample into the beam. */
static tl_status align(const tl_job *job, const reconstructed *volumes, double sense,
                       tl_progress_span progress, tl_stitch **stitch, tl_error *error)
{
    const tl_connected *connected = &job->connected;
    const int64_t count = connected->scans.logs.count, *size = job->grid.size;
    const double *heights = connected->scans.heights;
    const double middle =
        tl_range_of(heights, count).low + added_slices(connected) / 2 * connected->jobs[0]->grid.voxel[2];
    tl_stitch_part parts[TL_MAX_STITCHED];
    for (int64_t i = 0; i < count; i++) {
        const tl_job *part = connected->jobs[i];
        parts[i] = (tl_stitch_part){sizeof *parts,
                                    .values = &volumes[i].values,
                                    .name = part->given.input,
                                    .placement = &volumes[i].placement,
                                    .shift = {0, 0, sense * (middle - heights[i])},
                                    .scan = part->corrected ? part->corrected : part->data.scan};
    }
    const tl_space whole = {{size[0], size[1], size[2]}, tl_placement_of_grid(&job->grid)};
    tl_stitch_options options = tl_stitch_defaults();
    options.keep_unmatched = true;
    options.like = &whole;
    options.progress = tl_report_span;
    options.progress_user = &progress;
    return tl_stitch_create(job->context, parts, count, &options, stitch, error);
}

static int64_t count_matches(const tl_stitch *stitch)
{
    tl_stitch_info info = tl_stitch_info_defaults();
    tl_stitch_describe(stitch, &info);
    int64_t matches = 0;
    for (int64_t i = 0; i < info.count; i++) matches += info.parts[i].matches;
    return matches;
}

/* No log says which way the stage's height counts, so the other is tried if nothing matches. */
static tl_status align_either_way(tl_job *job, const reconstructed *volumes, tl_progress_span progress,
                                  tl_error *error)
{
    tl_connected *connected = &job->connected;
    TL_TRY(align(job, volumes, 1, tl_part_of_span(progress, 0, 1, 2), &connected->stitch, error));
    if (count_matches(connected->stitch) == 0) {
        tl_stitch *reversed = NULL;
        TL_TRY(align(job, volumes, -1, tl_part_of_span(progress, 1, 2, 2), &reversed, error));
        const bool is_better = count_matches(reversed) > 0;
        tl_stitch_free(is_better ? connected->stitch : reversed);
        if (is_better) connected->stitch = reversed;
    }
    tl_stitch_info info = tl_stitch_info_defaults();
    tl_stitch_describe(connected->stitch, &info);
    for (int64_t i = 1; i < info.count; i++)
        if (!info.parts[i].matches)
            tl_context_warn(
                job->context,
                "%s shows nothing that matches %s where they overlap, so it lies where the stage's "
                "height puts it",
                connected->jobs[i]->given.input, connected->jobs[info.parts[i].neighbour]->given.input);
    return TL_OK;
}

/* `room` holds the parts' volumes, and then the whole one if `volume` is on a GPU. */
static tl_status join_parts(tl_job *job, float *room, const tl_array *volume, tl_error *error)
{
    enum { STEPS_TO_A_PART = 4 };
    const int64_t count = job->connected.scans.logs.count, steps = STEPS_TO_A_PART * count + 2;
    const tl_progress_span all = {job->given.progress, job->given.progress_user, 0, 1};
    reconstructed volumes[TL_MAX_STITCHED];
    for (int64_t i = 0; i < count; i++) {
        const tl_grid *grid = &job->connected.jobs[i]->grid;
        volumes[i] =
            (reconstructed){tl_host_array(room, TL_FLOAT32, grid->size[2], grid->size[1], grid->size[0]),
                            tl_placement_of_grid(grid)};
        room += tl_element_count(grid->size);
        TL_TRY(run_part(job, i, &volumes[i].values,
                        tl_part_of_span(all, i * STEPS_TO_A_PART, (i + 1) * STEPS_TO_A_PART, steps), error));
    }
    const double started = tl_now();
    TL_TRY(align_either_way(job, volumes, tl_part_of_span(all, steps - 2, steps - 1, steps), error));
    const tl_array on_host =
        volume->device == TL_HOST ? *volume : tl_contiguous_array(room, TL_FLOAT32, TL_HOST, volume->shape);
    tl_progress_span last = tl_part_of_span(all, steps - 1, steps, steps);
    TL_TRY(tl_stitch_to_array(job->connected.stitch, &on_host, tl_report_span, &last, error));
    job->reconstruct_seconds += tl_now() - started;
    job->solver_report = job->connected.jobs[0]->solver_report;
    return volume->device == TL_HOST ? TL_OK : tl_context_copy(job->context, volume, &on_host, error);
}

tl_status tl_job_run_connected(tl_job *job, const tl_array *volume, tl_error *error)
{
    const int64_t *size = job->grid.size;
    tl_array whole;
    TL_TRY(tl_import_result(job->context, volume, 0, (int64_t[]){size[2], size[1], size[0]}, "the volume",
                            &whole, error));
    int64_t voxels = whole.device == TL_HOST ? 0 : tl_element_count(size);
    for (int64_t i = 0; i < job->connected.scans.logs.count; i++)
        voxels += tl_element_count(job->connected.jobs[i]->grid.size);
    const int64_t bytes = voxels * (int64_t)sizeof(float);
    tl_scratch scratch;
    TL_TRY(tl_take_scratch(bytes > tl_context_host_budget(job->context) / 4 ? job->given.output : NULL, bytes,
                           &scratch, error));
    const tl_status status = join_parts(job, scratch.memory, &whole, error);
    tl_release_scratch(&scratch);
    return status;
}
