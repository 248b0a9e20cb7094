/* The keys under [data] that choose frames and turn them over. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"

/* Keeps the projections that `frames` names, and their stored angles. */
tl_status tl_choose_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error);

/* Applies flip_rows and flip_columns. `*reader` may be NULL. */
tl_status tl_flip_frames(const tl_settings *settings, tl_reader **reader, tl_error *error);
