/* Projections whose poses or views change from call to call, and their derivatives by those: for 2D/3D
 * registration, and for fitting a model of a scanner's geometry. */
#ifndef TOMOLITH_REGISTRATION_H
#define TOMOLITH_REGISTRATION_H

#include "context.h"
#include "scan.h"

/* A volume before a camera. */
typedef struct tl_scene {
    size_t size;
    const tl_scan *camera;  /* with one view or more, and without clip_rays */
    const tl_array *volume; /* float32 */
    tl_affine placement;    /* of the volume, before a pose moves it */
    double centre[3];       /* that poses turn about; TL_UNSET: the volume's middle */
} tl_scene;

static inline tl_scene tl_scene_defaults(void)
{
    tl_scene scene = {sizeof scene,
                      NULL,
                      NULL,
                      {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
                      {TL_UNSET, TL_UNSET, TL_UNSET}};
    return scene;
}

/* Line integrals by the joseph model, into float32 [count * views][rows][columns]. `poses` is float32 or
 * float64, [count][6 or 12], as for tl_scan_from_poses, but is not checked: a pose that is not finite gives
 * NaN. A cone's rays start at its source, which may lie in the volume.
 *
 * Every array is contiguous and on the context's device. Nothing is planned, and on a GPU the call only
 * queues its work. For many fixed poses, a projector is faster. */
TL_API tl_status tl_project_poses(tl_context *context, const tl_scene *scene, const tl_array *poses,
                                  const tl_array *radiographs, tl_error *error);

/* For each pose, the gradient of the sum of `weights` times its radiographs. `weights` is like the
 * radiographs, and `gradients` is float64, in the poses' shape. */
TL_API tl_status tl_pose_gradients(tl_context *context, const tl_scene *scene, const tl_array *poses,
                                   const tl_array *weights, const tl_array *gradients, tl_error *error);

/* As tl_project_poses, and in the same pass each pixel's derivative by each number of its pose, into float32
 * [count * views * numbers][rows][columns]. */
TL_API tl_status tl_pose_jacobians(tl_context *context, const tl_scene *scene, const tl_array *poses,
                                   const tl_array *radiographs, const tl_array *jacobians, tl_error *error);

/* The same three for a volume that stays in its place, before the views in `vectors`: float32 or float64
 * [count][12], as in tl_scan_options, and not checked either. They take the place of the camera's own, which
 * gives only the kind of beam and the detector's size and shape. Each view has one picture. */
TL_API tl_status tl_project_views(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                                  const tl_array *projections, tl_error *error);
TL_API tl_status tl_view_gradients(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                                   const tl_array *weights, const tl_array *gradients, tl_error *error);
TL_API tl_status tl_view_jacobians(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                                   const tl_array *projections, const tl_array *jacobians, tl_error *error);

#endif
