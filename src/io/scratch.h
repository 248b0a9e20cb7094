/* Host memory that may lie in a file, for what does not fit. */
#pragma once

#include "core/status.h"

/* It starts zeroed. */
typedef struct tl_scratch {
    void *memory;
    int64_t mapped; /* its bytes, if it lies in a file */
} tl_scratch;

/* With `beside`, it is a file in that path's folder, which has no name and so outlives no process. */
tl_status tl_take_scratch(const char *beside, int64_t bytes, tl_scratch *scratch, tl_error *error);
void tl_release_scratch(tl_scratch *scratch);
