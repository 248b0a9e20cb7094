#include "estimate/centre/agreement.h"

#include "core/memory.h"
#include "estimate/centre/lines.h"

#include <stdlib.h>

/* On coarser levels, an uneven flat would pass for motion. */
enum {
    PIECE_SAMPLES = 8,
    COARSEST_MOTION_BIN = 4,
    DRIFT_STEPS = 16,
    MOST_TRIPLES = 128,
    FEWEST_SAMPLES = 64
};

/* Standard errors that are taken off whatever is to count as sure. */
static const double CAUTION = 3;
/* Of the slopes' energy. Less mismatch than the first does no harm, and more than the second is no match. */
static const double HARMLESS = 0.003, NO_MATCH = 0.6;

/* One shift that all the pieces of some lines share. A piece's pull is its stiffness times that shift, and
 * noise. The products of different pieces' pulls are thus free of noise. */
typedef struct shift_sums {
    double pull, pull_squares, pull_fourths, stiffness, stiffness_squares;
} shift_sums;

typedef struct piece {
    double pull, stiffness;
} piece;

/* The sums of one direction, or of one view and its neighbours. */
typedef struct group {
    tl_mismatch mismatch;
    shift_sums sideways, upward;
} group;

typedef struct measuring {
    tl_line_maker maker;
    tl_axis axis;
    int64_t band_count;
    group *groups;
} measuring;

/* `one` and `other` are the change of each side's value with the shift. Their noise only adds to the
 * stiffness. */
static void add_sample(piece *sum, double difference, double one, double other)
{
    const double change = (one + other) / 2;
    sum->pull += difference * change;
    sum->stiffness += change * change;
}

static void add_piece(shift_sums *sums, piece part)
{
    sums->pull += part.pull;
    sums->pull_squares += part.pull * part.pull;
    sums->pull_fourths += part.pull * part.pull * part.pull * part.pull;
    sums->stiffness += part.stiffness;
    sums->stiffness_squares += part.stiffness * part.stiffness;
}

static double change_at(const float *line, int64_t i, int64_t bin)
{
    return (line[i + 1] - line[i - 1]) / (2 * (double)bin);
}

static void compare_lines(group *sums, tl_line_pair slopes, tl_line_pair rises, int64_t bin)
{
    for (int64_t first = 1; first < slopes.count - 1; first += PIECE_SAMPLES) {
        piece sideways = {0}, upward = {0};
        for (int64_t i = first; i < tl_min(first + PIECE_SAMPLES, slopes.count - 1); i++) {
            const double near = slopes.near[i], far = slopes.far[i], difference = near - far;
            const double changes[] = {change_at(slopes.near, i, bin), change_at(slopes.far, i, bin)};
            if (isnan(difference + changes[0] + changes[1])) continue;
            sums->mismatch.samples++;
            sums->mismatch.squares += difference * difference;
            sums->mismatch.fourth_powers += difference * difference * difference * difference;
            sums->mismatch.energy += near * near + far * far;
            add_sample(&sideways, difference, changes[0], changes[1]);
            if (rises.near) add_sample(&upward, difference, rises.near[i], rises.far[i]);
        }
        add_piece(&sums->sideways, sideways);
        add_piece(&sums->upward, upward);
    }
}

static void compare_sides(void *argument, int64_t direction, int worker)
{
    const measuring *self = argument;
    const tl_bands *bands = self->maker.bands;
    const bool has_rises = bands->planes > TL_PLANE_RISE && self->maker.bin <= COARSEST_MOTION_BIN;
    self->groups[direction] = (group){0};
    for (int64_t band = 0; band < self->band_count; band++) {
        const double column =
            self->axis.column + tl_band_lever(bands, band, self->axis.column) * self->axis.tangent;
        const tl_line_pair slopes =
            tl_make_lines(&self->maker, TL_PLANE_VALUE, band, direction, column, worker);
        compare_lines(&self->groups[direction], slopes,
                      has_rises ? tl_make_rises(&self->maker, band, direction, column, worker)
                                : (tl_line_pair){0},
                      self->maker.bin);
    }
}

static int64_t count_triples(const tl_pairing *pairing)
{
    return tl_clamp(pairing->view_count - 2, 0, MOST_TRIPLES);
}

/* A steady turn carries each detail evenly from the view before to the view after. */
static void compare_neighbours(void *argument, int64_t triple, int worker)
{
    const measuring *self = argument;
    const tl_pairing *pairing = self->maker.bands->pairing;
    const int64_t view = 1 + triple * (pairing->view_count - 2) / tl_max(count_triples(pairing), 1);
    self->groups[triple] = (group){0};
    for (int64_t band = 0; band < self->band_count; band++)
        compare_lines(&self->groups[triple], tl_make_neighbours(&self->maker, band, view, worker),
                      (tl_line_pair){0}, self->maker.bin);
}

static shift_sums pooled(const group *groups, int64_t count, bool upward)
{
    shift_sums all = {0};
    for (const group *at = groups; at < groups + count; at++) {
        const shift_sums *own = upward ? &at->upward : &at->sideways;
        all = (shift_sums){all.pull + own->pull, all.pull_squares + own->pull_squares,
                           all.pull_fourths + own->pull_fourths, all.stiffness + own->stiffness,
                           all.stiffness_squares + own->stiffness_squares};
    }
    return all;
}

/* The RMS over the groups, of which `alike` in a row share one shift. */
static double sure_shift(const group *groups, int64_t count, int64_t alike, bool upward)
{
    double pulls = 0, variance = 0, stiffnesses = 0;
    for (int64_t first = 0; first < count; first += alike) {
        const shift_sums sums = pooled(groups + first, tl_min(alike, count - first), upward);
        pulls += sums.pull * sums.pull - sums.pull_squares;
        variance += 2 * fmax(sums.pull_squares * sums.pull_squares - sums.pull_fourths, 0);
        stiffnesses += sums.stiffness * sums.stiffness - sums.stiffness_squares;
    }
    const double sure = pulls - CAUTION * sqrt(variance);
    return sure > 0 && stiffnesses > 0 ? sqrt(sure / stiffnesses) : 0;
}

static double shift_of_opposites(const measuring *self)
{
    const tl_pairing *pairing = self->maker.bands->pairing;
    const int64_t count = pairing->direction_count;
    const int64_t alike = tl_ceil_div(count, DRIFT_STEPS);
    const double sideways = pooled(self->groups, count, false).stiffness,
                 upward = pooled(self->groups, count, true).stiffness;
    /* A rise counts less in an object that changes less along the axis than a ball, which has a third. */
    const double share = sideways > 0 ? sqrt(fmin(3 * upward / sideways, 1)) : 0;
    /* Across a seam, the axis has taken up any move to the side. */
    return hypot(pairing->seam ? 0 : sure_shift(self->groups, count, alike, false),
                 share * sure_shift(self->groups, count, alike, true));
}

static void measure_level(measuring *self, tl_agreement *agreement)
{
    const tl_bands *bands = self->maker.bands;
    const int64_t directions = bands->pairing->direction_count, triples = count_triples(bands->pairing);
    tl_pool_run(bands->input->context->pool, directions, compare_sides, self);
    tl_mismatch *total = &agreement->levels[self->maker.level];
    for (const group *at = self->groups; at < self->groups + directions; at++)
        *total =
            (tl_mismatch){total->samples + at->mismatch.samples, total->squares + at->mismatch.squares,
                          total->fourth_powers + at->mismatch.fourth_powers,
                          total->energy + at->mismatch.energy, total->stiffness + at->sideways.stiffness};
    if (self->maker.bin > COARSEST_MOTION_BIN) return;
    const double opposites = shift_of_opposites(self);
    tl_pool_run(bands->input->context->pool, triples, compare_neighbours, self);
    agreement->motion = fmax(agreement->motion, fmax(opposites, sure_shift(self->groups, triples, 1, false)));
}

tl_status tl_measure_agreement(const tl_bands *bands, tl_axis axis, tl_agreement *agreement, tl_error *error)
{
    *agreement = (tl_agreement){0};
    /* Only a cone's mid-plane is exact, and the roll's other bands lie close around it. */
    const bool is_mid_plane = tl_scan_is_cone(bands->input->scan) && bands->input->find_roll;
    measuring self = {.axis = axis, .band_count = is_mid_plane ? 1 : bands->count};
    self.groups =
        tl_allocate(tl_max(bands->pairing->direction_count, MOST_TRIPLES), sizeof *self.groups, error);
    tl_status status = self.groups ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t level = 0; level < bands->level_count && status == TL_OK; level++) {
        status = tl_line_maker_init(&self.maker, bands, level, error);
        if (status == TL_OK) measure_level(&self, agreement);
        tl_line_maker_free(&self.maker);
    }
    free(self.groups);
    return status;
}

/* For each sample, with `errors` standard errors more. Three neighbouring samples count as one. */
static double mean_square(const tl_mismatch *level, double errors)
{
    return (fmax(level->squares + errors * sqrt(2 * level->fourth_powers), 0) + HARMLESS * level->energy) /
           level->samples;
}

static double sure_ratio(const tl_mismatch *worse, const tl_mismatch *better)
{
    if (worse->samples < FEWEST_SAMPLES || better->samples < FEWEST_SAMPLES ||
        !(better->squares < NO_MATCH * better->energy))
        return 1;
    /* A short scan pairs other rays in each sense, so those may just have less detail, or less noise. */
    const double ratio = mean_square(worse, -CAUTION / M_SQRT2) / mean_square(better, CAUTION / M_SQRT2);
    return ratio * fmin(better->energy / better->samples / (worse->energy / worse->samples), 1);
}

tl_excess tl_excess_over(const tl_agreement *worse, const tl_agreement *better)
{
    const tl_excess none = {1, 0};
    tl_excess most = none;
    for (int level = 0; level < TL_MOST_LEVELS; level++) {
        const tl_mismatch *more = &worse->levels[level], *less = &better->levels[level];
        if (sure_ratio(less, more) > 1) return none;
        const double times = sure_ratio(more, less);
        if (times <= most.times || !(less->stiffness > 0)) continue;
        most = (tl_excess){times, sqrt((times - 1) * mean_square(less, 0) * less->samples / less->stiffness)};
    }
    return most;
}
