#include "io/scan/dataset.h"

#include "io/path.h"

static bool names_frames(tl_key key)
{
    return key == TL_KEY_PROJECTIONS || key == TL_KEY_FLATS || key == TL_KEY_DARKS;
}

tl_status tl_list_settings_inputs(tl_inputs *inputs, const tl_settings *settings, tl_error *error)
{
    const int64_t first = inputs->count;
    /* Without a scan file, the path is that of the projections. */
    if (settings->path && !tl_is_folder(settings->path)) TL_TRY(tl_list_input(inputs, settings->path, error));
    TL_TRY(tl_merge_inputs(inputs, &settings->inputs, error));
    for (tl_key key = 0; key < TL_KEY_END; key++)
        if (settings->of[key].path && !names_frames(key))
            TL_TRY(tl_list_array_inputs(inputs, settings->of[key].path, error));
    for (int64_t i = first; i < inputs->count; i++) inputs->items[i].is_loaded = true;
    return TL_OK;
}

tl_status tl_watch_scan(tl_inputs *inputs, const tl_settings *settings, const tl_stored_scan *data,
                        tl_error *error)
{
    tl_inputs described = {0};
    tl_status status = tl_list_settings_inputs(&described, settings, error);
    if (status == TL_OK) status = tl_watch_inputs(inputs, &described, error);
    tl_clear_inputs(&described);
    TL_TRY(status);
    const tl_dataset_info frames = {
        .projections = data->projections, .flats = data->flats, .darks = data->darks};
    return tl_watch_dataset(inputs, &frames, error);
}

tl_status tl_inputs_add_dataset(tl_inputs *inputs, const tl_dataset *dataset, tl_error *error)
{
    return tl_watch_scan(inputs, &dataset->settings, &dataset->data, error);
}
