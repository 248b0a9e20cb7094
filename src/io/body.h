/* Writing a header and the samples after it: in its file or beside it, plain or compressed. */
#pragma once

#include "io/text.h"
#include "io/writer.h"

typedef enum tl_packing { TL_PACKING_NONE, TL_PACKING_GZIP, TL_PACKING_ZLIB } tl_packing;

enum { TL_SIZE_FIELD_DIGITS = 16 };

typedef struct tl_body_options {
    tl_packing packing;
    bool packs_header;
    bool planar;          /* each channel is a whole volume, where otherwise they lie side by side */
    const char *suffix;   /* added to the header's name for a file of the samples alone; or NULL */
    const char *size_key; /* after which a text header has room for the samples' packed length; or NULL */
} tl_body_options;

/* Writes the header to the writer's open output, and sets its kind. */
tl_status tl_start_body(tl_writer *writer, const void *header, size_t header_bytes,
                        const tl_body_options *options, tl_error *error);

/* The same for a header of text. `print` gets the writer as its subject. */
tl_status tl_start_text_body(tl_writer *writer, tl_printer *print, const tl_body_options *options,
                             tl_error *error);

/* How a header names the file of its samples. */
void tl_print_data_name(FILE *stream, const tl_writer *writer, const char *suffix);

tl_status tl_refuse_type(const tl_writer *writer, const char *format, tl_error *error);
