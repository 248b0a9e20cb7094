/* Scans, grids, files and devices as JSON. */
#include "geometry/scan.h"
#include "io/reader.h"
#include "job/json/json.h"
#include "job/stitch.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

static json_t *shape_json(const int64_t shape[3])
{
    return json_pack("[III]", (json_int_t)shape[0], (json_int_t)shape[1], (json_int_t)shape[2]);
}

enum { MOST_NUMBERS = 40000 }; /* at up to 25 bytes each, they stay within the room that a recipe has */

static json_t *numbers_json(const double *numbers, int64_t count)
{
    if (count > MOST_NUMBERS) return json_null();
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++) list = tl_json_appended(list, json_real(numbers[i]));
    return list;
}

json_t *tl_json_of_grid(const tl_grid *grid)
{
    return json_pack("{s:o, s:o, s:o}", "size", shape_json(grid->size), "voxel", numbers_json(grid->voxel, 3),
                     "centre", numbers_json(grid->centre, 3));
}

json_t *tl_json_of_device(const tl_device_info *device)
{
    return json_pack("{s:s, s:o, s:I, s:I}", "name", device->name, "description",
                     tl_json_string(device->description), "memory_bytes", (json_int_t)device->memory,
                     "threads", (json_int_t)device->threads);
}

static json_t *largest_shift_json(const tl_scan_options *scan)
{
    if (!scan->shifts) return json_null();
    double largest[TL_SHIFT_NUMBERS] = {0};
    for (int64_t i = 0; i < scan->views * TL_SHIFT_NUMBERS; i++)
        largest[i % TL_SHIFT_NUMBERS] = fmax(largest[i % TL_SHIFT_NUMBERS], fabs(scan->shifts[i]));
    return numbers_json(largest, TL_SHIFT_NUMBERS);
}

json_t *tl_json_of_scan(const tl_scan *scan)
{
    tl_scan_options given = tl_scan_defaults();
    tl_scan_describe(scan, &given);
    const bool is_cone = given.beam == TL_BEAM_CONE;
    json_t *report =
        json_pack("{s:s, s:I, s:I, s:I, s:b, s:b}", "beam", is_cone ? "cone" : "parallel", "views",
                  (json_int_t)given.views, "rows", (json_int_t)given.rows, "columns",
                  (json_int_t)given.columns, "curved", given.curved, "clip_rays", given.clip_rays);
    if (!given.degrees) return report;
    double span[2] = {INFINITY, -INFINITY};
    for (int64_t view = 0; view < given.views; view++) {
        span[0] = fmin(span[0], given.degrees[view]);
        span[1] = fmax(span[1], given.degrees[view]);
    }
    report = tl_json_merged(report,
                            json_pack("{s:o, s:o, s:f, s:f, s:f, s:f, s:f}", "degrees", numbers_json(span, 2),
                                      "pixel", numbers_json(given.pixel, 2), "axis_column", given.axis_column,
                                      "central_row", given.central_row, "roll", given.roll_degrees, "feed",
                                      given.feed, "axis_tilt", given.axis_tilt_degrees));
    report = tl_json_merged(report, json_pack("{s:f, s:o}", "slant", given.slant_degrees, "largest_shift",
                                              largest_shift_json(&given)));
    if (!is_cone) return report;
    return tl_json_merged(report, json_pack("{s:f, s:f}", "source_to_axis", given.source_to_axis,
                                            "source_to_detector", given.source_to_detector));
}

static json_t *angles_json(const double *degrees, int64_t views)
{
    double step = views > 1 ? (degrees[views - 1] - degrees[0]) / (double)(views - 1) : 0;
    for (int64_t view = 0; view < views; view++)
        if (fabs(degrees[0] + (double)view * step - degrees[view]) > 1e-9)
            return json_pack("{s:o}", "list", numbers_json(degrees, views));
    return json_pack("{s:f, s:f}", "start", degrees[0], "range", step * (double)views);
}

json_t *tl_json_of_views(const tl_scan *scan)
{
    tl_scan_options given = tl_scan_defaults();
    tl_scan_describe(scan, &given);
    const int64_t numbers = given.views * (int64_t)(sizeof(tl_view) / sizeof(double));
    json_t *report = tl_json_of_scan(scan);
    if (given.shifts && given.views * (TL_SHIFT_NUMBERS + 1) <= MOST_NUMBERS) /* the angles need room too */
        report = tl_json_merged(
            report, json_pack("{s:o}", "shifts", numbers_json(given.shifts, given.views * TL_SHIFT_NUMBERS)));
    return tl_json_merged(report, given.degrees
                                      ? json_pack("{s:o}", "angles", angles_json(given.degrees, given.views))
                                      : json_pack("{s:o}", "vectors", numbers_json(given.vectors, numbers)));
}

static json_t *placement_json(const tl_file_info *file)
{
    double origin[3], cosines[3];
    json_t *direction = json_array();
    for (int row = 0; row < 3; row++) {
        const double *numbers = file->placement.rows[row];
        origin[row] = numbers[3] + 0.0; /* which is never -0 */
        for (int axis = 0; axis < 3; axis++) cosines[axis] = numbers[axis] / file->grid.voxel[axis] + 0.0;
        direction = tl_json_appended(direction, numbers_json(cosines, 3));
    }
    return json_pack("{s:o, s:o, s:o, s:b}", "spacing", numbers_json(file->grid.voxel, 3), "origin",
                     numbers_json(origin, 3), "direction", direction, "sheared",
                     tl_affine_is_sheared(&file->placement));
}

static json_t *reader_json(const tl_reader *reader)
{
    if (!reader) return json_null();
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    json_t *file = json_pack("{s:s, s:s, s:o}", "format", info.format, "type", tl_type_name(info.type),
                             "shape", shape_json(info.shape));
    if (info.channels > 1) file = tl_json_merged(file, json_pack("{s:i}", "channels", (int)info.channels));
    if (info.time.volumes > 1)
        file = tl_json_merged(file, json_pack("{s:{s:I, s:f, s:f, s:s?}}", "time", "volumes",
                                              (json_int_t)info.time.volumes, "step", info.time.step, "start",
                                              info.time.start, "unit", info.time.unit));
    return info.has_grid ? tl_json_merged(file, json_pack("{s:o}", "placement", placement_json(&info)))
                         : file;
}

static json_t *lines_json(const char *lines)
{
    json_t *list = json_array();
    while (lines && *(lines += strspn(lines, "\n"))) {
        char line[LINE_MAX];
        snprintf(line, sizeof line, "%.*s", (int)strcspn(lines, "\n"), lines);
        list = tl_json_appended(list, tl_json_string(line));
        lines += strcspn(lines, "\n");
    }
    return list;
}

json_t *tl_json_of_dataset(const tl_dataset_info *data)
{
    static const char *const VALUES[] = {"auto", "intensities", "line_integrals"};
    json_t *arrays =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:o}", "scan", tl_json_of_scan(data->scan), "grid",
                  tl_json_of_grid(&data->grid), "projections", reader_json(data->projections), "flats",
                  reader_json(data->flats), "darks", reader_json(data->darks), "values", VALUES[data->values],
                  "air", data->air > 0 ? json_real(data->air) : json_null());
    return tl_json_merged(arrays,
                          json_pack("{s:o, s:o, s:b, s:b, s:b, s:b, s:o, s:o}", "scan_file",
                                    tl_json_string(data->scan_file), "projections_path",
                                    tl_json_string(data->projections_path), "flip_rows", data->flip_rows,
                                    "flip_columns", data->flip_columns, "auto_axis_column",
                                    data->auto_axis_column, "auto_roll", data->auto_roll, "assumptions",
                                    lines_json(data->assumptions), "unapplied", lines_json(data->unapplied)));
}

json_t *tl_json_of_centre(const tl_centre_report *report, bool with_time)
{
    if (!report->found_column && !report->found_roll) return json_null();
    json_t *found =
        json_pack("{s:f, s:o, s:f, s:o, s:f}", "axis_column", report->axis_column, "axis_column_error",
                  tl_json_real(report->found_column ? report->axis_column_error : TL_UNSET), "roll",
                  report->roll_degrees, "roll_error",
                  tl_json_real(report->found_roll ? report->roll_degrees_error : TL_UNSET), "confidence",
                  report->confidence);
    found = tl_json_merged(
        found, json_pack("{s:f, s:o}", "motion", report->motion, "range",
                         tl_json_real(report->range_degrees != 0 ? report->range_degrees : TL_UNSET)));
    return with_time ? tl_json_merged(found, json_pack("{s:f}", "seconds", report->seconds)) : found;
}

json_t *tl_json_of_parts(const tl_stitch *stitch)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < stitch->info.count; i++) {
        const tl_stitched_part *part = &stitch->results[i];
        const double(*rows)[4] = part->placement.rows;
        list = tl_json_appended(
            list, json_pack("{s:o, s:[ooo], s:o, s:f, s:o, s:o}", "name",
                            tl_json_string(stitch->pieces[i].name), "placement", numbers_json(rows[0], 4),
                            numbers_json(rows[1], 4), numbers_json(rows[2], 4), "shift",
                            numbers_json(part->shift, 3), "degrees", part->degrees, "neighbour",
                            part->neighbour < 0 ? json_null() : json_integer(part->neighbour), "correlation",
                            tl_json_real(part->matches ? part->correlation : TL_UNSET)));
    }
    return list;
}

char *tl_stitch_json(const tl_stitch *stitch)
{
    return tl_json_dump(json_pack("{s:o, s:o}", "size", shape_json(stitch->info.output.size), "parts",
                                  tl_json_of_parts(stitch)));
}

json_t *tl_json_of_calibration(const tl_calibration *report, bool with_time)
{
    static const char *const VERDICTS[] = {"unasked", "undecided", "confirmed", "corrected"};
    json_t *all = json_pack("{s:o, s:f}", "misfit", tl_json_real(report->misfit), "binning", report->binning);
    for (int i = 0; i < TL_QUANTITIES; i++) {
        const tl_finding *found = &report->findings[i];
        all = tl_json_merged(all, json_pack("{s:{s:s, s:f, s:f, s:o}}", tl_quantity_name((tl_quantity)i),
                                            "verdict", VERDICTS[found->verdict], "stated", found->stated,
                                            "value", found->value, "error",
                                            tl_json_real(found->error > 0 ? found->error : TL_UNSET)));
    }
    return with_time ? tl_json_merged(all, json_pack("{s:f}", "seconds", report->seconds)) : all;
}

char *tl_calibration_json(const tl_calibration *report)
{
    return tl_json_dump(tl_json_of_calibration(report, true));
}
char *tl_text_json(const char *text) { return tl_json_dump(tl_json_string(text)); }
char *tl_scan_json(const tl_scan *scan) { return tl_json_dump(tl_json_of_scan(scan)); }
char *tl_grid_json(const tl_grid *grid) { return tl_json_dump(tl_json_of_grid(grid)); }
char *tl_device_json(const tl_device_info *device) { return tl_json_dump(tl_json_of_device(device)); }
char *tl_reader_json(const tl_reader *reader) { return tl_json_dump(reader_json(reader)); }
char *tl_dataset_json(const tl_dataset_info *data) { return tl_json_dump(tl_json_of_dataset(data)); }
char *tl_centre_json(const tl_centre_report *report) { return tl_json_dump(tl_json_of_centre(report, true)); }
