/* How an integer file keeps the values that it is given: rounded, under a value scale, or not at all. */
#include "core/memory.h"
#include "core/range.h"
#include "io/reader.h"
#include "io/text.h"
#include "io/writer.h"

#include <math.h>
#include <stdlib.h>

#define ADVICE "use the type float32"

tl_status tl_widen_range(const tl_array *values, tl_value_range *range, tl_error *error)
{
    const int32_t channels =
        values && values->axes == 4 ? (int32_t)tl_clamp(values->shape[3], 1, TL_MAX_CHANNELS) : 1;
    tl_array first;
    TL_TRY(tl_import_channels(values, channels, "the values", &first, error));
    if (first.device != TL_HOST || !range)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "finding a range needs values in host memory, and a place for it");
    for (int32_t channel = 0; channel < channels; channel++) {
        const tl_array one = tl_channel_of(&first, channel);
        tl_add_to_range(NULL, &one, range);
    }
    return TL_OK;
}

tl_status tl_reader_widen_range(tl_reader *reader, tl_type output, tl_value_range *range,
                                tl_progress progress, void *progress_user, tl_error *error)
{
    if (!reader || !range || !tl_type_size(output))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "finding a range needs a reader, a known type, and a place for it");
    const tl_file_info *info = &reader->info;
    if (tl_type_holds(output, info->type)) return TL_OK;
    const bool was_empty = range->lowest > range->highest;
    const int64_t joined[3] = {info->shape[0], info->shape[1], info->shape[2] * info->channels};
    const int64_t batch = tl_staged_frames(joined, info->type);
    void *room = tl_allocate_aligned(batch * joined[1] * joined[2], tl_type_size(info->type), error);
    tl_status status = room ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t first = 0; first < joined[0] && status == TL_OK; first += batch) {
        const tl_array part =
            tl_host_array(room, info->type, tl_min(batch, joined[0] - first), joined[1], joined[2]);
        tl_array split = tl_split_channels(&part, info->channels);
        split.axes = 4;
        split.shape[3] = info->channels;
        status = tl_reader_read(reader, (int64_t[]){first, 0, 0}, &split, error);
        if (status == TL_OK) tl_add_to_range(tl_reader_pool(reader), &part, range);
        if (status == TL_OK && progress &&
            !progress(progress_user, (double)(first + part.shape[0]) / (double)joined[0]))
            status = TL_FAIL(error, TL_CANCELLED, "the reading was stopped");
    }
    free(room);
    if (was_empty && range->step == 0 && tl_type_is_integer(info->stored_type))
        range->step = fabs(info->values.slope);
    return status;
}

static bool is_whole(const tl_value_range *range)
{
    return range->step == 1 && range->lowest == rint(range->lowest);
}

/* Rounding moves no value by over half a percent of their span, or the unit is one that is meant to be whole.
 */
static bool may_round(const tl_writer *writer, const tl_value_range *range)
{
    enum { FEWEST_LEVELS = 100 };
    return range->lowest > range->highest || is_whole(range) ||
           range->highest - range->lowest >= FEWEST_LEVELS || tl_is_unit(writer->unit, TL_UNIT_HOUNSFIELD) ||
           tl_is_unit(writer->unit, TL_UNIT_LABEL);
}

static bool fits(tl_type type, const tl_value_range *range)
{
    const tl_value_range room = tl_range_of_type(type);
    return rint(range->lowest) >= room.lowest && rint(range->highest) <= room.highest;
}

static tl_status refuse(const tl_writer *writer, const tl_value_range *range, const char *advice,
                        tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s would %s values from %.6g to %.6g%s", writer->name,
                   tl_type_name(writer->type), fits(writer->type, range) ? "round away" : "clip",
                   range->lowest, range->highest, advice);
}

tl_status tl_writer_fit_scale(tl_writer *writer, const tl_value_range *range, bool has_room, tl_error *error)
{
    writer->seen = tl_value_range_empty();
    writer->knows_range = range != NULL;
    if (!range || !tl_type_is_integer(writer->type) || range->lowest > range->highest) return TL_OK;
    const double span = range->highest - range->lowest;
    if (!isfinite(span) || !(range->step >= 0 && range->overshoot >= 0 && isfinite(range->overshoot * span)))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: the values' range must be finite, and its step and overshoot not negative",
                       writer->name);
    if (fits(writer->type, range) && may_round(writer, range)) return TL_OK;
    if (tl_is_unit(writer->unit, TL_UNIT_LABEL))
        return refuse(writer, range, ", which are labels; use a wider type", error);
    if (!has_room)
        return refuse(writer, range,
                      ", and this format has no room for a value scale; " ADVICE
                      ", or a format such as .tif, .h5 or .nii",
                      error);
    tl_value_range room = tl_range_of_type(writer->type);
    if (tl_type_size(writer->type) > 2) room = (tl_value_range){0, INT32_MAX, 1, 0};
    const double margin = range->overshoot * span,
                 finest = (span + 2 * margin) / (room.highest - room.lowest);
    /* Values that lie on steps stay on them. The slack is for their rounding as floats. */
    const bool on_steps = range->step > 0 && finest <= range->step * (1 + 1e-6);
    const double slope = on_steps ? range->step : finest > 0 ? finest : 1;
    const double offset = range->lowest - slope * (room.lowest + floor(margin / slope));
    writer->packing = (tl_value_scale){slope, offset, NULL};
    writer->offset += writer->slope * offset;
    writer->slope *= slope;
    return TL_OK;
}

static bool must_check(const tl_writer *writer, tl_type given)
{
    return !writer->knows_range && !tl_type_holds(writer->type, given);
}

tl_type tl_writer_input_type(const tl_writer *writer, tl_type source)
{
    if (writer->packing.slope == 0 && !must_check(writer, source)) return writer->type;
    return source == TL_FLOAT32 || tl_type_size(source) < 4 ? TL_FLOAT32 : TL_FLOAT64;
}

typedef struct packing {
    const tl_value_scale *scale;
    const tl_array *to, *from;
} packing;

static void pack_row(void *argument, int64_t index, int worker)
{
    enum { RUN = 512 };
    (void)worker;
    const packing *job = argument;
    const int64_t *shape = job->from->shape, frame = index / shape[1], row = index % shape[1];
    tl_array line = tl_array_slice(job->to, 0, frame, 1);
    line = tl_array_slice(&line, 1, row, 1);
    for (int64_t first = 0; first < shape[2]; first += RUN) {
        double stored[RUN];
        const tl_array to = tl_array_slice(&line, 2, first, tl_min(RUN, shape[2] - first));
        for (int64_t i = 0; i < to.shape[2]; i++) {
            const double value = tl_element(job->from->data, job->from->type,
                                            tl_array_offset(job->from, frame, row, first + i));
            stored[i] = ((isnan(value) ? 0 : value) - job->scale->offset) / job->scale->slope;
        }
        const tl_array from = tl_host_array(stored, TL_FLOAT64, 1, 1, to.shape[2]);
        tl_array_copy(NULL, &to, &from);
    }
}

tl_status tl_writer_convert(tl_writer *writer, const tl_array *to, const tl_array *from, tl_error *error)
{
    if (must_check(writer, from->type)) {
        tl_add_to_range(writer->pool, from, &writer->seen);
        writer->ended = !fits(writer->type, &writer->seen);
        if (writer->ended) return refuse(writer, &writer->seen, "; " ADVICE, error);
    }
    if (writer->packing.slope == 0)
        tl_array_copy(writer->pool, to, from);
    else
        tl_pool_run(writer->pool, from->shape[0] * from->shape[1], pack_row,
                    &(packing){&writer->packing, to, from});
    return TL_OK;
}

tl_status tl_writer_check_rounding(const tl_writer *writer, tl_error *error)
{
    if (writer->written < writer->shape[0] || tl_writer_is_scaled(writer) || may_round(writer, &writer->seen))
        return TL_OK;
    return refuse(writer, &writer->seen, "; " ADVICE ", or give the writer their range", error);
}
