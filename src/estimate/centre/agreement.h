/* How well the views agree with each other, once the axis is found. */
#pragma once

#include "estimate/centre/bands.h"

/* What is left between the two sides' slopes, on one level. */
typedef struct tl_mismatch {
    double samples, squares, fourth_powers;
    double energy;    /* of the slopes themselves, on both sides */
    double stiffness; /* the squares that a shift of one pixel would add */
} tl_mismatch;

typedef struct tl_agreement {
    tl_mismatch levels[TL_MOST_LEVELS];
    /* The RMS pixels by which views lie apart from their opposites or their neighbours, beyond what noise
     * explains. Large moves are underrated. */
    double motion;
} tl_agreement;

tl_status tl_measure_agreement(const tl_bands *bands, tl_axis axis, tl_agreement *agreement, tl_error *error);

/* The mismatch that one has beyond another's. */
typedef struct tl_excess {
    double times;  /* as much, surely */
    double pixels; /* the RMS shift that would add as much */
} tl_excess;

/* On the level where it is most times. There is none unless `better` matches well there, and matches surely
 * worse on no level. */
tl_excess tl_excess_over(const tl_agreement *worse, const tl_agreement *better);
