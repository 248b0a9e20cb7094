/* A volume's rigid motion: it takes the point p to R (p - centre) + centre + t. */
#pragma once

#include "core/numbers.h"
#include <tomolith/scan.h>

#include <math.h>

enum { TL_POSE_ANGLES = 6, TL_POSE_MATRIX = 12 };

/* [R t], from `count` numbers: its own rows, or degrees about x, then y, then z, and t. */
TL_INLINE tl_affine tl_pose_matrix(const double *numbers, int count)
{
    tl_affine pose = {{{1, 0, 0, numbers[3]}, {0, 1, 0, numbers[4]}, {0, 0, 1, numbers[5]}}};
    if (count == TL_POSE_MATRIX) {
        for (int i = 0; i < TL_POSE_MATRIX; i++) pose.rows[i / 4][i % 4] = numbers[i];
        return pose;
    }
    for (int axis = 0; axis < 3; axis++) {
        const double radians = tl_radians(fmod(numbers[axis], 360.)), cosine = cos(radians),
                     sine = sin(radians);
        double *from = pose.rows[(axis + 1) % 3], *towards = pose.rows[(axis + 2) % 3];
        for (int i = 0; i < 3; i++) {
            const double first = from[i];
            from[i] = first * cosine - towards[i] * sine;
            towards[i] = first * sine + towards[i] * cosine;
        }
    }
    return pose;
}
