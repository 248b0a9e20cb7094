#include "sampling_checks.h"

#include "arrays.h"

#include <math.h>

enum { REACH = 16 }; /* past this, the cubic's weights are below 1e-9 */

static double b_spline(double distance)
{
    double d = fabs(distance);
    return d < 1 ? 2. / 3 - d * d * (1 - d / 2) : pow(fmax(0, 2 - d), 3) / 6;
}

/* The cubic's is the spline that is 1 at its own sample and 0 at all others, so it needs no prefilter. */
static double weight(tl_interpolation interpolation, double distance)
{
    if (interpolation == TL_INTERPOLATION_NEAREST) return distance >= -0.5 && distance < 0.5;
    if (interpolation == TL_INTERPOLATION_LINEAR) return fmax(0, 1 - fabs(distance));
    double sum = 0;
    for (int k = -1; k <= 2; k++) {
        double knot = floor(distance) + k;
        sum += sqrt(3) * pow(sqrt(3) - 2, fabs(knot)) * b_spline(distance - knot);
    }
    return sum;
}

double bench_interpolate(uint64_t seed, int64_t side, tl_interpolation interpolation,
                         const double position[3])
{
    const int64_t reach = interpolation == TL_INTERPOLATION_CUBIC ? REACH : 1;
    int64_t first[3], count[3];
    double weights[3][2 * REACH], sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        int64_t cell = (int64_t)floor(position[axis]);
        first[axis] = tl_max(0, cell + 1 - reach);
        count[axis] = tl_min(side, cell + 1 + reach) - first[axis];
        for (int64_t i = 0; i < count[axis]; i++)
            weights[axis][i] = weight(interpolation, position[axis] - (double)(first[axis] + i));
    }
    for (int64_t z = 0; z < count[2]; z++)
        for (int64_t y = 0; y < count[1]; y++)
            for (int64_t x = 0; x < count[0]; x++)
                sum += weights[0][x] * weights[1][y] * weights[2][z] *
                       bench_noise(seed, ((first[2] + z) * side + first[1] + y) * side + first[0] + x);
    return sum;
}
