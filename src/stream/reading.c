#include "stream/reading.h"

#include "core/memory.h"
#include "io/reader.h"
#include "ops/correct/air.h"
#include "ops/correct/frames.h"
#include "ops/correct/polarity.h"

#include <stdlib.h>

tl_status tl_read_frames(tl_reader *reader, tl_scan_window window, tl_progress_span progress,
                         const tl_array *frames, tl_error *error)
{
    enum { BATCH_BYTES = 64 << 20, MOST_FRAMES = 256 };
    const int64_t count = window.views, frame_bytes = tl_byte_count(frames->shape, frames->type) / count;
    int64_t batch = tl_min(tl_ceil_div(BATCH_BYTES, frame_bytes), MOST_FRAMES);
    for (int64_t first = 0; first < count; first += batch) {
        tl_array part = tl_array_slice(frames, 0, first, tl_min(batch, count - first));
        TL_TRY(tl_reader_read(reader, (int64_t[]){window.first_view + first, window.first_row, 0}, &part,
                              error));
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
    window.views = reader->info.shape[0];
    progress.to = progress.from;
    *frames = tl_host_array(NULL, reader->info.type, window.views, window.rows, reader->info.shape[2]);
    frames->data = tl_allocate_aligned(tl_element_count(frames->shape), tl_type_size(frames->type), error);
    return frames->data ? tl_read_frames(reader, window, progress, frames, error) : TL_ERROR_MEMORY;
}

tl_status tl_read_fields(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error)
{
    memset(read, 0, sizeof *read);
    TL_TRY(read_fields(data->flats, window, progress, &read->flats, error));
    return read_fields(data->darks, window, progress, &read->darks, error);
}

void tl_window_data_free(tl_window_data *read)
{
    free(read->flats.data);
    free(read->darks.data);
    memset(read, 0, sizeof *read);
}

/* As tl_sample_frames. It reads row by row, unless that would decode the same bytes again. */
static tl_status sample_file(tl_reader *reader, const int64_t steps[3], tl_array *sample, tl_error *error)
{
    const int64_t *shape = reader->info.shape;
    TL_TRY(tl_allocate_sample(shape, steps, sample, error));
    const int64_t together = tl_reader_decoded_rows(reader) >= steps[1] ? sample->shape[1] : 1,
                  rows = (together - 1) * steps[1] + 1;
    const tl_array read = tl_host_array(tl_allocate_aligned(rows * shape[2], sizeof(float), error),
                                        TL_FLOAT32, 1, rows, shape[2]);
    if (!read.data) return TL_ERROR_MEMORY;
    const tl_array thin = tl_thinned(&read, steps);
    tl_status status = TL_OK;
    for (int64_t line = 0; line < sample->shape[0] * sample->shape[1] && status == TL_OK; line += together) {
        const int64_t view = line / sample->shape[1], row = line % sample->shape[1];
        status = tl_reader_read(reader, (int64_t[]){view * steps[0], row * steps[1], 0}, &read, error);
        const tl_array to = tl_host_array((float *)sample->data + line * sample->shape[2], TL_FLOAT32, 1,
                                          together, sample->shape[2]);
        if (status == TL_OK) tl_array_copy(NULL, &to, &thin);
    }
    free(read.data);
    return status;
}

tl_status tl_settle_dataset_values(tl_dataset_info *data, tl_error *error)
{
    if (data->values != TL_VALUES_AUTO) return TL_OK;
    const tl_file_info info = data->projections->info;
    data->values = tl_decide_values(data->values, data->flats || data->darks || data->air > 0, info.type);
    if (data->values == TL_VALUES_INTENSITIES) return TL_OK;
    int64_t steps[3];
    tl_polarity_steps(data->scan, info.shape, steps);
    tl_array sample;
    tl_status status = sample_file(data->projections, steps, &sample, error);
    if (status == TL_OK) status = tl_expect_line_integrals(data->scan, &sample, error);
    free(sample.data);
    return status;
}

tl_status tl_settle_dataset_levels(tl_dataset_info *data, tl_error *error)
{
    TL_TRY(tl_settle_dataset_values(data, error));
    if (data->flats || data->air != 0 || data->values != TL_VALUES_INTENSITIES) return TL_OK;
    int64_t steps[3];
    tl_air_steps(data->projections->info.shape, steps);
    tl_array sample;
    tl_status status = sample_file(data->projections, steps, &sample, error);
    if (status == TL_OK) status = tl_find_air(&sample, &data->air, error);
    free(sample.data);
    return status;
}
