/* The OME-XML in the description of a TIFF file. */
#pragma once

#include "io/reader.h"

/* Gives the reader the voxel size of the first image, if the description is OME's and fits the frames. */
tl_status tl_ome_read_grid(const char *description, tl_reader *reader, tl_error *error);
