#include "support/scan_flags.h"

#include "support/report.h"
#include "support/values.h"

#include <unistd.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): the parser writes through it */
cli_flag cli_allow_missing_flag(bool *allowed)
{
    return (cli_flag){"allow-missing", NULL, "Go on without the frames that a series lacks", .set = allowed};
}

void cli_scan_flags(cli_scan_texts *texts, tl_dataset_options *options, cli_flag flags[CLI_SCAN_FLAG_COUNT])
{
    const cli_flag all[CLI_SCAN_FLAG_COUNT] = {
        {"scan", "FILE", "The scan file, where INPUT is not one", .text = &options->scan_file},
        {"source-to-axis", "MM", "With the next, it makes the beam a cone", .reals = &options->source_to_axis,
         .positive = true},
        {"source-to-detector", "MM", "From the source to the detector", .reals = &options->source_to_detector,
         .positive = true},
        {"pixel", "MM", "The detector's pixel size, or WIDTH,HEIGHT", .text = &texts->pixel},
        {"range", "DEGREES", "What the views span, without its end (default 360 for a cone, or else 180)",
         .reals = &options->range_degrees},
        {"central-row", "R", "The detector row that the central ray lands on",
         .reals = &options->central_row},
        {"flip-rows", NULL, "Reverse the rows, as for pictures whose top row comes first",
         .set = &options->flip_rows},
        {"flip-columns", NULL, "Reverse the columns", .set = &options->flip_columns},
        {"flats", "FILES|N", "A file, folder or quoted pattern, or what every pixel reads",
         .text = &texts->flats},
        {"darks", "FILES|N", "The same for the darks", .text = &texts->darks},
        {"air", "N", "What air reads, where there are no flats (default: estimated)", .reals = &options->air,
         .positive = true},
        {"values", "KIND", "auto (default), intensities or line_integrals", .choice = &texts->values,
         .choices = CLI_VALUES_NAMES},
        cli_allow_missing_flag(&options->allow_missing),
    };
    memcpy(flags, all, sizeof all);
}

/* A folder may be called 001. */
static const char *path_or_number(cli_run *run, const char *text, double *number)
{
    double value = 0;
    if (!text || access(text, F_OK) == 0 ||
        cli_store_value(run, &(cli_flag){"", .reals = &value}, text) != TL_OK)
        return text;
    *number = value;
    return NULL;
}

tl_status cli_scan_options(cli_run *run, const cli_scan_texts *texts, tl_dataset_options *options)
{
    options->values = (tl_values)texts->values;
    options->flats = path_or_number(run, texts->flats, &options->flat_value);
    options->darks = path_or_number(run, texts->darks, &options->dark_value);
    if (!texts->pixel) return TL_OK;
    const int count = strchr(texts->pixel, ',') ? 2 : 1;
    const cli_flag pixel = {"pixel", "WIDTH,HEIGHT", .reals = options->pixel, .count = count,
                            .positive = true};
    return cli_store_value(run, &pixel, texts->pixel);
}
