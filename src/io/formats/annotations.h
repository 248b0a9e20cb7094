/* The recipe and the value scale as lines of a text header, under keys that start with "tomolith_". Texts are
 * percent-encoded, so nothing in them can end a line or pass for a key. */
#pragma once

#include "io/reader.h"
#include "io/writer.h"

#include <stdio.h>

typedef struct tl_annotation_style {
    const char *separator; /* ends in "=", or in that and a space */
    size_t longest;        /* a longer recipe continues under numbered keys; or 0 */
    bool without_scale;    /* the header has fields of its own for slope and offset */
} tl_annotation_style;

void tl_print_annotations(FILE *header, const tl_writer *writer, const tl_annotation_style *style);

/* Other lines are ignored. */
tl_status tl_read_annotations(tl_reader *reader, const char *header, tl_error *error);

/* Takes a value scale, unless it makes no sense. */
void tl_reader_set_scale(tl_reader *reader, double slope, double offset);
