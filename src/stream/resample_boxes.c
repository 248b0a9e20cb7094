/* Halves a tile of a resampling until the box that each part reads fits in memory. A box ends either at the
 * image's edge, or so far from its part that the boundary there has no effect. */
#include "stream/resample_boxes.h"

#include "backend/sampling.h"
#include "core/memory.h"
#include "geometry/affine.h"

static bool is_cubic(const tl_resampling *self)
{
    return self->sampler.interpolation == TL_INTERPOLATION_CUBIC;
}

static int64_t margin_of(const tl_resampling *self, int axis)
{
    const double smoothing = fmin(fmax(self->sampler.smoothing[2 - axis], 0), TL_MAX_LENGTH);
    return 2 + (int64_t)ceil(4 * smoothing) + (is_cubic(self) ? TL_SPLINE_RADIUS + 4 : 0);
}

/* The range of each component over the tile. What is not finite reads nothing. */
static void measure_displacement(const tl_array *vectors, const tl_region *tile, double ranges[3][2])
{
    const tl_array field = tl_array_region(vectors, tile->start, tile->shape);
    for (int component = 0; component < vectors->shape[3]; component++) {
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
static void cover(const tl_resampling *self, int axis, double low, double high, tl_region *source)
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

static tl_region source_of(const tl_resampling *self, const tl_region *tile, double moves[3][2])
{
    tl_region source;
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
int64_t tl_sampling_bytes(const tl_resampling *self, const tl_region *tile, const tl_region *source)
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
                (tl_is_sampler_type(self->type) ? 0 : made)) +
           (self->displacement.data || tl_is_displaced(self) ? 3 * made : 0);
}

tl_region tl_box_for(const tl_resampling *self, tl_region part)
{
    return source_of(self, &part, (double[3][2]){{0}});
}

/* In up to eight parts, where it wraps. `into` is its first channel. */
tl_status tl_read_box(const tl_resampling *self, const tl_region *source, const tl_array *into,
                      tl_error *error)
{
    const tl_file_info *file = &self->image->info;
    for (int corner = 0; corner < 8; corner++) {
        tl_region part;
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

static tl_region half_of(tl_region tile, int axis, bool second)
{
    const int64_t first = tile.shape[axis] / 2;
    tile.start[axis] += second ? first : 0;
    tile.shape[axis] = second ? tile.shape[axis] - first : first;
    return tile;
}

/* A part of a row costs about as much to read as all of it. */
static double rows_of(const tl_region *source) { return (double)(source->shape[0] * source->shape[1]); }

/* The one that adds the least reading for the memory that it saves. If none saves any, it is the one along
 * which the tile spans most of the image; or -1. */
static int axis_to_halve(const tl_resampling *self, const tl_region *tile, const tl_region *source,
                         double moves[3][2])
{
    int widest = -1, cheapest = -1;
    double most = -1, least = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        if (tile->shape[axis] == 1) continue;
        const double span = tl_length(tl_affine_column(&self->matrix, 2 - axis)) * (double)tile->shape[axis];
        if (span > most) widest = axis, most = span;
        double cost = 0, bytes = 0;
        for (int second = 0; second < 2; second++) {
            const tl_region half = half_of(*tile, axis, second), read = source_of(self, &half, moves);
            cost += rows_of(&read);
            bytes += (double)tl_sampling_bytes(self, &half, &read) / 2;
        }
        const double saved = log((double)tl_sampling_bytes(self, tile, source) / bytes);
        const double price = log(cost / rows_of(source)) / saved;
        if (saved > 0.1 && price < least) cheapest = axis, least = price;
    }
    return cheapest >= 0 ? cheapest : widest;
}

static tl_status append(tl_box_list *list, tl_region part, tl_region box, tl_error *error)
{
    tl_region *parts = tl_grow(list->parts, list->count, sizeof *parts, error);
    if (!parts) return TL_ERROR_MEMORY;
    list->parts = parts;
    tl_region *boxes = tl_grow(list->boxes, list->count, sizeof *boxes, error);
    if (!boxes) return TL_ERROR_MEMORY;
    list->boxes = boxes;
    list->parts[list->count] = part;
    list->boxes[list->count++] = box;
    return TL_OK;
}

// NOLINTNEXTLINE(misc-no-recursion)
tl_status tl_list_boxes(const tl_resampling *self, tl_region part, const tl_array *vectors,
                        int64_t first_slice, tl_box_list *list, tl_error *error)
{
    double moves[3][2] = {{0}};
    tl_region within = part;
    within.start[0] -= first_slice;
    if (vectors->data) measure_displacement(vectors, &within, moves);
    const tl_region source = source_of(self, &part, moves);
    const int64_t bytes = tl_sampling_bytes(self, &part, &source);
    const int axis = axis_to_halve(self, &part, &source, moves);
    /* A part leaves room for a neighbour's box, unless it is the whole or the smallest. */
    const bool alone = axis < 0 || tl_element_count(part.shape) == tl_element_count(self->shape);
    const int64_t next = self->image->info.channels * tl_region_bytes(source, self->image->info.type);
    if (bytes + (alone ? 0 : next) <= self->box_bytes) return append(list, part, source, error);
    if (axis < 0)
        return TL_FAIL(error, TL_ERROR_MEMORY, "resampling %s needs at least %.0f MiB of memory",
                       self->image->name, ceil(2 * (double)bytes / (1 << 20)));
    TL_TRY(tl_list_boxes(self, half_of(part, axis, false), vectors, first_slice, list, error));
    return tl_list_boxes(self, half_of(part, axis, true), vectors, first_slice, list, error);
}
