/* The solvers' fused steps on vectors. Each is defined here for one element, for the host and the GPU alike.
 */
#pragma once

#include "backend/backend.h"
#include "backend/ramp_step.h"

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
    X(TL_SCALE_ADD)    /* a = x + value a */                                                                 \
    X(TL_EXTRAPOLATE)  /* a = 2 x - b, b = x; (x - b) (a - b), (a - b)^2 */                                  \
    X(TL_CAUTION)      /* ; the next caution, which is older0 if older1 > 0, and its rise */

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

/* Successive steps are a power iteration, and `ratio` is its eigenvalue. A mode whose gain g is too high
 * swings by a root of z^2 - 2 (1 - g) z + 1 - g, which passes -1 at g = 4/3. This brings its gain to 1. */
TL_INLINE double tl_next_caution(double caution, double ratio)
{
    const double widest_swing = -0.7, most = 1e4; /* rounding swings too, once nothing else is left */
    return ratio < widest_swing ? fmin((1 + caution) * (1 - ratio) * (1 - ratio) / (1 - 2 * ratio) - 1, most)
                                : caution;
}

/* What a step takes from the scalars, once for all its elements. */
TL_INLINE double tl_step_coefficient(tl_vector_step step, const tl_vector_call *call)
{
    const double *s = call->given;
    if (step == TL_CG_MOVE)
        return call->sign * tl_quotient(s[0] - call->value * s[2], s[1] + call->value * s[3]);
    if (step == TL_CG_TURN) return tl_quotient(s[0], call->older[0]);
    if (step == TL_CAUTION)
        return tl_next_caution(call->older[0], call->older[1] > 0 ? 0 : tl_quotient(s[0], s[1]));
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
    case TL_SCALE_ADD:
        a[i] = x + call->value * a[i];
        break;
    case TL_EXTRAPOLATE: {
        const float newer = x - call->b[i], older = a[i] - call->b[i];
        sums[0] += (double)newer * older;
        sums[1] += (double)older * older;
        a[i] = x + newer;
        call->b[i] = x;
        break;
    }
    case TL_CAUTION:
        sums[0] += coefficient;
        sums[1] += coefficient - call->older[0];
        break;
    }
}

/* The proximal step of a penalty on slopes, by ascent on its dual. With K the forward differences per
 * millimetre, the primal pass makes `volume` = from - step K^T duals within the bounds and the support. The
 * dual pass moves the duals towards the penalty's derivative at K volume. */
typedef struct tl_variation_call {
    bool dual;
    int64_t size[3];
    float per_millimetre[3]; /* 0 along an axis of one voxel */
    float *volume;
    float *duals[3]; /* NULL along such an axis; they start as zeros, and stay so on the last face */
    const float *from, *support; /* the second may be NULL */
    float step, lower, upper;
    float radius, softness; /* the penalty's weight, and its threshold over that */
    float per_threshold;    /* for q-GGMRF; 0 for total variation */
} tl_variation_call;

TL_INLINE void tl_variation_primal(const tl_variation_call *call, int64_t i)
{
    const int64_t strides[3] = {1, call->size[0], call->size[0] * call->size[1]};
    float pull = 0;
    for (int axis = 0; axis < 3; axis++) {
        const float *dual = call->duals[axis];
        if (dual)
            pull +=
                call->per_millimetre[axis] * (dual[i] - (i >= strides[axis] ? dual[i - strides[axis]] : 0));
    }
    const float moved = tl_within(call->from[i] + call->step * pull, call->lower, call->upper);
    call->volume[i] = tl_factor(call->support, i) != 0 ? moved : 0;
}

/* t over the derivative of t^2 / (1 + |t|^0.8), which is q-GGMRF's potential with p = 2 and q = 1.2. */
TL_INLINE float tl_qggmrf_softness(float t)
{
    const float u = powf(fabsf(t), 0.8F);
    return (1 + u) * ((1 + u) / (2 + 1.2F * u));
}

/* The dual's curvature is at most 4 step |scale|^2, and any step below twice its inverse converges. */
TL_INLINE void tl_variation_dual(const tl_variation_call *call, int64_t i, const bool has_next[3])
{
    const int64_t strides[3] = {1, call->size[0], call->size[0] * call->size[1]};
    const float *scale = call->per_millimetre;
    const float inverse_step = call->step *
                               (scale[0] * scale[0] + scale[1] * scale[1] + scale[2] * scale[2]) * (4 / 1.8F),
                shrink = 1 / ((inverse_step + call->softness) * call->radius);
    float duals[3] = {0, 0, 0}, squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (!has_next[axis]) continue;
        const float slope = scale[axis] * (call->volume[i + strides[axis]] - call->volume[i]),
                    moved = inverse_step * call->duals[axis][i] + slope;
        duals[axis] =
            call->per_threshold == 0
                ? moved * shrink
                : moved / (inverse_step + call->softness * tl_qggmrf_softness(slope * call->per_threshold));
        squared += duals[axis] * duals[axis];
    }
    const float length = call->per_threshold == 0 ? call->radius / sqrtf(tl_at_least(squared, 1)) : 1;
    for (int axis = 0; axis < 3; axis++)
        if (has_next[axis]) call->duals[axis][i] = duals[axis] * length;
}

/* Sums are in double, in an order that depends only on the count. */
typedef struct tl_vector_table {
    tl_status (*step)(tl_context *context, const tl_vector_call *call, tl_error *error);
    tl_status (*variation)(tl_context *context, const tl_variation_call *call, tl_error *error);
    tl_status (*ramp)(tl_context *context, const tl_ramp_call *call, tl_error *error);
} tl_vector_table;

#ifdef __cplusplus
extern "C" {
#endif

/* The host's table works with any context's threads. */
extern const tl_vector_table tl_host_vector, tl_cuda_vector;

#ifdef __cplusplus
}
#endif
