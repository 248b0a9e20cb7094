/* What the CPU's filter hands to its kernel. */
#pragma once

#include "backend/cpu/filter/spectrum.h"
#include "backend/filtering.h"
#include "core/array.h"

extern const tl_filter_table tl_cpu_filter;

typedef struct tl_filter_plan {
    tl_filtering problem;
    tl_spectrum spectrum;
    float *taper_gains; /* by distance */
    int64_t row_pitch;  /* of rows in scratch memory: whole cache lines */
} tl_filter_plan;

/* Filters `count` rows, at most one for each lane, numbered through the whole batch. Returns how many pixels
 * it repaired. `scratch` starts on a cache line, and has row_pitch + length floats for each lane. */
typedef int64_t (*tl_row_filter)(const tl_filter_plan *plan, const tl_filter_batch *batch, int64_t first,
                                 int64_t count, float *scratch);

/* Convolves a circle for each lane, in place. They lie `pitch` apart, and `scratch` holds them all again.
 * Both start on cache lines. */
typedef void (*tl_circle_filter)(const tl_spectrum *spectrum, float *circles, int64_t pitch, float *scratch);

/* Judges again, in double, each pixel of a row whose integral is NaN. Repairs and counts the bad ones. */
int64_t tl_repair_row(const tl_filtering *problem, const tl_array *frames, int64_t view, int64_t row,
                      float *integrals);
