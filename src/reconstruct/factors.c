/* Filtered back projection on the matched back projector.
 *
 * That gives a voxel each pixel's value times the voxel's size over the cross-section of the pixel's beam. In
 * a cone this falls as the square of the depth, as FDK needs. In a fan it falls only as the depth. A voxel p
 * that is L along a unit ray d from a source s has 1 / L = -(s + p) . d / (|s|^2 - |p|^2), by the theorem of
 * intersecting chords, so three terms supply the rest. */
#include <tomolith/fbp_factors.h>

#include "backend/backend.h"
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/helix.h"
#include "geometry/rays.h"
#include "geometry/upright.h"
#include "reconstruct/response.h"
#include "reconstruct/weights.h"

#include <stdlib.h>

enum { FAN_TERMS = 3 };
static const double ORBIT_TOLERANCE = 0.01;

typedef struct factoring {
    const tl_grid *grid;
    tl_weights weights;
    bool planar;
    int64_t terms;
    double radius; /* of the source's orbit, if there are three terms */
    float *shares;
    tl_fbp_factors made;
} factoring;

static tl_status check_scan(const tl_scan *scan, const tl_grid *grid, tl_error *error)
{
    tl_helix helix;
    tl_status status = tl_helix_init(&helix, scan, error);
    const bool helical = helix.scan != NULL;
    tl_helix_free(&helix);
    TL_TRY(status);
    tl_rays rays;
    status = tl_rays_init(&rays, scan, grid, error);
    const bool standing = rays.standing;
    tl_rays_free(&rays);
    TL_TRY(status);
    const char *fault = helical                ? "a helical scan"
                        : scan->options.curved ? "a curved detector"
                        : !standing            ? "a detector with roll or tilt, or a fan of over 70 degrees"
                                               : NULL;
    if (!fault) {
        tl_scan *rebinned;
        TL_TRY(tl_upright_scan(scan, &rebinned, error));
        if (rebinned) fault = "an offset detector that reaches only a few columns past the axis";
        tl_scan_free(rebinned);
    }
    return fault ? TL_FAIL(error, TL_ERROR_INPUT, "differentiable filtered back projection does not take %s",
                           fault)
                 : TL_OK;
}

static double flat_length(tl_vector vector) { return hypot(vector.x, vector.y); }

static tl_status measure_orbit(factoring *self, tl_error *error)
{
    const tl_scan *scan = self->weights.scan;
    const tl_grid *grid = self->grid;
    for (int64_t view = 0; view < scan->options.views; view++)
        self->radius += flat_length(scan->views[view].source) / (double)scan->options.views;
    bool round = true;
    for (int64_t view = 0; view < scan->options.views; view++)
        round &= fabs(flat_length(scan->views[view].source) / self->radius - 1) <= ORBIT_TOLERANCE;
    const double reach = hypot(fabs(grid->centre[0]) + grid->voxel[0] * (double)grid->size[0] / 2,
                               fabs(grid->centre[1]) + grid->voxel[1] * (double)grid->size[1] / 2);
    if (round && reach < self->radius) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "differentiable filtered back projection needs a fan's source to stay within %g%% of a circle "
        "about the axis, with the whole slice inside it",
        100 * ORBIT_TOLERANCE);
}

static tl_status widen_scan(const tl_weights *weights, tl_scan **wide, tl_error *error)
{
    const tl_scan *scan = weights->scan;
    tl_scan_options options = tl_scan_defaults();
    options.beam = scan->options.beam;
    options.views = scan->options.views;
    options.rows = scan->options.rows;
    options.columns = weights->width;
    const double shift = (double)(weights->width - scan->options.columns) / 2 - (double)weights->lead;
    tl_view *views = tl_allocate(options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < options.views; i++) {
        views[i] = scan->views[i];
        views[i].centre = tl_moved(views[i].centre, shift, views[i].column_step);
    }
    options.vectors = (const double *)views;
    tl_status status = tl_scan_create(&options, wide, error);
    free(views);
    return status;
}

static tl_status allocate(tl_array *array, int32_t axes, const int64_t *shape, tl_error *error)
{
    *array = (tl_array){.type = TL_FLOAT32, .device = TL_HOST, .axes = axes};
    int64_t count = 1;
    for (int axis = axes - 1; axis >= 0; axis--) {
        array->shape[axis] = shape[axis];
        array->strides[axis] = count;
        count *= shape[axis];
    }
    array->data = tl_allocate(count, sizeof(float), error);
    return array->data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status fill_filter(factoring *self, const tl_reconstruct_options *options, tl_error *error)
{
    if ((unsigned)options->padding > TL_PADDING_ZERO)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)options->padding);
    tl_fbp_factors *made = &self->made;
    const int64_t columns = self->weights.scan->options.columns,
                  length = tl_filter_length(self->weights.width),
                  taper = tl_filter_taper(options->padding, columns);
    made->kept = (length - self->weights.width) / 2;
    made->start = made->kept + self->weights.lead;
    TL_TRY(allocate(&made->fade, 1, &length, error));
    for (int64_t i = 0; i < length; i++) {
        const int64_t beyond = tl_max(0, tl_max(made->start - i, i - (made->start + columns - 1)));
        if (beyond <= taper) ((float *)made->fade.data)[i] = (float)tl_taper_gain(beyond, taper);
    }
    TL_TRY(allocate(&made->response, 1, (int64_t[]){length / 2 + 1}, error));
    double *response;
    TL_TRY(tl_filter_response(options->filter, options->cutoff, length, &response, error));
    for (int64_t i = 0; i <= length / 2; i++) ((float *)made->response.data)[i] = (float)response[i];
    free(response);
    return TL_OK;
}

static tl_vector vector_of(const float parts[3]) { return (tl_vector){parts[0], parts[1], parts[2]}; }

static void fill_ray_weights(void *state, int64_t view, int worker)
{
    (void)worker;
    const factoring *self = state;
    const tl_array *array = &self->made.ray_weights;
    const tl_view_weights of = tl_weights_of_view(&self->weights, view, 0);
    float *weight = (float *)array->data + view * array->strides[0];
    for (int64_t row = 0; row < array->shape[1]; row++)
        for (int64_t column = 0; column < array->shape[2]; column++) {
            const tl_vector ray = tl_moved(tl_moved(vector_of(of.ray), (double)row, vector_of(of.row_step)),
                                           (double)column, vector_of(of.column_step));
            const double share = self->shares ? self->shares[view * array->shape[2] + column] : 1;
            *weight++ = (float)(share * tl_dot(tl_unit(ray), vector_of(of.inward)));
        }
}

static void fill_pixel_weights(void *state, int64_t view, int worker)
{
    (void)worker;
    const factoring *self = state;
    const tl_scan *scan = self->made.scan;
    const tl_array *array = &self->made.pixel_weights;
    const tl_view *at = &scan->views[view];
    const double *voxel = self->grid->voxel, magnification = tl_magnification(scan, view);
    /* A pixel's area on the axis, in voxels. A planar problem has no heights. */
    const tl_vector up = self->planar ? (tl_vector){0, 0, 1}
                                      : tl_scaled(at->row_step, 1 / magnification / voxel[2]),
                    area =
                        tl_scaled(tl_cross(at->column_step, up), 1 / (magnification * voxel[0] * voxel[1]));
    float *weight = (float *)array->data + view * array->strides[1];
    for (int64_t row = 0; row < array->shape[2]; row++)
        for (int64_t column = 0; column < array->shape[3]; column++, weight++) {
            const tl_vector ray = tl_scan_ray(scan, view, (double)column, (double)row).direction;
            const double section = fabs(tl_dot(area, tl_unit(ray)));
            *weight = (float)section;
            if (self->terms != FAN_TERMS) continue;
            const double scale = -section / magnification / pow(flat_length(at->source), 2);
            weight[0] = (float)(scale * (at->source.x * ray.x + at->source.y * ray.y));
            weight[array->strides[0]] = (float)(scale * self->radius * ray.x);
            weight[2 * array->strides[0]] = (float)(scale * self->radius * ray.y);
        }
}

static void fill_voxel_weights(const factoring *self)
{
    const tl_array *array = &self->made.voxel_weights;
    float *weight = array->data;
    for (int64_t j = 0; j < array->shape[1]; j++)
        for (int64_t i = 0; i < array->shape[2]; i++, weight++) {
            *weight = 1;
            if (self->terms != FAN_TERMS) continue;
            const double x = tl_grid_position(self->grid, 0, (double)i) / self->radius,
                         y = tl_grid_position(self->grid, 1, (double)j) / self->radius,
                         chords = 1 - x * x - y * y;
            weight[0] = (float)(1 / chords);
            weight[array->strides[0]] = (float)(x / chords);
            weight[2 * array->strides[0]] = (float)(y / chords);
        }
}

static tl_status factor(factoring *self, tl_pool *pool, const tl_scan *scan,
                        const tl_reconstruct_options *given, tl_error *error)
{
    tl_reconstruct_options options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(&options, given, error));
    TL_TRY(check_scan(scan, self->grid, error));
    TL_TRY(tl_weights_init(&self->weights, scan, error));
    tl_fbp_factors *made = &self->made;
    made->weighting = self->weights.weighting;
    made->covered_degrees = self->weights.covered_degrees;
    const int64_t views = scan->options.views, rows = scan->options.rows, columns = scan->options.columns,
                  *size = self->grid->size;
    self->planar = rows == 1 && size[2] == 1;
    self->terms = self->planar && tl_scan_is_cone(scan) ? FAN_TERMS : 1;
    if (self->terms == FAN_TERMS) TL_TRY(measure_orbit(self, error));
    TL_TRY(widen_scan(&self->weights, &made->scan, error));
    TL_TRY(fill_filter(self, &options, error));
    TL_TRY(allocate(&made->ray_weights, 3, (int64_t[]){views, rows, columns}, error));
    TL_TRY(
        allocate(&made->pixel_weights, 4, (int64_t[]){self->terms, views, rows, self->weights.width}, error));
    TL_TRY(allocate(&made->voxel_weights, 3, (int64_t[]){self->terms, size[1], size[0]}, error));
    if (self->weights.shared) {
        self->shares = tl_allocate(views * columns, sizeof *self->shares, error);
        if (!self->shares) return TL_ERROR_MEMORY;
        tl_fill_shares(&self->weights, pool, 0, views, self->shares);
    }
    tl_pool_run(pool, views, fill_ray_weights, self);
    tl_pool_run(pool, views, fill_pixel_weights, self);
    fill_voxel_weights(self);
    return TL_OK;
}

tl_status tl_fbp_factors_create(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                const tl_reconstruct_options *options, tl_fbp_factors *factors,
                                tl_error *error)
{
    if (!context || !scan || !grid || !factors)
        return TL_FAIL(error, TL_ERROR_INPUT, "the factors need a context, a scan, a grid and a place to go");
    factoring self = {.grid = grid, .made = tl_fbp_factors_defaults()};
    if (factors->size < sizeof *factors)
        return TL_FAIL(error, TL_ERROR_INPUT, "the factors' size is too small: use tl_fbp_factors_defaults");
    tl_status status = factor(&self, context->pool, scan, options, error);
    tl_weights_free(&self.weights);
    free(self.shares);
    if (status != TL_OK) tl_fbp_factors_free(&self.made);
    tl_export_sized(factors, &self.made);
    return status;
}

void tl_fbp_factors_free(tl_fbp_factors *factors)
{
    if (!factors) return;
    tl_scan_free(factors->scan);
    free(factors->ray_weights.data);
    free(factors->fade.data);
    free(factors->response.data);
    free(factors->pixel_weights.data);
    free(factors->voxel_weights.data);
    const tl_fbp_factors empty = tl_fbp_factors_defaults();
    tl_export_sized(factors, &empty);
}
