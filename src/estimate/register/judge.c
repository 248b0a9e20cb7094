/* At a true match, every region of the images agrees on the peak, and the peak is sharp. At a false one,
 * regions pull hard in different directions, and only balance. The ratio of that pull to the sharpness is a
 * standard error, which needs no model of the noise and no threshold on the metric. */
#include "estimate/register/objective.h"

/* In voxels. Sharpness is measured further out than noise is correlated, so that a peak of noise counts as
 * flat. */
static const double NEAR = 0.5, FAR = 3;

/* A motion that costs less than this share of the dearest is a symmetry, which only interpolation breaks. */
static const double LEAST_SHARE = 2e-3;

typedef double matrix[TL_MOST_MOTIONS][TL_MOST_MOTIONS];

static void turn(double *a, double *b, double cosine, double sine)
{
    const double first = *a;
    *a = cosine * first - sine * *b;
    *b = sine * first + cosine * *b;
}

/* By Jacobi's rotations, which overwrite `symmetric`. Each is a row. */
static void find_eigenvectors(matrix symmetric, int count, matrix vectors)
{
    enum { SWEEPS = 8 };
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++) vectors[i][j] = i == j;
    for (int pair = 0; pair < SWEEPS * count * count; pair++) {
        const int p = pair / count % count, q = pair % count;
        if (q <= p || symmetric[p][q] == 0) continue;
        const double angle = atan(2 * symmetric[p][q] / (symmetric[q][q] - symmetric[p][p])) / 2,
                     cosine = cos(angle), sine = sin(angle);
        for (int i = 0; i < count; i++) turn(&symmetric[p][i], &symmetric[q][i], cosine, sine);
        for (int i = 0; i < count; i++) turn(&symmetric[i][p], &symmetric[i][q], cosine, sine);
        for (int i = 0; i < count; i++) turn(&vectors[p][i], &vectors[q][i], cosine, sine);
    }
}

/* The Hessian's own directions, among which is any motion that the images do not resist. */
static tl_status find_directions(tl_objective *objective, const tl_affine *peak, matrix directions,
                                 tl_error *error)
{
    const int count = objective->motions.count;
    matrix hessian = {{0}};
    for (int k = 0; k < count; k++)
        for (int side = -1; side <= 1; side += 2) {
            double step[TL_MOST_MOTIONS] = {0}, slopes[TL_MOST_MOTIONS], value;
            step[k] = side * NEAR;
            const tl_affine moved = tl_take_step(&objective->motions, peak, step);
            TL_TRY(tl_evaluate(objective, &moved, &value, slopes, error));
            for (int i = 0; i < count; i++) {
                hessian[k][i] += side * slopes[i];
                hessian[i][k] += side * slopes[i];
            }
        }
    find_eigenvectors(hessian, count, directions);
    return TL_OK;
}

/* The higher of the values on the two sides. */
static tl_status value_far_off(tl_objective *objective, const tl_affine *peak, const double *direction,
                               double *highest, tl_error *error)
{
    *highest = -INFINITY;
    for (int side = -1; side <= 1; side += 2) {
        double step[TL_MOST_MOTIONS], value;
        for (int i = 0; i < objective->motions.count; i++) step[i] = side * FAR * direction[i];
        const tl_affine moved = tl_take_step(&objective->motions, peak, step);
        TL_TRY(tl_evaluate(objective, &moved, &value, NULL, error));
        *highest = fmax(*highest, value);
    }
    return TL_OK;
}

static double squared_pull(const tl_motions *motions, const tl_similarity *top, const double *direction)
{
    double sum = 0, slopes[TL_MOST_MOTIONS];
    for (int part = 0; part < top->parts; part++) {
        tl_motion_slopes(motions, &top->gradients[part], slopes);
        const double pull = tl_inner_product(slopes, direction, motions->count);
        sum += pull * pull;
    }
    return sum;
}

tl_status tl_judge_peak(tl_objective *objective, tl_registration *result, tl_error *error)
{
    tl_similarity top;
    matrix directions;
    objective->evaluations++;
    TL_TRY(objective->measure(objective->self, &result->transform, TL_IN_PARTS, &top, error));
    TL_TRY(find_directions(objective, &result->transform, directions, error));
    double variance = 0, least = INFINITY, most = 0;
    for (int k = 0; k < objective->motions.count; k++) {
        double beside;
        TL_TRY(value_far_off(objective, &result->transform, directions[k], &beside, error));
        const double sharpness = 2 * (top.value - beside) / (FAR * FAR);
        variance += squared_pull(&objective->motions, &top, directions[k]) / (sharpness * sharpness);
        least = fmin(least, sharpness);
        most = fmax(most, sharpness);
    }
    result->similarity = top.value;
    result->uncertainty = least > LEAST_SHARE * most ? sqrt(variance) : INFINITY;
    return TL_OK;
}
