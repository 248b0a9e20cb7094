/* The parts of reports that commands share, as rows for people and as JSON. */
#pragma once

#include "support/run.h"
#include "support/text.h"

/* Prints `report` if --json was given, and frees it either way. */
tl_status cli_print_json(cli_run *run, json_t *report);

/* A command that writes files closes with a summary on standard error, unless told otherwise. */
static inline bool cli_wants_summary(const cli_run *run) { return !run->quiet && !run->json; }

cli_text cli_shape_text(const int64_t shape[3]);
json_t *cli_shape_json(const int64_t shape[3]);

void cli_print_grid(FILE *stream, const tl_grid *grid);

/* A file's volumes and channels if it has several, and its origin and direction if it states them. */
void cli_print_placement(FILE *stream, const tl_file_info *file);

void cli_print_scan(FILE *stream, const tl_scan *scan);

extern const char *const CLI_BEAM_NAMES[];

/* Rows of which only the first has the label. */
void cli_print_lines(FILE *stream, const char *label, const char *lines);

/* A row for each of the parts in tl_stitch_json that matches a neighbour. */
void cli_print_joints(FILE *stream, const json_t *parts);

/* Nothing, if there was no search. */
void cli_print_axis(FILE *stream, const tl_centre_report *report);

void cli_print_calibration(FILE *stream, const tl_calibration *report);

static inline json_t *cli_device_json(const tl_device_info *info) { return cli_parsed(tl_device_json(info)); }
static inline json_t *cli_grid_json(const tl_grid *grid) { return cli_parsed(tl_grid_json(grid)); }
static inline json_t *cli_scan_json(const tl_scan *scan) { return cli_parsed(tl_scan_json(scan)); }
static inline json_t *cli_reader_json(const tl_reader *reader) { return cli_parsed(tl_reader_json(reader)); }
