#include "stream/reading.h"

#include "core/memory.h"
#include "prepare/frames.h"

#include <stdlib.h>

static tl_file_info describe(const tl_reader *reader)
{
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    return info;
}

/* Reads every `step`th of the window's frames. */
static tl_status read_frames(tl_reader *reader, tl_scan_window window, int64_t step,
                             tl_progress_span progress, tl_array *frames, tl_error *error)
{
    enum { BATCH_BYTES = 64 << 20, MOST_FRAMES = 256 };
    tl_file_info info = describe(reader);
    int64_t count = tl_ceil_div(window.views, step),
            frame_bytes = window.rows * info.shape[2] * (int64_t)tl_type_size(info.type);
    *frames = tl_host_array(tl_allocate_aligned(count, (size_t)frame_bytes, error), info.type, count,
                            window.rows, info.shape[2]);
    if (!frames->data) return TL_ERROR_MEMORY;
    int64_t batch = step > 1 ? 1 : tl_min(tl_ceil_div(BATCH_BYTES, frame_bytes), MOST_FRAMES);
    for (int64_t first = 0; first < count; first += batch) {
        tl_array part = tl_array_slice(frames, 0, first, tl_min(batch, count - first));
        TL_TRY(tl_reader_read(reader, (int64_t[]){window.first_view + first * step, window.first_row, 0},
                              &part, error));
        if (!tl_report_span(&progress, (double)(first + part.shape[0]) / (double)count))
            return TL_FAIL(error, TL_CANCELLED, "the reading was stopped");
    }
    return TL_OK;
}

static tl_status read_fields(tl_reader *reader, tl_scan_window window, tl_progress_span progress,
                             tl_array *frames, tl_error *error)
{
    if (!reader) return TL_OK;
    window.first_view = 0;
    window.views = describe(reader).shape[0];
    progress.to = progress.from;
    return read_frames(reader, window, 1, progress, frames, error);
}

tl_status tl_read_fields(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error)
{
    memset(read, 0, sizeof *read);
    TL_TRY(read_fields(data->flats, window, progress, &read->flats, error));
    return read_fields(data->darks, window, progress, &read->darks, error);
}

tl_status tl_read_window(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error)
{
    TL_TRY(tl_read_fields(data, window, progress, read, error));
    return read_frames(data->projections, window, 1, progress, &read->projections, error);
}

void tl_window_data_free(tl_window_data *read)
{
    free(read->projections.data);
    free(read->flats.data);
    free(read->darks.data);
}

tl_status tl_dataset_air(tl_context *context, const tl_dataset_info *data, double *air, tl_error *error)
{
    tl_file_info info = describe(data->projections);
    tl_measurement sample = {
        .values = tl_decide_values(data->values, data->flats || data->darks || data->air > 0, info.type)};
    *air = data->air;
    if (data->flats || data->air > 0 || sample.values != TL_VALUES_INTENSITIES) return TL_OK;
    tl_status status =
        read_frames(data->projections, (tl_scan_window){.views = info.shape[0], .rows = info.shape[1]},
                    tl_air_view_step(info.shape), (tl_progress_span){0}, &sample.projections, error);
    if (status == TL_OK) status = tl_settle_air(context, &sample, error);
    *air = sample.air;
    free(sample.projections.data);
    return status;
}
