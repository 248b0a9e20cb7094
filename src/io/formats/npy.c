/* NumPy's format: a magic string, a version, a length, a Python dictionary, and the samples. */
#include "io/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define SPACES " \t\r\n"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 10000, ALIGNMENT = 64 };

typedef struct header {
    tl_type type;
    bool swapped, fortran_order;
    int axes;
    int64_t shape[4]; /* with ones before the file's own axes */
} header;

static tl_status refuse_header(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the NumPy header is damaged");
}

static const char *skip_spaces(const char *text) { return text + strspn(text, SPACES); }
static bool is_quote(char c) { return c == '\'' || c == '"'; }

/* Where the key's value starts; or an empty string. */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    if (!found || !is_quote(found[strlen(key)])) return "";
    found = skip_spaces(found + strlen(key) + 1);
    return *found == ':' ? skip_spaces(found + 1) : "";
}

static tl_status parse_type(const char *text, header *parsed, tl_error *error)
{
    if (*text == '[')
        return TL_FAIL(error, TL_ERROR_INPUT, "the array is structured, and only real numbers can be read");
    if (!is_quote(*text++)) return refuse_header(error);
    int length = (int)strcspn(text, "'\"");
    const char *kind = text + strspn(text, "<>|=");
    if (*kind == 'O' || *kind == 'c')
        return TL_FAIL(error, TL_ERROR_INPUT, "the array holds %s, and only real numbers can be read",
                       *kind == 'O' ? "Python objects" : "complex numbers");
    parsed->swapped = *text == (TL_LITTLE_ENDIAN ? '>' : '<');
    /* Booleans are bytes of 0 and 1. */
    if (*kind && tl_find_type((char)(*kind == 'b' ? 'u' : *kind), strtoul(kind + 1, NULL, 10), &parsed->type))
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the array's type is '%.*s', and only integers and floats of up to 64 bits can be read",
                   (int)tl_min(length, 20), text);
}

static tl_status parse_shape(const char *text, header *parsed, tl_error *error)
{
    if (*text != '(') return refuse_header(error);
    for (text = skip_spaces(text + 1); *text != ')'; parsed->axes++) {
        if (!tl_is_digit(*text)) return refuse_header(error);
        char *end = NULL;
        memmove(parsed->shape, parsed->shape + 1, 3 * sizeof *parsed->shape);
        parsed->shape[3] = strtoll(text, &end, 10);
        text = end + strspn(end, "L," SPACES); /* Python 2 wrote long integers with an L */
    }
    bool is_vectors = parsed->axes == 4 && parsed->shape[3] <= TL_MAX_CHANNELS && !parsed->fortran_order;
    if (is_vectors || (parsed->axes >= 1 && parsed->axes <= 3)) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "the array has %d axes, and only 1 to 3 can be read, or a fourth of up to %d channels in C order",
        parsed->axes, TL_MAX_CHANNELS);
}

static tl_status read_header(const tl_input *input, header *parsed, int64_t *data_offset, tl_error *error)
{
    unsigned char start[MAGIC_BYTES + 6] = {0};
    TL_TRY(tl_input_read(input, 0, start, tl_min(sizeof start, input->bytes), error));
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "this is not a NumPy .npy file");
    TL_TRY(tl_input_expect(input, sizeof start, error));
    int version = start[MAGIC_BYTES], length_bytes = version == 1 ? 2 : 4;
    if (version < 1 || version > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "version %d of the NumPy format is unknown", version);
    int64_t length = 0, offset = MAGIC_BYTES + 2 + length_bytes;
    for (int i = 1; i <= length_bytes; i++) length = length << 8 | start[offset - i];
    if (length > MAX_HEADER_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the NumPy header is past the limit of %d bytes",
                       MAX_HEADER_BYTES);
    char dictionary[MAX_HEADER_BYTES + 1] = "";
    TL_TRY(tl_input_read(input, offset, dictionary, length, error));
    *data_offset = offset + length;

    TL_TRY(parse_type(value_of(dictionary, "descr"), parsed, error));
    const char *order = value_of(dictionary, "fortran_order");
    parsed->fortran_order = tl_starts_with(order, "True");
    if (!parsed->fortran_order && !tl_starts_with(order, "False")) return refuse_header(error);
    return parse_shape(value_of(dictionary, "shape"), parsed, error);
}

tl_status tl_npy_open(const char *path, const tl_reader_options *options, tl_reader **reader, tl_error *error)
{
    (void)options;
    TL_TRY(tl_block_reader_open(path, reader, error));
    tl_block_reader *block = (tl_block_reader *)*reader;
    header parsed = {.shape = {1, 1, 1, 1}};
    int64_t offset = 0;
    TL_TRY(read_header(&block->input, &parsed, &offset, error));
    const int64_t *shape = parsed.shape + (parsed.axes < 4);
    tl_channel_layout channels = {.count = parsed.axes < 4 ? 1 : (int32_t)shape[3]};
    TL_TRY(tl_check_shape(shape, "the array", error));
    TL_TRY(
        tl_input_expect(&block->input, offset + tl_byte_count(shape, parsed.type) * channels.count, error));

    /* Fortran order is C order with the axes reversed, which for up to three is one swap. */
    int slowest = parsed.fortran_order ? 3 - parsed.axes : 2;
    int64_t stored[3] = {shape[0], shape[1], shape[slowest]};
    stored[slowest] = shape[2];
    block->samples = (tl_samples){offset, stored[1], stored[2] * channels.count, parsed.swapped};
    TL_TRY(tl_reader_set_vectors(*reader, "NumPy", parsed.type, stored, channels, error));
    if (slowest != 2) TL_TRY(tl_reader_swap_axes(reader, slowest, 2, error));
    (*reader)->info.axes = (int32_t)tl_min(parsed.axes, 3);
    return TL_OK;
}

tl_status tl_npy_start(tl_writer *writer, tl_error *error)
{
    enum { BYTES = 2 * ALIGNMENT, PREAMBLE = MAGIC_BYTES + 4 };
    char text[BYTES] = MAGIC "\x01";
    text[PREAMBLE - 2] = BYTES - PREAMBLE;
    const int64_t lengths[4] = {writer->shape[0], writer->shape[1], writer->shape[2], writer->channels};
    char shape[48] = "";
    for (int axis = 3 - writer->axes, used = 0; axis < 3 + (writer->channels > 1); axis++)
        used += snprintf(shape + used, sizeof shape - (size_t)used, "%s%" PRId64, used ? ", " : "",
                         lengths[axis]);
    int length = snprintf(text + PREAMBLE, BYTES - PREAMBLE,
                          "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s%s), }",
                          TL_LITTLE_ENDIAN ? '<' : '>', tl_type_kind(writer->type),
                          tl_type_size(writer->type), shape, strchr(shape, ',') ? "" : ",");
    memset(text + PREAMBLE + length, ' ', (size_t)(BYTES - PREAMBLE - length));
    text[BYTES - 1] = '\n';
    TL_TRY(tl_output_write(&writer->output, text, BYTES, error));
    return tl_start_block(writer, BYTES, error);
}
