/* Resampling between two files, in pieces of the output. Each is written while the next is made. */
#include "backend/backend.h"
#include "backend/sampling.h"
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/reader.h"
#include "io/tasks.h"
#include "io/writer.h"
#include "stream/sheaves.h"
#include <tomolith/from_file.h>

#include <stdlib.h>
#include <strings.h>

typedef struct piece {
    tl_scan_window window; /* it has no rows if there is none */
    void *data;
} piece;

typedef struct job {
    tl_context *context;
    tl_reader *image;
    tl_writer *output;
    tl_sampler_options sampler;
    tl_file_resample_options options;
    tl_affine matrix;
    tl_sampler_info *info;
    tl_type type; /* of the pieces */

    tl_pool *pair; /* of threads */
    piece made, in_the_making;
    int64_t rows_begun;
    tl_array rows;      /* room for a sheaf's; or without data */
    void *gpu_rows;     /* a copy; or NULL */
    tl_scan_window box; /* of the sheaf in hand */
    tl_sampler *plan;   /* for that sheaf */
} job;

static int64_t output_row_bytes(const job *self)
{
    return self->output->shape[2] * self->output->channels * (int64_t)tl_type_size(self->type);
}

/* With a fourth axis of channels. */
static tl_array samples_of(const job *self, const piece *part)
{
    const tl_writer *output = self->output;
    const tl_array joined = tl_host_array(part->data, self->type, part->window.views, part->window.rows,
                                          output->shape[2] * output->channels);
    tl_array samples = tl_split_channels(&joined, output->channels);
    samples.axes = 4;
    samples.shape[3] = output->channels;
    return samples;
}

static tl_status make_piece(const job *self, tl_error *error)
{
    const tl_scan_window *window = &self->in_the_making.window;
    tl_affine matrix = self->matrix;
    const int64_t corner[3] = {0, self->box.first_row, self->box.first_view};
    for (int i = 0; i < 3; i++)
        matrix.rows[i][3] += matrix.rows[i][1] * (double)window->first_row +
                             matrix.rows[i][2] * (double)window->first_view - (double)corner[i];
    tl_resample_options options = tl_resample_defaults();
    options.matrix = &matrix;
    const tl_array samples = samples_of(self, &self->in_the_making);
    const tl_array values = tl_with_channels_first(&samples, self->output->channels);
    if (!self->plan)
        return tl_resample_file(self->context, self->image, &self->sampler, &values, &options, self->info,
                                error);
    TL_TRY(tl_resample(self->plan, &values, &options, error));
    tl_sampler_describe(self->plan, self->info);
    return TL_OK;
}

static tl_status make_or_write(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    if (index == 0) return self->in_the_making.window.rows ? make_piece(self, error) : TL_OK;
    const tl_scan_window *window = &self->made.window;
    const tl_array samples = samples_of(self, &self->made);
    if (!window->rows) return TL_OK;
    if (!self->rows.data) return tl_writer_append(self->output, &samples, error);
    return tl_writer_write_rows(self->output, (int64_t[]){window->first_view, window->first_row, 0}, &samples,
                                error);
}

/* Makes this window, which may be empty, and writes the one before. */
static tl_status advance(job *self, tl_scan_window window, tl_error *error)
{
    const double all_rows = (double)(self->output->shape[0] * self->output->shape[1]);
    const tl_progress progress = self->options.progress;
    if (progress && !progress(self->options.progress_user, (double)self->rows_begun / all_rows))
        return TL_FAIL(error, TL_CANCELLED, "the resampling was stopped");
    self->rows_begun += window.views * window.rows;
    self->in_the_making.window = window;
    TL_TRY(tl_run_tasks(self->pair, 2, make_or_write, self, error));
    const piece written = self->made;
    self->made = self->in_the_making;
    self->in_the_making = written;
    return TL_OK;
}

static tl_status allocate_pieces(job *self, int64_t rows, bool both, tl_error *error)
{
    self->made.data = tl_allocate_aligned(rows, (size_t)output_row_bytes(self), error);
    if (!self->made.data) return TL_ERROR_MEMORY;
    self->in_the_making.data =
        both ? tl_allocate_aligned(rows, (size_t)output_row_bytes(self), error) : self->made.data;
    return self->in_the_making.data ? TL_OK : TL_ERROR_MEMORY;
}

/* Whether a slab this thick reads more of the image for its slant than for its thickness. */
static bool is_slanted(const job *self, int64_t slices)
{
    const double *depth = self->matrix.rows[2];
    const int64_t *shape = self->output->shape;
    return fabs(depth[0]) * (double)shape[2] + fabs(depth[1]) * (double)shape[1] >
           fabs(depth[2]) * (double)slices;
}

/* `room` is in slices. One thick slab is better than two where that halves the reading. */
static tl_status make_slabs(job *self, int64_t room, tl_error *error)
{
    const int64_t *shape = self->output->shape;
    const bool both = room >= 2 && room / 2 < shape[0] && !is_slanted(self, room / 2);
    const int64_t slices = tl_min(both ? room / 2 : tl_max(room, 1), shape[0]);
    TL_TRY(allocate_pieces(self, slices * shape[1], both, error));
    for (int64_t first = 0; first < shape[0]; first += slices) {
        TL_TRY(advance(self, (tl_scan_window){first, tl_min(slices, shape[0] - first), 0, shape[1]}, error));
        if (!both) TL_TRY(advance(self, (tl_scan_window){0}, error));
    }
    return TL_OK;
}

static tl_array held_rows(const job *self, int64_t rows)
{
    return tl_host_array(self->rows.data, self->rows.type, 1, rows, self->rows.shape[2]);
}

static tl_status allocate_rows(job *self, int64_t rows, tl_error *error)
{
    tl_context *context = self->context;
    const int64_t bytes = tl_byte_count(held_rows(self, rows).shape, self->rows.type);
    self->rows.data = tl_allocate_aligned(bytes, 1, error);
    if (!self->rows.data) return TL_ERROR_MEMORY;
    if (context->device == TL_HOST) return TL_OK;
    tl_context_enter(context);
    const tl_status status = context->backend->memory->allocate(context, bytes, &self->gpu_rows, error);
    tl_context_leave(context);
    return status;
}

/* The rows go as they lie, which is far less than their box. */
static tl_status move_to_gpu(const job *self, const tl_sheaf *sheaf, tl_array *box, tl_error *error)
{
    const tl_array from = held_rows(self, tl_sheaf_held(sheaf));
    box->data = self->gpu_rows;
    box->device = self->context->device;
    const tl_array to = tl_contiguous_array(box->data, from.type, box->device, from.shape);
    return tl_context_copy(self->context, &to, &from, error);
}

static tl_status read_sheaf(job *self, const tl_sheaving *sheaving, const tl_sheaf *sheaf, tl_error *error)
{
    tl_array box = self->rows;
    box.shape[0] = sheaf->box.views;
    box.shape[1] = sheaf->box.rows;
    box.strides[0] = sheaf->pitch * box.strides[1];
    for (int64_t first = 0; first < sheaving->image[0] && sheaf->rows_read; first += sheaving->step) {
        const tl_scan_window rows = tl_sheaf_input(sheaving, sheaf, first);
        if (!rows.rows) continue;
        tl_array into = tl_array_slice(&box, 0, rows.first_view - sheaf->box.first_view, rows.views);
        into = tl_array_slice(&into, 1, rows.first_row - sheaf->box.first_row, rows.rows);
        TL_TRY(tl_reader_read(self->image, (int64_t[]){rows.first_view, rows.first_row, 0}, &into, error));
    }
    self->box = sheaf->box;
    box = tl_with_channels_first(&box, 1);
    if (self->gpu_rows) TL_TRY(move_to_gpu(self, sheaf, &box, error));
    tl_sampler_free(self->plan);
    return tl_sampler_create(self->context, &box, &self->sampler, &self->plan, error);
}

static tl_status make_sheaves(job *self, const tl_sheaving *sheaving, int64_t piece_bytes, tl_error *error)
{
    const int64_t most_rows =
        tl_clamp(piece_bytes / output_row_bytes(self) / sheaving->step, 1, sheaving->output[1]);
    TL_TRY(allocate_pieces(self, most_rows * sheaving->step, true, error));
    TL_TRY(allocate_rows(self, sheaving->most_held, error));
    for (tl_sheaf sheaf = {.to = sheaving->start}; sheaf.to < sheaving->end;) {
        sheaf = tl_sheaf_from(sheaving, sheaf.to);
        TL_TRY(read_sheaf(self, sheaving, &sheaf, error));
        for (int64_t first = 0; first < sheaving->output[0]; first += sheaving->step) {
            tl_scan_window part = tl_sheaf_output(sheaving, &sheaf, first);
            for (const int64_t end = part.first_row + part.rows; part.first_row < end;
                 part.first_row += part.rows) {
                part.rows = tl_min(most_rows, end - part.first_row);
                TL_TRY(advance(self, part, error));
            }
        }
    }
    return TL_OK;
}

/* A sheaf's box is sound only near its positions, so nothing may filter it, copy it or fold into it. */
static bool may_have_sheaves(const job *self)
{
    const tl_sampler_options *sampler = &self->sampler;
    const double *smoothing = sampler->smoothing;
    const bool filtered = sampler->interpolation == TL_INTERPOLATION_CUBIC || smoothing[0] != 0 ||
                          smoothing[1] != 0 || smoothing[2] != 0;
    const bool copied = sampler->precision != TL_PRECISION_EXACT || sampler->tune ||
                        (sampler->layout && strcasecmp(sampler->layout, "auto") != 0);
    const bool folded = sampler->boundary != TL_BOUNDARY_CONSTANT && sampler->boundary != TL_BOUNDARY_BOX;
    return !filtered && !copied && !folded && self->type == self->output->type &&
           tl_writer_takes_rows(self->output) && !tl_reader_decoded_rows(self->image);
}

static tl_status make_output(job *self, tl_error *error)
{
    enum { PIECES_IN_BUDGET = 32 };
    const tl_file_info *file = &self->image->info;
    const int64_t budget =
        tl_min(tl_context_host_budget(self->context), tl_context_device_budget(self->context));
    const int64_t slices = budget / 2 / (output_row_bytes(self) * self->output->shape[1]);
    const bool as_stored =
        tl_is_sampler_type(file->type) || self->sampler.interpolation == TL_INTERPOLATION_NEAREST;
    self->rows = tl_contiguous_array(NULL, as_stored ? file->type : TL_FLOAT32, TL_HOST, file->shape);
    tl_sheaving sheaving = {self->matrix, .room = budget / 4 * 3 /
                                                  (file->shape[2] * (int64_t)tl_type_size(self->rows.type))};
    memcpy(sheaving.image, file->shape, sizeof sheaving.image);
    memcpy(sheaving.output, self->output->shape, sizeof sheaving.output);
    const bool in_sheaves =
        is_slanted(self, slices / 2) && may_have_sheaves(self) && tl_plan_sheaves(&sheaving);
    TL_TRY(tl_pool_create(2, &self->pair, error));
    TL_TRY(in_sheaves ? make_sheaves(self, &sheaving, budget / PIECES_IN_BUDGET, error)
                      : make_slabs(self, slices, error));
    return advance(self, (tl_scan_window){0}, error);
}

tl_status tl_resample_to_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                              tl_writer *output, const tl_file_resample_options *options,
                              tl_sampler_info *info, tl_error *error)
{
    if (!context || !image || !output)
        return TL_FAIL(error, TL_ERROR_INPUT, "resampling to a file needs a context, a reader and a writer");
    job self = {context, image, output, tl_sampler_defaults(), tl_file_resample_defaults(), .info = info};
    tl_suit_sampler(&image->info, &self.sampler);
    self.type = tl_writer_input_type(output, image->info.type);
    TL_TRY(tl_import_sized(&self.sampler, sampler, error));
    TL_TRY(tl_import_sized(&self.options, options, error));
    if (image->info.channels != output->channels)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %d channels for each voxel, but %s has %d", image->name,
                       (int)image->info.channels, output->name, (int)output->channels);
    TL_TRY(tl_writer_guard_reader(output, image, error));
    self.sampler.channels = true;
    self.matrix = self.options.matrix ? *self.options.matrix : tl_affine_identity();
    const tl_status status = make_output(&self, error);
    tl_sampler_free(self.plan);
    tl_context_enter(context);
    if (self.gpu_rows) context->backend->memory->release(context, self.gpu_rows);
    tl_context_leave(context);
    tl_pool_free(self.pair);
    if (self.in_the_making.data != self.made.data) free(self.in_the_making.data);
    free(self.made.data);
    free(self.rows.data);
    return status;
}
