/* JPEG, lossy and lossless. GDCM has a build of libjpeg for each precision, so the file that includes this
 * has first included one build's headers, and named its decoder as DECODE. GDCM's own classes around them
 * print, abort, and pass over damage. */
#include "io/formats/dicom/codec.h"

#include <setjmp.h>

typedef struct decoding {
    struct jpeg_decompress_struct stream;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    jmp_buf escape;
} decoding;

static void give_up(j_common_ptr stream) { longjmp(((decoding *)stream)->escape, 1); }

/* After most warnings, libjpeg would make up the pixels. The others are about habits of real writers. */
static void judge_message(j_common_ptr stream, int level)
{
    enum { MOST_PADDING = 8 };
    const int code = stream->err->msg_code;
    const bool is_harmless = level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                             code == JERR_BAD_LOSSLESS ||
                             (code == JWRN_EXTRANEOUS_DATA && stream->err->msg_parm.i[0] <= MOST_PADDING);
    if (!is_harmless) give_up(stream);
}

static void do_nothing(j_decompress_ptr stream) { (void)stream; }

/* Some writers leave out the last marker. If pixels are missing too, the decoder warns. */
static boolean end_input(j_decompress_ptr stream)
{
    static const JOCTET END[] = {0xFF, JPEG_EOI};
    stream->src->next_input_byte = END;
    stream->src->bytes_in_buffer = sizeof END;
    return TRUE;
}

static void skip_input(j_decompress_ptr stream, long count)
{
    if (count <= 0) return;
    if ((size_t)count > stream->src->bytes_in_buffer) give_up((j_common_ptr)stream);
    stream->src->next_input_byte += count;
    stream->src->bytes_in_buffer -= (size_t)count;
}

static bool decode_rows(decoding *self, const tl_dicom_pixels *pixels, void *into)
{
    j_decompress_ptr stream = &self->stream;
    jpeg_create_decompress(stream);
    stream->src = &self->source;
    jpeg_read_header(stream, TRUE);
    if (stream->image_height != (JDIMENSION)pixels->rows ||
        stream->image_width != (JDIMENSION)pixels->columns || stream->num_components != 1 ||
        stream->data_precision < 2 || stream->data_precision > pixels->bits_allocated)
        return false;
    jpeg_start_decompress(stream);
    JSAMPARRAY line = stream->mem->alloc_sarray((j_common_ptr)stream, JPOOL_IMAGE, stream->output_width, 1);
    for (int64_t row = 0; row < pixels->rows; row++) {
        if (jpeg_read_scanlines(stream, line, 1) != 1) return false;
        for (int64_t column = 0; column < pixels->columns; column++)
            tl_put_dicom_sample(pixels, into, row * pixels->columns + column, line[0][column]);
    }
    return jpeg_finish_decompress(stream);
}

static bool try_to_decode(decoding *self, const tl_dicom_pixels *pixels, void *into)
{
    if (setjmp(self->escape)) return false;
    return decode_rows(self, pixels, into);
}

bool DECODE(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    decoding self = {
        .source = {data, bytes, do_nothing, end_input, skip_input, jpeg_resync_to_restart, do_nothing}};
    self.stream.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = give_up;
    self.errors.emit_message = judge_message;
    const bool decoded = try_to_decode(&self, pixels, into);
    jpeg_destroy_decompress(&self.stream);
    return decoded;
}
