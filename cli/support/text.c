#include "support/text.h"

#include "../../src/core/spelling.h"

#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tomolith/json.h>
#include <wchar.h>

cli_text cli_format(const char *format, ...)
{
    cli_text made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

cli_text cli_bytes(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit < 6; unit++) bytes /= 1024;
    return cli_format("%.3g %s", bytes, units[unit]);
}

cli_text cli_seconds(double seconds)
{
    if (seconds < 59.5) return cli_format(seconds < 10 ? "%.2f s" : "%.0f s", seconds);
    long whole = lround(seconds);
    if (whole < 3600) return cli_format("%ld min %ld s", whole / 60, whole % 60);
    return cli_format("%ld h %ld min", whole / 3600, whole / 60 % 60);
}

/* Bytes in the UTF-8 character at `text`, or 0 if there is none. main sets the locale for this. */
static int character_length(const char *text, unsigned *code)
{
    enum { LONGEST = 4, LAST_CODE = 0x10FFFF };
    wchar_t wide = 0;
    size_t length = mbrtowc(&wide, text, strnlen(text, LONGEST), &(mbstate_t){0});
    *code = (unsigned)wide;
    return length <= LONGEST && *code <= LAST_CODE ? (int)length : 0;
}

__attribute__((format(printf, 2, 0))) static void print_line(FILE *stream, const char *format,
                                                             va_list arguments)
{
    char line[8192];
    vsnprintf(line, sizeof line, format, arguments);
    for (const char *at = line; *at;) {
        unsigned code = 0;
        int length = character_length(at, &code);
        if (length == 0 || code < 0x20 || (code >= 0x7F && code < 0xA0)) {
            fprintf(stream, "\\x%02x", (unsigned char)*at++);
        } else {
            fwrite(at, 1, (size_t)length, stream);
            at += length;
        }
    }
    fputc('\n', stream);
}

void cli_print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stream, format, arguments);
    va_end(arguments);
}

void cli_row(FILE *stream, const char *label, const char *format, ...)
{
    fprintf(stream, "%-12s ", label);
    va_list arguments;
    va_start(arguments, format);
    print_line(stream, format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...)
{
    fputs("tomolith: warning: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, format, arguments);
    va_end(arguments);
}

static atomic_bool json_lacked_memory;

static void *allocate_for_json(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory) json_lacked_memory = true;
    return memory;
}

void cli_watch_json(void)
{
    json_lacked_memory = false;
    json_set_alloc_funcs(allocate_for_json, free);
}

char *cli_json_text(json_t *value, size_t layout)
{
    char *text = json_dumps(value, layout | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!json_lacked_memory) return text;
    free(text);
    return NULL;
}

json_t *cli_parsed(char *text)
{
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    if (!value) json_lacked_memory = true;
    free(text);
    return value;
}

json_t *cli_string(const char *text) { return cli_parsed(tl_text_json(text)); }

const char *cli_nearest(const char *word, const char *const *names)
{
    const char *nearest = NULL;
    size_t length = strlen(word), least = 3;
    for (; *names; names++) {
        bool abbreviated = length >= 3 && strncasecmp(word, *names, length) == 0;
        size_t distance = abbreviated ? 1 : (size_t)tl_edit_distance(word, *names);
        if (distance >= least) continue;
        least = distance;
        nearest = *names;
    }
    return nearest;
}

bool cli_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), ending_length = strlen(ending);
    return length >= ending_length && strcasecmp(text + length - ending_length, ending) == 0;
}
