/* libtiff reading a descriptor of ours, with its messages kept and not printed. */
#pragma once

#include "core/status.h"

#include <tiffio.h>

/* It must not move while it is open. */
typedef struct tl_tiff {
    TIFF *handle;
    int descriptor;
    char message[200]; /* libtiff's first complaint since this was last emptied */
} tl_tiff;

/* `mode` is TIFFOpen's. Closing leaves the descriptor open. */
bool tl_tiff_attach(tl_tiff *tiff, int descriptor, const char *mode);
void tl_tiff_detach(tl_tiff *tiff);

/* Why the last call failed. */
const char *tl_tiff_cause(const tl_tiff *tiff);
