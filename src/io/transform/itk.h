/* ITK's files of linear transforms. Sentences here leave the file's name to the caller. */
#pragma once

#include "core/status.h"
#include <tomolith/scan.h>

bool tl_is_itk_text(const char *text);
tl_status tl_parse_itk_text(const char *text, tl_affine *map, tl_error *error);

/* The same transforms as variables of a MATLAB level 4 file, which is what ANTs writes. */
tl_status tl_load_itk_matlab(const char *path, tl_affine *map, tl_error *error);
