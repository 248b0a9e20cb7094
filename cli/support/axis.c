#include "support/axis.h"

#include "support/values.h"

#include <strings.h>

void cli_axis_flags(cli_axis *axis, cli_flag flags[CLI_AXIS_FLAG_COUNT])
{
    flags[0] = (cli_flag){"axis-column", "C", "The detector column that the axis lands on, or auto",
                          .text = &axis->column};
    flags[1] = (cli_flag){"roll", "DEGREES", "The detector's roll, from columns towards rows, or auto",
                          .text = &axis->roll};
}

static tl_status number_or_auto(cli_run *run, cli_flag flag, const char *text, bool *automatic)
{
    if (!text) return TL_OK;
    *automatic = strcasecmp(text, "auto") == 0;
    if (*automatic || cli_store_value(run, &flag, text) == TL_OK) return TL_OK;
    return cli_refuse(run, "--%s takes a finite number or auto, not \"%s\"", flag.name, text);
}

tl_status cli_axis_options(cli_run *run, const cli_axis *axis, tl_dataset_options *options)
{
    TRY(number_or_auto(run, (cli_flag){"axis-column", .reals = &options->axis_column}, axis->column,
                       &options->auto_axis_column));
    return number_or_auto(run, (cli_flag){"roll", .reals = &options->roll_degrees}, axis->roll,
                          &options->auto_roll);
}

tl_status cli_find_axis(cli_run *run, tl_dataset *dataset, tl_dataset_info *data, cli_axis *axis)
{
    double started = cli_now();
    axis->report = tl_centre_report_defaults();
    TRY(cli_blame(run, tl_dataset_find_centre(run->context, dataset, &axis->report, &run->error),
                  run->operand));
    axis->seconds = cli_now() - started;
    axis->found_column = data->auto_axis_column;
    axis->found_roll = data->auto_roll;
    tl_dataset_describe(dataset, data);
    if (axis->report.confidence < 0.5)
        cli_warn(
            "the axis was found with a confidence of only %.2f: check it with \"tomolith centre --sweep\"",
            axis->report.confidence);
    return TL_OK;
}

void cli_print_axis(FILE *stream, const cli_axis *axis)
{
    const tl_centre_report *report = &axis->report;
    if (axis->found_column)
        cli_row(stream, "Found", "the axis at column %.10g +/- %.2g", report->axis_column,
                report->axis_column_error);
    if (axis->found_roll)
        cli_row(stream, axis->found_column ? "" : "Found", "a roll of %g +/- %.2g degrees",
                report->roll_degrees, report->roll_degrees_error);
    if (axis->found_column || axis->found_roll)
        cli_row(stream, "", "with a confidence of %.2f, in %s", report->confidence,
                cli_seconds(axis->seconds).text);
}

json_t *cli_axis_json(const cli_axis *axis)
{
    if (!axis->found_column && !axis->found_roll) return json_null();
    const tl_centre_report *report = &axis->report;
    return json_pack(
        "{s:f, s:o, s:f, s:o, s:f, s:f}", "axis_column", report->axis_column, "axis_column_error",
        axis->found_column ? json_real(report->axis_column_error) : json_null(), "roll", report->roll_degrees,
        "roll_error", axis->found_roll ? json_real(report->roll_degrees_error) : json_null(), "confidence",
        report->confidence, "seconds", axis->seconds);
}
