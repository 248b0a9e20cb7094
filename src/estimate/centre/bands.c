#include "estimate/centre/bands.h"

#include "core/memory.h"
#include "estimate/centre/steady_rows.h"

#include <stdlib.h>

enum { PARALLEL_BANDS = 12, CONE_BANDS_A_SIDE = 3, BATCH_PIXELS = 1 << 22, NARROWEST_LEVEL = 24 };

typedef struct reading {
    tl_bands *bands;
    int64_t columns;
    tl_row_span spans[TL_MOST_BANDS];
    int64_t starts[TL_MOST_BANDS + 1]; /* of each span, where they lie one below another */
    float *flat, *dark;                /* [rows of all spans][columns] */
    float *weights;                    /* [plane][rows of all spans][columns], which include the flat */
    float *offsets;                    /* [plane][band][columns], which take off the dark */
    int64_t *indices;                  /* of the frames to fetch */
    tl_array batch;                    /* no data if the projections are at hand */
    int64_t first_view;
    bool at_hand, has_flat, is_steadied;
    tl_steady_rows steady;
} reading;

/* Close together near the mid-plane, where opposite rays nearly coincide, and further apart away from it. */
static void spread_from_mid_plane(tl_bands *self, double edge)
{
    double nearest = 1.4 * self->reach, farthest = 0.8 * fabs(edge - self->rows[0]);
    int64_t count = tl_min((int64_t)(farthest / nearest), CONE_BANDS_A_SIDE);
    for (int64_t i = 0; i < count; i++) {
        double distance = nearest * pow(farthest / nearest, (double)i / (double)tl_max(count - 1, 1));
        self->rows[self->count++] = self->rows[0] + copysign(distance, edge - self->rows[0]);
    }
}

static void place_bands(tl_bands *self, bool spread)
{
    const tl_scan_options *scan = &self->input->scan->options;
    double last = (double)(scan->rows - 1), columns = (double)scan->columns;
    bool cone = scan->beam == TL_BEAM_CONE;
    self->reach = fmax(2.5, columns / 400);
    /* A cone's roll shows only in what lies near the mid-plane, so those bands take in more of the object. */
    double roll_reach = cone ? fmin(fmax(columns / 64, 5), 12) : 3;
    if (self->input->find_roll) self->reach = fmin(fmax(self->reach, roll_reach), last / 4);
    double rise = fabs(self->axis.tangent) * tl_pixel_aspect(self->input->scan) * columns / 2;
    double room = fmax(last - 2 * rise - self->reach, 0);
    if (cone) {
        self->rows[self->count++] = fmin(fmax(scan->central_row, 0), last);
        if (spread && (last - room) / 2 < self->rows[0]) spread_from_mid_plane(self, (last - room) / 2);
        if (spread && (last + room) / 2 > self->rows[0]) spread_from_mid_plane(self, (last + room) / 2);
        return;
    }
    int64_t most = self->pairing->seam ? TL_MOST_BANDS : PARALLEL_BANDS;
    self->count = tl_clamp((int64_t)(room / self->reach), 1, most);
    for (int64_t i = 0; i < self->count; i++)
        self->rows[i] = last / 2 + room * (((double)i + 0.5) / (double)self->count - 0.5);
}

static tl_status allocate_levels(tl_bands *self, tl_error *error)
{
    int64_t lines = self->planes * self->count * self->pairing->view_count, samples = 0;
    tl_level level = {NULL, 1, self->input->scan->options.columns};
    do {
        self->levels[self->level_count++] = level;
        samples += lines * level.width;
        level = (tl_level){NULL, 2 * level.bin, level.width / 2};
    } while (level.width >= NARROWEST_LEVEL);
    self->levels[0].samples = tl_allocate_aligned(samples, sizeof(float), error);
    if (!self->levels[0].samples) return TL_ERROR_MEMORY;
    for (int64_t i = 1; i < self->level_count; i++)
        self->levels[i].samples = self->levels[i - 1].samples + lines * self->levels[i - 1].width;
    return TL_OK;
}

/* A band that would leave the detector follows its edge. */
static double row_within(const tl_bands *bands, int64_t band, int64_t column)
{
    double last = (double)(bands->input->scan->options.rows - 1);
    return fmin(fmax(tl_band_row(bands, band, (double)column), 0), last);
}

static tl_row_span rows_around(const tl_bands *bands, double low, double high)
{
    int64_t first = tl_max((int64_t)floor(low - bands->reach) + 1, 0);
    int64_t end = tl_min((int64_t)ceil(high + bands->reach), bands->input->scan->options.rows);
    return (tl_row_span){first, end - first};
}

static int64_t pixels_of(const reading *self) { return self->starts[self->bands->count] * self->columns; }

static tl_status fetch(reading *self, int64_t count, tl_error *error)
{
    const tl_bands *bands = self->bands;
    const tl_array part = tl_array_slice(&self->batch, 0, 0, count);
    if (self->is_steadied)
        return tl_fetch_steady_rows(&self->steady, self->indices, self->spans, bands->count, &part, error);
    return tl_fetch_rows(bands->input->context, &bands->input->projections, self->indices, self->spans,
                         bands->count, &part, error);
}

static tl_status read_fields(reading *self, tl_error *error)
{
    const tl_bands *bands = self->bands;
    const tl_centre_input *input = bands->input;
    if (self->is_steadied) return tl_steady_rows_init(&self->steady, input, bands->axis, error);
    if (!input->intensities) return TL_OK;
    self->has_flat = tl_source_frames(&input->flats) > 0;
    const tl_array frame = tl_array_slice(&self->batch, 0, 0, 1);
    TL_TRY(
        tl_average_rows(input->context, &input->flats, self->spans, bands->count, &frame, self->flat, error));
    return tl_average_rows(input->context, &input->darks, self->spans, bands->count, &frame, self->dark,
                           error);
}

/* Shares one column of a band among its rows: by a smooth bell for the value, and by the bell's slope for the
 * rest. Those add up to 0 even where a pixel is missing. */
static void weigh_column(reading *self, int64_t band, int64_t column)
{
    const tl_bands *bands = self->bands;
    double middle = row_within(bands, band, column), totals[TL_PLANES] = {0};
    double height = bands->rows[band] - bands->input->scan->options.central_row;
    tl_row_span span = rows_around(bands, middle, middle);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t row = span.first; row < span.first + span.count; row++) {
            int64_t pixel = (self->starts[band] + row - self->spans[band].first) * self->columns + column;
            double open = self->has_flat ? self->flat[pixel] - self->dark[pixel] : 1;
            if (!(open > 0 && open <= FLT_MAX)) continue;
            double x = ((double)row - middle) / bands->reach, bell = (1 - x * x) * (1 - x * x);
            double slope = 4 * x * (1 - x * x) / bands->reach;
            const double shares[TL_PLANES] = {bell, slope, slope * (height + (double)row - middle)};
            for (int64_t plane = 0; pass == 0 && plane < TL_PLANES; plane++) totals[plane] += shares[plane];
            for (int64_t plane = 0; pass == 1 && plane < tl_min(bands->planes, TL_PLANES); plane++) {
                double share = shares[plane] - (plane > 0 ? bell * totals[plane] / totals[0] : 0);
                float weight = (float)(share / (totals[0] * open));
                self->weights[plane * pixels_of(self) + pixel] = weight;
                self->offsets[(plane * bands->count + band) * self->columns + column] -=
                    weight * self->dark[pixel];
            }
        }
}

static void weigh_band(void *argument, int64_t band, int worker)
{
    (void)worker;
    reading *self = argument;
    for (int64_t column = 0; column < self->columns; column++) weigh_column(self, band, column);
}

static void add_row(const tl_array *frames, int64_t frame, int64_t row, const float *restrict weights,
                    float *restrict sums)
{
    int64_t offset = tl_array_offset(frames, frame, row, 0), columns = frames->shape[2];
    if (frames->strides[2] == 1 && frames->type == TL_FLOAT32) {
        const float *values = (const float *)frames->data + offset;
        for (int64_t i = 0; i < columns; i++) sums[i] += weights[i] * values[i];
    } else if (frames->strides[2] == 1 && frames->type == TL_UINT16) {
        const uint16_t *values = (const uint16_t *)frames->data + offset;
        for (int64_t i = 0; i < columns; i++) sums[i] += weights[i] * (float)values[i];
    } else {
        for (int64_t i = 0; i < columns; i++)
            sums[i] +=
                weights[i] * (float)tl_element(frames->data, frames->type, offset + i * frames->strides[2]);
    }
}

/* What is not finite afterwards is filled in when the bands are cleaned. */
static void take_logarithms(const tl_bands *bands, int64_t band, int64_t view)
{
    int64_t columns = bands->levels[0].width;
    float *values = tl_band_line(bands, 0, TL_PLANE_VALUE, band, view);
    for (int64_t plane = 1; plane < bands->planes; plane++) {
        float *changes = tl_band_line(bands, 0, plane, band, view);
        for (int64_t i = 0; i < columns; i++) changes[i] = values[i] > 0 ? -changes[i] / values[i] : NAN;
    }
    for (int64_t i = 0; i < columns; i++) values[i] = -logf(values[i]);
}

static void sum_view(void *argument, int64_t index, int worker)
{
    (void)worker;
    const reading *self = argument;
    const tl_bands *bands = self->bands;
    const bool at_hand = self->at_hand;
    const tl_array *frames = at_hand ? &bands->input->projections.array : &self->batch;
    int64_t view = self->first_view + index, frame = at_hand ? bands->pairing->views[view].index : index;
    for (int64_t band = 0; band < bands->count; band++) {
        int64_t first_row = at_hand ? self->spans[band].first : self->starts[band];
        for (int64_t plane = 0; plane < bands->planes; plane++) {
            float *sums = tl_band_line(bands, 0, plane, band, view);
            const float *weights =
                self->weights + plane * pixels_of(self) + self->starts[band] * self->columns;
            memcpy(sums, self->offsets + (plane * bands->count + band) * self->columns,
                   (size_t)self->columns * sizeof *sums);
            for (int64_t row = 0; row < self->spans[band].count; row++)
                add_row(frames, frame, first_row + row, weights + row * self->columns, sums);
        }
        if (bands->input->intensities) take_logarithms(bands, band, view);
    }
}

static tl_status start_reading(reading *self, tl_error *error)
{
    const tl_bands *bands = self->bands;
    for (int64_t band = 0; band < bands->count; band++) {
        double left = row_within(bands, band, 0), right = row_within(bands, band, self->columns - 1);
        self->spans[band] = rows_around(bands, fmin(left, right), fmax(left, right));
        self->starts[band + 1] = self->starts[band] + self->spans[band].count;
    }
    int64_t pixels = pixels_of(self), frames = 1;
    if (!self->at_hand) frames = tl_min(tl_ceil_div(BATCH_PIXELS, pixels), bands->pairing->view_count);
    self->batch = tl_host_array(tl_allocate_aligned(frames * pixels, sizeof(float), error), TL_FLOAT32,
                                frames, self->starts[bands->count], self->columns);
    self->indices = tl_allocate(frames, sizeof *self->indices, error);
    self->flat = tl_allocate(pixels, sizeof(float), error);
    self->dark = tl_allocate(pixels, sizeof(float), error);
    self->weights = tl_allocate(bands->planes * pixels, sizeof(float), error);
    self->offsets = tl_allocate(bands->planes * bands->count * self->columns, sizeof(float), error);
    bool allocated =
        self->batch.data && self->indices && self->flat && self->dark && self->weights && self->offsets;
    return allocated ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status read_views(reading *self, tl_error *error)
{
    const tl_centre_input *input = self->bands->input;
    const tl_pairing *pairing = self->bands->pairing;
    TL_TRY(start_reading(self, error));
    TL_TRY(read_fields(self, error));
    tl_pool_run(input->context->pool, self->bands->count, weigh_band, self);
    int64_t batch = self->at_hand ? pairing->view_count : self->batch.shape[0];
    for (; self->first_view < pairing->view_count; self->first_view += batch) {
        int64_t count = tl_min(batch, pairing->view_count - self->first_view);
        if (!self->at_hand) {
            for (int64_t i = 0; i < count; i++) self->indices[i] = pairing->views[self->first_view + i].index;
            TL_TRY(fetch(self, count, error));
        }
        tl_pool_run(input->context->pool, count, sum_view, self);
    }
    return TL_OK;
}

tl_status tl_read_bands(const tl_centre_input *input, const tl_pairing *pairing, tl_axis axis, bool spread,
                        tl_bands *bands, tl_error *error)
{
    *bands = (tl_bands){.input = input, .pairing = pairing, .axis = axis, .sense = 1, .planes = 1};
    if (input->scan->options.rows >= TL_FEWEST_RISING_ROWS) bands->planes = 2;
    if (input->find_roll) bands->planes = tl_scan_is_cone(input->scan) && !pairing->seam ? 3 : 2;
    place_bands(bands, spread);
    TL_TRY(allocate_levels(bands, error));
    reading self = {.bands = bands, .columns = input->scan->options.columns};
    self.is_steadied = tl_needs_steadying(input->scan);
    self.at_hand = tl_source_is_at_hand(&input->projections) && !self.is_steadied;
    tl_status status = read_views(&self, error);
    tl_steady_rows_free(&self.steady);
    void *buffers[] = {self.batch.data, self.indices, self.flat, self.dark, self.weights, self.offsets};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++) free(buffers[i]);
    return status == TL_OK ? tl_clean_bands(bands, error) : status;
}

void tl_bands_free(tl_bands *bands)
{
    free(bands->levels[0].samples);
    *bands = (tl_bands){0};
}
