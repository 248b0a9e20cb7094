/* Computes a phantom's arrays a batch of frames at a time, so that they need not fit in memory. */
#pragma once

#include "phantom_model.h"

enum { DARK_COUNTS = 100 };

typedef struct simulation {
    tl_phantom object;
    tl_grid grid;
    double photons;
    int64_t seed;
} simulation;

typedef enum frame_kind {
    FRAMES_OF_VOLUME,
    FRAMES_OF_LINE_INTEGRALS,
    FRAMES_OF_COUNTS,
    FRAMES_OF_FLATS,
    FRAMES_OF_DARKS
} frame_kind;

void shape_of_frames(const cli_run *run, const simulation *model, frame_kind kind, int64_t shape[3]);

/* Appends every frame, and finishes the file. */
tl_status write_frames(cli_run *run, const simulation *model, frame_kind kind, tl_writer *writer);
