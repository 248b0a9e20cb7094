#include "io/formats/dicom/codec.h"

#include <openjpeg.h>

typedef struct source {
    const uint8_t *data;
    int64_t bytes, at;
} source;

static OPJ_SIZE_T read_source(void *into, OPJ_SIZE_T wanted, void *user)
{
    source *self = user;
    const int64_t count = tl_min((int64_t)wanted, self->bytes - self->at);
    if (count == 0) return (OPJ_SIZE_T)-1;
    memcpy(into, self->data + self->at, (size_t)count);
    self->at += count;
    return (OPJ_SIZE_T)count;
}

static OPJ_BOOL seek_source(OPJ_OFF_T at, void *user)
{
    source *self = user;
    if (at < 0 || at > self->bytes) return OPJ_FALSE;
    self->at = at;
    return OPJ_TRUE;
}

static OPJ_OFF_T skip_source(OPJ_OFF_T count, void *user)
{
    return seek_source(((source *)user)->at + count, user) ? count : -1;
}

static int64_t big_number(const uint8_t *at, int bytes) { return (int64_t)tl_unsigned_at(at, bytes, true); }

/* OpenJPEG allocates whatever the stream's first segment claims, so that is checked first. */
static bool is_as_described(const source *stream, const tl_dicom_pixels *pixels)
{
    enum { SIZE_SEGMENT_END = 45 };
    const uint8_t *at = stream->data;
    return stream->bytes >= SIZE_SEGMENT_END &&
           big_number(at + 8, 4) - big_number(at + 16, 4) == pixels->columns &&
           big_number(at + 12, 4) - big_number(at + 20, 4) == pixels->rows && big_number(at + 40, 2) == 1 &&
           (at[42] & 0x7F) < pixels->bits_allocated && at[43] == 1 && at[44] == 1;
}

/* Some writers store signed pixels in an unsigned stream. */
static bool copy_samples(const opj_image_comp_t *plane, const tl_dicom_pixels *pixels, void *into)
{
    if (!plane->data || plane->h != (uint32_t)pixels->rows || plane->w != (uint32_t)pixels->columns)
        return false;
    for (int64_t i = 0; i < (int64_t)pixels->rows * pixels->columns; i++)
        tl_put_dicom_sample(pixels, into, i,
                            tl_low_bits(plane->data[i], (int32_t)plane->prec, pixels->is_signed));
    return true;
}

static bool decode(opj_codec_t *codec, opj_stream_t *stream, const tl_dicom_pixels *pixels, void *into)
{
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    opj_image_t *image = NULL;
    const bool decoded = opj_setup_decoder(codec, &parameters) && opj_read_header(stream, codec, &image) &&
                         opj_decode(codec, stream, image) && opj_end_decompress(codec, stream) &&
                         copy_samples(image->comps, pixels, into);
    opj_image_destroy(image);
    return decoded;
}

bool tl_decode_jpeg_2000(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    /* Some writers leave the boxes of a JP2 file around the stream. */
    const uint8_t *start = memmem(data, bytes, "\xFF\x4F\xFF\x51", 4);
    source input = {start, start ? data + bytes - start : 0, 0};
    if (!is_as_described(&input, pixels)) return false;
    opj_codec_t *codec = opj_create_decompress(OPJ_CODEC_J2K);
    opj_stream_t *stream = codec ? opj_stream_default_create(OPJ_TRUE) : NULL;
    bool decoded = false;
    if (stream) {
        opj_stream_set_user_data(stream, &input, NULL);
        opj_stream_set_user_data_length(stream, (OPJ_UINT64)input.bytes);
        opj_stream_set_read_function(stream, read_source);
        opj_stream_set_seek_function(stream, seek_source);
        opj_stream_set_skip_function(stream, skip_source);
        decoded = decode(codec, stream, pixels, into);
    }
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    return decoded;
}
