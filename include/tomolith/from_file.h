/* Projecting and resampling an array that need not fit in memory. Each call reads only the parts of the file
 * that it needs, and keeps within its context's memory. */
#ifndef TOMOLITH_FROM_FILE_H
#define TOMOLITH_FROM_FILE_H

#include "files.h"
#include "reconstruct.h"
#include "transform.h"

/* The attenuation of water per millimetre for a volume in Hounsfield units: its recipe's, or else 0.02. It is
 * 0 for a volume that does not state that unit. */
TL_API double tl_file_water(const tl_file_info *volume);

typedef struct tl_file_projection_options {
    size_t size;
    const tl_projector_options *projector; /* or NULL; it may not ask for a maximum */
    const tl_affine *directions;           /* of the volume, as for tl_scan_in_volume_axes; or NULL */
    tl_progress progress;
    void *progress_user;
    double water; /* its attenuation per millimetre, for a volume in Hounsfield units; 0: tl_file_water's */
    tl_report *report; /* receives `slabs`, `read_seconds` and `write_seconds`; or NULL */
} tl_file_projection_options;

static inline tl_file_projection_options tl_file_projection_defaults(void)
{
    tl_file_projection_options options = {sizeof options, NULL, NULL, NULL, NULL, 0, NULL};
    return options;
}

/* As tl_project and tl_backproject. They append every frame to the writer, and leave it to be finished. A
 * volume in Hounsfield units becomes attenuation first. */
TL_API tl_status tl_project_file(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                 tl_reader *volume, tl_writer *projections,
                                 const tl_file_projection_options *options, tl_error *error);
TL_API tl_status tl_backproject_file(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                     tl_reader *projections, tl_writer *volume,
                                     const tl_file_projection_options *options, tl_error *error);

/* Sets what suits an image's real values: nearest reads for a label map, and a fill of air for Hounsfield
 * units. The calls below do so when their `sampler` is NULL. */
TL_API void tl_suit_sampler(const tl_file_info *image, tl_sampler_options *sampler);

/* As tl_resample, for an image of three dimensions. `output` and any displacement are on the host, and
 * `output` has a first axis of channels if the sampler's options say so. It takes half of the context's
 * memory, and leaves the rest for those two. `info` may be NULL. */
TL_API tl_status tl_resample_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                                  const tl_array *output, const tl_resample_options *options,
                                  tl_sampler_info *info, tl_error *error);

typedef struct tl_file_resample_options {
    size_t size;
    const tl_affine *matrix; /* as in tl_resample_options */
    tl_progress progress;
    void *progress_user;
    tl_reader *displacement;                /* a vector for each voxel of the output; or NULL */
    const tl_affine *displacement_to_index; /* as in tl_resample_options */
    /* For a displacement on another grid: from the output's indices to its own; or NULL. It is then linear
     * between its voxels, and zero outside them. */
    const tl_affine *to_displacement;
    tl_report *report; /* as in tl_file_projection_options */
    /* What it does beyond its matrix joins the displacement, as by tl_transform_displacements; or NULL. */
    const tl_transform *transform;
    const tl_affine *placement; /* of the output, for `transform`; NULL: the writer's */
    bool label_linear;          /* reads as tl_resample_labels does */
} tl_file_resample_options;

static inline tl_file_resample_options tl_file_resample_defaults(void)
{
    tl_file_resample_options options = {sizeof options, NULL, NULL, NULL, NULL, NULL,
                                        NULL,           NULL, NULL, NULL, false};
    return options;
}

/* The same into every frame of an empty writer, which it leaves to be finished. It takes all of the context's
 * memory, and can order the work so that a turned image is read only once. A picture that stays in its plane
 * is sampled in two dimensions, and its displacement has two components. A time series goes volume by volume,
 * into a writer with as many. */
TL_API tl_status tl_resample_to_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                                     tl_writer *output, const tl_file_resample_options *options,
                                     tl_sampler_info *info, tl_error *error);

#endif
