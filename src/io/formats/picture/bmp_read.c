/* Uncompressed Windows bitmaps: up to 8 bits with a palette, or 24 or 32 without. */
#include "core/memory.h"
#include "io/formats/grey.h"
#include "io/formats/picture/picture.h"

#include <stdlib.h>

/* Where the fields lie in the file. The masks follow the shortest header, and are part of longer ones. */
enum { PIXELS = 10, HEADER = 14, WIDTH = 18, HEIGHT = 22, BITS = 28, CODING = 30, COLOURS = 46, MASKS = 54 };

typedef struct bitmap {
    uint8_t head[MASKS];
    int bits, first_colour; /* the byte of a pixel at which its three colours begin */
    bool is_top_down;
    int64_t offset, row_bytes;
    tl_palette palette;
} bitmap;

static int64_t word_at(const bitmap *self, int offset) { return tl_little_word(self->head + offset); }

static tl_status read_masks(bitmap *self, const tl_input *input, tl_error *error)
{
    uint8_t masks[3][4];
    TL_TRY(tl_input_read(input, MASKS, masks, sizeof masks, error));
    uint32_t all = 0;
    bool are_bytes = true;
    for (int i = 0; i < 3; i++) {
        const uint32_t mask = tl_little_word(masks[i]);
        are_bytes &= mask == 0xFF || mask == 0xFF00 || mask == 0xFF0000 || mask == 0xFF000000;
        all |= mask;
    }
    self->first_colour = all == 0xFFFFFF00;
    if (are_bytes && (all == 0xFFFFFF || all == 0xFFFFFF00)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "its colours are not of 8 bits each, so it cannot be read");
}

static tl_status read_palette(bitmap *self, const tl_input *input, tl_error *error)
{
    uint8_t entries[256][4];
    const int64_t stated = word_at(self, COLOURS), most = 1 << self->bits;
    self->palette.count = (int)(stated ? tl_min(stated, most) : most);
    TL_TRY(tl_input_read(input, HEADER + word_at(self, HEADER), entries, 4 * (int64_t)self->palette.count,
                         error));
    for (int i = 0; i < self->palette.count; i++) memcpy(self->palette.colours[i], entries[i], 3);
    return TL_OK;
}

static tl_status read_header(bitmap *self, tl_picture *picture, tl_error *error)
{
    enum { PLAIN = 0, WITH_MASKS = 3 };
    TL_TRY(tl_input_read(picture->input, 0, self->head, sizeof self->head, error));
    self->offset = word_at(self, PIXELS);
    if (memcmp(self->head, "BM", 2) != 0 || HEADER + word_at(self, HEADER) < MASKS ||
        HEADER + word_at(self, HEADER) > self->offset)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is damaged or not a BMP of Windows 3 or later");
    const int bits = self->bits = self->head[BITS] | self->head[BITS + 1] << 8;
    if (bits != 1 && bits != 4 && bits != 8 && bits != 24 && bits != 32)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it has %d bits a pixel, and only 1, 4, 8, 24 or 32 can be read", bits);
    const int64_t coding = word_at(self, CODING);
    if (coding != PLAIN && !(coding == WITH_MASKS && bits == 32))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it is compressed, and only uncompressed BMP files can be read");
    const int64_t height = (int32_t)word_at(self, HEIGHT), width = (int32_t)word_at(self, WIDTH);
    TL_TRY(tl_describe_picture(picture, TL_UINT8, llabs(height), width, (int)tl_max(1, bits / 8), error));
    self->is_top_down = height < 0;
    self->row_bytes = tl_ceil_div(width * bits, 32) * 4;
    TL_TRY(tl_input_expect(picture->input, self->offset + picture->rows * self->row_bytes, error));
    if (coding == WITH_MASKS) return read_masks(self, picture->input, error);
    return bits <= 8 ? read_palette(self, picture->input, error) : TL_OK;
}

static tl_status convert_row(const bitmap *self, const uint8_t *stored, int64_t count, uint8_t *greys,
                             tl_error *error)
{
    const int bits = self->bits;
    if (bits > 8) return tl_keep_greys(stored + self->first_colour, count, bits / 8, 3, 1, greys, error);
    for (int64_t i = 0; i < count; i++)
        greys[i] = (uint8_t)(stored[i * bits / 8] >> (8 - bits - i * bits % 8) & ((1 << bits) - 1));
    return tl_look_up_greys(&self->palette, greys, count, error);
}

static tl_status decode(tl_picture *picture, tl_error *error)
{
    bitmap self = {0};
    TL_TRY(read_header(&self, picture, error));
    if (!picture->greys) return TL_OK;
    const int64_t rows = picture->rows, bytes = rows * self.row_bytes;
    uint8_t *stored = tl_allocate_aligned(bytes, 1, error);
    tl_status status =
        stored ? tl_input_read(picture->input, self.offset, stored, bytes, error) : TL_ERROR_MEMORY;
    for (int64_t row = 0; row < rows && status == TL_OK; row++)
        status = convert_row(&self, stored + (self.is_top_down ? row : rows - 1 - row) * self.row_bytes,
                             picture->columns, (uint8_t *)picture->greys + row * picture->columns, error);
    free(stored);
    return status;
}

tl_status tl_bmp_open(const char *path, const tl_reader_options *options, tl_reader **reader, tl_error *error)
{
    (void)options;
    return tl_open_picture(path, "BMP", decode, reader, error);
}
