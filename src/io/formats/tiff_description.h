/* The description of a TIFF file. ImageJ's is lines of key=value that give the stack's length and scale. */
#pragma once

#include "core/status.h"
#include "io/reader.h"
#include "io/text.h"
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

/* Of a writer. It is in millimetres, which the file's resolution must then be in too. */
tl_printer tl_imagej_describe;

/* What the description of a TIFF file says of its frames, where ImageJ, tifffile or OME wrote it. */
/* `shape` is that of the file's pages, and `frames` gets how many there should be, or 1. It fails if they are
 * not along one axis. */
tl_status tl_tiff_count_frames(const char *description, const int64_t shape[3], double *frames,
                               tl_error *error);

/* Gives the reader the voxel size of the first image, if the description is OME's and fits the frames. */
tl_status tl_ome_read_grid(const char *description, tl_reader *reader, tl_error *error);
