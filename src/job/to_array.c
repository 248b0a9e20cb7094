/* The public calls that reconstruct into an array. */
#include "io/reader.h"
#include "ops/fbp/reconstruct.h"
#include "stream/slabs.h"

typedef struct array_sink {
    tl_array volume;
    tl_pool *pool;
} array_sink;

static tl_status store_slices(void *user, const int64_t start[3], const tl_array *slices, tl_error *error)
{
    (void)error;
    const array_sink *self = user;
    tl_array part = tl_array_slice(&self->volume, 0, start[0], slices->shape[0]);
    tl_array_copy(self->pool, &part, slices);
    return TL_OK;
}

static tl_status fill_array(tl_slab_job *job, const tl_array *volume, tl_report *report, tl_error *error)
{
    tl_context *context = job->context;
    const int64_t *size = job->grid.size;
    array_sink target = {0};
    TL_TRY(tl_import_result(context, volume, 0, (int64_t[]){size[2], size[1], size[0]}, "the volume",
                            &target.volume, error));
    job->in_place = target.volume.device != TL_HOST ||
                    (context->device == TL_HOST && !context->next && tl_array_is_contiguous(&target.volume));
    TL_TRY(tl_cut_slabs(job, NULL, false, error));
    TL_TRY(tl_pool_create(tl_pool_size(context->pool), &target.pool, error));
    tl_report done;
    tl_slab_sink sink = {.user = &target, .take = store_slices};
    if (job->in_place) sink.in_place = target.volume;
    tl_status status = tl_run_slabs(job, &sink, &done, error);
    if (status == TL_OK) tl_export_sized(report, &done);
    tl_pool_free(target.pool);
    return status;
}

tl_status tl_reconstruct_dataset(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                 const tl_array *volume, const tl_reconstruct_options *options,
                                 tl_report *report, tl_error *error)
{
    tl_slab_job job = {.context = context};
    tl_inputs inputs = {0};
    tl_status status = tl_open_slab_job(&job, data, grid, options, error);
    if (status == TL_OK) status = tl_watch_dataset(&inputs, &job.data, error);
    if (status == TL_OK) status = fill_array(&job, volume, report, error);
    tl_close_slab_job(&job);
    return tl_end_watch(&inputs, status, error);
}

/* Lets a host array stand in for a file. */
typedef struct array_reader {
    tl_reader reader;
    tl_array frames;
    tl_pool *pool;
} array_reader;

static tl_status read_array(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    (void)error;
    const array_reader *self = (const array_reader *)reader;
    tl_array part = self->frames;
    for (int axis = 0; axis < 3; axis++) part = tl_array_slice(&part, axis, start[axis], into->shape[axis]);
    tl_array_copy(self->pool, into, &part);
    return TL_OK;
}

static void close_array(tl_reader *reader) { (void)reader; }

static tl_status open_array(const tl_array *frames, tl_pool *pool, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_array, .close = close_array, .delegates = true};
    if (!frames->data) return TL_OK;
    *reader = tl_reader_new(&KIND, sizeof(array_reader), "an array", error);
    if (!*reader) return TL_ERROR_MEMORY;
    ((array_reader *)*reader)->frames = *frames;
    ((array_reader *)*reader)->pool = pool;
    return tl_reader_set_array(*reader, "memory", frames->type, frames->shape, error);
}

static tl_status reconstruct_in_slabs(tl_context *context, const tl_whole_job *whole, tl_report *report,
                                      tl_error *error)
{
    const tl_measurement *measured = &whole->measured;
    tl_dataset_info data = tl_dataset_info_defaults();
    data.scan = whole->scan;
    data.values = whole->options.values;
    data.air = measured->air;
    tl_pool *pool = NULL;
    tl_status status = tl_pool_create(tl_pool_size(context->pool), &pool, error);
    if (status == TL_OK) status = open_array(&measured->projections, pool, &data.projections, error);
    if (status == TL_OK) status = open_array(&measured->flats, pool, &data.flats, error);
    if (status == TL_OK) status = open_array(&measured->darks, pool, &data.darks, error);
    if (status == TL_OK)
        status = tl_reconstruct_dataset(context, &data, whole->grid, &whole->volume, &whole->options, report,
                                        error);
    tl_reader_free(data.projections);
    tl_reader_free(data.flats);
    tl_reader_free(data.darks);
    tl_pool_free(pool);
    return status;
}

static bool needs_slabs(tl_context *context, const tl_whole_job *whole)
{
    enum {
        COPIES = 6,
        SMALL_BYTES = 256 << 20
    }; /* of the projections as floats, at the very most; not worth asking */
    const tl_measurement *measured = &whole->measured;
    const tl_array *inputs[] = {&measured->projections, &measured->flats, &measured->darks};
    for (int i = TL_PROJECTIONS; i <= TL_DARKS; i++)
        if (inputs[i]->data && inputs[i]->device != TL_HOST) return false;
    if (context->next) return true;
    int64_t bytes =
        (COPIES * tl_element_count(measured->projections.shape) + tl_element_count(whole->volume.shape)) *
        (int64_t)sizeof(float);
    return (context->memory || bytes > SMALL_BYTES) && bytes > tl_context_device_budget(context);
}

tl_status tl_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         const tl_array *projections, const tl_array *volume,
                         const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a scan and a grid");
    tl_whole_job whole = {.scan = scan, .grid = grid};
    TL_TRY(tl_import_whole_job(context, projections, volume, options, &whole, error));
    return (needs_slabs(context, &whole) ? reconstruct_in_slabs : tl_reconstruct_whole)(context, &whole,
                                                                                        report, error);
}
