/* MetaImage: lines of key = value, the last of which says where the samples are. Its frame is LPS. */
#include "geometry/affine.h"
#include "io/body.h"
#include "io/format.h"
#include "io/formats/annotations.h"
#include "io/formats/header_text.h"
#include "io/path.h"
#include "io/samples.h"

#include <inttypes.h>

/* The first name is written. */
static const char *const TYPE_NAMES[] = {
    [TL_FLOAT32] = "MET_FLOAT",         [TL_FLOAT64] = "MET_DOUBLE",
    [TL_UINT8] = "MET_UCHAR",           [TL_INT8] = "MET_CHAR",
    [TL_UINT16] = "MET_USHORT",         [TL_INT16] = "MET_SHORT",
    [TL_UINT32] = "MET_UINT MET_ULONG", [TL_INT32] = "MET_INT MET_LONG",
    [TL_UINT64] = "MET_ULONG_LONG",     [TL_INT64] = "MET_LONG_LONG",
};

static bool is_last_line(const char *line)
{
    return tl_starts_with(line + strspn(line, " \t"), "ElementDataFile");
}

static bool is_true(const tl_header *header, const char *keys)
{
    return tl_word_is_among(tl_header_field(header, keys).text, "true t 1");
}

static tl_status find_type(const tl_header *header, tl_type *type, tl_error *error)
{
    const tl_field name = tl_header_field(header, "ElementType");
    for (*type = TL_FLOAT32; (size_t)*type < TL_COUNT_OF(TYPE_NAMES); ++*type)
        if (tl_word_is_among(name.text, TYPE_NAMES[*type])) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the header's ElementType is \"%.40s\", which is not a type of number", name.text);
}

static tl_status read_placement(tl_reader *reader, const tl_header *header, int axes, tl_error *error)
{
    static const char SPACING[] = "ElementSpacing ElementSize", ORIGIN[] = "Offset Position Origin",
                      DIRECTIONS[] = "TransformMatrix Rotation Orientation";
    if (!*tl_header_field(header, SPACING).text && !*tl_header_field(header, ORIGIN).text &&
        !*tl_header_field(header, DIRECTIONS).text)
        return TL_OK;
    double spacing[3] = {1, 1, 1}, origin[3] = {0}, directions[9] = {0};
    for (int axis = 0; axis < axes; axis++) directions[axis * axes + axis] = 1;
    TL_TRY(tl_header_numbers(header, SPACING, spacing, axes, error));
    TL_TRY(tl_header_numbers(header, ORIGIN, origin, axes, error));
    TL_TRY(tl_header_numbers(header, DIRECTIONS, directions, axes * axes, error));
    tl_affine placement = tl_affine_identity();
    for (int row = 0; row < axes; row++) {
        for (int axis = 0; axis < axes; axis++)
            placement.rows[row][axis] = directions[axis * axes + row] * spacing[axis];
        placement.rows[row][3] = origin[row];
    }
    return tl_reader_set_placement(reader, &placement, error);
}

static tl_status find_samples(tl_block_reader *block, const tl_header *header, tl_error *error)
{
    const tl_field file = tl_header_field(header, "ElementDataFile");
    const bool is_local = tl_same_word(file.text, "LOCAL");
    if (!*file.text) return TL_FAIL(error, TL_ERROR_INPUT, "the header lacks the field ElementDataFile");
    if (*tl_header_field(header, "BinaryData").text && !is_true(header, "BinaryData"))
        return TL_FAIL(error, TL_ERROR_INPUT, "the samples are text, and only binary ones can be read");
    int64_t offset = 0, packed = 0;
    TL_TRY(tl_header_integers(header, "HeaderSize", -1, &offset, 1, error));
    TL_TRY(tl_header_integers(header, "CompressedDataSize", 0, &packed, 1, error));
    if (!is_local) TL_TRY(tl_turn_to_data_file(block, file.text, error));
    if (is_local && offset == 0) offset = header->bytes;
    tl_status status = TL_OK;
    if (is_true(header, "CompressedData")) {
        if (offset < 0) offset = packed > 0 ? tl_max(0, block->input.bytes - packed) : 0;
        status = tl_input_expect(&block->input, offset + packed, error);
        if (status == TL_OK) status = tl_input_inflate(&block->input, offset, error);
        offset = 0;
    }
    if (status == TL_OK)
        status = tl_locate_samples(block, offset,
                                   is_true(header, "BinaryDataByteOrderMSB ElementByteOrderMSB"), error);
    return is_local ? status : tl_blame(error, status, file.text);
}

static tl_status interpret(tl_block_reader *block, const tl_header *header, tl_error *error)
{
    int64_t axes = 0, sizes[3] = {0, 1, 1}, channels = 1;
    tl_type type = TL_FLOAT32;
    TL_TRY(tl_header_integers(header, "NDims", 1, &axes, 1, error));
    if (axes > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array has %" PRId64 " axes, and only 1 to 3 can be read",
                       axes);
    TL_TRY(tl_header_integers(header, "DimSize", 1, sizes, (int)axes, error));
    TL_TRY(tl_header_integers(header, "ElementNumberOfChannels", 1, &channels, 1, error));
    TL_TRY(find_type(header, &type, error));
    const tl_channel_layout layout = {.count = (int32_t)tl_min(channels, INT32_MAX)};
    TL_TRY(tl_reader_set_vectors(&block->reader, "MetaImage", type, (int64_t[]){sizes[2], sizes[1], sizes[0]},
                                 layout, error));
    block->reader.info.axes = (int32_t)axes;
    TL_TRY(read_placement(&block->reader, header, (int)axes, error));
    TL_TRY(tl_read_annotations(&block->reader, header->text, error));
    return find_samples(block, header, error);
}

tl_status tl_metaimage_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                            tl_error *error)
{
    (void)options;
    return tl_open_with_header(path, '=', is_last_line, interpret, reader, error);
}

static void print_placement(FILE *stream, const tl_writer *writer)
{
    double directions[9], origin[3];
    for (int row = 0; row < 3; row++) {
        for (int axis = 0; axis < 3; axis++)
            directions[axis * 3 + row] = writer->placement.rows[row][axis] / writer->grid.voxel[axis];
        origin[row] = writer->placement.rows[row][3];
    }
    fputs("TransformMatrix = ", stream);
    tl_print_numbers(stream, directions, 9, " ");
    fputs("\nOffset = ", stream);
    tl_print_numbers(stream, origin, 3, " ");
    fputs("\nElementSpacing = ", stream);
    tl_print_numbers(stream, writer->grid.voxel, 3, " ");
    fputc('\n', stream);
}

static tl_body_options body_of(const tl_writer *writer)
{
    tl_body_options body = {0};
    if (writer->compress)
        body = (tl_body_options){.packing = TL_PACKING_ZLIB, .size_key = "CompressedDataSize = "};
    if (tl_has_extension(writer->name, "mhd")) body.suffix = writer->compress ? ".zraw" : ".raw";
    return body;
}

static void print_header(FILE *stream, const void *subject)
{
    const tl_writer *writer = subject;
    const tl_body_options body = body_of(writer);
    enum { LONGEST_PIECE = 80 }; /* once encoded, it still fits the 255 characters that old readers take */
    const char *type = TYPE_NAMES[writer->type];
    fprintf(stream,
            "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = %s\nCompressedData = "
            "%s\n",
            TL_LITTLE_ENDIAN ? "False" : "True", writer->compress ? "True" : "False");
    if (body.size_key) fprintf(stream, "%s%*s\n", body.size_key, TL_SIZE_FIELD_DIGITS, "");
    if (writer->has_grid) print_placement(stream, writer);
    tl_print_annotations(stream, writer,
                         &(tl_annotation_style){.separator = " = ", .longest = LONGEST_PIECE});
    fprintf(stream, "DimSize = %" PRId64 " %" PRId64 " %" PRId64 "\n", writer->shape[2], writer->shape[1],
            writer->shape[0]);
    if (writer->channels > 1) fprintf(stream, "ElementNumberOfChannels = %d\n", (int)writer->channels);
    fprintf(stream, "ElementType = %.*s\nElementDataFile = ", (int)strcspn(type, " "), type);
    if (body.suffix) tl_print_data_name(stream, writer, body.suffix);
    fputs(body.suffix ? "\n" : "LOCAL\n", stream);
}

tl_status tl_metaimage_start(tl_writer *writer, tl_error *error)
{
    if ((size_t)writer->type >= TL_COUNT_OF(TYPE_NAMES)) return tl_refuse_type(writer, "MetaImage", error);
    const tl_body_options body = body_of(writer);
    return tl_start_text_body(writer, print_header, &body, error);
}
