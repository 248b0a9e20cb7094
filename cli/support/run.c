#include "support/run.h"

#include "support/text.h"

#include <stdarg.h>
#include <time.h>

void cli_set_message(cli_run *run, const char *format, ...)
{
    tl_error made; /* apart from the old sentence, which may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    run->error = made;
}

tl_status cli_blame(cli_run *run, tl_status status, const char *subject)
{
    return status == TL_OK ? TL_OK : cli_fail(run, status, "%s: %s", subject, run->error.message);
}

tl_status cli_open_context(cli_run *run)
{
    if (run->context) return TL_OK;
    tl_context_options options = tl_context_defaults();
    options.device = run->device;
    options.threads = run->threads;
    options.memory = run->memory;
    TRY(tl_context_create(&options, &run->context, &run->error));
    run->opened = tl_device_info_defaults();
    tl_context_describe(run->context, &run->opened);
    cli_print_warnings(run); /* that the GPU is not used should be known before the wait */
    return TL_OK;
}

void cli_print_warnings(cli_run *run)
{
    for (const char *warning; (warning = tl_context_take_warning(run->context));)
        cli_warn("%s%s%s", run->subject ? run->subject : "", run->subject ? ": " : "", warning);
}

double cli_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
