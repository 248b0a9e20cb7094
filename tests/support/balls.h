/* Reconstructs a uniform ball from its analytic projections, and judges the result. */
#pragma once

#include "support/devices.h"
#include "support/geometries.h"

#define BALL_VALUE 0.02

tl_ellipsoid ball_at(double x, double y, double z, double radius);

/* A cone of magnification 1.5, or a parallel beam, whose pixels are 1 mm at the axis. */
tl_scan_options cone_beam(int64_t views, int64_t rows, int64_t columns);
tl_scan_options parallel_beam(int64_t views, int64_t rows, int64_t columns);

/* Contiguous float32 arrays on the host. Their data is for free(). */
tl_array new_volume(const tl_grid *grid);
tl_array project_ball(const tl_scan *scan, tl_ellipsoid ball);

/* On the device under test. `options` and `report` may be NULL. */
tl_array reconstruct_on_device(const tl_scan *scan, const tl_grid *grid, const tl_array *projections,
                               const tl_reconstruct_options *options, tl_report *report);

/* Fills `volume` from a copy of only the views and rows that tl_fbp_window names. */
void reconstruct_window(const tl_scan *scan, const tl_grid *grid, const tl_array *projections,
                        const tl_array *volume);

/* Over the voxels within half the radius of the ball's centre. */
double inner_mean(const tl_array *volume, const tl_grid *grid, tl_ellipsoid ball);

/* Asserts that the mean over the inner half is within `tolerance` of the ball's value, as a share of it,
 * and that the centroid is within 0.05 voxel. */
void assert_ball_is_right(const tl_array *volume, const tl_grid *grid, tl_ellipsoid ball, double tolerance);

/* Projects, reconstructs and judges the ball, and frees the scan. Returns the weighting that was chosen. */
tl_weighting check_ball(tl_scan *scan, tl_grid grid, tl_ellipsoid ball, double tolerance);

double volume_error(const tl_array *volume, const tl_array *expected);
