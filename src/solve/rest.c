#include "solve/rest.h"

#include "core/memory.h"
#include "geometry/binning.h"
#include "ops/project/projector.h"

#include <stdlib.h>

/* Some of the job's rays, on the host. Each stands for `bin` columns. */
typedef struct selection {
    tl_scan *scan;
    int64_t bin, *firsts; /* each view's first column; or NULL for zeros */
    tl_array data, weights;
    tl_buffer frames[2];
} selection;

typedef struct rest {
    tl_grid grid;
    tl_margins margins; /* of that, about the region with its own */
    selection rays;
    tl_array volume; /* on the host */
    tl_system_matrix system;
} rest;

static tl_status allocate(tl_array *array, int64_t frames, int64_t rows, int64_t columns, tl_error *error)
{
    *array = tl_host_array(tl_allocate(frames * rows * columns, sizeof(float), error), TL_FLOAT32, frames,
                           rows, columns);
    return array->data ? TL_OK : TL_ERROR_MEMORY;
}

/* A bin has the weighted mean of its rays, and the mean of their weights. */
static tl_status select_view(tl_solving *job, selection *self, int64_t view, tl_error *error)
{
    const int64_t rows = self->data.shape[1], bins = self->data.shape[2],
                  first = self->firsts ? self->firsts[view] : 0;
    const float *const vectors[] = {job->problem.data, job->problem.weights};
    tl_array frames[2] = {0};
    for (int k = 0; k < 2 && vectors[k]; k++) {
        const tl_array rays = tl_rays_array(job, vectors[k]);
        TL_TRY(tl_frame_on_host(job->context, &rays, view, &self->frames[k], &frames[k], error));
    }
    const float *data = frames[0].data, *weights = frames[1].data;
    for (int64_t row = 0, at = view * rows * bins; row < rows; row++)
        for (int64_t bin = 0, i = row * job->scan->options.columns + first; bin < bins; bin++, at++) {
            double sum = 0, weight = 0;
            for (const int64_t end = i + self->bin; i < end; i++) {
                sum += (double)tl_factor(weights, i) * tl_factor(data, i);
                weight += tl_factor(weights, i);
            }
            ((float *)self->data.data)[at] = (float)tl_quotient(sum, weight);
            if (self->weights.data) ((float *)self->weights.data)[at] = (float)(weight / (double)self->bin);
        }
    return TL_OK;
}

static tl_status select_rays(tl_solving *job, selection *self, tl_error *error)
{
    const tl_scan_options *shape = &self->scan->options;
    TL_TRY(allocate(&self->data, shape->views, shape->rows, shape->columns, error));
    if (job->problem.weights)
        TL_TRY(allocate(&self->weights, shape->views, shape->rows, shape->columns, error));
    for (int64_t view = 0; view < shape->views; view++) TL_TRY(select_view(job, self, view, error));
    return TL_OK;
}

static void free_selection(selection *self)
{
    tl_scan_free(self->scan);
    free(self->firsts);
    free(self->data.data);
    free(self->weights.data);
    free(self->frames[0].memory);
    free(self->frames[1].memory);
}

static float *new_copy(tl_vector_space *space, const tl_array *from)
{
    float *vector = tl_new_vector(space, tl_element_count(from->shape));
    const tl_array to = tl_contiguous_array(vector, TL_FLOAT32, space->device, from->shape);
    tl_space_copy(space, &to, from);
    return vector;
}

/* A whole number of coarse voxels fills the region. Slices grow only to the height of a row. */
static tl_status choose_grid(tl_solving *job, rest *self, tl_error *error)
{
    const tl_scan *scan = job->scan;
    const double sides[] = {job->coarse_voxel, job->coarse_voxel, tl_pixel_at_axis(scan, 1)};
    tl_grid region = job->system.grid;
    for (int axis = 0; axis < 3; axis++) {
        const double extent = (double)region.size[axis] * region.voxel[axis];
        region.size[axis] = tl_clamp((int64_t)round(extent / sides[axis]), 1, region.size[axis]);
        region.voxel[axis] = extent / (double)region.size[axis];
    }
    self->margins = tl_find_margins(scan, &job->own, &region, job->statistics.silhouettes,
                                    job->statistics.silhouette_count, true);
    TL_TRY(tl_limit_margins(scan, &region, &self->margins, error));
    job->report.object_sticks_out = self->margins.too_narrow;
    self->grid = tl_grid_with_margins(&region, &self->margins);
    const int64_t bin = self->rays.bin =
        tl_clamp((int64_t)round(job->coarse_voxel / tl_pixel_at_axis(scan, 0)), 1, scan->options.columns);
    const tl_pixel_layout layouts[] = {{(double)(bin - 1) / 2, (double)bin, scan->options.columns / bin},
                                       {0, 1, scan->options.rows}};
    return tl_scan_with_pixels(scan, layouts, &self->rays.scan, error);
}

/* By tv whatever the method, as it is the first to converge. */
static tl_status solve_coarsely(tl_solving *job, rest *self, double strength, tl_error *error)
{
    TL_TRY(choose_grid(job, self, error));
    TL_TRY(allocate(&self->volume, self->grid.size[2], self->grid.size[1], self->grid.size[0], error));
    TL_TRY(select_rays(job, &self->rays, error));
    tl_solve_options options = tl_inner_options(job, TL_METHOD_TV);
    options.strength = strength;
    options.tolerance = 0.005; /* its detail does not matter */
    options.weights = self->rays.weights.data ? &self->rays.weights : NULL;
    return tl_solve(job->context, self->rays.scan, &self->grid, &self->rays.data, &self->volume, &options,
                    NULL, error);
}

static void empty_region(const rest *self)
{
    const int64_t *size = self->grid.size, *before = self->margins.before, *after = self->margins.after;
    for (int64_t z = before[2]; z < size[2] - after[2]; z++)
        for (int64_t y = before[1]; y < size[1] - after[1]; y++)
            memset((float *)self->volume.data + (z * size[1] + y) * size[0] + before[0], 0,
                   (size_t)(size[0] - before[0] - after[0]) * sizeof(float));
}

/* Joseph's model is linear between the coarse voxels, where steps would leave streaks. */
static double subtract(tl_solving *job, rest *self)
{
    tl_vector_space *space = &job->space;
    const tl_operator *A = &self->system.linear;
    tl_open_system_matrix(&self->system, space, job->scan, &self->grid, TL_MODEL_JOSEPH,
                          job->system.plan->slab_bytes);
    float *volume = new_copy(space, &self->volume), *rays = tl_new_vector(space, tl_ray_count(A));
    tl_forward(A, rays, volume, tl_all_views(A));
    tl_scale_and_add(space, tl_ray_count(A), rays, -1, job->problem.data);
    tl_assign(space, tl_ray_count(A), job->problem.data, rays);
    tl_dots seen = {0};
    if (job->problem.weights) {
        tl_adjoint(A, volume, job->problem.weights, tl_all_views(A));
        seen = tl_measure(space, A->voxels, volume, NULL, NULL);
    }
    tl_release_vector(space, volume);
    tl_release_vector(space, rays);
    const double *fine = job->grid.voxel, *coarse = self->grid.voxel;
    return tl_quotient(seen.xx, seen.xy) * fine[0] * fine[1] * fine[2] / (coarse[0] * coarse[1] * coarse[2]);
}

double tl_subtract_rest(tl_solving *job, double strength)
{
    tl_vector_space *space = &job->space;
    rest self = {0};
    double sensitivity = 0;
    if (space->status == TL_OK) space->status = solve_coarsely(job, &self, strength, space->error);
    if (space->status == TL_OK) {
        empty_region(&self);
        sensitivity = subtract(job, &self);
    }
    tl_projector_free(self.system.plan);
    free_selection(&self.rays);
    free(self.volume.data);
    return sensitivity;
}

/* A flat detector that follows the grid from view to view, and is just wide enough. */
static tl_status follow_grid(const tl_solving *job, selection *self, tl_view_map *maps, tl_view *views,
                             tl_error *error)
{
    enum { SPARE = 3 }; /* pixels, for the widest model */
    const tl_scan_options *shape = &job->scan->options;
    const int64_t *size = job->system.grid.size, grown[] = {size[0] + 2, size[1] + 2, size[2] + 2};
    TL_TRY(tl_scan_maps(job->scan, &job->system.grid, maps, error));
    int64_t width = 1;
    for (int64_t view = 0; view < shape->views; view++) {
        const tl_range seen = tl_box_footprint(&maps[view], (const int64_t[]){-1, -1, -1}, grown).column;
        self->firsts[view] = (int64_t)fmin(fmax(seen.low - SPARE, 0), (double)shape->columns);
        width = tl_max(width, (int64_t)fmax(fmin(seen.high + SPARE + 1, (double)shape->columns), 0) -
                                  self->firsts[view]);
    }
    for (int64_t view = 0; view < shape->views; view++) {
        self->firsts[view] = tl_min(self->firsts[view], shape->columns - width);
        views[view] = job->scan->views[view];
        views[view].centre =
            tl_moved(views[view].centre, (double)self->firsts[view] - (double)(shape->columns - width) / 2,
                     views[view].column_step);
    }
    tl_scan narrow = *job->scan;
    narrow.options.columns = width;
    return tl_scan_with_views(&narrow, views, shape->views, &self->scan, error);
}

static tl_status select_columns(tl_solving *job, selection *self, tl_error *error)
{
    const int64_t count = job->scan->options.views;
    self->firsts = tl_allocate(count, sizeof *self->firsts, error);
    tl_view_map *maps = tl_allocate(count, sizeof *maps, error);
    tl_view *views = tl_allocate(count, sizeof *views, error);
    const tl_status status =
        self->firsts && maps && views ? follow_grid(job, self, maps, views, error) : TL_ERROR_MEMORY;
    free(maps);
    free(views);
    return status == TL_OK ? select_rays(job, self, error) : status;
}

void tl_drop_other_rays(tl_solving *job)
{
    tl_vector_space *space = &job->space;
    tl_problem *problem = &job->problem;
    if (space->status != TL_OK || job->scan->options.curved) return;
    selection self = {.bin = 1};
    space->status = select_columns(job, &self, space->error);
    if (space->status == TL_OK) {
        const int64_t slab_bytes = job->system.plan->slab_bytes;
        tl_projector_free(job->system.plan);
        tl_scan_free(job->scan);
        job->scan = self.scan;
        self.scan = NULL;
        tl_open_system_matrix(&job->system, space, job->scan, &problem->grid, job->model, slab_bytes);
        tl_release_vector(space, problem->data);
        tl_release_vector(space, problem->weights);
        problem->data = new_copy(space, &self.data);
        problem->weights = self.weights.data ? new_copy(space, &self.weights) : NULL;
        job->data_squares =
            tl_measure(space, tl_ray_count(problem->system), problem->data, NULL, problem->weights).xx;
    }
    free_selection(&self);
}
