/* A matched pair between two files. Each slab of the volume meets each batch of views, in just the rows of
 * its shadow, and the outer loop is over the output's frames. */
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "io/writer.h"
#include "project/projector.h"
#include "reconstruct/iterative/part_of_scan.h"
#include <tomolith/from_file.h>
#include <tomolith/radiograph.h>

#include <stdlib.h>

/* One slice with one row would count as a problem in two dimensions. Kernels copy a slab in layers of up to
 * LAYER slices. */
enum { FEWEST_SLICES = 3, LAYER = 32, SPARE_BYTES = 16 << 20 };

typedef struct job {
    tl_context *context;
    const tl_scan *scan;
    const tl_grid *grid;
    tl_reader *input;
    tl_writer *output;
    tl_file_projection_options options;
    tl_projector_options projector;
    bool forward;
    tl_rays rays; /* of the whole job, in the volume's axes */
    int64_t slabs, batches, done;
    float *slices, *rows,
        *views; /* a slab, its shadow in a batch, and whole frames for the forward direction */
} job;

typedef struct span {
    int64_t first, count;
} span;

static span share(int64_t total, int64_t parts, int64_t index)
{
    const int64_t first = index * total / parts;
    return (span){first, (index + 1) * total / parts - first};
}

/* It has no rows if no ray meets the slab. */
static tl_scan_window shadow_of(const job *self, span slab, span batch)
{
    const int64_t *size = self->grid->size;
    if (size[2] == 1) return (tl_scan_window){batch.first, batch.count, 0, self->scan->options.rows};
    return tl_slab_shadow(self->scan, self->rays.maps, batch.first, batch.count, slab.first,
                          (const int64_t[]){size[0], size[1], slab.count});
}

static tl_array slab_array(const job *self, span slab)
{
    return tl_host_array(self->slices, TL_FLOAT32, slab.count, self->grid->size[1], self->grid->size[0]);
}

static tl_array shadow_array(const job *self, tl_scan_window window)
{
    return tl_host_array(self->rows, TL_FLOAT32, window.views, window.rows, self->scan->options.columns);
}

static tl_status plan_part(const job *self, const tl_scan *part, span slab, tl_projector **plan,
                           tl_error *error)
{
    tl_scan *carried = NULL;
    if (self->options.directions)
        TL_TRY(tl_scan_in_volume_axes(part, self->options.directions, self->grid->centre, &carried, error));
    tl_status status = tl_projector_create_for_slab(self->context, carried ? carried : part, self->grid,
                                                    slab.first, slab.count, &self->projector, plan, error);
    tl_scan_free(carried);
    return status;
}

static tl_status restore_lengths(const job *self, const tl_scan *part, const tl_array *rows, tl_error *error)
{
    if (!self->options.directions) return TL_OK;
    return tl_restore_ray_lengths(self->context, part, self->options.directions, rows, error);
}

/* Forward it fills the shadow, and back it adds to the slab. */
static tl_status apply(const job *self, span slab, tl_scan_window window, tl_error *error)
{
    const tl_array slices = slab_array(self, slab), rows = shadow_array(self, window);
    tl_apply_options adding = tl_apply_defaults();
    adding.add = true;
    tl_scan *part = NULL;
    tl_projector *plan = NULL;
    tl_status status = tl_part_of_scan(self->scan, window, &part, error);
    if (status == TL_OK) status = plan_part(self, part, slab, &plan, error);
    if (status == TL_OK && self->forward) status = tl_project(plan, &slices, &rows, NULL, error);
    if (status == TL_OK) status = restore_lengths(self, part, &rows, error);
    if (status == TL_OK && !self->forward) status = tl_backproject(plan, &rows, &slices, &adding, error);
    tl_projector_free(plan);
    tl_scan_free(part);
    return status;
}

static tl_status advance(job *self, tl_error *error)
{
    const double done = (double)++self->done / (double)(self->slabs * self->batches);
    if (!self->options.progress || self->options.progress(self->options.progress_user, done)) return TL_OK;
    return TL_FAIL(error, TL_CANCELLED, "the work was cancelled");
}

typedef struct addition {
    tl_array to, from; /* each frame is contiguous */
} addition;

static void add_frame(void *argument, int64_t frame, int worker)
{
    (void)worker;
    const addition *self = argument;
    float *to = (float *)self->to.data + frame * self->to.strides[0];
    const float *from = (float *)self->from.data + frame * self->from.strides[0];
    for (int64_t i = 0; i < self->from.strides[0]; i++) to[i] += from[i];
}

static tl_status project_batch(job *self, span batch, int64_t *loaded, tl_error *error)
{
    const tl_scan_options *shape = &self->scan->options;
    const tl_array views = tl_host_array(self->views, TL_FLOAT32, batch.count, shape->rows, shape->columns);
    memset(views.data, 0, (size_t)tl_byte_count(views.shape, views.type));
    for (int64_t index = 0; index < self->slabs; index++) {
        const span slab = share(self->grid->size[2], self->slabs, index);
        const tl_scan_window window = shadow_of(self, slab, batch);
        if (window.rows > 0) {
            const tl_array slices = slab_array(self, slab);
            if (*loaded != index)
                TL_TRY(tl_reader_read(self->input, (int64_t[]){slab.first, 0, 0}, &slices, error));
            *loaded = index;
            TL_TRY(apply(self, slab, window, error));
            addition sum = {tl_array_slice(&views, 1, window.first_row, window.rows),
                            shadow_array(self, window)};
            tl_pool_run(self->context->pool, batch.count, add_frame, &sum);
        }
        TL_TRY(advance(self, error));
    }
    return tl_writer_append(self->output, &views, error);
}

static tl_status backproject_slab(job *self, span slab, tl_error *error)
{
    const tl_array slices = slab_array(self, slab);
    memset(slices.data, 0, (size_t)tl_byte_count(slices.shape, slices.type));
    for (int64_t index = 0; index < self->batches; index++) {
        const tl_scan_window window = shadow_of(self, slab, share(self->rays.count, self->batches, index));
        if (window.rows > 0) {
            const tl_array rows = shadow_array(self, window);
            TL_TRY(tl_reader_read(self->input, (int64_t[]){window.first_view, window.first_row, 0}, &rows,
                                  error));
            TL_TRY(apply(self, slab, window, error));
        }
        TL_TRY(advance(self, error));
    }
    return tl_writer_append(self->output, &slices, error);
}

static tl_status survey(job *self, tl_error *error)
{
    const tl_scan_options *scan = &self->scan->options;
    const int64_t *size = self->grid->size;
    tl_scan *carried = NULL;
    if (self->options.directions)
        TL_TRY(tl_scan_in_volume_axes(self->scan, self->options.directions, self->grid->centre, &carried,
                                      error));
    tl_status status = tl_rays_init(&self->rays, carried ? carried : self->scan, self->grid, error);
    tl_scan_free(carried);
    TL_TRY(status);
    if (self->projector.model == TL_MODEL_AUTO) self->projector.model = tl_usual_model(&self->rays);
    const int64_t volume[3] = {size[2], size[1], size[0]},
                  views[3] = {scan->views, scan->rows, scan->columns};
    const tl_array input = tl_contiguous_array(NULL, TL_FLOAT32, TL_HOST, self->input->info.shape);
    const tl_array output = tl_contiguous_array(NULL, TL_FLOAT32, TL_HOST, self->output->shape);
    TL_TRY(tl_array_expect_shape(&input, self->forward ? volume : views, self->input->name, error));
    return tl_array_expect_shape(&output, self->forward ? views : volume, self->output->name, error);
}

/* A slab, and the kernels' copy of it. */
static int64_t slab_bytes(const job *self, int64_t slices)
{
    const int64_t copied = self->forward ? tl_round_up(slices + 4, LAYER) : slices / 4;
    return (slices + copied) * (self->grid->size[0] + 8) * (self->grid->size[1] + 8) * (int64_t)sizeof(float);
}

static tl_status divide(job *self, tl_error *error)
{
    const tl_scan_options *scan = &self->scan->options;
    const int64_t *size = self->grid->size;
    const int64_t budget =
        tl_min(tl_context_host_budget(self->context), tl_context_device_budget(self->context));
    int64_t thickest = size[2];
    while (thickest > FEWEST_SLICES && slab_bytes(self, thickest) > budget / 2) thickest--;
    self->slabs = tl_ceil_div(size[2], thickest);
    thickest = tl_ceil_div(size[2], self->slabs);
    int64_t tallest = 1;
    for (int64_t index = 0; index < self->slabs; index++)
        tallest =
            tl_max(tallest, shadow_of(self, share(size[2], self->slabs, index), (span){0, scan->views}).rows);

    const int64_t rows_held = tallest + (self->forward ? scan->rows : tl_round_up(tallest + 4, LAYER));
    const int64_t view_bytes = rows_held * (scan->columns + 8) * (int64_t)sizeof(float);
    const int64_t least = slab_bytes(self, thickest) + view_bytes;
    if (least > budget + SPARE_BYTES)
        return TL_FAIL(error, TL_ERROR_MEMORY,
                       "a few slices and one view would take %.0f MiB of memory, but %.0f MiB may be used",
                       ceil((double)least / (1 << 20)), (double)budget / (1 << 20));
    const int64_t room = tl_max(budget - slab_bytes(self, thickest), tl_min(budget / 2, SPARE_BYTES));
    self->batches = tl_ceil_div(scan->views, tl_max(room / view_bytes, 1));
    const int64_t views = tl_ceil_div(scan->views, self->batches);
    self->slices = tl_allocate_aligned(thickest * size[1] * size[0], sizeof(float), error);
    self->rows = tl_allocate_aligned(views * tallest * scan->columns, sizeof(float), error);
    self->views =
        tl_allocate_aligned(self->forward ? views * scan->rows * scan->columns : 1, sizeof(float), error);
    return self->slices && self->rows && self->views ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status work(job *self, const tl_file_projection_options *options, tl_error *error)
{
    if (!self->context || !self->scan || !self->grid || !self->input || !self->output)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "projecting a file needs a context, a scan, a grid, a reader and a writer");
    self->options = tl_file_projection_defaults();
    self->projector = tl_projector_defaults();
    TL_TRY(tl_import_sized(&self->options, options, error));
    TL_TRY(tl_import_sized(&self->projector, self->options.projector, error));
    if (self->projector.maximum)
        return TL_FAIL(error, TL_ERROR_INPUT, "a maximum along each ray needs the whole volume in memory");
    TL_TRY(survey(self, error));
    TL_TRY(divide(self, error));
    for (int64_t index = 0, loaded = -1; index < (self->forward ? self->batches : self->slabs); index++)
        TL_TRY(self->forward
                   ? project_batch(self, share(self->rays.count, self->batches, index), &loaded, error)
                   : backproject_slab(self, share(self->grid->size[2], self->slabs, index), error));
    return TL_OK;
}

static tl_status run(job *self, const tl_file_projection_options *options, tl_error *error)
{
    tl_status status = work(self, options, error);
    tl_rays_free(&self->rays);
    free(self->slices);
    free(self->rows);
    free(self->views);
    return status;
}

tl_status tl_project_file(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_reader *volume,
                          tl_writer *projections, const tl_file_projection_options *options, tl_error *error)
{
    return run(&(job){context, scan, grid, volume, projections, .forward = true}, options, error);
}

tl_status tl_backproject_file(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                              tl_reader *projections, tl_writer *volume,
                              const tl_file_projection_options *options, tl_error *error)
{
    return run(&(job){context, scan, grid, projections, volume, .forward = false}, options, error);
}
