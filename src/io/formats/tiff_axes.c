#include "io/formats/tiff_description.h"

#include "io/formats/header_text.h"
#include "io/text.h"

typedef struct axes {
    int count; /* of those longer than 1 */
    double product;
} axes;

static void add_axis(axes *self, double length)
{
    self->count += length > 1;
    self->product *= length;
}

static tl_status refuse_series(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the file holds several volumes, such as channels or times, and only one can be read");
}

static tl_status count_imagej(const char *description, double *frames, tl_error *error)
{
    static const char *const KEYS[] = {"channels", "slices", "frames"};
    axes stated = {0, 1};
    for (size_t i = 0; i < TL_COUNT_OF(KEYS); i++)
        add_axis(&stated, tl_imagej_number(description, KEYS[i], 1));
    if (stated.count > 1) return refuse_series(error);
    /* tifffile calls a plain stack's frames channels. Real ones are few, and are shown in colours. */
    enum { MOST_COLOURS = 7 };
    const double channels = tl_imagej_number(description, "channels", 1);
    if (channels > 1 && channels <= MOST_COLOURS &&
        (strstr(description, "\nmode=composite") || strstr(description, "\nmode=color")))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its ImageJ description gives %.0f channels in colour, and only one can be read; if "
                       "they are slices, save them as such",
                       channels);
    *frames = tl_imagej_number(description, "images", 1);
    return TL_OK;
}

/* Programs that split or crop a stack often copy this description, so it counts only where it fits the pages.
 */
static tl_status count_tifffile(const char *list, const int64_t shape[3], double *frames, tl_error *error)
{
    const bool has_one_directory = strstr(list, "\"truncated\": true") != NULL;
    axes stated = {-(shape[1] > 1) - (shape[2] > 1), 1};
    for (double length = 0; (list = tl_take_numbers(list, &length, 1));) add_axis(&stated, length);
    const double count = stated.product / (double)(shape[1] * shape[2]);
    if (has_one_directory) *frames = count;
    if (has_one_directory && shape[0] > 1) return refuse_series(error);
    return stated.count > 1 && (has_one_directory || count == (double)shape[0]) ? refuse_series(error)
                                                                                : TL_OK;
}

static tl_status check_ome(const char *description, int64_t pages, tl_error *error)
{
    static const char *const SIZES[] = {" SizeZ=\"", " SizeC=\"", " SizeT=\""};
    axes stated = {0, 1};
    for (size_t i = 0; i < TL_COUNT_OF(SIZES); i++) {
        const char *size = strstr(description, SIZES[i]);
        if (size) add_axis(&stated, tl_parse_number(size + strlen(SIZES[i]), NULL));
    }
    return stated.count > 1 && stated.product == (double)pages ? refuse_series(error) : TL_OK;
}

tl_status tl_tiff_count_frames(const char *description, const int64_t shape[3], double *frames,
                               tl_error *error)
{
    static const char SHAPED[] = "{\"shape\": [";
    *frames = 1;
    if (tl_is_imagej_description(description)) return count_imagej(description, frames, error);
    if (tl_starts_with(description, SHAPED))
        return count_tifffile(description + strlen(SHAPED), shape, frames, error);
    return strstr(description, "<OME") ? check_ome(description, shape[0], error) : TL_OK;
}
