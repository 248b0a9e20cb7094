#include "io/scan/frames.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

static tl_status drop_unwritten(tl_stored_scan *data, tl_error *error)
{
    const int64_t count = data->projections->info.shape[0];
    int64_t kept = 0, *places = tl_allocate(count, sizeof *places, error);
    if (!places) return TL_ERROR_MEMORY;
    for (int64_t frame = 0; frame < count; frame++)
        if (data->written[frame] != 0) places[kept++] = frame;
    if (kept == 0) { /* which is refused as such */
        free(places);
        return TL_OK;
    }
    data->places = (tl_places){.of = places, .count = count, .first_number = -1};
    TL_TRY(tl_reader_select(&data->projections, data->written, 1, error));
    free(data->written);
    data->written = NULL;
    return TL_OK;
}

tl_status tl_find_missing_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error)
{
    data->places.first_number = -1;
    if (!tl_is_on(settings, TL_KEY_ALLOW_MISSING)) return TL_OK;
    if (data->written) return drop_unwritten(data, error);
    const tl_places *places = tl_series_places(data->projections);
    if (!places) return TL_OK;
    data->places = *places;
    if (!places->of) return TL_OK;
    const int64_t frames = data->projections->info.shape[0];
    data->places.of = tl_allocate(frames, sizeof *places->of, error);
    if (!data->places.of) return TL_ERROR_MEMORY;
    memcpy(data->places.of, places->of, (size_t)frames * sizeof *places->of);
    return TL_OK;
}

/* Names count from 0 or from 1. Returns how many are missing before the first, or -1 if they do not tell. */
static int64_t missing_at_start(const tl_settings *settings, const tl_places *places, int64_t at_both_ends)
{
    int64_t found = -1;
    for (int64_t base = 0; base <= 1; base++) {
        const int64_t missing = places->first_number - base;
        const bool is_ruled_out = settings->knows_first_number && base != settings->first_number;
        if (missing < 0 || missing > at_both_ends || is_ruled_out) continue;
        if (found >= 0) return -1;
        found = missing;
    }
    return found;
}

tl_status tl_match_views(const tl_settings *settings, const tl_stored_scan *data, const char *source,
                         int64_t views, bool listed, int64_t *first, tl_error *error)
{
    *first = -1;
    if (!data->projections || !tl_is_on(settings, TL_KEY_ALLOW_MISSING)) return TL_OK;
    const char *name = data->projections->name;
    const int64_t frames = data->projections->info.shape[0], planned = tl_planned_frames(data);
    if (data->places.are_unknown && !listed && !tl_has(settings, TL_KEY_COUNT))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: the names do not show which frames are missing; give list or file under [angles] "
                       "in a scan file, or count if the %" PRId64 " views are evenly spread",
                       name, frames);
    if (data->places.are_unknown || (views == frames && (listed || planned == frames))) return TL_OK;
    if (views == planned) *first = 0;
    if (views > planned && views <= TL_MAX_SERIES_FILES)
        *first = missing_at_start(settings, &data->places, views - planned);
    if (*first >= 0 || (views < planned && planned == frames)) return TL_OK;
    if (views < planned)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has %" PRId64 " views with the missing ones, but %s gives %" PRId64, name, planned,
                       source, views);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s gives %" PRId64 " views, but %s spans only %" PRId64
                   " and does not show at which end the rest are missing; describe just those under [angles]",
                   source, views, name, planned);
}

double *tl_present_views(const tl_stored_scan *data, int64_t first, const double *numbers, int64_t each,
                         tl_error *error)
{
    const int64_t frames = data->projections->info.shape[0];
    double *present = tl_allocate(frames * each, sizeof *present, error);
    for (int64_t frame = 0; present && frame < frames; frame++) {
        const int64_t view = first + tl_place_of_frame(data, frame);
        memcpy(present + frame * each, numbers + view * each, (size_t)each * sizeof *present);
    }
    return present;
}

tl_status tl_choose_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error)
{
    if (!tl_has(settings, TL_KEY_FRAMES)) return TL_OK;
    int64_t first = (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 0, 0),
            end = (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 1, 0), count = tl_planned_frames(data);
    if (first >= end || end > count)
        return tl_refuse_setting(settings, TL_KEY_FRAMES, error,
                                 "must be [first, end] with first < end <= %" PRId64
                                 ", the number of frames in %s",
                                 count, data->projections->name);
    if (data->degrees && data->angle_count == count) {
        data->angle_count = end - first;
        memmove(data->degrees, data->degrees + first, (size_t)data->angle_count * sizeof *data->degrees);
    }
    double *kept = tl_allocate(count, sizeof *kept, error);
    if (!kept) return TL_ERROR_MEMORY;
    int64_t *places = data->places.of, present = 0;
    for (int64_t frame = 0; frame < data->projections->info.shape[0]; frame++) {
        const int64_t place = places ? places[frame] : frame;
        if (place < first || place >= end) continue;
        kept[frame] = 1;
        if (places) places[present] = place - first;
        present++;
    }
    data->places.count = end - first;
    data->places.first_number = -1;
    const tl_status status = present ? tl_reader_select(&data->projections, kept, 1, error)
                                     : tl_refuse_setting(settings, TL_KEY_FRAMES, error, "are all missing");
    free(kept);
    return status;
}
