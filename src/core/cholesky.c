#include "core/cholesky.h"

#include <math.h>
#include <stddef.h>

/* Of a diagonal element. Less than this is rounding. */
static const double LEAST_PIVOT = 1e-11;

/* The diagonal keeps its inverses. */
void tl_cholesky_factor(double *matrix, int count)
{
    for (ptrdiff_t i = 0; i < count; i++)
        for (ptrdiff_t j = 0; j <= i; j++) {
            double *at = &matrix[i * count + j], rest = *at;
            for (ptrdiff_t k = 0; k < j; k++) rest -= matrix[i * count + k] * matrix[j * count + k];
            if (j < i)
                *at = rest * matrix[j * count + j];
            else
                *at = rest > LEAST_PIVOT * fabs(*at) ? 1 / sqrt(rest) : 0;
        }
}

void tl_cholesky_solve(const double *factors, int count, double *vector)
{
    for (ptrdiff_t i = 0; i < count; i++) {
        for (ptrdiff_t k = 0; k < i; k++) vector[i] -= factors[i * count + k] * vector[k];
        vector[i] *= factors[i * count + i];
    }
    for (ptrdiff_t i = count - 1; i >= 0; i--) {
        for (ptrdiff_t k = i + 1; k < count; k++) vector[i] -= factors[k * count + i] * vector[k];
        vector[i] *= factors[i * count + i];
    }
}
