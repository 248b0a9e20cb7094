/* From bands to an axis: a search of every column on a coarse level, and then least squares on finer ones. */
#pragma once

#include "estimate/centre/bands.h"
#include <tomolith/centre.h>

/* A smaller lead counts as no answer. */
#define TL_LEAST_LEAD 0.25
/* In pixels, as between the two sides of an axis that is half a pixel out. It halves the confidence. */
#define TL_HARMFUL_MOTION 1.0

typedef struct tl_sighting {
    tl_axis axis;
    int64_t level;
    double lead; /* over the best rival, as a share of its own score; 0 if nothing stood out */
} tl_sighting;

/* Where the roll is sought, this also tries those that shift the bands against each other. */
tl_status tl_search_axis(const tl_bands *bands, tl_sighting *sighting, tl_error *error);

typedef struct tl_axis_fit {
    tl_axis axis, errors; /* the errors are infinite for what the bands do not pin down */
} tl_axis_fit;

/* Works down from `level`, and keeps the level that is surest. */
tl_status tl_refine_axis(const tl_bands *bands, tl_axis start, int64_t level, tl_axis_fit *fit,
                         tl_error *error);

/* What opposite rays say of the sense in which a scan's angles run. */
typedef enum tl_sense {
    TL_SENSE_OPEN, /* the other fits as well, as a mirror image does; or neither fits */
    TL_SENSE_RIGHT,
    TL_SENSE_WORSE, /* the other surely fits better */
    TL_SENSE_WRONG  /* and so far that the picture suffers */
} tl_sense;

/* The whole of it, for a scan that is a plain turn. The report is of the other sense if the scan's is
 * wrong, or is worse and only assumed. */
tl_status tl_estimate_axis(const tl_centre_input *input, tl_centre_report *report, tl_sense *sense,
                           tl_error *error);

/* Fails if views that lie `motion` pixels apart agree without the scan's shifts, or with their opposites.
 * Only a failure changes `error`. */
tl_status tl_check_shifts(const tl_centre_input *input, double motion, tl_error *error);

/* As tl_dataset_find_centre, but every failure is one. `*is_contradicted` says that the projections did tell,
 * and against what the scan states. */
tl_status tl_search_dataset(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                            bool *is_contradicted, tl_error *error);
