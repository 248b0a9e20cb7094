#include "estimate/register/objective.h"

enum { MOST_TRIALS = 100 };

/* In voxels. The objective's points were picked for the start, so it holds only nearby. */
static const double FIRST_STEP = 0.25, LONGEST_STEP = 1, REACH = 4;

tl_status tl_evaluate(tl_objective *objective, const tl_affine *transform, double *value, double *slopes,
                      tl_error *error)
{
    tl_similarity similarity;
    objective->evaluations++;
    TL_TRY(objective->measure(objective->self, transform, slopes ? TL_WITH_GRADIENT : TL_VALUE_ALONE,
                              &similarity, error));
    *value = similarity.value;
    if (!slopes) return TL_OK;
    tl_affine sum = {0};
    for (int part = 0; part < similarity.parts; part++)
        for (int i = 0; i < 12; i++) sum.rows[i / 4][i % 4] += similarity.gradients[part].rows[i / 4][i % 4];
    tl_motion_slopes(&objective->motions, &sum, slopes);
    return TL_OK;
}

typedef struct climber {
    int count;
    double value, slopes[TL_MOST_MOTIONS];
    double inverse[TL_MOST_MOTIONS][TL_MOST_MOTIONS]; /* of the negated Hessian */
    bool has_learnt;
} climber;

static void set_scale(climber *self, double scale)
{
    for (int i = 0; i < self->count; i++)
        for (int j = 0; j < self->count; j++) self->inverse[i][j] = i == j ? scale : 0;
}

static void learn(climber *self, const double *step, const double *new_slopes)
{
    const int count = self->count;
    double fall[TL_MOST_MOTIONS], image[TL_MOST_MOTIONS];
    for (int i = 0; i < count; i++) fall[i] = self->slopes[i] - new_slopes[i];
    const double bend = tl_inner_product(step, fall, count);
    if (!(bend > 0)) { /* still on the flank, where the slope grows */
        for (int i = 0; i < count * count; i++) self->inverse[i / count][i % count] *= 2;
        return;
    }
    if (!self->has_learnt) set_scale(self, tl_inner_product(step, step, count) / bend);
    self->has_learnt = true;
    for (int i = 0; i < count; i++) image[i] = tl_inner_product(self->inverse[i], fall, count);
    const double gain = 1 + tl_inner_product(fall, image, count) / bend;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            self->inverse[i][j] +=
                (gain * step[i] * step[j] - image[i] * step[j] - step[i] * image[j]) / bend;
}

/* Returns the step's length, which is at most `limit`. */
static double propose(const climber *self, double limit, double *step)
{
    for (int i = 0; i < self->count; i++)
        step[i] = tl_inner_product(self->inverse[i], self->slopes, self->count);
    const double length = sqrt(tl_inner_product(step, step, self->count));
    for (int i = 0; i < self->count && length > limit; i++) step[i] *= limit / length;
    return length > limit ? limit : length;
}

tl_status tl_climb(tl_objective *objective, double tolerance, tl_affine *transform, double *distance,
                   tl_error *error)
{
    const int count = objective->motions.count;
    climber self = {.count = count};
    TL_TRY(tl_evaluate(objective, transform, &self.value, self.slopes, error));
    set_scale(&self, FIRST_STEP / sqrt(tl_inner_product(self.slopes, self.slopes, count)));
    double path[TL_MOST_MOTIONS] = {0}, limit = LONGEST_STEP;
    *distance = 0;
    for (int trial = 0, short_steps = 0; trial < MOST_TRIALS && short_steps < 2 && *distance < REACH;
         trial++) {
        double step[TL_MOST_MOTIONS] = {0}, slopes[TL_MOST_MOTIONS] = {0}, value;
        const double length = propose(&self, limit, step);
        if (!(length > 0)) break;
        short_steps = length < tolerance ? short_steps + 1 : 0;
        const tl_affine next = tl_take_step(&objective->motions, transform, step);
        TL_TRY(tl_evaluate(objective, &next, &value, slopes, error));
        const double promised = tl_inner_product(step, self.slopes, count);
        if (!(value > self.value)) { /* back to the top of the parabola */
            limit = length * fmax(0.1, promised / (2 * (promised + self.value - value)));
            continue;
        }
        learn(&self, step, slopes);
        *transform = next;
        self.value = value;
        memcpy(self.slopes, slopes, sizeof slopes);
        for (int i = 0; i < count; i++) path[i] += step[i];
        *distance = sqrt(tl_inner_product(path, path, count));
        limit = LONGEST_STEP;
    }
    return TL_OK;
}
