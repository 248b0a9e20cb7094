/* An image on the host at ever coarser scales. NaN marks what is left out. */
#pragma once

#include "backend/backend.h"
#include "geometry/vector.h"
#include <tomolith/register.h>

enum { TL_MOST_SCALES = 24 };

/* Triples are x, y, z. */
typedef struct tl_scaled_image {
    float *values;
    int64_t size[3];
    tl_affine placement;
    tl_span box[3]; /* around the values that are not NaN */
    bool has_holes; /* some are */
} tl_scaled_image;

/* It starts zeroed. Neighbouring levels may share their values. */
typedef struct tl_pyramid {
    tl_scaled_image levels[TL_MOST_SCALES];
    int count;
} tl_pyramid;

/* Checks a caller's image, and makes level 0 of it, lightly smoothed along its first `smoothed_axes` of x, y and
 * z. `name` is the subject of sentences. */
tl_status tl_pyramid_begin(tl_context *context, const tl_placed_volume *image, int smoothed_axes, const char *name,
                           tl_pyramid *pyramid, tl_error *error);

/* Adds a level, with half as many voxels along some axes. */
tl_status tl_pyramid_add(tl_context *context, tl_pyramid *pyramid, const bool halved[3], tl_error *error);

/* Which axes to halve, to come nearer to voxels of this size. Returns how many. */
int tl_axes_to_halve(const tl_scaled_image *image, double millimetres, bool halved[3]);

void tl_pyramid_free(tl_pyramid *pyramid);

/* The shortest side of a voxel, and the middle of the box, in millimetres. */
double tl_finest_spacing(const tl_scaled_image *image);
tl_vector tl_middle_of(const tl_scaled_image *image);

static inline tl_array tl_array_of_scaled(const tl_scaled_image *image)
{
    return tl_host_array(image->values, TL_FLOAT32, image->size[2], image->size[1], image->size[0]);
}
