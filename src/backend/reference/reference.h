/* Short, scalar and in double: the definition of each kernel. */
#pragma once

#include "backend/backend.h"

extern const tl_filter_table tl_reference_filter;
extern const tl_backprojector_table tl_reference_backprojector;
extern const tl_projector_table tl_reference_projector;
extern const struct tl_sampler_table tl_reference_sampler;
extern const struct tl_matched_filter_table tl_reference_matched_filter;
extern const struct tl_correction_table tl_reference_correction;
extern const struct tl_rebin_table tl_reference_rebin;
extern const struct tl_gradient_table tl_reference_gradient;
extern const struct tl_adjoint_table tl_reference_adjoint;
tl_status tl_reference_compare(tl_context *context, const struct tl_comparing *job, tl_error *error);
tl_status tl_reference_remap(tl_context *context, const struct tl_remapping *job, tl_error *error);
tl_status tl_reference_gridding(tl_context *context, const struct tl_gridding *job, tl_error *error);
tl_status tl_reference_mask(tl_context *context, const struct tl_masking *job, tl_error *error);

/* Steps 1 and 2 of filtering.h. The first is infinite for a pixel that no photon reached, and NaN for any
 * other bad one. */
double tl_reference_integral(bool intensities, double value, double flat, double dark);
double tl_reference_repair(const double *integrals, int64_t columns, int64_t column);

/* The `length` taps of the convolution that has this response. `scratch` is as long. */
void tl_reference_taps(const double *response, int64_t length, double *taps, double *scratch);

/* One voxel's sum over a batch in host memory. */
double tl_reference_voxel(const tl_backprojection *problem, const tl_view_batch *batch, int64_t x, int64_t y,
                          int64_t z);

/* The same for gridding, over all the views. `hat` is the table that the first gives, for free(). */
double *tl_reference_band_limited_hat(tl_error *error);
double tl_reference_fourier_voxel(const double *hat, const tl_backprojection *problem,
                                  const tl_view_batch *views, int64_t x, int64_t y, int64_t z);

/* Calls `tap` for each voxel's weight in one pixel's ray. A voxel may come up more than once. */
typedef void (*tl_tap)(void *user, int64_t voxel, double weight);
void tl_reference_ray(const tl_projection *problem, int64_t view, int64_t row, int64_t column, tl_tap tap,
                      void *user);

/* One pixel of the forward projection of a volume in host memory. */
double tl_reference_pixel(const tl_projection *problem, const float *volume, int64_t view, int64_t row,
                          int64_t column);
