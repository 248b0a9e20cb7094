/* The flags that choose a projector's model. */
#pragma once

#include "support/flags.h"

enum { CLI_NOT_GIVEN = -1, CLI_MODEL_FLAG_COUNT = 4 };

#define CLI_RADIOGRAPH_MODEL TL_MODEL_JOSEPH

typedef struct cli_model {
    int model, interpolation, precision; /* or CLI_NOT_GIVEN */
    double samples_per_voxel;            /* or 0 */
} cli_model;

extern const char *const CLI_MODEL_NAMES[];
extern const char *const CLI_INTERPOLATION_NAMES[];
extern const char *const CLI_PRECISION_NAMES[];

/* Clears `model`, and fills in the first CLI_MODEL_FLAG_COUNT flags of a table. */
void cli_model_flags(cli_model *model, const char *model_help, cli_flag *flags);

/* `usual` is the model without --model. */
tl_status cli_model_options(cli_run *run, const cli_model *model, tl_model usual,
                            tl_projector_options *options);
