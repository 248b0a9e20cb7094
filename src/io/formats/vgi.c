/* VGStudio's .vgi: a header of text, beside a file of the samples alone. It states their range, so it is
 * written last. */
#include "core/memory.h"
#include "core/range.h"
#include "io/format.h"
#include "io/formats/header_text.h"
#include "io/path.h"

#include <stdlib.h>

#define SUFFIX ".raw"

typedef struct samples {
    tl_output output;
    tl_value_range range;
} samples;

static void print_line(FILE *stream, const char *key, const double *numbers, int count)
{
    fprintf(stream, "%s = ", key);
    tl_print_numbers(stream, numbers, count, " ");
    fputc('\n', stream);
}

static void print_header(FILE *stream, const void *subject)
{
    const tl_writer *writer = subject;
    const samples *data = writer->state;
    const char kind = tl_type_kind(writer->type), *name = tl_base_name(writer->name);
    const char *type = kind == 'f' ? "float" : kind == 'u' ? "unsigned integer" : "signed integer";
    const int bits = 8 * (int)tl_type_size(writer->type);
    /* The range is mapped onto greys, so it must not be empty. */
    const tl_value_range ends = kind == 'f' ? data->range : tl_range_of_type(writer->type);
    const double low = ends.lowest <= ends.highest ? ends.lowest : 0;
    const double range[2] = {low, ends.highest > low ? ends.highest : low + fmax(1, fabs(low))};
    double size[3], last[3], middle[3];
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = (double)writer->grid.size[axis];
        last[axis] = size[axis] - 1;
        middle[axis] = size[axis] / 2;
    }
    fputs("{volume1}\n[representation]\n", stream);
    print_line(stream, "size", size, 3);
    fprintf(stream, "datatype = %s\n", type);
    print_line(stream, "datarange", range, 2);
    fprintf(stream, "bitsperelement = %d\n[file1]\nRegionOfInterestStart = 0 0 0\n", bits);
    print_line(stream, "RegionOfInterestEnd", last, 3);
    fputs("FileFormat = raw\n", stream);
    print_line(stream, "Size", size, 3);
    /* Readers trim spaces. */
    fprintf(stream, "Name = %s%s" SUFFIX "\nDatatype = %s\n", *name == ' ' ? "./" : "", name, type);
    print_line(stream, "datarange", range, 2);
    fprintf(stream, "BitsPerElement = %d\n{volumeprimitive1}\n[geometry]\nstatus = visible\n", bits);
    print_line(stream, "position", writer->grid.centre, 3);
    print_line(stream, "resolution", writer->grid.voxel, 3);
    print_line(stream, "center", middle, 3);
    fputs("unit = mm\n[volume]\nvolume = volume1\n", stream);
}

static tl_status append_samples(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    samples *data = writer->state;
    if (writer->type == TL_FLOAT32) tl_add_to_range(writer->pool, frames, &data->range);
    return tl_output_write(&data->output, frames->data, tl_byte_count(frames->shape, frames->type), error);
}

static tl_status commit_pair(tl_writer *writer, tl_error *error)
{
    char *header = NULL;
    tl_status status = tl_print_text(print_header, writer, &header, error);
    if (status == TL_OK) status = tl_output_write(&writer->output, header, (int64_t)strlen(header), error);
    free(header);
    TL_TRY(status);
    return tl_output_commit_pair(&writer->output, &((samples *)writer->state)->output, error);
}

static void close_samples(tl_writer *writer)
{
    tl_output_free(&((samples *)writer->state)->output);
    free(writer->state);
}

tl_status tl_vgi_start(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {
        .append = append_samples, .commit = commit_pair, .close = close_samples};
    if (tl_type_size(writer->type) > 4 || writer->type == TL_FLOAT16)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: VGStudio has no type for %s values, so write them as float32", writer->name,
                       tl_type_name(writer->type));
    for (const char *c = tl_base_name(writer->name); *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\\')
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: a header cannot name a data file with \\ or a control character in its name",
                           writer->name);
    samples *data = writer->state = tl_allocate(1, sizeof *data, error);
    if (!data) return TL_ERROR_MEMORY;
    writer->kind = &KIND;
    data->range = tl_value_range_empty();
    char *path = tl_new_text(error, "%s" SUFFIX, writer->name);
    const tl_status status =
        path ? tl_output_open(path, writer->overwrite, &data->output, error) : TL_ERROR_MEMORY;
    free(path);
    TL_TRY(status);
    return tl_output_reserve(&data->output, tl_writer_bytes(writer), error);
}
