#include "reconstruct_output.h"

#include "reconstruct_recipe.h"
#include "support/arrays.h"
#include "support/outputs.h"
#include "support/progress.h"

#include <stdlib.h>

enum { FLOAT32, UINT8, UINT16, INT16, SAMPLE_SLICES = 16 };
static const char *const TYPE_NAMES[] = {"float32", "uint8", "uint16", "int16", NULL};
static const tl_type TYPES[] = {TL_FLOAT32, TL_UINT8, TL_UINT16, TL_INT16};

static const double USUAL_WATER = 0.02; /* per mm, at about 65 keV */
static const double CLIPPED_SHARE = 1e-4;

static bool has_window(const output_choices *output)
{
    return output->type == UINT8 || output->type == UINT16;
}
static const char *unit_of(const output_choices *output) { return output->hounsfield ? "HU" : "1/mm"; }

static void declare(reconstruct_job *job, void *state)
{
    (void)state;
    output_choices *output = &job->output;
    output->window[0] = output->window[1] = TL_UNSET;
    const cli_flag flags[] = {
        {"type", "TYPE", "float32 (default); uint8 or uint16, over a window; or int16, for Hounsfield units",
         .choice = &output->type, .choices = TYPE_NAMES},
        {"window", "LOW,HIGH", "The values at the ends of uint8 or uint16 (default: from the volume)",
         .reals = output->window, .count = 2},
        {"hounsfield", NULL, "Write Hounsfield units in place of attenuation per mm",
         .set = &output->hounsfield},
        {"water", "PER_MM", "The attenuation of water, for --hounsfield (default 0.02)",
         .reals = &output->water, .positive = true},
    };
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static tl_status settle(cli_run *run, reconstruct_job *job, void *state)
{
    (void)state;
    output_choices *output = &job->output;
    bool states_window = output->window[0] != TL_UNSET;
    if (states_window && !has_window(output)) return cli_refuse(run, "--window needs --type uint8 or uint16");
    if (states_window && output->window[0] >= output->window[1])
        return cli_refuse(run, "--window takes LOW,HIGH with LOW below HIGH");
    if (output->water > 0 && !output->hounsfield) return cli_refuse(run, "--water needs --hounsfield");
    if (output->type == INT16 && !output->hounsfield)
        return cli_refuse(run, "--type int16 needs --hounsfield; attenuation fits uint8 or uint16");
    if (output->water == 0) output->water = USUAL_WATER;
    output->finds_window = has_window(output) && !states_window;
    return TL_OK;
}

static void print(const reconstruct_job *job, const void *state)
{
    (void)state;
    const output_choices *output = &job->output;
    if (output->hounsfield)
        cli_row(stderr, "Units", "Hounsfield, as %s, with water at %g per mm", TYPE_NAMES[output->type],
                output->water);
    if (has_window(output))
        cli_row(stderr, "Window", "%s from %.6g to %.6g %s, %s", TYPE_NAMES[output->type], output->window[0],
                output->window[1], output->hounsfield ? "HU" : "per mm",
                output->finds_window ? "found from the volume" : "as stated");
}

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    (void)state;
    const output_choices *output = &job->output;
    json_object_set_new(summary, "type", json_string(TYPE_NAMES[output->type]));
    json_object_set_new(summary, "unit", json_string(unit_of(output)));
    json_object_set_new(summary, "water", output->hounsfield ? json_real(output->water) : json_null());
    json_object_set_new(summary, "window",
                        has_window(output) ? json_pack("[ff]", output->window[0], output->window[1])
                                           : json_null());
}

const reconstruct_part OUTPUT_PART = {
    .declare = declare, .settle = settle, .print = print, .describe = describe};

static tl_status open_writer(cli_run *run, reconstruct_job *job, tl_writer_options options)
{
    const int64_t shape[3] = {job->grid.size[2], job->grid.size[1], job->grid.size[0]};
    options.grid = &job->grid;
    return cli_open_writer_with(run, job->data.scan_file, TYPES[job->output.type], shape, options,
                                &job->writer);
}

/* The header will hold what only the work can tell, so this writer is a trial. */
tl_status check_output(cli_run *run, reconstruct_job *job)
{
    TRY(open_writer(run, job, tl_writer_defaults()));
    tl_writer_free(job->writer);
    job->writer = NULL;
    return TL_OK;
}

tl_status convert_to_output_units(cli_run *run, const reconstruct_job *job, const tl_array *slices)
{
    if (!job->output.hounsfield) return TL_OK;
    return tl_convert_values(run->context, TL_ATTENUATION_TO_HOUNSFIELD, job->output.water, slices,
                             &run->error);
}

slice_sample output_sample(const reconstruct_job *job)
{
    int64_t slices = job->grid.size[2], step = (slices + SAMPLE_SLICES - 1) / SAMPLE_SLICES,
            count = slices / step;
    return (slice_sample){(slices - 1 - (count - 1) * step) / 2, step, job->output.finds_window ? count : 0};
}

tl_status begin_output(cli_run *run, reconstruct_job *job, const tl_array *sample)
{
    output_choices *output = &job->output;
    if (output->finds_window) TRY(tl_find_window(sample, CLIPPED_SHARE, output->window, &run->error));
    tl_writer_options options = tl_writer_defaults();
    options.values.unit = unit_of(output);
    if (has_window(output)) {
        options.values.slope =
            (output->window[1] - output->window[0]) / (output->type == UINT8 ? UINT8_MAX : UINT16_MAX);
        options.values.offset = output->window[0];
    }
    char *recipe = compose_recipe(run, job);
    if (!recipe) return cli_fail(run, TL_ERROR_MEMORY, "the recipe could not be put together");
    options.recipe = recipe;
    tl_status status = open_writer(run, job, options);
    free(recipe);
    return status;
}

tl_status append_output(cli_run *run, reconstruct_job *job, const tl_array *slices)
{
    if (!has_window(&job->output)) return tl_writer_append(job->writer, slices, &run->error);
    tl_array greys;
    TRY(cli_allocate(run, TYPES[job->output.type], slices->shape, &greys));
    tl_status status = tl_convert_to_greys(slices, job->output.window, &greys, &run->error);
    if (status == TL_OK) status = tl_writer_append(job->writer, &greys, &run->error);
    free(greys.data);
    return status;
}

tl_status write_output(cli_run *run, reconstruct_job *job, const tl_array *volume)
{
    cli_begin_stage(run, "Writing");
    TRY(convert_to_output_units(run, job, volume));
    slice_sample chosen = output_sample(job);
    tl_array sample = cli_frames(volume, chosen.first, chosen.count);
    sample.strides[0] *= chosen.step;
    TRY(begin_output(run, job, &sample));
    int64_t batch = cli_batch_frames(volume->type, volume->shape);
    for (int64_t first = 0; first < volume->shape[0]; first += batch) {
        tl_array slices = cli_frames(volume, first, batch);
        TRY(append_output(run, job, &slices));
        if (!cli_progress(run, (double)(first + slices.shape[0]) / (double)volume->shape[0]))
            return TL_CANCELLED;
    }
    return tl_writer_finish(job->writer, &run->error);
}
