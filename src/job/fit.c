/* The corrections that come from the scan itself, or from its scanner's file. */
#include "geometry/grid.h"
#include "job/job.h"

/* With the steps that come before the metal's. */
static tl_fit_input input_of(const tl_job *job)
{
    tl_fit_input input = {*job->context,
                          job->data,
                          job->given.projections,
                          job->arrays[TL_JOB_FLATS],
                          job->arrays[TL_JOB_DARKS],
                          job->settings.corrections,
                          job->given.output,
                          {job->given.progress, job->given.progress_user, 0, 0}};
    input.context.next = NULL;
    if (input.context.memory) input.context.memory -= tl_metal_bytes(&job->metal);
    tl_corrections *steps = &input.corrections;
    steps->auto_hardening = steps->auto_metal = false;
    steps->hardening_terms = 0;
    steps->metal = 0;
    steps->found_metal = NULL;
    return input;
}

static tl_status blame(const tl_job *job, tl_status status, const char *option, tl_error *error)
{
    return status == TL_CANCELLED ? status : tl_blame(error, status, tl_job_spell(job, option).text);
}

static tl_status find_metal(tl_job *job, tl_error *error)
{
    tl_corrections *steps = &job->settings.corrections;
    tl_fit_input input = input_of(job);
    TL_TRY(tl_find_metal(&input, steps->auto_metal ? 0 : steps->metal, &job->metal, error));
    steps->auto_metal = false;
    steps->metal = job->metal.is_found ? job->metal.metal.threshold : 0;
    if (job->metal.is_found) steps->found_metal = &job->metal.metal;
    return TL_OK;
}

static tl_status fit_hardening(tl_job *job, tl_error *error)
{
    tl_corrections *steps = &job->settings.corrections;
    tl_fit_input input = input_of(job);
    input.corrections.metal = steps->metal;
    input.corrections.found_metal = steps->found_metal;
    TL_TRY(tl_fit_hardening(&input, &job->hardening, error));
    if (job->hardening.obstacle)
        tl_context_warn(job->context, "the beam hardening cannot be fitted, so it stays: %s",
                        job->hardening.obstacle);
    steps->auto_hardening = false;
    steps->hardening = job->hardening.terms;
    steps->hardening_terms = job->hardening.count;
    return TL_OK;
}

tl_status tl_job_fit_corrections(tl_job *job, tl_error *error)
{
    tl_corrections *steps = &job->settings.corrections;
    /* A volume's recipe is complete. */
    if (job->data.hardening_terms && !tl_job_find(job, "hardening")->text && !job->repeated_input) {
        steps->hardening = job->data.hardening;
        steps->hardening_terms = job->data.hardening_terms;
    }
    steps->found_metal = NULL; /* a sweep's trial starts with another job's */
    job->sought_metal = steps->auto_metal || steps->metal > 0;
    job->fitted_hardening = steps->auto_hardening;
    if (job->sought_metal) TL_TRY(blame(job, find_metal(job, error), "metal", error));
    return job->fitted_hardening ? blame(job, fit_hardening(job, error), "hardening", error) : TL_OK;
}

/* The voxels of the job's grid within the metal's box, which is not in a turned grid's axes. */
static bool grid_around_metal(const tl_job *job, tl_grid *part)
{
    const tl_grid *grid = &job->grid;
    *part = *grid;
    for (int axis = 0; axis < 3 && !job->oriented; axis++) {
        const double start = tl_grid_position(grid, axis, 0), voxel = grid->voxel[axis];
        const double first = fmax(ceil((job->metal.box[axis].low - start) / voxel), 0),
                     last = fmin(floor((job->metal.box[axis].high - start) / voxel),
                                 (double)grid->size[axis] - 1);
        if (last < first) return false;
        part->size[axis] = (int64_t)(last - first) + 1;
        part->centre[axis] = tl_grid_position(grid, axis, (first + last) / 2);
    }
    return true;
}

/* The polynomial is made for the rest of the object, so the metal only takes its scale. */
static double gain_of(const tl_corrections *steps, double typical)
{
    double gain = steps->hardening_terms ? 0 : 1;
    for (int64_t k = 0; k < steps->hardening_terms; k++)
        gain += steps->hardening[k] * pow(typical, (double)k);
    return gain;
}

static tl_status keep_metal(tl_job *job, const tl_grid *part, tl_error *error)
{
    tl_fit_input input = input_of(job);
    if (job->oriented) input.data.scan = job->oriented;
    TL_TRY(
        tl_hold(&input, (int64_t[]){part->size[2], part->size[1], part->size[0]}, &job->metal.kept, error));
    const tl_array *kept = &job->metal.kept.array;
    tl_reconstruct_options options = job->settings.fbp;
    options.backprojection = TL_BACKPROJECTION_DIRECT;
    options.values = input.data.values;
    options.air = input.data.air;
    options.flats = input.flats;
    options.darks = input.darks;
    options.corrections = &input.corrections;
    options.progress = tl_report_span;
    options.progress_user = &input.progress;
    TL_TRY(input.projections
               ? tl_reconstruct(&input.context, input.data.scan, part, input.projections, kept, &options,
                                NULL, error)
               : tl_reconstruct_dataset(&input.context, &input.data, part, kept, &options, NULL, error));
    job->metal.metal.kept = *kept;
    job->metal.metal.kept_grid = *part;
    job->metal.metal.gain = gain_of(&job->settings.corrections, job->metal.typical);
    return TL_OK;
}

tl_status tl_job_keep_metal(tl_job *job, tl_error *error)
{
    tl_grid part;
    if (!job->metal.is_found || !grid_around_metal(job, &part)) return TL_OK;
    return blame(job, keep_metal(job, &part, error), "metal", error);
}
