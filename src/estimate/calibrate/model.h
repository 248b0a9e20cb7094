/* A volume that explains one level's projections, and how those change with the geometry around a trial.
 *
 * The projectors run on the context's device. All else is on the host's threads. */
#pragma once

#include "estimate/calibrate/frames.h"
#include "estimate/calibrate/normal.h"
#include "estimate/calibrate/pyramid.h"
#include <tomolith/project.h>

typedef struct tl_fit_model {
    tl_context *context;
    const tl_frame_level *level;
    int64_t views, pixels, voxels; /* the pixels of one view */
    tl_grid grid;
    tl_span *support; /* along x, for each y */
    tl_ramp ramp;
    tl_projector *projector; /* these two are those of the trial that was linearised last */
    tl_scan *scan;

    float *volume, *gradient, *smoothed, *direction;
    /* Sets of frames. The residual and the derivatives are held with the ramp applied. */
    float *residual, *frames, *derivatives[TL_MODES];
    bool has[TL_MODES];
    tl_gram *grams;        /* [views], as are the next two */
    tl_products *products; /* of the derivatives with the frames that were measured last */
    double *energies;      /* of those frames */
    tl_changes part;       /* of a step */
    double signal, misfit; /* the energy of the projections, and what the last solution left of it */
} tl_fit_model;

/* Starts from an empty volume. If the trial `is_aligned` to a pixel or so, it keeps within the object's
 * shadows. Close the model even if this fails. */
tl_status tl_open_model(tl_fit_model *model, tl_context *context, const tl_frame_level *level,
                        const tl_trial *trial, bool is_aligned, tl_error *error);
void tl_close_model(tl_fit_model *model);

/* Starts from another model's volume instead, which has the coarse shapes that converge slowly. */
tl_status tl_carry_volume(tl_fit_model *model, const tl_fit_model *from, tl_error *error);

/* The level's pixels in the geometry of a trial, for tl_scan_free. */
tl_status tl_scan_of_level(const tl_frame_level *level, const tl_trial *trial, tl_scan **scan,
                           tl_error *error);

/* About how many of the level's pixels a unit of a mode moves the rays that cross the field. */
double tl_leverage(const tl_fit_model *model, int mode);

/* Projects the volume, and sets the residual, the misfit, and the derivatives by the modes that are free and
 * by the column. A NULL `freedom` takes none. */
tl_status tl_linearise(tl_fit_model *model, const tl_trial *trial, const tl_freedom *freedom,
                       tl_error *error);

/* Runs a task for each view. */
typedef void (*tl_view_task)(tl_fit_model *model, int64_t view, const void *argument);
void tl_for_each_view(tl_fit_model *model, tl_view_task task, const void *argument);

/* Of all the views' energies. */
double tl_total_energy(const tl_fit_model *model);

/* An RMS. Noise alone leaves more than TL_POOREST_MISFIT, and a geometry can be fitted to that too. */
#define TL_POOREST_MISFIT 0.5
static inline double tl_share_unexplained(const tl_fit_model *model)
{
    return model->signal > 0 ? sqrt(model->misfit / model->signal) : 0;
}

static inline tl_array tl_model_volume(const tl_fit_model *model, float *voxels)
{
    return tl_host_array(voxels, TL_FLOAT32, model->grid.size[2], model->grid.size[1], model->grid.size[0]);
}

static inline tl_array tl_model_frames(const tl_fit_model *model, float *pixels)
{
    tl_array frames = model->level->integrals;
    frames.data = pixels;
    return frames;
}
