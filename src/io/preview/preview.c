/* Three orthogonal slices at one scale, above a grey scale. Axes here are x, y, z. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/path.h"
#include "io/preview/canvas.h"
#include "io/preview/upright.h"
#include "io/text.h"
#include "io/writer.h"
#include <tomolith/radiograph.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_SIDE = 640, /* pixels, as are the rest */
    THINNEST_SIDE = 6,
    MARGIN = 16,
    LINE = TL_LETTER_HEIGHT + 8,
    BAR_WIDTH = 256,
    BACKGROUND = 40,
    FRAME = 110,
    INK = 230
};

typedef struct panel {
    int across, up, normal;
    int left, top, width, height;
    double *values; /* [height][width], from the top */
    char title[56], extent[80];
} panel;

typedef struct preview {
    tl_array volume, planes[3];
    tl_grid grid;
    bool in_millimetres, is_turned;
    tl_upright_view upright; /* if it is turned */
    int64_t through[3];
    panel panels[3];
    int panel_count;
    double *values; /* of all panels */
    int64_t value_count;
    double window[2];
} preview;

static double extent(const tl_grid *grid, int axis) { return (double)grid->size[axis] * grid->voxel[axis]; }

static int side_in_pixels(const tl_grid *grid, int axis)
{
    int longest = 0;
    for (int other = 1; other < 3; other++)
        if (extent(grid, other) > extent(grid, longest)) longest = other;
    /* A whole number of pixels to a voxel keeps magnified voxels all the same size. */
    int64_t voxels = grid->size[longest];
    int64_t pixels = voxels < LONGEST_SIDE ? LONGEST_SIDE / voxels * voxels : LONGEST_SIDE;
    double share = fmin(extent(grid, axis) / extent(grid, longest), 1);
    return (int)fmax(round(share * (double)pixels), THINNEST_SIDE);
}

/* A turned volume's indices do not run along the axes shown, so its slices are named by their positions. */
static tl_number_text name_slice(const preview *self, int axis)
{
    const double index = (double)self->through[axis];
    if (!self->is_turned) return tl_exact_number(index);
    const double position = tl_grid_position(&self->grid, axis, index);
    return tl_rounded_number(fabs(position) < 1e-4 * self->grid.voxel[axis] ? 0 : position, 5);
}

static void plan_panels(preview *self)
{
    static const int PLANES[3][3] = {{0, 1, 2}, {0, 2, 1}, {1, 2, 0}};
    const tl_grid *grid = &self->grid;
    bool is_line = (grid->size[0] > 1) + (grid->size[1] > 1) + (grid->size[2] > 1) < 2;
    for (int i = 0; i < 3; i++) {
        panel next = {.across = PLANES[i][0], .up = PLANES[i][1], .normal = PLANES[i][2]};
        /* Seen edge on, a single slice shows nothing new. */
        if (is_line ? self->panel_count > 0 || grid->size[next.normal] > 1
                    : grid->size[next.across] == 1 || grid->size[next.up] == 1)
            continue;
        next.width = side_in_pixels(grid, next.across);
        next.height = side_in_pixels(grid, next.up);
        snprintf(next.title, sizeof next.title, "%c = %s%s   %c> %c^", 'x' + next.normal,
                 name_slice(self, next.normal).text, self->is_turned ? " mm" : "", 'x' + next.across,
                 'x' + next.up);
        int digits = self->in_millimetres ? 4 : 8;
        snprintf(next.extent, sizeof next.extent, "%s * %s%s",
                 tl_rounded_number(extent(grid, next.across), digits).text,
                 tl_rounded_number(extent(grid, next.up), digits).text, self->in_millimetres ? " mm" : "");
        self->value_count += (int64_t)next.width * next.height;
        self->panels[self->panel_count++] = next;
    }
}

/* The voxels along one axis that a pixel shows: all that it covers, or a few spread over them. */
typedef struct span {
    int64_t first, end, step;
} span;

static span covered(int64_t voxels, int64_t pixels, int64_t pixel)
{
    enum { MOST_SAMPLES = 4 };
    int64_t first = voxels > pixels ? pixel * voxels / pixels : (2 * pixel + 1) * voxels / (2 * pixels);
    int64_t end = voxels > pixels ? (pixel + 1) * voxels / pixels : first + 1;
    return (span){first, end, tl_ceil_div(end - first, MOST_SAMPLES)};
}

/* Adds a voxel of the panel's plane to `sum`. Returns false if the volume does not reach it. */
static bool add_voxel(const preview *self, const panel *shown, int64_t column, int64_t row, double *sum)
{
    const tl_array *volume = &self->planes[shown->normal];
    int64_t index[3];
    index[shown->normal] = self->through[shown->normal];
    index[shown->across] = column;
    index[shown->up] = row;
    double value = 0;
    if (!self->is_turned)
        value = tl_element(volume->data, volume->type, tl_array_offset(volume, index[2], index[1], index[0]));
    else if (!tl_upright_value(&self->upright, volume, index, &value))
        return false;
    *sum += value;
    return true;
}

static void sample_panel(const preview *self, const panel *shown)
{
    double *value = shown->values;
    for (int y = shown->height - 1; y >= 0; y--) {
        span rows = covered(self->grid.size[shown->up], shown->height, y);
        for (int x = 0; x < shown->width; x++) {
            span columns = covered(self->grid.size[shown->across], shown->width, x);
            double sum = 0;
            int count = 0;
            for (int64_t row = rows.first; row < rows.end; row += rows.step)
                for (int64_t column = columns.first; column < columns.end; column += columns.step)
                    count += add_voxel(self, shown, column, row, &sum);
            *value++ = count ? sum / count : -INFINITY; /* which is black, and leaves the window alone */
        }
    }
}

/* Stripes, since any one grey could be a value. */
static uint8_t hatching(int x, int y) { return (x + y) % 6 < 3 ? 0 : 255; }

static int column_width(const panel *shown)
{
    return (int)tl_max(shown->width, tl_max(tl_text_width(shown->title), tl_text_width(shown->extent)));
}

/* Returns whether it drew a NaN. */
static bool draw_panel(const preview *self, const panel *shown, tl_canvas *canvas)
{
    bool has_nan = false;
    int left = shown->left, top = shown->top;
    tl_fill_rectangle(canvas, left - 1, top - 1, shown->width + 2, shown->height + 2, FRAME);
    tl_draw_text(canvas, left, top - LINE, shown->title, INK);
    tl_draw_text(canvas, left, top + shown->height + LINE - TL_LETTER_HEIGHT, shown->extent, INK);
    const double *value = shown->values;
    for (int y = 0; y < shown->height; y++)
        for (int x = 0; x < shown->width; x++, value++) {
            double level = fmin(fmax((*value - self->window[0]) / (self->window[1] - self->window[0]), 0), 1);
            has_nan = has_nan || isnan(*value);
            tl_fill_rectangle(canvas, left + x, top + y, 1, 1,
                              isnan(*value) ? hatching(x, y) : (uint8_t)lround(255 * level));
        }
    return has_nan;
}

/* The ends of the window, with enough digits to tell them apart. */
static void label_window(const preview *self, tl_number_text ends[2])
{
    for (int digits = 5; digits <= DBL_DECIMAL_DIG; digits++) {
        ends[0] = tl_rounded_number(self->window[0], digits);
        ends[1] = tl_rounded_number(self->window[1], digits);
        if (strcmp(ends[0].text, ends[1].text) != 0) return;
    }
}

static int scale_width(const tl_number_text ends[2])
{
    return tl_text_width(ends[0].text) + BAR_WIDTH + tl_text_width(ends[1].text) + MARGIN;
}

static void draw_scale(tl_canvas *canvas, int top, const tl_number_text ends[2], bool has_nan)
{
    int left = MARGIN + tl_text_width(ends[0].text) + MARGIN / 2;
    tl_draw_text(canvas, MARGIN, top, ends[0].text, INK);
    for (int x = 0; x < BAR_WIDTH; x++)
        tl_fill_rectangle(canvas, left + x, top, 1, TL_LETTER_HEIGHT, (uint8_t)x);
    tl_draw_text(canvas, left + BAR_WIDTH + MARGIN / 2, top, ends[1].text, INK);
    if (!has_nan) return;
    left = scale_width(ends) + 2 * MARGIN;
    for (int y = 0; y < TL_LETTER_HEIGHT; y++)
        for (int x = 0; x < TL_LETTER_HEIGHT; x++)
            tl_fill_rectangle(canvas, left + x, top + y, 1, 1, hatching(x, y));
    tl_draw_text(canvas, left + LINE, top, "NaN", INK);
}

/* Side by side, unless the volume is so flat that its two strips sit better below the first slice. Gives
 * the room that they take, with their labels and margins. */
static void place_panels(preview *self, int *width, int *height)
{
    bool stacked = self->panel_count == 3 && 8 * self->panels[1].height < self->panels[0].height;
    *width = *height = MARGIN;
    for (panel *shown = self->panels; shown < self->panels + self->panel_count; shown++) {
        shown->left = stacked ? MARGIN : *width;
        shown->top = (stacked ? *height : MARGIN) + LINE;
        *width = (int)tl_max(*width, shown->left + column_width(shown) + MARGIN);
        *height = (int)tl_max(*height, shown->top + shown->height + LINE + MARGIN);
    }
}

static tl_status draw(preview *self, tl_canvas *canvas, tl_error *error)
{
    tl_number_text ends[2];
    label_window(self, ends);
    int width = 0, scale_top = 0;
    place_panels(self, &width, &scale_top);
    canvas->width = (int)tl_max(width, scale_width(ends) + 3 * MARGIN + LINE + tl_text_width("NaN"));
    canvas->height = scale_top + TL_LETTER_HEIGHT + MARGIN;
    canvas->pixels = tl_allocate((int64_t)canvas->width * canvas->height, 1, error);
    if (!canvas->pixels) return TL_ERROR_MEMORY;
    tl_fill_rectangle(canvas, 0, 0, canvas->width, canvas->height, BACKGROUND);
    bool has_nan = false;
    for (int i = 0; i < self->panel_count; i++) has_nan |= draw_panel(self, &self->panels[i], canvas);
    draw_scale(canvas, scale_top, ends, has_nan);
    return TL_OK;
}

static tl_status follow_placement(preview *self, const tl_affine *placement, const int64_t through[3],
                                  tl_error *error)
{
    TL_TRY(tl_check_affine(placement, "the volume's placement", error));
    self->in_millimetres = true;
    self->is_turned = !tl_affine_is_upright(placement);
    self->grid = tl_grid_of_placement(placement, self->grid.size);
    if (!self->is_turned) return TL_OK;
    self->upright = tl_view_upright(placement, self->grid.size);
    if (through[0] >= 0 || through[1] >= 0 || through[2] >= 0)
        tl_align_upright_view(&self->upright, self->through);
    else
        for (int axis = 0; axis < 3; axis++) self->through[axis] = self->upright.grid.size[axis] / 2;
    self->grid = self->upright.grid;
    return TL_OK;
}

static tl_status take_arguments(preview *self, const tl_array *volume, const tl_preview_options *options,
                                tl_error *error)
{
    TL_TRY(tl_array_import(volume, 0, "the volume", &self->volume, error));
    if (self->volume.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "a preview can be made only from host memory");
    const int64_t *shape = self->volume.shape;
    self->in_millimetres = options->grid != NULL;
    self->grid =
        options->grid ? *options->grid : (tl_grid){{shape[2], shape[1], shape[0]}, {1, 1, 1}, {0, 0, 0}};
    TL_TRY(tl_check_grid_of_array(&self->grid, shape, error));
    for (int axis = 0; axis < 3; axis++) {
        int64_t index = options->through[axis], size = self->grid.size[axis];
        if (index < -1 || index >= size)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "there is no slice at %c = %" PRId64 ", as the indices run from 0 to %" PRId64,
                           'x' + axis, index, size - 1);
        self->through[axis] = index < 0 ? size / 2 : index;
    }
    if (options->placement) TL_TRY(follow_placement(self, options->placement, options->through, error));
    const double *window = options->window;
    if (!isfinite(window[0]) || !isfinite(window[1]) || (window[0] == window[1] && window[0] != TL_UNSET))
        return TL_FAIL(error, TL_ERROR_INPUT, "the window's ends must be two different finite numbers");
    return TL_OK;
}

tl_status tl_write_preview_of_planes(const char *path, const tl_array *volume, const tl_array *planes,
                                     const tl_preview_options *options, tl_error *error)
{
    if (!path || !tl_has_extension(path, "png"))
        return TL_FAIL(error, TL_ERROR_INPUT, "a preview's name must end in .png, and \"%s\" does not",
                       path ? path : "");
    tl_preview_options given = tl_preview_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    preview self = {.window = {given.window[0], given.window[1]}};
    TL_TRY(tl_blame(error, take_arguments(&self, volume, &given, error), path));
    for (int normal = 0; normal < 3; normal++) self.planes[normal] = planes ? planes[normal] : self.volume;
    plan_panels(&self);
    double *unused = self.values = tl_allocate(self.value_count, sizeof *self.values, error);
    if (!self.values) return TL_ERROR_MEMORY;
    for (panel *shown = self.panels; shown < self.panels + self.panel_count; shown++) {
        shown->values = unused;
        unused += (int64_t)shown->width * shown->height;
        sample_panel(&self, shown);
    }
    tl_canvas canvas = {0};
    const double clipped_share = 0.002;
    const tl_array values = tl_host_array(self.values, TL_FLOAT64, 1, 1, self.value_count);
    tl_status status = tl_find_window(&values, clipped_share, self.window, error);
    if (status == TL_OK) status = draw(&self, &canvas, error);
    if (status == TL_OK) status = tl_save_canvas(path, given.overwrite, &canvas, error);
    free(canvas.pixels);
    free(self.values);
    return status;
}

tl_status tl_write_preview(const char *path, const tl_array *volume, const tl_preview_options *options,
                           tl_error *error)
{
    return tl_write_preview_of_planes(path, volume, NULL, options, error);
}
