#include "io/formats/header_text.h"

#include "core/memory.h"
#include "geometry/affine.h"
#include "io/path.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <stdlib.h>

#define SPACES " \t\r"

enum { FIRST_TRY_BYTES = 4 << 10, MAX_HEADER_BYTES = 16 << 20, MOST_INTEGERS = 16 };

/* Or NULL, if `text` does not hold all of the last line. */
static const char *find_end(const char *text, bool (*is_last)(const char *line))
{
    for (const char *line = text, *end = NULL; (end = strchr(line, '\n')); line = end + 1)
        if (is_last(line)) return end + 1;
    return NULL;
}

static tl_status read_header(const tl_input *input, bool (*is_last)(const char *line), tl_header *header,
                             tl_error *error)
{
    for (int64_t tried = FIRST_TRY_BYTES; tried <= MAX_HEADER_BYTES; tried *= 4) {
        const int64_t bytes = tl_min(tried, input->bytes);
        free(header->text);
        header->text = tl_allocate(bytes + 1, 1, error);
        if (!header->text) return TL_ERROR_MEMORY;
        TL_TRY(tl_input_read(input, 0, header->text, bytes, error));
        const char *end = find_end(header->text, is_last);
        if (!end && (int64_t)strlen(header->text) < bytes)
            return TL_FAIL(error, TL_ERROR_INPUT, "the header is damaged, or is not text");
        if (!end && bytes < input->bytes) continue;
        header->bytes = end ? end - header->text : bytes;
        header->text[header->bytes] = 0;
        if (strncmp(header->text, "\xEF\xBB\xBF", 3) == 0)
            memmove(header->text, header->text + 3, (size_t)header->bytes - 2);
        return TL_OK;
    }
    return TL_FAIL(error, TL_ERROR_INPUT, "the header is past the limit of %d MiB", MAX_HEADER_BYTES >> 20);
}

tl_status tl_open_with_header(const char *path, char separator, bool (*is_last)(const char *line),
                              tl_header_interpreter *interpret, tl_reader **reader, tl_error *error)
{
    TL_TRY(tl_block_reader_open(path, reader, error));
    tl_block_reader *block = (tl_block_reader *)*reader;
    tl_header header = {.separator = separator};
    tl_status status = read_header(&block->input, is_last, &header, error);
    if (status == TL_OK) status = interpret(block, &header, error);
    free(header.text);
    return status;
}

/* Where the line's value starts, if it has this key; or NULL. */
static const char *value_under(const char *line, const char *key, char separator)
{
    for (; *key && *key != ' '; key++, line++) {
        line += strspn(line, SPACES);
        if (tl_lower(*line) != tl_lower(*key)) return NULL;
    }
    line += strspn(line, SPACES);
    /* In NRRD, := marks a user's key. */
    return *line == separator && line[1] != '=' ? line + 1 + strspn(line + 1, SPACES) : NULL;
}

tl_field tl_header_field(const tl_header *header, const char *keys)
{
    tl_field field = {""};
    for (; *keys; keys += strcspn(keys, " "), keys += *keys == ' ')
        for (const char *line = header->text; *line; line = tl_next_line(line)) {
            const char *value = value_under(line, keys, header->separator);
            if (!value) continue;
            size_t length = strcspn(value, "\n");
            while (length > 0 && strchr(SPACES, value[length - 1])) length--;
            snprintf(field.text, sizeof field.text, "%.*s", (int)length, value);
            return field;
        }
    return field;
}

const char *tl_take_numbers(const char *text, double *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        char *end = NULL;
        text += strspn(text, SPACES "(,");
        numbers[i] = tl_parse_number(text, &end);
        if (end == text) return NULL;
        text = end + strspn(end, SPACES ")");
    }
    return text;
}

static tl_status refuse_field(const char *keys, const tl_field *field, int count, const char *kind,
                              tl_error *error)
{
    const int length = (int)strcspn(keys, " ");
    if (!*field->text) return TL_FAIL(error, TL_ERROR_INPUT, "the header lacks the field %.*s", length, keys);
    return TL_FAIL(error, TL_ERROR_INPUT, "the header's %.*s is \"%.60s\", but must be %d %s%s", length, keys,
                   field->text, count, kind, count == 1 ? "" : "s");
}

tl_status tl_header_numbers(const tl_header *header, const char *keys, double *numbers, int count,
                            tl_error *error)
{
    const tl_field field = tl_header_field(header, keys);
    if (!*field.text) return TL_OK;
    const char *rest = tl_take_numbers(field.text, numbers, count);
    return rest && !*rest ? TL_OK : refuse_field(keys, &field, count, "number", error);
}

tl_status tl_header_integers(const tl_header *header, const char *keys, int64_t least, int64_t *integers,
                             int count, tl_error *error)
{
    const tl_field field = tl_header_field(header, keys);
    if (!*field.text && integers[0] >= least) return TL_OK;
    double numbers[MOST_INTEGERS];
    const char *rest = tl_take_numbers(field.text, numbers, count);
    bool good = rest && !*rest;
    for (int i = 0; i < count && good; i++) {
        good = numbers[i] >= (double)least && numbers[i] < 0x1p53 && numbers[i] == rint(numbers[i]);
        if (good) integers[i] = (int64_t)numbers[i];
    }
    return good ? TL_OK
                : refuse_field(keys, &field, count, least > 0 ? "positive whole number" : "whole number",
                               error);
}

tl_status tl_turn_to_data_file(tl_block_reader *block, const char *name, tl_error *error)
{
    char *path = tl_path_beside(block->reader.name, name, error);
    if (!path) return TL_ERROR_MEMORY;
    tl_input_close(&block->input);
    tl_status status = !tl_path_exists(path) && (strchr(name, '%') || tl_starts_with(name, "LIST"))
                           ? TL_FAIL(error, TL_ERROR_INPUT,
                                     "the data are spread over several files, and only one can be read")
                           : tl_blame(error, tl_input_open(path, &block->input, error), path);
    if (status == TL_OK) status = tl_list_input(&block->reader.inputs, path, error);
    free(path);
    return status;
}

tl_status tl_locate_samples(tl_block_reader *block, int64_t offset, bool big_endian, tl_error *error)
{
    const tl_file_info *info = &block->reader.info;
    const int64_t bytes = tl_byte_count(info->shape, info->type);
    if (offset < 0 && block->input.decoder)
        return TL_FAIL(error, TL_ERROR_INPUT, "compressed data cannot be found from the end of the file");
    if (offset < 0) offset = tl_max(0, block->input.bytes - bytes);
    if (block->input.decoder)
        memcpy(block->reader.piece, (int64_t[]){1, info->shape[1], info->shape[2]},
               sizeof block->reader.piece);
    block->samples = (tl_samples){offset, info->shape[1], info->shape[2], big_endian == TL_LITTLE_ENDIAN};
    return tl_input_expect(&block->input, offset + bytes, error);
}

void tl_complete_placement(tl_affine *placement)
{
    tl_vector normal = tl_cross(tl_affine_column(placement, 0), tl_affine_column(placement, 1));
    if (tl_length(tl_affine_column(placement, 2)) == 0 && tl_length(normal) > 0)
        tl_affine_set_column(placement, 2, tl_unit(normal));
}

void tl_print_numbers(FILE *stream, const double *numbers, int count, const char *between)
{
    /* Adding zero turns -0 into 0. */
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? between : "", tl_exact_number(numbers[i] + 0.0).text);
}
