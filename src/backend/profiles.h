/* Medians and means along one row's profile. The includer defines `real` and PROFILE_INLINE. */
#pragma once

#include <math.h>

PROFILE_INLINE real least(real a, real b) { return a < b ? a : b; }
PROFILE_INLINE real most(real a, real b) { return a > b ? a : b; }
PROFILE_INLINE real size_of(real a) { return a < 0 ? -a : a; }
PROFILE_INLINE real within_unit(real a) { return least(most(a, 0), 1); }

/* The value of this rank among finite ones. It moves none, so threads may share them. */
PROFILE_INLINE real ranked(const real *values, int count, int rank)
{
    real low = -INFINITY, high = INFINITY;
    for (int at = rank, untried = count; untried > 0;) {
        /* A GPU's threads skip on their own, and meet again to count. */
        real guess;
        do {
            guess = values[at];
            at = at + 1 < count ? at + 1 : 0;
        } while (--untried > 0 && (guess <= low || guess >= high));
        int below = 0, up_to = 0;
        for (int i = 0; i < count; i++) {
            below += values[i] < guess;
            up_to += values[i] <= guess;
        }
        if (below > rank)
            high = guess;
        else if (up_to <= rank)
            low = guess;
        else
            return guess;
    }
    return 0;
}

/* Windows shrink near the ends, to stay centred. */
PROFILE_INLINE int half_window(int columns, int column, int width)
{
    int room = column < columns - 1 - column ? column : columns - 1 - column;
    return room < width / 2 ? room : width / 2;
}

PROFILE_INLINE real median_around(const real *profile, int columns, int column, int width)
{
    int half = half_window(columns, column, width);
    return ranked(profile + column - half, 2 * half + 1, half);
}

PROFILE_INLINE real mean_of(const real *values, int count)
{
    real sum = 0;
    for (int i = 0; i < count; i++) sum += values[i];
    return sum / (real)count;
}

PROFILE_INLINE real mean_around(const real *profile, int columns, int column, int width)
{
    int half = half_window(columns, column, width);
    return mean_of(profile + column - half, 2 * half + 1);
}
