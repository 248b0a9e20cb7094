/* Data Exchange, with what the APS's tomoscan states in place of darks, flats or angles that it did not take.
 */
#include "core/memory.h"
#include "io/formats/hdf5/scan.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

/* `group` is the exchange group, and `field` lies in the acquisition's beside it. */
static tl_hdf5_name in_acquisition(const char *group, const char *field)
{
    tl_hdf5_name name = tl_hdf5_beside(group, "");
    name.text[strlen(name.text) - 1] = 0;
    return tl_hdf5_inside(tl_hdf5_beside(name.text, "process/acquisition").text, field);
}

/* The attribute names the axes from the slowest, as in "theta:y:x". Free `written` even if this fails. */
static tl_status open_frames(tl_hdf5_scan *scan, const char *name, tl_reader **reader, tl_hdf5_frames *frames)
{
    TL_TRY(tl_hdf5_open_dataset(scan, name, "HDF5 (Data Exchange)", reader));
    tl_hdf5_name axes = tl_hdf5_text_attribute(&scan->file, name, "axes");
    int x = -1, y = -1, count = 0;
    char *rest = NULL;
    for (char *axis = strtok_r(axes.text, ":, ", &rest); axis; axis = strtok_r(NULL, ":, ", &rest), count++) {
        if (tl_same_word(axis, "x")) x = count;
        if (tl_same_word(axis, "y")) y = count;
    }
    if (count != 3 || (*reader)->info.axes != 3 || x < 0 || y < 0) {
        x = 2;
        y = 1;
    }
    if (x != 2) TL_TRY(tl_reader_swap_axes(reader, x, 2, scan->error));
    if ((y == 2 ? x : y) == 0) TL_TRY(tl_reader_swap_axes(reader, 0, 1, scan->error));
    return scan->is_array ? TL_OK : tl_hdf5_inspect_frames(&scan->file, name, 3 - x - y, frames, scan->error);
}

/* A detector's software makes the dataset whether or not it will take any. */
static bool has_frames(tl_hdf5_file *file, const char *name)
{
    int64_t shape[3];
    if (tl_hdf5_shape(file, name, shape) < 0) return tl_hdf5_has(file, name);
    const hid_t dataset = tl_hdf5_open_object(file, name);
    const bool is_empty = shape[0] == 0 || shape[1] == 0 || shape[2] == 0 || tl_hdf5_is_empty(dataset);
    tl_hdf5_release(dataset);
    return !is_empty;
}

static tl_status open_field(tl_hdf5_scan *scan, const char *group, bool is_dark)
{
    tl_stored_scan *stored = scan->stored;
    tl_reader **reader = is_dark ? &stored->darks : &stored->flats;
    const tl_hdf5_name name = tl_hdf5_inside(group, is_dark ? "data_dark" : "data_white");
    bool is_blank = true;
    if (has_frames(&scan->file, name.text)) {
        tl_hdf5_frames frames = {0};
        tl_status status = open_frames(scan, name.text, reader, &frames);
        if (status == TL_OK) status = tl_hdf5_keep_written(scan, reader, &frames, &is_blank);
        free(frames.written);
        TL_TRY(status);
    }
    if (!is_blank) return TL_OK;
    const tl_hdf5_name field =
        in_acquisition(group, is_dark ? "dark_fields/dark_field_value" : "flat_fields/flat_field_value");
    if (tl_hdf5_is_unreachable(&scan->file, field.text))
        return tl_hdf5_refuse_dataset(&scan->file, field.text, scan->error);
    const double level = tl_hdf5_number(&scan->file, field.text, 0);
    if (!(level > 0 && level < FLT_MAX)) return TL_OK;
    tl_reader_free(*reader);
    return tl_open_constant(scan->path, level, stored->projections->info.shape, reader, scan->error);
}

static tl_status take_stated_angles(tl_hdf5_scan *scan, const char *group)
{
    tl_stored_scan *stored = scan->stored;
    const tl_hdf5_name step_name = in_acquisition(group, "rotation/rotation_step");
    const int64_t views = stored->projections->info.shape[stored->projections->info.axes < 3];
    const double unit = tl_hdf5_angle_unit(&scan->file, step_name.text), scale = unit > 0 ? unit : 1;
    const double step = tl_hdf5_number(&scan->file, step_name.text, 0);
    const double start =
        tl_hdf5_number(&scan->file, tl_hdf5_beside(step_name.text, "rotation_start").text, 0);
    const tl_hdf5_name count_name = tl_hdf5_beside(step_name.text, "num_angles");
    const double planned = tl_hdf5_number(&scan->file, count_name.text, (double)views);
    if (step == 0) return TL_OK;
    /* Nothing says whether the scan was stopped, or which frames were dropped. */
    if (planned != (double)views) {
        tl_set_message(&stored->unknown_angles, "it has %" PRId64 " views, but %s is %s", views,
                       count_name.text, tl_exact_number(planned).text);
        return TL_OK;
    }
    free(stored->degrees);
    stored->degrees = tl_allocate(views, sizeof *stored->degrees, scan->error);
    if (!stored->degrees) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < views; view++)
        stored->degrees[view] = scale * (start + (double)view * step);
    stored->angle_count = views;
    stored->lacks_angle_unit = false;
    stored->unknown_angles.message[0] = stored->angle_notes.text[0] = 0;
    return TL_OK;
}

static tl_status open_rest(tl_hdf5_scan *scan, const char *group, tl_hdf5_frames *frames)
{
    TL_TRY(open_field(scan, group, false));
    TL_TRY(open_field(scan, group, true));
    TL_TRY(tl_hdf5_note_unwritten(scan, frames));
    TL_TRY(tl_hdf5_load_angles(scan, tl_hdf5_inside(group, "theta").text));
    if (*scan->stored->unknown_angles.message || tl_hdf5_turns(scan->stored)) return TL_OK;
    return take_stated_angles(scan, group);
}

tl_status tl_hdf5_open_exchange(tl_hdf5_scan *scan, const char *group)
{
    tl_hdf5_frames frames = {0};
    scan->stored->is_scan = true;
    tl_status status =
        open_frames(scan, tl_hdf5_inside(group, "data").text, &scan->stored->projections, &frames);
    if (status == TL_OK && !scan->is_array) status = open_rest(scan, group, &frames);
    free(frames.written);
    return status;
}
