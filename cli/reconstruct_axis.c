/* The reconstruct command's axis column and roll, stated or found. */
#include "reconstruct_job.h"
#include "support/axis.h"

static void declare(reconstruct_job *job, void *state)
{
    cli_flag flags[CLI_AXIS_FLAG_COUNT];
    cli_axis_flags(state, flags);
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static tl_status settle(cli_run *run, reconstruct_job *job, void *state)
{
    return cli_axis_options(run, state, &job->input);
}

static tl_status plan(cli_run *run, reconstruct_job *job, void *state)
{
    tl_status status = cli_find_axis(run, job->dataset, &job->data, state);
    if (status != TL_ERROR_INPUT) return status;
    /* With no flag and no scan file, the search was only a default, and a picture helps more than a refusal. */
    bool asked = job->input.auto_axis_column || job->input.auto_roll || job->input.scan_file ||
                 cli_ends_with(run->operand, ".toml");
    if (asked) return status;
    cli_warn("%s; the axis stays in the middle, unless --axis-column places it", run->error.message);
    return TL_OK;
}

static void print(const reconstruct_job *job, const void *state)
{
    (void)job;
    cli_print_axis(stderr, state);
}

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    (void)job;
    json_object_set_new(summary, "found", cli_axis_json(state));
}

const reconstruct_part AXIS_PART = {.state_size = sizeof(cli_axis),
                                    .declare = declare,
                                    .settle = settle,
                                    .plan = plan,
                                    .print = print,
                                    .describe = describe};
