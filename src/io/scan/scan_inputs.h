/* The files that a scan is read from. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"

/* Adds the scan file, or the scanner's files, and the lists of angles or vectors that they name. */
tl_status tl_list_settings_inputs(tl_inputs *inputs, const tl_settings *settings, tl_error *error);

/* Adds those and the data's files to a job's list. */
tl_status tl_watch_scan(tl_inputs *inputs, const tl_settings *settings, const tl_stored_scan *data,
                        tl_error *error);
