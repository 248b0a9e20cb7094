/* From a position to its cell and its weights, for the fast kernels of grid_sampling.h. */
#pragma once

#include "backend/grid_sampling.h"

typedef struct tl_cell_rules {
    int32_t dimensions, taps, size[3];
    tl_boundary boundary; /* of the taps */
    tl_boundary padding;  /* of the positions, as PyTorch has it; or TL_BOUNDARY_CONSTANT for none */
    bool boxed, ties_to_even;
    float low, high[3]; /* positions between these are left as they are */
    float fill;         /* of a tap */
    float outside;      /* of a sample that reads nothing */
    /* Polynomials in the fraction, as [axis][tap][power], so that one kernel serves each cubic and each
     * derivative. The slopes are by the index. */
    float weights[3][4][4], slopes[3][4][4];
    int32_t derivative[3];
} tl_cell_rules;

typedef struct tl_cell {
    int32_t first; /* tap, before folding */
    float t;
    int32_t sign; /* the derivative of the padded position by the given one, or TL_READS_NOTHING */
} tl_cell;

enum { TL_READS_NOTHING = 2, TL_CELL_REACH = 3 };

#ifdef __cplusplus
extern "C"
#endif
    tl_cell_rules
    tl_cell_rules_of(const tl_grid_sampling *job);

/* PyTorch's rounding of a point, whose position at -1 is `start`. */
TL_INLINE float tl_rounded_position(float point, double scale, double start)
{
    return (float)((double)(point + 1) * scale + start);
}

/* For a position whose cell an integer holds. */
TL_INLINE tl_cell tl_near_cell(const tl_cell_rules *rules, int taps, double position)
{
    if (taps == 1) position = rules->ties_to_even ? rint(position) : position + (0.5 + TL_TIE);
    const double whole = floor(position);
    const tl_cell cell = {(int32_t)whole - (taps == 4), (float)(position - whole), 1};
    return cell;
}

TL_INLINE double tl_remainder(double position, double period)
{
    position = fmax(-TL_FARTHEST, fmin(position, TL_FARTHEST));
    return position - period * floor(position / period);
}

/* For any position. */
TL_INLINE tl_cell tl_far_cell(const tl_cell_rules *rules, int axis, double position)
{
    const double size = rules->size[axis];
    const tl_boundary boundary = rules->boundary;
    tl_cell cell = {0, 0, TL_READS_NOTHING};
    int32_t sign = 1;
    if (rules->padding != TL_BOUNDARY_CONSTANT) {
        if (rules->padding != TL_BOUNDARY_CLAMP) {
            const double low = rules->padding == TL_BOUNDARY_MIRROR ? 0 : -0.5, span = size - 1 - 2 * low;
            const double rest = isfinite(position) ? tl_remainder(fabs(position - low), 2 * span) : 0;
            sign = (position < low) == (rest < span) ? -1 : 1;
            position = low + (rest < span ? rest : 2 * span - rest);
        }
        if (!(position > 0 && position < size - 1)) sign = 0;
        position = fmin(fmax(position, 0.), size - 1);
    } else if (rules->boxed ? !tl_is_in_box(position, rules->size[axis]) : !isfinite(position)) {
        return cell;
    } else if (boundary == TL_BOUNDARY_CONSTANT) {
        if (!(position > rules->low && position < rules->high[axis])) return cell;
    } else if (boundary == TL_BOUNDARY_CLAMP || size == 1) {
        position = fmin(fmax(position, (double)-TL_CELL_REACH), size + TL_CELL_REACH);
    } else if (fabs(position) > TL_MAX_LENGTH) {
        position = tl_remainder(position, boundary == TL_BOUNDARY_MIRROR ? 2 * size - 2 : 2 * size);
    }
    cell = tl_near_cell(rules, rules->taps, position);
    cell.sign = sign;
    return cell;
}

TL_INLINE float tl_weight_at(const float terms[4], int degree, float t)
{
    float sum = terms[degree];
    for (int power = degree - 1; power >= 0; power--) sum = sum * t + terms[power];
    return sum;
}

/* What padding a position does to a derivative of this order. */
TL_INLINE float tl_chain_factor(int32_t sign, int32_t order)
{
    return (float)(order == 0 ? 1 : order & 1 ? sign : sign * sign);
}
