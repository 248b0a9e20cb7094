#include "solve/ends.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/view_map.h"
#include "ops/correct/crop.h"

#include <stdlib.h>

/* In slices. The rows that are averaged; the shortest fade into the blank start; and the depth of the partly
 * seen zone below which it needs less than the whole cross-section. */
static const double AVERAGED = 2, SHORTEST_FADE = 10, SHALLOW = 0.25;

/* The outermost rows at one end, as a scan in a plane. */
typedef struct end {
    double sign; /* +1 at the top */
    int64_t first_view, views, first_row, rows;
    tl_scan *row, *level;  /* all the views of those rows as one; and the end's own views, seen from above */
    float *data, *weights; /* [views][rows][columns], and then [views][columns] */
    tl_grid grid;
    float *section;
} end;

static tl_ray middle_ray(const tl_scan *scan, int64_t view, int64_t row)
{
    return tl_ray_past_axis(scan, view, (double)(scan->options.columns - 1) / 2, (double)row);
}

/* From a voxel's index to the object's frame. */
static tl_affine placement_of(const tl_solving *job)
{
    const tl_affine placement = tl_placement_of_grid(&job->system.grid);
    return tl_affine_after(&job->own.frame, &placement);
}

/* A voxel's extent along the axis. */
static double slice_height(const tl_solving *job)
{
    const tl_affine placement = placement_of(job);
    return hypot(hypot(placement.rows[2][0], placement.rows[2][1]), placement.rows[2][2]);
}

/* Of a helix, the last turn. */
static void choose_views(const tl_solving *job, end *self, int64_t row)
{
    const tl_scan *scan = job->own.scan;
    const int64_t views = scan->options.views;
    const double rise = middle_ray(scan, views - 1, row).origin.z - middle_ray(scan, 0, row).origin.z;
    self->views = views;
    if (fabs(rise) < slice_height(job)) return;
    const int64_t start = rise * self->sign > 0 ? views - 1 : 0, step = start ? -1 : 1;
    double turned = 0;
    for (self->views = 1; self->views < views && fabs(turned) < 2 * TL_PI; self->views++) {
        const tl_vector before = middle_ray(scan, start + step * (self->views - 1), row).direction,
                        now = middle_ray(scan, start + step * self->views, row).direction;
        turned += atan2(tl_cross(before, now).z, before.x * now.x + before.y * now.y);
    }
    self->first_view = start ? views - self->views : 0;
}

static bool object_reaches(const tl_solving *job, const end *self, int side, int64_t row)
{
    for (int64_t i = 0; i < job->statistics.silhouette_count; i++) {
        const tl_silhouette *seen = &job->statistics.silhouettes[i];
        if (seen->rows[side] == row && seen->view >= self->first_view &&
            seen->view < self->first_view + self->views)
            return true;
    }
    return false;
}

/* `side` is 1 for the last row. The fade has no strength if this end needs none. */
static tl_fade plan_end(const tl_solving *job, int side, end *self)
{
    const tl_scan *scan = job->own.scan;
    const double slice = slice_height(job);
    const int64_t rows = scan->options.rows, row = side ? rows - 1 : 0;
    /* A window that leaves rows out reaches past the grid. */
    if (job->window.first_row + row != (side ? job->plan.scan->options.rows - 1 : 0)) return (tl_fade){0};
    self->sign = copysign(1, scan->views[0].row_step.z) * (side ? 1 : -1);
    choose_views(job, self, row);
    if (!object_reaches(job, self, side, row)) return (tl_fade){0};

    /* Outwards, in slices: the heights between which the rows cross the object. */
    double inner = INFINITY, outer = -INFINITY;
    for (int64_t view = self->first_view; view < self->first_view + self->views; view++) {
        if (!(fabs(tl_unit(scan->views[view].row_step).z) > 0.9)) return (tl_fade){0};
        const tl_ray ray = middle_ray(scan, view, row);
        const double height = self->sign * ray.origin.z / slice,
                     depth = fabs(ray.direction.z) * job->object_radius / slice;
        inner = fmin(inner, height - depth);
        outer = fmax(outer, height + depth);
    }
    const double depth = (outer - inner) / 2,
                 row_height = fabs(middle_ray(scan, 0, 1).origin.z - middle_ray(scan, 0, 0).origin.z);
    if (!(depth > 1e-3 && isfinite(depth))) return (tl_fade){0};
    self->rows = (int64_t)fmax(fmin(round(AVERAGED * slice / row_height), (double)rows / 4), 1);
    self->first_row = side ? rows - self->rows : 0;
    const double length = fmax(depth, SHORTEST_FADE);
    const tl_affine placement = placement_of(job);
    tl_fade fade = {fmin(depth / SHALLOW, 1), {0, 0, 0, 1 - inner / length}};
    for (int i = 0; i < 4; i++) fade.rise[i] += self->sign * placement.rows[2][i] / (slice * length);
    return fade;
}

static tl_status flatten_scan(const tl_solving *job, end *self, tl_error *error)
{
    tl_corrections crop = tl_corrections_defaults();
    crop.crop_columns[1] = job->scan->options.columns;
    crop.crop_rows[0] = self->first_row;
    crop.crop_rows[1] = self->first_row + self->rows;
    TL_TRY(tl_crop_scan(job->own.scan, &crop, (const int64_t[]){1, self->rows}, &self->row, error));
    tl_view *views = tl_allocate(self->views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < self->views; i++) {
        views[i] = self->row->views[self->first_view + i];
        views[i].source.z = views[i].centre.z = views[i].column_step.z = 0;
        views[i].row_step = (tl_vector){0, 0, 1};
    }
    const tl_status status = tl_scan_with_views(self->row, views, self->views, &self->level, error);
    free(views);
    return status;
}

static tl_status fetch_rows(tl_solving *job, const end *self, const float *rays, float **copy,
                            tl_error *error)
{
    if (!rays) return TL_OK;
    const tl_scan_options *shape = &job->scan->options;
    *copy = tl_allocate(self->views * self->rows * shape->columns, sizeof **copy, error);
    if (!*copy) return TL_ERROR_MEMORY;
    /* A copy from a GPU must be contiguous there, so it takes one view at a time. */
    for (int64_t i = 0; i < self->views; i++) {
        const float *rows = rays + ((self->first_view + i) * shape->rows + self->first_row) * shape->columns;
        const tl_array to = tl_host_array(*copy + i * self->rows * shape->columns, TL_FLOAT32, 1, self->rows,
                                          shape->columns),
                       from = tl_contiguous_array((void *)rows, TL_FLOAT32, job->space.device, to.shape);
        TL_TRY(tl_context_copy(job->context, &to, &from, error));
    }
    return TL_OK;
}

/* Through an object that does not change along z, a ray measures its level path over the cosine of its climb.
 */
static void flatten_rays(end *self)
{
    const int64_t columns = self->row->options.columns;
    for (int64_t view = 0; view < self->views; view++)
        for (int64_t column = 0; column < columns; column++) {
            double sum = 0, weights = 0;
            for (int64_t row = 0; row < self->rows; row++) {
                const int64_t i = (view * self->rows + row) * columns + column;
                sum += (double)tl_factor(self->weights, i) * self->data[i];
                weights += tl_factor(self->weights, i);
            }
            const tl_vector way =
                tl_unit(tl_scan_ray(self->row, self->first_view + view, (double)column, 0).direction);
            self->data[view * columns + column] = (float)(tl_quotient(sum, weights) * hypot(way.x, way.y));
            if (self->weights) self->weights[view * columns + column] = (float)(weights / (double)self->rows);
        }
}

/* One of the solver's own slices, if they lie across the axis. */
static tl_grid section_grid(const tl_solving *job, bool leans)
{
    tl_grid grid = job->system.grid;
    const double voxel = cbrt(grid.voxel[0] * grid.voxel[1] * grid.voxel[2]),
                 width = fmin(2 * job->object_radius / voxel + 2,
                              2 * (double)tl_max(grid.size[0], tl_max(grid.size[1], grid.size[2])));
    if (leans) return (tl_grid){{(int64_t)width, (int64_t)width, 1}, {voxel, voxel, voxel}, {0, 0, 0}};
    for (int i = 0; i < 2; i++) grid.centre[i] += job->own.frame.rows[i][3];
    grid.size[2] = 1;
    grid.centre[2] = 0;
    return grid;
}

/* By SART whatever the method, as it is quick, and stays smooth where the rows disagree. */
static tl_status solve_section(tl_solving *job, end *self, tl_error *error)
{
    const tl_problem *problem = &job->problem;
    const bool leans = job->own.frame.rows[2][2] != 1, supported = problem->support && !leans;
    const tl_grid grid = self->grid = section_grid(job, leans);
    const int64_t area = grid.size[0] * grid.size[1],
                  slice = self->sign > 0 ? job->system.grid.size[2] - 1 : 0,
                  columns = job->scan->options.columns;
    TL_TRY(flatten_scan(job, self, error));
    TL_TRY(fetch_rows(job, self, problem->data, &self->data, error));
    TL_TRY(fetch_rows(job, self, problem->weights, &self->weights, error));
    flatten_rays(self);
    self->section = tl_allocate(area, sizeof *self->section, error);
    if (!self->section) return TL_ERROR_MEMORY;
    const tl_array data = tl_host_array(self->data, TL_FLOAT32, self->views, 1, columns),
                   weights = tl_host_array(self->weights, TL_FLOAT32, self->views, 1, columns),
                   section = tl_host_array(self->section, TL_FLOAT32, 1, grid.size[1], grid.size[0]),
                   support = tl_volume_array(&job->space, &grid,
                                             supported ? problem->support + slice * area : NULL);
    tl_solve_options options = tl_inner_options(job, TL_METHOD_SART);
    options.weights = self->weights ? &weights : NULL;
    options.support = supported ? &support : NULL;
    return tl_solve(job->context, self->level, &grid, &data, &section, &options, NULL, error);
}

static double fade_at(const tl_fade *fade, const double index[3])
{
    const double t = fmin(fmax(tl_linear_form(fade->rise, index[0], index[1], index[2]), 0), 1);
    return fade->strength * t * t * (3 - 2 * t);
}

/* Bilinear, and zero beyond the section. */
static double section_at(const end *self, const tl_affine *placement, const double index[3])
{
    const tl_grid *grid = &self->grid;
    double at[2], sum = 0;
    for (int i = 0; i < 2; i++)
        at[i] = (tl_linear_form(placement->rows[i], index[0], index[1], index[2]) -
                 tl_grid_position(grid, i, 0)) /
                grid->voxel[i];
    for (int corner = 0; corner < 4; corner++) {
        const double x = floor(at[0]) + (corner & 1), y = floor(at[1]) + (corner >> 1);
        if (x >= 0 && x < (double)grid->size[0] && y >= 0 && y < (double)grid->size[1])
            sum += (1 - fabs(at[0] - x)) * (1 - fabs(at[1] - y)) *
                   self->section[(int64_t)y * grid->size[0] + (int64_t)x];
    }
    return sum;
}

/* Without `ends`, it paints what they leave of the level. */
typedef struct painting {
    const tl_problem *problem;
    const end *ends;
    tl_affine placement;
    double level, least;
    int64_t z;
    float *slice;
} painting;

static void paint_row(void *argument, int64_t y, int worker)
{
    (void)worker;
    const painting *self = argument;
    const int64_t width = self->problem->grid.size[0];
    for (int64_t x = 0; x < width; x++) {
        const double index[] = {(double)x, (double)y, (double)self->z};
        double shares = 0, sum = 0;
        for (int side = 0; side < 2; side++) {
            const double share = fade_at(&self->problem->ends[side], index);
            shares += share;
            if (share > 0 && self->ends && self->ends[side].section)
                sum += share * section_at(&self->ends[side], &self->placement, index);
        }
        self->slice[y * width + x] =
            (float)(self->ends ? sum / fmax(shares, 1) : self->level * fmax(1 - shares, self->least));
    }
}

static bool has_share(const tl_problem *problem, int64_t z)
{
    const int64_t *size = problem->grid.size;
    for (int i = 0; i < 8; i++) {
        const double corner[] = {i & 1 ? (double)(size[0] - 1) : 0, i & 2 ? (double)(size[1] - 1) : 0,
                                 (double)z};
        if (fade_at(&problem->ends[i / 4], corner) > 0) return true;
    }
    return false;
}

/* Leaves the slices that no end has a share in. */
static void paint(painting job, float *vector)
{
    tl_vector_space *space = job.problem->space;
    const tl_grid *grid = &job.problem->grid;
    const tl_array volume = tl_volume_array(space, grid, vector);
    for (; job.z < grid->size[2] && space->status == TL_OK; job.z++) {
        if (!has_share(job.problem, job.z)) continue;
        if (!job.slice) job.slice = tl_allocate(grid->size[0] * grid->size[1], sizeof(float), space->error);
        if (!job.slice) {
            space->status = TL_ERROR_MEMORY;
            break;
        }
        tl_pool_run(space->context->pool, grid->size[1], paint_row, &job);
        const tl_array from = tl_host_array(job.slice, TL_FLOAT32, 1, grid->size[1], grid->size[0]),
                       to = tl_array_slice(&volume, 0, job.z, 1);
        tl_space_copy(space, &to, &from);
    }
    free(job.slice);
}

void tl_fill_between_ends(const tl_problem *problem, float *volume, float level, double least)
{
    tl_fill(problem->space, problem->system->voxels, volume, level);
    paint((painting){.problem = problem, .level = level, .least = least}, volume);
}

void tl_continue_ends(tl_solving *job)
{
    tl_vector_space *space = &job->space;
    tl_fade *fades = job->problem.ends;
    end ends[2] = {0};
    for (int side = 0; side < 2 && space->status == TL_OK && job->scan->options.rows > 1; side++) {
        fades[side] = plan_end(job, side, &ends[side]);
        if (fades[side].strength == 0) continue;
        const tl_status status = solve_section(job, &ends[side], space->error);
        /* As when these rows have no weight. */
        if (status == TL_ERROR_INPUT)
            fades[side].strength = 0;
        else
            space->status = status;
    }
    paint((painting){.problem = &job->problem, .ends = ends, .placement = placement_of(job)},
          job->problem.volume);
    for (int side = 0; side < 2; side++) {
        tl_scan_free(ends[side].row);
        tl_scan_free(ends[side].level);
        free(ends[side].data);
        free(ends[side].weights);
        free(ends[side].section);
    }
}
