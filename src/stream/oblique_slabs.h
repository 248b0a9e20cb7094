/* Cuts a resampling into oblique slabs: thick planes that lie along the rows of both the image and the
 * output. So a slab is made of whole rows of each, and however the image is turned, each row is read about
 * once. */
#pragma once

#include "ops/fbp/window.h"
#include <tomolith/sample.h>

typedef struct tl_oblique_plan {
    /* Given. */
    tl_affine matrix;
    int64_t image[3], output[3]; /* z, y, x */
    int64_t room;                /* for rows of the image */

    int64_t step; /* slices that have the same rows in a slab, in both arrays */
    /* The planes' normals, as y and z. Each has a length of 1, and a y that is not negative. */
    double across_image[2], across_output[2];
    double start, end; /* of the output, along its normal */
    int64_t count;     /* of slabs */
} tl_oblique_plan;

typedef struct tl_oblique_slab {
    double from, to;    /* along the output's normal */
    double low, high;   /* along the image's */
    tl_scan_window box; /* around the rows that it reads, with slices for views */
    /* Rows from one slice of the box to the next, in memory. Slices overlap, but not in the rows they read.
     */
    int64_t pitch;
    int64_t rows_read;
} tl_oblique_slab;

/* The rows that its box takes in memory. */
static inline int64_t tl_oblique_held(const tl_oblique_slab *slab)
{
    return (slab->box.views - 1) * slab->pitch + slab->box.rows;
}

/* False if slabs in that room would read the image several times over. */
bool tl_plan_oblique_slabs(tl_oblique_plan *plan);

/* The thickest that fits. The first is from `start`, and the last ends at `end`. */
tl_oblique_slab tl_oblique_from(const tl_oblique_plan *plan, double from);

/* The slab's rows in one step of slices, from the slice `first`, which is a multiple of the step. */
tl_scan_window tl_oblique_output(const tl_oblique_plan *plan, const tl_oblique_slab *slab, int64_t first);
tl_scan_window tl_oblique_input(const tl_oblique_plan *plan, const tl_oblique_slab *slab, int64_t first);
