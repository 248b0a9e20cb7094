/* From coarse to fine, and from one start after another, until a match is found. */
#pragma once

#include "estimate/register/objective.h"

/* What is asked of one level. */
typedef struct tl_visit {
    int level; /* 0 is the finest */
    tl_transform_model model;
    bool thorough; /* the result is too uncertain, so use more of the data */
} tl_visit;

typedef struct tl_search {
    /* Sets up the objective for transforms near the result's, and sets the result's overlap. If this level
     * cannot be compared, it sets the verdict instead. */
    tl_status (*prepare)(void *self, tl_visit visit, tl_objective *objective, tl_registration *result,
                         tl_error *error);
    void *self;
    int levels;
    bool has_more_data;         /* for a thorough visit; `prepare` may change it */
    tl_vector centre_to_centre; /* from the fixed image's to the moving one's */
} tl_search;

tl_status tl_import_register_options(const tl_context *context, const tl_register_options *theirs,
                                     const tl_registration *result, tl_register_options *ours,
                                     tl_error *error);

tl_status tl_run_search(tl_search *search, const tl_register_options *options, tl_registration *result,
                        tl_error *error);
