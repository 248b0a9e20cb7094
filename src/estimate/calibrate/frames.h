/* Arithmetic on one frame of a level, or one slice, on the host. */
#pragma once

#include "estimate/calibrate/trial.h"

enum { TL_RAMP_SCALES = 4, TL_LONGEST_RAMP = 2048 };

/* The weighting of a mismatch: a ramp filter across the axis. With it, conjugate gradients converge about as
 * filtered back projection does. A frame's mean does not count, and what is smooth in truncation and
 * hardening counts little. It is symmetric, and never negative. */
typedef struct tl_ramp {
    int64_t lines, line_stride, length, stride;
    float decays[TL_RAMP_SCALES];
    float floor; /* without which the volume would lack its level layers, and a roll stand in for them */
} tl_ramp;

/* The ramp is level above `highest`, in radians for each pixel. */
tl_ramp tl_ramp_for(int64_t rows, int64_t columns, bool along_rows, double highest);

/* `to` may be `from`. Returns the sum of their products. */
double tl_apply_ramp(const tl_ramp *ramp, const float *from, float *to);

double tl_frame_dot(const float *a, const float *b, int64_t count);

/* The derivative by a shift or a turn, from the frame's own slopes. `scan` is the level's, with the view's
 * shifts in it, and `sizes` are its pixels in recorded ones. */
void tl_frame_derivative(const tl_scan_options *scan, const double sizes[2], int mode, const float *frame,
                         float *derivative);

/* How a slice changes, as a view sees it, for each radian that the view's angle grows. */
void tl_spin_derivative(const tl_grid *grid, const float *slice, float *derivative);
