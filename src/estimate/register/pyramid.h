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
    int count, axes;
} tl_pyramid;

typedef enum tl_image_kind {
    TL_SAMPLED_VOLUME, /* lightly smoothed even at level 0, so that each point stands for several voxels */
    TL_PROJECTED_VOLUME,
    TL_PICTURES /* each frame by itself */
} tl_image_kind;

/* Checks a caller's image, and makes level 0 of it. `name` is the subject of sentences. */
tl_status tl_pyramid_begin(tl_context *context, const tl_placed_volume *image, tl_image_kind kind,
                           const char *name, tl_pyramid *pyramid, tl_error *error);

/* Adds coarser levels to both, at each of which the two have voxels of about one size. `finest` is the first
 * at which neither has detail that the other lacks. */
tl_status tl_pyramids_grow(tl_context *context, tl_pyramid *moving, tl_pyramid *fixed, int *finest,
                           tl_error *error);

void tl_pyramid_free(tl_pyramid *pyramid);

/* How many levels from `first` on have this many samples, or 1 if none has. */
int tl_levels_with(const tl_pyramid *pyramid, int first, int64_t samples);

/* The shortest side of a voxel, and the middle of the box, in millimetres. */
double tl_finest_spacing(const tl_scaled_image *image);
tl_vector tl_middle_of(const tl_scaled_image *image);

static inline tl_array tl_array_of_scaled(const tl_scaled_image *image)
{
    return tl_host_array(image->values, TL_FLOAT32, image->size[2], image->size[1], image->size[0]);
}
