/* Resampling from a file. The output is halved until the box that each tile reads fits in memory. A box ends
 * either at the image's edge, or so far from its tile that the boundary there has no effect. Each box is read
 * while the tile before it is sampled. */
#include "backend/backend.h"
#include "backend/sampling.h"
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/bricks.h"
#include "io/reader.h"
#include "io/tasks.h"
#include "io/text.h"
#include <tomolith/from_file.h>

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

enum { SMALLEST_BUDGET = 8 << 20 };

/* Axes are z, y, x. */
typedef struct box {
    int64_t start[3], shape[3];
} box;

typedef struct loaded_tile {
    box tile, source;
    tl_array image; /* the source's samples, as its first channel; the data is NULL if there is no tile */
} loaded_tile;

typedef struct job {
    tl_context *context;
    tl_reader *image;
    tl_sampler_options sampler;
    tl_affine matrix, to_index;
    tl_array output, displacement; /* each as its first channel; the second's data may be NULL */
    int64_t budget;
    tl_sampler_info *info;
    tl_pool *pair; /* of threads */
    loaded_tile in_hand, next;
} job;

static bool is_cubic(const job *self) { return self->sampler.interpolation == TL_INTERPOLATION_CUBIC; }

static int64_t margin_of(const job *self, int axis)
{
    const double smoothing = fmin(fmax(self->sampler.smoothing[2 - axis], 0), TL_MAX_LENGTH);
    return 2 + (int64_t)ceil(4 * smoothing) + (is_cubic(self) ? TL_SPLINE_RADIUS + 4 : 0);
}

/* The range of each component over the tile. What is not finite reads nothing. */
static void measure_displacement(const job *self, const box *tile, double ranges[3][2])
{
    const tl_array field = tl_array_region(&self->displacement, tile->start, tile->shape);
    for (int component = 0; component < 3; component++) {
        double low = INFINITY, high = -INFINITY;
        for (int64_t line = 0; line < field.shape[0] * field.shape[1]; line++)
            for (int64_t x = 0; x < field.shape[2]; x++) {
                const int64_t at = tl_array_offset(&field, line / field.shape[1], line % field.shape[1], x);
                const double value = tl_element(field.data, field.type, at + component * field.strides[3]);
                if (isfinite(value) && value < low) low = value;
                if (isfinite(value) && value > high) high = value;
            }
        ranges[component][0] = low <= high ? low : 0;
        ranges[component][1] = low <= high ? high : 0;
    }
}

/* The samples along one axis that reads from `low` to `high` need. Only a wrapped box passes the edge. */
static void cover(const job *self, int axis, double low, double high, box *source)
{
    const int64_t length = self->image->info.shape[axis], margin = margin_of(self, axis);
    const tl_boundary boundary = self->sampler.boundary;
    const double last = (double)length - 1;
    source->start[axis] = 0;
    source->shape[axis] = length;
    if (!(fabs(low) < 0x1p40 && fabs(high) < 0x1p40)) return;
    if (boundary == TL_BOUNDARY_MIRROR || boundary == TL_BOUNDARY_REFLECT) {
        const double folded_high = fmax(high, -low);
        low = fmin(low, 2 * last - high);
        high = folded_high;
    }
    int64_t first = (int64_t)floor(low), final = (int64_t)ceil(high);
    if (boundary == TL_BOUNDARY_WRAP) {
        if (final - first + 2 * margin + 1 >= length) return;
        first -= margin;
        final += margin;
    } else {
        first = tl_max(tl_min(first, length - 1) - margin, 0);
        final = tl_min(tl_max(final, 0) + margin, length - 1);
    }
    source->start[axis] = first;
    source->shape[axis] = final - first + 1;
}

static box source_of(const job *self, const box *tile, double moves[3][2])
{
    box source;
    for (int i = 0; i < 3; i++) {
        double low = self->matrix.rows[i][3], high = low;
        for (int j = 0; j < 3; j++) {
            const double step = self->matrix.rows[i][j], pull = self->to_index.rows[i][j];
            const double near = step * (double)tile->start[2 - j];
            const double far = near + step * (double)(tile->shape[2 - j] - 1);
            low += fmin(near, far) + fmin(pull * moves[j][0], pull * moves[j][1]);
            high += fmax(near, far) + fmax(pull * moves[j][0], pull * moves[j][1]);
        }
        cover(self, 2 - i, low, high, &source);
    }
    return source;
}

/* The sampler may hold both arrays again as floats, and a filtered image twice more, with margins. */
static int64_t bytes_for(const job *self, const box *tile, const box *source)
{
    const tl_file_info *file = &self->image->info;
    const double *smoothing = self->sampler.smoothing;
    const bool is_filtered = is_cubic(self) || smoothing[0] + smoothing[1] + smoothing[2] > 0;
    const int64_t single = sizeof(float), margins = is_cubic(self) ? 2 * TL_SPLINE_RADIUS : 0;
    const int64_t padded[3] = {source->shape[0] + margins, source->shape[1] + margins,
                               source->shape[2] + margins};
    const int64_t copies =
        2 * is_filtered + (!tl_is_sampler_type(file->type) || self->context->device != TL_HOST);
    const int64_t made = tl_element_count(tile->shape) * single;
    return file->channels *
               (tl_byte_count(source->shape, file->type) + copies * tl_element_count(padded) * single +
                (tl_is_sampler_type(self->output.type) ? 0 : made)) +
           (self->displacement.data ? 3 * made : 0);
}

/* In up to eight parts, where it wraps. `into` is its first channel. */
static tl_status read_box(const job *self, const box *source, const tl_array *into, tl_error *error)
{
    const tl_file_info *file = &self->image->info;
    for (int corner = 0; corner < 8; corner++) {
        box part;
        int64_t start[3];
        for (int axis = 0; axis < 3; axis++) {
            const int64_t length = file->shape[axis],
                          first = (source->start[axis] % length + length) % length;
            const int64_t before_edge = tl_min(source->shape[axis], length - first);
            const bool is_past = corner >> axis & 1;
            start[axis] = is_past ? 0 : first;
            part.start[axis] = is_past ? before_edge : 0;
            part.shape[axis] = is_past ? source->shape[axis] - before_edge : before_edge;
        }
        if (tl_element_count(part.shape) == 0) continue;
        tl_array region = tl_array_region(into, part.start, part.shape);
        region.axes = 4;
        region.shape[3] = file->channels;
        TL_TRY(tl_reader_read(self->image, start, &region, error));
    }
    return TL_OK;
}

static tl_status sample_box(const job *self, const box *tile, const box *source, const tl_array *image,
                            tl_error *error)
{
    tl_affine matrix = self->matrix;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) matrix.rows[i][3] += matrix.rows[i][j] * (double)tile->start[2 - j];
        matrix.rows[i][3] -= (double)source->start[2 - i];
    }
    tl_array field, output = tl_array_region(&self->output, tile->start, tile->shape);
    tl_resample_options options = {sizeof options, &matrix, NULL, &self->to_index, NULL};
    if (self->displacement.data) {
        field = tl_array_region(&self->displacement, tile->start, tile->shape);
        options.displacement = &field;
    }
    output = tl_with_channels_first(&output, self->image->info.channels);
    const tl_array channels = tl_with_channels_first(image, self->image->info.channels);
    tl_sampler *plan = NULL;
    TL_TRY(tl_sampler_create(self->context, &channels, &self->sampler, &plan, error));
    tl_status status = tl_resample(plan, &output, &options, error);
    tl_sampler_describe(plan, self->info);
    tl_sampler_free(plan);
    return status;
}

static tl_status sample_or_read(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const loaded_tile *part = index ? &self->next : &self->in_hand;
    if (!part->image.data) return TL_OK;
    return index ? read_box(self, &part->source, &part->image, error)
                 : sample_box(self, &part->tile, &part->source, &part->image, error);
}

static void trim_heap(void) { malloc_trim(0); }

/* Boxes differ in size, so the heap would keep the holes that they leave. Where a program has another malloc,
 * the first trim sets up glibc's, and crashes if two threads do that at once. */
static void give_holes_back(void)
{
    static pthread_once_t first = PTHREAD_ONCE_INIT;
    pthread_once(&first, trim_heap);
    trim_heap();
}

static tl_status advance(job *self, tl_error *error)
{
    const bool both = self->in_hand.image.data && self->next.image.data;
    tl_status status = tl_run_tasks(both ? self->pair : NULL, 2, sample_or_read, self, error);
    free(self->in_hand.image.data);
    give_holes_back();
    self->in_hand = self->next;
    self->next.image.data = NULL;
    return status;
}

static int64_t box_bytes(const job *self, const box *source)
{
    return self->image->info.channels * tl_byte_count(source->shape, self->image->info.type);
}

static tl_status load_tile(job *self, const box *tile, const box *source, tl_error *error)
{
    const tl_file_info *file = &self->image->info;
    const int64_t shape[3] = {source->shape[0], source->shape[1], source->shape[2] * file->channels};
    const tl_array joined = tl_contiguous_array(tl_allocate_aligned(box_bytes(self, source), 1, error),
                                                file->type, TL_HOST, shape);
    if (!joined.data) return TL_ERROR_MEMORY;
    self->next = (loaded_tile){*tile, *source, tl_split_channels(&joined, file->channels)};
    return advance(self, error);
}

static box half_of(box tile, int axis, bool second)
{
    const int64_t first = tile.shape[axis] / 2;
    tile.start[axis] += second ? first : 0;
    tile.shape[axis] = second ? tile.shape[axis] - first : first;
    return tile;
}

/* In samples. A short part of a row costs as much as all of it. */
static double cost_of_reading(const job *self, const box *source)
{
    enum { ROW_COST = 2048 };
    return (double)(source->shape[0] * source->shape[1]) *
           (double)tl_min(source->shape[2] + ROW_COST, self->image->info.shape[2]);
}

/* The one that adds the least reading for the memory that it saves. If none saves any, it is the one along
 * which the tile spans most of the image; or -1. */
static int axis_to_halve(const job *self, const box *tile, const box *source, double moves[3][2])
{
    int widest = -1, cheapest = -1;
    double most = -1, least = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        if (tile->shape[axis] == 1) continue;
        const double span = tl_length(tl_affine_column(&self->matrix, 2 - axis)) * (double)tile->shape[axis];
        if (span > most) widest = axis, most = span;
        double cost = 0, bytes = 0;
        for (int second = 0; second < 2; second++) {
            const box half = half_of(*tile, axis, second), read = source_of(self, &half, moves);
            cost += cost_of_reading(self, &read);
            bytes += (double)bytes_for(self, &half, &read) / 2;
        }
        const double saved = log((double)bytes_for(self, tile, source) / bytes);
        const double price = log(cost / cost_of_reading(self, source)) / saved;
        if (saved > 0.1 && price < least) cheapest = axis, least = price;
    }
    return cheapest >= 0 ? cheapest : widest;
}

// NOLINTNEXTLINE(misc-no-recursion)
static tl_status fill(job *self, box tile, tl_error *error)
{
    double moves[3][2] = {{0}};
    if (self->displacement.data) measure_displacement(self, &tile, moves);
    const box source = source_of(self, &tile, moves);
    const int64_t bytes = bytes_for(self, &tile, &source);
    const int axis = axis_to_halve(self, &tile, &source, moves);
    /* A tile leaves room for a neighbour's box, unless it is the whole or the smallest. */
    const bool alone = axis < 0 || tl_element_count(tile.shape) == tl_element_count(self->output.shape);
    if (bytes + (alone ? 0 : box_bytes(self, &source)) <= self->budget) {
        const loaded_tile *held = &self->in_hand;
        if (held->image.data &&
            bytes_for(self, &held->tile, &held->source) + box_bytes(self, &source) > self->budget)
            TL_TRY(advance(self, error));
        return load_tile(self, &tile, &source, error);
    }
    if (axis < 0)
        return TL_FAIL(error, TL_ERROR_MEMORY, "resampling %s needs at least %.0f MiB of memory",
                       self->image->name, ceil(2 * (double)bytes / (1 << 20)));
    TL_TRY(fill(self, half_of(tile, axis, false), error));
    return fill(self, half_of(tile, axis, true), error);
}

static tl_status import_arrays(job *self, const tl_array *output, const tl_array *displacement,
                               tl_error *error)
{
    if (!output || output->axes != 3 + self->sampler.channels)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output must have three dimensions besides its channels");
    tl_array last = *output;
    for (int axis = 0; axis < 4 && self->sampler.channels; axis++) {
        last.shape[axis] = output->shape[(axis + 1) % 4];
        last.strides[axis] = output->strides[(axis + 1) % 4];
    }
    self->sampler.channels = true;
    TL_TRY(tl_import_channels(&last, self->image->info.channels, "the output", &self->output, error));
    if (output->device != TL_HOST || (displacement && displacement->device != TL_HOST))
        return TL_FAIL(error, TL_ERROR_INPUT, "a file can be resampled only with arrays in host memory");
    if (!displacement) return TL_OK;
    if (displacement->axes != 4 || displacement->shape[3] != 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the displacement must have a fourth axis of 3 components");
    TL_TRY(tl_import_channels(displacement, 3, "the displacement", &self->displacement, error));
    self->displacement.axes = 4;
    self->displacement.shape[3] = 3;
    return tl_array_expect_shape(&self->displacement, self->output.shape, "the displacement", error);
}

void tl_suit_sampler(const tl_file_info *image, tl_sampler_options *sampler)
{
    if (tl_is_unit(image->values.unit, TL_UNIT_LABEL)) sampler->interpolation = TL_INTERPOLATION_NEAREST;
    /* Unsigned values cannot hold air, so they are not what their unit says. */
    if (tl_is_unit(image->values.unit, TL_UNIT_HOUNSFIELD) && tl_type_kind(image->type) != 'u')
        sampler->fill = -1000;
}

tl_status tl_resample_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                           const tl_array *output, const tl_resample_options *options, tl_sampler_info *info,
                           tl_error *error)
{
    if (!context || !image)
        return TL_FAIL(error, TL_ERROR_INPUT, "resampling a file needs a context and a reader");
    job self = {context, image, tl_sampler_defaults(), .info = info};
    tl_resample_options given = tl_resample_defaults();
    tl_suit_sampler(&image->info, &self.sampler);
    TL_TRY(tl_import_sized(&self.sampler, sampler, error));
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.gpu_matrix)
        return TL_FAIL(error, TL_ERROR_INPUT, "a file is resampled by a matrix on the host");
    TL_TRY(import_arrays(&self, output, given.displacement, error));
    self.matrix = given.matrix ? *given.matrix : tl_affine_identity();
    self.to_index = given.displacement_to_index ? *given.displacement_to_index : tl_affine_identity();
    /* Below some size, a box would be nearly all margin. */
    self.budget = tl_max(tl_min(tl_context_host_budget(context), tl_context_device_budget(context)) / 2,
                         SMALLEST_BUDGET);
    const int64_t *shape = self.output.shape;
    TL_TRY(tl_pool_create(2, &self.pair, error));
    tl_status status = fill(&self, (box){{0, 0, 0}, {shape[0], shape[1], shape[2]}}, error);
    if (status == TL_OK) status = advance(&self, error);
    free(self.in_hand.image.data);
    tl_pool_free(self.pair);
    return status;
}
