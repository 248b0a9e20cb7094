/* Forward projection and its exact transpose. docs/projectors.md says which model to choose. */
#ifndef TOMOLITH_PROJECT_H
#define TOMOLITH_PROJECT_H

#include "reconstruct.h"

typedef enum tl_model {
    TL_MODEL_AUTO = 0,     /* distance or warped, whichever is faster, and joseph where neither applies */
    TL_MODEL_JOSEPH = 1,   /* linear interpolation in each plane that a ray crosses */
    TL_MODEL_DISTANCE = 2, /* the mean of each plane over a pixel's footprint; for upright detectors */
    TL_MODEL_SIDDON = 3,   /* exact lengths of intersection */
    TL_MODEL_SAMPLED = 4,  /* evenly spaced samples along each ray */
    TL_MODEL_WARPED = 5    /* distance on a virtual detector, resampled; some weights are negative */
} tl_model;

typedef enum tl_interpolation {
    TL_INTERPOLATION_LINEAR = 0,
    TL_INTERPOLATION_NEAREST = 1,
    TL_INTERPOLATION_CUBIC = 2 /* the B-spline through the samples; for samplers only */
} tl_interpolation;

typedef struct tl_projector_options {
    size_t size;
    tl_model model;

    /* For the sampled model only. Texture precision applies to its forward direction. */
    tl_precision precision;
    tl_interpolation interpolation;
    bool maximum; /* each ray takes its largest sample, or zero; this has no transpose */
    double samples_per_voxel;
} tl_projector_options;

static inline tl_projector_options tl_projector_defaults(void)
{
    tl_projector_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.samples_per_voxel = 2;
    return options;
}

/* A plan. It needs its context for as long as it lives, but not its scan. */
typedef struct tl_projector tl_projector;

TL_API tl_status tl_projector_create(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                     const tl_projector_options *options, tl_projector **projector,
                                     tl_error *error);

/* A plan whose tl_backproject is a filtered back projection of line integrals, and whose tl_project is the
 * exact transpose of that. It takes the scans that tl_reconstruct does, but no helix. Its arrays never go in
 * slabs. Of the options, only the filter, its cut-off and the padding count, and edge padding only fades.
 * `report` may be NULL; it receives the weighting and the degrees covered. */
TL_API tl_status tl_projector_create_fbp(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                         const tl_reconstruct_options *options, tl_projector **projector,
                                         tl_report *report, tl_error *error);
TL_API void tl_projector_free(tl_projector *projector);

typedef struct tl_projector_info {
    size_t size;
    tl_model model;                           /* never TL_MODEL_AUTO */
    const char *forward_kernel, *back_kernel; /* for people; static strings */
} tl_projector_info;

static inline tl_projector_info tl_projector_info_defaults(void)
{
    tl_projector_info info = {sizeof info, TL_MODEL_AUTO, NULL, NULL};
    return info;
}

TL_API void tl_projector_describe(const tl_projector *projector, tl_projector_info *info);

typedef struct tl_apply_options {
    size_t size;
    const int64_t *views; /* on the host: the scan's view for each one in the array; NULL: all, in order */
    int64_t view_count;
    bool add; /* to what the output holds */
    /* With this, a long call goes in runs of views, and waits for each. It cannot use the same plan. */
    tl_progress progress;
    void *progress_user;
} tl_apply_options;

static inline tl_apply_options tl_apply_defaults(void)
{
    tl_apply_options options = {sizeof options, NULL, 0, false, NULL, NULL};
    return options;
}

/* Both arrays may have a fourth axis in front, for a batch. With two axes, they are one slice and its
 * sinogram.
 *
 * Host arrays have any type and strides, and go in slabs if they pass the GPU's budget, except with the
 * sampled model. Arrays on a GPU are float32, and each item of a batch is contiguous. If the output is on a
 * GPU, the call only queues its work: the default stream and tl_context_wait wait for it. After its first use
 * in each direction, a plan allocates nothing more for arrays like those. */
TL_API tl_status tl_project(tl_projector *projector, const tl_array *volume, const tl_array *projections,
                            const tl_apply_options *options, tl_error *error);
TL_API tl_status tl_backproject(tl_projector *projector, const tl_array *projections, const tl_array *volume,
                                const tl_apply_options *options, tl_error *error);

#endif
