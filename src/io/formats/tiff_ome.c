#include "io/formats/tiff_description.h"

#include "io/text.h"

#include <expat.h>
#include <stdio.h>

enum { MOST_DEPTH = 32 };

typedef struct parse {
    XML_Parser parser;
    tl_reader *reader;
    int depth;
} parse;

/* The attribute whose name has the axis's letter between `start` and `end`. */
static const char *find(const char **attributes, const char *start, int axis, const char *end,
                        const char *fallback)
{
    char name[32];
    snprintf(name, sizeof name, "%s%c%s", start, "XYZ"[axis], end);
    while (*attributes && strcmp(*attributes, name) != 0) attributes += 2;
    return *attributes ? attributes[1] : fallback;
}

/* In millimetres; or 0 if it is not stated, or is in pixels. */
static double physical_size(const char **attributes, int axis)
{
    const char *unit = find(attributes, "PhysicalSize", axis, "Unit", "um");
    const double size = tl_parse_number(find(attributes, "PhysicalSize", axis, "", "0"), NULL);
    if (tl_word_is_among(unit, "\u00C5 \u212B")) unit = "angstrom";
    if (strcmp(unit, "in") == 0) unit = "inch";
    return size * (strcmp(unit, "pm") == 0 ? 1e-9 : tl_unit_in_millimetres(unit));
}

/* A program that resizes the frames often copies their description. */
static void take_pixels(tl_reader *reader, const char **attributes)
{
    double voxel[3];
    for (int axis = 0; axis < 3; axis++) {
        const double length = tl_parse_number(find(attributes, "Size", axis, "", "0"), NULL);
        if (axis < 2 && length != (double)reader->info.shape[2 - axis]) return;
        voxel[axis] = physical_size(attributes, axis);
        if (axis > 0 && voxel[axis] == 0) voxel[axis] = voxel[0];
    }
    tl_reader_set_grid(reader, voxel, (double[]){0, 0, 0});
}

static void open_element(void *user, const char *name, const char **attributes)
{
    parse *self = user;
    const char *local = strchr(name, ':') ? strchr(name, ':') + 1 : name;
    const bool is_pixels = ++self->depth == 3 && strcmp(local, "Pixels") == 0;
    if (is_pixels) take_pixels(self->reader, attributes);
    if (is_pixels || self->depth > MOST_DEPTH || (self->depth == 1 && strcmp(local, "OME") != 0))
        XML_StopParser(self->parser, XML_FALSE);
}

static void close_element(void *user, const char *name)
{
    (void)name;
    ((parse *)user)->depth--;
}

/* OME has none, and entities could make a short text expand. */
static void declare_entity(void *user, const char *name, int is_parameter, const char *value, int length,
                           const char *base, const char *system_id, const char *public_id,
                           const char *notation)
{
    (void)name, (void)is_parameter, (void)value, (void)length;
    (void)base, (void)system_id, (void)public_id, (void)notation;
    XML_StopParser(((parse *)user)->parser, XML_FALSE);
}

/* The frames can be read whatever is wrong with their description, which then only states no grid. */
tl_status tl_ome_read_grid(const char *description, tl_reader *reader, tl_error *error)
{
    if (!strstr(description, "OME")) return TL_OK;
    parse self = {XML_ParserCreate(NULL), reader, 0};
    if (!self.parser) return TL_OUT_OF_MEMORY(error);
    const char *start = description + strcspn(description, "<");
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, open_element, close_element);
    XML_SetEntityDeclHandler(self.parser, declare_entity);
    XML_Parse(self.parser, start, (int)strnlen(start, TL_MAX_TEXT_BYTES), XML_TRUE);
    const bool lacks_memory = XML_GetErrorCode(self.parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(self.parser);
    return lacks_memory ? TL_OUT_OF_MEMORY(error) : TL_OK;
}
