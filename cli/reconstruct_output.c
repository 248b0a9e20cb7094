#include "reconstruct_output.h"

#include "reconstruct_recipe.h"

#include "support/outputs.h"
#include "support/progress.h"
#include "support/ranks.h"

#include <stdlib.h>

enum { FLOAT32, UINT8, UINT16, INT16 };
static const char *const TYPE_NAMES[] = {"float32", "uint8", "uint16", "int16", NULL};
static const tl_type TYPES[] = {TL_FLOAT32, TL_UINT8, TL_UINT16, TL_INT16};

static const double USUAL_WATER = 0.02; /* per mm, at about 65 keV */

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
        cli_row(stderr, "Window", "%s from %.6g to %.6g %s, %s", TYPE_NAMES[output->type],
                job->report.window[0], job->report.window[1], output->hounsfield ? "HU" : "per mm",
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
                        has_window(output) ? json_pack("[ff]", job->report.window[0], job->report.window[1])
                                           : json_null());
}

const reconstruct_part OUTPUT_PART = {
    .declare = declare, .settle = settle, .print = print, .describe = describe};

tl_status check_output(cli_run *run, reconstruct_job *job)
{
    const int64_t shape[3] = {job->grid.size[2], job->grid.size[1], job->grid.size[0]};
    if (job->preview) TRY(cli_check_output_as(run, job->preview, ".png"));
    /* A kill may have come as the output took its name. Any other that exists is refused as it is opened. */
    if (!job->method && job->resume && !run->force) return TL_OK;
    if (!job->method) return cli_check_output(run, run->output);
    /* The header will hold what only the work can tell, so this writer is a trial. */
    tl_writer *trial = NULL;
    tl_status status = cli_open_writer(run, TYPES[job->output.type], shape, &job->grid, &trial);
    tl_writer_free(trial);
    return status;
}

typedef struct filing {
    cli_run *run;
    reconstruct_job *job;
    char *recipe;
} filing;

static const char *give_recipe(void *user, const tl_report *report)
{
    filing *self = user;
    self->job->report = *report;
    self->recipe = compose_recipe(self->run, self->job);
    return self->recipe;
}

static bool meet(void *user) { return cli_meet_ranks(((const filing *)user)->run); }

static tl_volume_file_options file_options(filing *self)
{
    const output_choices *output = &self->job->output;
    tl_volume_file_options options = tl_volume_file_defaults();
    options.type = TYPES[output->type];
    options.overwrite = self->run->force;
    options.water = output->hounsfield ? output->water : 0;
    memcpy(options.window, output->window, sizeof options.window);
    options.preview = self->job->preview;
    options.inputs = self->run->inputs;
    options.frame = self->job->frame;
    options.recipe = give_recipe;
    options.user = self;
    return options;
}

tl_status reconstruct_to_output(cli_run *run, reconstruct_job *job)
{
    filing self = {run, job, NULL};
    tl_volume_file_options options = file_options(&self);
    options.resume = job->resume;
    options.meet = meet;
    options.part = run->place.rank;
    options.parts = run->mpi ? run->place.ranks : 1;
    job->options.progress = cli_progress;
    job->options.progress_user = run;
    cli_begin_stage(run, "Reconstructing");
    tl_report *report = &job->report;
    const tl_dataset_info data = oriented_data(job);
    tl_status status = tl_reconstruct_to_file(run->context, &data, &job->grid, run->output, &options,
                                              &job->options, report, &run->error);
    cli_end_stage(run);
    job->reconstruct_seconds = report->correct_seconds + report->filter_seconds +
                               report->backproject_seconds + report->transfer_seconds;
    free(self.recipe);
    return status;
}

tl_status write_output(cli_run *run, reconstruct_job *job, const tl_array *volume)
{
    filing self = {run, job, NULL};
    tl_volume_file_options options = file_options(&self);
    tl_status status =
        tl_write_volume(run->context, run->output, volume, &job->grid, &options, &job->report, &run->error);
    free(self.recipe);
    return status;
}
