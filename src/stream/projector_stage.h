/* A projector or its adjoint as a stage. Forward, tiles are batches of views, or some of their rows, and
 * chunks are slabs of the volume. In the adjoint, tiles are slabs, and chunks are batches. */
#pragma once

#include "stream/executor.h"

typedef struct tl_projector_stage {
    /* Given. */
    tl_setting setting;
    const tl_scan *scan;
    const tl_grid *grid;
    const tl_affine *directions; /* of the volume; or NULL. Rays then have the lengths of its own axes */
    tl_projector_options projector;
    bool forward;
    bool writes_rows; /* the sink takes some rows of frames, and not only whole ones */

    /* After tl_plan_projector_stage, which also decides the model. */
    tl_rays rays;           /* in the volume's axes */
    double reach, fineness; /* of the warped model, as in tl_virtual_detector */
    tl_stage stage;
    tl_tiling tiling;
    int64_t slabs; /* its tiles, or the chunks of its input, if those are more */
} tl_projector_stage;

/* Free its rays even if this fails. Both ends are then host floats. */
tl_status tl_plan_projector_stage(tl_projector_stage *self, tl_error *error);

tl_status tl_run_projector_stage(const tl_projector_stage *self, tl_feed feed, const tl_sink *sink,
                                 tl_progress_span progress, tl_report *report, tl_error *error);
