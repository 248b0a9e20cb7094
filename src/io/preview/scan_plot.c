/* A scan's first view from above, from the side and from the source. */
#include "core/memory.h"
#include "core/numbers.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/path.h"
#include "io/preview/canvas.h"
#include "io/text.h"
#include <tomolith/files.h>

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 480, MARGIN = 16, INSET = 56, LINE = TL_LETTER_HEIGHT + 8, ARC_STEPS = 16 };
enum { BACKGROUND = 40, PAPER = 0, FAINT = 90, MIDDLE = 160, INK = 255 };

typedef enum aspect { FROM_ABOVE, FROM_SIDE, FROM_SOURCE, ASPECTS } aspect;

typedef struct point {
    double x, y;
} point;

/* Each scene is gone through twice: first to find its bounds, and then to draw it. */
typedef struct panel {
    const tl_scan *scan;
    const tl_grid *grid;
    aspect aspect;
    tl_canvas *canvas; /* NULL the first time */
    int left, top;
    point low, high;
} panel;

/* Where the ray through `at` lands, in millimetres from the detector's middle. NaN behind the source. */
static point shadow_of(const tl_scan *scan, tl_vector at)
{
    const tl_view *view = scan->views;
    tl_vector normal = tl_cross(view->column_step, view->row_step);
    bool cone = tl_scan_is_cone(scan);
    tl_vector from = cone ? view->source : at, ray = cone ? tl_moved(at, -1, from) : view->source;
    double along = tl_dot(tl_moved(view->centre, -1, from), normal) / tl_dot(ray, normal);
    if (cone && !(along > 0)) return (point){NAN, NAN};
    tl_vector offset = tl_moved(tl_moved(from, along, ray), -1, view->centre);
    return (point){tl_dot(offset, tl_unit(view->column_step)), tl_dot(offset, tl_unit(view->row_step))};
}

static double span(const panel *self) { return fmax(self->high.x - self->low.x, self->high.y - self->low.y); }

static point flatten(const panel *self, tl_vector at)
{
    if (self->aspect == FROM_SOURCE) return shadow_of(self->scan, at);
    return self->aspect == FROM_ABOVE ? (point){at.x, at.y} : (point){at.y, at.z};
}

static void include(panel *self, tl_vector at)
{
    point flat = flatten(self, at);
    self->low = (point){fmin(self->low.x, flat.x), fmin(self->low.y, flat.y)};
    self->high = (point){fmax(self->high.x, flat.x), fmax(self->high.y, flat.y)};
}

/* In pixels from the panel's top left. */
static point place(const panel *self, tl_vector at)
{
    point flat = flatten(self, at);
    double scale = (SIDE - 2 * INSET) / span(self);
    return (point){SIDE / 2. + (flat.x - (self->low.x + self->high.x) / 2) * scale,
                   SIDE / 2. - (flat.y - (self->low.y + self->high.y) / 2) * scale};
}

static void dab(const panel *self, point at, int width, uint8_t grey)
{
    if (!(at.x >= width && at.x < SIDE - width && at.y >= width && at.y < SIDE - width)) return;
    tl_fill_rectangle(self->canvas, self->left + (int)at.x - width / 2, self->top + (int)at.y - width / 2,
                      width, width, grey);
}

static void line(panel *self, tl_vector from, tl_vector to, int width, uint8_t grey)
{
    if (!self->canvas) {
        include(self, from);
        include(self, to);
        return;
    }
    point a = place(self, from), b = place(self, to);
    int steps = (int)fmin(hypot(b.x - a.x, b.y - a.y) + 1, 2 * SIDE);
    for (int i = 0; i <= steps; i++)
        dab(self, (point){a.x + (b.x - a.x) * i / steps, a.y + (b.y - a.y) * i / steps}, width, grey);
}

/* `lines` is how far below the point the text stands. */
static void label(const panel *self, tl_vector at, double lines, const char *text, uint8_t grey)
{
    if (!self->canvas) return;
    point spot = place(self, at);
    double left = fmin(fmax(spot.x - tl_text_width(text) / 2., 4), SIDE - tl_text_width(text) - 4);
    double top = fmin(fmax(spot.y + lines * LINE - TL_LETTER_HEIGHT / 2., 4), SIDE - LINE);
    tl_draw_text(self->canvas, self->left + (int)left, self->top + (int)top, text, grey);
}

/* The bits of `corner` choose the low or high end of x, y and z. */
static tl_vector corner_of(const tl_grid *grid, int corner)
{
    double at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] =
            grid->centre[axis] + ((corner >> axis & 1) - 0.5) * (double)grid->size[axis] * grid->voxel[axis];
    return (tl_vector){at[0], at[1], at[2]};
}

static void draw_volume(panel *self)
{
    for (int corner = 0; corner < 8; corner++)
        for (int bit = 1; bit < 8; bit *= 2)
            if (!(corner & bit))
                line(self, corner_of(self->grid, corner), corner_of(self->grid, corner | bit), 1, MIDDLE);
    tl_vector low = corner_of(self->grid, 0), high = corner_of(self->grid, 7);
    double beyond = (high.z - low.z) / 8;
    line(self, (tl_vector){0, 0, low.z - beyond}, (tl_vector){0, 0, high.z + beyond}, 2, MIDDLE);
    tl_vector top = {self->grid->centre[0], self->aspect == FROM_ABOVE ? high.y : self->grid->centre[1],
                     high.z + beyond};
    if (self->aspect == FROM_SOURCE) top.x = top.y = 0;
    label(self, top, -0.7, self->aspect == FROM_SOURCE ? "axis" : "volume", MIDDLE);
}

/* A pixel's ray, from the source to the detector. Parallel rays have neither, so they run past the volume.
 * `across` and `up` go from 0 to 1 over the detector. */
static void ends_of_ray(const panel *self, int64_t view, double across, double up, tl_vector ends[2])
{
    const tl_scan *scan = self->scan;
    double column = across * (double)scan->options.columns - 0.5, row = up * (double)scan->options.rows - 0.5;
    tl_ray ray = tl_scan_ray(scan, view, column, row);
    double reach = tl_length(tl_moved(corner_of(self->grid, 7), -1, corner_of(self->grid, 0)));
    bool cone = tl_scan_is_cone(scan);
    ends[0] = cone ? ray.origin : tl_moved(ray.origin, -reach, tl_unit(ray.direction));
    ends[1] =
        cone ? tl_moved(ray.origin, 1, ray.direction) : tl_moved(ray.origin, reach, tl_unit(ray.direction));
}

static void draw_path(panel *self)
{
    tl_vector ends[2];
    int64_t views = self->scan->options.views;
    for (int64_t view = 0; view < views; view += tl_ceil_div(views, 4096)) {
        ends_of_ray(self, view, 0.5, 0.5, ends);
        line(self, ends[0], ends[0], 2, FAINT);
    }
    if (self->aspect != FROM_ABOVE || views < 8) return;
    char text[32];
    snprintf(text, sizeof text, "          view %d", (int)(views / 4));
    ends_of_ray(self, views / 4, 0.5, 0.5, ends);
    line(self, ends[0], ends[0], 7, MIDDLE);
    label(self, ends[0], 0, text, MIDDLE);
}

static void draw_beam(panel *self)
{
    tl_vector a[2], b[2];
    for (int corner = 0; corner < 4 && self->aspect != FROM_SOURCE; corner++) {
        ends_of_ray(self, 0, corner & 1, corner >> 1, a);
        line(self, a[0], a[1], 1, FAINT);
    }
    for (int edge = 0; edge < 2; edge++) {
        ends_of_ray(self, 0, edge, 0, a);
        ends_of_ray(self, 0, edge, 1, b);
        line(self, a[1], b[1], 2, INK);
        for (int step = 0; step < ARC_STEPS; step++) {
            ends_of_ray(self, 0, (double)step / ARC_STEPS, edge, a);
            ends_of_ray(self, 0, (step + 1.) / ARC_STEPS, edge, b);
            line(self, a[1], b[1], 2, INK);
        }
    }
    ends_of_ray(self, 0, 0, 0, a);
    line(self, a[1], a[1], 7, INK);
    if (self->aspect == FROM_SOURCE) {
        label(self, a[1], 0.8, "pixel 0", INK);
        return;
    }
    ends_of_ray(self, 0, 0.5, 1, a);
    label(self, a[1], -0.8, "detector", INK);
    ends_of_ray(self, 0, 0.5, 0.5, a);
    line(self, a[0], a[0], 9, INK);
    label(self, a[0], 0.9, "source", INK);
}

static void draw_scene(panel *self)
{
    if (self->aspect != FROM_SOURCE) draw_path(self);
    /* Near the source, the volume's shadow has no bounds. */
    if (self->aspect != FROM_SOURCE || self->canvas) draw_volume(self);
    draw_beam(self);
}

static void draw_panel(const tl_scan *scan, const tl_grid *grid, aspect seen, tl_canvas *canvas)
{
    static const char *const TITLES[] = {"from above   x> y^", "from the side   y> z^",
                                         "view 0   columns> rows^"};
    panel self = {scan,
                  grid,
                  seen,
                  NULL,
                  MARGIN + (int)seen * (SIDE + MARGIN),
                  MARGIN + LINE,
                  {INFINITY, INFINITY},
                  {-INFINITY, -INFINITY}};
    draw_scene(&self);
    self.canvas = canvas;
    tl_fill_rectangle(canvas, self.left, self.top, SIDE, SIDE, PAPER);
    draw_scene(&self);
    char width[64];
    snprintf(width, sizeof width, "%s mm across",
             tl_rounded_number(span(&self) * SIDE / (SIDE - 2 * INSET), 4).text);
    tl_draw_text(canvas, self.left, MARGIN, TITLES[seen], INK);
    tl_draw_text(canvas, self.left, self.top + SIDE + LINE - TL_LETTER_HEIGHT, width, INK);
}

tl_status tl_write_scan_plot(const char *path, const tl_scan *scan, const tl_grid *grid, bool overwrite,
                             tl_error *error)
{
    if (!path || !tl_has_extension(path, "png"))
        return TL_FAIL(error, TL_ERROR_INPUT, "a plot's name must end in .png, and \"%s\" does not",
                       path ? path : "");
    if (!scan || !grid) return TL_FAIL(error, TL_ERROR_INPUT, "a plot needs a scan and a grid");
    TL_TRY(tl_check_grid(grid, error));
    tl_canvas canvas = {NULL, ASPECTS * (SIDE + MARGIN) + MARGIN, SIDE + 2 * (MARGIN + LINE)};
    canvas.pixels = tl_allocate((int64_t)canvas.width * canvas.height, 1, error);
    if (!canvas.pixels) return TL_ERROR_MEMORY;
    tl_fill_rectangle(&canvas, 0, 0, canvas.width, canvas.height, BACKGROUND);
    for (aspect seen = 0; seen < ASPECTS; seen++) draw_panel(scan, grid, seen, &canvas);
    tl_status status = tl_save_canvas(path, overwrite, &canvas, error);
    free(canvas.pixels);
    return status;
}
