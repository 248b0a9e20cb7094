/* Gauss-Newton steps on the mismatch of the two sides. The unknowns are the column and the roll's tangent. */
#include "core/memory.h"
#include "estimate/centre/estimate.h"
#include "estimate/centre/lines.h"

#include <stdlib.h>

enum { PIECE_SAMPLES = 16, MOST_STEPS = 12 };

/* A symmetric matrix of the two unknowns. */
typedef struct square {
    double column, mixed, roll;
} square;

/* Sums over a piece of a line, which is weighted as a whole. */
typedef struct piece {
    double samples, mismatch, energy;
    tl_axis gradient;
    square curvature; /* from products across the two sides, in which noise cancels */
    square bound;     /* from squares, which noise only adds to */
} piece;

typedef struct fitting {
    tl_line_maker maker;
    tl_axis axis;
    piece *pieces; /* [band][direction][line_pieces] */
    int64_t line_pieces;
} fitting;

static void add_products(square *sum, tl_axis a, tl_axis b, double weight)
{
    sum->column += weight * a.column * b.column;
    sum->mixed += weight * (a.column * b.tangent + a.tangent * b.column) / 2;
    sum->roll += weight * a.tangent * b.tangent;
}

static void add_square(square *sum, square more, double weight)
{
    *sum = (square){sum->column + weight * more.column, sum->mixed + weight * more.mixed,
                    sum->roll + weight * more.roll};
}

static void measure_line(void *argument, int64_t line, int worker)
{
    const fitting *self = argument;
    const tl_bands *bands = self->maker.bands;
    int64_t band = line / bands->pairing->direction_count, direction = line % bands->pairing->direction_count;
    double lever = tl_band_lever(bands, band, self->axis.column), scale = 0.5 / (double)self->maker.bin;
    double column = self->axis.column + lever * self->axis.tangent;
    double excess = self->axis.tangent - bands->axis.tangent;
    tl_line_pair slopes = tl_make_lines(&self->maker, TL_PLANE_VALUE, band, direction, column, worker),
                 gains = {0};
    if (bands->input->find_roll)
        gains = tl_make_lines(&self->maker, TL_PLANE_RISE, band, direction, column, worker);
    for (int64_t index = 0; index < self->line_pieces; index++) {
        piece sum = {0};
        int64_t first = 1 + index * PIECE_SAMPLES, end = tl_min(first + PIECE_SAMPLES, slopes.count - 1);
        for (int64_t i = first; i < end; i++) {
            /* How each side adds to the mismatch as each unknown grows. */
            tl_axis near = {scale * (slopes.near[i + 1] - slopes.near[i - 1]), 0};
            tl_axis far = {scale * (slopes.far[i + 1] - slopes.far[i - 1]), 0};
            double mismatch = slopes.near[i] - slopes.far[i];
            if (isnan(mismatch + near.column + far.column)) continue;
            if (gains.near) {
                near.tangent = lever * near.column + gains.near[i];
                far.tangent = lever * far.column - gains.far[i];
                mismatch += excess * (gains.near[i] - gains.far[i]);
            }
            tl_axis both = {near.column + far.column, near.tangent + far.tangent};
            sum.samples++;
            sum.mismatch += mismatch * mismatch;
            sum.energy += slopes.near[i] * slopes.near[i];
            sum.gradient.column += mismatch * both.column;
            sum.gradient.tangent += mismatch * both.tangent;
            add_products(&sum.curvature, near, far, 4);
            add_products(&sum.bound, both, both, 1);
        }
        self->pieces[line * self->line_pieces + index] = sum;
    }
}

static int64_t band_pieces(const fitting *self)
{
    return self->maker.bands->pairing->direction_count * self->line_pieces;
}

/* For each sample of these bands. It stays above 0 for data without noise. */
static double usual_mismatch(const fitting *self, int64_t first_band, int64_t count)
{
    double mismatch = 0, samples = 0;
    for (int64_t i = first_band * band_pieces(self); i < (first_band + count) * band_pieces(self); i++) {
        mismatch += self->pieces[i].mismatch + 1e-6 * self->pieces[i].energy;
        samples += self->pieces[i].samples;
    }
    return mismatch / fmax(samples, 1);
}

typedef struct equations {
    tl_axis gradient;
    square curvature, bound, scatter;
} equations;

static equations weigh_pieces(const fitting *self)
{
    const tl_bands *bands = self->maker.bands;
    double overall = usual_mismatch(self, 0, bands->count), usual = overall;
    bool cone = tl_scan_is_cone(bands->input->scan);
    if (cone) usual = fmax(usual_mismatch(self, 0, 1), 1e-4 * overall);
    equations sum = {0};
    for (int64_t band = 0; band < bands->count && usual > 0; band++) {
        /* Off a cone's mid-plane, opposite rays cross instead of coinciding. What that adds is not noise, and
         * does not average out, so it counts against a band twice. */
        double excess = cone ? fmax(usual_mismatch(self, band, 1) / usual, 1) : 1;
        for (int64_t i = band * band_pieces(self); i < (band + 1) * band_pieces(self); i++) {
            const piece *part = &self->pieces[i];
            if (part->samples == 0) continue;
            double weight = 1 / ((2 * usual + part->mismatch / part->samples) * excess);
            sum.gradient.column += weight * part->gradient.column;
            sum.gradient.tangent += weight * part->gradient.tangent;
            add_square(&sum.curvature, part->curvature, weight);
            add_square(&sum.bound, part->bound, weight);
            /* With few pieces the fit takes up their own gradients, so what noise would give counts too. */
            add_products(&sum.scatter, part->gradient, part->gradient, weight * weight / 2);
            add_square(&sum.scatter, part->bound, 2 * weight * weight * part->mismatch / part->samples);
        }
    }
    return sum;
}

/* False if the matrix does not pin down the unknowns. A known roll gets zeros. */
static bool invert(square matrix, bool find_roll, square *inverse)
{
    if (!(matrix.column > 0)) return false;
    double determinant = matrix.column * matrix.roll - matrix.mixed * matrix.mixed;
    if (find_roll && !(determinant > 1e-12 * matrix.column * fabs(matrix.roll))) return false;
    *inverse = find_roll ? (square){matrix.roll / determinant, -matrix.mixed / determinant,
                                    matrix.column / determinant}
                         : (square){1 / matrix.column, 0, 0};
    return true;
}

static tl_axis times(square matrix, tl_axis vector)
{
    return (tl_axis){matrix.column * vector.column + matrix.mixed * vector.tangent,
                     matrix.mixed * vector.column + matrix.roll * vector.tangent};
}

static double deviation(square scatter, tl_axis along)
{
    tl_axis product = times(scatter, along);
    return sqrt(fmax(product.column * along.column + product.tangent * along.tangent, 0));
}

/* Columns by which a step moves the axis, in the band where that is most. */
static double longest_move(const fitting *self, tl_axis step)
{
    double longest = 0;
    for (int64_t band = 0; band < self->maker.bands->count; band++) {
        double lever = tl_band_lever(self->maker.bands, band, self->axis.column);
        longest = fmax(longest, fabs(step.column + lever * step.tangent));
    }
    return longest;
}

/* Returns whether to go on. */
static bool take_step(fitting *self, tl_axis *errors)
{
    const tl_bands *bands = self->maker.bands;
    bool find_roll = bands->input->find_roll;
    tl_pool_run(bands->input->context->pool, bands->count * bands->pairing->direction_count, measure_line,
                self);
    equations sums = weigh_pieces(self);
    square inverse;
    *errors = (tl_axis){INFINITY, INFINITY};
    if (invert(sums.curvature, find_roll, &inverse))
        *errors = (tl_axis){deviation(sums.scatter, (tl_axis){inverse.column, inverse.mixed}),
                            deviation(sums.scatter, (tl_axis){inverse.mixed, inverse.roll})};
    /* A share of the bound damps the steps where the curvature is mostly noise. */
    add_square(&sums.curvature, sums.bound, 0.2);
    if (!invert(sums.curvature, find_roll, &inverse) && !invert(sums.bound, find_roll, &inverse))
        return false;
    tl_axis step = times(inverse, sums.gradient);
    double bin = (double)self->maker.bin, move = longest_move(self, step);
    double share = fmin(1, 0.5 * bin / move);
    self->axis.column -= share * step.column;
    self->axis.tangent -= share * step.tangent;
    return move > 0.01 * bin || fabs(step.tangent) > 2e-5 * bin;
}

static tl_status fit_level(const tl_bands *bands, int64_t level, tl_axis_fit *fit, tl_error *error)
{
    fitting self = {.axis = fit->axis, .line_pieces = tl_ceil_div(bands->levels[level].width, PIECE_SAMPLES)};
    tl_status status = tl_line_maker_init(&self.maker, bands, level, error);
    self.pieces = tl_allocate_aligned(bands->count * bands->pairing->direction_count * self.line_pieces,
                                      sizeof *self.pieces, error);
    if (!self.pieces) status = TL_ERROR_MEMORY;
    if (status == TL_OK) {
        for (int step = 0; step < MOST_STEPS && take_step(&self, &fit->errors);) step++;
        fit->axis = self.axis;
        /* Motion across a seam shifts neighbouring details alike, so the scatter does not show it. */
        double motion = 0.5 * sqrt(self.maker.seam_mismatch) * (double)self.maker.bin;
        fit->errors.column = hypot(fit->errors.column, motion);
    }
    tl_line_maker_free(&self.maker);
    free(self.pieces);
    return status;
}

/* In pixels. */
static double doubt(const tl_bands *bands, const tl_axis_fit *fit)
{
    const tl_scan_options *scan = &bands->input->scan->options;
    return hypot(fit->errors.column, fit->errors.tangent * (double)tl_max(scan->rows, scan->columns) / 4);
}

tl_status tl_refine_axis(const tl_bands *bands, tl_axis start, int64_t level, tl_axis_fit *fit,
                         tl_error *error)
{
    /* A seam with a wide gap may be best on a level coarser than the search's. */
    if (bands->pairing->seam) level = tl_min(level + 2, bands->level_count - 1);
    *fit = (tl_axis_fit){start, {INFINITY, INFINITY}};
    for (; level >= 0; level--) {
        tl_axis_fit finer = *fit;
        TL_TRY(fit_level(bands, level, &finer, error));
        /* Of two that are about as sure, the finer is less swayed by uneven flats. */
        if (isfinite(finer.errors.column) && doubt(bands, &finer) < 1.5 * doubt(bands, fit)) *fit = finer;
    }
    return TL_OK;
}
