/* What the commands that read between samples share. */
#pragma once

#include "support/flags.h"
#include "support/model.h"
#include "support/text.h"

enum { SAMPLING_FLAG_COUNT = 6 };

/* An interpolation that only resample has. */
enum { LABEL_LINEAR = TL_INTERPOLATION_CUBIC + 1 };

typedef struct sampling {
    int interpolation, boundary, precision, type; /* the type may be CLI_NOT_GIVEN */
    const char *fill, *layout;
    tl_sampler_options options;
    tl_reader *reader;
    tl_file_info info;
    tl_sampler_info used;
    double read_seconds, sample_seconds;
} sampling;

extern const char *const COORDINATE_NAMES[], *const INTERPOLATION_NAMES[];

#define CUBIC_OVERSHOOT 1.36 /* the spline's most, in three dimensions */

/* Fills in the first SAMPLING_FLAG_COUNT flags of a table. */
void sampling_flags(sampling *work, tl_boundary usual, cli_flag *flags);

/* Settles the options, and opens the operand. */
tl_status open_sampled_image(cli_run *run, sampling *work);

/* Opens the writer so that `type` keeps the image's values, and gives the type to sample in. */
tl_status open_sampled_output(cli_run *run, sampling *work, tl_type *type, const int64_t shape[3],
                              tl_writer_options described);

/* With the context open, for an output of `type`. */
void warn_of_a_lost_fill(cli_run *run, const sampling *work, tl_type type);

/* A mixture of labels is no label. */
void drop_label_unit(tl_value_scale *values);

/* It takes over `more`. */
tl_status summarise_sampling(cli_run *run, const sampling *work, json_t *more);

/* A .npy file or text, as an array of three axes and perhaps channels. */
tl_status read_numbers(cli_run *run, const char *path, tl_array *numbers);

/* The input's placement if it states one, and its channels, axes, time and unit. They point into `info`. */
tl_writer_options described_like(const tl_file_info *info);

/* Whether they have one size, and every voxel of one lies on the other's. */
bool is_same_space(const tl_space *a, const tl_space *b);
tl_space space_of(const tl_file_info *info);
