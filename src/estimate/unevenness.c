#include "estimate/unevenness.h"

#include "core/memory.h"
#include "core/order.h"
#include "estimate/overview.h"

#include <stdlib.h>

enum { TERMS = TL_FITTED_TERMS, CELLS = 12, SMALLEST_CELL = 3, SMALLEST_PART = 50, SMOOTHINGS = 12 };

/* As shares of the object's level: what is air, and the limits on the step across two voxels that is an edge.
 */
static const double AIR = 0.25, FAINTEST_EDGE = 0.01, SUREST_EDGE = 0.2;

typedef struct measuring {
    tl_unevenness *sums;
    const float *versions[TERMS]; /* of the slice in hand */
    int64_t width, pixels;
    double least_explained, level, object_pixels, part_pixels;
    float *image, *steps;
    double *sorted;
    bool *is_even;
    int64_t *part;
} measuring;

/* Means of 3 x 3 voxels, with a border of air. */
static void mix(const measuring *self, const tl_mixture *mixture)
{
    const int64_t width = self->width;
    float *sharp = self->steps;
    for (int64_t i = 0; i < self->pixels; i++) {
        double sum = 0;
        for (int k = 0; k < TERMS; k++) sum += mixture->of[k] * self->versions[k][i];
        sharp[i] = (float)sum;
    }
    for (int64_t i = 0; i < self->pixels; i++) {
        const bool is_inside =
            i >= width && i < self->pixels - width && i % width > 0 && i % width < width - 1;
        self->image[i] = 0;
        for (int near = 0; near < 9 && is_inside; near++)
            self->image[i] += sharp[i + (near / 3 - 1) * width + near % 3 - 1] / 9;
    }
}

/* Most of an object's steps are noise, which passes three times its median once in 500 voxels. */
static void find_even_voxels(measuring *self)
{
    const int64_t width = self->width;
    int64_t count = 0;
    for (int64_t i = 0; i < self->pixels; i++) {
        const float *at = self->image + i;
        self->steps[i] = *at > AIR * self->level ? hypotf(at[1] - at[-1], at[width] - at[-width]) : INFINITY;
        if (isfinite(self->steps[i])) self->sorted[count++] = self->steps[i];
    }
    self->object_pixels += (double)count;
    qsort(self->sorted, (size_t)count, sizeof *self->sorted, tl_compare_doubles);
    const double noise = count ? 3 * self->sorted[count / 2] : 0,
                 edge = fmin(fmax(noise, FAINTEST_EDGE * self->level), SUREST_EDGE * self->level);
    for (int64_t i = 0; i < self->pixels; i++) {
        self->is_even[i] = self->steps[i] < edge;
        for (int near = 0; near < 9 && self->is_even[i]; near++)
            self->is_even[i] = self->steps[i + (near / 3 - 1) * width + near % 3 - 1] < edge;
    }
}

/* Among the even voxels only, so that nothing crosses an edge. */
static void smooth_parts(const measuring *self)
{
    const float *sharp = memcpy(self->steps, self->image, (size_t)self->pixels * sizeof *sharp);
    for (int64_t i = 0; i < self->pixels; i++) {
        if (!self->is_even[i]) continue;
        float sum = 0, count = 0;
        for (int near = 0; near < 9; near++) {
            const int64_t at = i + (near / 3 - 1) * self->width + near % 3 - 1;
            sum += self->is_even[at] ? sharp[at] : 0;
            count += self->is_even[at];
        }
        self->image[i] = sum / count;
    }
}

/* Lists the even voxels that are joined to `seed`, and unmarks them. */
static int64_t flood(const measuring *self, int64_t seed)
{
    const int64_t steps[] = {1, -1, self->width, -self->width};
    int64_t count = 1;
    self->part[0] = seed;
    self->is_even[seed] = false;
    for (int64_t done = 0; done < count; done++)
        for (int side = 0; side < 4; side++) {
            const int64_t near = self->part[done] + steps[side];
            if (self->is_even[near]) self->part[count++] = near;
            self->is_even[near] = false;
        }
    return count;
}

typedef struct cell {
    double count, sums[TERMS];
} cell;

static void add_cell(tl_unevenness *sums, const cell *one, const cell *whole)
{
    if (one->count == 0) return;
    double off[TERMS];
    for (int k = 0; k < TERMS; k++) off[k] = one->sums[k] / one->count - whole->sums[k] / whole->count;
    for (int j = 0; j < TERMS; j++)
        for (int k = 0; k < TERMS; k++) sums->covariance[j][k] += one->count * off[j] * off[k];
}

/* The value between the two levels that describe a part best, unless they explain too little of it. */
static double split_of(const measuring *self, int64_t count)
{
    enum { ROUNDS = 8 };
    double mean = 0, squares = 0, explained = 0;
    for (int64_t i = 0; i < count; i++) mean += self->image[self->part[i]] / (double)count;
    for (int64_t i = 0; i < count; i++) squares += pow(self->image[self->part[i]] - mean, 2);
    double split = mean;
    for (int round = 0; round < ROUNDS; round++) {
        double sums[2] = {0, 0}, counts[2] = {0, 0};
        for (int64_t i = 0; i < count; i++) {
            const float value = self->image[self->part[i]];
            sums[value > split] += value;
            counts[value > split]++;
        }
        if (counts[0] == 0 || counts[1] == 0) break;
        const double low = sums[0] / counts[0], high = sums[1] / counts[1];
        split = (low + high) / 2;
        explained = counts[0] * counts[1] / (double)count * (high - low) * (high - low);
    }
    return explained > self->least_explained * squares ? split : INFINITY;
}

/* Noise can hide the edge between two like materials, so a part may have two levels. In cells, since a fit to
 * single voxels would rather lower their noise. */
static void add_part(measuring *self, int64_t count)
{
    tl_span xs = {INT64_MAX, 0}, ys = xs;
    for (int64_t i = 0; i < count; i++) {
        const int64_t x = self->part[i] % self->width, y = self->part[i] / self->width;
        xs = (tl_span){tl_min(xs.first, x), tl_max(xs.end, x + 1)};
        ys = (tl_span){tl_min(ys.first, y), tl_max(ys.end, y + 1)};
    }
    const int64_t across = tl_max(tl_ceil_div(xs.end - xs.first, CELLS), SMALLEST_CELL),
                  down = tl_max(tl_ceil_div(ys.end - ys.first, CELLS), SMALLEST_CELL);
    cell cells[2][CELLS * CELLS] = {{{0}}}, levels[2] = {{0}};
    const double split = split_of(self, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = self->part[i];
        const bool side = self->image[at] > split;
        cell *own = &cells[side][(at / self->width - ys.first) / down * CELLS +
                                 (at % self->width - xs.first) / across];
        own->count++;
        levels[side].count++;
        for (int k = 0; k < TERMS; k++) {
            own->sums[k] += self->versions[k][at];
            levels[side].sums[k] += self->versions[k][at];
        }
    }
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < CELLS * CELLS; i++) add_cell(self->sums, &cells[side][i], &levels[side]);
    for (int k = 0; k < TERMS; k++) self->sums->means[k] += levels[0].sums[k] + levels[1].sums[k];
    self->part_pixels += (double)count;
}

static void measure(measuring *self, const tl_array *slices, const tl_mixture *mixture)
{
    const int64_t count = slices->shape[0] / TERMS;
    const tl_array first = tl_array_slice(slices, 0, 0, count);
    self->level = tl_typical_value(&first);
    for (int64_t slice = 0; slice < count; slice++) {
        for (int k = 0; k < TERMS; k++)
            self->versions[k] = (float *)slices->data + (k * count + slice) * self->pixels;
        mix(self, mixture);
        find_even_voxels(self);
        for (int pass = 0; pass < SMOOTHINGS; pass++) smooth_parts(self);
        for (int64_t i = 0; i < self->pixels; i++) {
            const int64_t size = self->is_even[i] ? flood(self, i) : 0;
            if (size >= SMALLEST_PART) add_part(self, size);
        }
    }
    if (self->part_pixels == 0) return;
    self->sums->share = self->part_pixels / self->object_pixels;
    for (int j = 0; j < TERMS; j++) {
        self->sums->means[j] /= self->part_pixels;
        for (int k = 0; k < TERMS; k++) self->sums->covariance[j][k] /= self->part_pixels;
    }
}

tl_status tl_measure_unevenness(const tl_array *slices, const tl_mixture *mixture, double least_explained,
                                tl_unevenness *measured, tl_error *error)
{
    *measured = (tl_unevenness){0};
    const int64_t pixels = slices->shape[1] * slices->shape[2];
    measuring self = {.sums = measured,
                      .least_explained = least_explained,
                      .width = slices->shape[2],
                      .pixels = pixels,
                      .image = tl_allocate(pixels, sizeof *self.image, error),
                      .steps = tl_allocate(pixels, sizeof *self.steps, error),
                      .sorted = tl_allocate(pixels, sizeof *self.sorted, error),
                      .is_even = tl_allocate(pixels, sizeof *self.is_even, error),
                      .part = tl_allocate(pixels, sizeof *self.part, error)};
    const bool has_room = self.image && self.steps && self.sorted && self.is_even && self.part;
    if (has_room) measure(&self, slices, mixture);
    free(self.image);
    free(self.steps);
    free(self.sorted);
    free(self.is_even);
    free(self.part);
    return has_room ? TL_OK : TL_ERROR_MEMORY;
}

double tl_unevenness_of(const tl_unevenness *measured, const tl_mixture *mixture)
{
    double variance = 0, mean = 0;
    for (int j = 0; j < TERMS; j++) {
        mean += mixture->of[j] * measured->means[j];
        for (int k = 0; k < TERMS; k++)
            variance += mixture->of[j] * measured->covariance[j][k] * mixture->of[k];
    }
    return sqrt(fmax(variance, 0)) / mean;
}
