#include "core/memory.h"
#include "io/formats/mrc.h"

#include <stdlib.h>

static tl_status make_header(const tl_writer *writer, tl_mrc_header *header, tl_error *error)
{
    enum { LAST_MODE = 12, VERSION = 20141 };
    const uint8_t machine = TL_LITTLE_ENDIAN ? 0x44 : 0x11;
    *header = (tl_mrc_header){.space_group = 1,
                              .version = VERSION,
                              .map = {'M', 'A', 'P', ' '},
                              .machine = {machine, machine},
                              .label_count = 1,
                              .labels = {"tomolith"}};
    for (tl_type type = TL_FLOAT32; !tl_mrc_type(header->mode, &type) || type != writer->type;)
        if (++header->mode > LAST_MODE)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: MRC has no type for %s values, so write them as float32, int16 or uint16",
                           writer->name, tl_type_name(writer->type));
    for (int axis = 0; axis < 3; axis++) {
        header->size[axis] = header->sampling[axis] = (int32_t)writer->grid.size[axis];
        header->axes[axis] = axis + 1;
        header->cell_degrees[axis] = 90;
        if (!writer->has_grid) continue;
        header->cell[axis] = (float)(writer->grid.voxel[axis] * header->size[axis] / TL_ANGSTROM);
        header->origin[axis] = (float)(writer->placement.rows[axis][3] / TL_ANGSTROM);
    }
    return TL_OK;
}

tl_status tl_mrc_start(tl_writer *writer, tl_error *error)
{
    tl_mrc_header header;
    TL_TRY(make_header(writer, &header, error));
    return tl_start_block(writer, sizeof header, error);
}

/* Of the finite values. The sums count from the first, so that a large mean leaves the deviation exact. */
typedef struct statistics {
    double count, first, sum, squares;
    tl_range range;
} statistics;

static void add_values(statistics *seen, const void *data, tl_type type, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const double value = tl_element(data, type, i);
        if (!isfinite(value)) continue;
        if (seen->count++ == 0) seen->first = seen->range.low = seen->range.high = value;
        if (value < seen->range.low) seen->range.low = value;
        if (value > seen->range.high) seen->range.high = value;
        seen->sum += value - seen->first;
        seen->squares += (value - seen->first) * (value - seen->first);
    }
}

/* The samples are read back, since other runs or processes may have written some. */
static tl_status measure(const tl_writer *writer, statistics *seen, tl_error *error)
{
    enum { PIECE = 1 << 18 };
    const tl_input input = {.descriptor = writer->output.descriptor};
    const int64_t size = (int64_t)tl_type_size(writer->type), total = tl_element_count(writer->shape);
    void *piece = tl_allocate_aligned(tl_min(PIECE, total), (size_t)size, error);
    tl_status status = piece ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t done = 0; done < total && status == TL_OK; done += PIECE) {
        const int64_t count = tl_min(PIECE, total - done);
        if (tl_input_read(&input, writer->layout.offset + done * size, piece, count * size, NULL) == TL_OK)
            add_values(seen, piece, writer->type, count);
        else
            status = tl_output_failure(&writer->output, "it cannot be read back", error);
    }
    free(piece);
    return status;
}

tl_status tl_mrc_complete(tl_writer *writer, tl_error *error)
{
    tl_mrc_header header;
    statistics seen = {0};
    TL_TRY(make_header(writer, &header, error));
    TL_TRY(measure(writer, &seen, error));
    const double count = fmax(seen.count, 1), mean = seen.sum / count;
    header.lowest = (float)seen.range.low;
    header.highest = (float)seen.range.high;
    header.mean = (float)(seen.first + mean);
    header.deviation = (float)sqrt(fmax(seen.squares / count - mean * mean, 0));
    return tl_output_write_at(&writer->output, 0, &header, sizeof header, error);
}
