/* A projector's largest singular value, by Golub and Kahan's bidiagonalisation:
 *
 *   alpha u = A v - beta u
 *   beta v = A^T u - alpha v
 *
 * Power iteration costs the same for each step, but takes far more, since the slices of a volume have nearly
 * equal singular values. */
#include "core/numbers.h"
#include "ops/project/projector.h"
#include "solve/steps.h"

#include <tomolith/norm.h>

enum { MOST_STEPS = 100 };

/* The estimate can rest near the second singular value for a step or two. */
static const double SETTLED = 1e-5;
static const int QUIET_STEPS = 3;

typedef struct bidiagonal {
    double alpha[MOST_STEPS], beta[MOST_STEPS];
    int steps;
} bidiagonal;

/* Whether x^2 - B B^T is positive definite, by the pivots of its factors. */
static bool exceeds_norm(const bidiagonal *B, double x)
{
    double pivot = 1;
    for (int i = 0; i < B->steps && pivot > 0; i++) {
        const double beside = i ? B->beta[i - 1] * B->alpha[i] : 0;
        pivot = x * x - B->alpha[i] * B->alpha[i] - B->beta[i] * B->beta[i] - beside * beside / pivot;
    }
    return pivot > 0;
}

static double norm_of(const bidiagonal *B)
{
    double low = 0, high = 0;
    for (int i = 0; i < B->steps; i++) high += B->alpha[i] + B->beta[i];
    for (int halving = 0; halving < 60; halving++) {
        const double middle = (low + high) / 2;
        *(exceeds_norm(B, middle) ? &high : &low) = middle;
    }
    return high;
}

static void scale(tl_vector_space *space, const tl_array *vector, double factor)
{
    tl_step(space, (tl_vector_call){TL_PRODUCT, tl_element_count(vector->shape), .a = vector->data,
                                    .x = vector->data, .value = (float)factor});
}

/* Returns the length that it had. */
static double normalise(tl_vector_space *space, const tl_array *vector)
{
    const double length =
        sqrt(tl_measure(space, tl_element_count(vector->shape), vector->data, NULL, NULL).xx);
    if (length > 0) scale(space, vector, 1 / length);
    return length;
}

static tl_array new_array(tl_vector_space *space, const int64_t shape[3])
{
    return tl_contiguous_array(tl_new_vector(space, tl_element_count(shape)), TL_FLOAT32, TL_HOST, shape);
}

static tl_status estimate(tl_projector *plan, tl_vector_space *space, tl_apply_options use,
                          tl_progress_span whole, double *norm)
{
    const tl_ray_space *rays = &plan->rays.space;
    const int64_t views = use.views ? use.view_count : plan->rays.count;
    const tl_array v = new_array(space, (int64_t[]){rays->size[2], rays->size[1], rays->size[0]}),
                   u = new_array(space, (int64_t[]){views, rays->rows, rays->columns});
    TL_TRY(space->status);
    /* Near the answer where the weights are positive, and with no symmetry that could hide it where not. */
    for (int64_t i = 0; i < tl_element_count(v.shape); i++)
        ((float *)v.data)[i] = (float)(0.5 + tl_uniform((uint64_t)i));
    tl_fill(space, tl_element_count(u.shape), u.data, 0);
    normalise(space, &v);

    bidiagonal B = {0};
    tl_progress_span part = whole;
    use.add = true;
    use.progress = whole.progress ? tl_report_span : NULL;
    use.progress_user = &part;
    for (int quiet = 0; quiet < QUIET_STEPS && B.steps < MOST_STEPS;) {
        /* The end is not known, so each call takes a share of what is left. */
        const int i = B.steps++;
        part.from = 1 - pow(0.9, 2 * i);
        part.to = 1 - pow(0.9, 2 * i + 1);
        TL_TRY(tl_project(plan, &v, &u, &use, space->error));
        B.alpha[i] = normalise(space, &u);
        scale(space, &v, -B.alpha[i]);
        part.from = part.to;
        part.to = 1 - pow(0.9, 2 * i + 2);
        TL_TRY(tl_backproject(plan, &u, &v, &use, space->error));
        B.beta[i] = normalise(space, &v);
        scale(space, &u, -B.beta[i]);
        TL_TRY(space->status);
        const double before = *norm;
        *norm = norm_of(&B);
        quiet = *norm - before <= SETTLED * *norm ? quiet + 1 : 0;
    }
    return tl_report_span(&whole, 1) ? TL_OK : TL_FAIL(space->error, TL_CANCELLED, "the norm was stopped");
}

tl_status tl_projector_norm(tl_projector *projector, const tl_apply_options *options, double *norm,
                            tl_error *error)
{
    if (!projector || !norm)
        return TL_FAIL(error, TL_ERROR_INPUT, "a norm needs a projector, and a place for the result");
    if (projector->problem.options.maximum)
        return TL_FAIL(error, TL_ERROR_INPUT, "a maximum along each ray is not linear, so it has no norm");
    tl_apply_options use = tl_apply_defaults();
    TL_TRY(tl_import_sized(&use, options, error));
    if (use.views && (use.view_count < 1 || use.view_count > INT32_MAX))
        return TL_FAIL(error, TL_ERROR_INPUT, "a norm needs one or more views, and fewer than 2^31");
    *norm = 0;
    /* On the host, a projector takes arrays of any size. */
    tl_vector_space space;
    tl_space_open(&space, projector->context, true, error);
    const tl_status status =
        estimate(projector, &space, use, (tl_progress_span){use.progress, use.progress_user, 0, 1}, norm);
    tl_space_close(&space);
    return status;
}
