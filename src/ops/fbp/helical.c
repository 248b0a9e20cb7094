/* A voxel needs every view of one direction at once, to share their weight. So slabs of slices advance along
 * the helix, and a ring holds the filtered rotations that the slab sees. Where those are too large, the
 * angles of a rotation are cut into sectors, and the helix is run once for each. */
#include "ops/fbp/job.h"

#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "ops/fbp/rebinner.h"
#include "ops/fbp/view_filter.h"

#include <stdlib.h>

static const double END_RISE_DEGREES = 30;

typedef struct helical_fbp {
    tl_fbp_job *job;
    const tl_helix *helix;
    tl_span views;   /* the rebinned views that the grid needs */
    int64_t skipped; /* slices of the first slab that lie before the grid, where that is part of a whole */
    int64_t slabs, ring_rotations, sector_angles;
    tl_span sector; /* the angles in hand */

    tl_scan *one_rotation; /* one rotation of rebinned views, as a scan of its own */
    tl_rebinner rebinner;
    tl_view_filter filter;
    tl_helix_backprojection problem;
    tl_helix_view *table;
    tl_staging staged_table;
    void *ring; /* on the device: [rotation][angle][rows][pitch] */
} helical_fbp;

/* Slabs are numbered in the order that the scan passes them. */
static tl_span slices_of(const helical_fbp *self, int64_t slab)
{
    if (self->helix->feed * self->helix->sense < 0) slab = self->slabs - 1 - slab;
    int64_t first = slab * TL_HELIX_SLICES - self->skipped;
    return (tl_span){tl_max(first, 0), tl_min(first + TL_HELIX_SLICES, self->job->input->grid->size[2])};
}

static tl_span rotations_of(const helical_fbp *self, int64_t slab)
{
    tl_span views = tl_helix_views(self->helix, self->job->input->grid, slices_of(self, slab));
    return (tl_span){views.first / self->helix->angles, tl_ceil_div(views.end, self->helix->angles)};
}

/* The needed views among one rotation's in the sector. It may be empty. */
static tl_span views_in(const helical_fbp *self, int64_t rotation)
{
    int64_t start = rotation * self->helix->angles;
    return (tl_span){tl_max(start + self->sector.first, self->views.first),
                     tl_min(start + self->sector.end, self->views.end)};
}

static void select_sector(helical_fbp *self, int64_t first)
{
    self->sector = (tl_span){first, tl_min(first + self->sector_angles, self->helix->angles)};
}

static int64_t slot_of(const helical_fbp *self, int64_t view)
{
    return view / self->helix->angles % self->ring_rotations * self->sector_angles +
           view % self->helix->angles - self->sector.first;
}

/* Each sector reads a fan's worth of frames beyond its own, so a much narrower one would gain little. */
static void divide_work(helical_fbp *self)
{
    enum { USUAL_PIXELS = 384 << 20 };
    const tl_helix *helix = self->helix;
    const tl_grid *grid = self->job->input->grid;
    /* Heights are floats from a slab's floor, so a part of a volume takes the floors of the whole. */
    self->skipped = self->job->input->first_slice % TL_HELIX_SLICES;
    self->slabs = tl_ceil_div(self->skipped + grid->size[2], TL_HELIX_SLICES);
    self->ring_rotations = 1;
    for (int64_t slab = 0; slab < self->slabs; slab++) {
        tl_span rotations = rotations_of(self, slab);
        self->ring_rotations = tl_max(self->ring_rotations, rotations.end - rotations.first);
    }
    int64_t pixels = self->job->input->helix_pixels;
    if (pixels == 0) pixels = tl_max(USUAL_PIXELS, tl_element_count(grid->size) / 2);
    int64_t fitting = pixels / (helix->rows * helix->columns) / (self->ring_rotations + 2);
    double fan = tl_helix_fan(helix, helix->columns - 1) - tl_helix_fan(helix, 0);
    int64_t most = tl_max(fitting, 1 + (int64_t)(fan / helix->step / 4));
    self->sector_angles = tl_ceil_div(helix->angles, tl_ceil_div(helix->angles, most));
}

static int64_t most_frames(helical_fbp *self)
{
    int64_t most = 1, angles = self->helix->angles;
    for (select_sector(self, 0); self->sector.first < angles; select_sector(self, self->sector.end))
        for (int64_t rotation = self->views.first / angles; rotation * angles < self->views.end; rotation++) {
            tl_span frames = tl_helix_frames(self->helix, views_in(self, rotation));
            most = tl_max(most, frames.end - frames.first);
        }
    return most;
}

static tl_status create_rotation(const tl_helix *helix, tl_scan **rotation, tl_error *error)
{
    double *degrees = tl_allocate(helix->angles, sizeof *degrees, error);
    if (!degrees) return TL_ERROR_MEMORY;
    for (int64_t angle = 0; angle < helix->angles; angle++)
        degrees[angle] = tl_degrees((double)angle * helix->step);
    tl_scan_options options = tl_scan_defaults();
    options.views = helix->angles;
    options.rows = helix->rows;
    options.columns = helix->columns;
    options.degrees = degrees;
    options.axis_column = helix->axis_column;
    memcpy(options.pixel, helix->pixel, sizeof options.pixel);
    tl_status status = tl_scan_create(&options, rotation, error);
    free(degrees);
    return status;
}

/* The outer rows lower the noise, but in a wide cone their slant shades the volume. */
static float row_taper(const tl_helix *helix)
{
    double half_cone = tl_degrees(atan((double)helix->rows / 2 * helix->pixel[1] * helix->curvature));
    return (float)fmin(fmax(half_cone / 10, 0.2), 0.5);
}

static void describe_problem(helical_fbp *self)
{
    const tl_helix *helix = self->helix;
    const tl_grid *grid = self->job->input->grid;
    self->problem = (tl_helix_backprojection){
        .filtered = self->ring,
        .slots = self->ring_rotations * self->sector_angles,
        .rows = helix->rows,
        .columns = self->filter.weights.width,
        .pitch = self->filter.pitch,
        .axis_column = helix->axis_column + (double)self->filter.weights.lead,
        .level_row = helix->level_row,
        .pixel = {helix->pixel[0], helix->pixel[1]},
        .curvature = helix->curvature,
        .lift = helix->feed / (2 * TL_PI),
        .flat = helix->flat,
        .taper = row_taper(helix),
        .step_radians = helix->sense * helix->step,
        .size = {grid->size[0], grid->size[1]},
        .corner = {tl_grid_position(grid, 0, 0) + helix->frame.rows[0][3],
                   tl_grid_position(grid, 1, 0) + helix->frame.rows[1][3]},
        .oblique = helix->oblique,
        .voxel = {grid->voxel[0], grid->voxel[1], grid->voxel[2]},
    };
}

static tl_status plan(helical_fbp *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const tl_helix *helix = self->helix;
    const tl_fbp_input *input = job->input;
    TL_TRY(tl_helix_check_grid(helix, input->grid, error));
    if (input->options.precision != TL_PRECISION_EXACT)
        return TL_FAIL(error, TL_ERROR_INPUT, "a helical scan is reconstructed only with exact precision");
    self->views = tl_helix_views(helix, input->grid, (tl_span){0, input->grid->size[2]});
    divide_work(self);
    int64_t angles = self->sector_angles, frames = most_frames(self);
    self->table = tl_allocate(angles * self->ring_rotations, sizeof *self->table, error);
    if (!self->table) return TL_ERROR_MEMORY;

    TL_TRY(tl_job_start(job, 0, input->scan->options.rows, error));
    TL_TRY(tl_rebinner_init(&self->rebinner, job, helix, angles, frames, error));
    TL_TRY(create_rotation(helix, &self->one_rotation, error));
    TL_TRY(tl_view_filter_init(&self->filter, job->context, self->one_rotation, error));
    TL_TRY(tl_view_filter_start(&self->filter, &input->options,
                                &(tl_filter_frames){.rows = helix->rows, .batch = angles}, error));
    tl_view_filter_weigh(&self->filter, 0, angles); /* every view has the same weights */
    TL_TRY(tl_job_allocate(job,
                           self->ring_rotations * angles * helix->rows * self->filter.pitch + TL_HELIX_SLACK,
                           &self->ring, error));
    describe_problem(self);
    job->field = tl_field_of_helix(helix);
    job->report->kernel = helix->oblique ? "parallel fans of an oblique helix" : "parallel fans of a helix";
    return tl_job_book_time(job, &job->report->filter_seconds, error);
}

static tl_status load_rotation(helical_fbp *self, int64_t rotation, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const tl_rebin_table *kernels = job->context->backend->rebin;
    tl_span views = views_in(self, rotation);
    int64_t count = views.end - views.first;
    if (count <= 0) return TL_OK;
    tl_array rebinned;
    TL_TRY(tl_rebinner_run(&self->rebinner, views, &rebinned, error));

    float *filtered =
        (float *)self->ring + slot_of(self, views.first) * self->problem.rows * self->problem.pitch;
    TL_TRY(tl_view_filter_run(&self->filter, &rebinned, filtered, error));
    if (kernels->arrange) TL_TRY(kernels->arrange(job->context, &self->problem, filtered, count, error));
    return tl_job_book_time(job, &job->report->filter_seconds, error);
}

/* The weight falls towards the ends of the scan, so that no view's weight starts with a step. */
static tl_helix_view describe_view(const helical_fbp *self, int64_t view, double floor_height)
{
    const tl_helix *helix = self->helix;
    if (view < self->views.first || view >= self->views.end) return (tl_helix_view){.side = 1};
    double depth = (double)tl_min(view + 1, helix->views - view) * helix->step;
    return (tl_helix_view){.height = (float)(tl_helix_height(helix, view) - floor_height),
                           .end_weight = (float)fmin(depth / tl_radians(END_RISE_DEGREES), 1),
                           .side = !helix->offset && view / helix->angles % 2 ? -1 : 1,
                           .slot = (int32_t)slot_of(self, view)};
}

/* Returns the height of the slab's first voxel, from which the kernels count. */
static double place_slab(tl_helix_backprojection *problem, const tl_helix *helix, const tl_grid *grid,
                         int64_t first_slice)
{
    tl_affine placement = tl_placement_of_grid(grid);
    placement.rows[2][3] = tl_grid_position(grid, 2, (double)first_slice);
    problem->placement = tl_affine_after(&helix->frame, &placement);
    const double floor_height = problem->placement.rows[2][3];
    problem->placement.rows[2][3] = 0;
    return floor_height;
}

static tl_status sum_slab(helical_fbp *self, int64_t slab, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const tl_helix *helix = self->helix;
    tl_helix_backprojection *problem = &self->problem;
    tl_span slices = slices_of(self, slab), rotations = rotations_of(self, slab);
    int64_t angles = self->sector.end - self->sector.first;
    problem->skipped = slices.first == 0 ? self->skipped : 0;
    const double floor_height = place_slab(problem, helix, job->input->grid, slices.first - problem->skipped);
    problem->rotations = tl_max(rotations.end - rotations.first, 1);
    for (int64_t i = 0; i < angles * problem->rotations; i++) {
        int64_t rotation = rotations.first + i % problem->rotations;
        int64_t view = rotation < rotations.end
                           ? rotation * helix->angles + self->sector.first + i / problem->rotations
                           : -1;
        self->table[i] = describe_view(self, view, floor_height);
    }
    const void *table;
    TL_TRY(tl_job_book_time(job, &job->report->backproject_seconds, error));
    TL_TRY(tl_stage_table(&self->staged_table, self->table,
                          angles * problem->rotations * (int64_t)sizeof *self->table, &table, error));
    problem->size[2] = problem->skipped + slices.end - slices.first;
    problem->volume = job->volume + slices.first * problem->size[1] * problem->size[0];
    for (int64_t done = 0; done < angles;) {
        problem->views = (const tl_helix_view *)table + done * problem->rotations;
        problem->angles = tl_min(angles - done, TL_HELIX_ANGLES);
        problem->first_radians =
            helix->first_radians + (double)(self->sector.first + done) * problem->step_radians;
        problem->add = self->sector.first + done > 0;
        TL_TRY(job->context->backend->rebin->backproject(job->context, problem, error));
        done += problem->angles;
        int64_t work = self->sector.first * self->slabs + slab * angles + done;
        TL_TRY(tl_job_progress(job, (double)work / (double)(helix->angles * self->slabs), error));
    }
    return TL_OK;
}

static tl_status sum_sectors(helical_fbp *self, tl_error *error)
{
    for (select_sector(self, 0); self->sector.first < self->helix->angles;
         select_sector(self, self->sector.end))
        for (int64_t slab = 0, loaded = 0; slab < self->slabs; slab++) {
            tl_span rotations = rotations_of(self, slab);
            for (loaded = tl_max(loaded, rotations.first); loaded < rotations.end; loaded++)
                TL_TRY(load_rotation(self, loaded, error));
            TL_TRY(sum_slab(self, slab, error));
        }
    return TL_OK;
}

tl_status tl_helical_fbp(tl_fbp_job *job, const tl_helix *helix, tl_error *error)
{
    tl_context *context = job->context;
    helical_fbp self = {.job = job, .helix = helix, .staged_table = {.context = context}};
    tl_status status = plan(&self, error);
    if (status == TL_OK) status = sum_sectors(&self, error);
    context->backend->memory->wait(context, NULL);
    context->backend->memory->release(context, self.ring);
    tl_stage_free(&self.staged_table);
    tl_view_filter_free(&self.filter);
    tl_rebinner_free(&self.rebinner);
    tl_scan_free(self.one_rotation);
    free(self.table);
    return status;
}
