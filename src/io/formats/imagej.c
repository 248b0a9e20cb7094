#include "io/formats/imagej.h"

#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

bool tl_is_imagej_description(const char *description) { return tl_starts_with(description, "ImageJ="); }

static const char *value_of(const char *description, const char *key)
{
    char line[32];
    snprintf(line, sizeof line, "\n%s=", key);
    const char *found = strstr(description, line);
    return found ? found + strlen(line) : NULL;
}

double tl_imagej_number(const char *description, const char *key, double fallback)
{
    const char *value = value_of(description, key);
    return value ? tl_parse_number(value, NULL) : fallback;
}

static double unit_under(const char *description, const char *key, double fallback)
{
    const char *value = value_of(description, key);
    if (!value) return fallback;
    char unit[16];
    snprintf(unit, sizeof unit, "%.*s", (int)strcspn(value, "\r\n"), value);
    return tl_unit_in_millimetres(unit);
}

static double middle_index(const tl_grid *grid, int axis) { return (double)(grid->size[axis] - 1) / 2; }

bool tl_imagej_read_grid(const char *description, const float resolution[2], tl_grid *grid)
{
    static const char *const UNITS[] = {"xunit", "yunit", "zunit"};
    static const char *const SIZES[] = {"pixel_width", "pixel_height", "spacing"};
    static const char *const ORIGINS[] = {"xorigin", "yorigin", "zorigin"};
    double unit = unit_under(description, "unit", 0);
    /* ImageJ leaves out a stack's spacing when it is 1. A lone image has none, so its voxels are cubes. */
    double implied[3] = {1.0 / resolution[0], 1.0 / resolution[1],
                         grid->size[2] > 1 ? 1 : 1.0 / resolution[0]};
    for (int axis = 0; axis < 3; axis++) {
        grid->voxel[axis] = fabs(tl_imagej_number(description, SIZES[axis], implied[axis])) *
                            unit_under(description, UNITS[axis], unit);
        double origin = tl_imagej_number(description, ORIGINS[axis], middle_index(grid, axis));
        grid->centre[axis] = (middle_index(grid, axis) - origin) * grid->voxel[axis];
    }
    return unit > 0;
}

tl_imagej_description tl_imagej_describe(const tl_grid *grid)
{
    tl_number_text voxel[3], origin[3];
    for (int axis = 0; axis < 3; axis++) {
        voxel[axis] = tl_exact_number(grid->voxel[axis]);
        origin[axis] = tl_exact_number(middle_index(grid, axis) - grid->centre[axis] / grid->voxel[axis]);
    }
    /* No "images" key: with it, ImageJ takes the pages to lie end to end, and libtiff puts a directory after
     * each. The pixel's width and height are our own keys, as the resolution tags keep only 7 digits. */
    tl_imagej_description description;
    snprintf(description.text, sizeof description.text,
             "ImageJ=1.11a\nslices=%" PRId64 "\nunit=mm\nspacing=%s\nxorigin=%s\nyorigin=%s\nzorigin=%s\n"
             "pixel_width=%s\npixel_height=%s\n",
             grid->size[2], voxel[2].text, origin[0].text, origin[1].text, origin[2].text, voxel[0].text,
             voxel[1].text);
    return description;
}
