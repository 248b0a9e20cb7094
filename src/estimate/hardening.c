/* Reconstruction is linear, so the slices of any polynomial are a sum of those of the powers, as in
 * Kachelriess and others, Medical Physics 33, 1269 (2006). */
#include "estimate/hardening.h"

#include "backend/correcting.h"
#include "core/cholesky.h"
#include "geometry/grid.h"
#include "ops/fbp/window.h"

enum { MOST_COLUMNS = 256, MOST_SLICES = 8, PASSES = 6, TERMS = TL_FITTED_TERMS };

/* Further from its middle plane, a cone shades slices by itself. */
static const double WIDEST_CONE = 3 * TL_PI / 180;
/* Two levels explain 64% of the variance of noise, and 75% of a ramp's. */
static const double TWO_MATERIALS = 0.76;
/* Unevenness below the first is left alone, and only that above the second is worth a warning. */
static const double NEGLIGIBLE = 0.002, NOTICEABLE = 0.01;

typedef struct fitting {
    tl_fit_input *input;
    tl_overview overview;
    tl_held power, slices; /* the second is [power][slice] */
    tl_span range;         /* of the usual grid's slices */
    int64_t count;
    double longest; /* line integral, which is the unit of the powers */
} fitting;

static void choose_slices(fitting *self)
{
    const tl_overview *overview = &self->overview;
    const tl_grid *grid = &overview->grid;
    self->range = (tl_span){0, grid->size[2]};
    if (tl_scan_is_cone(overview->scan) && overview->field.weighting != TL_WEIGHTING_HELICAL) {
        const tl_vector source = overview->scan->views[0].source;
        const double last = (double)grid->size[2] - 1,
                     plane = (source.z - tl_grid_position(grid, 2, 0)) / grid->voxel[2],
                     reach = hypot(source.x, source.y) * tan(WIDEST_CONE) / grid->voxel[2];
        self->range = (tl_span){(int64_t)round(fmin(fmax(plane - reach, 0), last)),
                                (int64_t)round(fmin(fmax(plane + reach, 0), last)) + 1};
    }
    self->count = tl_min(MOST_SLICES, self->range.end - self->range.first);
}

/* An offset detector has the object at one end by design. */
static tl_status check_truncation(const fitting *self, bool *is_truncated, tl_error *error)
{
    const tl_overview *overview = &self->overview;
    const tl_array *lines = &overview->lines.array;
    const tl_grid part =
        tl_grid_slices(&overview->grid, self->range.first, self->range.end - self->range.first);
    tl_scan_window window;
    TL_TRY(tl_fbp_window(overview->scan, &part, &window, error));
    double ends[2] = {0, 0};
    for (int64_t view = 0; view < lines->shape[0]; view++)
        for (int64_t row = window.first_row; row < window.first_row + window.rows; row++)
            for (int side = 0; side < 2; side++)
                ends[side] += tl_row_at(lines, view, row)[side * (lines->shape[2] - 1)];
    const double end =
        (overview->field.weighting == TL_WEIGHTING_OFFSET_DETECTOR ? fmin : fmax)(ends[0], ends[1]);
    *is_truncated = end > 0.03 * tl_typical_value(lines) * (double)(lines->shape[0] * window.rows);
    return TL_OK;
}

static tl_status reconstruct_powers(fitting *self, tl_error *error)
{
    const tl_overview *overview = &self->overview;
    const tl_array *lines = &overview->lines.array;
    const int64_t rays = tl_element_count(lines->shape), *size = overview->grid.size;
    TL_TRY(tl_hold(self->input, lines->shape, &self->power, error));
    TL_TRY(tl_hold(self->input, (int64_t[]){TERMS * self->count, size[1], size[0]}, &self->slices, error));
    const float *values = lines->data, unit = (float)(1 / self->longest);
    float *power = self->power.array.data;
    for (int term = 0; term < TERMS; term++) {
        for (int64_t i = 0; i < rays; i++) power[i] = (term ? power[i] : 1) * values[i] * unit;
        for (int64_t i = 0; i < self->count; i++) {
            const int64_t index =
                self->range.first + (2 * i + 1) * (self->range.end - self->range.first) / (2 * self->count);
            const tl_grid grid = tl_grid_slices(&overview->grid, index, 1);
            const tl_array slice = tl_array_slice(&self->slices.array, 0, term * self->count + i, 1);
            TL_TRY(tl_reconstruct_overview(self->input, overview, &self->power.array, &grid, &slice, error));
        }
    }
    tl_let_go(self->input, &self->power);
    return TL_OK;
}

/* The first `count` terms that leave the least unevenness, and keep the mean. */
static tl_mixture flattest(const tl_unevenness *system, int count)
{
    double factors[TERMS * TERMS], mean = 0;
    tl_mixture best = {{0}, count};
    for (int i = 0; i < count; i++) {
        best.of[i] = system->means[i];
        for (int j = 0; j <= i; j++) factors[i * count + j] = system->covariance[i][j];
    }
    tl_cholesky_factor(factors, count);
    tl_cholesky_solve(factors, count, best.of);
    for (int k = 0; k < count; k++) mean += best.of[k] * system->means[k];
    for (int k = 0; k < count; k++) best.of[k] *= system->means[0] / mean;
    return best;
}

/* The beam only ever hardens, so the cure only steepens. A short polynomial may dip a little. */
static bool could_undo_hardening(const tl_mixture *mixture)
{
    enum { STEPS = 20 };
    double steepest = mixture->of[0];
    for (int step = 1; step <= STEPS; step++) {
        double slope = 0;
        for (int k = 0; k < mixture->count; k++)
            slope += (k + 1) * mixture->of[k] * pow((double)step / STEPS, k);
        if (!(slope > mixture->of[0] && slope > 0.98 * steepest)) return false;
        steepest = fmax(steepest, slope);
    }
    return mixture->of[0] > 0.1;
}

/* A further term must earn its place. */
static tl_mixture choose_mixture(const tl_unevenness *system)
{
    tl_mixture best = {{1}, 1};
    for (int count = 2; count <= TERMS; count++) {
        const tl_mixture trial = flattest(system, count);
        if (could_undo_hardening(&trial) &&
            tl_unevenness_of(system, &trial) < 0.97 * tl_unevenness_of(system, &best))
            best = trial;
    }
    return best;
}

/* Strong cupping passes for an edge at first, so each pass finds the parts anew in the last one's result.
 * Cupping also hides a faint step, so the first passes split every part, at the cost of fitting some noise.
 */
static tl_status fit_powers(const fitting *self, tl_hardening_fit *fit, tl_error *error)
{
    const tl_mixture none = {{1}, 1};
    tl_mixture best = none;
    tl_unevenness system;
    for (int pass = 0; pass < PASSES; pass++) {
        TL_TRY(tl_measure_unevenness(&self->slices.array, &best, pass < PASSES / 2 ? 0 : TWO_MATERIALS,
                                     &system, error));
        if (system.share == 0) break;
        best = choose_mixture(&system);
    }
    if (system.share < 0.2) {
        fit->obstacle = "the object has too few thick, uniform parts";
        return TL_OK;
    }
    const double before = fit->unevenness[0] = tl_unevenness_of(&system, &none),
                 after = fit->unevenness[1] = tl_unevenness_of(&system, &best);
    const bool explains_most = after * after < before * before / 2;
    if (!explains_most && before > NOTICEABLE)
        fit->obstacle = "most of the object's unevenness has another cause, such as noise or other materials";
    if (!explains_most || before < NEGLIGIBLE) return TL_OK;
    for (fit->count = 0; fit->count < best.count; fit->count++)
        fit->terms[fit->count] =
            tl_to_digits(best.of[fit->count] / pow(self->longest, (double)fit->count), 3);
    return TL_OK;
}

static tl_status run(fitting *self, tl_hardening_fit *fit, tl_error *error)
{
    TL_TRY(tl_take_overview(self->input, MOST_COLUMNS, &self->overview, error));
    choose_slices(self);
    bool is_truncated = false;
    TL_TRY(check_truncation(self, &is_truncated, error));
    self->longest = tl_peak_value(&self->overview.lines.array);
    if (self->overview.field.weighting == TL_WEIGHTING_LIMITED_ANGLE)
        fit->obstacle = "the views cover too few angles";
    else if (is_truncated)
        fit->obstacle = "the object is wider than the detector, or air does not read zero at its sides";
    else if (!(self->longest > 0))
        fit->obstacle = "the scan shows no object";
    if (fit->obstacle) return TL_OK;
    TL_TRY(reconstruct_powers(self, error));
    return fit_powers(self, fit, error);
}

tl_status tl_fit_hardening(tl_fit_input *input, tl_hardening_fit *fit, tl_error *error)
{
    *fit = (tl_hardening_fit){0};
    fitting self = {.input = input};
    const tl_status status = run(&self, fit, error);
    tl_let_go(input, &self.power);
    tl_let_go(input, &self.slices);
    tl_overview_free(input, &self.overview);
    return status;
}
