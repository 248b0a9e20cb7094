/* Checks a scene and its arrays, and hands them to the back end. */
#include <tomolith/registration.h>

#include "backend/backend.h"
#include "backend/posing.h"
#include "geometry/affine.h"
#include "geometry/scan.h"

static tl_status import(const tl_context *context, const tl_array *theirs, tl_type type, const char *name,
                        tl_array *ours, tl_error *error)
{
    TL_TRY(tl_array_import(theirs, 0, name, ours, error));
    if (ours->device != context->device || ours->type != type || !tl_array_is_contiguous(ours))
        return TL_FAIL(error, TL_ERROR_INPUT, "the array for %s must be contiguous %s on %s", name,
                       tl_type_name(type), context->info.name);
    return TL_OK;
}

static tl_status import_scene(const tl_context *context, const tl_scene *theirs, tl_posing *job,
                              tl_error *error)
{
    tl_scene scene = tl_scene_defaults();
    TL_TRY(tl_import_sized(&scene, theirs, error));
    if (!context || !scene.camera) return TL_FAIL(error, TL_ERROR_INPUT, "poses need a context and a camera");
    const tl_scan_options *camera = &scene.camera->options;
    if (camera->clip_rays) return TL_FAIL(error, TL_ERROR_INPUT, "a scene's camera cannot have clip_rays");
    tl_array volume;
    TL_TRY(import(context, scene.volume, TL_FLOAT32, "the volume", &volume, error));
    TL_TRY(tl_check_affine(&scene.placement, "the volume's placement", error));
    const int64_t *shape = volume.shape;
    job->space = (tl_ray_space){camera->rows,
                                camera->columns,
                                {shape[2], shape[1], shape[0]},
                                {1, 1, 1},
                                tl_scan_is_cone(scene.camera),
                                false,
                                0};
    job->to_index = tl_affine_inverse(&scene.placement);
    job->volume = volume.data;
    for (int i = 0; i < 3; i++)
        job->centre[i] = scene.centre[i] != TL_UNSET
                             ? scene.centre[i]
                             : tl_linear_form(scene.placement.rows[i], (double)(shape[2] - 1) / 2,
                                              (double)(shape[1] - 1) / 2, (double)(shape[0] - 1) / 2);
    return TL_OK;
}

static tl_status import_job(const tl_context *context, const tl_scene *scene, const tl_array *their_poses,
                            const tl_array *their_pixels, const char *name, tl_posing *job, tl_error *error)
{
    TL_TRY(import_scene(context, scene, job, error));
    tl_array poses, pixels;
    job->pose_type = their_poses && their_poses->type == TL_FLOAT32 ? TL_FLOAT32 : TL_FLOAT64;
    TL_TRY(import(context, their_poses, job->pose_type, "the poses", &poses, error));
    if (poses.shape[0] != 1 || (poses.shape[2] != TL_POSE_ANGLES && poses.shape[2] != TL_POSE_MATRIX))
        return TL_FAIL(error, TL_ERROR_INPUT, "the poses must be rows of 6 or 12 numbers");
    job->poses = poses.data;
    job->count = poses.shape[1];
    job->numbers = (int)poses.shape[2];
    TL_TRY(import(context, their_pixels, TL_FLOAT32, name, &pixels, error));
    job->pixels = pixels.data;
    const int64_t views = scene->camera->options.views, rows = job->space.rows, columns = job->space.columns;
    TL_TRY(tl_array_expect_shape(&pixels, (int64_t[]){job->count * views, rows, columns}, name, error));
    job->pose_pixels = views * rows * columns;
    return TL_OK;
}

static tl_status run(tl_context *context, const tl_scan *camera, tl_posing *job, tl_error *error)
{
    const tl_grid millimetres = {{1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    tl_status status = TL_OK;
    tl_context_enter(context);
    for (int64_t view = 0; view < camera->options.views && status == TL_OK; view++) {
        job->camera = tl_lower_view(camera, view, &millimetres, &job->space);
        job->adds = view > 0;
        status = context->backend->gradient->pose(context, job, error);
        job->pixels += job->space.rows * job->space.columns;
    }
    tl_context_leave(context);
    return status;
}

tl_status tl_project_poses(tl_context *context, const tl_scene *scene, const tl_array *poses,
                           const tl_array *radiographs, tl_error *error)
{
    tl_posing job = {0};
    TL_TRY(import_job(context, scene, poses, radiographs, "the radiographs", &job, error));
    return run(context, scene->camera, &job, error);
}

tl_status tl_pose_gradients(tl_context *context, const tl_scene *scene, const tl_array *poses,
                            const tl_array *weights, const tl_array *gradients, tl_error *error)
{
    tl_posing job = {0};
    TL_TRY(import_job(context, scene, poses, weights, "the weights", &job, error));
    tl_array ours;
    TL_TRY(import(context, gradients, TL_FLOAT64, "the gradients", &ours, error));
    TL_TRY(tl_array_expect_shape(&ours, (int64_t[]){1, job.count, job.numbers}, "the gradients", error));
    job.gradients = ours.data;
    return run(context, scene->camera, &job, error);
}
