/* A job's report, and its recipe: what is known before the work, so that equal jobs give equal files. */
#include "core/clock.h"
#include "job/job.h"
#include "job/json/json.h"

#include <stdlib.h>

static json_t *with(json_t *object, const char *key, json_t *value)
{
    return tl_json_merged(object, json_pack("{s:o}", key, value));
}

static json_t *option_json(const tl_option *row, const void *options)
{
    if (row->kind == TL_OPTION_SWITCH) return json_boolean(tl_option_number(row, options, 0) != 0);
    if (row->kind == TL_OPTION_CHOICE)
        return json_string(row->choices[(int)tl_option_number(row, options, 0)]);
    if (row->kind == TL_OPTION_PATH)
        return tl_json_string(*(const char *const *)tl_member(options, row->offset));
    const int64_t length = tl_option_length(row, options);
    json_t *list = length > 1 || row->length_offset ? json_array() : json_null();
    for (int64_t i = 0; i < length; i++) {
        const double number = tl_option_number(row, options, i);
        json_t *item = row->kind == TL_OPTION_REALS ? tl_json_real(number) : json_integer((json_int_t)number);
        list = json_is_null(list) ? item : tl_json_appended(list, item);
    }
    return list;
}

/* All of a group's options, or only the steps that are on. */
static json_t *group_json(const tl_job *job, const char *group, bool only_steps)
{
    json_t *object = json_object();
    TL_EACH_SLOT(slot, job)
    {
        if (strcmp(slot->group, group) == 0 && (!only_steps || (tl_job_uses(job, slot) && !slot->row->needs)))
            object =
                with(object, slot->row->name, option_json(slot->row, tl_member(&job->settings, slot->base)));
    }
    return object;
}

/* As tl_job_set takes them, which keeps every digit. */
static json_t *used_options_json(const tl_job *job)
{
    json_t *object = json_object();
    TL_EACH_SLOT(slot, job)
    {
        const tl_option *row = slot->row;
        const bool does_nothing = row->needs && !tl_job_uses(job, tl_job_find(job, row->needs));
        if (!tl_job_uses(job, slot) || (row->traits & TL_NOT_REPEATED) || does_nothing) continue;
        char *text = tl_format_option(row, tl_member(&job->settings, slot->base));
        object = with(object, row->name, text ? tl_json_string(text) : NULL);
        free(text);
    }
    return object;
}

static json_t *corrections_json(const tl_job *job)
{
    const tl_corrections *given = &job->settings.corrections;
    json_t *used = group_json(job, "corrections", true);
    if (job->corrected) used = with(used, "scan", tl_json_of_scan(job->corrected));
    if (given->rings)
        used = with(used, "rings",
                    json_pack("{s:[I, I], s:o}", "widths", (json_int_t)given->ring_width,
                              (json_int_t)given->large_ring_width, "snr", tl_json_real(given->ring_snr)));
    if (given->delta_over_beta == 0) return used;
    return with(used, "paganin",
                json_pack("{s:f, s:f, s:o}", "delta_over_beta", given->delta_over_beta, "energy_kev",
                          given->energy_kev, "propagation",
                          tl_json_real(given->propagation > 0 ? given->propagation : TL_UNSET)));
}

static json_t *fbp_json(const tl_job *job)
{
    static const char *const WEIGHTINGS[] = {"full_turn",       "half_turn",     "short_scan",
                                             "offset_detector", "limited_angle", "helical"};
    const char *taken = tl_job_find(job, "backprojection")->row->choices[job->report.backprojection];
    return with(tl_json_merged(json_pack("{s:s, s:f}", "weighting", WEIGHTINGS[job->report.weighting],
                                         "covered_degrees", job->report.covered_degrees),
                               group_json(job, "fbp", false)),
                "backprojection", json_string(taken));
}

static json_t *solver_json(const tl_job *job)
{
    const tl_solve_report *report = &job->solver_report;
    const tl_solve_options *given = &job->settings.solver;
    const char *model = tl_job_find(job, "model")->row->choices[report->model];
    return json_pack(
        "{s:{s:I, s:I, s:f, s:b, s:I, s:s, s:f, s:f, s:f, s:f, s:o, s:o, s:o, s:b, s:I, s:I, s:b}, s:s}",
        "solver", "iterations", (json_int_t)report->iterations, "resumed_iterations",
        (json_int_t)report->resumed_iterations, "residual", report->residual, "converged", report->converged,
        "subsets", (json_int_t)report->subsets, "model", model, "strength", report->strength, "noise",
        report->noise, "huber", given->huber, "threshold", report->threshold, "lower",
        tl_json_real(given->lower), "upper", tl_json_real(given->upper), "solved_grid",
        tl_json_of_grid(&report->solved_grid), "object_sticks_out", report->object_sticks_out, "slabs",
        (json_int_t)report->slabs, "vector_bytes", (json_int_t)report->vector_bytes, "vectors_in_files",
        report->vectors_in_files, "precision", tl_job_word(job, "precision"));
}

static json_t *output_json(const tl_job *job)
{
    const tl_volume_file_options *file = &job->settings.file;
    const bool has_window = file->type == TL_UINT8 || file->type == TL_UINT16,
               is_hounsfield = file->water > 0;
    const double *window = job->report.window;
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}", "type", tl_type_name(file->type), "unit",
                     is_hounsfield ? TL_UNIT_HOUNSFIELD : "1/mm", "water",
                     tl_json_real(is_hounsfield ? file->water : TL_UNSET), "window",
                     has_window ? json_pack("[ff]", window[0], window[1]) : json_null(), "output",
                     tl_json_string(job->given.output), "preview", tl_json_string(file->preview));
}

static json_t *settled_json(const tl_job *job, bool with_time)
{
    const tl_job_settings *settings = &job->settings;
    tl_device_info device = tl_device_info_defaults();
    tl_context_describe(job->context, &device);
    tl_dataset_info data = job->data;
    data.grid = job->grid;
    data.values = job->report.values;
    data.air = job->report.air;
    json_t *report = tl_json_merged(
        tl_json_of_dataset(&data),
        json_pack("{s:s, s:o, s:o, s:[fff], s:o, s:o}", "method", tl_job_word(job, "method"), "found",
                  tl_json_of_centre(&job->centre, with_time), "corrections", corrections_json(job), "rotate",
                  settings->rotate[0], settings->rotate[1], settings->rotate[2], "like",
                  tl_json_string(settings->like), "device", tl_json_of_device(&device)));
    if (settings->calibrates)
        report = with(report, "calibration", tl_json_of_calibration(&job->calibration, with_time));
    report = tl_json_merged(report, settings->method ? solver_json(job) : fbp_json(job));
    if (job->connected.stitch) report = with(report, "parts", tl_json_of_parts(job->connected.stitch));
    /* tl_file_water takes the first "water", so the options come last. */
    return with(tl_json_merged(report, output_json(job)), "options", used_options_json(job));
}

static json_t *fitted_json(const tl_job *job)
{
    const tl_hardening_fit *fit = &job->hardening;
    json_t *fitted = json_object();
    if (job->fitted_hardening)
        fitted = with(fitted, "hardening",
                      fit->count ? json_pack("{s:[ff]}", "unevenness", fit->unevenness[0], fit->unevenness[1])
                                 : json_null());
    if (!job->sought_metal) return fitted;
    return with(fitted, "metal",
                job->metal.is_found ? json_pack("{s:f}", "volume", job->metal.volume) : json_null());
}

char *tl_job_json(const tl_job *job)
{
    const tl_report *report = &job->report;
    json_t *seconds = json_pack(
        "{s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f}", "total", tl_now() - job->created, "start",
        job->start_seconds, "read", report->read_seconds, "reconstruct", job->reconstruct_seconds, "correct",
        report->correct_seconds, "filter", report->filter_seconds, "backproject", report->backproject_seconds,
        "transfer", report->transfer_seconds, "write", report->write_seconds);
    json_t *outcomes = json_pack(
        "{s:I, s:I, s:s?, s:I, s:I, s:o}", "repaired_pixels", (json_int_t)report->repaired_pixels, "outliers",
        (json_int_t)report->outliers, "kernel", report->kernel, "slabs", (json_int_t)report->slabs,
        "resumed_slices", (json_int_t)report->resumed_slices, "seconds", seconds);
    return tl_json_dump(tl_json_merged(with(settled_json(job, true), "fitted", fitted_json(job)), outcomes));
}

char *tl_job_recipe(const tl_job *job)
{
    const tl_job_data *given = &job->given;
    json_t *command = given->command ? json_array() : json_null();
    for (const char *const *word = given->command; word && *word; word++)
        if (strcmp(*word, "--resume") != 0) command = tl_json_appended(command, tl_json_string(*word));
    const char *input = job->repeated_input ? job->repeated_input : given->input;
    const bool has_arrays =
        given->projections || given->support || given->weights || given->start || given->denoiser;
    json_t *recipe = json_pack("{s:s, s:o, s:o}", "version", tl_version(), "command", command, "input",
                               tl_json_string(has_arrays ? NULL : input));
    recipe = tl_json_merged(recipe, settled_json(job, false));
    return tl_json_dump(with(recipe, "scan", tl_json_of_views(job->data.scan)));
}
