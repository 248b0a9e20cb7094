#include "io/preview/contact_sheet.h"

#include "core/array.h"
#include "core/memory.h"
#include "io/preview/canvas.h"
#include "io/text.h"
#include <tomolith/radiograph.h>

#include <stdlib.h>

enum {
    SMALLEST_SIDE = 256, /* pixels, as are the next three */
    LARGEST_SIDE = 1 << 15,
    MARGIN = 8,
    LINE = TL_LETTER_HEIGHT + MARGIN,
    BACKGROUND = 40,
    INK = 230
};

/* A slice is never shrunk, since that would hide the very blur that it is to show. */
typedef struct layout {
    int64_t columns, rows; /* of the finest voxels, which hold any slice */
    int64_t zoom, across, cell_width, cell_height, width, height;
} layout;

static tl_status lay_out(int64_t count, int64_t columns, int64_t rows, layout *made, tl_error *error)
{
    *made = (layout){columns, rows, .zoom = tl_ceil_div(SMALLEST_SIDE, tl_max(columns, rows))};
    made->across = (int64_t)ceil(sqrt((double)count));
    made->cell_width = tl_max(made->zoom * columns, SMALLEST_SIDE) + MARGIN;
    made->cell_height = LINE + made->zoom * rows + MARGIN;
    made->width = MARGIN + made->across * made->cell_width;
    made->height = MARGIN + tl_ceil_div(count, made->across) * made->cell_height;
    if (tl_max(made->width, made->height) <= LARGEST_SIDE) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the sweep would be over %d pixels wide or high: ask for fewer trials", LARGEST_SIDE);
}

tl_status tl_check_contact_sheet(int64_t count, int64_t columns, int64_t rows, tl_error *error)
{
    return lay_out(count, columns, rows, &(layout){0}, error);
}

/* Coarser voxels are drawn larger, so that the object keeps its size. */
static int64_t coarseness(const tl_sheet_picture *picture, double finest)
{
    return (int64_t)fmin(round(picture->voxel / finest), LARGEST_SIDE);
}

static tl_status find_window(const tl_sheet_picture *pictures, int64_t count, const layout *sheet,
                             double window[2], tl_error *error)
{
    const int64_t room = sheet->rows * sheet->columns;
    float *all = tl_allocate_aligned(count * room, sizeof *all, error);
    if (!all) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        const float *values = pictures[i].slice.data;
        const int64_t own = tl_element_count(pictures[i].slice.shape);
        for (int64_t at = 0; at < room; at++) all[i * room + at] = at < own ? values[at] : NAN;
    }
    const tl_array values = tl_host_array(all, TL_FLOAT32, count, sheet->rows, sheet->columns);
    const tl_status status = tl_find_window(&values, 0.002, window, error);
    free(all);
    return status;
}

/* As in a preview, y runs upwards. */
static void draw(tl_canvas *canvas, const layout *sheet, int64_t index, const tl_sheet_picture *picture,
                 int64_t coarser, const double window[2])
{
    const int64_t rows = picture->slice.shape[1], columns = picture->slice.shape[2];
    const int zoom = (int)(sheet->zoom * coarser);
    int left = (int)(MARGIN + index % sheet->across * sheet->cell_width);
    int top = (int)(MARGIN + index / sheet->across * sheet->cell_height);
    tl_draw_text(canvas, left, top, tl_exact_number(picture->label).text, INK);
    left += (int)(sheet->zoom * (sheet->columns - coarser * columns) / 2);
    top += LINE + (int)(sheet->zoom * (sheet->rows - coarser * rows) / 2);
    const float *value = picture->slice.data;
    for (int y = (int)rows - 1; y >= 0; y--)
        for (int x = 0; x < columns; x++, value++) {
            const double level = fmin(fmax((*value - window[0]) / (window[1] - window[0]), 0), 1);
            tl_fill_rectangle(canvas, left + x * zoom, top + y * zoom, zoom, zoom,
                              (uint8_t)lround(255 * level));
        }
}

tl_status tl_write_contact_sheet(const char *path, const tl_sheet_picture *pictures, int64_t count,
                                 bool overwrite, tl_error *error)
{
    double finest = INFINITY, window[2] = {TL_UNSET, TL_UNSET};
    for (int64_t i = 0; i < count; i++) finest = fmin(finest, pictures[i].voxel);
    int64_t columns = 1, rows = 1;
    for (const tl_sheet_picture *at = pictures; at < pictures + count; at++) {
        columns = tl_max(columns, coarseness(at, finest) * at->slice.shape[2]);
        rows = tl_max(rows, coarseness(at, finest) * at->slice.shape[1]);
    }
    layout sheet;
    TL_TRY(lay_out(count, columns, rows, &sheet, error));
    TL_TRY(find_window(pictures, count, &sheet, window, error));
    tl_canvas canvas = {tl_allocate(sheet.width * sheet.height, 1, error), (int)sheet.width,
                        (int)sheet.height};
    if (!canvas.pixels) return TL_ERROR_MEMORY;
    tl_fill_rectangle(&canvas, 0, 0, canvas.width, canvas.height, BACKGROUND);
    for (int64_t i = 0; i < count; i++)
        draw(&canvas, &sheet, i, &pictures[i], coarseness(&pictures[i], finest), window);
    const tl_status status = tl_save_canvas(path, overwrite, &canvas, error);
    free(canvas.pixels);
    return status;
}
