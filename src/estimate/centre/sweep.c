/* One slice at several axis columns, side by side on one grey scale. */
#include <tomolith/centre.h>
#include <tomolith/radiograph.h>

#include "backend/backend.h"
#include "core/memory.h"
#include "geometry/scan.h"
#include "io/inputs.h"
#include "io/path.h"
#include "io/preview/canvas.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SMALLEST_SIDE = 256, /* pixels, as are the next three */
    LARGEST_SIDE = 1 << 15,
    MARGIN = 8,
    LINE = TL_LETTER_HEIGHT + MARGIN,
    BACKGROUND = 40,
    INK = 230
};

typedef struct sweep {
    tl_context *context;
    tl_dataset_info data;
    tl_sweep_options options;
    const double *columns;
    int64_t count;
    tl_grid grid; /* of the one slice */
    tl_array slices;
    /* A slice is never shrunk, since that would hide the very blur that it is to show. */
    int64_t zoom, across, cell_width, cell_height;
    tl_canvas canvas;
    tl_inputs inputs;
} sweep;

static tl_status check_trials(const sweep *self, tl_error *error)
{
    if (!self->columns || self->count < 1 || self->count > LARGEST_SIDE)
        return TL_FAIL(error, TL_ERROR_INPUT, "a sweep takes from 1 to %d axis columns", LARGEST_SIDE);
    if (!self->data.scan->degrees)
        return TL_FAIL(error, TL_ERROR_INPUT, "a scan that is made of vectors has no axis column to sweep");
    int64_t slice = self->options.slice, slices = self->data.grid.size[2];
    if (slice < -1 || slice >= slices)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no slice %" PRId64 ", as they run from 0 to %" PRId64,
                       slice, slices - 1);
    return TL_OK;
}

static tl_status lay_out(sweep *self, tl_error *error)
{
    tl_grid *grid = &self->grid;
    *grid = self->data.grid;
    int64_t slice = self->options.slice < 0 ? grid->size[2] / 2 : self->options.slice;
    grid->centre[2] += ((double)slice - (double)(grid->size[2] - 1) / 2) * grid->voxel[2];
    grid->size[2] = 1;
    self->zoom = tl_ceil_div(SMALLEST_SIDE, tl_max(grid->size[0], grid->size[1]));
    self->across = (int64_t)ceil(sqrt((double)self->count));
    self->cell_width = tl_max(self->zoom * grid->size[0], SMALLEST_SIDE) + MARGIN;
    self->cell_height = LINE + self->zoom * grid->size[1] + MARGIN;
    int64_t width = MARGIN + self->across * self->cell_width;
    int64_t height = MARGIN + tl_ceil_div(self->count, self->across) * self->cell_height;
    if (tl_max(width, height) > LARGEST_SIDE)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the sweep would be over %d pixels wide or high: ask for fewer trials", LARGEST_SIDE);
    self->canvas = (tl_canvas){tl_allocate(width * height, 1, error), (int)width, (int)height};
    self->slices = tl_host_array(NULL, TL_FLOAT32, self->count, grid->size[1], grid->size[0]);
    self->slices.data = tl_allocate_aligned(tl_element_count(self->slices.shape), sizeof(float), error);
    return self->canvas.pixels && self->slices.data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status reconstruct_trial(const sweep *self, int64_t trial, tl_error *error)
{
    tl_scan_options options = self->data.scan->options;
    options.vectors = NULL;
    options.axis_column = self->columns[trial];
    tl_scan *scan = NULL;
    TL_TRY(tl_scan_create(&options, &scan, error));
    tl_dataset_info data = self->data;
    data.scan = scan;
    tl_array slice = tl_array_slice(&self->slices, 0, trial, 1);
    tl_status status = tl_reconstruct_dataset(self->context, &data, &self->grid, &slice, NULL, NULL, error);
    tl_scan_free(scan);
    return status;
}

/* As in a preview, y runs upwards. */
static void draw_trial(sweep *self, int64_t trial, const double window[2])
{
    int zoom = (int)self->zoom, rows = (int)self->grid.size[1];
    int left = (int)(MARGIN + trial % self->across * self->cell_width);
    int top = (int)(MARGIN + trial / self->across * self->cell_height);
    tl_draw_text(&self->canvas, left, top, tl_exact_number(self->columns[trial]).text, INK);
    const float *value = tl_array_slice(&self->slices, 0, trial, 1).data;
    for (int y = rows - 1; y >= 0; y--)
        for (int x = 0; x < self->grid.size[0]; x++, value++) {
            double level = fmin(fmax((*value - window[0]) / (window[1] - window[0]), 0), 1);
            tl_fill_rectangle(&self->canvas, left + x * zoom, top + LINE + y * zoom, zoom, zoom,
                              (uint8_t)lround(255 * level));
        }
}

static tl_status write_sweep(sweep *self, const char *path, tl_error *error)
{
    TL_TRY(check_trials(self, error));
    TL_TRY(tl_watch_dataset(&self->inputs, &self->data, error));
    TL_TRY(tl_inputs_check_output(&self->inputs, path, error));
    TL_TRY(lay_out(self, error));
    const tl_sweep_options *options = &self->options;
    for (int64_t trial = 0; trial < self->count; trial++) {
        TL_TRY(reconstruct_trial(self, trial, error));
        double done = (double)(trial + 1) / (double)self->count;
        if (options->progress && !options->progress(options->progress_user, done))
            return TL_FAIL(error, TL_CANCELLED, "the sweep was cancelled");
    }
    double window[2] = {TL_UNSET, TL_UNSET};
    TL_TRY(tl_find_window(&self->slices, 0.002, window, error));
    tl_fill_rectangle(&self->canvas, 0, 0, self->canvas.width, self->canvas.height, BACKGROUND);
    for (int64_t trial = 0; trial < self->count; trial++) draw_trial(self, trial, window);
    TL_TRY(tl_inputs_check_unchanged(&self->inputs, error));
    return tl_save_canvas(path, options->overwrite, &self->canvas, error);
}

tl_status tl_write_centre_sweep(tl_context *context, const char *path, const tl_dataset *dataset,
                                const double *axis_columns, int64_t count, const tl_sweep_options *options,
                                tl_error *error)
{
    if (!context || !dataset) return TL_FAIL(error, TL_ERROR_INPUT, "a sweep needs a context and a dataset");
    if (!path || !tl_has_extension(path, "png"))
        return TL_FAIL(error, TL_ERROR_INPUT, "a sweep's name must end in .png, and \"%s\" does not",
                       path ? path : "");
    sweep self = {context, tl_dataset_info_defaults(), tl_sweep_defaults(), axis_columns, .count = count};
    TL_TRY(tl_import_sized(&self.options, options, error));
    tl_dataset_describe(dataset, &self.data);
    tl_status status = write_sweep(&self, path, error);
    tl_clear_inputs(&self.inputs);
    free(self.slices.data);
    free(self.canvas.pixels);
    return status;
}
