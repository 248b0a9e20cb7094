/* What project, backproject and drr share: a plan, its two arrays, and the account of the run. */
#pragma once

#include "support/model.h"
#include "support/report.h"
#include "volume_grid.h"

typedef struct projection {
    bool forward;
    const char *scan_file; /* or NULL */
    const tl_scan *scan;
    volume_grid space;
    tl_projector_options options;
    double water; /* per mm, if the volume is in Hounsfield units; or 0 */

    tl_array volume, views; /* float32; only drr gives them data */
    bool in_slabs;
    double read_seconds, project_seconds, write_seconds;
} projection;

/* The attenuation of water for the operand's Hounsfield units, which it is taken to have unless it states
 * 1/mm. Then this is 0. */
double radiograph_water(const cli_run *run, tl_file_info volume);

/* For project and backproject, which each have one flag of their `own`. */
tl_status parse_projection(cli_run *run, projection *work, cli_usage usage, cli_flag own);

/* Does all that can be refused in a moment. `geometry_file` is named if the geometry is refused, and may be
 * NULL. */
tl_status prepare_projection(cli_run *run, projection *work, const char *geometry_file, tl_type output_type);

/* That, and the work itself. */
tl_status project_between_files(cli_run *run, projection *work, tl_reader *input);

/* Prints the rows that follow a command's own, and the JSON with the keys of `more`, which it frees. */
tl_status summarise_projection(cli_run *run, const projection *work, json_t *more);
