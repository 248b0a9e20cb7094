/* At a true match, every region of the images agrees on the peak, and the peak is sharp. At a false one,
 * regions pull hard in different directions, and only balance. The ratio of that pull to the sharpness is a
 * standard error, which needs no model of the noise and no threshold on the metric. */
#include "estimate/register/objective.h"

#include "core/numbers.h"

/* In voxels. Noise is not correlated as far as the second. */
static const double NEAR = 0.5, FAR = 3, RIDGE_TOLERANCE = 0.02;

/* Of the strongest direction's sharpness. Below the second is a symmetry, which only interpolation breaks. */
static const double WEAK_SHARE = 0.05, LEAST_SHARE = 2e-3;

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
                                 double *curvatures, tl_error *error)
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
    for (int k = 0; k < count; k++) curvatures[k] = -hessian[k][k] / (4 * NEAR);
    return TL_OK;
}

/* The best that the other directions make of a transform that has moved along direction `held`. */
static tl_status find_ridge(tl_objective *objective, matrix directions, int held, tl_affine *transform,
                            tl_error *error)
{
    tl_objective others = *objective;
    others.motions.count = 0;
    for (int k = 0; k < objective->motions.count; k++)
        if (k != held)
            others.motions.fields[others.motions.count++] =
                tl_mix_motions(&objective->motions, directions[k]);
    double distance;
    const tl_status status = tl_climb(&others, RIDGE_TOLERANCE, transform, &distance, error);
    objective->evaluations = others.evaluations;
    return status;
}

/* The higher of the values on the two sides. A weak direction is not known well enough to stay on its ridge.
 */
static tl_status value_far_off(tl_objective *objective, const tl_affine *peak, matrix directions, int which,
                               bool is_weak, double *highest, tl_error *error)
{
    *highest = -INFINITY;
    for (int side = -1; side <= 1; side += 2) {
        double step[TL_MOST_MOTIONS], value;
        for (int i = 0; i < objective->motions.count; i++) step[i] = side * FAR * directions[which][i];
        tl_affine moved = tl_take_step(&objective->motions, peak, step);
        if (is_weak) TL_TRY(find_ridge(objective, directions, which, &moved, error));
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

tl_status tl_judge_peak(tl_objective *objective, const tl_affine *transform, tl_peak *peak, tl_error *error)
{
    tl_similarity top;
    matrix directions;
    double curvatures[TL_MOST_MOTIONS] = {0}, least = INFINITY, most = 0;
    objective->evaluations++;
    TL_TRY(objective->measure(objective->self, transform, TL_IN_PARTS, &top, error));
    TL_TRY(find_directions(objective, transform, directions, curvatures, error));
    const double weak = WEAK_SHARE * tl_range_of(curvatures, objective->motions.count).high;
    *peak = (tl_peak){top.value, 0, 0};
    for (int k = 0; k < objective->motions.count; k++) {
        double beside;
        TL_TRY(value_far_off(objective, transform, directions, k, curvatures[k] < weak, &beside, error));
        const double sharpness = 2 * (top.value - beside) / (FAR * FAR),
                     pull = sqrt(squared_pull(&objective->motions, &top, directions[k]));
        peak->error = hypot(peak->error, pull / fmax(curvatures[k], sharpness));
        peak->doubt = hypot(peak->doubt, pull / sharpness);
        least = fmin(least, sharpness);
        most = fmax(most, sharpness);
    }
    if (!(least > LEAST_SHARE * most)) peak->doubt = INFINITY;
    return TL_OK;
}
