#include "ops/correct/air.h"

#include "core/memory.h"
#include "core/order.h"

#include <math.h>
#include <stdlib.h>

/* Means of neighbouring values, in lines along the detector's rows. NaN where none was usable. */
typedef struct cells {
    double *values;
    int64_t lines, columns;
    double *sorted; /* the usable ones, rising; or room for as many */
    int64_t usable;
} cells;

static const double QUARTILE = 0.6745; /* of a normal distribution */

static double mean_of_box(const tl_array *sample, const int64_t cell[3], const int64_t counts[3])
{
    tl_array box = *sample;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t length = sample->shape[axis], first = cell[axis] * length / counts[axis];
        box = tl_array_slice(&box, axis, first, (cell[axis] + 1) * length / counts[axis] - first);
    }
    double sum = 0, usable = 0;
    for (int64_t view = 0; view < box.shape[0]; view++)
        for (int64_t row = 0; row < box.shape[1]; row++)
            for (int64_t column = 0; column < box.shape[2]; column++) {
                const float value = ((const float *)box.data)[tl_array_offset(&box, view, row, column)];
                sum += isfinite(value) ? value : 0;
                usable += isfinite(value) != 0;
            }
    return sum > 0 ? sum / usable : NAN;
}

/* A rough figure needs only some of the cells. The step is odd, so as not to follow a column. */
static int64_t rough_step(const cells *self) { return self->lines * self->columns / 2048 | 1; }

static void sort_cells(cells *self, int64_t step)
{
    self->usable = 0;
    for (int64_t i = 0; i < self->lines * self->columns; i += step)
        if (!isnan(self->values[i])) self->sorted[self->usable++] = self->values[i];
    qsort(self->sorted, (size_t)self->usable, sizeof *self->sorted, tl_compare_doubles);
}

static void fill_cells(cells *self, const tl_array *sample, const int64_t counts[3])
{
    self->lines = counts[0] * counts[1];
    self->columns = counts[2];
    for (int64_t i = 0; i < self->lines * self->columns; i++)
        self->values[i] = mean_of_box(
            sample, (int64_t[]){i / counts[2] / counts[1], i / counts[2] % counts[1], i % counts[2]}, counts);
    sort_cells(self, rough_step(self));
    if (self->usable == 0) sort_cells(self, 1);
}

/* Above it lie only strays. */
static double top_of(const cells *self) { return self->sorted[self->usable - 1 - self->usable / 100]; }

/* The standard deviation at the top, from the second differences of cells above a share of it. They are
 * scaled as photon noise is. */
static double noise_above(const cells *self, double top, double share)
{
    int64_t count = 0;
    for (int64_t i = 0; i < self->lines * self->columns; i += rough_step(self)) {
        const double *at = self->values + i;
        const double level = i % self->columns + 2 < self->columns ? (at[0] + at[1] + at[2]) / 3 / top : 0;
        if (level > share) self->sorted[count++] = fabs(at[0] - 2 * at[1] + at[2]) / sqrt(level);
    }
    qsort(self->sorted, (size_t)count, sizeof *self->sorted, tl_compare_doubles);
    return count ? self->sorted[count / 2] / QUARTILE / sqrt(6) : 0;
}

/* The object's rim spoils the bright cells where air is scarce, and its detail the others. This overwrites
 * `sorted`. */
static double noise_of(const cells *self)
{
    const double top = top_of(self);
    return fmin(noise_above(self, top, 0.75), noise_above(self, top, 0));
}

/* Air may show in only some views, some rows and a few columns, so a cell spans no more than the noise asks
 * for. Columns come last, since the air beside an object is narrow but stays in place. */
static void choose_cells(const int64_t shape[3], double relative_noise, int64_t counts[3])
{
    static const double GOAL[] = {1e-3, 2e-3, 4e-3};
    static const int64_t FEWEST[] = {4, 8, 32};
    for (int axis = 0; axis < 3; axis++) {
        const double wanted = ceil(pow(relative_noise / GOAL[axis], 2));
        const int64_t span = (int64_t)fmin(fmax(wanted, 1), (double)shape[axis]);
        const int64_t fewest = axis == 1 && shape[1] <= FEWEST[0] ? 1 : tl_min(FEWEST[axis], shape[axis]);
        counts[axis] = tl_max(shape[axis] / span, fewest);
        relative_noise *= sqrt((double)counts[axis] / (double)shape[axis]);
    }
}

/* A median of three along each line removes hot pixels and columns. */
static void remove_strays(cells *self)
{
    for (double *line = self->values; line < self->values + self->lines * self->columns;
         line += self->columns) {
        double before = line[0];
        for (int64_t i = 1; i + 1 < self->columns; i++) {
            const double own = line[i];
            line[i] = fmax(fmin(before, own), fmin(fmax(before, own), line[i + 1]));
            before = own;
        }
    }
    sort_cells(self, 1);
}

/* An object only darkens, so the upper half of the brightest cluster is all air, and shows how far its lower
 * half reaches. The cluster grows down from the top until it holds both. */
static double brightest_cluster(const cells *self, double noise)
{
    const double *sorted = self->sorted, reach = 2.5, dimmest = 0.9 * top_of(self) - 3 * noise;
    const int64_t last = self->usable - 1;
    for (int64_t first = last - self->usable / 50;;) {
        const int64_t middle = (first + last + 1) / 2, before = first;
        const double spread = fmax((sorted[(middle + last) / 2] - sorted[middle]) / QUARTILE, noise);
        while (first > 0 && sorted[first - 1] >= fmax(sorted[middle] - reach * spread, dimmest)) first--;
        if (first == before) return sorted[middle];
    }
}

/* Whether nearly all the brightest cells lie on slopes of `least_slope` over the detector's width. */
static bool lies_on_slopes(const cells *self, double air, double noise, double least_slope)
{
    const int64_t step = tl_ceil_div(self->columns, 32);
    const double least = least_slope * (double)step / (double)self->columns + 2 * noise;
    int64_t bright = 0, level = 0;
    for (int64_t i = 0; i < self->lines * self->columns; i++) {
        const double *at = self->values + i;
        if (!(*at >= air)) continue;
        bright++;
        level += (i % self->columns >= step && fabs(*at - at[-step]) <= least) ||
                 (i % self->columns + step < self->columns && fabs(*at - at[step]) <= least);
    }
    return 10 * level < bright;
}

/* Whether the lines level off in their last two columns: a margin of air too narrow to be a plateau. */
static bool has_narrow_margin(const cells *self, double air, double noise)
{
    const int64_t step = tl_max(tl_ceil_div(self->columns, 32), 2);
    double outer_rise = 0, inner_rise = 0;
    for (int64_t end = 0; end < 2 * self->lines; end++) {
        const int64_t inward = end % 2 ? -1 : 1;
        const double *at = self->values + end / 2 * self->columns + end % 2 * (self->columns - 1);
        if (!(at[0] + at[inward] >= 2 * (air - 3 * noise)) || isnan(at[(step + 1) * inward])) continue;
        outer_rise += at[0] - at[inward];
        inner_rise += (at[inward] - at[(step + 1) * inward]) / (double)step;
    }
    return outer_rise < inner_rise / 3;
}

static tl_status find(cells *self, const tl_array *sample, double *air, tl_error *error)
{
    enum { FEWEST_COLUMNS = 16 };    /* to tell a slope from a plateau */
    const double uneven_beam = 0.15; /* the slope that air itself may have, as a share of its level */
    fill_cells(self, sample, sample->shape);
    if (self->usable > 0) {
        const double top = top_of(self);
        int64_t counts[3];
        choose_cells(sample->shape, noise_of(self) / top, counts);
        fill_cells(self, sample, counts);
    }
    if (self->usable == 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the projections were taken as intensities, but they are not positive");
    const double noise = noise_of(self);
    remove_strays(self);
    *air = brightest_cluster(self, noise);
    const double depth = fmax(*air - self->sorted[self->usable / 2], uneven_beam * *air);
    if (self->columns < FEWEST_COLUMNS || !lies_on_slopes(self, *air, noise, depth) ||
        has_narrow_margin(self, *air, noise))
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "there are no flats, and no air is in view: the projections do not level off at their "
                   "brightest, which is about %.4g; give flats, or state what air reads with air",
                   top_of(self));
}

tl_status tl_find_air(const tl_array *sample, double *air, tl_error *error)
{
    const int64_t count = tl_element_count(sample->shape);
    double *room = tl_allocate(2 * count, sizeof *room, error);
    if (!room) return TL_ERROR_MEMORY;
    const tl_status status = find(&(cells){.values = room, .sorted = room + count}, sample, air, error);
    free(room);
    return status;
}
