/* Frames that were never written. Where their room was reserved, only their values tell. */
#include "core/memory.h"
#include "io/formats/hdf5/scan.h"

#include <math.h>
#include <stdlib.h>

/* Three rows stand for the frame. What cannot be read is left for the reading itself to report. */
static tl_status probe_frame(tl_reader *reader, int64_t frame, double fill, const tl_array *row,
                             bool *is_blank, tl_error *error)
{
    const int64_t last = reader->info.shape[1] - 1, rows[] = {last / 2, 0, last};
    const double *values = row->data;
    *is_blank = true;
    for (size_t i = 0; i < TL_COUNT_OF(rows) && *is_blank; i++) {
        const tl_status status = tl_reader_read(reader, (int64_t[]){frame, rows[i], 0}, row, error);
        if (status == TL_ERROR_MEMORY) return status;
        *is_blank = status == TL_OK;
        for (int64_t column = 0; column < row->shape[2] && *is_blank; column++)
            *is_blank = values[column] == 0 || values[column] == fill || isnan(values[column]);
    }
    return TL_OK;
}

/* Unmarks the blank frames, or only those at the end, unless no other frame is left. */
static tl_status unmark_blank(tl_reader *reader, tl_hdf5_frames *frames, bool only_last, bool *is_all_blank,
                              tl_error *error)
{
    const int64_t count = reader->info.shape[0], columns = reader->info.shape[2], threads = reader->threads;
    const tl_array row =
        tl_host_array(tl_allocate(columns, sizeof(double), error), TL_FLOAT64, 1, 1, columns);
    tl_status status = row.data ? TL_OK : TL_ERROR_MEMORY;
    tl_reader_set_threads(reader, 1);
    *is_all_blank = true;
    for (int64_t frame = count - 1; frame >= 0 && status == TL_OK && (*is_all_blank || !only_last); frame--) {
        bool is_blank = true;
        if (frames->written[frame] > 0)
            status = probe_frame(reader, frame, frames->fill, &row, &is_blank, error);
        if (is_blank) frames->written[frame] *= -1;
        *is_all_blank &= is_blank;
    }
    tl_reader_set_threads(reader, threads);
    for (int64_t frame = 0; frame < count; frame++)
        if (frames->written[frame] < 0) frames->written[frame] = *is_all_blank;
    free(row.data);
    return status;
}

static bool are_all_written(const tl_hdf5_frames *frames, const tl_reader *reader)
{
    int64_t frame = 0;
    while (frame < reader->info.shape[0] && frames->written[frame] > 0) frame++;
    return frame == reader->info.shape[0];
}

tl_status tl_hdf5_note_unwritten(tl_hdf5_scan *scan, tl_hdf5_frames *frames)
{
    tl_stored_scan *stored = scan->stored;
    const tl_file_info *info = &stored->projections->info;
    if (!frames->written) return TL_OK;
    /* Line integrals may well be zero. To look at every compressed frame would be to decode the whole scan.
     */
    if (stored->flats || (tl_type_is_integer(info->type) && info->values.slope == 1))
        TL_TRY(unmark_blank(stored->projections, frames, frames->is_compressed, &(bool){false}, scan->error));
    if (are_all_written(frames, stored->projections)) return TL_OK;
    stored->written = frames->written;
    frames->written = NULL;
    return TL_OK;
}

tl_status tl_hdf5_keep_written(tl_hdf5_scan *scan, tl_reader **reader, tl_hdf5_frames *frames, bool *is_blank)
{
    const bool is_dark = reader == &scan->stored->darks;
    if (!frames->written) { /* a single image */
        frames->written = tl_allocate(1, sizeof *frames->written, scan->error);
        if (!frames->written) return TL_ERROR_MEMORY;
        frames->written[0] = 1;
    }
    TL_TRY(unmark_blank(*reader, frames, false, is_blank, scan->error));
    if (*is_blank && !is_dark) {
        tl_reader_free(*reader);
        *reader = NULL;
    } else if (!are_all_written(frames, *reader)) {
        TL_TRY(tl_reader_select(reader, frames->written, 1, scan->error));
        if (*reader)
            tl_note(&scan->stored->notes, "the %s that were never written are not wanted",
                    is_dark ? "darks" : "flats");
    }
    return TL_OK;
}
