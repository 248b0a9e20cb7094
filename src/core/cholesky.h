/* Small symmetric systems. A matrix is [count][count], of which only the lower triangle is read. */
#pragma once

/* In place. An unknown that the earlier ones leave without weight is left out, and solves to zero. */
void tl_cholesky_factor(double *matrix, int count);
void tl_cholesky_solve(const double *factors, int count, double *vector);
