/* The residual against the iteration. */
#include "core/memory.h"
#include "core/numbers.h"
#include "io/preview/canvas.h"
#include <tomolith/solve.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 720, HEIGHT = 440, LEFT = 100, TOP = 44, RIGHT = WIDTH - 44, BOTTOM = HEIGHT - 64, GAP = 8 };
enum { INK = 0, RULE = 215, PAPER = 255, MOST_DECADES = 12 };

typedef struct plot {
    tl_canvas canvas;
    double low, high; /* powers of ten */
} plot;

static int height_of(const plot *self, double residual)
{
    double power = fmin(fmax(log10(fmax(residual, DBL_MIN)), self->low), self->high);
    return (int)lround(BOTTOM - (power - self->low) / (self->high - self->low) * (BOTTOM - TOP));
}

static void draw_decades(plot *self)
{
    for (int power = (int)self->low; power <= (int)self->high; power++) {
        char label[32];
        snprintf(label, sizeof label, "1e%d", power);
        int y = height_of(self, pow(10, power));
        tl_fill_rectangle(&self->canvas, LEFT, y, RIGHT - LEFT, 1, RULE);
        tl_draw_text(&self->canvas, LEFT - GAP - tl_text_width(label), y - TL_LETTER_HEIGHT / 2, label, INK);
    }
    tl_draw_text(&self->canvas, LEFT, TOP - 2 * TL_LETTER_HEIGHT, "residual", INK);
}

static void draw_iterations(plot *self, int64_t first, int64_t count)
{
    const int64_t marks = tl_min(count - 1, 4);
    for (int64_t mark = 0; mark <= marks; mark++) {
        int64_t index = mark * (count - 1) / tl_max(marks, 1);
        int x = LEFT + (int)(index * (RIGHT - LEFT) / tl_max(count - 1, 1));
        char label[32];
        snprintf(label, sizeof label, "%" PRId64, first + index);
        tl_fill_rectangle(&self->canvas, x, TOP, 1, BOTTOM - TOP, RULE);
        tl_draw_text(&self->canvas, x - tl_text_width(label) / 2, BOTTOM + GAP, label, INK);
    }
    tl_draw_text(&self->canvas, (LEFT + RIGHT - tl_text_width("iteration")) / 2,
                 BOTTOM + 2 * GAP + TL_LETTER_HEIGHT, "iteration", INK);
}

static void draw_curve(plot *self, const double *residuals, int64_t count)
{
    int last = height_of(self, residuals[0]);
    for (int x = LEFT; x <= RIGHT; x++) {
        double place = (double)(x - LEFT) / (RIGHT - LEFT) * (double)(count - 1),
               share = place - floor(place);
        int64_t index = (int64_t)place;
        int y = (int)lround((1 - share) * height_of(self, residuals[index]) +
                            share * height_of(self, residuals[tl_min(index + 1, count - 1)]));
        tl_fill_rectangle(&self->canvas, x - 1, (int)tl_min(y, last) - 1, 2, abs(y - last) + 2, INK);
        last = y;
    }
}

tl_status tl_write_convergence_plot(const char *path, const double *residuals, int64_t count, int64_t first,
                                    bool overwrite, tl_error *error)
{
    if (!path || !residuals || count < 1 || count > INT32_MAX || first < 0 || first > INT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT, "a convergence plot needs a path, and at least one iteration");
    plot self = {{NULL, WIDTH, HEIGHT}, INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        if (!(residuals[i] >= 0 && residuals[i] <= FLT_MAX))
            return TL_FAIL(error, TL_ERROR_INPUT, "a residual is %g, but must be a finite number from 0 up",
                           residuals[i]);
        double power = log10(fmax(residuals[i], FLT_MIN));
        self.low = fmin(self.low, floor(power));
        self.high = fmax(self.high, ceil(power));
    }
    self.low = fmax(fmin(self.low, self.high - 1), self.high - MOST_DECADES);
    self.canvas.pixels = tl_allocate((int64_t)WIDTH * HEIGHT, 1, error);
    if (!self.canvas.pixels) return TL_ERROR_MEMORY;
    tl_fill_rectangle(&self.canvas, 0, 0, WIDTH, HEIGHT, PAPER);
    draw_decades(&self);
    draw_iterations(&self, first, count);
    draw_curve(&self, residuals, count);
    tl_status status = tl_save_canvas(path, overwrite, &self.canvas, error);
    free(self.canvas.pixels);
    return status;
}
