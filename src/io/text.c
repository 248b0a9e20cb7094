#include "io/text.h"

#include "core/memory.h"
#include "io/samples.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool tl_starts_with(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (tl_lower(*text) != tl_lower(*prefix)) return false;
    return true;
}

bool tl_same_word(const char *a, const char *b) { return tl_starts_with(a, b) && !a[strlen(b)]; }

bool tl_word_is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    while (*words) {
        size_t candidate = strcspn(words, " ");
        if (candidate == length && tl_starts_with(words, word)) return true;
        words += candidate + (words[candidate] == ' ');
    }
    return false;
}

char *tl_new_text(tl_error *error, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0) return text;
    tl_set_message(error, "there is not enough memory");
    return NULL;
}

tl_status tl_print_text(tl_printer *print, const void *subject, char **text, tl_error *error)
{
    size_t bytes = 0;
    *text = NULL;
    FILE *stream = open_memstream(text, &bytes);
    if (!stream) return TL_OUT_OF_MEMORY(error);
    print(stream, subject);
    const bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed && *text ? TL_OK : TL_OUT_OF_MEMORY(error);
}

/* Only the calling thread's locale changes. Returns the one to go back to. */
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

static void leave_c_locale(locale_t previous)
{
    locale_t ours = uselocale(previous);
    if (ours != previous) freelocale(ours);
}

double tl_parse_number(const char *text, char **end)
{
    locale_t previous = enter_c_locale();
    double value = strtod(text, end);
    leave_c_locale(previous);
    return value;
}

tl_number_text tl_rounded_number(double value, int digits)
{
    tl_number_text number;
    locale_t previous = enter_c_locale();
    snprintf(number.text, sizeof number.text, "%.*g", digits, value);
    leave_c_locale(previous);
    return number;
}

tl_number_text tl_exact_number(double value)
{
    for (int digits = DBL_DIG;; digits++) {
        tl_number_text number = tl_rounded_number(value, digits);
        if (digits == DBL_DECIMAL_DIG || tl_parse_number(number.text, NULL) == value) return number;
    }
}

double tl_unit_in_millimetres(const char *unit)
{
    static const struct {
        const char *names;
        double millimetres;
    } UNITS[] = {
        {"m metre metres meter meters", 1e3},
        {"inch inches", 25.4},
        {"cm centimetre centimetres centimeter centimeters", 10},
        {"mm millimetre millimetres millimeter millimeters", 1},
        /* The micro sign, the Greek letter, and ImageJ's escape for the first. */
        {"um \u00B5m \u03BCm \\u00B5m micron microns micrometre micrometres micrometer micrometers", 1e-3},
        {"nm nanometre nanometres nanometer nanometers", 1e-6},
        {"angstrom angstroms", 1e-7},
    };
    for (size_t i = 0; i < TL_COUNT_OF(UNITS); i++)
        if (tl_word_is_among(unit, UNITS[i].names)) return UNITS[i].millimetres;
    return 0;
}

static tl_status read_text(const tl_input *input, char **text, tl_error *error)
{
    if (input->bytes > TL_MAX_TEXT_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is past the limit of %d MiB for text",
                       TL_MAX_TEXT_BYTES >> 20);
    *text = tl_allocate(input->bytes + 1, 1, error);
    if (!*text) return TL_ERROR_MEMORY;
    TL_TRY(tl_input_read(input, 0, *text, input->bytes, error));
    size_t length = strlen(*text);
    if (length != (size_t)input->bytes)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is not UTF-8 text; save it as UTF-8");
    if (strncmp(*text, "\xEF\xBB\xBF", 3) == 0) memmove(*text, *text + 3, length - 2);
    return TL_OK;
}

tl_status tl_load_text(const char *path, char **text, tl_error *error)
{
    *text = NULL;
    tl_input input;
    tl_status status = tl_input_open(path, &input, error);
    if (status == TL_OK) status = read_text(&input, text, error);
    tl_input_close(&input);
    if (status != TL_OK) {
        free(*text);
        *text = NULL;
        tl_blame(error, status, path);
    }
    return status;
}

void tl_note(tl_notes *notes, const char *format, ...)
{
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t used = strlen(notes->text);
    snprintf(notes->text + used, sizeof notes->text - used, "%s\n", line);
}

void tl_add_notes(tl_notes *notes, const tl_notes *more)
{
    size_t used = strlen(notes->text), length = strnlen(more->text, sizeof notes->text - used - 1);
    memcpy(notes->text + used, more->text, length);
    notes->text[used + length] = 0;
}
