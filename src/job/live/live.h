/* The state of a tl_live. Each sharp slice is a trial, and each coarse one comes from an overview. */
#pragma once

#include "job/trial.h"
#include <tomolith/live.h>

typedef struct tl_coarse_scan {
    tl_array lines, corrected; /* on the device; the second is absent while no later correction is on */
    uint64_t prints[2];        /* of the corrections in each */
    int64_t bin[2], view_step;
    tl_grid grid; /* the usual one for the binned pixels */
} tl_coarse_scan;

struct tl_live {
    const tl_job *opened;
    tl_context *context;
    tl_job *options; /* never planned, but its data and its grid are the present ones */
    tl_scan *scan;   /* or NULL, while it is that of `opened` */
    tl_trial_source source;
    tl_array resident[TL_STACKS]; /* on the device; or absent */
    int64_t held_bytes;           /* of a stated budget, by those and the caches */
    tl_coarse_scan coarse;
    float *slice;
};

/* For one device, with what is left of a stated budget. Nobody takes its warnings, since a slice would repeat
 * those of the volume. */
tl_context tl_live_context(const tl_live *self);

/* Starts a trial of `like`. Without `metal`, it is spared the search, which reads the whole scan. */
tl_status tl_live_plan(const tl_live *self, const tl_job *like, tl_context *context, bool metal,
                       tl_trial *trial, tl_error *error);

/* coarse.c. They take a trial that is planned without metal, and the others need the first. */
tl_status tl_update_coarse(tl_live *self, const tl_trial *trial, tl_error *error);
tl_status tl_reconstruct_coarse(tl_live *self, const tl_trial *trial, const tl_grid *grid,
                                const tl_array *volume, tl_error *error);
/* A plane of the volume, in the voxels that the binned pixels allow. */
tl_status tl_coarsen_plane(const tl_live *self, const tl_trial *trial, tl_grid *plane, tl_error *error);
void tl_coarse_free(tl_context *context, tl_coarse_scan *coarse);
