/* The solvers' fused steps on vectors. Each is defined here for one element, for the host and the GPU alike.
 */
#pragma once

#include "backend/backend.h"

#include <math.h>

/* Operands in brackets may be NULL: a factor is then 1, and a term 0. `w` holds weights, and may always be
 * NULL. `s` is `given`. What follows a semicolon is summed over the elements. */
#define TL_FOR_EACH_VECTOR_STEP(X)                                                                           \
    X(TL_PRODUCT)      /* a = value [x] [y] */                                                               \
    X(TL_LARGER)       /* a = max(a, x) */                                                                   \
    X(TL_TRANSMISSION) /* a = w exp(-max(x, 0)) */                                                           \
    X(TL_INVERSE)      /* a = w / max(a, value) */                                                           \
    X(TL_DOTS)         /* ; w [x] [y], w x x */                                                              \
    X(TL_CHANGE)       /* a = x; (x - a)^2, x^2 */                                                           \
    X(TL_RESIDUAL)     /* a = [y] (x - a); w (x - a)^2 */                                                    \
    X(TL_EXCESS)       /* a = w (max(x, 0) - a) / max(a, value) where a > 0; w (x - a)^2 */                  \
    X(TL_DESCEND)      /* a = a + [x] [y] [z] within the bounds, or 0 where y is */                          \
    X(TL_CG_MOVE)      /* a += sign (s0 - value s2) / (s1 + value s3) x, [b] = w a; w a^2 */                 \
    X(TL_CG_GRADIENT)  /* a = w (a - value x); a^2 */                                                        \
    X(TL_CG_TURN)      /* a = x + s0 / older0 a; a y, a^2 */                                                 \
    X(TL_OVERSHOOT)    /* ; (x - y) (y - z) / w, where w > 0 */                                              \
    X(TL_EXTRAPOLATE)  /* k = s0 > 0 ? 0 : older0 + 1, a = x + k / (k + 3) (x - b), b = x; k, once */

#define TL_NAME(name) name,
typedef enum tl_vector_step { TL_FOR_EACH_VECTOR_STEP(TL_NAME) } tl_vector_step;
#undef TL_NAME

/* A GPU's first pass leaves up to this many pairs of sums in `scratch`. */
enum { TL_VECTOR_PARTS = 1024 };

/* Every pointer is in the table's own memory, so no step waits for a scalar. */
typedef struct tl_vector_call {
    tl_vector_step step;
    int64_t count;
    float *a, *b;
    const float *x, *y, *z, *w;
    float value, sign, lower, upper;
    const double *given, *older;
    double *sums[2]; /* each may be NULL, and may be among the given */
    bool add;        /* to what the sums hold */
    double *scratch;
} tl_vector_call;

TL_INLINE float tl_factor(const float *values, int64_t i) { return values ? values[i] : 1; }
TL_INLINE float tl_at_least(float value, float least) { return value < least ? least : value; }
TL_INLINE float tl_within(float value, float lower, float upper)
{
    return value < lower ? lower : value > upper ? upper : value;
}

TL_INLINE double tl_quotient(double above, double below) { return below > 0 ? above / below : 0; }

/* What a step takes from the scalars, once for all its elements. */
TL_INLINE double tl_step_coefficient(tl_vector_step step, const tl_vector_call *call)
{
    const double *s = call->given;
    if (step == TL_CG_MOVE)
        return call->sign * tl_quotient(s[0] - call->value * s[2], s[1] + call->value * s[3]);
    if (step == TL_CG_TURN) return tl_quotient(s[0], call->older[0]);
    if (step == TL_EXTRAPOLATE) return s[0] > 0 ? 0 : call->older[0] + 1;
    return 0;
}

/* `step` is a constant wherever this is used, so each kernel holds only its own case. */
__attribute__((always_inline)) TL_INLINE void tl_step_element(tl_vector_step step, const tl_vector_call *call,
                                                              float coefficient, int64_t i, double sums[2])
{
    float *a = call->a;
    const float x = tl_factor(call->x, i), y = tl_factor(call->y, i), w = tl_factor(call->w, i);
    switch (step) {
    case TL_PRODUCT:
        a[i] = call->value * x * y;
        break;
    case TL_LARGER:
        a[i] = tl_at_least(a[i], x);
        break;
    case TL_TRANSMISSION:
        a[i] = w * expf(-tl_at_least(x, 0));
        break;
    case TL_INVERSE:
        a[i] = w / tl_at_least(a[i], call->value);
        break;
    case TL_DOTS:
        sums[0] += (double)(w * x) * y;
        sums[1] += (double)(w * x) * x;
        break;
    case TL_CHANGE:
        sums[0] += (double)(x - a[i]) * (x - a[i]);
        sums[1] += (double)x * x;
        a[i] = x;
        break;
    case TL_RESIDUAL:
        sums[0] += (double)(w * (x - a[i])) * (x - a[i]);
        a[i] = y * (x - a[i]);
        break;
    case TL_EXCESS:
        sums[0] += (double)(w * (x - a[i])) * (x - a[i]);
        a[i] = a[i] > 0 ? w * (tl_at_least(x, 0) - a[i]) / tl_at_least(a[i], call->value) : 0;
        break;
    case TL_DESCEND: {
        float moved = a[i] + (call->x ? x * y * tl_factor(call->z, i) : 0);
        a[i] = y != 0 ? tl_within(moved, call->lower, call->upper) : 0;
        break;
    }
    case TL_CG_MOVE: {
        float moved = a[i] += coefficient * x;
        if (call->b) call->b[i] = w * moved;
        sums[0] += (double)w * moved * moved;
        break;
    }
    case TL_CG_GRADIENT: {
        float slope = a[i] = w * (a[i] - call->value * x);
        sums[0] += (double)slope * slope;
        break;
    }
    case TL_CG_TURN: {
        float direction = a[i] = x + coefficient * a[i];
        sums[0] += (double)direction * y;
        sums[1] += (double)direction * direction;
        break;
    }
    case TL_OVERSHOOT:
        sums[0] += w > 0 ? (double)((x - y) / w) * (y - call->z[i]) : 0;
        break;
    case TL_EXTRAPOLATE:
        a[i] = x + coefficient / (coefficient + 3) * (x - call->b[i]);
        call->b[i] = x;
        if (i == 0) sums[0] += coefficient;
        break;
    }
}

/* The proximal step of total variation, by ascent on its dual. With K the forward differences per millimetre,
 * the primal pass makes `volume` = from + steps (descent - K^T duals) within the bounds, or 0 where the step
 * is. The dual pass moves the duals along K volume, and keeps their length within `radius`. */
typedef struct tl_variation_call {
    bool dual;
    int64_t size[3];
    float per_millimetre[3]; /* 0 along an axis of one voxel */
    float *volume;
    float *duals[3]; /* NULL along such an axis; they start as zeros, and stay so on the last face */
    const float *from, *descent, *steps;
    float lower, upper;
    float radius, softness; /* the second is Huber's threshold over the radius */
} tl_variation_call;

TL_INLINE void tl_variation_primal(const tl_variation_call *call, int64_t i)
{
    const int64_t strides[3] = {1, call->size[0], call->size[0] * call->size[1]};
    float pull = call->descent[i], step = call->steps[i];
    for (int axis = 0; axis < 3; axis++) {
        const float *dual = call->duals[axis];
        if (dual)
            pull +=
                call->per_millimetre[axis] * (dual[i] - (i >= strides[axis] ? dual[i - strides[axis]] : 0));
    }
    call->volume[i] = step > 0 ? tl_within(call->from[i] + step * pull, call->lower, call->upper) : 0;
}

/* Gershgorin's circles bound the dual's curvature at each voxel, and any step below twice its inverse
 * converges. */
TL_INLINE void tl_variation_dual(const tl_variation_call *call, int64_t i, const bool has_next[3])
{
    const int64_t strides[3] = {1, call->size[0], call->size[0] * call->size[1]};
    const float *scale = call->per_millimetre;
    float slopes[3] = {0, 0, 0}, curvature = 0, squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (!has_next[axis]) continue;
        slopes[axis] = scale[axis] * (call->volume[i + strides[axis]] - call->volume[i]);
        curvature = tl_at_least(scale[axis] * (call->steps[i] + call->steps[i + strides[axis]]), curvature);
    }
    if (!(curvature > 0)) return;
    const float inverse_step = curvature * (scale[0] + scale[1] + scale[2]) * (2 / 1.8F);
    const float shrink = 1 / ((inverse_step + call->softness) * call->radius);
    for (int axis = 0; axis < 3; axis++) {
        if (has_next[axis]) slopes[axis] = (inverse_step * call->duals[axis][i] + slopes[axis]) * shrink;
        squared += slopes[axis] * slopes[axis];
    }
    const float length = call->radius / sqrtf(tl_at_least(squared, 1));
    for (int axis = 0; axis < 3; axis++)
        if (has_next[axis]) call->duals[axis][i] = slopes[axis] * length;
}

/* Sums are in double, in an order that depends only on the count. */
typedef struct tl_vector_table {
    tl_status (*step)(tl_context *context, const tl_vector_call *call, tl_error *error);
    tl_status (*variation)(tl_context *context, const tl_variation_call *call, tl_error *error);
} tl_vector_table;

#ifdef __cplusplus
extern "C" {
#endif

/* The host's table works with any context's threads. */
extern const tl_vector_table tl_host_vector, tl_cuda_vector;

#ifdef __cplusplus
}
#endif
