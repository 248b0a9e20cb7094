/* Registers a volume to radiographs. The device projects and differentiates, and the host compares the
 * pictures. Each view has a similarity of its own, since their exposures may differ. */
#include <tomolith/registration.h>

#include "core/memory.h"
#include "estimate/register/camera.h"
#include "estimate/register/mirror.h"
#include "estimate/register/pictures.h"
#include "estimate/register/search.h"
#include "geometry/pose.h"

#include <stdlib.h>

enum {
    GAUGES = 256,
    WINDOWS_ACROSS = 8,
    NARROWEST_WINDOW = 4,
    FEWEST_PIXELS = 64,
    FEWEST_JUDGED_PIXELS = 96 * 96
};

typedef struct fluoroscopy {
    tl_context *context;
    tl_metric metric;
    tl_camera camera;
    tl_pyramid moving, fixed;
    int finest; /* the level of the pyramids at which the search ends */

    /* Of the present level. */
    const tl_scaled_image *volume, *pictures;
    tl_scan *scan;
    tl_vector centre;
    tl_picture_scales *scales; /* of each view */

    float *pixels, *window; /* each with room for the finest pictures */
    tl_affine pose, gradient;
    struct {
        tl_mirror volume, pixels, pose, gradient;
    } mirrors;
} fluoroscopy;

/* The volume stands where the transform puts it, so the pose is always the identity. */
static tl_scene scene_of(const fluoroscopy *self, const tl_scan *scan, const tl_affine *transform)
{
    const tl_affine to_camera = tl_affine_inverse(transform);
    return (tl_scene){sizeof(tl_scene),
                      scan,
                      &self->mirrors.volume.device,
                      tl_affine_after(&to_camera, &self->volume->placement),
                      {self->centre.x, self->centre.y, self->centre.z}};
}

static tl_status project(fluoroscopy *self, const tl_affine *transform, tl_error *error)
{
    const tl_scene scene = scene_of(self, self->scan, transform);
    tl_array pixels = tl_array_of_scaled(self->pictures);
    pixels.data = self->pixels;
    TL_TRY(tl_mirror_hold(self->context, &self->mirrors.pixels, pixels, error));
    TL_TRY(tl_project_poses(self->context, &scene, &self->mirrors.pose.device, &self->mirrors.pixels.device,
                            error));
    return tl_mirror_download(self->context, &self->mirrors.pixels, error);
}

/* The gradient from the rays of `scan`, whose pixels have these derivatives. */
static tl_status pull(fluoroscopy *self, const tl_affine *transform, const tl_scan *scan, tl_array weights,
                      tl_affine *gradient, tl_error *error)
{
    const tl_scene scene = scene_of(self, scan, transform);
    TL_TRY(tl_mirror_upload(self->context, &self->mirrors.pixels, weights, error));
    TL_TRY(tl_pose_gradients(self->context, &scene, &self->mirrors.pose.device, &self->mirrors.pixels.device,
                             &self->mirrors.gradient.device, error));
    TL_TRY(tl_mirror_download(self->context, &self->mirrors.gradient, error));
    /* A pose moves the volume, and a motion moves the camera: the opposite way. */
    for (int i = 0; i < 12; i++)
        gradient->rows[i / 4][i % 4] = -self->gradient.rows[i / 4][i % 4] / (double)weights.shape[0];
    return TL_OK;
}

/* Each part is one window of every view. */
static tl_status pull_windows(fluoroscopy *self, const tl_affine *transform, tl_array derivatives,
                              tl_similarity *similarity, tl_error *error)
{
    const tl_span *box = self->pictures->box;
    int64_t across[2];
    for (int i = 0; i < 2; i++)
        across[i] = tl_clamp((box[i].end - box[i].first) / NARROWEST_WINDOW, 1, WINDOWS_ACROSS);
    similarity->parts = (int)(across[0] * across[1]);
    for (int part = 0; part < similarity->parts; part++) {
        int64_t start[3] = {0}, shape[3] = {derivatives.shape[0]};
        tl_span window[2];
        for (int i = 0; i < 2; i++) {
            const int64_t place = i ? part / across[0] : part % across[0], length = box[i].end - box[i].first;
            window[i].first = start[2 - i] = box[i].first + length * place / across[i];
            window[i].end = box[i].first + length * (place + 1) / across[i];
            shape[2 - i] = window[i].end - window[i].first;
        }
        const tl_array region = tl_array_region(&derivatives, start, shape),
                       weights = tl_contiguous_array(self->window, TL_FLOAT32, TL_HOST, shape);
        tl_array_copy(NULL, &weights, &region);
        tl_scan *scan = NULL;
        TL_TRY(tl_window_scan(&self->camera, self->pictures, window, &scan, error));
        const tl_status status = pull(self, transform, scan, weights, &similarity->gradients[part], error);
        tl_scan_free(scan);
        TL_TRY(status);
    }
    return TL_OK;
}

static tl_status measure(void *argument, const tl_affine *transform, tl_detail detail,
                         tl_similarity *similarity, tl_error *error)
{
    fluoroscopy *self = argument;
    const int64_t *size = self->pictures->size, area = size[0] * size[1];
    TL_TRY(project(self, transform, error));
    similarity->value = 0;
    for (int64_t view = 0; view < size[2]; view++)
        similarity->value += tl_compare_pictures(&self->scales[view], self->pixels + view * area,
                                                 self->pictures->values + view * area, area) /
                             (double)size[2];
    const tl_array derivatives = self->mirrors.pixels.host;
    if (detail == TL_IN_PARTS) return pull_windows(self, transform, derivatives, similarity, error);
    similarity->parts = 1;
    return detail == TL_VALUE_ALONE
               ? TL_OK
               : pull(self, transform, self->scan, derivatives, similarity->gradients, error);
}

static tl_status load_level(fluoroscopy *self, int level, tl_error *error)
{
    if (self->volume == &self->moving.levels[level]) return TL_OK;
    self->volume = &self->moving.levels[level];
    self->pictures = &self->fixed.levels[level];
    float *voxels = self->volume->values;
    for (int64_t i = 0; self->volume->has_holes && i < tl_element_count(self->volume->size); i++)
        if (isnan(voxels[i])) voxels[i] = 0;
    tl_scan_free(self->scan);
    self->scan = NULL;
    const tl_span all[] = {{0, self->pictures->size[0]}, {0, self->pictures->size[1]}};
    TL_TRY(tl_window_scan(&self->camera, self->pictures, all, &self->scan, error));
    return tl_mirror_upload(self->context, &self->mirrors.volume, tl_array_of_scaled(self->volume), error);
}

static bool find_motions(const fluoroscopy *self, tl_motions *motions)
{
    const tl_scaled_image *volume = self->volume;
    double depth = 0;
    for (int i = 0; i < 3; i++)
        depth += tl_length(tl_affine_column(&volume->placement, i)) *
                 (double)(volume->box[i].end - volume->box[i].first) / 6;
    tl_gauge gauges[GAUGES];
    for (int i = 0; i < GAUGES; i++)
        gauges[i] =
            tl_ray_gauge(&self->camera, self->centre, depth,
                         fmax(tl_finest_spacing(volume), tl_finest_spacing(self->pictures)), (uint64_t)i);
    return tl_find_motions(TL_TRANSFORM_RIGID, self->centre, gauges, GAUGES, motions);
}

static tl_status prepare(void *argument, tl_visit visit, tl_objective *objective, tl_registration *result,
                         tl_error *error)
{
    fluoroscopy *self = argument;
    TL_TRY(load_level(self, self->finest + visit.level, error));
    const tl_affine to_camera = tl_affine_inverse(&result->transform);
    self->centre = tl_affine_point(&to_camera, tl_middle_of(self->volume));
    TL_TRY(project(self, &result->transform, error));
    const int64_t *size = self->pictures->size, area = size[0] * size[1];
    const float *fixed = self->pictures->values;
    int64_t covered = 0;
    bool has_contrast = false;
    for (int64_t i = 0; i < size[2] * area; i++) covered += self->pixels[i] != 0 && !isnan(fixed[i]);
    for (int64_t view = 0; view < size[2]; view++) {
        self->scales[view] =
            tl_scale_pictures(self->metric, self->pixels + view * area, fixed + view * area, area);
        has_contrast =
            has_contrast || (self->scales[view].moving.scale > 0 && self->scales[view].fixed.scale > 0);
    }
    result->overlap = (double)covered / (double)(size[2] * area);
    objective->measure = measure;
    objective->self = self;
    if (covered < FEWEST_PIXELS || !find_motions(self, &objective->motions))
        result->verdict = TL_VERDICT_NO_OVERLAP;
    else if (!has_contrast)
        result->verdict = TL_VERDICT_NO_CONTRAST;
    return TL_OK;
}

static tl_status take_pictures(fluoroscopy *self, const tl_array *radiographs, const tl_array *mask,
                               tl_error *error)
{
    const tl_scan_options *camera = &self->camera.options;
    const double *pitch = self->camera.pitch;
    if (camera->curved || camera->clip_rays)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the camera of a registration cannot be curved or have clip_rays");
    const tl_placed_volume pictures = {
        radiographs,
        mask,
        {{{pitch[0], 0, 0, 0}, {0, pitch[1], 0, 0}, {0, 0, 1e3 * fmax(pitch[0], pitch[1]), 0}}}};
    TL_TRY(tl_pyramid_begin(self->context, &pictures, TL_PICTURES, "the radiographs", &self->fixed, error));
    const tl_array found = tl_array_of_scaled(self->fixed.levels);
    return tl_array_expect_shape(&found, (int64_t[]){camera->views, camera->rows, camera->columns},
                                 "the radiographs", error);
}

static tl_status make_room(fluoroscopy *self, tl_error *error)
{
    const int64_t *size = self->fixed.levels[self->finest].size, count = tl_element_count(size);
    self->pixels = tl_allocate_aligned(2 * count, sizeof(float), error);
    self->scales = tl_allocate(size[2], sizeof *self->scales, error);
    if (!self->pixels || !self->scales) return TL_ERROR_MEMORY;
    self->window = self->pixels + count;
    self->pose = tl_affine_identity();
    TL_TRY(tl_mirror_hold(self->context, &self->mirrors.gradient,
                          tl_host_array(&self->gradient, TL_FLOAT64, 1, 1, TL_POSE_MATRIX), error));
    return tl_mirror_upload(self->context, &self->mirrors.pose,
                            tl_host_array(&self->pose, TL_FLOAT64, 1, 1, TL_POSE_MATRIX), error);
}

/* The middle of the array, as for any radiograph, whatever a mask leaves of it. */
static tl_vector middle_of_array(const tl_scaled_image *volume)
{
    const tl_grid grid = tl_grid_of_placement(&volume->placement, volume->size);
    return (tl_vector){grid.centre[0], grid.centre[1], grid.centre[2]};
}

static tl_status run(fluoroscopy *self, const tl_placed_volume *moving, const tl_scan *camera,
                     const tl_array *radiographs, const tl_array *mask, tl_register_options options,
                     tl_registration *result, tl_error *error)
{
    TL_TRY(tl_pyramid_begin(self->context, moving, TL_PROJECTED_VOLUME, "the moving volume", &self->moving,
                            error));
    const tl_vector middle = middle_of_array(self->moving.levels);
    tl_affine centred = tl_affine_identity();
    tl_affine_set_column(&centred, 3, middle);
    if (!options.initial) options.initial = &centred;
    const tl_affine to_camera = tl_affine_inverse(options.initial);
    self->camera = tl_camera_at(camera, tl_affine_point(&to_camera, middle));
    TL_TRY(take_pictures(self, radiographs, mask, error));
    TL_TRY(tl_pyramids_grow(self->context, &self->moving, &self->fixed, &self->finest, error));
    TL_TRY(make_room(self, error));
    tl_search search = {.prepare = prepare,
                        .self = self,
                        .levels = self->fixed.count - self->finest,
                        .judged_levels = tl_levels_with(&self->fixed, self->finest,
                                                        FEWEST_JUDGED_PIXELS * self->camera.options.views)};
    return tl_run_search(&search, &options, result, error);
}

tl_status tl_register_radiographs(tl_context *context, const tl_placed_volume *moving, const tl_scan *camera,
                                  const tl_array *radiographs, const tl_array *mask,
                                  const tl_register_options *options, tl_registration *result,
                                  tl_error *error)
{
    tl_register_options ours;
    TL_TRY(tl_import_register_options(context, options, result, &ours, error));
    if (!camera) return TL_FAIL(error, TL_ERROR_INPUT, "radiographs need a camera");
    if (ours.model != TL_TRANSFORM_RIGID)
        return TL_FAIL(error, TL_ERROR_INPUT, "the model of a registration to radiographs must be rigid");
    fluoroscopy self = {.context = context, .metric = ours.metric};
    const tl_status status = run(&self, moving, camera, radiographs, mask, ours, result, error);
    tl_mirror *const mirrors[] = {&self.mirrors.volume, &self.mirrors.pixels, &self.mirrors.pose,
                                  &self.mirrors.gradient, NULL};
    for (int i = 0; mirrors[i]; i++) tl_mirror_free(context, mirrors[i]);
    tl_scan_free(self.scan);
    free(self.pixels);
    free(self.scales);
    tl_pyramid_free(&self.moving);
    tl_pyramid_free(&self.fixed);
    return status;
}
