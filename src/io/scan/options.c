#include "io/scan/dataset.h"

#include "core/numbers.h"

bool tl_options_give_geometry(const tl_dataset_options *options)
{
    return options->source_to_axis != TL_UNSET || options->source_to_detector != TL_UNSET ||
           options->pixel[0] != TL_UNSET || options->range_degrees != TL_UNSET;
}

static tl_status apply_geometry(const tl_dataset_options *options, tl_settings *settings, tl_error *error)
{
    const struct {
        tl_key key;
        const double *numbers;
        int64_t count;
    } given[] = {
        {TL_KEY_SOURCE_TO_AXIS, &options->source_to_axis, 1},
        {TL_KEY_SOURCE_TO_DETECTOR, &options->source_to_detector, 1},
        {TL_KEY_PIXEL, options->pixel, options->pixel[1] == TL_UNSET ? 1 : 2},
        {TL_KEY_CENTRAL_ROW, &options->central_row, 1},
        {TL_KEY_RANGE, &options->range_degrees, 1},
    };
    for (size_t i = 0; i < TL_COUNT_OF(given); i++)
        if (given[i].numbers[0] != TL_UNSET)
            TL_TRY(tl_override_numbers(settings, given[i].key, given[i].numbers, given[i].count, error));
    if (options->source_to_axis == TL_UNSET && options->source_to_detector == TL_UNSET) return TL_OK;
    if (!tl_has(settings, TL_KEY_BEAM)) TL_TRY(tl_set_number(settings, TL_KEY_BEAM, TL_CHOICE_CONE, error));
    return tl_check_beam(settings, error);
}

static tl_status apply_field(tl_settings *settings, tl_key key, const char *path, double value,
                             tl_error *error)
{
    const char *name = key == TL_KEY_FLATS ? "flats" : "darks";
    if (!path && value == TL_UNSET) return TL_OK;
    if (path && (value != TL_UNSET || !*path))
        return TL_FAIL(error, TL_ERROR_INPUT, "the %s must be either files or a number", name);
    if (tl_setting_or(settings, TL_KEY_VALUES, 0, TL_VALUES_AUTO) == TL_VALUES_LINE_INTEGRALS)
        return tl_refuse_setting(settings, TL_KEY_VALUES, error, "are line integrals, which take no %s",
                                 name);
    if (!path) return tl_override_numbers(settings, key, &value, 1, error);
    tl_set_path(settings, key, tl_new_text(error, "%s", path));
    return settings->of[key].path ? TL_OK : TL_ERROR_MEMORY;
}

tl_status tl_override_settings(const tl_dataset_options *options, tl_settings *settings, tl_error *error)
{
    TL_TRY(apply_geometry(options, settings, error));
    if ((unsigned)options->values > TL_VALUES_LINE_INTEGRALS)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no kind of values number %d", (int)options->values);
    if (options->values != TL_VALUES_AUTO)
        TL_TRY(tl_set_number(settings, TL_KEY_VALUES, options->values, error));
    if (options->air != 0) TL_TRY(tl_override_numbers(settings, TL_KEY_AIR, &options->air, 1, error));
    TL_TRY(apply_field(settings, TL_KEY_FLATS, options->flats, options->flat_value, error));
    TL_TRY(apply_field(settings, TL_KEY_DARKS, options->darks, options->dark_value, error));
    if (options->flip_rows) TL_TRY(tl_set_number(settings, TL_KEY_FLIP_ROWS, true, error));
    if (options->flip_columns) TL_TRY(tl_set_number(settings, TL_KEY_FLIP_COLUMNS, true, error));
    return options->allow_missing ? tl_set_number(settings, TL_KEY_ALLOW_MISSING, true, error) : TL_OK;
}
