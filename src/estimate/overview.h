/* A whole scan's corrected line integrals, on coarse pixels. Neither the volume that is asked for nor the
 * budget changes them, so what is fitted to them is the same for every part of a volume. */
#pragma once

#include "backend/backend.h"
#include "core/progress.h"
#include "io/scratch.h"
#include "ops/fbp/field.h"
#include <tomolith/dataset.h>

typedef struct tl_fit_input {
    /* A copy, for one device, whose warnings nobody takes. A stated budget shrinks by the arrays that it
     * holds.
     */
    tl_context context;
    tl_dataset_info data;
    const tl_array *projections, *flats, *darks; /* in place of the data's readers; or NULL */
    tl_corrections corrections;
    const char *beside;        /* where large arrays may lie in files; or NULL */
    tl_progress_span progress; /* only so that the work can be stopped */
} tl_fit_input;

/* Contiguous floats on the host. It starts zeroed. */
typedef struct tl_held {
    tl_array array;
    tl_scratch scratch;
} tl_held;

tl_status tl_hold(tl_fit_input *input, const int64_t shape[3], tl_held *held, tl_error *error);
void tl_let_go(tl_fit_input *input, tl_held *held);

/* Those that lie in memory. */
static inline int64_t tl_held_bytes(const tl_held *held)
{
    return held->scratch.memory && !held->scratch.mapped ? tl_byte_count(held->array.shape, TL_FLOAT32) : 0;
}

/* For the kernels. Rounding follows the budget and could tip a fitted digit, so all but small ones are cut to
 * the same size. */
tl_context tl_steady_context(const tl_fit_input *input);

typedef struct tl_overview {
    tl_scan *scan; /* upright */
    int64_t bin[2];
    tl_held lines;
    tl_grid grid; /* the scan's usual one */
    tl_field field;
} tl_overview;

/* Free it even if this fails. */
tl_status tl_take_overview(tl_fit_input *input, int64_t most_columns, tl_overview *overview, tl_error *error);
void tl_overview_free(tl_fit_input *input, tl_overview *overview);

/* Filtered back projection of `lines`, in the overview's shape, with a smooth filter. Voxels that are too far
 * from the axis to have all their rays become zero. */
tl_status tl_reconstruct_overview(tl_fit_input *input, const tl_overview *overview, const tl_array *lines,
                                  const tl_grid *grid, const tl_array *volume, tl_error *error);

/* Of a contiguous array's positive values: the largest, and their mean when each is weighted by itself. Or 0.
 */
double tl_peak_value(const tl_array *array);
double tl_typical_value(const tl_array *values);

/* So that it is short to type, and the same on every device. */
double tl_to_digits(double number, int digits);
