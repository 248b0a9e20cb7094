#include "core/memory.h"
#include "estimate/centre/estimate.h"
#include "estimate/centre/lines.h"

#include <stdlib.h>

enum { WIDEST_LEVEL = 200, MOST_LINES = 64, MOST_DIRECTIONS = 24, MOST_ROLLS = 64, FEWEST_SAMPLES = 7 };

static const double STEEPEST_ROLL_DEGREES = 5;

/* By which the best match must stand above chance. Stripes alone come to about 5. */
static const double LEAST_DEVIATIONS = 6.5;

typedef struct tally {
    double product, energy;
} tally;

/* Trials are half a sample apart. */
typedef struct search {
    tl_line_maker maker;
    int64_t trials;
    tally *tallies; /* [trial][band] */
    double *scores;
} search;

static double trial_column(const search *self, int64_t trial)
{
    return ((double)trial / 2 + 0.5) * (double)self->maker.bin - 0.5;
}

static int64_t overlap_of(const search *self, int64_t trial)
{
    return tl_min(trial, self->trials - 1 - trial) - 2 * (int64_t)TL_SLOPE_REACH - 2;
}

static int64_t lines_in_band(const tl_bands *bands)
{
    return tl_min(bands->pairing->direction_count, tl_min(MOST_DIRECTIONS, MOST_LINES / bands->count));
}

/* Neighbouring bands take different directions. */
static tl_line_pair make_lines(const search *self, int64_t trial, int64_t line, int worker)
{
    const tl_bands *bands = self->maker.bands;
    int64_t direction = line * bands->pairing->direction_count / (lines_in_band(bands) * bands->count);
    return tl_make_lines(&self->maker, TL_PLANE_VALUE, line % bands->count, direction,
                         trial_column(self, trial), worker);
}

static void tally_trial(void *argument, int64_t trial, int worker)
{
    const search *self = argument;
    const tl_bands *bands = self->maker.bands;
    if (self->maker.width > WIDEST_LEVEL && overlap_of(self, trial) > WIDEST_LEVEL / 3) return;
    for (int64_t line = 0; line < lines_in_band(bands) * bands->count; line++) {
        tl_line_pair lines = make_lines(self, trial, line, worker);
        tally *total = &self->tallies[trial * bands->count + line % bands->count], sum = *total;
        for (int64_t i = 0; i < lines.count; i++) {
            double near = lines.near[i], far = lines.far[i];
            if (isunordered(near, far)) continue;
            sum.product += 2 * near * far;
            sum.energy += near * near + far * far;
        }
        *total = sum;
    }
}

/* How many samples of a trial are independent evidence: one column in three, and only as many lines as
 * differ, since the detector's own pattern repeats in all of them. */
static double independent_samples(const search *self, int64_t trial)
{
    const tl_bands *bands = self->maker.bands;
    double sums[WIDEST_LEVEL] = {0}, counts[WIDEST_LEVEL] = {0}, energy = 0, shared_energy = 0, columns = 0;
    for (int64_t line = 0; line < lines_in_band(bands) * bands->count; line++) {
        tl_line_pair lines = make_lines(self, trial, line, 0);
        for (int64_t i = 0; i < lines.count; i++) {
            if (isunordered(lines.near[i], lines.far[i])) continue;
            double both = lines.near[i] + lines.far[i];
            sums[i] += both;
            counts[i]++;
            energy += both * both;
        }
    }
    for (int i = 0; i < WIDEST_LEVEL; i++) {
        shared_energy += sums[i] * sums[i] / fmax(counts[i], 1);
        columns += counts[i] > 0;
    }
    double lines = (double)(lines_in_band(bands) * bands->count);
    return shared_energy > 0 ? columns / 3 * fmin(energy / shared_energy, lines) : 0;
}

/* The bands, each at the trial nearest to where this roll puts the axis in it. Trials count at `pivot`. */
static tally combine(const search *self, int64_t trial, double tangent, double pivot)
{
    const tl_bands *bands = self->maker.bands;
    tally sum = {0, 0};
    for (int64_t band = 0; band < bands->count; band++) {
        double lever = tl_band_lever(bands, band, trial_column(self, trial)) - pivot;
        double place = (double)trial + 2 * lever * tangent / (double)self->maker.bin + 0.5;
        if (!(place >= 0 && place < (double)self->trials)) continue;
        int64_t at = (int64_t)place;
        sum.product += self->tallies[at * bands->count + band].product;
        sum.energy += self->tallies[at * bands->count + band].energy;
    }
    return sum;
}

/* Fisher's transform of the correlation, held back from infinity. */
static double agreement(tally sum) { return sum.product > 0 ? atanh(0.97 * sum.product / sum.energy) : 0; }

/* Weighing by the detail in the overlap keeps a chance match in air from winning. */
static int64_t score_trials(const search *self, double tangent, double pivot)
{
    /* A half turn has too few lines to trust a narrow overlap, and no use for one. */
    int64_t least = self->maker.bands->pairing->seam ? self->maker.width / 8 : 0, best = 0;
    for (int64_t trial = 0; trial < self->trials; trial++) {
        tally sum = combine(self, trial, tangent, pivot);
        bool wide = overlap_of(self, trial) >= tl_max(least, FEWEST_SAMPLES);
        self->scores[trial] = wide ? agreement(sum) * sqrt(sqrt(sum.energy)) : 0;
        if (self->scores[trial] > self->scores[best]) best = trial;
    }
    return best;
}

static double lead_of(const search *self, int64_t best)
{
    const double *scores = self->scores;
    int64_t low = best, high = best;
    while (low > 0 && scores[low] > scores[best] / 3) low--;
    while (low > 0 && scores[low - 1] < scores[low]) low--;
    while (high < self->trials - 1 && scores[high] > scores[best] / 3) high++;
    while (high < self->trials - 1 && scores[high + 1] < scores[high]) high++;
    double rival = 0;
    for (int64_t trial = 0; trial < self->trials; trial++)
        if (trial < low || trial > high) rival = fmax(rival, scores[trial]);
    return 1 - rival / scores[best];
}

static double best_tangent(const search *self, double pivot)
{
    const tl_bands *bands = self->maker.bands;
    double longest = 0, best = bands->axis.tangent, best_score = 0;
    for (int64_t band = 0; band < bands->count; band++)
        longest = fmax(longest, fabs(tl_band_lever(bands, band, bands->axis.column) - pivot));
    double steepest = tan(tl_radians(STEEPEST_ROLL_DEGREES));
    int64_t steps = (int64_t)fmin(2 * steepest * longest / (double)self->maker.bin, MOST_ROLLS / 2.0);
    for (int64_t i = 0; bands->input->find_roll && steps > 0 && i <= 2 * steps; i++) {
        int64_t step = i % 2 ? (i + 1) / 2 : -i / 2; /* outwards, so that a tie keeps the smaller roll */
        double tangent = bands->axis.tangent + steepest * (double)step / (double)steps;
        double score = self->scores[score_trials(self, tangent, pivot)];
        if (score <= 1.02 * best_score) continue;
        best_score = score;
        best = tangent;
    }
    return best;
}

static tl_sighting judge(const search *self)
{
    const tl_bands *bands = self->maker.bands;
    double pivot =
        tl_band_lever(bands, tl_scan_is_cone(bands->input->scan) ? 0 : bands->count / 2, bands->axis.column);
    double tangent = best_tangent(self, pivot);
    int64_t best = score_trials(self, tangent, pivot);
    tl_sighting sighting = {{trial_column(self, best) - pivot * tangent, tangent}, self->maker.level, 0};
    if (!(self->scores[best] > 0)) return sighting;
    double deviations =
        agreement(combine(self, best, tangent, pivot)) * sqrt(independent_samples(self, best));
    if (deviations > LEAST_DEVIATIONS) sighting.lead = lead_of(self, best);
    return sighting;
}

static tl_status search_level(const tl_bands *bands, int64_t level, tl_sighting *sighting, tl_error *error)
{
    search self = {.trials = 2 * bands->levels[level].width - 1};
    tl_status status = tl_line_maker_init(&self.maker, bands, level, error);
    self.tallies = tl_allocate(self.trials * bands->count, sizeof *self.tallies, error);
    self.scores = tl_allocate(self.trials, sizeof *self.scores, error);
    if (!self.tallies || !self.scores) status = TL_ERROR_MEMORY;
    if (status == TL_OK) {
        tl_pool_run(bands->input->context->pool, self.trials, tally_trial, &self);
        *sighting = judge(&self);
    }
    tl_line_maker_free(&self.maker);
    free(self.tallies);
    free(self.scores);
    return status;
}

/* Coarser levels have less noise, and are tried until one is clear. Failing that, the axis may be so near an
 * edge that only a finer level has room for the overlap; those are searched near their edges alone. */
tl_status tl_search_axis(const tl_bands *bands, tl_sighting *sighting, tl_error *error)
{
    enum { FINER_LEVELS = 2 };
    *sighting = (tl_sighting){bands->axis, 0, 0};
    int64_t first = 0;
    while (bands->levels[first].width > WIDEST_LEVEL) first++;
    int64_t coarser = bands->level_count - first,
            finer = bands->pairing->seam ? 0 : tl_min(first, FINER_LEVELS);
    for (int64_t i = 0; i < coarser + finer && sighting->lead < (i < coarser ? 0.5 : TL_LEAST_LEAD); i++) {
        tl_sighting found;
        TL_TRY(search_level(bands, i < coarser ? first + i : first - 1 - (i - coarser), &found, error));
        if (found.lead > sighting->lead) *sighting = found;
    }
    return TL_OK;
}
