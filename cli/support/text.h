/* Text for people, which is safe to show whatever bytes a file's name holds. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Short text by value. A returned one lasts until the end of the statement. */
typedef struct cli_text {
    char text[256];
} cli_text;

__attribute__((format(printf, 1, 2))) cli_text cli_format(const char *format, ...);
cli_text cli_bytes(double bytes);
cli_text cli_seconds(double seconds);

/* Prints one line, with control characters and bytes that are not UTF-8 as \xNN. */
__attribute__((format(printf, 2, 3))) void cli_print(FILE *stream, const char *format, ...);

/* As cli_print, after a label in a column of its own. */
__attribute__((format(printf, 3, 4))) void cli_row(FILE *stream, const char *label, const char *format, ...);

__attribute__((format(printf, 1, 2))) void cli_warn(const char *format, ...);

/* A JSON string with U+FFFD for bytes that are not UTF-8, or JSON's null for NULL. */
json_t *cli_string(const char *text);

/* Jansson leaves out whatever it has no memory for. After the first call, the second gives compact or
 * indented text, for free(), only if nothing was left out. It takes `value`. */
void cli_watch_json(void);
char *cli_json_text(json_t *value, size_t layout);

/* Takes over one of the library's descriptions, which may be NULL. */
json_t *cli_parsed(char *text);

/* The name that `word` is a likely slip for, or NULL. `names` ends with NULL. */
const char *cli_nearest(const char *word, const char *const *names);

/* Whatever the letter case. */
bool cli_ends_with(const char *text, const char *ending);
