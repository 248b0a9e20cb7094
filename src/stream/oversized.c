/* A matched pair between two host arrays that do not fit the GPU, for a plan and for the solvers. */
#include "ops/project/oversized.h"

#include "geometry/part_of_scan.h"
#include "io/bricks.h"
#include "stream/oversized.h"
#include "stream/pair_parts.h"

enum { SMALL_BYTES = 64 << 20 }; /* not worth asking about, nor worth cutting further */

/* Forward kernels keep the volume in another order, and adjoints a batch of views. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels)
{
    return (voxels + voxels / 8 + tl_min(views, TL_MAX_BATCH) * pixels) * (int64_t)sizeof(float);
}

bool tl_is_oversized(const tl_projector *plan, int64_t views)
{
    const tl_ray_space *space = &plan->rays.space;
    int64_t voxels = tl_element_count(space->size), pixels = space->rows * space->columns;
    int64_t held = plan->volume.device.bytes + plan->projections.device.bytes,
            arrays = (voxels + views * pixels) * (int64_t)sizeof(float),
            bytes = arrays + tl_plan_bytes(voxels, views, pixels);
    return plan->scan && bytes > SMALL_BYTES && held < arrays &&
           bytes - held > tl_context_device_budget(plan->context);
}

/* The job's own threads are busy, so each end has its own. */
typedef struct arrays {
    const tl_array *input, *output;
    bool add;
    tl_pool *reading, *writing;
} arrays;

static tl_status read_array(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    (void)error;
    const arrays *self = user;
    const tl_array part = tl_array_region(self->input, start, into->shape);
    tl_array_copy(self->reading, into, &part);
    return TL_OK;
}

typedef struct addition {
    const tl_array *floats, *earlier;
} addition;

static void add_row(void *argument, int64_t index, int worker)
{
    (void)worker;
    const addition *job = argument;
    const tl_array *earlier = job->earlier;
    float *row = (float *)job->floats->data + index * earlier->shape[2];
    for (int64_t column = 0; column < earlier->shape[2]; column++)
        row[column] += (float)tl_element(
            earlier->data, earlier->type,
            tl_array_offset(earlier, index / earlier->shape[1], index % earlier->shape[1], column));
}

static tl_status write_array(void *user, const int64_t start[3], const tl_array *frames, tl_error *error)
{
    (void)error;
    const arrays *self = user;
    const tl_array part = tl_array_region(self->output, start, frames->shape);
    if (self->add)
        tl_pool_run(self->writing, part.shape[0] * part.shape[1], add_row, &(addition){frames, &part});
    tl_array_copy(self->writing, &part, frames);
    return TL_OK;
}

static tl_pair_job job_within(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_model model,
                              bool forward, int64_t bytes)
{
    tl_pair_job job = {context,
                       scan,
                       grid,
                       .projector = tl_projector_defaults(),
                       .forward = forward,
                       .writes_rows = true,
                       .devices = 1,
                       .budget = {bytes, bytes}};
    job.projector.model = model;
    return job;
}

/* `views` are those that the projections hold, or NULL for all. */
static tl_status apply(tl_pair_job job, const tl_array *volume, const tl_array *projections,
                       const int64_t *views, bool add, tl_error *error)
{
    arrays self = {job.forward ? volume : projections, job.forward ? projections : volume, .add = add};
    tl_scan *subset = NULL;
    if (views) TL_TRY(tl_views_of_scan(job.scan, views, projections->shape[0], &subset, error));
    if (subset) job.scan = subset;
    tl_status status = tl_cut_pair(&job, error);
    if (status == TL_OK) status = tl_pool_create(tl_pool_size(job.context->pool), &self.reading, error);
    if (status == TL_OK) status = tl_pool_create(tl_pool_size(job.context->pool), &self.writing, error);
    if (status == TL_OK)
        status = tl_run_pair(&job, read_array, &(tl_slab_sink){.user = &self, .take = write_array}, error);
    tl_pool_free(self.reading);
    tl_pool_free(self.writing);
    tl_rays_free(&job.rays);
    tl_scan_free(subset);
    return status;
}

tl_status tl_apply_in_slabs(tl_projector *plan, bool forward, const tl_array *volume,
                            const tl_array *projections, const tl_application *use, int64_t bytes,
                            tl_error *error)
{
    tl_pair_job job = job_within(plan->context, plan->scan, &plan->grid, plan->info.model, forward, bytes);
    job.progress = plan->progress.progress ? tl_report_span : NULL;
    job.progress_user = &plan->progress;
    return apply(job, volume, projections, use->views, use->add, error);
}

tl_status tl_apply_within(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_model model,
                          int64_t bytes, bool forward, const tl_array *volume, const tl_array *projections,
                          const int64_t *views, tl_error *error)
{
    return apply(job_within(context, scan, grid, model, forward, bytes), volume, projections, views, false,
                 error);
}

tl_status tl_count_slabs_within(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                tl_model *model, int64_t bytes, int64_t *slabs, tl_error *error)
{
    tl_pair_job job = job_within(context, scan, grid, *model, true, bytes);
    const tl_status status = tl_cut_pair(&job, error);
    *model = job.projector.model;
    if (status == TL_OK) *slabs = tl_count_pair_slabs(&job);
    tl_rays_free(&job.rays);
    return status;
}
