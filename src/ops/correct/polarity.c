#include "ops/correct/polarity.h"

#include "geometry/orbit_frame.h"
#include "geometry/scan.h"
#include "ops/correct/measurement.h"

#include <math.h>

enum { VIEWS = 8, ROWS = 8, COLUMNS = 128, BINS = 32, FEWEST_COLUMNS = 12 };
enum { LEAST_COUNTS = 100 }; /* no photon would pass such a line integral */

void tl_polarity_steps(const tl_scan *scan, const int64_t shape[3], int64_t steps[3])
{
    const bool sideways = tl_detector_is_sideways(scan);
    steps[0] = tl_ceil_div(shape[0], VIEWS);
    steps[1] = tl_ceil_div(shape[1], sideways ? COLUMNS : ROWS);
    steps[2] = tl_ceil_div(shape[2], sideways ? ROWS : COLUMNS);
}

/* One line across the axis, in a few means. */
typedef struct profile {
    double bins[BINS];
    int64_t count;
    double darkest, brightest;
    double roughness; /* the mean size of its second differences */
} profile;

static profile profile_of(const tl_array *sample, int64_t line)
{
    const float *values = (const float *)sample->data +
                          tl_array_offset(sample, line / sample->shape[1], line % sample->shape[1], 0);
    const int64_t columns = sample->shape[2], step = sample->strides[2];
    profile self = {.count = tl_min(columns, BINS), .darkest = INFINITY, .brightest = -INFINITY};
    for (int64_t bin = 0; bin < self.count; bin++) {
        double sum = 0, usable = 0;
        for (int64_t i = bin * columns / self.count; i < (bin + 1) * columns / self.count; i++) {
            const float *at = values + i * step;
            if (!isfinite(*at)) continue;
            sum += *at;
            usable++;
            const double bend = i + 2 < columns ? fabs(at[0] - 2. * at[step] + at[2 * step]) : 0;
            if (isfinite(bend)) self.roughness += bend / (double)(columns - 2);
        }
        self.bins[bin] = usable > 0 ? sum / usable : NAN;
        self.darkest = fmin(self.darkest, self.bins[bin]);
        self.brightest = fmax(self.brightest, self.bins[bin]);
    }
    return self;
}

/* Air lies far from the axis, so an offset detector has it on one side only. */
static void find_outer_sides(const tl_scan *scan, bool outer[2])
{
    const tl_scan_options *options = &scan->options;
    const double share = options->degrees && !tl_detector_is_sideways(scan)
                             ? (options->axis_column + 0.5) / (double)options->columns
                             : 0.5;
    outer[0] = share > 0.35;
    outer[1] = share < 0.65;
}

/* The depth of the line's deepest valley; or for a `sign` of -1, the height of its highest peak between two
 * valleys. */
static double deepest_valley(const profile *line, double sign)
{
    double deepest = 0, left = -INFINITY;
    for (int64_t bin = 0; bin < line->count; bin++) {
        double right = -INFINITY;
        for (int64_t other = bin; other < line->count; other++) right = fmax(right, sign * line->bins[other]);
        left = fmax(left, sign * line->bins[bin]);
        deepest = fmax(deepest, fmin(left, right) - sign * line->bins[bin]);
    }
    return deepest;
}

/* Line integrals also rise to the sides in a hollow object that is wider than the detector, and under a
 * collimator. So a side counts as air only if it reads as a transmission or as counts do, or if it is level
 * or far above the middle. Around a peak, it must be level for longer. */
static bool may_be_air(const profile *line, int side, bool is_one_of_two, double noise)
{
    const double *end = line->bins + (side ? line->count - 1 : 0), fall = *end - line->darkest;
    if (fabs(*end - 1) < 0.03 || (is_one_of_two && *end > LEAST_COUNTS)) return true;
    const bool has_peak = deepest_valley(line, -1) > fall / 3;
    const int64_t inward = side ? -1 - has_peak : 1 + has_peak;
    return fabs(*end - end[inward]) < fall / 25 + 3 * noise || (!has_peak && *end > 1.5 * line->darkest);
}

/* The depth of a shadow in the counts of a beam that fades towards the sides; or 0. */
static double shadow_in_counts(const profile *line, double noise)
{
    if (line->brightest < LEAST_COUNTS || line->darkest < 0.02 * line->brightest) return 0;
    const double depth = deepest_valley(line, 1);
    return depth > line->brightest / 2 && depth > 7 * noise ? depth : 0;
}

static double brighter_side(const profile *line, const bool outer[2])
{
    return fmax(line->bins[outer[0] ? 0 : line->count - 1], line->bins[outer[1] ? line->count - 1 : 0]);
}

/* Air reads the same in every view, and the sides of a turning object do not. This sums how far they fall
 * short of their row's brightest. */
static double unsteadiness(const profile *profiles, const int64_t shape[3], const bool outer[2], double noise)
{
    double sum = 0;
    for (int64_t row = 0; row < shape[1]; row++) {
        double top = -INFINITY;
        for (int64_t view = 0; view < shape[0]; view++)
            top = fmax(top, brighter_side(&profiles[view * shape[1] + row], outer));
        for (int64_t view = 0; view < shape[0]; view++)
            sum += fmax(top - brighter_side(&profiles[view * shape[1] + row], outer) - 4 * noise, 0);
    }
    return sum;
}

tl_status tl_expect_line_integrals(const tl_scan *scan, const tl_array *sample, tl_error *error)
{
    const tl_array across = tl_detector_is_sideways(scan) ? tl_transposed_frames(sample) : *sample;
    const int64_t lines = across.shape[0] * across.shape[1], columns = across.shape[2];
    if (columns < FEWEST_COLUMNS) return TL_OK;
    profile profiles[VIEWS * ROWS] = {0};
    double roughness = 0;
    for (int64_t i = 0; i < lines; i++) {
        profiles[i] = profile_of(&across, i);
        roughness += profiles[i].roughness / (double)lines;
    }
    const int64_t smallest_bin = tl_max(columns / BINS, 1);
    const double noise = roughness * sqrt(TL_PI / 12 / (double)smallest_bin); /* of a bin */
    bool outer[2];
    find_outer_sides(scan, outer);
    /* How far the lines fall below their sides, and how far they rise above them. */
    double falls = 0, rises = 0, level = 0;
    for (const profile *line = profiles; line < profiles + lines; line++) {
        const double left = line->bins[outer[0] ? 0 : line->count - 1],
                     right = line->bins[outer[1] ? line->count - 1 : 0];
        const double side = fmin(left, right), fall = side - line->darkest,
                     rise = fmax(line->brightest - brighter_side(line, outer) - 3 * noise, 0);
        const bool is_shadow = line->darkest > -0.05 * side && fall > 7 * noise + 1e-4 * side &&
                               fall > 3 * rise && fall > fabs(left - right) &&
                               (!outer[0] || may_be_air(line, 0, outer[1], noise)) &&
                               (!outer[1] || may_be_air(line, 1, outer[0], noise));
        const double depth = is_shadow ? fall : shadow_in_counts(line, noise);
        if (depth > 0) level = fmax(level, line->brightest);
        falls += depth;
        rises += depth > 0 ? 0 : rise;
    }
    if (falls <= rises + 3 * unsteadiness(profiles, across.shape, outer, noise)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the projections are floats without flats, and look like intensities: they are darker "
                   "behind the object than beside it, where they reach %.4g; set values to \"intensities\" "
                   "or \"line_integrals\", or "
                   "give flats or air",
                   level);
}
