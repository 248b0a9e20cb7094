/* The norm of a projector, from which gradient methods take their steps. */
#ifndef TOMOLITH_NORM_H
#define TOMOLITH_NORM_H

#include "project.h"

/* The largest singular value, from below. It projects and back projects until that settles, with one volume
 * and one set of projections on the host. Of the options, the views and the progress count. */
TL_API tl_status tl_projector_norm(tl_projector *projector, const tl_apply_options *options, double *norm,
                                   tl_error *error);

#endif
