/* The part of a dataset that a job needs, in host memory. */
#pragma once

#include "ops/correct/correct.h"
#include <tomolith/dataset.h>

typedef struct tl_window_data {
    tl_array flats, darks; /* absent if their data is NULL */
} tl_window_data;

/* Fills an array of the window's shape. */
tl_status tl_read_frames(tl_reader *reader, tl_scan_window window, tl_progress_span progress,
                         const tl_array *frames, tl_error *error);

/* Free the data even if this fails. */
tl_status tl_read_fields(const tl_dataset_info *data, tl_scan_window window, tl_progress_span progress,
                         tl_window_data *read, tl_error *error);
void tl_window_data_free(tl_window_data *read);

/* Decides the values, as tl_import_measurement and tl_check_values would from the whole projections. */
tl_status tl_settle_dataset_values(tl_dataset_info *data, tl_error *error);

/* Does that too. Where an air level is needed and none is stated, it sets what the whole projections would
 * give. */
tl_status tl_settle_dataset_levels(tl_dataset_info *data, tl_error *error);
