/* From bands to an axis: a search of every column on a coarse level, and then least squares on finer ones. */
#pragma once

#include "estimate/centre/bands.h"
#include <tomolith/centre.h>

/* A smaller lead counts as no answer. */
#define TL_LEAST_LEAD 0.25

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

/* As tl_dataset_find_centre, but every failure is one. */
tl_status tl_search_dataset(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                            tl_error *error);

/* The whole of it, for a scan that is a plain turn. */
tl_status tl_estimate_axis(const tl_centre_input *input, tl_centre_report *report, tl_error *error);
