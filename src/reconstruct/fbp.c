#include "reconstruct/fbp.h"

#include "core/clock.h"
#include "reconstruct/circular.h"
#include "reconstruct/helical.h"

tl_status tl_fbp(tl_context *context, const tl_fbp_input *input, tl_report *report, tl_error *error)
{
    tl_fbp_job job = {.context = context,
                      .input = input,
                      .report = report,
                      .lap_start = tl_now(),
                      .stage = {.context = context}};
    tl_context_enter(context);
    tl_helix helix;
    tl_status status = tl_helix_init(&helix, input->scan, error);
    if (status == TL_OK)
        status = helix.scan ? tl_helical_fbp(&job, &helix, error) : tl_circular_fbp(&job, error);
    if (status == TL_OK) status = tl_job_finish(&job, error);
    context->backend->memory->wait(context, NULL);
    tl_helix_free(&helix);
    tl_job_free(&job);
    tl_context_leave(context);
    return status;
}
