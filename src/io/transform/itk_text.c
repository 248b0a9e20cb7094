/* ITK's transforms as text. */
#include "core/memory.h"
#include "core/numbers.h"
#include "io/scan/number_text.h"
#include "io/text.h"
#include "io/transform/itk.h"

#include <stdlib.h>

bool tl_is_itk_text(const char *text)
{
    return strcasestr(text, "Parameters:") || strcasestr(text, "#Insight");
}

static tl_status parse_numbers(const char *line, tl_itk_numbers *numbers, tl_error *error)
{
    free(numbers->values);
    *numbers = (tl_itk_numbers){0};
    for (const char *word = strchr(line, ':') + 1; !strchr("\r\n", *(word += strspn(word, " \t")));) {
        char *end = NULL;
        const double number = tl_parse_number(word, &end);
        if (end == word)
            return TL_FAIL(error, TL_ERROR_INPUT, "\"%.*s\" among its parameters is not a number",
                           (int)tl_min((int64_t)strcspn(word, " \t\r\n"), 40), word);
        double *grown = tl_grow(numbers->values, numbers->count, sizeof *grown, error);
        if (!grown) return TL_ERROR_MEMORY;
        grown[numbers->count++] = number;
        numbers->values = grown;
        word = end;
    }
    return TL_OK;
}

tl_status tl_parse_itk_text(const char *text, tl_itk_file *file, tl_error *error)
{
    for (const char *line = text; *line; line = tl_next_line(line)) {
        line += strspn(line, " \t");
        if (tl_starts_with(line, "Parameters:")) TL_TRY(parse_numbers(line, &file->parameters, error));
        if (tl_starts_with(line, "FixedParameters:")) TL_TRY(parse_numbers(line, &file->fixed, error));
        if (!tl_starts_with(line, "Transform:")) continue;
        if (*file->name) TL_TRY(tl_itk_append(file, error));
        tl_itk_clear(file);
        const char *name = line + strlen("Transform:");
        name += strspn(name, " \t");
        snprintf(file->name, sizeof file->name, "%.*s", (int)strcspn(name, " \t\r\n"), name);
    }
    return *file->name ? tl_itk_append(file, error)
                       : TL_FAIL(error, TL_ERROR_INPUT, "it has no line that starts with Transform:");
}
