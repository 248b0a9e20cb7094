/* Kriging: of all weights that see a step between the two sides, those that see least of smooth motion. */
#include "estimate/centre/pairing.h"

#include "core/cholesky.h"
#include "core/numbers.h"

enum { VIEWS = TL_SEAM_VIEWS };

/* Noise, as a share of the details' variance. It keeps the weights small. */
static const double NOISE = 1e-3;

static int side_of(int view) { return view >= TL_SEAM_SIDE; }

double tl_seam_weights(const tl_pairing *pairing, double fan_angle, double persistence,
                       float weights[TL_SEAM_VIEWS])
{
    double directions[VIEWS], covariance[VIEWS * VIEWS], solved[2][VIEWS] = {{0}};
    for (int i = 0; i < VIEWS; i++) {
        directions[i] = pairing->views[i].angle + (side_of(i) ? fan_angle - TL_PI : -fan_angle);
        solved[side_of(i)][i] = 1;
        for (int j = 0; j <= i; j++) {
            double apart = (directions[i] - directions[j]) / persistence;
            covariance[i * VIEWS + j] = exp(-apart * apart / 2) + (i == j ? NOISE : 0);
        }
    }
    tl_cholesky_factor(covariance, VIEWS);
    for (int side = 0; side < 2; side++) tl_cholesky_solve(covariance, VIEWS, solved[side]);

    /* Lagrange multipliers make the first side add up to 1, and the second to -1. */
    double sums[2][2] = {{0}};
    for (int i = 0; i < VIEWS; i++)
        for (int side = 0; side < 2; side++) sums[side_of(i)][side] += solved[side][i];
    double determinant = sums[0][0] * sums[1][1] - sums[0][1] * sums[1][0];
    double first = (sums[1][1] + sums[0][1]) / determinant, second = -(sums[0][0] + sums[1][0]) / determinant;
    double mismatch = first - second;
    for (int i = 0; i < VIEWS; i++) {
        double weight = first * solved[0][i] + second * solved[1][i];
        weights[i] = (float)(side_of(i) ? -weight : weight);
        mismatch -= NOISE * weight * weight;
    }
    return fmax(mismatch, 0);
}
