/* The reconstruct command's flags for filtered back projection. */
#include "reconstruct_job.h"

static const char *const FILTER_NAMES[] = {"ramp", "shepp-logan", "cosine", "hamming",
                                           "hann", "parzen",      NULL};
static const char *const PADDING_NAMES[] = {"edge", "zero", "fade", NULL};

typedef struct choices {
    int filter, padding;
} choices;

static void declare(reconstruct_job *job, void *state)
{
    choices *chosen = state;
    *chosen = (choices){(int)job->options.filter, (int)job->options.padding};
    const cli_flag flags[] = {
        {"filter", "NAME", "ramp (default), shepp-logan, cosine, hamming, hann or parzen",
         .choice = &chosen->filter, .choices = FILTER_NAMES},
        {"cutoff", "SHARE", "Where the filter ends, as a share of the Nyquist frequency (default 1)",
         .reals = &job->options.cutoff, .positive = true},
        {"padding", "NAME", "edge (default) continues each row from its value and slope; fade or zero",
         .choice = &chosen->padding, .choices = PADDING_NAMES},
        {"mask", NULL, "Make zero the voxels that lack rays", .set = &job->options.mask},
    };
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static tl_status settle(cli_run *run, reconstruct_job *job, void *state)
{
    const choices *chosen = state;
    if (job->options.cutoff > 1) return cli_refuse(run, "--cutoff is at most 1, not %g", job->options.cutoff);
    job->options.filter = (tl_filter)chosen->filter;
    job->options.padding = (tl_padding)chosen->padding;
    return TL_OK;
}

static void print(const reconstruct_job *job, const void *state)
{
    const choices *chosen = state;
    if (job->method) return;
    cli_row(stderr, "Filter", "%s up to %g of the Nyquist frequency, with %s padding",
            FILTER_NAMES[chosen->filter], job->options.cutoff, PADDING_NAMES[chosen->padding]);
}

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    const choices *chosen = state;
    if (job->method) return;
    json_object_set_new(summary, "filter", json_string(FILTER_NAMES[chosen->filter]));
    json_object_set_new(summary, "cutoff", json_real(job->options.cutoff));
    json_object_set_new(summary, "padding", json_string(PADDING_NAMES[chosen->padding]));
    json_object_set_new(summary, "mask", json_boolean(job->options.mask));
}

const reconstruct_part FILTER_PART = {.state_size = sizeof(choices),
                                      .declare = declare,
                                      .settle = settle,
                                      .print = print,
                                      .describe = describe};
