/* Arithmetic on the vectors of a space, by name. Each is one fused pass over `n` elements, and none waits:
 * scalars stay in the space. Weights w, and operands in brackets, may be NULL for ones. */
#pragma once

#include "solve/space.h"

typedef struct tl_bounds {
    float lower, upper;
} tl_bounds;

/* Where a sum goes, if anywhere. */
typedef struct tl_sum {
    double *total;
    bool add; /* to what it holds */
} tl_sum;

/* x = value */
static inline void tl_fill(tl_vector_space *space, int64_t n, float *x, float value)
{
    tl_step(space, (tl_vector_call){TL_PRODUCT, n, .a = x, .value = value});
}

/* product = [x] [y] */
static inline void tl_multiply(tl_vector_space *space, int64_t n, float *product, const float *x,
                               const float *y)
{
    tl_step(space, (tl_vector_call){TL_PRODUCT, n, .a = product, .x = x, .y = y, .value = 1});
}

static inline void tl_assign(tl_vector_space *space, int64_t n, float *to, const float *from)
{
    tl_multiply(space, n, to, from, NULL);
}

/* x = max(x, y) */
static inline void tl_keep_larger(tl_vector_space *space, int64_t n, float *x, const float *y)
{
    tl_step(space, (tl_vector_call){TL_LARGER, n, .a = x, .x = y});
}

/* x = w / max(x, least) */
static inline void tl_invert(tl_vector_space *space, int64_t n, float *x, const float *w, float least)
{
    tl_step(space, (tl_vector_call){TL_INVERSE, n, .a = x, .w = w, .value = least});
}

/* weights = w exp(-max(integrals, 0)) */
static inline void tl_weigh_by_transmission(tl_vector_space *space, int64_t n, float *weights,
                                            const float *integrals, const float *w)
{
    tl_step(space, (tl_vector_call){TL_TRANSMISSION, n, .a = weights, .x = integrals, .w = w});
}

/* dots = sum w [x] [y], sum w [x]^2 */
static inline void tl_dot_products(tl_vector_space *space, int64_t n, double dots[2], const float *x,
                                   const float *y, const float *w)
{
    tl_step(space, (tl_vector_call){TL_DOTS, n, .x = x, .y = y, .w = w, .sums = {dots, dots + 1}});
}

/* squares = |x - previous|^2, |x|^2; previous = x */
static inline void tl_track_change(tl_vector_space *space, int64_t n, double squares[2], float *previous,
                                   const float *x)
{
    tl_step(space, (tl_vector_call){TL_CHANGE, n, .a = previous, .x = x, .sums = {squares, squares + 1}});
}

/* misfit = sum w (data - rays)^2; rays = [scales] (data - rays) */
static inline void tl_residual(tl_vector_space *space, int64_t n, float *rays, const float *data,
                               const float *scales, const float *w, tl_sum misfit)
{
    tl_step(space, (tl_vector_call){TL_RESIDUAL, n, .a = rays, .x = data, .y = scales, .w = w,
                                    .sums = {misfit.total}, .add = misfit.add});
}

/* The same misfit; rays = w (max(data, 0) - rays) / max(rays, least), or 0 where rays <= 0 */
static inline void tl_relative_residual(tl_vector_space *space, int64_t n, float *rays, const float *data,
                                        float least, const float *w, tl_sum misfit)
{
    tl_step(space, (tl_vector_call){TL_EXCESS, n, .a = rays, .x = data, .w = w, .value = least,
                                    .sums = {misfit.total}, .add = misfit.add});
}

/* x += [steps] [scales] direction within the bounds, or x = 0 where the step is. No direction only clamps. */
static inline void tl_descend(tl_vector_space *space, int64_t n, float *x, const float *steps,
                              const float *scales, const float *direction, tl_bounds bounds)
{
    tl_step(space, (tl_vector_call){TL_DESCEND, n, .a = x, .x = direction, .y = steps, .z = scales,
                                    .lower = bounds.lower, .upper = bounds.upper});
}

/* g = [support] (g - damping x); squares = |g|^2 */
static inline void tl_damp_gradient(tl_vector_space *space, int64_t n, float *g, float damping,
                                    const float *x, const float *support, double *squares)
{
    tl_step(space, (tl_vector_call){TL_CG_GRADIENT, n, .a = g, .x = x, .w = support, .value = damping,
                                    .sums = {squares}});
}

/* p = g + newer / older p; dots = p . x, p . p */
static inline void tl_conjugate(tl_vector_space *space, int64_t n, float *p, const float *g,
                                const double *newer, const double *older, const float *x, double dots[2])
{
    tl_step(space, (tl_vector_call){TL_CG_TURN, n, .a = p, .x = g, .y = x, .given = newer, .older = older,
                                    .sums = {dots, dots + 1}});
}

/* The step to the minimum along p, (q . r - damping p . x) / (q . q + damping p . p), where q = A p. */
typedef struct tl_line_search {
    const double *dots; /* q . r, q . q, p . x, p . p */
    float damping;
} tl_line_search;

/* x += alpha p */
static inline void tl_advance(tl_vector_space *space, int64_t n, float *x, tl_line_search alpha,
                              const float *p)
{
    tl_step(space, (tl_vector_call){TL_CG_MOVE, n, .a = x, .x = p, .value = alpha.damping, .sign = 1,
                                    .given = alpha.dots});
}

/* r -= alpha q; misfit = sum w r^2; and with weights, q = w r */
static inline void tl_reduce_residual(tl_vector_space *space, int64_t n, float *r, tl_line_search alpha,
                                      float *q, const float *w, double *misfit)
{
    tl_step(space,
            (tl_vector_call){TL_CG_MOVE, n, .a = r, .b = w ? q : NULL, .x = q, .w = w, .value = alpha.damping,
                             .sign = -1, .given = alpha.dots, .sums = {misfit}});
}

/* x = scale x + y */
static inline void tl_scale_and_add(tl_vector_space *space, int64_t n, float *x, float scale, const float *y)
{
    tl_step(space, (tl_vector_call){TL_SCALE_ADD, n, .a = x, .x = y, .value = scale});
}

/* swing = (next - x) . (ahead - x), |ahead - x|^2; ahead = 2 next - x; x = next */
static inline void tl_extrapolate(tl_vector_space *space, int64_t n, float *ahead, float *x,
                                  const float *next, double swing[2])
{
    tl_step(space,
            (tl_vector_call){TL_EXTRAPOLATE, n, .a = ahead, .b = x, .x = next, .sums = {swing, swing + 1}});
}

/* Raises the caution if the last step undid most of the one before, unless it has only just risen. The second
 * number is that rise. */
static inline void tl_heed_swing(tl_vector_space *space, double caution[2], const double swing[2])
{
    tl_step(space, (tl_vector_call){TL_CAUTION, 1, .given = swing, .older = caution,
                                    .sums = {caution, caution + 1}});
}

/* tl_dot_products, on the host. It waits. */
typedef struct tl_dots {
    double xy, xx;
} tl_dots;
tl_dots tl_measure(tl_vector_space *space, int64_t n, const float *x, const float *y, const float *w);
