/* The executor's regions count samples, with the channels side by side in each row. */
#include "stream/resample_stage.h"

#include "backend/buffer.h"
#include "backend/sampling.h"
#include "core/memory.h"
#include "geometry/affine.h"
#include "stream/oblique_slabs.h"
#include "stream/resample_boxes.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

enum { SMALLEST_BOXES = 8 << 20 }; /* below some size, a box would be nearly all margin */

/* What `begin` leaves for `run`. */
typedef struct begun {
    tl_box_list list;
    tl_buffer room;
    tl_array vectors; /* of the tile, with a fourth axis; or without data */
} begun;

typedef struct resampler {
    tl_resampling job;
    tl_stage stage;
    tl_region whole_box; /* that every tile reads, where they share their input */
    begun tiles[2];
    tl_context *field_context; /* the job's own is busy while a tile's vectors are worked out */

    tl_oblique_plan oblique;
    tl_oblique_slab *slabs; /* or NULL. A chunk's first frame is then the index of one */
    tl_buffer gpu_rows;

    tl_sampler *plan;
    tl_region planned, box; /* the plan's chunk, and where that lies in the image */
} resampler;

static int32_t channels_of(const resampler *self) { return self->job.image->info.channels; }

static tl_region in_samples(const resampler *self, tl_region voxels)
{
    voxels.start[2] *= channels_of(self);
    voxels.shape[2] *= channels_of(self);
    return voxels;
}

static tl_region in_voxels(const resampler *self, tl_region samples)
{
    samples.start[2] /= channels_of(self);
    samples.shape[2] /= channels_of(self);
    return samples;
}

static tl_array with_channels_last(const tl_array *joined, int32_t channels)
{
    tl_array samples = tl_split_channels(joined, channels);
    samples.axes = 4;
    samples.shape[3] = channels;
    return samples;
}

/* For indices that count from these two corners. */
static tl_affine shifted(tl_affine matrix, const int64_t output[3], const int64_t image[3])
{
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) matrix.rows[i][3] += matrix.rows[i][j] * (double)output[2 - j];
        matrix.rows[i][3] -= (double)image[2 - i];
    }
    return matrix;
}

static tl_status needs(void *user, tl_region out, tl_region *need, tl_error *error)
{
    (void)error;
    const resampler *self = user;
    *need = in_samples(self, self->stage.shares_input ? self->whole_box
                                                      : tl_box_for(&self->job, in_voxels(self, out)));
    return TL_OK;
}

static tl_type vector_type(const tl_resampling *job)
{
    return job->to_field || job->transform ? TL_FLOAT32 : job->field->info.type;
}

static int64_t scratch_bytes(void *user, const tl_tile *tile)
{
    const resampler *self = user;
    const tl_resampling *job = &self->job;
    const tl_region out = in_voxels(self, tile->out);
    int64_t bytes = job->box_bytes;
    if (self->stage.shares_input)
        bytes = tl_sampling_bytes(job, &out, &self->whole_box) -
                tl_region_bytes(tile->need, self->stage.input_type);
    if (job->field && job->to_field) bytes += self->field_context->memory / 2;
    return bytes + (tl_is_displaced(job) ? 2 * tl_region_bytes(out, vector_type(job)) * job->dimensions : 0);
}

/* As in ITK, a field is linear between its voxels and zero outside them. */
static tl_status read_vectors(const resampler *self, tl_region out, begun *tile, tl_error *error)
{
    const tl_resampling *job = &self->job;
    tl_array joined =
        tl_host_array(NULL, vector_type(job), out.shape[0], out.shape[1], out.shape[2] * job->dimensions);
    TL_TRY(tl_buffer_hold(job->context, TL_HOST, &tile->room, &joined, error));
    tile->vectors = with_channels_last(&joined, job->dimensions);
    if (!job->field) {
        memset(joined.data, 0, (size_t)tl_byte_count(joined.shape, joined.type));
        return TL_OK;
    }
    if (!job->to_field) return tl_reader_read(job->field, out.start, &tile->vectors, error);
    tl_resampling field = {self->field_context,
                           job->field,
                           3,
                           tl_sampler_defaults(),
                           shifted(*job->to_field, out.start, (int64_t[3]){0}),
                           tl_affine_identity(),
                           .output = tl_split_channels(&joined, job->dimensions)};
    field.sampler.boundary = TL_BOUNDARY_BOX;
    field.sampler.channels = true;
    return tl_resample_into_array(&field, error);
}

static tl_status begin(void *user, tl_tile *tile, tl_error *error)
{
    resampler *self = user;
    const tl_region out = in_voxels(self, tile->out);
    begun *ours = &self->tiles[tile->index % 2];
    ours->vectors = self->job.displacement;
    if (tl_is_displaced(&self->job)) TL_TRY(read_vectors(self, out, ours, error));
    if (self->job.transform) {
        const tl_affine placement = shifted(self->job.placement, out.start, (int64_t[3]){0});
        TL_TRY(tl_transform_displacements(self->field_context, self->job.transform, &placement,
                                          &ours->vectors, error));
    }
    if (!self->stage.lists_chunks) return TL_OK;
    tl_box_list *list = &ours->list;
    list->count = 0;
    TL_TRY(tl_list_boxes(&self->job, out, &ours->vectors, out.start[0], list, error));
    for (int64_t i = 0; i < list->count; i++) list->boxes[i] = in_samples(self, list->boxes[i]);
    tile->listed = list->boxes;
    tile->chunks = list->count;
    return TL_OK;
}

/* An oblique slab's rows, as the box around them. Its slices overlap. */
static tl_array as_box(tl_array rows, const tl_oblique_slab *slab)
{
    rows.shape[0] = slab->box.views;
    rows.shape[1] = slab->box.rows;
    rows.strides[0] = slab->pitch * rows.strides[1];
    return rows;
}

static tl_status read_image(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const resampler *self = user;
    if (!self->slabs) {
        const tl_array first = tl_split_channels(into, channels_of(self));
        tl_region box = tl_whole_region(into->shape);
        memcpy(box.start, start, sizeof box.start);
        box = in_voxels(self, box);
        return tl_read_box(&self->job, &box, &first, error);
    }
    const tl_oblique_slab *slab = &self->slabs[start[0]];
    const tl_array box = as_box(*into, slab);
    for (int64_t first = 0; first < self->oblique.image[0] && slab->rows_read; first += self->oblique.step) {
        const tl_scan_window rows = tl_oblique_input(&self->oblique, slab, first);
        if (!rows.rows) continue;
        tl_array part = tl_array_slice(&box, 0, rows.first_view - slab->box.first_view, rows.views);
        part = tl_array_slice(&part, 1, rows.first_row - slab->box.first_row, rows.rows);
        TL_TRY(
            tl_reader_read(self->job.image, (int64_t[]){rows.first_view, rows.first_row, 0}, &part, error));
    }
    return TL_OK;
}

/* The rows go to a GPU as they lie, which is far less than their box. */
static tl_status oblique_image(resampler *self, const tl_oblique_slab *slab, tl_array *image, tl_error *error)
{
    tl_context *context = self->job.context;
    self->box = tl_region_of_window(slab->box, image->shape[2]);
    tl_array rows = *image;
    if (context->device != TL_HOST) {
        TL_TRY(tl_buffer_hold(context, context->device, &self->gpu_rows, &rows, error));
        TL_TRY(tl_context_copy(context, &rows, image, error));
    }
    const tl_array box = as_box(rows, slab);
    *image = tl_with_channels_first(&box, 1);
    image->device = box.device;
    return TL_OK;
}

static void trim_heap(void) { malloc_trim(0); }

/* Boxes differ in size, so the heap would keep the holes that they leave. Where a program has another malloc,
 * the first trim sets up glibc's, and crashes if two threads do that at once. */
static void free_plan(resampler *self)
{
    static pthread_once_t first = PTHREAD_ONCE_INIT;
    if (!self->plan) return;
    tl_sampler_free(self->plan);
    self->plan = NULL;
    pthread_once(&first, trim_heap);
    trim_heap();
}

static tl_status plan_for(resampler *self, tl_region chunk, tl_array image, tl_error *error)
{
    if (self->plan && tl_same_region(self->planned, chunk)) return TL_OK;
    free_plan(self);
    self->planned = chunk;
    self->box = in_voxels(self, chunk);
    if (self->job.label_linear) return TL_OK;
    if (self->slabs) {
        TL_TRY(oblique_image(self, &self->slabs[chunk.start[0]], &image, error));
    } else {
        const tl_array first = tl_split_channels(&image, channels_of(self));
        image = tl_with_channels_first(&first, channels_of(self));
    }
    if (self->job.dimensions == 2) {
        memmove(image.shape + 1, image.shape + 2, 2 * sizeof *image.shape);
        memmove(image.strides + 1, image.strides + 2, 2 * sizeof *image.strides);
        image.axes = 3;
    }
    return tl_sampler_create(self->job.context, &image, &self->job.sampler, &self->plan, error);
}

/* `values` is the first channel. */
static tl_status read_labels(const resampler *self, const tl_array *chunk, const tl_array *values,
                             const tl_resample_options *options, tl_error *error)
{
    const tl_resampling *job = &self->job;
    const tl_array image = tl_split_channels(chunk, channels_of(self));
    for (int32_t channel = 0; channel < channels_of(self); channel++) {
        const tl_array from = tl_channel_of(&image, channel), to = tl_channel_of(values, channel);
        TL_TRY(tl_resample_labels(job->context, &from, &job->sampler, &to, options, error));
    }
    tl_export_sized(job->info, &(tl_sampler_info){sizeof *job->info, "linear", "labels"});
    return TL_OK;
}

static tl_status read_values(resampler *self, const tl_array *values, const tl_resample_options *options,
                             tl_error *error)
{
    const tl_array all = tl_with_channels_first(values, channels_of(self));
    TL_TRY(tl_resample(self->plan, &all, options, error));
    tl_sampler_describe(self->plan, self->job.info);
    return TL_OK;
}

static tl_status run(void *user, const tl_tile *tile, tl_source *in, const tl_array *to, tl_error *error)
{
    resampler *self = user;
    const tl_resampling *job = &self->job;
    const begun *ours = &self->tiles[tile->index % 2];
    const tl_array output = job->output.data ? job->output : tl_split_channels(to, channels_of(self));
    for (int64_t index = 0; index < tile->chunks; index++) {
        const tl_region part = tile->listed ? ours->list.parts[index] : in_voxels(self, tile->out);
        const int64_t within[3] = {part.start[0] - tile->out.start[0], part.start[1] - tile->out.start[1],
                                   part.start[2]};
        tl_array image, vectors, values = tl_array_region(&output, within, part.shape);
        TL_TRY(tl_take_chunk(in, &image));
        TL_TRY(plan_for(self, tl_chunk_of(&self->stage, tile, index), image, error));
        const tl_affine matrix = shifted(job->matrix, part.start, self->box.start);
        tl_resample_options options = {sizeof options, &matrix, NULL, &job->to_index, NULL};
        if (ours->vectors.data) {
            vectors = tl_array_region(&ours->vectors, within, part.shape);
            options.displacement = &vectors;
        }
        TL_TRY(job->label_linear ? read_labels(self, &image, &values, &options, error)
                                 : read_values(self, &values, &options, error));
        if (tile->listed) free_plan(self);
        if (!tl_report_span(&in->progress, (double)(index + 1) / (double)tile->chunks)) return TL_CANCELLED;
    }
    return TL_OK;
}

/* Half of the memory is for the image. The sampler brings its own arrays to a GPU. */
static tl_setting open_stage(resampler *self, const int64_t shape[3], tl_type type)
{
    tl_resampling *job = &self->job;
    const int64_t budget =
        tl_min(tl_context_host_budget(job->context), tl_context_device_budget(job->context));
    memcpy(job->shape, shape, sizeof job->shape);
    job->type = type;
    job->box_bytes = tl_max(budget / 2, SMALLEST_BOXES);
    self->stage = (tl_stage){self,
                             needs,
                             scratch_bytes,
                             run,
                             .shape = {shape[0], shape[1], shape[2] * channels_of(self)},
                             .input_type = job->image->info.type,
                             .output_type = type,
                             .in_one_chunk = true,
                             .on_host = true,
                             .smallest = "one slice of the output at a time",
                             .begin = begin,
                             .lists_chunks = true};
    return (tl_setting){job->context, 1, .budget = {.host = budget}};
}

static tl_status close_stage(resampler *self, tl_status status)
{
    tl_context *context = self->job.context;
    free_plan(self);
    tl_context_enter(context);
    tl_buffer_free(context, context->device, &self->gpu_rows);
    tl_context_leave(context);
    for (size_t i = 0; i < TL_COUNT_OF(self->tiles); i++) {
        free(self->tiles[i].list.parts);
        free(self->tiles[i].list.boxes);
        free(self->tiles[i].room.memory);
    }
    tl_context_free(self->field_context);
    free(self->slabs);
    return status;
}

// NOLINTNEXTLINE(misc-no-recursion)
tl_status tl_resample_into_array(const tl_resampling *job, tl_error *error)
{
    resampler self = {.job = *job};
    const int64_t *shape = job->output.shape;
    const tl_setting setting = open_stage(&self, shape, job->output.type);
    const tl_execution execution = {&self.stage,
                                    &setting,
                                    {shape[0], shape[1], 1, 1, 2, INT64_MAX, 1},
                                    {&self, read_image},
                                    .sink = &(tl_sink){.in_place = job->output}};
    tl_report unused = tl_report_defaults();
    return close_stage(&self, tl_execute(&execution, &unused, error));
}

/* An oblique slab's box is sound only near its positions, so nothing may filter it, copy it or fold into it.
 * It pays where a slab of `slices` would read more of the image for its slant than for its thickness. */
static bool suits_oblique_slabs(const tl_resampling *job, const tl_writer *output, int64_t slices)
{
    const tl_sampler_options *sampler = &job->sampler;
    const double *smoothing = sampler->smoothing, *depth = job->matrix.rows[2];
    const bool filtered = sampler->interpolation == TL_INTERPOLATION_CUBIC || smoothing[0] != 0 ||
                          smoothing[1] != 0 || smoothing[2] != 0;
    const bool copied = sampler->precision != TL_PRECISION_EXACT || sampler->tune ||
                        (sampler->layout && strcasecmp(sampler->layout, "auto") != 0);
    const bool folded = sampler->boundary != TL_BOUNDARY_CONSTANT && sampler->boundary != TL_BOUNDARY_BOX;
    const bool slanted = fabs(depth[0]) * (double)job->shape[2] + fabs(depth[1]) * (double)job->shape[1] >
                         fabs(depth[2]) * (double)slices;
    return slanted && !filtered && !copied && !folded && !tl_is_displaced(job) && !job->label_linear &&
           job->type == output->type && tl_writer_takes_rows(output) && !tl_reader_decoded_rows(job->image);
}

/* Counts the tiles of at most `rows` rows, and fills in those of the two lists that are not NULL. */
static int64_t walk_oblique_slabs(const tl_oblique_plan *plan, int64_t rows, tl_oblique_slab *slabs,
                                  tl_tile *tiles)
{
    int64_t count = 0, index = 0;
    for (tl_oblique_slab slab = {.to = plan->start}; slab.to < plan->end; index++) {
        slab = tl_oblique_from(plan, slab.to);
        if (slabs) slabs[index] = slab;
        const tl_region need = {{index, 0, 0}, {1, tl_oblique_held(&slab), plan->image[2]}};
        for (int64_t first = 0; first < plan->output[0]; first += plan->step) {
            const tl_region out = tl_region_of_window(tl_oblique_output(plan, &slab, first), plan->output[2]);
            for (int64_t i = 0; i < tl_ceil_div(out.shape[1], rows); i++, count++)
                if (tiles)
                    tiles[count] = (tl_tile){count, tl_region_part(out, 1, rows, i, 1), need, 1, 1, NULL};
        }
    }
    return count;
}

/* Three quarters of the memory hold a slab's rows. Leaves the execution as it is if that is too little. */
static tl_status plan_oblique_slabs(resampler *self, int64_t budget, tl_execution *execution, tl_tile **tiles,
                                    tl_error *error)
{
    enum { TILES_IN_BUDGET = 32 };
    const tl_resampling *job = &self->job;
    const tl_file_info *file = &job->image->info;
    const bool as_stored =
        tl_is_sampler_type(file->type) || job->sampler.interpolation == TL_INTERPOLATION_NEAREST;
    const tl_type type = as_stored ? file->type : TL_FLOAT32;
    tl_oblique_plan *plan = &self->oblique;
    *plan = (tl_oblique_plan){job->matrix,
                              .room = budget / 4 * 3 / (file->shape[2] * (int64_t)tl_type_size(type))};
    memcpy(plan->image, file->shape, sizeof plan->image);
    memcpy(plan->output, job->shape, sizeof plan->output);
    if (!tl_plan_oblique_slabs(plan)) return TL_OK;
    const int64_t row_bytes = job->shape[2] * (int64_t)tl_type_size(job->type);
    const int64_t rows = tl_clamp(budget / TILES_IN_BUDGET / row_bytes / plan->step, 1, job->shape[1]);
    execution->count = walk_oblique_slabs(plan, rows, NULL, NULL);
    execution->tiles = *tiles = tl_allocate(execution->count, sizeof **tiles, error);
    self->slabs = *tiles ? tl_allocate(plan->count, sizeof *self->slabs, error) : NULL;
    if (!self->slabs) return TL_ERROR_MEMORY;
    walk_oblique_slabs(plan, rows, self->slabs, *tiles);
    execution->tiling = (tl_tiling){plan->step, rows, 1, 2, 1, INT64_MAX, plan->step};
    self->stage.input_type = type;
    self->stage.lists_chunks = false;
    return TL_OK;
}

typedef struct destination {
    tl_writer *writer;
    bool in_rows;
} destination;

static tl_status write_frames(void *user, const int64_t start[3], const tl_array *frames, tl_error *error)
{
    const destination *self = user;
    const tl_array samples = with_channels_last(frames, self->writer->channels);
    return self->in_rows ? tl_writer_write_rows(self->writer, start, &samples, error)
                         : tl_writer_append(self->writer, &samples, error);
}

/* An image that fits is read once, and its tiles can be thin. */
static void share_image_if_it_fits(resampler *self, int64_t budget)
{
    enum { TILE_BYTES = 64 << 20, FEWEST_SLICES = 32 };
    const tl_resampling *job = &self->job;
    tl_stage *stage = &self->stage;
    const tl_region slice = tl_whole_region((int64_t[]){1, job->shape[1], job->shape[2]});
    self->whole_box = tl_is_displaced(job) ? tl_whole_region(job->image->info.shape)
                                           : tl_box_for(job, tl_whole_region(job->shape));
    stage->shares_input = tl_sampling_bytes(job, &slice, &self->whole_box) <= budget / 2;
    stage->lists_chunks = !stage->shares_input;
    if (stage->shares_input)
        stage->frames.most =
            tl_max(TILE_BYTES / tl_region_bytes(in_samples(self, slice), job->type), FEWEST_SLICES);
}

tl_status tl_resample_into_writer(const tl_resampling *job, tl_writer *output, tl_progress_span progress,
                                  tl_report *report, tl_error *error)
{
    resampler self = {.job = *job};
    int64_t shape[3];
    tl_writer_volume_shape(output, shape);
    tl_setting setting = open_stage(&self, shape, tl_writer_input_type(output, job->image->info.type));
    const int64_t budget = setting.budget.host;
    share_image_if_it_fits(&self, budget);
    if (self.stage.lists_chunks) setting.budget.host = budget / 2 + self.job.box_bytes;
    tl_context_options beside = tl_context_defaults();
    beside.device = "cpu";
    beside.threads = tl_pool_size(job->context->pool);
    beside.memory = tl_max(budget / 4, 1);
    if ((job->field && job->to_field) || job->transform)
        TL_TRY(tl_context_create(&beside, &self.field_context, error));

    destination to = {.writer = output};
    tl_execution execution = {&self.stage, &setting, .feed = {&self, read_image},
                              .sink = &(tl_sink){&to, .take = write_frames}, .progress = progress};
    tl_tile *tiles = NULL;
    const tl_tiling *tiling = &execution.tiling;
    tl_status status = tl_plan_tiles(&self.stage, &setting, &execution.tiling, error);
    if (status == TL_OK && self.stage.lists_chunks &&
        suits_oblique_slabs(&self.job, output, tiling->frames * tiling->tile_buffers / 2))
        status = plan_oblique_slabs(&self, budget, &execution, &tiles, error);
    to.in_rows = tiles != NULL;
    if (status == TL_OK) report->slabs = tiles ? self.oblique.count : tl_count_tiles(&self.stage, tiling);
    if (status == TL_OK) status = tl_execute(&execution, report, error);
    free(tiles);
    return close_stage(&self, status);
}
