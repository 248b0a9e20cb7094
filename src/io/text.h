/* Words and numbers as text, the same under every locale. */
#pragma once

#include "core/status.h"

#include <stdio.h>

static inline bool tl_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline int tl_lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c; }

/* These two ignore the case of ASCII letters. */
bool tl_same_word(const char *a, const char *b);
bool tl_starts_with(const char *text, const char *prefix);

/* `stated` may be NULL. */
static inline bool tl_is_unit(const char *stated, const char *unit)
{
    return stated && tl_same_word(stated, unit);
}

/* Whether `word` is one of `words`, which spaces separate, in any case. */
bool tl_word_is_among(const char *word, const char *words);

/* As asprintf. On failure it leaves a sentence and returns NULL. */
__attribute__((format(printf, 2, 3))) char *tl_new_text(tl_error *error, const char *format, ...);

/* The same for what `print` writes. Free `*text` even if this fails. */
typedef void tl_printer(FILE *stream, const void *subject);
tl_status tl_print_text(tl_printer *print, const void *subject, char **text, tl_error *error);

/* As strtod in the C locale. */
double tl_parse_number(const char *text, char **end);

typedef struct tl_number_text {
    char text[32];
} tl_number_text;

tl_number_text tl_rounded_number(double value, int digits);

/* As few digits as read back to the same value. */
tl_number_text tl_exact_number(double value);

/* The length of a unit such as "um", or 0 if it is not one. */
double tl_unit_in_millimetres(const char *unit);

enum { TL_MAX_TEXT_BYTES = 64 << 20 };

/* A whole text file without its byte order mark, for free(). */
tl_status tl_load_text(const char *path, char **text, tl_error *error);

/* What a scan's files left unsaid, a line each. There are only a few kinds, so the room is fixed. */
typedef struct tl_notes {
    char text[4096];
} tl_notes;

__attribute__((format(printf, 2, 3))) void tl_note(tl_notes *notes, const char *format, ...);
void tl_add_notes(tl_notes *notes, const tl_notes *more);
