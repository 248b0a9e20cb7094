/* Noisy scans of lopsided objects, with an axis off the middle and a rolled detector. */
#pragma once

#include "support/balls.h"

typedef enum turn {
    PARALLEL_HALF,
    PARALLEL_HALF_WITH_END,
    PARALLEL_FULL,
    PARALLEL_OFFSET,
    CONE_FULL,
    CONE_SHORT,
    CONE_OFFSET,
    TURN_KINDS
} turn;

typedef struct recipe {
    uint64_t seed;
    tl_scan_options scan;
    double start, range;
    bool shuffled;
    double radius, height; /* of the object, in pixels at the axis */
    int64_t ellipsoids;
    bool screw; /* the grains wind around the axis, which leans their shadows the same way in every view */
    double photons;
    double rings; /* the most by which a column's gain differs from the flats' */
} recipe;

typedef struct simulation {
    tl_scan *truth, *unknown; /* the second has its axis in the middle, and no roll */
    tl_array counts, flats, darks;
} simulation;

recipe random_recipe(uint64_t seed, turn kind, int64_t rows, int64_t columns);
simulation simulate(tl_context *context, recipe from);
void free_simulation(simulation *scan);

/* Multiplies a column of every row of every frame by `gain`, and adds `offset`. */
void change_column(const tl_array *frames, int64_t column, double gain, double offset);
