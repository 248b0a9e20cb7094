/* Kriging: of all weights that see a step between the two sides, those that see least of smooth motion. */
#include "estimate/centre/pairing.h"

#include "core/numbers.h"

enum { VIEWS = TL_SEAM_VIEWS };

/* Noise, as a share of the details' variance. It keeps the weights small. */
static const double NOISE = 1e-3;

typedef struct matrix {
    double at[VIEWS][VIEWS];
} matrix;

static int side_of(int view) { return view >= TL_SEAM_SIDE; }

/* Gauss-Jordan elimination, which needs no pivots for a covariance. */
static void solve(matrix system, double right[VIEWS][2])
{
    for (int pivot = 0; pivot < VIEWS; pivot++)
        for (int row = 0; row < VIEWS; row++) {
            if (row == pivot) continue;
            double factor = system.at[row][pivot] / system.at[pivot][pivot];
            for (int column = pivot; column < VIEWS; column++)
                system.at[row][column] -= factor * system.at[pivot][column];
            for (int side = 0; side < 2; side++) right[row][side] -= factor * right[pivot][side];
        }
    for (int row = 0; row < VIEWS; row++)
        for (int side = 0; side < 2; side++) right[row][side] /= system.at[row][row];
}

double tl_seam_weights(const tl_pairing *pairing, double fan_angle, double persistence,
                       float weights[TL_SEAM_VIEWS])
{
    double directions[VIEWS], solved[VIEWS][2] = {{0}};
    matrix covariance;
    for (int i = 0; i < VIEWS; i++) {
        directions[i] = pairing->views[i].angle + (side_of(i) ? fan_angle - TL_PI : -fan_angle);
        solved[i][side_of(i)] = 1;
        for (int j = 0; j <= i; j++) {
            double apart = (directions[i] - directions[j]) / persistence;
            covariance.at[i][j] = covariance.at[j][i] = exp(-apart * apart / 2) + (i == j ? NOISE : 0);
        }
    }
    solve(covariance, solved);

    /* Lagrange multipliers make the first side add up to 1, and the second to -1. */
    double sums[2][2] = {{0}};
    for (int i = 0; i < VIEWS; i++)
        for (int side = 0; side < 2; side++) sums[side_of(i)][side] += solved[i][side];
    double determinant = sums[0][0] * sums[1][1] - sums[0][1] * sums[1][0];
    double first = (sums[1][1] + sums[0][1]) / determinant, second = -(sums[0][0] + sums[1][0]) / determinant;
    double mismatch = first - second;
    for (int i = 0; i < VIEWS; i++) {
        double weight = first * solved[i][0] + second * solved[i][1];
        weights[i] = (float)(side_of(i) ? -weight : weight);
        mismatch -= NOISE * weight * weight;
    }
    return fmax(mismatch, 0);
}
