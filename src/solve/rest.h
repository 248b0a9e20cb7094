/* A small region is solved for with narrow margins. The rest of the object is found on a coarse grid, and its
 * projections are taken from the data. */
#pragma once

#include "solve/solving.h"

/* For a job that has a `coarse_voxel`. `strength` is for tv on that grid. With weights, the region's own
 * sensitivity may be far from the whole object's, so it returns that; and otherwise 0. */
double tl_subtract_rest(tl_solving *job, double strength);

/* After that and the start, this leaves the job with just the columns that see its grid. */
void tl_drop_other_rays(tl_solving *job);
