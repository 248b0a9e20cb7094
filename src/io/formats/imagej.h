/* ImageJ's description of a TIFF file: lines of key=value that give the stack's length and scale. */
#pragma once

#include "io/reader.h"
#include "io/writer.h"

bool tl_is_imagej_description(const char *description);

/* The number under `key`, or `fallback`. */
double tl_imagej_number(const char *description, const char *key, double fallback);

/* Fills the voxel size and centre of a grid whose size is set. `resolution` is the file's pixels per unit
 * along x and y, and `per_centimetre` whether its own tag says so. Returns false if there is no unit of
 * length. */
bool tl_imagej_read_grid(const char *description, const float resolution[2], bool per_centimetre,
                         tl_grid *grid);

/* Takes the direction, the value scale and the recipe, after the grid. A calibration that is no straight line
 * is refused, unless only `stored_values` are wanted. */
tl_status tl_imagej_read_extras(const char *description, bool stored_values, tl_reader *reader,
                                tl_error *error);

/* For free(), even if this fails. It is in millimetres, which the file's resolution must then be in too. */
tl_status tl_imagej_describe(const tl_writer *writer, char **description, tl_error *error);
