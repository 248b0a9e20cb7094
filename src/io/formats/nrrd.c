/* NRRD: lines of fields, then an empty line and the samples, or the name of a file of them. */
#include "geometry/affine.h"
#include "io/body.h"
#include "io/format.h"
#include "io/formats/annotations.h"
#include "io/formats/header_text.h"
#include "io/path.h"
#include "io/samples.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_AXES = 4 };

/* The first name is written. Dashes stand for spaces. */
static const char *const TYPE_NAMES[] = {
    [TL_FLOAT32] = "float",
    [TL_FLOAT64] = "double",
    [TL_UINT8] = "uint8 uchar unsigned-char uint8_t",
    [TL_INT8] = "int8 signed-char int8_t",
    [TL_UINT16] = "uint16 ushort unsigned-short unsigned-short-int uint16_t",
    [TL_INT16] = "int16 short short-int signed-short signed-short-int int16_t",
    [TL_UINT32] = "uint32 uint unsigned-int uint32_t",
    [TL_INT32] = "int32 int signed-int int32_t",
    [TL_UINT64] = "uint64 ulonglong unsigned-long-long unsigned-long-long-int uint64_t",
    [TL_INT64] = "int64 longlong long-long long-long-int signed-long-long signed-long-long-int int64_t",
};

typedef struct axes {
    int count, channel_axis; /* which is -1 if there is none */
    int64_t sizes[MOST_AXES];
} axes;

static bool is_empty_line(const char *line) { return line[*line == '\r'] == '\n'; }

static tl_status find_type(const tl_header *header, tl_type *type, tl_error *error)
{
    const tl_field stated = tl_header_field(header, "type");
    tl_field name = stated;
    for (char *space = strchr(name.text, ' '); space; space = strchr(space, ' ')) *space = '-';
    for (*type = TL_FLOAT32; (size_t)*type < TL_COUNT_OF(TYPE_NAMES); ++*type)
        if (tl_word_is_among(name.text, TYPE_NAMES[*type])) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the header's type is \"%.40s\", which is not a type of number",
                   stated.text);
}

/* An axis's entry in a field: a word, a quoted word or a bracketed vector. It is empty if there is none. */
static tl_field entry_of(const tl_header *header, const char *keys, int axis)
{
    const tl_field field = tl_header_field(header, keys);
    const char *entry = field.text;
    size_t length = 0;
    for (int i = 0; i <= axis; i++) {
        entry += length;
        entry += strspn(entry, " \t\")");
        length = strcspn(entry, *entry == '(' ? ")" : " \t\"");
    }
    tl_field found;
    snprintf(found.text, sizeof found.text, "%.*s", (int)length, entry);
    return found;
}

static bool holds_channels(const tl_header *header, int axis)
{
    const tl_field kind = entry_of(header, "kinds", axis);
    return tl_same_word(entry_of(header, "spacedirections", axis).text, "none") ||
           (*kind.text && !tl_word_is_among(kind.text, "domain space time none ???"));
}

static tl_status read_axes(const tl_header *header, axes *found, tl_error *error)
{
    int64_t count = 0;
    TL_TRY(tl_header_integers(header, "dimension", 1, &count, 1, error));
    *found = (axes){.count = (int)tl_min(count, MOST_AXES), .channel_axis = -1};
    if (count > 1 && holds_channels(header, found->count - 1)) found->channel_axis = found->count - 1;
    if (count > 1 && holds_channels(header, 0)) found->channel_axis = 0;
    if (count - (found->channel_axis >= 0) > 3)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the array has %" PRId64 " axes, and only 3 can be read, with channels first or last",
                       count);
    return tl_header_integers(header, "sizes", 1, found->sizes, found->count, error);
}

/* The file's axis that is our x, y or z; or -1. */
static int file_axis(const axes *given, int axis)
{
    int shifted = axis + (given->channel_axis == 0);
    return shifted < given->count && shifted != given->channel_axis ? shifted : -1;
}

static double millimetres_of(const tl_header *header, const char *key, int axis)
{
    double length = tl_unit_in_millimetres(entry_of(header, key, axis).text);
    return length > 0 ? length : 1;
}

static tl_status read_vector(const char *text, const char *name, tl_affine *placement, int column,
                             tl_error *error)
{
    double numbers[3] = {0};
    int count = 1;
    for (const char *c = text; *c; c++) count += *c == ',';
    if (count > 3 || !tl_take_numbers(text, numbers, count))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the header's %s has \"%.60s\" where a vector of up to 3 numbers belongs", name, text);
    tl_affine_set_column(placement, column, (tl_vector){numbers[0], numbers[1], numbers[2]});
    return TL_OK;
}

static tl_status read_space(tl_reader *reader, const tl_header *header, const axes *given, tl_error *error)
{
    tl_affine placement = {.rows = {{1}, {0, 1}}};
    for (int axis = 0; axis < 3 && file_axis(given, axis) >= 0; axis++)
        TL_TRY(read_vector(entry_of(header, "spacedirections", file_axis(given, axis)).text,
                           "space directions", &placement, axis, error));
    const tl_field origin = tl_header_field(header, "spaceorigin"), space = tl_header_field(header, "space");
    if (*origin.text) TL_TRY(read_vector(origin.text, "space origin", &placement, 3, error));
    const bool ras = tl_word_is_among(space.text, "RAS right-anterior-superior");
    const bool las = tl_word_is_among(space.text, "LAS left-anterior-superior");
    const double signs[3] = {ras ? -1 : 1, ras || las ? -1 : 1, 1};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            placement.rows[row][column] *= signs[row] * millimetres_of(header, "spaceunits", row);
    if (file_axis(given, 2) < 0) tl_complete_placement(&placement);
    return tl_reader_set_placement(reader, &placement, error);
}

static tl_status read_placement(tl_reader *reader, const tl_header *header, const axes *given,
                                tl_error *error)
{
    if (*tl_header_field(header, "spacedirections").text) return read_space(reader, header, given, error);
    double spacings[MOST_AXES] = {NAN, NAN, NAN, NAN};
    TL_TRY(tl_header_numbers(header, "spacings", spacings, given->count, error));
    tl_affine placement = tl_affine_identity();
    for (int axis = 0; axis < 3 && file_axis(given, axis) >= 0; axis++) {
        int stored = file_axis(given, axis);
        if (isnan(spacings[stored])) return TL_OK;
        placement.rows[axis][axis] = spacings[stored] * millimetres_of(header, "units", stored);
    }
    return tl_reader_set_placement(reader, &placement, error);
}

static tl_status skip_lines(const tl_input *input, int64_t lines, int64_t *offset, tl_error *error)
{
    while (lines > 0) {
        char text[4096];
        const int64_t bytes = tl_clamp(input->bytes - *offset, 1, sizeof text);
        TL_TRY(tl_input_read(input, *offset, text, bytes, error));
        for (int64_t i = 0; i < bytes && lines > 0; i++, ++*offset) lines -= text[i] == '\n';
    }
    return TL_OK;
}

static tl_status find_samples(tl_block_reader *block, const tl_header *header, tl_error *error)
{
    const tl_field encoding = tl_header_field(header, "encoding"), file = tl_header_field(header, "datafile");
    const tl_field endian = tl_header_field(header, "endian");
    if (!tl_word_is_among(encoding.text, "raw gzip gz"))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the header's encoding is \"%.40s\", and only raw and gzip can be read",
                       encoding.text);
    if (tl_type_size(block->reader.info.type) > 1 && !tl_word_is_among(endian.text, "little big"))
        return TL_FAIL(error, TL_ERROR_INPUT, "the header's endian must be little or big");
    int64_t lines = 0, skipped = 0, offset = *file.text ? 0 : header->bytes;
    TL_TRY(tl_header_integers(header, "lineskip", 0, &lines, 1, error));
    TL_TRY(tl_header_integers(header, "byteskip", -1, &skipped, 1, error));
    if (*file.text) TL_TRY(tl_turn_to_data_file(block, file.text, error));
    TL_TRY(skip_lines(&block->input, lines, &offset, error));
    if (!tl_same_word(encoding.text, "raw")) {
        TL_TRY(tl_input_inflate(&block->input, offset, error));
        offset = 0;
    }
    tl_status status = tl_locate_samples(block, skipped < 0 ? -1 : offset + skipped,
                                         tl_same_word(endian.text, "big"), error);
    return *file.text ? tl_blame(error, status, file.text) : status;
}

static tl_status interpret(tl_block_reader *block, const tl_header *header, tl_error *error)
{
    if (!tl_starts_with(header->text, "NRRD"))
        return TL_FAIL(error, TL_ERROR_INPUT, "this is not an NRRD file");
    tl_type type = TL_FLOAT32;
    axes given;
    TL_TRY(find_type(header, &type, error));
    TL_TRY(read_axes(header, &given, error));
    int64_t shape[3];
    for (int axis = 0; axis < 3; axis++)
        shape[2 - axis] = file_axis(&given, axis) < 0 ? 1 : given.sizes[file_axis(&given, axis)];
    const int64_t channels = given.channel_axis < 0 ? 1 : given.sizes[given.channel_axis];
    const tl_channel_layout layout = {(int32_t)tl_min(channels, INT32_MAX), given.channel_axis > 0, false};
    TL_TRY(tl_reader_set_vectors(&block->reader, "NRRD", type, shape, layout, error));
    block->reader.info.axes = given.count - (given.channel_axis >= 0);
    TL_TRY(read_placement(&block->reader, header, &given, error));
    TL_TRY(tl_read_annotations(&block->reader, header->text, error));
    /* 3D Slicer describes each region of a segmentation. */
    if (strstr(header->text, "\nSegment0_")) block->reader.info.values.unit = TL_UNIT_LABEL;
    return find_samples(block, header, error);
}

tl_status tl_nrrd_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    (void)options;
    return tl_open_with_header(path, ':', is_empty_line, interpret, reader, error);
}

static void print_space(FILE *stream, const tl_writer *writer)
{
    fputs("space: left-posterior-superior\nspace directions:", stream);
    if (writer->channels > 1) fputs(" none", stream);
    for (int column = 0; column < 4; column++) {
        tl_vector step = tl_affine_column(&writer->placement, column);
        fputs(column < 3 ? " (" : "\nspace origin: (", stream);
        tl_print_numbers(stream, (double[]){step.x, step.y, step.z}, 3, ",");
        fputc(')', stream);
    }
    fputs("\nspace units: \"mm\" \"mm\" \"mm\"\n", stream);
}

/* Or NULL, if the samples follow the header. */
static const char *data_suffix(const tl_writer *writer)
{
    return !tl_has_extension(writer->name, "nhdr") ? NULL : writer->compress ? ".raw.gz" : ".raw";
}

static void print_header(FILE *stream, const void *subject)
{
    const tl_writer *writer = subject;
    const bool vectors = writer->channels > 1;
    const char *type = TYPE_NAMES[writer->type];
    fprintf(stream, "NRRD0004\ntype: %.*s\ndimension: %d\nsizes:", (int)strcspn(type, " "), type,
            3 + vectors);
    if (vectors) fprintf(stream, " %d", (int)writer->channels);
    for (int axis = 2; axis >= 0; axis--) fprintf(stream, " %" PRId64, writer->shape[axis]);
    fprintf(stream, "\nkinds: %sdomain domain domain\nendian: %s\nencoding: %s\n", vectors ? "vector " : "",
            TL_LITTLE_ENDIAN ? "little" : "big", writer->compress ? "gzip" : "raw");
    if (writer->has_grid) print_space(stream, writer);
    tl_print_annotations(stream, writer, &(tl_annotation_style){.separator = ":="});
    if (data_suffix(writer)) {
        fputs("data file: ", stream);
        tl_print_data_name(stream, writer, data_suffix(writer));
    }
    fputc('\n', stream);
}

tl_status tl_nrrd_start(tl_writer *writer, tl_error *error)
{
    if ((size_t)writer->type >= TL_COUNT_OF(TYPE_NAMES)) return tl_refuse_type(writer, "NRRD", error);
    const tl_body_options body = {.packing = writer->compress ? TL_PACKING_GZIP : TL_PACKING_NONE,
                                  .suffix = data_suffix(writer)};
    return tl_start_text_body(writer, print_header, &body, error);
}
