/* One of the volumes that are stitched. */
#pragma once

#include "core/progress.h"
#include "estimate/stitch/trust.h"
#include "io/reader.h"

/* It must stay where it was opened. */
typedef struct tl_piece {
    /* Gives floats, and 0 for what is not finite. Its placement is where the piece is thought to lie. It
     * borrows its inner reader, so it is not to be freed. */
    tl_reader reader;
    tl_array values; /* without an inner reader */
    char name[256];
    tl_type type;
    tl_trust trust;
} tl_piece;

/* From one of a reader and values. Free `trust.cells` even if this fails. */
tl_status tl_piece_open(tl_piece *piece, tl_reader *reader, const tl_array *values, const char *name,
                        tl_error *error);

tl_vector tl_piece_middle(const tl_piece *piece); /* as an index */

/* The voxels in the box around another volume, which `map` takes to their indices. It may be empty, and is
 * not cut to any shape. */
tl_region tl_box_around(const int64_t shape[3], const tl_affine *map);
tl_region tl_common_region(tl_region a, tl_region b);

/* Means of blocks of a piece's voxels, with NaN for those that were not all measured. */
typedef struct tl_block_means {
    tl_array means; /* contiguous float32, whose data is for free() */
    tl_affine placement;
} tl_block_means;

/* Reads the region once, and tells the piece's trust of any rim in it. It bins it too, unless `binned` is
 * NULL; free that even if this fails. The region has at least one block along each axis. */
tl_status tl_survey_piece(tl_piece *piece, tl_region region, const int64_t block[3],
                          tl_progress_span progress, tl_block_means *binned, tl_error *error);
