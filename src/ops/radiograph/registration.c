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
    if (!context || !scene.camera)
        return TL_FAIL(error, TL_ERROR_INPUT, "a scene needs a context and a camera");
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

static tl_status import_rows(const tl_context *context, const tl_scene *scene, const tl_array *theirs,
                             tl_posing *job, tl_error *error)
{
    TL_TRY(import_scene(context, scene, job, error));
    tl_array rows;
    job->row_type = theirs && theirs->type == TL_FLOAT32 ? TL_FLOAT32 : TL_FLOAT64;
    TL_TRY(
        import(context, theirs, job->row_type, job->are_views ? "the vectors" : "the poses", &rows, error));
    if (job->are_views && (rows.shape[0] != 1 || rows.shape[2] != TL_MOST_NUMBERS))
        return TL_FAIL(error, TL_ERROR_INPUT, "the vectors must be rows of 12 numbers");
    if (rows.shape[0] != 1 || (rows.shape[2] != TL_POSE_ANGLES && rows.shape[2] != TL_POSE_MATRIX))
        return TL_FAIL(error, TL_ERROR_INPUT, "the poses must be rows of 6 or 12 numbers");
    job->rows = rows.data;
    job->count = rows.shape[1];
    job->numbers = (int)rows.shape[2];
    job->row_pixels =
        (job->are_views ? 1 : scene->camera->options.views) * job->space.rows * job->space.columns;
    return TL_OK;
}

static int64_t pictures_in_a_row(const tl_posing *job)
{
    return job->row_pixels / (job->space.rows * job->space.columns);
}

/* An array with `each` frames for each of the job's pictures. */
static tl_status import_pictures(const tl_context *context, const tl_posing *job, const tl_array *theirs,
                                 int each, const char *name, float **data, tl_error *error)
{
    tl_array ours;
    TL_TRY(import(context, theirs, TL_FLOAT32, name, &ours, error));
    *data = ours.data;
    const int64_t shape[] = {job->count * pictures_in_a_row(job) * each, job->space.rows, job->space.columns};
    return tl_array_expect_shape(&ours, shape, name, error);
}

static tl_status run(tl_context *context, const tl_scan *camera, tl_posing *job, tl_error *error)
{
    const tl_grid millimetres = {{1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    const int64_t area = job->space.rows * job->space.columns;
    tl_status status = TL_OK;
    tl_context_enter(context);
    for (int64_t view = 0; view < pictures_in_a_row(job) && status == TL_OK; view++) {
        job->camera = tl_lower_view(camera, view, &millimetres, &job->space);
        job->adds = view > 0;
        status = context->backend->gradient->pose(context, job, error);
        if (job->pixels) job->pixels += area;
        if (job->weights) job->weights += area;
        if (job->jacobians) job->jacobians += job->numbers * area;
    }
    tl_context_leave(context);
    return status;
}

static tl_status import_projection(const tl_context *context, const tl_scene *scene, const tl_array *rows,
                                   const tl_array *pictures, tl_posing *job, tl_error *error)
{
    TL_TRY(import_rows(context, scene, rows, job, error));
    return import_pictures(context, job, pictures, 1, job->are_views ? "the projections" : "the radiographs",
                           &job->pixels, error);
}

static tl_status project(tl_context *context, const tl_scene *scene, bool are_views, const tl_array *rows,
                         const tl_array *pictures, tl_error *error)
{
    tl_posing job = {.are_views = are_views};
    TL_TRY(import_projection(context, scene, rows, pictures, &job, error));
    return run(context, scene->camera, &job, error);
}

static tl_status find_jacobians(tl_context *context, const tl_scene *scene, bool are_views,
                                const tl_array *rows, const tl_array *pictures, const tl_array *jacobians,
                                tl_error *error)
{
    tl_posing job = {.are_views = are_views};
    TL_TRY(import_projection(context, scene, rows, pictures, &job, error));
    TL_TRY(import_pictures(context, &job, jacobians, job.numbers, "the Jacobians", &job.jacobians, error));
    return run(context, scene->camera, &job, error);
}

static tl_status find_gradients(tl_context *context, const tl_scene *scene, bool are_views,
                                const tl_array *rows, const tl_array *weights, const tl_array *gradients,
                                tl_error *error)
{
    tl_posing job = {.are_views = are_views};
    TL_TRY(import_rows(context, scene, rows, &job, error));
    float *given = NULL;
    TL_TRY(import_pictures(context, &job, weights, 1, "the weights", &given, error));
    job.weights = given;
    tl_array ours;
    TL_TRY(import(context, gradients, TL_FLOAT64, "the gradients", &ours, error));
    TL_TRY(tl_array_expect_shape(&ours, (int64_t[]){1, job.count, job.numbers}, "the gradients", error));
    job.gradients = ours.data;
    return run(context, scene->camera, &job, error);
}

tl_status tl_project_poses(tl_context *context, const tl_scene *scene, const tl_array *poses,
                           const tl_array *radiographs, tl_error *error)
{
    return project(context, scene, false, poses, radiographs, error);
}

tl_status tl_pose_gradients(tl_context *context, const tl_scene *scene, const tl_array *poses,
                            const tl_array *weights, const tl_array *gradients, tl_error *error)
{
    return find_gradients(context, scene, false, poses, weights, gradients, error);
}

tl_status tl_pose_jacobians(tl_context *context, const tl_scene *scene, const tl_array *poses,
                            const tl_array *radiographs, const tl_array *jacobians, tl_error *error)
{
    return find_jacobians(context, scene, false, poses, radiographs, jacobians, error);
}

tl_status tl_project_views(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                           const tl_array *projections, tl_error *error)
{
    return project(context, scene, true, vectors, projections, error);
}

tl_status tl_view_gradients(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                            const tl_array *weights, const tl_array *gradients, tl_error *error)
{
    return find_gradients(context, scene, true, vectors, weights, gradients, error);
}

tl_status tl_view_jacobians(tl_context *context, const tl_scene *scene, const tl_array *vectors,
                            const tl_array *projections, const tl_array *jacobians, tl_error *error)
{
    return find_jacobians(context, scene, true, vectors, projections, jacobians, error);
}
