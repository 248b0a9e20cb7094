#include "estimate/centre/lines.h"

#include "core/memory.h"
#include "estimate/centre/pairing.h"

#include <stdlib.h>

enum { WORKER_LINES = 5 }; /* one to rebin into, and a pair each for the values and their rise */

/* The samples from -half to half around the axis, which is `fraction` past sample `axis`. */
typedef struct stretch {
    int64_t axis, half;
    float fraction;
} stretch;

static int64_t line_room(const tl_line_maker *self) { return self->width + 1; }

static void weigh_seam(tl_line_maker *self)
{
    /* A detail is about two samples wide, and typically lies halfway out to the rim. */
    double persistence = 2 / ((double)self->width / 4);
    float weights[TL_SEAM_VIEWS];
    for (int64_t i = 0; i < line_room(self); i++) {
        if (i == 0 || self->fan_angles[i] != self->fan_angles[i - 1]) {
            double mismatch =
                tl_seam_weights(self->bands->pairing, self->fan_angles[i], persistence, weights);
            self->seam_mismatch += (mismatch - self->seam_mismatch) / (double)(i + 1);
        }
        for (int64_t view = 0; view < TL_SEAM_VIEWS; view++) {
            int64_t sample = view < TL_SEAM_SIDE ? i : self->width / 2 * 2 - i;
            if (sample >= 0) self->seam_weights[view * line_room(self) + sample] = weights[view];
        }
    }
}

static void place_taps(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_line_maker *self = argument;
    const tl_pairing *pairing = self->bands->pairing;
    double direction = pairing->directions[line / 2] + (double)(line % 2) * TL_PI;
    const int sense = self->bands->sense;
    const int64_t first = sense > 0 ? 0 : line_room(self) - 1;
    tl_view_cursor at = tl_locate_angle(pairing, direction + self->fan_angles[first]);
    for (int64_t i = first; i >= 0 && i < line_room(self); i += sense) {
        double angle = direction + self->fan_angles[i];
        while (angle + TL_SAME_ANGLE >= at.next_angle) at = tl_next_view(pairing, at);
        float share = (float)((angle - at.angle) / (at.next_angle - at.angle));
        self->taps[line * line_room(self) + i] =
            (tl_view_tap){(int32_t)at.view, tl_cursor_holds(pairing, at, angle) ? share : NAN};
    }
}

tl_status tl_line_maker_init(tl_line_maker *maker, const tl_bands *bands, int64_t level, tl_error *error)
{
    *maker = (tl_line_maker){
        .bands = bands, .level = level, .bin = bands->levels[level].bin, .width = bands->levels[level].width};
    int64_t room = line_room(maker), middle = maker->width / 2;
    int64_t workers = tl_pool_size(bands->input->context->pool);
    maker->fan_angles = tl_allocate(room, sizeof(double), error);
    maker->seam_weights = tl_allocate(bands->pairing->seam ? TL_SEAM_VIEWS * room : 1, sizeof(float), error);
    maker->scratch = tl_allocate_aligned(workers * WORKER_LINES * room, sizeof(float), error);
    int64_t lines = 2 * bands->pairing->direction_count;
    maker->taps = tl_allocate_aligned(lines * room, sizeof *maker->taps, error);
    if (!maker->fan_angles || !maker->taps || !maker->seam_weights || !maker->scratch) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < room; i++)
        maker->fan_angles[i] =
            bands->sense * tl_fan_angle(bands->input->scan, (double)((i - middle) * maker->bin));
    if (bands->pairing->seam)
        weigh_seam(maker);
    else
        tl_pool_run(bands->input->context->pool, lines, place_taps, maker);
    return TL_OK;
}

void tl_line_maker_free(tl_line_maker *maker)
{
    free(maker->fan_angles);
    free(maker->taps);
    free(maker->seam_weights);
    free(maker->scratch);
    *maker = (tl_line_maker){0};
}

static float between(float a, float b, float share) { return a + share * (b - a); }

/* `sinogram`, `taps` and `line` point at the axis. With `rate`, it gives the change for each radian turned.
 */
static inline void rebin(const tl_line_maker *self, const float *sinogram, const tl_view_tap *taps,
                         stretch around, bool rate, float *restrict line)
{
    const tl_pairing *pairing = self->bands->pairing;
    for (int64_t i = -around.half; i <= around.half; i++) {
        int64_t view = taps[i].view, next = view + 1 < pairing->view_count ? view + 1 : 0;
        const float *first = sinogram + view * self->width + i, *second = sinogram + next * self->width + i;
        float before = between(first[0], first[1], around.fraction);
        float after = between(second[0], second[1], around.fraction);
        double gap = pairing->views[next].angle - pairing->views[view].angle + (next == 0 ? 2 * TL_PI : 0);
        line[i] = rate ? (pairing->views[view].joined ? (after - before) / (float)gap : 0)
                       : between(before, after, taps[i].share);
    }
}

/* Off the mid-plane a cone's ray climbs, and its opposite climbs the other way. By John's equation, the slope
 * that a level ray would have measured is, to first order, greater by the slant's rate of change with the
 * view, for each radian of the fan. This adds that up along the line. */
static void level_rays(const tl_line_maker *self, const float *rates, int64_t half, float *restrict line)
{
    const double *fan = self->fan_angles + self->width / 2;
    float sum = 0;
    for (int64_t i = 1 - half; i <= half; i++) {
        sum += (rates[i - 1] + rates[i]) / 2 * (float)(fan[i] - fan[i - 1]);
        line[i] += sum;
    }
}

static void carry_to_seam(const tl_line_maker *self, const float *sinogram, int64_t side, stretch around,
                          float *restrict line)
{
    for (int64_t i = -around.half; i <= around.half; i++) line[i] = 0;
    for (int64_t view = side * TL_SEAM_SIDE; view < (side + 1) * TL_SEAM_SIDE; view++) {
        const float *weights = self->seam_weights + view * line_room(self) + self->width / 2;
        const float *values = sinogram + view * self->width;
        for (int64_t i = -around.half; i <= around.half; i++)
            line[i] += weights[i] * between(values[i], values[i + 1], around.fraction);
    }
}

/* The far side runs backwards, with a `step` of -1. */
static void take_slopes(const float *line, int64_t half, int64_t step, float *restrict slopes)
{
    for (int64_t i = TL_SLOPE_REACH - half; i <= half - TL_SLOPE_REACH; i++) {
        const float *at = line + step * i;
        *slopes++ = (float)step * (at[2] - at[-2] + 2 * (at[1] - at[-1])) / 8;
    }
}

static float *scratch_of(const tl_line_maker *self, int worker)
{
    return self->scratch + (int64_t)worker * WORKER_LINES * line_room(self);
}

static tl_line_pair make_lines(const tl_line_maker *maker, int64_t plane, bool for_roll, int64_t band,
                               int64_t direction, double column, int worker)
{
    const tl_bands *bands = maker->bands;
    double place = (column + 0.5) / (double)maker->bin - 0.5;
    if (!(place > 0 && place < (double)maker->width)) return (tl_line_pair){0};
    stretch around = {(int64_t)place, 0, (float)(place - floor(place))};
    /* The outermost samples were smoothed from one side only. */
    around.half = tl_min(around.axis, maker->width - 2 - around.axis) - 1;
    if (around.half < TL_SLOPE_REACH) return (tl_line_pair){0};

    int64_t room = line_room(maker);
    float *scratch = scratch_of(maker, worker), *line = scratch + around.half;
    float *near = scratch + (1 + 2 * plane) * room, *far = near + room;
    const float *sinogram = tl_band_line(bands, maker->level, plane, band, 0) + around.axis;
    float rows_per_sample = (float)((double)maker->bin * tl_pixel_aspect(bands->input->scan));
    for (int64_t side = 0; side < 2; side++) {
        const tl_view_tap *taps = maker->taps + (2 * direction + side) * room + maker->width / 2;
        if (bands->pairing->seam)
            carry_to_seam(maker, sinogram, side, around, line);
        else
            rebin(maker, sinogram, taps, around, false, line);
        if (plane == TL_PLANE_VALUE && bands->planes > TL_PLANE_SLANT) {
            rebin(maker, tl_band_line(bands, maker->level, TL_PLANE_SLANT, band, 0) + around.axis, taps,
                  around, true, far + around.half);
            level_rays(maker, far + around.half, around.half, line);
        }
        for (int64_t i = -around.half; for_roll && i <= around.half; i++)
            line[i] *= (float)-i * rows_per_sample;
        if (side == 0)
            take_slopes(line, around.half, 1, near);
        else
            take_slopes(line, around.half, -1, far);
    }
    return (tl_line_pair){near, far, 2 * (around.half - TL_SLOPE_REACH) + 1};
}

tl_line_pair tl_make_lines(const tl_line_maker *maker, int64_t plane, int64_t band, int64_t direction,
                           double column, int worker)
{
    return make_lines(maker, plane, plane == TL_PLANE_RISE, band, direction, column, worker);
}

tl_line_pair tl_make_rises(const tl_line_maker *maker, int64_t band, int64_t direction, double column,
                           int worker)
{
    return make_lines(maker, TL_PLANE_RISE, false, band, direction, column, worker);
}

tl_line_pair tl_make_neighbours(const tl_line_maker *maker, int64_t band, int64_t view, int worker)
{
    const tl_paired_view *at = maker->bands->pairing->views + view;
    const double before = at->angle - at[-1].angle, after = at[1].angle - at->angle;
    /* A turn bends the path of a detail at the rim by this many pixels. */
    const double bend = before * after / 2 * (double)(maker->width * maker->bin) / 2;
    if (!at[-1].joined || !at->joined || bend > 0.25) return (tl_line_pair){0};
    const int64_t width = maker->width, half = (width - 1) / 2 - 1;
    const float *own = tl_band_line(maker->bands, maker->level, TL_PLANE_VALUE, band, view);
    float *line = scratch_of(maker, worker), *near = line + line_room(maker), *far = near + line_room(maker);
    for (int64_t i = 0; i < width; i++)
        line[i] = between(own[i - width], own[i + width], (float)(before / (before + after)));
    take_slopes(own + half + 1, half, 1, near);
    take_slopes(line + half + 1, half, 1, far);
    return (tl_line_pair){near, far, 2 * (half - TL_SLOPE_REACH) + 1};
}
