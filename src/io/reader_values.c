/* A reader that gives another's stored numbers their meaning: real values, in channels. */
#include "core/memory.h"
#include "core/range.h"
#include "io/reader.h"

#include <math.h>
#include <stdlib.h>

typedef struct interpreter {
    tl_reader reader;
    double slope, offset;
} interpreter;

static bool changes_values(const interpreter *self)
{
    return self->slope != 1 || self->offset != 0 || self->reader.inner->layout.ras;
}

/* Fills `stage` with one channel of a planar file, or with all of another. */
static tl_status fill_stage(const interpreter *self, const int64_t start[3], int32_t channel,
                            const tl_array *stage, tl_error *error)
{
    const tl_channel_layout *layout = &self->reader.inner->layout;
    const int64_t corner[3] = {start[0] + channel * self->reader.info.shape[0], start[1],
                               start[2] * (layout->planar ? 1 : layout->count)};
    TL_TRY(tl_reader_read(self->reader.inner, corner, stage, error));
    if (!changes_values(self)) return TL_OK;
    double sign = layout->ras && channel < 2 ? -1 : 1, *values = stage->data;
    for (int64_t i = 0, count = tl_element_count(stage->shape); i < count; i++)
        values[i] = sign * (self->slope * values[i] + self->offset);
    return TL_OK;
}

static tl_status read_batch(const interpreter *self, const int64_t start[3], const tl_array *stage,
                            const tl_array *into, tl_error *error)
{
    const tl_channel_layout *layout = &self->reader.inner->layout;
    for (int32_t channel = 0; channel < layout->count; channel++) {
        if (layout->planar || channel == 0) TL_TRY(fill_stage(self, start, channel, stage, error));
        tl_array split = tl_split_channels(stage, layout->count), to = tl_channel_of(into, channel);
        tl_array from = layout->planar ? *stage : tl_channel_of(&split, channel);
        tl_array_copy(NULL, &to, &from);
    }
    return TL_OK;
}

static tl_status read_values(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const interpreter *self = (interpreter *)reader;
    const tl_channel_layout *layout = &self->reader.inner->layout;
    const tl_type type = changes_values(self) ? TL_FLOAT64 : reader->info.stored_type;
    const int64_t shape[3] = {into->shape[0], into->shape[1],
                              into->shape[2] * (layout->planar ? 1 : layout->count)};
    int64_t batch = tl_staged_frames(shape, type);
    void *room = tl_allocate_aligned(batch * shape[1] * shape[2], tl_type_size(type), error);
    tl_status status = room ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t first = 0; first < shape[0] && status == TL_OK; first += batch) {
        tl_array part = tl_array_slice(into, 0, first, tl_min(batch, shape[0] - first));
        tl_array stage = tl_host_array(room, type, part.shape[0], shape[1], shape[2]);
        status = read_batch(self, (int64_t[]){start[0] + first, start[1], start[2]}, &stage, &part, error);
    }
    free(room);
    return status;
}

tl_type tl_type_for_scale(const tl_value_scale *scale, double lowest, double highest)
{
    double one_end = scale->slope * lowest + scale->offset, other = scale->slope * highest + scale->offset;
    double low = fmin(one_end, other), high = fmax(one_end, other);
    if (scale->slope == rint(scale->slope) && scale->offset == rint(scale->offset)) {
        if (low >= INT16_MIN && high <= INT16_MAX) return TL_INT16;
        if (low >= 0 && high <= UINT16_MAX) return TL_UINT16;
        if (low >= INT32_MIN && high <= INT32_MAX) return TL_INT32;
    }
    return highest - lowest <= UINT16_MAX ? TL_FLOAT32 : TL_FLOAT64;
}

static tl_type real_type(const tl_file_info *info)
{
    if (!tl_type_is_integer(info->type)) return info->type == TL_FLOAT64 ? TL_FLOAT64 : TL_FLOAT32;
    const tl_value_range stored = tl_range_of_type(info->type);
    return tl_type_for_scale(&info->values, stored.lowest, stored.highest);
}

tl_status tl_reader_interpret(tl_reader **reader, bool stored_values, tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_values, .delegates = true};
    tl_reader *source = *reader;
    const tl_value_scale *scale = &source->info.values;
    bool scaled = !stored_values && (scale->slope != 1 || scale->offset != 0);
    if (!scaled && source->layout.count == 1) return TL_OK;
    tl_reader *made = tl_reader_new(&KIND, sizeof(interpreter), source->name, error);
    if (!made) return TL_ERROR_MEMORY;
    made->info = source->info;
    made->info.channels = source->layout.count;
    made->info.shape[source->layout.planar ? 0 : 2] /= source->layout.count;
    if (scaled) made->info.type = real_type(&source->info);
    interpreter *self = (interpreter *)made;
    made->inner = source;
    self->slope = scaled ? scale->slope : 1;
    self->offset = scaled ? scale->offset : 0;
    *reader = made;
    return TL_OK;
}
