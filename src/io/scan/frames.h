/* The frames that a scan uses: those that the key `frames` chooses, without any that were dropped. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"

/* Fills `data->places`, from a series' names or from the frames that a file never got. */
tl_status tl_find_missing_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error);

/* The projections together with those that are missing between them. */
static inline int64_t tl_planned_frames(const tl_stored_scan *data)
{
    return data->places.of ? data->places.count : data->projections->info.shape[0];
}

static inline int64_t tl_place_of_frame(const tl_stored_scan *data, int64_t frame)
{
    return data->places.of ? data->places.of[frame] : frame;
}

/* `source` gives `views`, one by one if they are `listed`. `*first` becomes the view at place 0, or -1 if
 * each view should simply have a frame. */
tl_status tl_match_views(const tl_settings *settings, const tl_stored_scan *data, const char *source,
                         int64_t views, bool listed, int64_t *first, tl_error *error);

/* Of `numbers`, which has `each` for a view, the views that have a frame; for free(). */
double *tl_present_views(const tl_stored_scan *data, int64_t first, const double *numbers, int64_t each,
                         tl_error *error);

/* Keeps the projections that `frames` names, and their stored angles. */
tl_status tl_choose_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error);
