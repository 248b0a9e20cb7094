/* Takes metal out of line integrals, and puts it back into a volume. Both work on the host, since they touch
 * few samples. estimate/metal.h finds it. */
#pragma once

#include "backend/backend.h"
#include "geometry/part_of_scan.h"
#include <tomolith/prepare.h>

struct tl_metal {
    /* The line integrals of a volume without the metal, plus `offset`, and negated in the metal's trace. Each
     * covers `bin` columns and rows of the corrected, upright scan. */
    tl_array prior;
    int64_t bin[2];
    float offset; /* keeps the prior above zero in air */

    /* A part of the volume as it is without this correction; or no data. Its voxels from `threshold` up are
     * put back, times `gain`. */
    tl_array kept;
    tl_grid kept_grid;
    double threshold, gain;
};

bool tl_metal_suits(const tl_metal *metal, const tl_scan *scan);

bool tl_meets_trace(const tl_metal *metal, tl_scan_window window);

/* Interpolates the ratio of `lines` to the prior across the trace, along each row: NMAR, after Meyer and
 * others, Medical Physics 37, 5482 (2010). `lines` hold `window`, on the host. */
void tl_replace_trace(tl_pool *pool, const tl_metal *metal, tl_scan_window window, const tl_array *lines);

/* `metal` may be NULL. `volume` is float32: on the host, or contiguous on the context's device. */
tl_status tl_restore_metal(tl_context *context, const tl_metal *metal, const tl_grid *grid,
                           const tl_array *volume, tl_error *error);
