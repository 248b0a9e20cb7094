/* The reconstruct command's axis column and roll, stated or found. */
#include "reconstruct_job.h"
#include "support/axis.h"
#include "support/inputs.h"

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

/* Where the search is only a format's default, a picture and a warning help more than a refusal. */
static tl_status plan(cli_run *run, reconstruct_job *job, void *state)
{
    bool asked = job->input.auto_axis_column || job->input.auto_roll || job->input.scan_file ||
                 cli_ends_with(run->operand, ".toml");
    tl_status status = cli_find_axis(run, job->dataset, &job->data, state);
    if (status == TL_ERROR_INPUT && !asked && job->data.auto_roll) {
        cli_warn("%s; the roll stays 0, unless --roll states it", run->error.message);
        job->input.roll_degrees = 0;
        tl_dataset_free(job->dataset);
        TRY(cli_open_dataset(run, run->operand, &job->input, &job->dataset));
        tl_dataset_describe(job->dataset, &job->data);
        status = cli_find_axis(run, job->dataset, &job->data, state);
    }
    if (status != TL_ERROR_INPUT || asked) return status;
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
