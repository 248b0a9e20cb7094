#include "estimate/overview.h"

#include "backend/correcting.h"
#include "backend/masking.h"
#include "geometry/binning.h"
#include "io/reader.h"
#include "io/text.h"
#include "ops/fbp/plan.h"
#include "stream/reading.h"

tl_status tl_hold(tl_fit_input *input, const int64_t shape[3], tl_held *held, tl_error *error)
{
    const int64_t bytes = tl_byte_count(shape, TL_FLOAT32), budget = tl_context_host_budget(&input->context);
    if (!input->beside && bytes > budget / 2)
        return TL_FAIL(error, TL_ERROR_MEMORY,
                       "it needs %.3g MiB more at once, but may take %.3g: allow more memory, bin, or "
                       "reconstruct to a file",
                       (double)bytes / 0x1p20, (double)budget / 0x1p21);
    TL_TRY(tl_take_scratch(bytes > budget / 8 ? input->beside : NULL, bytes, &held->scratch, error));
    held->array = tl_contiguous_array(held->scratch.memory, TL_FLOAT32, TL_HOST, shape);
    if (input->context.memory) input->context.memory -= tl_held_bytes(held);
    return TL_OK;
}

void tl_let_go(tl_fit_input *input, tl_held *held)
{
    if (input->context.memory) input->context.memory += tl_held_bytes(held);
    tl_release_scratch(&held->scratch);
}

tl_context tl_steady_context(const tl_fit_input *input)
{
    tl_context context = input->context;
    context.memory = tl_min(tl_context_host_budget(&context), 512 << 20);
    return context;
}

typedef struct taking {
    tl_fit_input *input;
    tl_overview *overview;
    tl_correction_plan plan;
    tl_measurement whole; /* for files, only the values and the air */
    int64_t views, rows;  /* at a time, of the overview's */
    int64_t chunk_pixels;
    tl_window_data fields;
    tl_buffer raw, corrected;
    tl_array from, to; /* of the binning in hand */
} taking;

static tl_status settle_levels(taking *self, tl_error *error)
{
    tl_fit_input *input = self->input;
    tl_dataset_info *data = &input->data;
    if (input->projections) {
        const tl_prepare_options levels = {
            .values = data->values, .flats = input->flats, .darks = input->darks, .air = data->air};
        TL_TRY(tl_import_measurement(&input->context, data->scan, tl_whole_window(data->scan),
                                     input->projections, &levels, &self->whole, error));
        return tl_settle_air(&input->context, &self->whole, error);
    }
    if (!data->projections) return TL_FAIL(error, TL_ERROR_INPUT, "the dataset has no projections");
    tl_reader_set_threads(data->projections, tl_pool_size(input->context.pool));
    TL_TRY(tl_settle_dataset_levels(data, error));
    self->whole = (tl_measurement){.values = data->values, .air = data->flats ? 0 : data->air};
    return TL_OK;
}

/* Whole frames where they fit, since many files decode no less. */
static void size_pieces(taking *self)
{
    enum { PIXEL_BYTES = 32, FEWEST_VIEWS = 16, USUAL_PIXELS = 1 << 25 };
    const tl_dataset_info *data = &self->input->data;
    const int64_t *shape = self->overview->lines.array.shape;
    const int64_t budget = tl_min(tl_context_host_budget(&self->input->context),
                                  tl_context_device_budget(&self->input->context));
    const int64_t pixels = budget / PIXEL_BYTES,
                  line = data->scan->options.columns * self->plan.bin[1] * self->overview->bin[1],
                  fields = (data->flats ? data->flats->info.shape[0] : 0) +
                           (data->darks ? data->darks->info.shape[0] : 0),
                  fewest = self->plan.settings.rings ? shape[0] : tl_min(shape[0], FEWEST_VIEWS);
    self->chunk_pixels = tl_clamp(pixels, 1, USUAL_PIXELS);
    self->rows = self->plan.sideways ? shape[1] : tl_clamp(pixels / ((fewest + fields) * line), 1, shape[1]);
    self->views = tl_clamp(self->chunk_pixels / (self->rows * line) - fields, fewest, shape[0]);
}

static tl_status read_piece(taking *self, tl_scan_window window, tl_measurement *measured, tl_error *error)
{
    const tl_fit_input *input = self->input;
    const tl_file_info *info = &input->data.projections->info;
    if (window.first_view == 0) {
        tl_window_data_free(&self->fields);
        TL_TRY(tl_read_fields(&input->data, window, input->progress, &self->fields, error));
    }
    measured->flats = self->fields.flats;
    measured->darks = self->fields.darks;
    measured->first_view = window.first_view;
    measured->first_row = window.first_row;
    measured->projections = tl_host_array(NULL, info->type, window.views, window.rows, info->shape[2]);
    TL_TRY(tl_buffer_hold(&self->input->context, TL_HOST, &self->raw, &measured->projections, error));
    return tl_read_frames(input->data.projections, window, input->progress, &measured->projections, error);
}

static void bin_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const taking *self = argument;
    for (int64_t row = 0; row < self->to.shape[1]; row++) {
        float *line = tl_row_at(&self->to, view, row);
        for (int64_t c = 0; c < self->to.shape[2]; c++)
            line[c] = tl_binned(&self->from, self->overview->bin, view, row, c);
    }
}

static tl_status take_piece(taking *self, int64_t first_view, int64_t first_row, tl_error *error)
{
    tl_context *context = &self->input->context;
    const tl_array *lines = &self->overview->lines.array;
    const int64_t bin = self->overview->bin[1], columns = self->plan.scan->options.columns;
    const int64_t shape[] = {tl_min(self->views, lines->shape[0] - first_view),
                             tl_min(self->rows, lines->shape[1] - first_row), lines->shape[2]};
    const tl_scan_window wanted = {first_view, shape[0], first_row * bin, shape[1] * bin},
                         window = tl_window_to_correct(&self->plan, wanted);
    tl_correction_job job = {&self->plan,
                             self->whole,
                             window,
                             tl_host_array(NULL, TL_FLOAT32, window.views, window.rows, columns),
                             self->input->progress,
                             self->chunk_pixels};
    if (!self->input->projections)
        TL_TRY(read_piece(self, tl_window_to_read(&self->plan, window), &job.measured, error));
    tl_crop_measurement(&self->plan, &job.measured);
    TL_TRY(tl_buffer_hold(context, TL_HOST, &self->corrected, &job.integrals, error));
    TL_TRY(tl_correct(context, &job, &(tl_prepare_report){0}, error));
    self->from = tl_array_region(
        &job.integrals, (int64_t[]){first_view - window.first_view, wanted.first_row - window.first_row, 0},
        (int64_t[]){wanted.views, wanted.rows, columns});
    self->to = tl_array_region(lines, (int64_t[]){first_view, first_row, 0}, shape);
    tl_pool_run(context->pool, shape[0], bin_view, self);
    return TL_OK;
}

static tl_reconstruct_options fbp_options(tl_fit_input *input)
{
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.filter = TL_FILTER_HANN;
    options.values = TL_VALUES_LINE_INTEGRALS;
    options.backprojection = TL_BACKPROJECTION_DIRECT;
    options.progress = tl_report_span;
    options.progress_user = &input->progress;
    return options;
}

static tl_status lay_out(taking *self, int64_t most_columns, tl_error *error)
{
    tl_overview *made = self->overview;
    const tl_scan_options *fine = &self->plan.scan->options;
    const int64_t counts[] = {fine->columns, fine->rows};
    tl_pixel_layout layouts[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t bin = made->bin[axis] = tl_min(tl_ceil_div(fine->columns, most_columns), counts[axis]);
        layouts[axis] = (tl_pixel_layout){(double)(bin - 1) / 2, (double)bin, counts[axis] / bin};
    }
    TL_TRY(tl_scan_with_pixels(self->plan.scan, layouts, &made->scan, error));
    made->grid = tl_grid_defaults();
    TL_TRY(tl_scan_fit_grid(made->scan, &made->grid, error));
    const tl_reconstruct_options options = fbp_options(self->input);
    tl_fbp_plan plan;
    TL_TRY(tl_plan_fbp(made->scan, &made->grid, &options, &plan, error));
    made->field = plan.field;
    return tl_hold(self->input, (int64_t[]){fine->views, layouts[1].count, layouts[0].count}, &made->lines,
                   error);
}

static tl_status take(taking *self, int64_t most_columns, tl_error *error)
{
    TL_TRY(tl_plan_corrections(self->input->data.scan, &self->input->corrections, &self->plan, error));
    TL_TRY(settle_levels(self, error));
    TL_TRY(lay_out(self, most_columns, error));
    size_pieces(self);
    const int64_t *shape = self->overview->lines.array.shape;
    for (int64_t row = 0; row < shape[1]; row += self->rows)
        for (int64_t view = 0; view < shape[0]; view += self->views)
            TL_TRY(take_piece(self, view, row, error));
    return TL_OK;
}

tl_status tl_take_overview(tl_fit_input *input, int64_t most_columns, tl_overview *overview, tl_error *error)
{
    *overview = (tl_overview){0};
    taking self = {.input = input, .overview = overview};
    const tl_status status = take(&self, most_columns, error);
    tl_buffer_free(&input->context, TL_HOST, &self.raw);
    tl_buffer_free(&input->context, TL_HOST, &self.corrected);
    tl_window_data_free(&self.fields);
    tl_correction_plan_free(&self.plan);
    return status;
}

void tl_overview_free(tl_fit_input *input, tl_overview *overview)
{
    tl_let_go(input, &overview->lines);
    tl_scan_free(overview->scan);
}

static void mask_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_masking *job = argument;
    for (int64_t x = 0; x < job->size[0]; x++) tl_mask_voxel(job, line, x);
}

tl_status tl_reconstruct_overview(tl_fit_input *input, const tl_overview *overview, const tl_array *lines,
                                  const tl_grid *grid, const tl_array *volume, tl_error *error)
{
    const tl_reconstruct_options options = fbp_options(input);
    tl_context context = tl_steady_context(input);
    TL_TRY(tl_reconstruct(&context, overview->scan, grid, lines, volume, &options, NULL, error));
    const tl_affine placement = tl_placement_of_grid(grid);
    tl_masking job = {volume->data,
                      {grid->size[0], grid->size[1], grid->size[2]},
                      tl_affine_after(&overview->field.frame, &placement),
                      overview->field.radius,
                      {-INFINITY, INFINITY}};
    tl_pool_run(input->context.pool, grid->size[1] * grid->size[2], mask_line, &job);
    return TL_OK;
}

double tl_peak_value(const tl_array *array)
{
    const float *values = array->data;
    float peak = 0;
    for (int64_t i = 0; i < tl_element_count(array->shape); i++) peak = values[i] > peak ? values[i] : peak;
    return peak;
}

double tl_typical_value(const tl_array *values)
{
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < tl_element_count(values->shape); i++) {
        const double value = ((const float *)values->data)[i];
        if (!(value > 0)) continue;
        sum += value;
        squares += value * value;
    }
    return sum > 0 ? squares / sum : 0;
}

double tl_to_digits(double number, int digits)
{
    return tl_parse_number(tl_rounded_number(number, digits).text, NULL);
}
