/* Headers that are lines of keys and values, and the samples that they lead to. */
#pragma once

#include "io/reader.h"

#include <stdio.h>

typedef struct tl_header {
    char *text;    /* for free() */
    int64_t bytes; /* up to the end of its last line */
    char separator;
} tl_header;

/* Opens a file whose header ends with the first line for which `is_last` holds, or else with the file. */
typedef tl_status tl_header_interpreter(tl_block_reader *block, const tl_header *header, tl_error *error);
tl_status tl_open_with_header(const char *path, char separator, bool (*is_last)(const char *line),
                              tl_header_interpreter *interpret, tl_reader **reader, tl_error *error);

typedef struct tl_field {
    char text[1024];
} tl_field;

/* The value under the first of `keys` that is there, without spaces around it; or an empty one. Spaces
 * separate the keys, and the header's keys are compared without theirs, in any case. */
tl_field tl_header_field(const tl_header *header, const char *keys);

/* Reads `count` numbers, between which there may be brackets and commas. Returns what follows, or NULL. */
const char *tl_take_numbers(const char *text, double *numbers, int count);

/* A field of exactly `count` numbers. If it is absent, they keep their values. */
tl_status tl_header_numbers(const tl_header *header, const char *keys, double *numbers, int count,
                            tl_error *error);

/* The same for whole numbers from `least` up. They must be there if the first is below `least` to begin with.
 */
tl_status tl_header_integers(const tl_header *header, const char *keys, int64_t least, int64_t *integers,
                             int count, tl_error *error);

/* Moves the reader from its header's file to the one of this name beside it. */
tl_status tl_turn_to_data_file(tl_block_reader *block, const char *name, tl_error *error);

/* Sets `samples` for the reader's array, and checks that they are all there. An offset of -1 stands for the
 * end of the file. */
tl_status tl_locate_samples(tl_block_reader *block, int64_t offset, bool big_endian, tl_error *error);

/* Gives a flat image, whose third axis is zero, slices of 1 mm at right angles to it. */
void tl_complete_placement(tl_affine *placement);

void tl_print_numbers(FILE *stream, const double *numbers, int count, const char *between);
