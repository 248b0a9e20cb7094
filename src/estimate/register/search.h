/* From coarse to fine, and from one start after another, until a match is found. */
#pragma once

#include "estimate/register/objective.h"

/* How much of the data a level uses, if it has the choice. */
typedef enum tl_effort { TL_QUICK, TL_POLISHING, TL_THOROUGH } tl_effort;

/* What is asked of one level. */
typedef struct tl_visit {
    int level; /* 0 is the finest */
    tl_transform_model model;
    tl_effort effort;
} tl_visit;

typedef struct tl_search {
    /* Sets up the objective for transforms near the result's, and sets the result's overlap. If this level
     * cannot be compared, it sets the verdict instead. */
    tl_status (*prepare)(void *self, tl_visit visit, tl_objective *objective, tl_registration *result,
                         tl_error *error);
    void *self;
    int levels;
    int judged_levels;          /* the finest few, which have enough detail to prove a match */
    bool has_more_data;         /* than the last visit used; `prepare` sets it */
    tl_vector centre_to_centre; /* from the fixed image's to the moving one's */
} tl_search;

tl_status tl_import_register_options(const tl_context *context, const tl_register_options *theirs,
                                     const tl_registration *result, tl_register_options *ours,
                                     tl_error *error);

tl_status tl_run_search(tl_search *search, const tl_register_options *options, tl_registration *result,
                        tl_error *error);
