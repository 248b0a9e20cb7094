/* Files of one picture that is decoded as a whole: PNG, JPEG and BMP. */
#pragma once

#include "io/format.h"

typedef struct tl_picture {
    const tl_input *input;
    tl_type type;
    int64_t rows, columns;
    void *greys; /* room for all of them, top row first; or NULL if only the header is wanted */
} tl_picture;

/* Reads the header, passes it to tl_describe_picture, and then fills `greys` if there is room. */
typedef tl_status tl_picture_decoder(tl_picture *picture, tl_error *error);

/* `channels` is how many samples the file has for each pixel. */
tl_status tl_describe_picture(tl_picture *picture, tl_type type, int64_t rows, int64_t columns, int channels,
                              tl_error *error);

tl_status tl_open_picture(const char *path, const char *format, tl_picture_decoder *decode,
                          tl_reader **reader, tl_error *error);
