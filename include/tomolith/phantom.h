/* Test objects made of ellipsoids, and their exact scans. Arrays are float32, in host memory. */
#ifndef TOMOLITH_PHANTOM_H
#define TOMOLITH_PHANTOM_H

#include "array.h"
#include "context.h"
#include "scan.h"

/* Where ellipsoids overlap, their values add. */
typedef struct tl_ellipsoid {
    double value; /* attenuation per millimetre */
    double centre[3];
    double radii[3];
    double degrees; /* turned about z, from x towards y */
} tl_ellipsoid;

typedef enum tl_phantom_name { TL_PHANTOM_SHEPP_LOGAN = 0, TL_PHANTOM_BALL = 1 } tl_phantom_name;

typedef struct tl_phantom {
    tl_ellipsoid ellipsoids[32];
    int64_t count;
} tl_phantom;

/* A well-known object, centred in the grid and scaled to its width. */
TL_API tl_status tl_phantom_fit(tl_phantom_name name, const tl_grid *grid, tl_phantom *phantom,
                                tl_error *error);

/* The mean of the ellipsoids over each voxel. */
TL_API tl_status tl_phantom_volume(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                                   const tl_grid *grid, const tl_array *volume, tl_error *error);

/* Line integrals through the pixels' centres, from the closed form. */
TL_API tl_status tl_phantom_project(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                                    const tl_scan *scan, const tl_array *projections, tl_error *error);

/* Turns line integrals into what a detector counts, in place: dark + Poisson(photons * exp(-value)).
 * The same seed gives the same counts, whatever the number of threads. */
TL_API tl_status tl_phantom_expose(tl_context *context, double photons, double dark, uint64_t seed,
                                   const tl_array *projections, tl_error *error);

#endif
