#include "backend/backend.h"

#include <stdarg.h>
#include <stdio.h>

static tl_error *sentence_at(tl_warnings *warnings, int place)
{
    return &warnings->sentences[(size_t)(warnings->first + place) % TL_COUNT_OF(warnings->sentences)];
}

void tl_context_warn(tl_context *context, const char *format, ...)
{
    tl_warnings *warnings = &context->warnings;
    tl_error made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    for (int place = 0; place < warnings->count; place++)
        if (strcmp(sentence_at(warnings, place)->message, made.message) == 0) return;
    if (warnings->count == (int)TL_COUNT_OF(warnings->sentences)) tl_context_take_warning(context);
    *sentence_at(warnings, warnings->count++) = made;
}

const char *tl_context_take_warning(tl_context *context)
{
    if (!context || context->warnings.count == 0) return NULL;
    tl_warnings *warnings = &context->warnings;
    const char *oldest = sentence_at(warnings, 0)->message;
    warnings->first = (warnings->first + 1) % (int)TL_COUNT_OF(warnings->sentences);
    warnings->count--;
    return oldest;
}
