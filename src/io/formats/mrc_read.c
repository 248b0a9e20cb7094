#include "geometry/affine.h"
#include "io/formats/header_text.h"
#include "io/formats/mrc.h"

enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1, IMOD_USUAL_ORIGIN = 4, FIRST_VOLUME_STACK = 401 };

/* Old files have no stamp of their machine, but only one byte order gives a small mode and first axis. */
static bool is_swapped(const tl_mrc_header *header)
{
    return (uint32_t)(header->mode | header->axes[0]) > UINT16_MAX;
}

static tl_status read_header(const tl_input *input, tl_mrc_header *header, bool *swapped, tl_error *error)
{
    TL_TRY(tl_input_read(input, 0, header, sizeof *header, error));
    *swapped = is_swapped(header);
    if (*swapped) tl_swap_bytes(header, offsetof(tl_mrc_header, map) / 4, 4);
    return TL_OK;
}

static bool imod_lacks(const tl_mrc_header *header, int32_t flag)
{
    return header->imod_stamp == IMOD_STAMP && !(header->imod_flags & flag);
}

static tl_status find_type(const tl_mrc_header *header, tl_type *type, tl_error *error)
{
    if (!tl_mrc_type(header->mode, type))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "it is not an MRC file of real numbers: its mode is %d, and only 0, 1, 2, 6 and 12 can be read",
            (int)header->mode);
    /* Before 2014, bytes were often unsigned. */
    if (*type == TL_INT8 &&
        (imod_lacks(header, IMOD_SIGNED_BYTES) || (header->lowest >= 0 && header->highest > INT8_MAX)))
        *type = TL_UINT8;
    return TL_OK;
}

static tl_status read_placement(tl_reader *reader, const tl_mrc_header *header, tl_error *error)
{
    if (!(header->cell[0] > 0) || header->sampling[0] <= 0) return TL_OK;
    const bool has_origin = header->origin[0] != 0 || header->origin[1] != 0 || header->origin[2] != 0;
    const double sign = imod_lacks(header, IMOD_USUAL_ORIGIN) ? -1 : 1;
    tl_affine placement = {{{0}}};
    for (int index = 0; index < 3; index++) {
        const int64_t axis = header->axes[0] ? (int64_t)header->axes[index] - 1 : index;
        if (axis < 0 || axis > 2)
            return TL_FAIL(error, TL_ERROR_INPUT, "its MAPC, MAPR and MAPS must each be 1, 2 or 3");
        const double degrees = header->cell_degrees[axis];
        if (degrees != 0 && !(fabs(degrees - 90) < 1e-3))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "its cell has an angle of %g degrees, and only right angles can be read", degrees);
        /* A stack of images may leave its depth out. */
        const int64_t stated = header->cell[axis] > 0 && header->sampling[axis] > 0 ? axis : 0;
        const double step = TL_ANGSTROM * header->cell[stated] / header->sampling[stated];
        placement.rows[axis][index] = step;
        placement.rows[axis][3] =
            has_origin ? sign * TL_ANGSTROM * header->origin[axis] : step * header->start[index];
    }
    return tl_reader_set_placement(reader, &placement, error);
}

tl_status tl_mrc_open(const char *path, const tl_reader_options *options, tl_reader **reader, tl_error *error)
{
    (void)options;
    TL_TRY(tl_block_reader_open(path, reader, error));
    tl_block_reader *block = (tl_block_reader *)*reader;
    tl_mrc_header header;
    bool swapped = false;
    tl_type type = TL_FLOAT32;
    TL_TRY(read_header(&block->input, &header, &swapped, error));
    TL_TRY(find_type(&header, &type, error));
    if (header.extended_bytes < 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the length of its extended header is negative");
    if (header.space_group >= FIRST_VOLUME_STACK && header.sampling[2] < header.size[2])
        return TL_FAIL(error, TL_ERROR_INPUT, "it holds several volumes, and only one can be read");
    const int64_t shape[3] = {header.size[2], header.size[1], header.size[0]};
    TL_TRY(tl_reader_set_array(*reader, "MRC", type, shape, error));
    if (shape[0] == 1 && header.space_group == 0) (*reader)->info.axes = 2;
    TL_TRY(read_placement(*reader, &header, error));
    return tl_locate_samples(block, (int64_t)sizeof header + header.extended_bytes,
                             swapped == TL_LITTLE_ENDIAN, error);
}

bool tl_mrc_claims_volume(const tl_reader *reader)
{
    tl_mrc_header header;
    return read_header(&((const tl_block_reader *)reader)->input, &header, &(bool){0}, NULL) == TL_OK &&
           header.space_group != 0;
}
