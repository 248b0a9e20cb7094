/* JPEG files of 8 bits, through the system's libjpeg. The builds that DICOM uses have symbols of their own.
 */
#include "io/formats/grey.h"
#include "io/formats/picture/picture.h"

#include <setjmp.h>
#include <stdio.h> /* which jpeglib.h takes for granted */
#include <stdlib.h>

#include <jpeglib.h>

#include <jerror.h>

enum { MOST_SCANS = 256 };

typedef struct decoding {
    struct jpeg_decompress_struct stream;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    tl_picture *picture;
    tl_error *error;
    tl_status status;
    int64_t offset; /* of what follows the buffer */
    JOCTET buffer[16384];
} decoding;

static void stop_unless_ok(decoding *self, tl_status status)
{
    self->status = status;
    if (status != TL_OK) longjmp(self->escape, 1);
}

static void give_up(j_common_ptr stream)
{
    decoding *self = (decoding *)stream;
    char reason[JMSG_LENGTH_MAX];
    stream->err->format_message(stream, reason);
    stop_unless_ok(self, stream->err->msg_code == JERR_OUT_OF_MEMORY
                             ? TL_OUT_OF_MEMORY(self->error)
                             : TL_FAIL(self->error, TL_ERROR_INPUT,
                                       "the file is damaged or not a JPEG of 8 bits (%s)", reason));
}

/* After other warnings, libjpeg would make up the pixels. */
static void judge_message(j_common_ptr stream, int level)
{
    enum { MOST_PADDING = 8 };
    const struct jpeg_error_mgr *message = stream->err;
    if (level >= 0 || message->msg_code == JWRN_JFIF_MAJOR || message->msg_code == JWRN_NOT_SEQUENTIAL)
        return;
    if (message->msg_code != JWRN_EXTRANEOUS_DATA || message->msg_parm.i[0] > MOST_PADDING) give_up(stream);
}

/* Each scan of a progressive file is a pass over the picture, for as little as a few bytes. */
static void count_scans(j_common_ptr stream)
{
    decoding *self = (decoding *)stream;
    if (self->stream.input_scan_number > MOST_SCANS)
        stop_unless_ok(self, TL_FAIL(self->error, TL_ERROR_INPUT,
                                     "the picture is past the limit of %d progressive scans", MOST_SCANS));
}

static boolean fill_buffer(j_decompress_ptr stream)
{
    decoding *self = (decoding *)stream;
    const tl_input *input = self->picture->input;
    const int64_t bytes = tl_clamp(input->bytes - self->offset, 1, sizeof self->buffer);
    stop_unless_ok(self, tl_input_read(input, self->offset, self->buffer, bytes, self->error));
    self->offset += bytes;
    self->source.next_input_byte = self->buffer;
    self->source.bytes_in_buffer = (size_t)bytes;
    return TRUE;
}

static void skip_bytes(j_decompress_ptr stream, long count)
{
    decoding *self = (decoding *)stream;
    const int64_t wanted = tl_max(count, 0), held = tl_min(wanted, (int64_t)self->source.bytes_in_buffer);
    self->source.next_input_byte += held;
    self->source.bytes_in_buffer -= (size_t)held;
    self->offset += wanted - held;
}

static void leave_source(j_decompress_ptr stream) { (void)stream; }

/* The luma is the grey. A camera's own conversion may leave the chroma a little off its middle. */
static tl_status keep_luma(const JSAMPLE *pixels, int64_t count, uint8_t *greys, tl_error *error)
{
    enum { MOST_TINT = 2 };
    for (int64_t i = 0; i < count; i++, pixels += 3) {
        if (abs(pixels[1] - CENTERJSAMPLE) > MOST_TINT || abs(pixels[2] - CENTERJSAMPLE) > MOST_TINT)
            return tl_refuse_colour(error);
        greys[i] = pixels[0];
    }
    return TL_OK;
}

static tl_status read_pixels(decoding *self)
{
    j_decompress_ptr stream = &self->stream;
    const tl_picture *picture = self->picture;
    stream->out_color_space = stream->jpeg_color_space;
    jpeg_start_decompress(stream);
    const int channels = stream->output_components;
    JSAMPARRAY line = stream->mem->alloc_sarray((j_common_ptr)stream, JPOOL_IMAGE,
                                                stream->output_width * (JDIMENSION)channels, 1);
    for (int64_t row = 0; row < picture->rows; row++) {
        JSAMPROW greys = (JSAMPROW)picture->greys + row * picture->columns;
        jpeg_read_scanlines(stream, channels == 1 ? &greys : line, 1);
        if (stream->out_color_space == JCS_YCbCr)
            TL_TRY(keep_luma(line[0], picture->columns, greys, self->error));
        else if (channels > 1)
            TL_TRY(tl_keep_greys(line[0], picture->columns, channels, channels, 1, greys, self->error));
    }
    jpeg_finish_decompress(stream);
    return TL_OK;
}

static tl_status read_file(decoding *self)
{
    enum { PIXELS_FOR_A_BYTE = 512 }; /* a Huffman code takes a bit or more for each block of 64 */
    j_decompress_ptr stream = &self->stream;
    jpeg_create_decompress(stream);
    stream->src = &self->source;
    stream->progress = &self->progress;
    jpeg_read_header(stream, TRUE);
    if (stream->num_components != 1 && stream->num_components != 3) return tl_refuse_colour(self->error);
    tl_picture *picture = self->picture;
    TL_TRY(tl_describe_picture(picture, TL_UINT8, stream->image_height, stream->image_width,
                               stream->num_components, self->error));
    if (!stream->arith_code)
        TL_TRY(tl_expect_expansion(picture->input->bytes, picture->rows * picture->columns, PIXELS_FOR_A_BYTE,
                                   self->error));
    return picture->greys ? read_pixels(self) : TL_OK;
}

static tl_status try_to_read(decoding *self)
{
    if (setjmp(self->escape)) return self->status;
    return read_file(self);
}

static tl_status decode(tl_picture *picture, tl_error *error)
{
    decoding self = {
        .source = {NULL, 0, leave_source, fill_buffer, skip_bytes, jpeg_resync_to_restart, leave_source},
        .progress.progress_monitor = count_scans,
        .picture = picture,
        .error = error};
    self.stream.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = give_up;
    self.errors.emit_message = judge_message;
    const tl_status status = try_to_read(&self);
    jpeg_destroy_decompress(&self.stream);
    return status;
}

tl_status tl_jpeg_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    (void)options;
    return tl_open_picture(path, "JPEG", decode, reader, error);
}
