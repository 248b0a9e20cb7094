/* libtiff reading a descriptor of ours, with its messages kept and not printed. */
#pragma once

#include "core/status.h"

#include <tiffio.h>

/* It must not move while it is open. */
typedef struct tl_tiff {
    TIFF *handle;
    int descriptor;
    int read_fault;       /* errno of a read that failed, or 0; libtiff would only pass over that tag */
    bool ignores_palette; /* it is only a way to show the samples */
    char message[200];    /* libtiff's first complaint since this was last emptied */
} tl_tiff;

/* Closing leaves the descriptor open. */
bool tl_tiff_attach(tl_tiff *tiff, int descriptor);
void tl_tiff_detach(tl_tiff *tiff);

/* Fails with libtiff's reason. */
static inline tl_status tl_tiff_refuse(const tl_tiff *tiff, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, damaged or not a TIFF (%s)",
                   tiff->message[0] ? tiff->message : "libtiff gives no reason");
}
