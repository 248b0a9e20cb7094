/* One compressed frame of a DICOM file. */
#pragma once

#include "io/formats/dicom/file.h"

/* Fails unless this build decodes the transfer syntax. */
tl_status tl_check_dicom_syntax(const char *syntax, tl_error *error);

/* Returns false if the data are damaged, or hold another image than `pixels` describes. */
bool tl_unpack_dicom(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into);
