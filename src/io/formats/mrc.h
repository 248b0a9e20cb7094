/* The header of MRC2014. */
#pragma once

#include "io/format.h"

typedef struct tl_mrc_header {
    int32_t size[3], mode, start[3]; /* columns, rows and sections */
    int32_t sampling[3];             /* along x, y and z, as are the next */
    float cell[3], cell_degrees[3];
    int32_t axes[3]; /* of the columns, rows and sections, where 1 is x */
    float lowest, highest, mean;
    int32_t space_group, extended_bytes, extra[2], extended_type, version, more_extra[10];
    int32_t imod_stamp, imod_flags, imod_extra[9];
    float origin[3];
    char map[4];
    uint8_t machine[4];
    float deviation;
    int32_t label_count;
    char labels[10][80];
} tl_mrc_header;

_Static_assert(sizeof(tl_mrc_header) == 1024, "the fields must have no padding");

#define TL_ANGSTROM 1e-7 /* in millimetres */

static inline bool tl_mrc_type(int32_t mode, tl_type *type)
{
    *type = mode == 0    ? TL_INT8
            : mode == 1  ? TL_INT16
            : mode == 6  ? TL_UINT16
            : mode == 12 ? TL_FLOAT16
                         : TL_FLOAT32;
    return *type != TL_FLOAT32 || mode == 2;
}

/* Whether a reader from tl_mrc_open has a volume's space group, as some writers give stacks too. */
bool tl_mrc_claims_volume(const tl_reader *reader);
