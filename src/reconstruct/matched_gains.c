/* The matched back projector gives a voxel each pixel's value times the voxel's size over the cross-section
 * of the pixel's beam. In a cone this falls as the square of the depth, as FDK needs. In a fan it falls only
 * as the depth. A voxel p that is L along a unit ray d from a source s has 1 / L = -(s + p) . d / (|s|^2 -
 * |p|^2), by the theorem of intersecting chords, so three terms supply the rest. */
#include "reconstruct/matched_gains.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/helix.h"
#include "geometry/rays.h"
#include "geometry/upright.h"
#include "reconstruct/response.h"
#include "reconstruct/weights.h"

#include <stdlib.h>

static const double ORBIT_TOLERANCE = 0.01;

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

static bool is_planar(const tl_scan *scan, const tl_grid *grid)
{
    return scan->options.rows == 1 && grid->size[2] == 1;
}

static double flat_length(tl_vector vector) { return hypot(vector.x, vector.y); }

static tl_status measure_orbit(const tl_scan *scan, const tl_grid *grid, double *radius, tl_error *error)
{
    for (int64_t view = 0; view < scan->options.views; view++)
        *radius += flat_length(scan->views[view].source) / (double)scan->options.views;
    bool round = true;
    for (int64_t view = 0; view < scan->options.views; view++)
        round &= fabs(flat_length(scan->views[view].source) / *radius - 1) <= ORBIT_TOLERANCE;
    const double reach = hypot(fabs(grid->centre[0]) + grid->voxel[0] * (double)grid->size[0] / 2,
                               fabs(grid->centre[1]) + grid->voxel[1] * (double)grid->size[1] / 2);
    if (round && reach < *radius) return TL_OK;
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

/* `radius` is the orbit's if there are several terms, and otherwise 0. */
static tl_view_gains gains_of_view(const tl_weights *weights, const tl_grid *grid, double radius,
                                   int64_t view)
{
    const tl_scan *scan = weights->scan;
    const tl_view *at = &scan->views[view];
    const double *voxel = grid->voxel, magnification = tl_magnification(scan, view);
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
    if ((unsigned)options->padding > TL_PADDING_ZERO)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)options->padding);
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

static tl_status find_gains(tl_matched_gains *self, const tl_weights *weights, const tl_grid *grid,
                            tl_error *error)
{
    const tl_scan *scan = weights->scan;
    double radius = 0;
    if (is_planar(scan, grid) && tl_scan_is_cone(scan)) {
        TL_TRY(measure_orbit(scan, grid, &radius, error));
        self->filtering.terms = TL_FAN_TERMS;
        for (int axis = 0; axis < 2; axis++) {
            self->mixing.size[axis] = grid->size[axis];
            self->mixing.first[axis] = tl_grid_position(grid, axis, 0) / radius;
            self->mixing.step[axis] = grid->voxel[axis] / radius;
        }
    }
    tl_view_gains *gains = tl_allocate(scan->options.views, sizeof *gains, error);
    if (!gains) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < scan->options.views; view++)
        gains[view] = gains_of_view(weights, grid, radius, view);
    self->filtering.gains = gains;
    self->weighting = weights->weighting;
    self->covered_degrees = weights->covered_degrees;
    return widen_scan(weights, &self->scan, error);
}

tl_status tl_matched_gains_init(tl_matched_gains *gains, tl_pool *pool, const tl_scan *scan,
                                const tl_grid *grid, const tl_reconstruct_options *options, tl_error *error)
{
    TL_TRY(check_scan(scan, grid, error));
    tl_weights weights;
    tl_status status = tl_weights_init(&weights, scan, error);
    if (status == TL_OK) status = describe_filter(&weights, pool, options, &gains->filtering, error);
    if (status == TL_OK) status = find_gains(gains, &weights, grid, error);
    tl_weights_free(&weights);
    return status;
}

void tl_matched_gains_free(tl_matched_gains *gains)
{
    tl_scan_free(gains->scan);
    free((void *)gains->filtering.response);
    free((void *)gains->filtering.gains);
    free((void *)gains->filtering.shares);
}
