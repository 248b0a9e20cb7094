/* What a scan needs of a series, beyond its frames. */
#pragma once

#include "io/numbering.h"
#include "io/reader.h"

/* As tl_open_array for a folder or pattern of projections. If its files are not one series, it tries again
 * without those that `others` name: the flats and the darks, each of which may be NULL. */
tl_status tl_open_series_beside(const char *path, const char *const others[2],
                                const tl_reader_options *options, tl_reader **reader, tl_error *error);

/* Where the frames stand; or NULL if `reader` is no series. */
const tl_places *tl_series_places(const tl_reader *reader);
