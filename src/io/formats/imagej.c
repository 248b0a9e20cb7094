#include "io/formats/tiff_description.h"

#include "geometry/affine.h"
#include "io/formats/annotations.h"
#include "io/formats/header_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define PLACEMENT_KEY "tomolith_placement"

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

bool tl_imagej_read_grid(const char *description, const float resolution[2], bool per_centimetre,
                         tl_grid *grid)
{
    static const char *const UNITS[] = {"xunit", "yunit", "zunit"};
    static const char *const SIZES[] = {"pixel_width", "pixel_height", "spacing"};
    static const char *const ORIGINS[] = {"xorigin", "yorigin", "zorigin"};
    double unit = unit_under(description, "unit", 0);
    /* ImageJ takes the tags' centimetres over the description's unit only where that is "um". */
    const double units = per_centimetre && strstr(description, "\nunit=um") ? 1e4 : 1;
    /* It leaves out a stack's spacing when that is 1. A lone image has none, so its voxels are cubes. */
    double implied[3] = {units / resolution[0], units / resolution[1],
                         grid->size[2] > 1 ? 1 : units / resolution[0]};
    for (int axis = 0; axis < 3; axis++) {
        grid->voxel[axis] = fabs(tl_imagej_number(description, SIZES[axis], implied[axis])) *
                            unit_under(description, UNITS[axis], unit);
        double origin = tl_imagej_number(description, ORIGINS[axis], middle_index(grid, axis));
        grid->centre[axis] = (middle_index(grid, axis) - origin) * grid->voxel[axis];
    }
    return unit > 0;
}

/* ImageJ shifts signed samples before it calibrates them, and does not calibrate wider ones. */
static bool takes_calibration(tl_type type) { return type == TL_UINT8 || type == TL_UINT16; }

tl_status tl_imagej_read_extras(const char *description, bool stored_values, tl_reader *reader,
                                tl_error *error)
{
    enum { STRAIGHT_LINE = 0, NO_FUNCTION = 20 };
    const double function =
        takes_calibration(reader->info.type) ? tl_imagej_number(description, "cf", NO_FUNCTION) : NO_FUNCTION;
    const bool is_straight = function == STRAIGHT_LINE && !strstr(description, "\nzeroclip=true");
    if (!is_straight && function != NO_FUNCTION && !stored_values)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its ImageJ calibration is no straight line, so only its stored values can be read "
                       "(convert --stored)");
    if (is_straight)
        tl_reader_set_scale(reader, tl_imagej_number(description, "c1", 1),
                            tl_imagej_number(description, "c0", 0));
    TL_TRY(tl_read_annotations(reader, description, error));
    const char *numbers = value_of(description, PLACEMENT_KEY);
    if (!numbers) return TL_OK;
    tl_affine placement;
    for (int row = 0; row < 3 && numbers; row++) numbers = tl_take_numbers(numbers, placement.rows[row], 4);
    return numbers ? tl_reader_set_placement(reader, &placement, error)
                   : TL_FAIL(error, TL_ERROR_INPUT, "the description's " PLACEMENT_KEY " is not 12 numbers");
}

/* The pixel's width and height are our own keys, as the resolution tags keep only 7 digits. */
static void print_grid(FILE *stream, const tl_writer *writer)
{
    const tl_grid *grid = &writer->grid;
    tl_number_text voxel[3], origin[3];
    for (int axis = 0; axis < 3; axis++) {
        voxel[axis] = tl_exact_number(grid->voxel[axis]);
        origin[axis] = tl_exact_number(middle_index(grid, axis) - grid->centre[axis] / grid->voxel[axis]);
    }
    fprintf(stream,
            "unit=mm\nspacing=%s\nxorigin=%s\nyorigin=%s\nzorigin=%s\npixel_width=%s\npixel_height=%s\n",
            voxel[2].text, origin[0].text, origin[1].text, origin[2].text, voxel[0].text, voxel[1].text);
    if (tl_affine_is_upright(&writer->placement)) return;
    fputs(PLACEMENT_KEY "=", stream);
    for (int row = 0; row < 3; row++) {
        tl_print_numbers(stream, writer->placement.rows[row], 4, " ");
        fputc(row < 2 ? ' ' : '\n', stream);
    }
}

static void print_calibration(FILE *stream, const tl_writer *writer)
{
    fprintf(stream, "cf=0\nc0=%s\nc1=%s\nvunit=", tl_exact_number(writer->offset).text,
            tl_exact_number(writer->slope).text);
    /* ImageJ only shows this one. The annotations keep the unit as it was given. */
    for (const char *c = writer->unit ? writer->unit : "Value"; *c; c++)
        fputc(*c < ' ' || *c > '~' || strchr("=\\", *c) ? '?' : *c, stream);
    fputc('\n', stream);
}

void tl_imagej_describe(FILE *stream, const void *subject)
{
    const tl_writer *writer = subject;
    fprintf(stream, "ImageJ=1.11a\nimages=%" PRId64 "\nslices=%" PRId64 "\n", writer->shape[0],
            writer->shape[0]);
    if (writer->has_grid) print_grid(stream, writer);
    if (tl_writer_is_scaled(writer) && takes_calibration(writer->type)) print_calibration(stream, writer);
    tl_print_annotations(stream, writer, &(tl_annotation_style){.separator = "="});
}
