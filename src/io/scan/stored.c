#include "io/scan/stored.h"

#include "io/scan/geometry.h"

#include <inttypes.h>
#include <math.h>

static double span_of(const double *angles, int64_t count)
{
    const tl_range range = tl_range_of(angles, count);
    return range.high - range.low;
}

/* No round number of degrees comes this near to one of the first multiples of pi. */
static bool is_half_turns(double radians)
{
    enum { MOST_HALF_TURNS = 16 };
    const double count = round(radians / TL_PI);
    return count >= 1 && count <= MOST_HALF_TURNS && fabs(radians - count * TL_PI) < 1e-4;
}

bool tl_settle_angle_unit(const tl_settings *settings, double *angles, int64_t count, tl_notes *notes)
{
    const bool is_stated = tl_has(settings, TL_KEY_ANGLE_UNIT);
    const double span = span_of(angles, count);
    const bool in_radians =
        is_stated
            ? tl_setting_or(settings, TL_KEY_ANGLE_UNIT, 0, 0) == TL_CHOICE_RADIANS
            : count > 2 && (is_half_turns(span) || is_half_turns(span * (double)count / (double)(count - 1)));
    for (int64_t view = 0; in_radians && view < count; view++) angles[view] = tl_degrees(angles[view]);
    if (in_radians && !is_stated) tl_note(notes, "the angles are in radians, as they span a multiple of pi");
    return is_stated || in_radians;
}

static tl_status take_angles(const tl_settings *settings, tl_stored_scan *data, tl_error *error)
{
    /* A stage at rest jitters by less than the first. In radians, a scan rarely spans more than the second.
     */
    const double least_degrees = 0.01, most_radians = 2.25 * TL_PI;
    enum { FEW_VIEWS = 8 };
    const char *name = data->projections->name,
               *remedy = "give range, list or file under [angles] in a scan file";
    if (*data->unknown_angles.message)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s; %s", name, data->unknown_angles.message, remedy);
    if (data->angle_count < 2) return TL_OK;
    const bool has_unit =
        !data->lacks_angle_unit ||
        tl_settle_angle_unit(settings, data->degrees, data->angle_count, &data->angle_notes);
    const double span = span_of(data->degrees, data->angle_count);
    if (span < least_degrees)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the angle of every view is %s; %s", name,
                       tl_rounded_number(data->degrees[0], 4).text, remedy);
    if (has_unit) return TL_OK;
    if (span < most_radians && data->angle_count >= FEW_VIEWS)
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s: its angles have no unit and span only %s; give unit = \"radians\" or \"degrees\" under "
            "[angles] in a scan file",
            name, tl_rounded_number(span, 4).text);
    tl_note(&data->angle_notes, "the stored angles are in degrees");
    return TL_OK;
}

static tl_status take_flips(tl_settings *settings, const tl_stored_scan *data, tl_error *error)
{
    const bool states_rows = tl_has(settings, TL_KEY_FLIP_ROWS),
               states_columns = tl_has(settings, TL_KEY_FLIP_COLUMNS);
    if (*data->unknown_flips.message && !states_rows && !states_columns)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: %s; give flip_rows and flip_columns under [data] in a scan file",
                       data->projections->name, data->unknown_flips.message);
    if (data->flip_rows && !states_rows) TL_TRY(tl_set_number(settings, TL_KEY_FLIP_ROWS, true, error));
    if (data->flip_columns && !states_columns)
        TL_TRY(tl_set_number(settings, TL_KEY_FLIP_COLUMNS, true, error));
    return TL_OK;
}

tl_status tl_take_stored(tl_settings *settings, tl_stored_scan *data, tl_error *error)
{
    if (tl_has(settings, TL_KEY_VECTORS)) return TL_OK;
    if (*data->unknown_pixel.message && !tl_has(settings, TL_KEY_PIXEL))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s; give pixel under [detector] in a scan file",
                       data->projections->name, data->unknown_pixel.message);
    if (data->is_rolled && !tl_places_views(settings) && !tl_has(settings, TL_KEY_ROLL))
        tl_set_auto(settings, TL_KEY_ROLL);
    TL_TRY(take_flips(settings, data, error));
    return tl_sets_angles(settings) ? TL_OK : take_angles(settings, data, error);
}

tl_status tl_check_written(const tl_settings *settings, const tl_stored_scan *data, tl_error *error)
{
    if (!data->written) return TL_OK;
    const int64_t first = (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 0, 0);
    const int64_t count = data->projections->info.shape[0];
    int64_t missing = 0, earliest = 0;
    for (int64_t frame = count - 1; frame >= 0; frame--) {
        missing += data->written[first + frame] == 0;
        if (data->written[first + frame] == 0) earliest = first + frame;
    }
    if (missing == 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s: %" PRId64 " of the %" PRId64 " projections were never written, from number %" PRId64
                   "; allow_missing (--allow-missing) goes on without them, and frames under [data] in a "
                   "scan file chooses others",
                   data->projections->name, missing, count, earliest);
}

tl_status tl_check_linear(const tl_settings *settings, const tl_stored_scan *data, tl_error *error)
{
    for (const tl_reader *layer = data->projections; layer; layer = layer->inner)
        if (layer->is_nonlinear && !tl_has(settings, TL_KEY_VALUES))
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "%s: its pixels are logarithmic, inverted or made for display, on a scale that it does "
                "not state; convert them, or give values (--values) to take them as they are",
                layer->name);
    return TL_OK;
}
