#include "backend/cells.h"

/* Each tap's weight, as the factors of 1, t, t² and t³. */
static const double ONE_TAP[4][4] = {{1}}, HAT[4][4] = {{1, -1}, {0, 1}};
static const double KEYS[4][4] = {
    {0, -0.75, 1.5, -0.75}, {1, 0, -2.25, 1.25}, {0, 0.75, 1.5, -1.25}, {0, 0, -0.75, 0.75}};
static const double SPLINE[4][4] = {
    {1. / 6, -0.5, 0.5, -1. / 6}, {2. / 3, 0, -1, 0.5}, {1. / 6, 0.5, 0.5, -0.5}, {0, 0, 0, 1. / 6}};

static void differentiate(const double terms[4], int order, double scale, float result[4])
{
    for (int power = order; power < 4; power++) {
        double term = terms[power] * scale;
        for (int k = 0; k < order; k++) term *= power - k;
        result[power - order] = (float)term;
    }
}

tl_cell_rules tl_cell_rules_of(const tl_grid_sampling *job)
{
    const tl_sampling *problem = &job->problem;
    const int taps = tl_tap_count(problem->interpolation);
    const bool pads = job->pytorch && taps < 4 && problem->boundary != TL_BOUNDARY_CONSTANT;
    tl_cell_rules rules = {.dimensions = problem->dimensions,
                           .taps = taps,
                           .boundary = pads ? TL_BOUNDARY_CONSTANT : problem->boundary,
                           .padding = pads ? problem->boundary : TL_BOUNDARY_CONSTANT,
                           .boxed = problem->boxed,
                           .ties_to_even = job->pytorch,
                           .low = pads || problem->boxed ? 0 : -TL_CELL_REACH,
                           .fill = problem->boundary == TL_BOUNDARY_CONSTANT ? (float)problem->fill : 0,
                           .outside = tl_is_derivative(job) ? 0 : (float)problem->fill};
    for (int axis = 0; axis < 3; axis++) {
        const int order = rules.derivative[axis] = job->derivative[axis];
        const double(*terms)[4] = taps == 1 || axis >= problem->dimensions ? ONE_TAP
                                  : taps == 2                              ? HAT
                                  : job->pytorch                           ? KEYS
                                                                           : SPLINE;
        const double scale = order ? pow(job->positions.basis[axis][axis], order) : 1;
        rules.size[axis] = (int32_t)problem->size[axis];
        rules.high[axis] = (float)(problem->size[axis] - 1) - rules.low;
        for (int tap = 0; tap < taps; tap++) {
            differentiate(terms[tap], order, scale, rules.weights[axis][tap]);
            differentiate(terms[tap], order + 1, scale, rules.slopes[axis][tap]);
        }
    }
    return rules;
}
