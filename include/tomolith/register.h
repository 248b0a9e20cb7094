/* Finding the transform that lays one image on another. docs/registration.md is the guide. */
#ifndef TOMOLITH_REGISTER_H
#define TOMOLITH_REGISTER_H

#include "context.h"
#include "scan.h"

/* Arrays are [z][y][x] of any type: on the host with any strides, or contiguous on the context's GPU. */
typedef struct tl_placed_volume {
    const tl_array *values; /* those that are not finite are left out */
    const tl_array *mask;   /* in the same shape: voxels where it is zero are left out; or NULL */
    tl_affine placement;    /* from a voxel's index to millimetres */
} tl_placed_volume;

typedef enum tl_transform_model { TL_TRANSFORM_RIGID = 0, TL_TRANSFORM_AFFINE = 1 } tl_transform_model;

typedef enum tl_metric {
    TL_METRIC_CORRELATION = 0,       /* for values that are related by a straight line */
    TL_METRIC_MUTUAL_INFORMATION = 1 /* for any relation */
} tl_metric;

typedef struct tl_register_options {
    size_t size;
    tl_transform_model model;
    tl_metric metric;
    /* Where the search starts. The result is this after a transform of the model. With NULL it starts from
     * the identity, and if that fails, with the images' centres on each other. */
    const tl_affine *initial;
    tl_progress progress;
    void *progress_user;
} tl_register_options;

static inline tl_register_options tl_register_defaults(void)
{
    tl_register_options options = {
        sizeof options, TL_TRANSFORM_RIGID, TL_METRIC_CORRELATION, NULL, NULL, NULL};
    return options;
}

typedef enum tl_verdict {
    TL_VERDICT_REGISTERED = 0,
    TL_VERDICT_NO_OVERLAP = 1,
    TL_VERDICT_NO_CONTRAST = 2, /* an image is constant where the two overlap */
    TL_VERDICT_NO_MATCH = 3     /* the images differ, or some motion leaves them as alike as before */
} tl_verdict;

typedef struct tl_registration {
    size_t size;
    tl_verdict verdict;
    const char *reason;  /* a static sentence that explains a failure; or NULL */
    tl_affine transform; /* from the fixed image's millimetres to the moving one's, as in ITK */
    double similarity;   /* the correlation's magnitude, or the mutual information in nats */
    double uncertainty;  /* the standard error of positions, in fixed voxels; infinite after a failure */
    double overlap;      /* the share of the fixed image that was compared */
    int64_t evaluations; /* of the metric */
} tl_registration;

static inline tl_registration tl_registration_defaults(void)
{
    tl_registration result;
    memset(&result, 0, sizeof result);
    result.size = sizeof result;
    result.verdict = TL_VERDICT_NO_MATCH;
    return result;
}

/* Each volume has at least 4 voxels along every axis, and they need only overlap in part. A search that finds
 * nothing is no error, so look at the result's verdict. */
TL_API tl_status tl_register(tl_context *context, const tl_placed_volume *moving,
                             const tl_placed_volume *fixed, const tl_register_options *options,
                             tl_registration *result, tl_error *error);

/* Finds the rigid transform from the camera's millimetres to the volume's, whose values are attenuation.
 * `radiographs` is line integrals, as [view][row][column], and `mask` is like it, or NULL. Without an initial
 * transform, the search starts with the volume's centre at the camera's origin. */
TL_API tl_status tl_register_radiographs(tl_context *context, const tl_placed_volume *moving,
                                         const tl_scan *camera, const tl_array *radiographs,
                                         const tl_array *mask, const tl_register_options *options,
                                         tl_registration *result, tl_error *error);

/* Writes a file for tl_affine_load, ITK and its programs. `path` ends in .tfm or .txt. */
TL_API tl_status tl_affine_save(const char *path, const tl_affine *affine, bool overwrite, tl_error *error);

#endif
