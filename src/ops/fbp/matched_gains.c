/* The matched back projector gives a voxel each pixel's value times the voxel's size over the cross-section
 * of the pixel's beam. In a cone this falls as the square of the depth, as FDK needs. In a fan it falls only
 * as the depth. A voxel p that is L along a unit ray d from a source s has 1 / L = -(s + p) . d / (|s|^2 -
 * |p|^2), by the theorem of intersecting chords, so three terms supply the rest. */
#include "ops/fbp/matched_gains.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/rays.h"
#include "ops/fbp/response.h"

#include <stdlib.h>

static const double ORBIT_TOLERANCE = 0.01;

static tl_status refuse_helix(const tl_scan *scan, tl_error *error)
{
    tl_helix helix;
    const tl_status status = tl_helix_init(&helix, scan, error);
    const bool helical = helix.scan != NULL;
    tl_helix_free(&helix);
    if (status != TL_OK || !helical) return status;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "differentiable filtered back projection does not take a helical scan: use the adjoint of a "
        "projector, or an iterative method");
}

static bool is_planar(const tl_scan *scan, const tl_grid *grid)
{
    return scan->options.rows == 1 && grid->size[2] == 1;
}

static double flat_length(tl_vector vector) { return hypot(vector.x, vector.y); }

/* Of a circle about z that the sources stay near to, with the whole slice inside it; or 0. */
static double round_orbit(const tl_scan *scan, const tl_grid *grid)
{
    double radius = 0;
    for (int64_t view = 0; view < scan->options.views; view++)
        radius += flat_length(scan->views[view].source) / (double)scan->options.views;
    bool round = true;
    for (int64_t view = 0; view < scan->options.views; view++)
        round &= fabs(flat_length(scan->views[view].source) / radius - 1) <= ORBIT_TOLERANCE;
    const double reach = hypot(fabs(grid->centre[0]) + grid->voxel[0] * (double)grid->size[0] / 2,
                               fabs(grid->centre[1]) + grid->voxel[1] * (double)grid->size[1] / 2);
    return round && reach < radius ? radius : 0;
}

static bool needs_terms(const tl_scan *scan, const tl_grid *grid)
{
    return is_planar(scan, grid) && tl_scan_is_cone(scan);
}

static tl_status suits_distance(const tl_circle *circle, const tl_grid *grid, bool *suits, tl_error *error)
{
    tl_rays rays;
    const tl_status status = tl_rays_init(&rays, circle->seen, grid, error);
    *suits =
        status == TL_OK && rays.standing &&
        (!needs_terms(circle->seen, grid) || (!circle->orbit.moved && round_orbit(circle->seen, grid) > 0));
    tl_rays_free(&rays);
    return status == TL_ERROR_MEMORY ? status : TL_OK;
}

static tl_status widen_scan(tl_matched_gains *self, tl_error *error)
{
    const int64_t *repeats = self->circle.repeats;
    const tl_pixel_layout layouts[] = {{(double)-self->weights.lead, 1, self->weights.width},
                                       {(double)-repeats[0], 1, self->circle.backprojector.problem.rows}};
    return tl_scan_with_pixels(self->circle.seen, layouts, &self->scan, error);
}

/* `radius` is the orbit's if there are several terms, and otherwise 0. */
static tl_view_gains gains_of_view(const tl_weights *weights, const tl_grid *grid, double radius,
                                   int64_t view)
{
    const tl_scan *scan = weights->scan;
    const tl_view *at = &scan->views[view];
    const double *voxel = grid->voxel, magnification = weights->magnification;
    /* A pixel's area on the axis, in voxels. A planar problem has no heights. */
    const tl_vector up =
        is_planar(scan, grid) ? (tl_vector){0, 0, 1} : tl_scaled(at->row_step, 1 / magnification / voxel[2]);
    const tl_vector area =
        tl_scaled(tl_cross(at->column_step, up), 1 / (magnification * voxel[0] * voxel[1]));
    tl_view_gains gains = {tl_weights_of_view(weights, view, 0),
                           .area = {(float)area.x, (float)area.y, (float)area.z}};
    if (radius == 0) return gains;
    /* The weights measure rays by the first. */
    const double scale =
        -tl_length(tl_scan_ray(scan, view, 0, 0).direction) / magnification / pow(flat_length(at->source), 2);
    gains.terms[0][0] = (float)(scale * at->source.x);
    gains.terms[0][1] = (float)(scale * at->source.y);
    gains.terms[1][0] = gains.terms[2][1] = (float)(scale * radius);
    return gains;
}

static tl_status describe_filter(const tl_weights *weights, tl_pool *pool,
                                 const tl_reconstruct_options *options, tl_matched_filtering *filtering,
                                 tl_error *error)
{
    TL_TRY(tl_check_padding(options->padding, error));
    const tl_scan_options *scan = &weights->scan->options;
    *filtering = (tl_matched_filtering){.views = scan->views,
                                        .rows = scan->rows,
                                        .columns = scan->columns,
                                        .lead = weights->lead,
                                        .width = weights->width,
                                        .length = tl_filter_length(weights->width),
                                        .taper = tl_filter_taper(options->padding, scan->columns),
                                        .terms = 1};
    double *response = NULL;
    TL_TRY(tl_filter_response(options->filter, options->cutoff, filtering->length, &response, error));
    filtering->response = response;
    if (!weights->shared) return TL_OK;
    float *shares = tl_allocate(scan->views * scan->columns, sizeof *shares, error);
    if (!shares) return TL_ERROR_MEMORY;
    tl_fill_shares(weights, pool, 0, scan->views, shares);
    filtering->shares = shares;
    return TL_OK;
}

static tl_status find_gains(tl_matched_gains *self, const tl_grid *grid, tl_error *error)
{
    const tl_weights *weights = &self->weights;
    const tl_scan *scan = weights->scan;
    const double radius = self->scan && needs_terms(scan, grid) ? round_orbit(scan, grid) : 0;
    for (int axis = 0; axis < 2 && radius > 0; axis++) {
        self->filtering.terms = TL_FAN_TERMS;
        self->mixing.size[axis] = grid->size[axis];
        self->mixing.first[axis] = tl_grid_position(grid, axis, 0) / radius;
        self->mixing.step[axis] = grid->voxel[axis] / radius;
    }
    tl_view_gains *gains = tl_allocate(scan->options.views, sizeof *gains, error);
    if (!gains) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < scan->options.views; view++)
        gains[view] = self->scan ? gains_of_view(weights, grid, radius, view)
                                 : (tl_view_gains){.weights = tl_weights_of_view(weights, view, 0)};
    self->filtering.gains = gains;
    return TL_OK;
}

/* The distance model averages over a voxel by itself, so it needs no reduction. */
static tl_status lay_out(tl_matched_gains *self, tl_context *context, const tl_grid *grid, bool *distance,
                         tl_error *error)
{
    tl_no_reduction(&self->reduction, self->real);
    TL_TRY(tl_circle_init(&self->circle, context, self->real, grid, false, error));
    TL_TRY(suits_distance(&self->circle, grid, distance, error));
    if (!*distance) {
        TL_TRY(tl_reduce_circle(&self->reduction, self->real, grid, error));
        tl_circle_free(&self->circle);
        TL_TRY(tl_circle_init(&self->circle, context, self->reduction.scan, grid, false, error));
    }
    tl_circle_take_all_rows(&self->circle);
    return TL_OK;
}

tl_status tl_matched_gains_init(tl_matched_gains *self, tl_context *context, const tl_scan *scan,
                                const tl_grid *grid, const tl_reconstruct_options *options, tl_error *error)
{
    bool distance = false;
    TL_TRY(tl_check_grid(grid, error));
    self->sideways = tl_detector_is_sideways(scan);
    TL_TRY((self->sideways ? tl_scan_transpose : tl_scan_copy)(scan, &self->real, error));
    self->real->options.clip_rays = false;
    TL_TRY(refuse_helix(self->real, error));
    TL_TRY(lay_out(self, context, grid, &distance, error));
    TL_TRY(tl_weights_init(&self->weights, self->circle.filtered, error));
    tl_backprojector *plan = &self->circle.backprojector;
    tl_backprojector_window(plan, -self->weights.lead, self->weights.width, 0, plan->problem.rows);
    if (distance) TL_TRY(widen_scan(self, error));
    TL_TRY(describe_filter(&self->weights, context->pool, options, &self->filtering, error));
    return find_gains(self, grid, error);
}

void tl_matched_gains_free(tl_matched_gains *self)
{
    tl_scan_free(self->scan);
    free((void *)self->filtering.response);
    free((void *)self->filtering.gains);
    free((void *)self->filtering.shares);
    tl_weights_free(&self->weights);
    tl_circle_free(&self->circle);
    tl_reduction_free(&self->reduction);
    tl_scan_free(self->real);
}
