/* The page that libtiff has turned to. */
#pragma once

#include "io/formats/grey.h"
#include "io/formats/tiff.h"
#include "io/samples.h"

/* A page is stored in pieces: strips or tiles. */
typedef struct tl_tiff_page {
    tl_type type;
    int64_t rows, columns, piece_rows, piece_columns;
    bool tiled, compressed;
    bool reversed[2];      /* its rows are stored from the bottom, and its columns from the right */
    int channels, colours; /* the samples of a pixel, and those of them that must be equal */
    bool planar;           /* each channel has pieces of its own */
    bool has_palette;
    tl_palette palette;
} tl_tiff_page;

uint16_t tl_tiff_short(const tl_tiff *tiff, uint32_t tag, uint16_t fallback);
uint32_t tl_tiff_long(const tl_tiff *tiff, uint32_t tag, uint32_t fallback);

/* Or an empty string. It lasts until the page changes. */
const char *tl_tiff_description(const tl_tiff *tiff);

tl_status tl_tiff_describe_page(const tl_tiff *tiff, tl_tiff_page *page, tl_error *error);

/* Checks that the file holds every piece. `samples` is where the rows lie uncompressed and in order; or 0. */
tl_status tl_tiff_locate_page(const tl_tiff *tiff, const tl_tiff_page *page, const tl_input *input,
                              int64_t *samples, tl_error *error);

/* Where it costs little, this finds colour before the page is read. */
tl_status tl_tiff_check_grey(const tl_tiff *tiff, const tl_tiff_page *page, tl_error *error);

/* `into` is one frame of the page's type. */
tl_status tl_tiff_decode_page(const tl_tiff *tiff, const int64_t start[3], const tl_array *into,
                              tl_error *error);
