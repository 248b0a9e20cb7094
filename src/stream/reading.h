/* The part of a dataset that a job needs, in host memory. */
#pragma once

#include "prepare/correct.h"
#include <tomolith/dataset.h>

typedef struct tl_window_data {
    tl_array projections, flats, darks; /* absent if their data is NULL */
} tl_window_data;

/* Free the data even if this fails. */
tl_status tl_read_window(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error);
/* The same without the projections. */
tl_status tl_read_fields(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error);
void tl_window_data_free(tl_window_data *read);

/* The dataset's air level. Where one is needed and none is stated, it is what the whole projections would
 * give, from a few views. */
tl_status tl_dataset_air(tl_context *context, const tl_dataset_info *data, double *air, tl_error *error);
