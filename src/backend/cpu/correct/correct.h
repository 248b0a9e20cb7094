/* What the CPU's corrections ask of an instruction set, and of each other. */
#pragma once

#include "backend/correcting.h"

typedef struct tl_correction_kernels {
    /* One row of frames into `values`, which is whole vectors long. Returns how many pixels it repaired. */
    int64_t (*integrals)(const tl_filtering *problem, const tl_array *frames, int64_t view, int64_t row,
                         float *values);
    /* From three rows, the middle one. Returns how many pixels it replaced. */
    int64_t (*replace_outliers)(const tl_outliers *outliers, const float *const rows[3], int64_t columns,
                                float *line);
    /* From one row's sinogram to its planes TL_CHANGES and TL_FAULTY. */
    void (*find_stripes)(const tl_stripes *stripes, const tl_array *lines, int64_t row);
    void (*subtract_stripes)(const tl_stripes *stripes, const tl_array *lines, int64_t row,
                             int64_t first_view, int64_t views);
    /* The two halves of phase retrieval, for one row of views 2 pair and 2 pair + 1. */
    void (*to_spectrum)(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row);
    void (*from_spectra)(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row);
} tl_correction_kernels;
