#include "io/formats/annotations.h"

#include "core/memory.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define RECIPE "tomolith_recipe"
#define UNIT "tomolith_value_unit"
#define SLOPE "tomolith_value_slope"
#define OFFSET "tomolith_value_offset"

static void print_encoded(FILE *header, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        bool would_be_trimmed = c == ' ' && (i == 0 || i == length - 1);
        if (c < ' ' || c > '~' || strchr("%=\\", c) || would_be_trimmed)
            fprintf(header, "%%%02X", c);
        else
            fputc(c, header);
    }
    fputc('\n', header);
}

void tl_print_annotations(FILE *header, const tl_writer *writer, const tl_annotation_style *style)
{
    const char *separator = style->separator;
    if (tl_writer_is_scaled(writer) && !style->without_scale)
        fprintf(header, SLOPE "%s%s\n" OFFSET "%s%s\n", separator, tl_exact_number(writer->slope).text,
                separator, tl_exact_number(writer->offset).text);
    if (writer->unit) {
        fprintf(header, UNIT "%s", separator);
        print_encoded(header, writer->unit, strlen(writer->unit));
    }
    const size_t length = writer->recipe ? strlen(writer->recipe) : 0;
    const size_t piece = style->longest ? style->longest : length;
    for (size_t done = 0; done < length; done += piece) {
        fputs(RECIPE, header);
        if (done > 0) fprintf(header, "_%05zu", done / piece);
        fputs(separator, header);
        print_encoded(header, writer->recipe + done, length - done < piece ? length - done : piece);
    }
}

/* Returns the new end of `into`. */
static char *decode(const char *value, char *into)
{
    while (!strchr("\r\n", *value)) {
        bool is_escape =
            *value == '%' && isxdigit((unsigned char)value[1]) && isxdigit((unsigned char)value[2]);
        *into++ = (char)(is_escape ? strtol((char[]){value[1], value[2], 0}, NULL, 16) : *value);
        value += is_escape ? 3 : 1;
    }
    *into = 0;
    return into;
}

static tl_status make_room(char **text, const char *header, tl_error *error)
{
    if (!*text) *text = tl_allocate((int64_t)strlen(header) + 1, 1, error);
    return *text ? TL_OK : TL_ERROR_MEMORY;
}

tl_status tl_read_annotations(tl_reader *reader, const char *header, tl_error *error)
{
    double slope = NAN, offset = 0;
    char *recipe_end = NULL;
    for (const char *line = header; *line; line = tl_next_line(line)) {
        const char *value = line + strcspn(line, "=\n");
        if (*value != '=') continue;
        value += 1 + strspn(value + 1, " ");
        if (tl_starts_with(line, SLOPE)) slope = tl_parse_number(value, NULL);
        if (tl_starts_with(line, OFFSET)) offset = tl_parse_number(value, NULL);
        if (tl_starts_with(line, UNIT)) {
            TL_TRY(make_room(&reader->unit, header, error));
            decode(value, reader->unit);
        }
        if (tl_starts_with(line, RECIPE)) {
            TL_TRY(make_room(&reader->recipe, header, error));
            recipe_end = decode(value, recipe_end ? recipe_end : reader->recipe);
        }
    }
    reader->info.recipe = reader->recipe;
    reader->info.values.unit = reader->unit;
    tl_reader_set_scale(reader, slope, offset);
    return TL_OK;
}

void tl_reader_set_scale(tl_reader *reader, double slope, double offset)
{
    if (slope == 0 || !isfinite(slope)) return;
    reader->info.values.slope = slope;
    reader->info.values.offset = isfinite(offset) ? offset : 0;
}
