#include "backend/vectors.h"
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/part_of_scan.h"
#include "geometry/scan.h"
#include "ops/project/projector.h"
#include "stream/pair_parts.h"
#include <tomolith/radiograph.h>

#include <stdlib.h>

typedef struct pairing {
    const tl_pair_job *job;
    tl_pair_part *outputs;
    tl_read_region read;
    void *user;
} pairing;

/* Where a part lies in the frames of the volume, or of the projections. */
static tl_scan_window region_of(const tl_pair_job *job, const tl_pair_part *part, bool of_volume)
{
    return of_volume && part->rays.rows > 0 ? tl_pair_voxels(job, part) : part->rays;
}

static tl_flow_slab output_at(void *user, int64_t index)
{
    const pairing *self = user;
    const tl_pair_part *output = &self->outputs[index];
    const tl_scan_window region = region_of(self->job, output, !self->job->forward);
    return (tl_flow_slab){region.first_view, region.views, region.first_row, region.rows,
                          tl_count_pair_terms(self->job, output)};
}

static tl_scan_window input_at(void *user, int64_t output, int64_t index)
{
    const pairing *self = user;
    const tl_pair_part term = tl_pair_term(self->job, &self->outputs[output], index);
    return region_of(self->job, &term, self->job->forward);
}

static tl_status read_input(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const pairing *self = user;
    return self->read(self->user, start, into, error);
}

static tl_status plan_part(const tl_pair_job *job, tl_context *context, const tl_pair_part *term,
                           tl_projector **plan, tl_error *error)
{
    const tl_grid seen = tl_grid_slices(job->grid, term->first_slice, term->slices);
    tl_scan *part = NULL, *carried = NULL;
    tl_status status = tl_part_of_scan(job->scan, term->rays, &part, error);
    if (status == TL_OK && job->directions)
        status = tl_scan_in_volume_axes(part, job->directions, job->grid->centre, &carried, error);
    if (status == TL_OK)
        status = tl_projector_create_for_slab(context, carried ? carried : part, &seen, (int)job->cut.axis,
                                              term->first, term->layers, &job->projector, plan, error);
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

/* Starts the term's kernels. */
static tl_status add_term(const tl_pair_job *job, const tl_turn *turn, tl_projector *plan,
                          tl_scan_window shadow, void *apart, tl_error *error)
{
    tl_apply_options added = tl_apply_defaults();
    added.add = true;
    tl_array parcel;
    TL_TRY(tl_take_parcel(turn, &parcel));
    if (!job->forward) return tl_backproject(plan, &parcel, &turn->frames, &added, error);
    if (shadow.rows == turn->frames.shape[1]) return tl_project(plan, &parcel, &turn->frames, &added, error);
    return project_slab(turn, plan, &parcel, shadow, apart, error);
}

static void end_term(const tl_turn *turn, tl_projector **plan)
{
    tl_give_parcel_back(turn);
    tl_projector_free(*plan);
    *plan = NULL;
}

/* A GPU's plan takes its memory only at its first use, so the next is made while the kernels run. */
static tl_status add_terms(const tl_pair_job *job, const tl_turn *turn, const tl_pair_part *output,
                           void *apart, tl_error *error)
{
    tl_context *context = turn->context;
    const int64_t terms = tl_count_pair_terms(job, output);
    tl_projector *running = NULL;
    tl_status status = TL_OK;
    for (int64_t index = 0; index < terms && status == TL_OK; index++) {
        const tl_pair_part term = tl_pair_term(job, output, index);
        if (term.rays.rows == 0) continue;
        tl_projector *next = NULL;
        if (context->device == TL_HOST) end_term(turn, &running);
        status = plan_part(job, context, &term, &next, error);
        if (status == TL_OK) status = context->backend->memory->wait(context, error);
        end_term(turn, &running);
        running = next;
        if (status == TL_OK && !tl_turn_progress(turn, (double)index / (double)terms)) status = TL_CANCELLED;
        if (status == TL_OK) status = add_term(job, turn, running, term.rays, apart, error);
    }
    if (status == TL_OK) status = context->backend->memory->wait(context, error);
    end_term(turn, &running);
    return status == TL_OK && !tl_turn_progress(turn, 1) ? TL_CANCELLED : status;
}

static tl_status fill_output(void *user, const tl_turn *turn, tl_error *error)
{
    const pairing *self = user;
    const tl_pair_job *job = self->job;
    const tl_pair_part *output = &self->outputs[turn->slab];
    tl_context *context = turn->context;
    const tl_memory_table *memory = context->backend->memory;
    const int64_t *shape = turn->frames.shape;
    TL_TRY(run_step(context, (tl_vector_call){TL_PRODUCT, tl_element_count(shape), .a = turn->frames.data},
                    error));
    void *apart = NULL;
    if (job->forward && job->cut.tallest > 0)
        TL_TRY(memory->allocate(context, shape[0] * job->cut.tallest * shape[2] * (int64_t)sizeof(float),
                                &apart, error));
    const tl_status status = add_terms(job, turn, output, apart, error);
    memory->release(context, apart);
    return status;
}

tl_status tl_run_pair(const tl_pair_job *job, tl_read_region read, const tl_slab_sink *sink, tl_error *error)
{
    const int64_t *size = job->grid->size, columns = job->scan->options.columns;
    const int64_t outputs = tl_count_pair_outputs(job);
    pairing self = {job, tl_allocate(outputs, sizeof *self.outputs, error), read, sink->user};
    if (!self.outputs) return TL_ERROR_MEMORY;
    for (int64_t index = 0; index < outputs; index++) self.outputs[index] = tl_pair_output(job, index);
    const tl_flow flow = {.context = job->context,
                          .devices = job->devices,
                          .slabs = outputs,
                          .type = TL_FLOAT32,
                          .columns = job->forward ? size[0] : columns,
                          .output_columns = job->forward ? columns : size[0],
                          .buffering = job->cut.buffering,
                          .progress = job->progress,
                          .progress_user = job->progress_user,
                          .user = &self,
                          .slab = output_at,
                          .parcel = input_at,
                          .read = read_input,
                          .fill = fill_output};
    tl_report unused = tl_report_defaults();
    tl_status status = tl_run_flow(&flow, sink, &unused, error);
    free(self.outputs);
    return status;
}
