#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>

const char *tl_version(void) { return TL_VERSION; }

void tl_set_message(tl_error *error, const char *format, ...)
{
    if (!error) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

tl_status tl_blame(tl_error *error, tl_status status, const char *subject)
{
    if (status != TL_OK && error) {
        tl_error cause = *error;
        tl_set_message(error, "%s: %s", subject, cause.message);
    }
    return status;
}

static size_t size_of(const void *sized) { return *(const size_t *)sized; }

tl_status tl_import_sized(void *ours, const void *theirs, tl_error *error)
{
    if (!theirs) return TL_OK;
    if (size_of(theirs) != size_of(ours))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the options give their size as %zu bytes, where this library knows %zu: start from "
                       "their defaults function, and compile with this library's own headers",
                       size_of(theirs), size_of(ours));
    memmove(ours, theirs, size_of(ours));
    return TL_OK;
}

void tl_export_sized(void *theirs, const void *ours)
{
    if (theirs && size_of(theirs) == size_of(ours)) memmove(theirs, ours, size_of(ours));
}
