#include "commands.h"
#include "support/files.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/report.h"

#include <math.h>

enum { MOST_TRIALS = 100 };

typedef struct centre_job {
    tl_centre_report axis;
    const char *sweep; /* or NULL */
    tl_sweep_options options;
    double step, trials[MOST_TRIALS];
    int64_t trial_count;
} centre_job;

static tl_status parse(cli_run *run, centre_job *job)
{
    TRY(tl_job_create(&run->job, &run->error));
    TRY(tl_job_set(run->job, "axis_column", "auto", &run->error));
    const cli_flag flags[] = {
        {"sweep", "PNG", "Also draw one slice at trial columns around the axis", .text = &job->sweep},
        {"trials", "N", "Pictures in the sweep (default 9)", .integers = &job->trial_count, .least = 1},
        {"step", "COLUMNS", "From one trial to the next (default 1)", .reals = &job->step, .positive = true},
        {"slice", "Z", "The slice that the sweep shows (default: the middle one)",
         .integers = &job->options.slice},
        {"force", NULL, "Replace the sweep if it exists", .set = &run->force},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is anything that reconstruct takes. The column that its files state is ignored.\n"
                   "--axis-column C sweeps around C without a search.\n"
                   "What is printed can go under [detector] in a scan file.",
        .example = "tomolith centre scan.toml --roll auto --sweep sweep.png",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET,
        .job = run->job,
        .group = "scan",
    };
    TRY(cli_parse(run, &usage));
    if (job->trial_count > MOST_TRIALS) return cli_refuse(run, "--trials is at most %d", MOST_TRIALS);
    const tl_dataset_options *input = tl_job_dataset_options(run->job);
    if (input->auto_axis_column || input->auto_roll || job->sweep) return TL_OK;
    return cli_refuse(run, "a stated --axis-column leaves nothing to do without --sweep or --roll auto");
}

static tl_status write_sweep(cli_run *run, centre_job *job)
{
    const int64_t middle = job->trial_count / 2;
    for (int64_t i = 0; i < job->trial_count; i++) {
        double column = job->axis.axis_column + (double)(i - middle) * job->step;
        job->trials[i] = round(column * 1e6) / 1e6; /* for a short label */
    }
    job->options.overwrite = run->force;
    job->options.progress = cli_progress;
    job->options.progress_user = run;
    cli_begin_stage(run, "Sweeping");
    TRY(tl_write_centre_sweep(run->context, job->sweep, run->dataset, job->trials, job->trial_count,
                              &job->options, &run->error));
    cli_end_stage(run);
    if (cli_wants_summary(run)) cli_row(stderr, "Wrote", "%s", job->sweep);
    return TL_OK;
}

static json_t *report_json(const centre_job *job, const tl_dataset_info *data)
{
    json_t *trials = json_array();
    for (int64_t i = 0; job->sweep && i < job->trial_count; i++)
        json_array_append_new(trials, json_real(job->trials[i]));
    return json_pack("{s:o, s:o, s:o, s:o}", "found", cli_parsed(tl_centre_json(&job->axis)), "scan",
                     cli_scan_json(data->scan), "sweep", cli_string(job->sweep), "trials", trials);
}

tl_status run_centre(cli_run *run)
{
    centre_job *job = &(centre_job){
        .axis = tl_centre_report_defaults(), .options = tl_sweep_defaults(), .step = 1, .trial_count = 9};
    TRY(parse(run, job));
    TRY(cli_open_dataset(run, tl_job_dataset_options(run->job)));
    if (job->sweep) TRY(cli_check_output(run, job->sweep, ".png"));
    TRY(cli_open_context(run));
    tl_dataset_info data = tl_dataset_info_defaults();
    const tl_status status = cli_blame(
        run, tl_dataset_find_centre(run->context, run->dataset, &job->axis, &run->error), run->operand);
    tl_dataset_describe(run->dataset, &data);
    if (status == TL_ERROR_INPUT && job->sweep && data.auto_axis_column)
        return cli_refuse(run, "%s; --axis-column C sweeps around C without a search", run->error.message);
    TRY(status);
    if (!run->json && job->axis.found_column) printf("axis_column = %.2f\n", job->axis.axis_column);
    if (!run->json && job->axis.found_roll) printf("roll = %.3f\n", job->axis.roll_degrees);
    if (!run->json && job->axis.range_degrees != 0)
        printf("# And under [angles]: range = %.12g\n", job->axis.range_degrees);
    if (cli_wants_summary(run)) cli_print_axis(stderr, &job->axis);
    if (job->sweep) TRY(write_sweep(run, job));
    return cli_print_json(run, report_json(job, &data));
}
