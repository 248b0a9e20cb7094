#include "reconstruct_solver.h"

#include "reconstruct_summary.h"
#include "support/arrays.h"
#include "support/inputs.h"
#include "support/model.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/report.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { SUPPORT, WEIGHTS, START, FILES };

typedef struct solver_state {
    tl_solve_options options;
    tl_solve_report report;
    int model;
    const char *paths[FILES], *plot;
    tl_array arrays[FILES];
    char checkpoint[PATH_MAX];
    cli_run *run;
    double *residuals; /* of this run's iterations, if they are to be plotted */
} solver_state;

static void declare(reconstruct_job *job, void *state)
{
    solver_state *self = job->solver = state;
    tl_solve_options *options = &self->options;
    *options = tl_solve_defaults();
    self->report = tl_solve_report_defaults();
    const cli_flag flags[] = {
        {"iterations", "N", "For an iterative method (default: the method's own)",
         .integers = &options->iterations, .least = 1},
        {"tolerance", "SHARE", "Stop once an iteration changes the volume by less than this",
         .reals = &options->tolerance, .positive = true},
        {"subsets", "N", "Of the views, for sart and osem (default: up to 16)", .integers = &options->subsets,
         .least = 1},
        {"strength", "MM", "Of tv's penalty (default: from the noise), or of cgls's damping (default 0)",
         .reals = &options->strength},
        {"huber", "SLOPE", "Make tv's penalty quadratic below this change per mm", .reals = &options->huber,
         .positive = true},
        {"lower", "PER_MM", "The least that a voxel may hold, such as 0", .reals = &options->lower},
        {"upper", "PER_MM", "The most that a voxel may hold", .reals = &options->upper},
        {"support", "FILE", "A volume or one slice; the result is zero where it is",
         .text = &self->paths[SUPPORT]},
        {"weights", "FILE", "For each ray, or for one view; 0 leaves a ray out",
         .text = &self->paths[WEIGHTS]},
        {"weigh-by-counts", NULL, "Trust each ray by the share of photons that got through",
         .set = &options->weigh_by_counts},
        {"no-margins", NULL, "Take the object to lie within the grid", .set = &options->no_margins},
        {"start", "FILE", "The first volume, or fbp or blank (default: fbp for tv)",
         .text = &self->paths[START]},
        {"model", "NAME", "The projector: auto (default), joseph, distance, siddon or sampled",
         .choice = &self->model, .choices = CLI_MODEL_NAMES},
        {"convergence", "PNG", "Also write a plot of the residual", .text = &self->plot},
    };
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static bool has_own_flags(const solver_state *self)
{
    const tl_solve_options *given = &self->options;
    return given->iterations || given->tolerance > 0 || given->subsets || given->strength != TL_UNSET ||
           given->huber > 0 || given->lower != TL_UNSET || given->upper != TL_UNSET || self->paths[SUPPORT] ||
           self->paths[WEIGHTS] || self->paths[START] || given->weigh_by_counts || given->no_margins ||
           self->model || self->plot;
}

static tl_status settle(cli_run *run, reconstruct_job *job, void *state)
{
    solver_state *self = state;
    const tl_reconstruct_options usual = tl_reconstruct_defaults(), *filter = &job->options;
    if (!job->method)
        return has_own_flags(self)
                   ? cli_refuse(run, "a flag for iterative methods was given, but --method is fbp")
                   : TL_OK;
    if (filter->filter != usual.filter || filter->cutoff != usual.cutoff ||
        filter->padding != usual.padding || filter->precision != usual.precision)
        return cli_refuse(run,
                          "--filter, --cutoff, --padding and --precision are for fbp, but --method is %s",
                          METHOD_NAMES[job->method]);
    self->options.method = (tl_method)(job->method - 1);
    self->options.model = (tl_model)self->model;
    const char *const starts[] = {
        [TL_START_AUTO] = "auto", [TL_START_BLANK] = "blank", [TL_START_FBP] = "fbp"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (self->paths[START] && strcasecmp(self->paths[START], starts[i]) == 0) {
            self->options.start = (tl_start)i;
            self->paths[START] = NULL;
        }
    /* A # would make a series of the name. */
    int length = snprintf(self->checkpoint, sizeof self->checkpoint, "%s.checkpoint.nrrd", run->output);
    if (length >= (int)sizeof self->checkpoint) return cli_refuse(run, "the output's name is too long");
    char *name = strrchr(self->checkpoint, '/');
    for (char *at = name ? name : self->checkpoint; (at = strpbrk(at, "#*?"));) *at = '_';
    if (!job->resume && !run->force && access(self->checkpoint, F_OK) == 0)
        return cli_refuse(
            run, "%s holds an interrupted run: add --resume to go on from it, or --force to start again",
            self->checkpoint);
    return TL_OK;
}

static tl_status read_array(cli_run *run, const char *path, bool is_start, tl_array *array)
{
    tl_reader *reader = NULL;
    TRY(cli_open_reader(run, path, NULL, &reader));
    tl_status status = cli_expect_one_channel(run, path, reader);
    const char *unit = cli_describe(reader).values.unit;
    if (status == TL_OK && is_start && unit && strcmp(unit, "HU") == 0)
        status = cli_refuse(run, "%s is in Hounsfield units, but a start is attenuation per mm", path);
    if (status == TL_OK) status = cli_read(run, reader, "Reading", array);
    tl_reader_free(reader);
    return status;
}

static tl_status plan(cli_run *run, reconstruct_job *job, void *state)
{
    solver_state *self = state;
    const tl_array **fields[FILES] = {&self->options.support, &self->options.weights,
                                      &self->options.start_volume};
    for (int i = 0; i < FILES; i++) {
        if (!self->paths[i]) continue;
        TRY(read_array(run, self->paths[i], i == START, &self->arrays[i]));
        *fields[i] = &self->arrays[i];
    }
    if (self->plot) TRY(cli_check_output_as(run, self->plot, ".png"));
    return job->method ? tl_inputs_check_output(run->inputs, self->checkpoint, &run->error) : TL_OK;
}

static bool note_iteration(void *state, const tl_solve_report *so_far)
{
    solver_state *self = state;
    cli_run *run = self->run;
    const int64_t done = so_far->iterations - so_far->resumed_iterations;
    if (done == 1) cli_begin_stage(run, "Iterating");
    snprintf(run->stage.note, sizeof run->stage.note, "residual %.3e  ", so_far->residual);
    if (done == 1 && self->plot)
        self->residuals = calloc((size_t)so_far->most_iterations, sizeof *self->residuals);
    if (self->residuals) self->residuals[done - 1] = so_far->residual;
    return true;
}

/* The library knows the arrays, but not their files. */
static tl_status blame_file(cli_run *run, const solver_state *self, tl_status status)
{
    const char *const names[FILES] = {"the support", "the weights", "the start"};
    for (int i = 0; i < FILES && status == TL_ERROR_INPUT; i++)
        if (self->paths[i] && strstr(run->error.message, names[i]))
            return cli_blame(run, status, self->paths[i]);
    return status;
}

tl_status solve_iteratively(cli_run *run, reconstruct_job *job)
{
    solver_state *self = job->solver;
    tl_solve_options *options = &self->options;
    const tl_solve_report *report = &self->report;
    self->run = run;
    options->corrections = job->options.corrections;
    options->checkpoint = self->checkpoint;
    options->resume = job->resume;
    options->monitor = note_iteration;
    options->monitor_user = self;
    options->progress = cli_progress;
    options->progress_user = run;
    cli_begin_stage(run, "Preparing");
    const double started = cli_now();
    const tl_dataset_info data = oriented_data(job);
    tl_status status =
        tl_solve_dataset(run->context, &data, &job->grid, &job->volume, options, &self->report, &run->error);
    cli_end_stage(run);
    if (status == TL_CANCELLED && report->iterations > 0)
        cli_warn("iteration %" PRId64 " is kept in %s: add --resume to go on from it", report->iterations,
                 self->checkpoint);
    TRY(blame_file(run, self, status));
    job->reconstruct_seconds = cli_now() - started - report->read_seconds;
    job->report.values = report->values;
    job->report.air = report->air;
    job->report.repaired_pixels = report->repaired_pixels;
    job->report.outliers = report->outliers;
    job->report.read_seconds = report->read_seconds;
    if (report->object_sticks_out)
        cli_warn("the object reaches too far beyond the grid, so expect false values near its faces");
    return TL_OK;
}

tl_status finish_iterations(cli_run *run, const reconstruct_job *job)
{
    const solver_state *self = job->solver;
    const tl_solve_report *report = &self->report;
    unlink(self->checkpoint);
    if (!self->plot) return TL_OK;
    const int64_t count = self->residuals ? report->iterations - report->resumed_iterations : 1;
    if (tl_write_convergence_plot(self->plot, self->residuals ? self->residuals : &report->residual, count,
                                  report->iterations - count + 1, run->force, &run->error) == TL_OK)
        return TL_OK;
    return cli_fail(run, TL_ERROR_OUTPUT, "%s is complete, but its plot failed: %s", run->output,
                    run->error.message);
}

static void print(const reconstruct_job *job, const void *state)
{
    const solver_state *self = state;
    const tl_solve_report *report = &self->report;
    if (!job->method) return;
    const int64_t *size = report->solved_grid.size;
    cli_row(stderr, "Method", "%s with the %s projector%s", METHOD_NAMES[job->method],
            CLI_MODEL_NAMES[report->model],
            report->subsets > 1 ? cli_format(", on %" PRId64 " subsets", report->subsets).text : "");
    cli_row(stderr, "Iterations", "%" PRId64 "%s, to a residual of %.3g%s", report->iterations,
            report->resumed_iterations
                ? cli_format(" (%" PRId64 " from the checkpoint)", report->resumed_iterations).text
                : "",
            report->residual, report->converged ? ", within the tolerance" : "");
    if (report->strength > 0)
        cli_row(stderr, "Strength", "%.3g mm, %s", report->strength,
                report->noise > 0 ? cli_format("from a noise of %.3g", report->noise).text : "as stated");
    if (memcmp(size, job->grid.size, sizeof job->grid.size) != 0)
        cli_row(stderr, "Margins",
                "solved on %" PRId64 " x %" PRId64 " x %" PRId64 " voxels, to hold the rest of the object",
                size[0], size[1], size[2]);
    cli_row(stderr, "Memory", "%s of vectors%s", cli_bytes((double)report->vector_bytes).text,
            report->slabs ? cli_format(" on the host, with %" PRId64 " slabs for the GPU", report->slabs).text
                          : "");
}

static json_t *real_or_null(double number) { return number == TL_UNSET ? json_null() : json_real(number); }

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    const solver_state *self = state;
    const tl_solve_report *report = &self->report;
    const tl_solve_options *given = &self->options;
    if (!job->method) return;
    json_object_set_new(
        summary, "solver",
        json_pack("{s:I, s:I, s:f, s:b, s:I, s:s, s:f, s:f, s:f, s:o, s:o, s:o, s:b, s:I, s:I}", "iterations",
                  (json_int_t)report->iterations, "resumed_iterations",
                  (json_int_t)report->resumed_iterations, "residual", report->residual, "converged",
                  report->converged, "subsets", (json_int_t)report->subsets, "model",
                  CLI_MODEL_NAMES[report->model], "strength", report->strength, "noise", report->noise,
                  "huber", given->huber, "lower", real_or_null(given->lower), "upper",
                  real_or_null(given->upper), "solved_grid", cli_grid_json(&report->solved_grid),
                  "object_sticks_out", report->object_sticks_out, "slabs", (json_int_t)report->slabs,
                  "vector_bytes", (json_int_t)report->vector_bytes));
}

static void release(void *state)
{
    solver_state *self = state;
    for (int i = 0; i < FILES; i++) free(self->arrays[i].data);
    free(self->residuals);
}

const reconstruct_part SOLVER_PART = {sizeof(solver_state), declare, settle, plan, print, describe, release};
