/* Cuts a resampling into sheaves: thick planes that lie along the rows of both the image and the output. So a
 * sheaf is made of whole rows of each, and however the image is turned, each row is read about once. */
#pragma once

#include "ops/fbp/window.h"
#include <tomolith/sample.h>

typedef struct tl_sheaving {
    /* Given. */
    tl_affine matrix;
    int64_t image[3], output[3]; /* z, y, x */
    int64_t room;                /* for rows of the image */

    int64_t step; /* slices that have the same rows in a sheaf, in both arrays */
    /* The planes' normals, as y and z. Each has a length of 1, and a y that is not negative. */
    double across_image[2], across_output[2];
    double start, end; /* of the output, along its normal */
    int64_t most_held; /* rows, by any sheaf */
} tl_sheaving;

typedef struct tl_sheaf {
    double from, to;    /* along the output's normal */
    double low, high;   /* along the image's */
    tl_scan_window box; /* around the rows that it reads, with slices for views */
    /* Rows from one slice of the box to the next, in memory. Slices overlap, but not in the rows they read.
     */
    int64_t pitch;
    int64_t rows_read;
} tl_sheaf;

/* The rows that its box takes in memory. */
static inline int64_t tl_sheaf_held(const tl_sheaf *sheaf)
{
    return (sheaf->box.views - 1) * sheaf->pitch + sheaf->box.rows;
}

/* False if sheaves in that room would read the image several times over. */
bool tl_plan_sheaves(tl_sheaving *plan);

/* The thickest that fits. The first is from `start`, and the last ends at `end`. */
tl_sheaf tl_sheaf_from(const tl_sheaving *plan, double from);

/* The sheaf's rows in one step of slices, from the slice `first`, which is a multiple of the step. */
tl_scan_window tl_sheaf_output(const tl_sheaving *plan, const tl_sheaf *sheaf, int64_t first);
tl_scan_window tl_sheaf_input(const tl_sheaving *plan, const tl_sheaf *sheaf, int64_t first);
