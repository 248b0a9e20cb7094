#include "phantom_frames.h"

#include "support/arrays.h"
#include "support/progress.h"

enum { CALIBRATION_FRAMES = 10, NUMBERS_IN_VIEW = 12 };

void shape_of_frames(const cli_run *run, const simulation *model, frame_kind kind, int64_t shape[3])
{
    if (kind == FRAMES_OF_VOLUME) {
        for (int axis = 0; axis < 3; axis++) shape[axis] = model->grid.size[2 - axis];
        return;
    }
    tl_scan_options scan = cli_geometry(run->scan);
    shape[0] = kind == FRAMES_OF_FLATS || kind == FRAMES_OF_DARKS ? CALIBRATION_FRAMES : scan.views;
    shape[1] = scan.rows;
    shape[2] = scan.columns;
}

static tl_status fill_slices(cli_run *run, const simulation *model, int64_t first, const tl_array *frames)
{
    tl_grid grid = model->grid;
    TRY(tl_grid_select(&grid, NULL, (int64_t[]){first, first + frames->shape[0]}, &run->error));
    return tl_phantom_volume(run->context, model->object.ellipsoids, model->object.count, &grid, frames,
                             &run->error);
}

static tl_status fill_views(cli_run *run, const simulation *model, int64_t first, const tl_array *frames)
{
    tl_scan_options options = cli_geometry(run->scan);
    options.degrees = NULL;
    options.vectors += first * NUMBERS_IN_VIEW;
    options.views = frames->shape[0];
    tl_scan *part = NULL;
    TRY(tl_scan_create(&options, &part, &run->error));
    tl_status status = tl_phantom_project(run->context, model->object.ellipsoids, model->object.count, part,
                                          frames, &run->error);
    tl_scan_free(part);
    return status;
}

static tl_status fill(cli_run *run, const simulation *model, frame_kind kind, int64_t first,
                      const tl_array *frames)
{
    if (kind == FRAMES_OF_VOLUME) return fill_slices(run, model, first, frames);
    if (kind == FRAMES_OF_LINE_INTEGRALS) return fill_views(run, model, first, frames);
    if (kind == FRAMES_OF_COUNTS)
        TRY(fill_views(run, model, first, frames));
    else
        memset(frames->data, 0, (size_t)cli_array_bytes(frames->type, frames->shape));
    /* The odd factor spreads seeds apart, so that no two batches share their noise. */
    uint64_t seed = (uint64_t)model->seed * 0x9E3779B97F4A7C15ULL + ((uint64_t)kind << 32) + (uint64_t)first;
    return tl_phantom_expose(run->context, kind == FRAMES_OF_DARKS ? 0 : model->photons, DARK_COUNTS, seed,
                             frames, &run->error);
}

tl_status write_frames(cli_run *run, const simulation *model, frame_kind kind, tl_writer *writer)
{
    int64_t shape[3];
    shape_of_frames(run, model, kind, shape);
    const int64_t batch_shape[3] = {cli_batch_frames(TL_FLOAT32, shape), shape[1], shape[2]};
    TRY(cli_check_memory(run, cli_array_bytes(TL_FLOAT32, batch_shape), "one frame"));
    tl_array batch;
    TRY(cli_allocate(run, TL_FLOAT32, batch_shape, &batch));
    cli_begin_stage(run, "Simulating");
    for (int64_t first = 0; first < shape[0]; first += batch_shape[0]) {
        tl_array frames = cli_frames(&batch, 0, shape[0] - first);
        TRY(fill(run, model, kind, first, &frames));
        TRY(tl_writer_append(writer, &frames, &run->error));
        if (!cli_progress(run, (double)(first + frames.shape[0]) / (double)shape[0])) return TL_CANCELLED;
    }
    return tl_writer_finish(writer, &run->error);
}
