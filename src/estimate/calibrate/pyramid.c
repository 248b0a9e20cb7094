#include "estimate/calibrate/pyramid.h"

#include "core/memory.h"
#include "io/reader.h"
#include "ops/fbp/separable.h"

#include <stdlib.h>

enum { ROUGH_COLUMNS = 16, COARSE_COLUMNS = 28, FEWEST_THINNED_ROWS = 8, MARGINS = 3 };

/* The Gaussian's width, and where it ends, in a level's own pixels. It leaves little that would alias, so a
 * volume of such voxels can match the level. */
static const double BLUR = 1, REACH = 3.2;

/* A level stays clear of each edge, where the Gaussian would be lopsided. */
static tl_pixel_layout thinned(int64_t first, int64_t count, double size)
{
    const int64_t kept = tl_max((int64_t)((double)(count - 1) / size) + 1 - MARGINS, 1);
    return (tl_pixel_layout){(double)first + ((double)(count - 1) - size * (double)(kept - 1)) / 2, size,
                             kept};
}

static tl_frame_level level_of(const tl_recording *recording, const tl_scan *cropped, double binning)
{
    const int64_t rows = cropped->options.rows;
    const double row_binning = rows < TL_FEWEST_SPATIAL_ROWS
                                   ? (double)rows
                                   : fmax(fmin(binning, (double)rows / (FEWEST_THINNED_ROWS + MARGINS)), 1);
    return (tl_frame_level){
        .layouts = {thinned(recording->corrections.crop_columns[0], cropped->options.columns, binning),
                    thinned(recording->corrections.crop_rows[0], rows, row_binning)}};
}

void tl_plan_frame_pyramid(const tl_recording *recording, const tl_scan *cropped, double binning,
                           tl_frame_pyramid *pyramid)
{
    const double octaves =
        fmax(log2((double)cropped->options.columns / (COARSE_COLUMNS + MARGINS) / binning), 0);
    const int steps = (int)tl_min(lround(octaves), TL_MOST_PYRAMID_LEVELS - 1 - TL_COARSE_LEVEL);
    const double coarse = binning * exp2(steps ? octaves : 0);
    pyramid->count = TL_COARSE_LEVEL + steps + 1;
    pyramid->levels[TL_ROUGH_LEVEL] =
        level_of(recording, cropped, fmax(coarse, (double)cropped->options.columns / ROUGH_COLUMNS));
    for (int i = 0; i <= steps; i++)
        pyramid->levels[TL_COARSE_LEVEL + i] =
            level_of(recording, cropped, coarse / exp2(i ? octaves * i / steps : 0));
}

static tl_status fill_gaussian(tl_matrix *matrix, tl_pixel_layout layout, int64_t first, int64_t count,
                               tl_error *error)
{
    const double reach = REACH * layout.size, spread = 2 * BLUR * BLUR * layout.size * layout.size;
    TL_TRY(tl_matrix_init(matrix, layout.count, count, layout.count * (2 * (int64_t)reach + 2), error));
    for (int64_t output = 0; output < layout.count; output++) {
        const double centre = layout.first - (double)first + (double)output * layout.size;
        const tl_span span = {tl_max((int64_t)ceil(centre - reach), 0),
                              tl_min((int64_t)floor(centre + reach) + 1, count)};
        double sum = 0;
        for (int64_t i = span.first; i < span.end; i++) sum += exp(-pow((double)i - centre, 2) / spread);
        for (int64_t i = span.first; i < span.end; i++)
            tl_matrix_add(matrix, i, exp(-pow((double)i - centre, 2) / spread) / sum);
        tl_matrix_end_output(matrix);
    }
    return TL_OK;
}

typedef struct reading {
    tl_context *context;
    const tl_recording *recording;
    const tl_scan *cropped;
    tl_frame_pyramid *pyramid;
    tl_array flat, dark; /* their means; absent if their data is NULL */
    tl_separable maps[TL_MOST_PYRAMID_LEVELS];
    tl_buffer frames;           /* on the host */
    tl_buffer integrals, level; /* on the device */
} reading;

/* Frame by frame, since a stack of flats may be larger than the budget. */
static tl_status average(reading *self, const tl_frame_source *source, tl_array *mean, tl_error *error)
{
    const int64_t count = tl_source_frames(source);
    if (count == 0) return TL_OK;
    const tl_scan_options *scan = &self->recording->scan->options;
    tl_array frame = *mean = tl_host_array(NULL, TL_FLOAT32, 1, scan->rows, scan->columns);
    float *sums = mean->data = tl_allocate(scan->rows * scan->columns, sizeof *sums, error);
    if (!sums) return TL_ERROR_MEMORY;
    TL_TRY(tl_buffer_hold(self->context, TL_HOST, &self->frames, &frame, error));
    for (int64_t index = 0; index < count; index++) {
        TL_TRY(tl_fetch_rows(self->context, source, &index, &(tl_row_span){0, scan->rows}, 1, &frame, error));
        const float *values = frame.data;
        for (int64_t i = 0; i < scan->rows * scan->columns; i++)
            sums[i] += (values[i] - sums[i]) / (float)(index + 1);
    }
    return TL_OK;
}

static tl_status correct(reading *self, int64_t first, const tl_array *integrals, tl_error *error)
{
    const tl_recording *recording = self->recording;
    tl_scan_options part = recording->scan->options;
    part.views = integrals->shape[0];
    part.vectors = part.shifts = NULL;
    tl_reader *reader = recording->projections.reader;
    tl_array frames = reader ? tl_host_array(NULL, reader->info.type, part.views, part.rows, part.columns)
                             : tl_array_slice(&recording->projections.array, 0, first, part.views);
    if (reader) {
        TL_TRY(tl_buffer_hold(self->context, TL_HOST, &self->frames, &frames, error));
        TL_TRY(tl_reader_read(reader, (int64_t[]){first, 0, 0}, &frames, error));
    }
    const tl_prepare_options options = {.size = sizeof options,
                                        .values = recording->values,
                                        .flats = self->flat.data ? &self->flat : NULL,
                                        .darks = self->dark.data ? &self->dark : NULL,
                                        .air = recording->air,
                                        .corrections = &recording->corrections};
    tl_scan *scan = NULL;
    TL_TRY(tl_scan_create(&part, &scan, error));
    const tl_status status = tl_prepare(self->context, scan, &frames, integrals, &options, NULL, error);
    tl_scan_free(scan);
    return status;
}

static tl_status read_batch(reading *self, int64_t first, int64_t count, tl_error *error)
{
    tl_context *context = self->context;
    const tl_scan_options *cropped = &self->cropped->options;
    tl_array integrals = tl_host_array(NULL, TL_FLOAT32, count, cropped->rows, cropped->columns);
    TL_TRY(tl_buffer_hold(context, context->device, &self->integrals, &integrals, error));
    TL_TRY(correct(self, first, &integrals, error));
    for (int i = self->pyramid->count - 1; i >= 0; i--) {
        tl_array kept = tl_array_slice(&self->pyramid->levels[i].integrals, 0, first, count), made = kept;
        TL_TRY(tl_buffer_hold(context, context->device, &self->level, &made, error));
        TL_TRY(tl_separable_run(&self->maps[i], context, integrals.data, made.data, count, false, error));
        TL_TRY(tl_context_copy(context, &kept, &made, error));
    }
    return TL_OK;
}

static tl_status read_all(reading *self, int64_t bytes, tl_progress_span progress, tl_error *error)
{
    enum { PIXEL_BYTES = 24, MOST_BYTES = 1 << 30 }; /* the frames, their integrals, and the steps between */
    const tl_recording *recording = self->recording;
    const tl_scan_options *scan = &recording->scan->options, *cropped = &self->cropped->options;
    for (int i = 0; i < self->pyramid->count; i++) {
        tl_frame_level *level = &self->pyramid->levels[i];
        tl_array *integrals = &level->integrals;
        *integrals =
            tl_host_array(NULL, TL_FLOAT32, scan->views, level->layouts[1].count, level->layouts[0].count);
        integrals->data = tl_allocate_aligned(tl_element_count(integrals->shape), sizeof(float), error);
        if (!integrals->data) return TL_ERROR_MEMORY;
        TL_TRY(fill_gaussian(&self->maps[i].columns, level->layouts[0],
                             recording->corrections.crop_columns[0], cropped->columns, error));
        TL_TRY(fill_gaussian(&self->maps[i].rows, level->layouts[1], recording->corrections.crop_rows[0],
                             cropped->rows, error));
    }
    TL_TRY(average(self, &recording->flats, &self->flat, error));
    TL_TRY(average(self, &recording->darks, &self->dark, error));
    const int64_t batch = tl_max(tl_min(bytes, MOST_BYTES) / PIXEL_BYTES / (scan->rows * scan->columns), 1);
    for (int64_t first = 0; first < scan->views; first += batch) {
        const int64_t count = tl_min(batch, scan->views - first);
        TL_TRY(read_batch(self, first, count, error));
        if (!tl_report_span(&progress, (double)(first + count) / (double)scan->views))
            return TL_FAIL(error, TL_CANCELLED, "the calibration was stopped");
    }
    return TL_OK;
}

tl_status tl_fill_frame_pyramid(tl_context *context, const tl_recording *recording, const tl_scan *cropped,
                                int64_t bytes, tl_progress_span progress, tl_frame_pyramid *pyramid,
                                tl_error *error)
{
    reading self = {.context = context, .recording = recording, .cropped = cropped, .pyramid = pyramid};
    const tl_status status = read_all(&self, bytes, progress, error);
    context->backend->memory->wait(context, NULL);
    for (int i = 0; i < pyramid->count; i++) tl_separable_free(&self.maps[i]);
    tl_buffer_free(context, TL_HOST, &self.frames);
    tl_buffer_free(context, context->device, &self.integrals);
    tl_buffer_free(context, context->device, &self.level);
    free(self.flat.data);
    free(self.dark.data);
    return status;
}

void tl_frame_pyramid_free(tl_frame_pyramid *pyramid)
{
    for (int i = 0; i < pyramid->count; i++) free(pyramid->levels[i].integrals.data);
}
