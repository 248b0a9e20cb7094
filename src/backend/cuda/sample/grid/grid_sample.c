/* Runs a batch: in one launch, unless its items are large enough for the kernels of a plan to pay. */
#include "backend/cuda/sample/grid/kernels.h"
#include "backend/cuda/sample/sampler.h"

/* With its matrix among its positions, if that is on the host. */
static tl_grid_sampling item_of(const tl_grid_sampling *job, int64_t item)
{
    tl_grid_sampling one = *job;
    one.items = 1;
    if (!job->host_matrices) one.matrices.field.data = NULL;
    one.positions = tl_positions_of_item(&one, item);
    one.matrices.field = tl_item(&job->matrices.field, job->matrices.step, item);
    if (job->host_matrices) one.matrices.field.data = NULL;
    one.positions.gpu_matrix = one.matrices.field.data ? one.matrices.field : (tl_field){0};
    one.image.field = tl_item(&job->image.field, job->image.step, item);
    one.values.field = tl_item(&job->values.field, job->values.step, item);
    one.by_image.field = tl_item(&job->by_image.field, job->by_image.step, item);
    one.by_vectors.field = tl_item(&job->by_vectors.field, job->by_vectors.step, item);
    return one;
}

static tl_sampler_call as_a_plans_call(tl_cuda_sampler_state *plan, const tl_grid_sampling *one)
{
    return (tl_sampler_call){plan,
                             {one->problem, (float)one->problem.fill, one->image.field,
                              .positions = one->positions, .values = one->values.field},
                             one->by_image.field.data};
}

/* A lattice with fewer axes than the image is likely a list of scattered points. */
static bool may_sort(const tl_grid_sampling *job)
{
    const int64_t *size = job->positions.size;
    const tl_field *sums = &job->by_image.field;
    if (!job->positions.scattered || !tl_plans_can_read(job) ||
        (size[0] > 1) + (size[1] > 1) + (size[2] > 1) >= job->problem.dimensions)
        return false;
    return !job->backward ||
           (sums->data && sums->step[0] == 1 && !job->repeatable && job->values.field.type == TL_FLOAT32);
}

/* Leaves 0 if sorting does not pay. */
static tl_status measure_sorting(tl_cuda_sampler_state *plan, const tl_grid_sampling *job, int64_t *bytes,
                                 tl_error *error)
{
    *bytes = 0;
    if (!may_sort(job)) return TL_OK;
    TL_CUDA(cudaDeviceGetAttribute(&plan->cache_bytes, cudaDevAttrL2CacheSize, plan->context->device));
    const tl_sampler_call call = as_a_plans_call(plan, job);
    if (tl_can_sort(&call) && tl_sorting_pays(&call)) *bytes = tl_sorting_bytes(&call);
    return TL_OK;
}

/* A plan's kernels do less for each sample than the general code here, but all of it again for each channel.
 */
static bool reads_as_a_plan(const tl_grid_sampling *job)
{
    enum { SAMPLES_FOR_A_LAUNCH = 1 << 21 };
    return tl_plans_can_read(job) && job->problem.channels <= TL_MAX_CHANNELS &&
           (job->host_matrices || tl_element_count(job->positions.size) >= SAMPLES_FOR_A_LAUNCH);
}

static tl_status read_batch(const tl_cuda_device *gpu, const tl_grid_sampling *job, tl_error *error)
{
    const tl_cuda_grid whole = tl_plan_grid(gpu, job);
    if (!job->host_matrices && (whole.smooth.box_cells || !reads_as_a_plan(job)))
        return tl_cuda_check(tl_launch_grid_read(gpu, &whole), error);
    tl_box_padding padding = {0};
    for (int64_t item = 0; item < job->items; item++) {
        const tl_grid_sampling one = item_of(job, item);
        const tl_cuda_sampling single = as_a_plans_call(NULL, &one).job;
        tl_box_tiling tiling;
        if (tl_plans_can_read(job) && tl_fit_boxes(gpu, &single, &padding, &tiling) &&
            tl_boxes_pay(&single, &tiling)) {
            TL_CUDA(tl_launch_boxes(gpu, &single, &tiling));
        } else if (reads_as_a_plan(job)) {
            TL_CUDA(tl_launch_read(gpu, &single));
        } else {
            const tl_cuda_grid grid = tl_plan_grid(gpu, &one);
            TL_CUDA(tl_launch_grid_read(gpu, &grid));
        }
    }
    return TL_OK;
}

/* The scratch memory holds the fixed sums, each channel's largest weight, and then the matrices' parts. */
static int64_t fixed_bytes(const tl_grid_sampling *job)
{
    if (!job->repeatable || !job->by_image.field.data) return 0;
    const int64_t count = tl_sum_count(job);
    return (count + count / tl_element_count(job->problem.size)) * (int64_t)sizeof(int64_t);
}

/* Each item of a batch whose matrices are on the host needs no more than the first. */
static int64_t matrix_bytes(const tl_cuda_device *gpu, const tl_grid_sampling *job)
{
    if (!job->by_matrices) return 0;
    tl_grid_sampling launched = *job;
    if (job->host_matrices) launched.items = 1;
    return launched.items * tl_plan_grid(gpu, &launched).tiling.item_blocks * (int64_t)sizeof(tl_affine);
}

static tl_status add_gradients(const tl_cuda_device *gpu, const tl_grid_sampling *job, tl_error *error)
{
    const int64_t count = tl_sum_count(job), channels = job->problem.channels,
                  columns = job->matrices.field.size[0];
    tl_cuda_grid grid = tl_plan_grid(gpu, job);
    if (fixed_bytes(job)) {
        grid.fixed.sums = job->scratch;
        grid.fixed.largest = (unsigned *)(grid.fixed.sums + count);
        TL_CUDA(cudaMemsetAsync(job->scratch, 0, (size_t)fixed_bytes(job), gpu->stream));
        TL_CUDA(tl_launch_find_largest_weights(gpu, &grid));
    }
    for (int64_t item = 0; item < (job->host_matrices ? job->items : 1); item++) {
        tl_cuda_grid part = grid;
        if (job->host_matrices) {
            const tl_grid_sampling one = item_of(job, item);
            part = tl_plan_grid(gpu, &one);
            part.fixed = grid.fixed;
            if (part.fixed.sums && job->by_image.step)
                part.fixed.sums += item * job->by_image.step, part.fixed.largest += item * channels;
        }
        if (job->by_matrices) part.matrix_parts = (double *)((char *)job->scratch + fixed_bytes(job));
        const int64_t components =
            part.items * tl_element_count(job->positions.size) * job->problem.dimensions;
        if (job->by_vectors.field.data && part.tiling.counts[3] > 1)
            TL_CUDA(
                cudaMemsetAsync(part.by_vectors.data, 0, (size_t)components * sizeof(float), gpu->stream));
        TL_CUDA(tl_launch_grid_backward(gpu, &part));
        if (job->by_matrices)
            TL_CUDA(tl_launch_add_matrix_parts(gpu, &part, (int)columns,
                                               job->by_matrices + item * job->problem.dimensions * columns));
    }
    return grid.fixed.sums ? tl_cuda_check(tl_launch_add_fixed_sums(gpu, &grid, count), error) : TL_OK;
}

tl_status tl_cuda_grid_sample(tl_context *context, const tl_grid_sampling *given, tl_error *error)
{
    const tl_cuda_device *gpu = context->state;
    tl_grid_sampling job = *given;
    tl_cuda_sampler_state plan = {.context = context, .sorting = {job.scratch, 0}};
    TL_TRY(tl_check_grid_limits(&job, error));
    TL_TRY(measure_sorting(&plan, &job, &plan.sorting.bytes, error));
    if (job.scratch_bytes) {
        *job.scratch_bytes = plan.sorting.bytes + fixed_bytes(&job) + matrix_bytes(gpu, &job);
        return TL_OK;
    }
    if (job.by_image.field.data)
        TL_CUDA(cudaMemsetAsync(job.by_image.field.data, 0, (size_t)tl_sum_count(&job) * sizeof(float),
                                gpu->stream));
    if (plan.sorting.bytes) {
        for (int64_t item = 0; item < job.items; item++) {
            const tl_grid_sampling one = item_of(&job, item);
            const tl_sampler_call call = as_a_plans_call(&plan, &one);
            TL_TRY(tl_run_sorted(&call, true, error));
        }
        job.by_image.field.data = NULL;
        if (!job.by_vectors.field.data) return TL_OK;
    }
    return job.backward ? add_gradients(gpu, &job, error) : read_batch(gpu, &job, error);
}
