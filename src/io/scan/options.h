/* A caller's options, which replace the keys of the same names. */
#pragma once

#include "io/scan/settings.h"
#include <tomolith/dataset.h>

/* Whether they can stand in for a scan file. */
bool tl_options_give_geometry(const tl_dataset_options *options);

/* All but the axis column and the roll, whose defaults depend on the data. */
tl_status tl_override_settings(const tl_dataset_options *options, tl_settings *settings, tl_error *error);
