/* Back projection of independent slices in N^2 log N. reference/fourier/ defines the result: the sum of
 * backprojection.h, but rows are read through a kernel whose spectrum is the hat's, up to just beyond the
 * Nyquist frequency. A view then adds to a slice's spectrum only along one line through the origin:
 *
 *   1. Each row is transformed, multiplied by that spectrum, and shifted to the grid's middle voxel.
 *   2. Each of these samples is spread over the cells around it, in a periodic grid of frequencies (u, v).
 *      Slices are real, so only the lines from u = 0 to the Nyquist frequency are kept.
 *   3. The grid is transformed along v and then along u, and divided by the spreading window's transform.
 *
 * Every transform is a forward one, and takes two real rows of one slice as a complex row. So no slice's
 * rounding depends on another's. */
#pragma once

#include "backend/backprojection.h"
#include "core/progress.h"

/* In cycles per pixel: the spectrum ends as erfc((frequency - EDGE) / FALL) / 2. An end at the Nyquist
 * frequency would ring more than the hat does. */
#define TL_FOURIER_EDGE 0.575
#define TL_FOURIER_FALL 0.025

enum {
    TL_FOURIER_REACH = 32, /* pixels, beyond which the kernel is under 1e-5 */
    TL_WINDOW_CELLS = 7,   /* with 1.5 cells for each voxel, aliases are about 1e-5 */
    TL_WINDOW_TERMS = 17,
    TL_GRIDDED_ON_HOST = 16, /* the most slices in one call */
    TL_GRIDDED_ON_GPU = 8,
    TL_STRIP_LINES = 8, /* that a CPU's thread spreads onto at a time */
    TL_BINS_A_VIEW = 4
};

/* Each length is 1, 3, 5 or 7 times a power of two, which is at least 32. */
typedef struct tl_gridding_shape {
    int64_t length;      /* of a row's transform */
    int64_t frequencies; /* a view has samples from 1 - frequencies to frequencies - 1 */
    int64_t cells[2];    /* along u and v */
    int64_t lines;       /* that any sample reaches */
    int64_t height;      /* of a slice */
    double extent[2];    /* of the samples from the origin, in cells */
} tl_gridding_shape;

typedef struct tl_gridded_view {
    double step[2];    /* from one sample to the next, in cells */
    float per_cell[2]; /* the inverse, kept finite */
    double angle;      /* of the step, from 0 to pi */
    uint64_t phase;    /* of sample 1, in 2^-64 turns */
    double row[2];     /* for each slice, and of slice 0 */
    int64_t index;     /* among the filtered views */
} tl_gridded_view;

/* Pointers are to the device's memory, but for the problem's. */
typedef struct tl_gridding {
    tl_backprojection problem; /* of TL_MAPS_SLICES */
    tl_gridding_shape shape;
    tl_view_batch filtered;    /* all the views */
    int64_t first, count;      /* the slices to make */
    float *volume;             /* at slice 0 */
    tl_progress_span progress; /* through these slices, for a device that takes long over them */

    const tl_gridded_view *views; /* by angle */
    /* Repeated every half turn from -2 pi to 2 pi, the views fall into TL_BINS_A_VIEW times as many even
     * bins. This counts those before each bin, and before the end. */
    const int32_t *views_before;
    const float *gains;       /* of each frequency; with the half that parting two rows needs */
    const float *divisors[2]; /* the inverse of the window's transform, at each x and each y */
    /* The window is Kaiser and Bessel's: a polynomial in 1 - (2 distance / TL_WINDOW_CELLS)^2, from the first
     * power up. */
    float window[TL_WINDOW_TERMS];
    float *spectra, *grid; /* scratch: tl_spectra_floats and tl_grid_floats for each slice */
} tl_gridding;

static inline tl_status tl_gridding_progress(tl_progress_span progress, double done, tl_error *error)
{
    return tl_report_span(&progress, done) ? TL_OK
                                           : TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
}

TL_INLINE int64_t tl_spectra_floats(const tl_gridding_shape *shape, int64_t views)
{
    return 2 * views * shape->frequencies;
}

/* A CPU keeps only the transformed lines. */
TL_INLINE int64_t tl_grid_floats(const tl_gridding_shape *shape, bool on_host)
{
    return 2 * tl_round_up(shape->lines, TL_STRIP_LINES) * (on_host ? shape->height + 1 : shape->cells[1]);
}

/* The complex points of scratch for each lane of a CPU's thread. */
TL_INLINE int64_t tl_strip_points(const tl_gridding_shape *shape)
{
    return tl_max(TL_STRIP_LINES * (shape->cells[1] + TL_WINDOW_CELLS),
                  tl_max(shape->length, shape->cells[0]));
}

/* A slice's row of a view is a blend of two filtered ones. */
typedef struct tl_row_blend {
    const float *rows[2];
    float weights[2];
} tl_row_blend;

TL_INLINE tl_row_blend tl_blend_of_slice(const tl_gridding *job, const tl_gridded_view *view, int64_t slice)
{
    /* Rounded, so that it is the same in every slab. */
    const double row = rint((view->row[0] * (double)slice + view->row[1]) * 0x1p20) * 0x1p-20,
                 top = floor(row);
    const int64_t rows = job->problem.rows;
    tl_row_blend blend;
    for (int i = 0; i < 2; i++) {
        const int64_t at = (int64_t)top + (i && row > top), held = tl_clamp(at, 0, rows - 1);
        blend.rows[i] = job->filtered.data + (view->index * rows + held) * job->filtered.pitch;
        blend.weights[i] = at == held ? (float)(i ? row - top : 1 - (row - top)) : 0;
    }
    return blend;
}

/* Narrows `samples`, the first and the last of a view, to those that reach `count` cells from `first` on. */
TL_INLINE void tl_keep_reaching(float per_cell, int first, int count, float samples[2])
{
    const float one = ((float)first - TL_WINDOW_CELLS / 2.F) * per_cell,
                other = ((float)(first + count - 1) + TL_WINDOW_CELLS / 2.F) * per_cell;
    samples[0] = fmaxf(samples[0], ceilf(fminf(one, other)));
    samples[1] = fminf(samples[1], floorf(fmaxf(one, other)));
}

/* The cells from `first` on recur with the grid's period. This gives the starts that samples may reach. */
TL_INLINE tl_span tl_recurrences(const tl_gridding_shape *shape, int axis, int first, int count)
{
    const int period = (int)shape->cells[axis], reach = (int)shape->extent[axis] + TL_WINDOW_CELLS;
    const tl_span starts = {first - (first + count + reach) / period * period, reach};
    return starts;
}

TL_INLINE int tl_odd_factor(int length) { return length / (length & -length); }
