/* The tables for a real circular convolution by complex transforms of half its length. */
#pragma once

#include "core/status.h"

/* One, two and three times a butterfly's angle. */
typedef struct tl_twiddles {
    float cosine[3], sine[3];
} tl_twiddles;

/* Filtering the real row mixes each frequency of the complex one with its mirror image:
 * low becomes low_gain * low + i * cross_gain * conj(high), and high likewise. */
typedef struct tl_mirrored_gain {
    int32_t low, high; /* places in bit-reversed order; the same for a frequency that is its own image */
    float low_gain, high_gain, cross_gain;
} tl_mirrored_gain;

typedef struct tl_spectrum {
    int64_t points;          /* half the length */
    tl_twiddles *twiddles;   /* those for a stage of n points start at n / 4 */
    tl_mirrored_gain *gains; /* points / 2 + 1 of them, which include the inverse transform's scale */
} tl_spectrum;

int32_t tl_bit_reversed(int64_t index, int64_t points);

/* `response` is the gain at frequencies 0 to length / 2, or NULL for no gains. After a failure too, call
 * tl_spectrum_free. */
tl_status tl_spectrum_init(tl_spectrum *spectrum, int64_t length, const double *response, tl_error *error);
void tl_spectrum_free(tl_spectrum *spectrum);
