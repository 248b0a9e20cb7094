#include "support/report.h"

#include "support/arrays.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

const char *const CLI_BEAM_NAMES[] = {[TL_BEAM_PARALLEL] = "parallel", [TL_BEAM_CONE] = "cone", NULL};

tl_status cli_print_json(cli_run *run, json_t *report)
{
    if (!run->json) {
        json_decref(report);
        return TL_OK;
    }
    char *text = cli_json_text(report, JSON_INDENT(2));
    if (!text)
        return cli_fail(run, TL_ERROR_MEMORY,
                        "the work is done, but there is not enough memory for its report");
    puts(text);
    free(text);
    return TL_OK;
}

cli_text cli_shape_text(const int64_t shape[3])
{
    return cli_format("%" PRId64 " x %" PRId64 " x %" PRId64, shape[0], shape[1], shape[2]);
}

json_t *cli_shape_json(const int64_t shape[3])
{
    return json_pack("[III]", (json_int_t)shape[0], (json_int_t)shape[1], (json_int_t)shape[2]);
}

void cli_print_grid(FILE *stream, const tl_grid *grid)
{
    const double *voxel = grid->voxel, *centre = grid->centre;
    cli_text sides = cli_format("%g x %g x %g", voxel[0], voxel[1], voxel[2]);
    if (fabs(voxel[1] - voxel[0]) + fabs(voxel[2] - voxel[0]) < 1e-7 * voxel[0])
        sides = cli_format("%g", voxel[0]);
    cli_row(stream, "Grid", "%s voxels of %s mm, centred on (%g, %g, %g)", cli_shape_text(grid->size).text,
            sides.text, centre[0], centre[1], centre[2]);
}

static double cosine(const tl_file_info *file, int row, int axis)
{
    return file->placement.rows[row][axis] / file->grid.voxel[axis] + 0.0; /* which is never -0 */
}

static cli_text direction_text(const tl_file_info *file, int axis)
{
    double rounded[3];
    for (int row = 0; row < 3; row++) rounded[row] = round(cosine(file, row, axis) * 1e5) / 1e5 + 0.0;
    return cli_format("%c (%g, %g, %g)", 'x' + axis, rounded[0], rounded[1], rounded[2]);
}

void cli_print_placement(FILE *stream, const tl_file_info *file)
{
    const tl_time_axis *time = &file->time;
    if (time->volumes > 1)
        cli_row(stream, "Series", "%" PRId64 " volumes of %" PRId64 " slices, at steps of %g%s%s",
                time->volumes, file->grid.size[2], time->step, time->unit ? " " : "",
                time->unit ? time->unit : "");
    if (file->channels > 1) cli_row(stream, "Channels", "%d", (int)file->channels);
    if (!file->has_grid) return;
    const tl_affine *placement = &file->placement;
    cli_row(stream, "Origin", "the first voxel is at (%g, %g, %g) mm, in LPS", placement->rows[0][3] + 0.0,
            placement->rows[1][3] + 0.0, placement->rows[2][3] + 0.0);
    cli_row(stream, "Direction", "%s, %s, %s%s", direction_text(file, 0).text, direction_text(file, 1).text,
            direction_text(file, 2).text, tl_affine_is_sheared(placement) ? ", which is sheared" : "");
}

typedef struct span {
    double lowest, highest;
} span;

static span angles_of(const tl_scan_options *scan)
{
    span angles = {INFINITY, -INFINITY};
    for (int64_t view = 0; view < scan->views; view++)
        angles = (span){fmin(angles.lowest, scan->degrees[view]), fmax(angles.highest, scan->degrees[view])};
    return angles;
}

static void print_shifts(FILE *stream, const tl_scan_options *scan)
{
    double most[3] = {0};
    for (int64_t i = 0; i < 3 * scan->views; i++) most[i % 3] = fmax(most[i % 3], fabs(scan->shifts[i]));
    cli_row(stream, "Shifts", "of up to %.3g columns and %.3g rows%s", most[0], most[1],
            most[2] > 0 ? cli_format(", with turns of up to %.3g degrees", most[2]).text : "");
}

void cli_print_scan(FILE *stream, const tl_scan *scan)
{
    const tl_scan_options given = cli_geometry(scan);
    cli_text views = cli_format("%s beam, %" PRId64 " views", CLI_BEAM_NAMES[given.beam], given.views);
    cli_text pixels = cli_format("%" PRId64 " columns x %" PRId64 " rows", given.columns, given.rows);
    if (given.curved) pixels = cli_format("curved, %s", pixels.text);
    if (given.clip_rays) views = cli_format("%s, with rays that end at the detector,", views.text);
    if (!given.degrees) {
        cli_row(stream, "Scan", "%s given as %s", views.text, given.matrices ? "matrices" : "vectors");
        cli_row(stream, "Detector", "%s", pixels.text);
        return;
    }
    span angles = angles_of(&given);
    cli_row(stream, "Scan", "%s from %g to %g degrees", views.text, angles.lowest, angles.highest);
    if (given.beam == TL_BEAM_CONE)
        cli_row(stream, "Source", "%g mm from the axis, %g mm from the detector", given.source_to_axis,
                given.source_to_detector);
    if (given.feed != 0) cli_row(stream, "Feed", "%g mm for each turn", given.feed);
    if (given.axis_tilt_degrees != 0) cli_row(stream, "Axis tilt", "%g degrees", given.axis_tilt_degrees);
    cli_row(stream, "Detector", "%s of %g x %g mm", pixels.text, given.pixel[0], given.pixel[1]);
    cli_row(stream, "Axis", "at column %g, with the central ray at row %g", given.axis_column,
            given.central_row);
    if (given.roll_degrees != 0) cli_row(stream, "Roll", "%g degrees", given.roll_degrees);
    if (given.slant_degrees != 0) cli_row(stream, "Slant", "%g degrees", given.slant_degrees);
    if (given.shifts) print_shifts(stream, &given);
}

static bool next_line(const char **lines, char line[static LINE_MAX])
{
    *lines += strspn(*lines, "\n");
    size_t length = strcspn(*lines, "\n");
    snprintf(line, LINE_MAX, "%.*s", (int)length, *lines);
    *lines += length;
    return length > 0;
}

void cli_print_lines(FILE *stream, const char *label, const char *lines)
{
    char line[LINE_MAX];
    for (; next_line(&lines, line); label = "") cli_row(stream, label, "%s", line);
}

void cli_print_axis(FILE *stream, const tl_centre_report *report)
{
    if (report->found_column)
        cli_row(stream, "Found", "the axis at column %.10g +/- %.2g", report->axis_column,
                report->axis_column_error);
    if (report->found_roll)
        cli_row(stream, report->found_column ? "" : "Found", "a roll of %g +/- %.2g degrees",
                report->roll_degrees, report->roll_degrees_error);
    if (report->range_degrees != 0)
        cli_row(stream, "", "a turn the other way, with a range of %.10g degrees", report->range_degrees);
    if (report->found_column || report->found_roll)
        cli_row(stream, "", "with a confidence of %.2f, in %s", report->confidence,
                cli_seconds(report->seconds).text);
}

void cli_print_joints(FILE *stream, const json_t *parts)
{
    const char *label = "Joined";
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *name = NULL;
        double x = 0, y = 0, z = 0, degrees = 0, correlation = 0;
        if (json_unpack(json_array_get(parts, i), "{s:s, s:[FFF], s:F, s:F}", "name", &name, "shift", &x, &y,
                        &z, "degrees", &degrees, "correlation", &correlation) != 0)
            continue;
        cli_row(stream, label,
                "%s, moved by (%.4g, %.4g, %.4g) mm and %.3f degrees, to a correlation of %.3f", name, x, y,
                z, degrees, correlation);
        label = "";
    }
}

static cli_text finding_text(tl_quantity quantity, const tl_finding *found)
{
    static const char *const UNITS[TL_QUANTITIES] = {
        "", " degrees", "", " degrees", " degrees", " degrees", " mm", " pixels RMS", " pixels RMS"};
    const bool is_new = found->verdict == TL_FIT_CORRECTED;
    if (quantity == TL_FIND_SENSE) return cli_format("%s", is_new ? "reversed" : "as stated");
    const cli_text was =
        is_new && quantity < TL_FIND_DRIFT ? cli_format(", from %.6g", found->stated) : (cli_text){""};
    return cli_format("%.*g +/- %.2g%s%s", quantity < TL_FIND_DRIFT ? 6 : 3, found->value, found->error,
                      UNITS[quantity], was.text);
}

void cli_print_calibration(FILE *stream, const tl_calibration *report)
{
    for (tl_fit_verdict verdict = TL_FIT_CORRECTED; verdict >= TL_FIT_CONFIRMED; verdict--) {
        const char *label = verdict == TL_FIT_CORRECTED ? "Corrected" : "Confirmed";
        for (tl_quantity quantity = 0; tl_quantity_name(quantity); quantity++) {
            if (report->findings[quantity].verdict != verdict) continue;
            cli_row(stream, label, "%-9s%s", tl_quantity_name(quantity),
                    finding_text(quantity, &report->findings[quantity]).text);
            label = "";
        }
    }
    cli_text names = {""};
    for (tl_quantity quantity = 0; tl_quantity_name(quantity); quantity++)
        if (report->findings[quantity].verdict == TL_FIT_UNDECIDED)
            names = cli_format("%s%s%s", names.text, *names.text ? ", " : "", tl_quantity_name(quantity));
    if (*names.text) cli_row(stream, "Left alone", "%s, which these data cannot decide", names.text);
    cli_row(stream, "Misfit", "%.1f%% of the detail, in bins of %.2g pixels, after %s", 100 * report->misfit,
            report->binning, cli_seconds(report->seconds).text);
}
