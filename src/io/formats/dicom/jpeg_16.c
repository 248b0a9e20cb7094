#include <stdio.h> /* which jpeglib.h takes for granted */

#include <gdcmjpeg/16/jpeglib.h>

#include <gdcmjpeg/16/jerror.h>

#define DECODE tl_decode_jpeg_16
#include "io/formats/dicom/jpeg.h"
