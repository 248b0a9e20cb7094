#include "ops/correct/phase.h"

#include "geometry/orbit.h"

static const double MILLIMETRE_KEV = 1.23984198e-6; /* a wavelength times its energy */
static const double LONGEST_LENGTH = 500;           /* in pixels */

/* A cone's picture is a parallel beam's, with the pixel and the distance both divided by the magnification.
 */
tl_status tl_phase_lengths(const tl_scan *scan, const tl_corrections *settings, double lengths[2],
                           tl_error *error)
{
    const tl_view *view = &scan->views[0];
    double magnification = tl_magnification(scan, 0), distance = settings->propagation;
    if (scan->options.degrees && tl_scan_is_cone(scan))
        magnification = scan->options.source_to_detector / scan->options.source_to_axis;
    if (distance == 0 && tl_scan_is_cone(scan)) {
        tl_vector normal = tl_unit(tl_cross(view->column_step, view->row_step));
        distance = fabs(tl_dot(normal, tl_moved(view->centre, -1, view->source))) * (1 - 1 / magnification);
    }
    if (!(settings->energy_kev > 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "phase retrieval needs the beam's energy");
    if (!(distance > 1e-9))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "phase retrieval needs the propagation distance, from the object to the detector");
    double wavelength = MILLIMETRE_KEV / settings->energy_kev;
    double length = sqrt(wavelength * distance / magnification * settings->delta_over_beta / (4 * TL_PI));
    lengths[0] = length * magnification / tl_length(view->column_step);
    lengths[1] = scan->options.rows > 1 ? length * magnification / tl_length(view->row_step) : 0;
    if (!(fmax(lengths[0], lengths[1]) <= LONGEST_LENGTH))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "phase retrieval would blur over %.3g pixels, and the limit is %g: are the energy in "
                       "keV, and the "
                       "distance and the pixel in mm?",
                       fmax(lengths[0], lengths[1]), LONGEST_LENGTH);
    return TL_OK;
}

/* The root below 1 of length^2 (d + 1 / d - 2) = stiffness. */
static double decay_of(double length, double stiffness)
{
    double squared = length * length;
    return 2 * squared / (2 * squared + stiffness + sqrt(stiffness * (stiffness + 4 * squared)));
}

static int64_t reach_of(double decay) { return decay > 0 ? (int64_t)(log(1e-6) / log(decay)) : 0; }

int64_t tl_phase_reach(double length) { return reach_of(decay_of(length, 1)); }

int64_t tl_phase_circle(const double lengths[2], int64_t columns)
{
    int64_t circle = 32;
    while (circle < columns + 2 * tl_phase_reach(lengths[0])) circle *= 2;
    return circle;
}

void tl_fill_phase_tables(const double lengths[2], int64_t circle, tl_phase_tap *taps, float *turns)
{
    for (int64_t k = 0; k <= circle / 2; k++) {
        double stiffness = 1 + pow(2 * lengths[0] * sin(TL_PI * (double)k / (double)circle), 2);
        double exact = decay_of(lengths[1], stiffness), decay = (float)exact;
        int64_t reach = reach_of(exact);
        double sum = (1 + decay - 2 * pow(decay, (double)(reach + 1))) / (1 - decay);
        taps[k] =
            (tl_phase_tap){(float)decay, (float)(1 / (sum * stiffness * (double)circle)), (int32_t)reach};
    }
    for (int64_t half = 1; half < circle; half *= 2)
        for (int64_t k = 0; k < half; k++) {
            double angle = -TL_PI * (double)k / (double)half;
            turns[2 * (half + k)] = (float)cos(angle);
            turns[2 * (half + k) + 1] = (float)sin(angle);
        }
}
