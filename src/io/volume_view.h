/* One volume of a time series, as a reader of its own. */
#pragma once

#include "io/reader.h"

/* It borrows the series, and is not to be freed. */
typedef struct tl_volume_view {
    tl_reader reader;
    int64_t first_frame;
} tl_volume_view;

tl_volume_view tl_view_volume(tl_reader *series, int64_t volume);

/* Refuses a time series. */
tl_status tl_expect_one_volume(const tl_reader *reader, tl_error *error);
