#include <stdio.h> /* which jpeglib.h takes for granted */

#include <gdcmjpeg/8/jpeglib.h>

#include <gdcmjpeg/8/jerror.h>

#define DECODE tl_decode_jpeg_8
#include "io/formats/dicom/jpeg.h"
