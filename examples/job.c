/* job INPUT OUTPUT [OPTION=VALUE...]: what "tomolith reconstruct" does, through the same calls. */
#include <stdio.h>
#include <tomolith/tomolith.h>

static tl_status run(tl_job *job, tl_context *context, char **arguments, tl_error *error)
{
    for (char **option = arguments + 2; *option; option++) {
        char *value = strchr(*option, '=');
        if (value) *value++ = '\0';
        const tl_status status = tl_job_set(job, *option, value, error);
        if (status != TL_OK) return status;
    }
    tl_job_data data = tl_job_data_defaults();
    data.input = arguments[0];
    data.output = arguments[1];
    const tl_status status = tl_job_plan(job, context, &data, error);
    return status == TL_OK ? tl_job_run(job, NULL, error) : status;
}

int main(int argc, char **argv)
{
    tl_error error = {"usage: job INPUT OUTPUT [OPTION=VALUE...]"};
    tl_context *context = NULL;
    tl_job *job = NULL;
    tl_status status = argc < 3 ? TL_ERROR_INPUT : tl_context_create(NULL, &context, &error);
    if (status == TL_OK) status = tl_job_create(&job, &error);
    if (status == TL_OK) status = run(job, context, argv + 1, &error);
    for (const char *warning; (warning = tl_context_take_warning(context));)
        fprintf(stderr, "warning: %s\n", warning);
    if (status != TL_OK) fprintf(stderr, "%s\n", error.message);
    tl_job_free(job);
    tl_context_free(context);
    return status == TL_ERROR_INPUT ? 2 : status != TL_OK;
}
