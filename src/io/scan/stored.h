/* What a file of projections says of its scan, where the settings do not overrule it. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"

/* Brings the angles into degrees, and makes the file's flips and roll the settings' defaults. It fails if the
 * file lacks a fact that the settings do not supply either. */
tl_status tl_take_stored(tl_settings *settings, tl_stored_scan *data, tl_error *error);

/* Fails if any of the chosen projections was never written. */
tl_status tl_check_written(const tl_settings *settings, const tl_stored_scan *data, tl_error *error);

/* Fails if the projections say that they are no intensities, and the settings do not say what they are. */
tl_status tl_check_linear(const tl_settings *settings, const tl_stored_scan *data, tl_error *error);

/* Brings angles whose file states no unit into degrees, and returns whether their unit is known: from the
 * settings, or since they are whole half turns in radians, which `notes` then tell. */
bool tl_settle_angle_unit(const tl_settings *settings, double *angles, int64_t count, tl_notes *notes);
