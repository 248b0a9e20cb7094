/* The projector as a solver's operator. */
#pragma once

#include "solve/operator.h"
#include <tomolith/project.h>

/* It needs its space and its scan for as long as it lives. */
typedef struct tl_system_matrix {
    tl_operator linear;
    const tl_scan *scan;
    tl_grid grid;
    tl_model model;
    tl_projector *plan;
    int64_t slabs; /* of the volume; or 0 */
} tl_system_matrix;

/* With no `bytes`, the vectors are where the kernels run. Otherwise they are on the host, and go to the
 * device in slabs that take about that much there. Free its plan even if this fails. */
void tl_open_system_matrix(tl_system_matrix *self, tl_vector_space *space, const tl_scan *scan,
                           const tl_grid *grid, tl_model model, int64_t bytes);
