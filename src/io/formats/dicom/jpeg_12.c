#include <stdio.h> /* which jpeglib.h takes for granted */

#include <gdcmjpeg/12/jpeglib.h>

#include <gdcmjpeg/12/jerror.h>

#define DECODE tl_decode_jpeg_12
#include "io/formats/dicom/jpeg.h"
