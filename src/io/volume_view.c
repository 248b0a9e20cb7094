#include "io/volume_view.h"

static tl_status read_volume(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const int64_t frame = ((tl_volume_view *)reader)->first_frame + start[0];
    tl_array all = *into;
    all.axes = 4;
    all.shape[3] = reader->info.channels;
    return tl_reader_read(reader->inner, (int64_t[]){frame, start[1], start[2]}, &all, error);
}

tl_volume_view tl_view_volume(tl_reader *series, int64_t volume)
{
    static const tl_reader_kind KIND = {.read = read_volume, .delegates = true};
    tl_volume_view view = {.reader = {&KIND, series->name, series->info, .inner = series}};
    view.reader.info.shape[0] /= series->info.time.volumes;
    view.reader.info.time.volumes = 1;
    view.first_frame = volume * view.reader.info.shape[0];
    return view;
}

tl_status tl_expect_one_volume(const tl_reader *reader, tl_error *error)
{
    if (reader->info.time.volumes == 1) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s holds a series of volumes, where one is needed", reader->name);
}
