/* A scan's rays in a volume's own coordinates, where voxel (x, y, z) is centred on its indices. */
#pragma once

#include "geometry/view_map.h"

#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

/* On a curved detector, `bend` is the radians from one column to the next, `column_step` is the tangent at
 * the centre, and `inward` is as long as that but points to the arc's axis. On a flat one, both are zero. */
typedef struct tl_ray_view {
    double source[3]; /* for a parallel beam, the direction of the rays */
    double centre[3], column_step[3], row_step[3], inward[3];
    double bend;
    int axis; /* x or y: whose planes the ray to the detector's centre crosses faster */
} tl_ray_view;

/* What all the views share. */
typedef struct tl_ray_space {
    int64_t rows, columns, size[3];
    double voxel[3];
    bool cone;
    bool clip;          /* the detector cuts some rays short within the volume; a source never does */
    double slab_offset; /* in a slab: the slices from its middle to the whole volume's */
} tl_ray_space;

/* The points pixel + t * direction. The detector is at t = 0, and a cone's source at t = -1. */
typedef struct tl_line {
    double pixel[3], direction[3];
} tl_line;

TL_INLINE tl_line tl_pixel_line(const tl_ray_space *space, const tl_ray_view *view, double column, double row)
{
    double along = column - (double)(space->columns - 1) / 2, up = row - (double)(space->rows - 1) / 2,
           in = 0;
    if (view->bend != 0) {
        in = (1 - cos(view->bend * along)) / view->bend;
        along = sin(view->bend * along) / view->bend;
    }
    tl_line line;
    for (int i = 0; i < 3; i++) {
        line.pixel[i] =
            view->centre[i] + along * view->column_step[i] + in * view->inward[i] + up * view->row_step[i];
        line.direction[i] = space->cone ? line.pixel[i] - view->source[i] : view->source[i];
    }
    return line;
}

/* Moves a footprint from a curved detector's tangent plane onto its arc, where columns shrink towards the
 * middle one, and rows towards the one that is level with the source. Its rows are a bound. */
TL_INLINE void tl_bend_footprint(const tl_ray_space *space, const tl_ray_view *view, tl_footprint *footprint)
{
    double along[2] = {0, 0}, squared[2] = {0, 0};
    for (int i = 0; i < 3; i++) {
        const double area = space->voxel[i] * space->voxel[i], to_source = view->source[i] - view->centre[i];
        along[0] += area * view->column_step[i] * to_source;
        along[1] += area * view->row_step[i] * to_source;
        squared[0] += area * view->column_step[i] * view->column_step[i];
        squared[1] += area * view->row_step[i] * view->row_step[i];
    }
    const double middle = (double)(space->columns - 1) / 2,
                 level = (double)(space->rows - 1) / 2 + along[1] / squared[1];
    /* In radii: a flying source's distance from the arc's axis, and the tangents of the outermost rays. */
    const double aside = view->bend * along[0] / squared[0],
                 left = view->bend * (footprint->column.low - middle) - aside,
                 right = view->bend * (footprint->column.high - middle) - aside;
    const double left_cosine = 1 / sqrt(1 + left * left), right_cosine = 1 / sqrt(1 + right * right);
    footprint->column.low = middle + (atan(left) + asin(aside * left_cosine)) / view->bend;
    footprint->column.high = middle + (atan(right) + asin(aside * right_cosine)) / view->bend;
    const double least = (1 - fabs(aside)) * fmin(left_cosine, right_cosine),
                 most = (1 + fabs(aside)) * (left * right < 0 ? 1 : fmax(left_cosine, right_cosine));
    const double low = footprint->row.low - level, high = footprint->row.high - level;
    footprint->row.low = level + fmin(low * least, low * most);
    footprint->row.high = level + fmax(high * least, high * most);
}

/* The axis along which a direction runs fastest. Rounding does not decide a tie: y wins it, and then x. */
TL_INLINE int tl_major_axis(double x, double y, double z)
{
    const double margin = 1 + 0x1p-20;
    if (fabs(z) > margin * fmax(fabs(x), fabs(y))) return 2;
    return fabs(x) > margin * fabs(y) ? 0 : 1;
}

tl_ray_view tl_lower_view(const tl_scan *scan, int64_t index, const tl_grid *grid, const tl_ray_space *space);

/* From the most special to the most general. */
typedef enum tl_ray_class {
    TL_RAYS_SLICES,  /* as below, and the beam is parallel and level */
    TL_RAYS_UPRIGHT, /* the detector is flat, clips nothing, and stands as tl_rays.standing says; its rows all
                        rise or all fall; no ray's major axis is z; and there is more than one row or slice */
    TL_RAYS_GENERAL
} tl_ray_class;

typedef struct tl_rays {
    tl_ray_space space;
    int64_t count;
    tl_ray_view *views;
    /* Onto each detector's plane, or a curved one's tangent plane. Depth is positive to a voxel beyond the
     * volume. */
    tl_view_map *maps;
    /* Row steps are exactly vertical. Column steps and parallel rays are exactly horizontal. Seen from above,
     * no pixel's edge is more than 80 degrees from its view's axis. The distance model needs less, and a
     * virtual detector's rays count as standing and upright though they may be inclined, wider or steeper. */
    bool standing;
    tl_ray_class ray_class;
} tl_rays;

/* Free the rays even if this fails. */
tl_status tl_rays_init(tl_rays *rays, const tl_scan *scan, const tl_grid *grid, tl_error *error);
void tl_rays_free(tl_rays *rays);

#ifdef __cplusplus
}
#endif
