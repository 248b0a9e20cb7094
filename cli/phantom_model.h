/* The objects and the default scans of the phantom command. */
#pragma once

#include "support/run.h"

enum { MOST_ELLIPSOIDS = 10 };

typedef struct phantom_object {
    tl_ellipsoid ellipsoids[MOST_ELLIPSOIDS];
    int64_t count;
} phantom_object;

/* Ends with NULL. */
extern const char *const PHANTOM_NAMES[];

/* The object with that index in PHANTOM_NAMES, centred in the grid and scaled to its width. */
phantom_object fit_phantom(int name, const tl_grid *grid);

/* A circular scan that sees all of such an object. With 0 views, as many as suit the grid. */
tl_status make_default_scan(cli_run *run, tl_beam beam, int64_t views, const tl_grid *grid, tl_scan **scan);
