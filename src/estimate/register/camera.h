/* A camera as a registration sees it. The placement of its pictures takes a pixel's indices to the camera's
 * own column and row, each times that of `pitch`. */
#pragma once

#include "estimate/register/motions.h"
#include "estimate/register/pyramid.h"

typedef struct tl_camera {
    tl_scan_options options;
    double pitch[2]; /* of its pixels at the volume */
} tl_camera;

/* `place` is where the volume stands. */
tl_camera tl_camera_at(const tl_scan *scan, tl_vector place);

/* The scan that sees these columns and rows of the pictures. */
tl_status tl_window_scan(const tl_camera *camera, const tl_scaled_image *pictures, const tl_span window[2],
                         tl_scan **scan, tl_error *error);

/* A random place on a random ray, within `depth` of the plane through `centre`. Motion along a ray hardly
 * shows. */
tl_gauge tl_ray_gauge(const tl_camera *camera, tl_vector centre, double depth, double voxel, uint64_t seed);
