#include "commands.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/report.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TRIALS = 100 };

typedef struct sweep_job {
    const char *vary;
    cli_text key;
    double values[MOST_TRIALS];
    int64_t count;
    tl_sweep_options options;
} sweep_job;

/* The values between the ends keep three digits of the step, for short labels. */
static void spread(sweep_job *job, double first, double last)
{
    const double step = job->count > 1 ? (last - first) / (double)(job->count - 1) : 0;
    const int decimals = step == 0 ? 0 : (int)fmin(fmax(2 - floor(log10(fabs(step))), 0), 60);
    for (int64_t i = 0; i < job->count; i++)
        job->values[i] =
            step == 0 ? first
                      : strtod(cli_format("%.*f", decimals, first + (double)i * step).text, NULL) + 0.0;
    job->values[job->count - 1] = last;
    job->values[0] = first;
}

static tl_status parse_trials(cli_run *run, sweep_job *job)
{
    if (!job->vary) return cli_refuse(run, "sweep needs --vary KEY=A:B:N, such as --vary roll=-1:1:9");
    const char *at = job->vary + strcspn(job->vary, "=");
    job->key = cli_format("%.*s", (int)(at - job->vary), job->vary);
    const char separator = strchr(at, ':') ? ':' : ',';
    bool sound = at > job->vary && *at;
    for (; sound && *at; job->count++) {
        if (job->count == MOST_TRIALS) return cli_refuse(run, "--vary takes at most %d values", MOST_TRIALS);
        char *end = NULL;
        job->values[job->count] = strtod(at + 1, &end);
        sound = end > at + 1 && isfinite(job->values[job->count]) && (!*end || *end == separator);
        at = end;
    }
    if (!sound || (separator == ':' && job->count != 3))
        return cli_refuse(run,
                          "--vary takes KEY=A:B:N for N values from A to B, or KEY=A,B,..., not \"%.200s\"",
                          job->vary);
    if (separator == ',') return TL_OK;
    const double count = job->values[2];
    if (count < 1 || count > MOST_TRIALS || count != floor(count))
        return cli_refuse(run, "the N of --vary is a whole number from 1 to %d", MOST_TRIALS);
    job->count = (int64_t)count;
    spread(job, job->values[0], job->values[1]);
    return TL_OK;
}

static tl_status parse(cli_run *run, sweep_job *job)
{
    TRY(tl_job_create(&run->job, &run->error));
    const cli_flag flags[] = {
        {"vary", "KEY=A:B:N", "N values from A to B; or a list, as in KEY=1,2,5", .text = &job->vary},
        {"slice", "Z", "The slice of the region to show (default: its middle one)",
         .integers = &job->options.slice},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details =
            "INPUT and the other flags are those of reconstruct, and OUT is a PNG. KEY is any of those "
            "flags\n"
            "that takes a number, or slant, axis_tilt or feed. hardening[1] is the second of its numbers.",
        .example = "tomolith sweep scan.toml --vary roll=-1:1:9 --rings --slice 40 -o sweep.png",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
        .job = run->job,
        .without_group = "output",
    };
    TRY(cli_parse(run, &usage));
    return parse_trials(run, job);
}

static tl_status summarise(cli_run *run, const sweep_job *job)
{
    tl_job_info info = tl_job_info_defaults();
    tl_job_describe(run->job, &info);
    if (cli_wants_summary(run)) {
        cli_print_lines(stderr, "Assumed", info.data->assumptions);
        cli_print_axis(stderr, info.centre);
        cli_row(stderr, "Wrote", "%s, with %d trials of %s", run->output, (int)job->count, job->key.text);
    }
    json_t *trials = json_array();
    for (int64_t i = 0; i < job->count; i++) json_array_append_new(trials, json_real(job->values[i]));
    return cli_print_json(run, json_pack("{s:o, s:o, s:o, s:o}", "output", cli_string(run->output), "key",
                                         cli_string(job->key.text), "trials", trials, "found",
                                         cli_parsed(tl_centre_json(info.centre))));
}

tl_status run_sweep(cli_run *run)
{
    sweep_job *job = &(sweep_job){.options = tl_sweep_defaults()};
    TRY(parse(run, job));
    TRY(cli_open_context(run));
    tl_job_data data = tl_job_data_defaults();
    data.input = run->operand;
    job->options.overwrite = run->force;
    job->options.progress = cli_progress;
    job->options.progress_user = run;
    cli_begin_stage(run, "Sweeping");
    const tl_status status =
        tl_job_sweep(run->job, run->context, &data, &(tl_trials){job->key.text, job->values, job->count},
                     run->output, &job->options, &run->error);
    cli_end_stage(run);
    TRY(status);
    return summarise(run, job);
}
