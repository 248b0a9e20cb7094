/* Samples with no description, in this machine's byte order. */
#include "io/format.h"

#include <inttypes.h>

tl_status tl_raw_open(const char *path, const tl_reader_options *options, tl_reader **reader, tl_error *error)
{
    TL_TRY(tl_block_reader_open(path, reader, error));
    tl_block_reader *block = (tl_block_reader *)*reader;
    if (options->raw_rows == 0 || options->raw_columns == 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a raw file does not state its shape, so its rows and columns must be given");
    if (!tl_type_size(options->raw_type)) return TL_FAIL(error, TL_ERROR_INPUT, "the raw type is unknown");
    if (options->raw_header < 0 || options->raw_header >= block->input.bytes)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a header of %" PRId64 " bytes does not fit before the data in a file of %" PRId64,
                       options->raw_header, block->input.bytes);
    int64_t shape[3] = {1, options->raw_rows, options->raw_columns};
    TL_TRY(tl_check_shape(shape, "a raw frame", error));
    int64_t bytes = block->input.bytes - options->raw_header;
    int64_t frame_bytes = tl_byte_count(shape, options->raw_type);
    if (bytes % frame_bytes != 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its %" PRId64 " bytes of data are not a whole number of frames of %" PRId64
                       " x %" PRId64 " %s, so it is cut short or the shape, type or header is wrong",
                       bytes, shape[1], shape[2], tl_type_name(options->raw_type));
    shape[0] = bytes / frame_bytes;
    block->samples = (tl_samples){options->raw_header, shape[1], shape[2], false};
    return tl_reader_set_array(*reader, "raw", options->raw_type, shape, error);
}

tl_status tl_raw_start(tl_writer *writer, tl_error *error) { return tl_start_block(writer, 0, error); }
