/* The list of the reconstruct command's parts. Each has a file of its own. */
#include "reconstruct_job.h"

#include <assert.h>

extern const reconstruct_part AXIS_PART;
extern const reconstruct_part OUTPUT_PART;
extern const reconstruct_part FILTER_PART;
extern const reconstruct_part CORRECTIONS_PART;
extern const reconstruct_part ORIENTATION_PART;
extern const reconstruct_part SOLVER_PART;

const reconstruct_part *const RECONSTRUCT_PARTS[] = {
    &AXIS_PART, &CORRECTIONS_PART, &ORIENTATION_PART, &FILTER_PART, &SOLVER_PART, &OUTPUT_PART, NULL,
};

static_assert(sizeof RECONSTRUCT_PARTS <= (MOST_RECONSTRUCT_PARTS + 1) * sizeof(void *),
              "each part has a state in the job");

void add_reconstruct_flags(reconstruct_job *job, const cli_flag *flags, size_t count)
{
    assert(job->flag_count + count <= MOST_RECONSTRUCT_FLAGS);
    memcpy(job->flags + job->flag_count, flags, count * sizeof *flags);
    job->flag_count += count;
}
