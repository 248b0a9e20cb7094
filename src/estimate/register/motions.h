/* The small motions that a search may make, as a basis in which distances are voxels.
 *
 * A motion is a field of velocities, affine in the millimetres from a centre in the fixed image. A step
 * follows its flow. So rigid and affine searches are the same code, and no angle is ever singular. */
#pragma once

#include "geometry/affine.h"
#include <tomolith/register.h>

enum { TL_MOST_MOTIONS = 12 };

typedef struct tl_motions {
    int count;
    tl_vector centre;
    tl_affine fields[TL_MOST_MOTIONS];
} tl_motions;

/* A place in millimetres from the centre, and the linear map from a displacement there to the voxels that
 * show. */
typedef struct tl_gauge {
    tl_vector place;
    tl_affine to_voxels;
} tl_gauge;

/* Makes motions that are orthogonal over the gauges, and each move them by one voxel, as a root mean square.
 * False if the gauges cannot tell the motions apart. */
bool tl_find_motions(tl_transform_model model, tl_vector centre, const tl_gauge *gauges, int count,
                     tl_motions *motions);

/* The field of these amounts of each motion, and the transform after a step along it. */
tl_affine tl_mix_motions(const tl_motions *motions, const double *amounts);
tl_affine tl_take_step(const tl_motions *motions, const tl_affine *transform, const double *amounts);

/* From the gradient by a field's entries to that by the amounts. */
void tl_motion_slopes(const tl_motions *motions, const tl_affine *gradient, double *slopes);
