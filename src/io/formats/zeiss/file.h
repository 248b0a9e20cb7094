/* The numbers in a Zeiss file, each of which has a stream of its own. Sentences leave the file's name to the
 * caller. */
#pragma once

#include "io/formats/zeiss/ole.h"

/* The stream's first `count` numbers, which are TL_UINT32 or TL_FLOAT32. If it is missing or empty, they keep
 * their values. */
tl_status tl_zeiss_numbers(const tl_ole *ole, const char *name, tl_type type, double *numbers, int64_t count,
                           tl_error *error);

/* Of the images that were taken. */
tl_status tl_zeiss_shape(const tl_ole *ole, int64_t shape[3], tl_error *error);
