/* Sorting by fixed exchanges, which keeps the values in registers. The includer defines `sortable`,
 * NETWORK_INLINE, UNROLLED, and `smaller` and `larger` of two sortables. */
#pragma once

#include "backend/correcting.h"

NETWORK_INLINE void order_pair(sortable *low, sortable *high)
{
    sortable least = smaller(*low, *high);
    *high = larger(*low, *high);
    *low = least;
}

/* A bitonic sort, in which each merge begins by folding its run in half. */
NETWORK_INLINE void sort_views(sortable values[TL_SORTED_VIEWS])
{
    enum { MERGES = 6 };
    UNROLLED
    for (int merge = 0; merge < MERGES; merge++) {
        UNROLLED
        for (int step = 0; step < MERGES; step++) {
            if (step > merge) continue;
            int flipped = step == 0 ? (2 << merge) - 1 : 1 << (merge - step);
            UNROLLED
            for (int i = 0; i < TL_SORTED_VIEWS; i++)
                if (i < (i ^ flipped)) order_pair(&values[i], &values[i ^ flipped]);
        }
    }
}

NETWORK_INLINE sortable median_of_three(sortable a, sortable b, sortable c)
{
    return larger(smaller(a, b), smaller(larger(a, b), c));
}

NETWORK_INLINE sortable median_of_nine(sortable square[3][3])
{
    sortable lows[3], middles[3], highs[3];
    UNROLLED
    for (int i = 0; i < 3; i++) {
        lows[i] = smaller(smaller(square[i][0], square[i][1]), square[i][2]);
        middles[i] = median_of_three(square[i][0], square[i][1], square[i][2]);
        highs[i] = larger(larger(square[i][0], square[i][1]), square[i][2]);
    }
    return median_of_three(larger(larger(lows[0], lows[1]), lows[2]),
                           median_of_three(middles[0], middles[1], middles[2]),
                           smaller(smaller(highs[0], highs[1]), highs[2]));
}
