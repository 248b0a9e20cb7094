/* Names with one wording as a table: each number that changes from name to name is a field. */
#pragma once

#include "io/listing.h"

enum { TL_MAX_FIELDS = 16, TL_MAX_NAME_NUMBERS = 128 }; /* a name of 255 bytes has no room for more numbers */

typedef enum tl_field_kind {
    TL_FIELD_WHOLE, /* as a frame's number is */
    TL_FIELD_REAL,  /* it has a sign or a fraction, as an angle may */
    TL_FIELD_CLOCK  /* a time of day, in one number or three */
} tl_field_kind;

typedef enum tl_spacing { TL_REPEATING, TL_UNEVEN, TL_GAPPED, TL_EVEN } tl_spacing;

typedef struct tl_field {
    tl_field_kind kind;
    int number;         /* which of a name's numbers it is */
    bool may_be_signed; /* every name has a dash where a sign could be */
    bool is_label;      /* it follows a word, as in scan2 */
    int64_t unit;       /* what 1 is in `values` */
    int64_t *values;    /* one for each file */
    int64_t *order;     /* the files, by rising value */
    int64_t distinct;   /* how many different values there are */
    tl_spacing spacing;
    double step;    /* the usual one */
    int64_t places; /* files and gaps together, if it is gapped or even */
    int64_t flaw; /* unless it is even: where in `order` the file stands that has the wrong step before it */
} tl_field;

typedef struct tl_fields {
    tl_field of[TL_MAX_FIELDS + 2]; /* with a clock, and room to try another reading */
    int count;
} tl_fields;

/* Both take two files or more. `fields` starts zeroed; free it even if they fail. */
tl_status tl_read_name_fields(const tl_listing *files, tl_fields *fields, tl_error *error);
/* Only the field under the one mark of `pattern`. The names' wording may differ. */
tl_status tl_read_marked_field(const tl_listing *files, const char *pattern, tl_fields *fields,
                               tl_error *error);
void tl_fields_free(tl_fields *fields);

/* From the file before `rank` in the field's order to the one at it: in values, and in whole steps. */
int64_t tl_field_rise(const tl_field *field, int64_t rank);
int64_t tl_field_steps(const tl_field *field, int64_t rank);
