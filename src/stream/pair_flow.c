#include "stream/pair_flow.h"

#include "backend/vectors.h"
#include "geometry/scan.h"
#include "project/projector.h"
#include "reconstruct/iterative/part_of_scan.h"
#include <tomolith/radiograph.h>

typedef struct pairing {
    const tl_pair_job *job;
    tl_read_region read;
    void *user;
} pairing;

static tl_flow_slab slices_of(const tl_pair_job *job, int64_t slab)
{
    const int64_t first = tl_pair_slab_start(job, slab);
    return (tl_flow_slab){first, tl_pair_slab_start(job, slab + 1) - first, job->batches};
}

static tl_flow_slab output_at(void *user, int64_t index)
{
    const tl_pair_job *job = ((const pairing *)user)->job;
    if (!job->forward) return slices_of(job, index);
    const int64_t first = index * job->views;
    return (tl_flow_slab){first, tl_min(job->views, job->rays.count - first), job->slabs};
}

static tl_scan_window input_at(void *user, int64_t output, int64_t index)
{
    const tl_pair_job *job = ((const pairing *)user)->job;
    if (!job->forward) return tl_pair_shadow(job, output, index);
    const tl_flow_slab slab = slices_of(job, index);
    return (tl_scan_window){slab.first, slab.frames, 0,
                            tl_pair_shadow(job, index, output).rows > 0 ? job->grid->size[1] : 0};
}

static tl_status read_input(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const pairing *self = user;
    return self->read(self->user, start, into, error);
}

static tl_status plan_part(const tl_pair_job *job, tl_context *context, tl_flow_slab slab,
                           tl_scan_window shadow, tl_projector **plan, tl_error *error)
{
    tl_scan *part = NULL, *carried = NULL;
    tl_status status = tl_part_of_scan(job->scan, shadow, &part, error);
    if (status == TL_OK && job->directions)
        status = tl_scan_in_volume_axes(part, job->directions, job->grid->centre, &carried, error);
    if (status == TL_OK)
        status = tl_projector_create_for_slab(context, carried ? carried : part, job->grid, slab.first,
                                              slab.frames, &job->projector, plan, error);
    tl_scan_free(carried);
    tl_scan_free(part);
    return status;
}

static tl_status run_step(tl_context *context, tl_vector_call call, tl_error *error)
{
    return context->backend->vector->step(context, &call, error);
}

typedef struct addition {
    tl_array to, from; /* each frame is contiguous */
} addition;

static tl_vector_call adding(const addition *sum, int64_t frame)
{
    return (tl_vector_call){TL_DESCEND,
                            sum->from.strides[0],
                            .a = tl_array_slice(&sum->to, 0, frame, 1).data,
                            .x = tl_array_slice(&sum->from, 0, frame, 1).data,
                            .lower = -INFINITY,
                            .upper = INFINITY};
}

static void add_frame(void *argument, int64_t frame, int worker)
{
    (void)worker;
    const tl_vector_call call = adding(argument, frame);
    for (int64_t i = 0; i < call.count; i++) call.a[i] += call.x[i];
}

/* Kernels fill whole frames, so a shadow of fewer rows is made apart. */
static tl_status project_slab(const tl_turn *turn, tl_projector *plan, const tl_array *slices,
                              tl_scan_window shadow, void *apart, tl_error *error)
{
    tl_context *context = turn->context;
    addition sum = {.to = tl_array_slice(&turn->frames, 1, shadow.first_row, shadow.rows)};
    sum.from = tl_contiguous_array(apart, TL_FLOAT32, context->device, sum.to.shape);
    TL_TRY(tl_project(plan, slices, &sum.from, NULL, error));
    if (context->device == TL_HOST) tl_pool_run(context->pool, shadow.views, add_frame, &sum);
    for (int64_t view = 0; view < shadow.views && context->device != TL_HOST; view++)
        TL_TRY(run_step(context, adding(&sum, view), error));
    return TL_OK;
}

static tl_status add_parcel(const tl_pair_job *job, const tl_turn *turn, int64_t index, void *apart,
                            tl_error *error)
{
    const int64_t slab = job->forward ? index : turn->slab, batch = job->forward ? turn->slab : index;
    const tl_scan_window shadow = tl_pair_shadow(job, slab, batch);
    if (shadow.rows == 0) return TL_OK;
    tl_apply_options added = tl_apply_defaults();
    added.add = true;
    tl_projector *plan = NULL;
    tl_array parcel;
    tl_status status = plan_part(job, turn->context, slices_of(job, slab), shadow, &plan, error);
    if (status == TL_OK) status = tl_take_parcel(turn, &parcel);
    if (status == TL_OK && !job->forward)
        status = tl_backproject(plan, &parcel, &turn->frames, &added, error);
    else if (status == TL_OK && shadow.rows == turn->frames.shape[1])
        status = tl_project(plan, &parcel, &turn->frames, &added, error);
    else if (status == TL_OK)
        status = project_slab(turn, plan, &parcel, shadow, apart, error);
    if (status == TL_OK) status = turn->context->backend->memory->wait(turn->context, error);
    tl_give_parcel_back(turn);
    tl_projector_free(plan);
    return status;
}

static tl_status fill_output(void *user, const tl_turn *turn, tl_error *error)
{
    const tl_pair_job *job = ((const pairing *)user)->job;
    tl_context *context = turn->context;
    const tl_memory_table *memory = context->backend->memory;
    const int64_t *shape = turn->frames.shape, parcels = job->forward ? job->slabs : job->batches;
    TL_TRY(run_step(context, (tl_vector_call){TL_PRODUCT, tl_element_count(shape), .a = turn->frames.data},
                    error));
    void *apart = NULL;
    if (job->forward)
        TL_TRY(memory->allocate(context, shape[0] * job->tallest * shape[2] * (int64_t)sizeof(float), &apart,
                                error));
    tl_status status = TL_OK;
    for (int64_t index = 0; index < parcels && status == TL_OK; index++) {
        status = add_parcel(job, turn, index, apart, error);
        if (status == TL_OK && !tl_turn_progress(turn, (double)(index + 1) / (double)parcels))
            status = TL_CANCELLED;
    }
    if (status == TL_OK) status = memory->wait(context, error);
    memory->release(context, apart);
    return status;
}

tl_status tl_run_pair(const tl_pair_job *job, tl_read_region read, const tl_slab_sink *sink, tl_error *error)
{
    const int64_t *size = job->grid->size, columns = job->scan->options.columns;
    pairing self = {job, read, sink->user};
    const tl_flow flow = {
        .context = job->context,
        .devices = job->devices,
        .slabs = job->forward ? job->batches : job->slabs,
        .type = TL_FLOAT32,
        .columns = job->forward ? size[0] : columns,
        .frame_size = {job->forward ? columns : size[0], job->forward ? job->scan->options.rows : size[1]},
        .buffering = job->buffering,
        .progress = job->progress,
        .progress_user = job->progress_user,
        .user = &self,
        .slab = output_at,
        .parcel = input_at,
        .read = read_input,
        .fill = fill_output};
    tl_report unused = tl_report_defaults();
    return tl_run_flow(&flow, sink, &unused, error);
}
