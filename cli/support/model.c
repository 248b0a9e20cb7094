#include "support/model.h"

const char *const CLI_MODEL_NAMES[] = {[TL_MODEL_AUTO] = "auto",
                                       [TL_MODEL_JOSEPH] = "joseph",
                                       [TL_MODEL_DISTANCE] = "distance",
                                       [TL_MODEL_SIDDON] = "siddon",
                                       [TL_MODEL_SAMPLED] = "sampled",
                                       [TL_MODEL_WARPED] = "warped",
                                       NULL};
const char *const CLI_INTERPOLATION_NAMES[] = {
    [TL_INTERPOLATION_LINEAR] = "linear", [TL_INTERPOLATION_NEAREST] = "nearest", NULL};
const char *const CLI_PRECISION_NAMES[] = {
    [TL_PRECISION_EXACT] = "exact", [TL_PRECISION_TEXTURE] = "texture", NULL};

void cli_model_flags(cli_model *model, const char *model_help, cli_flag *flags)
{
    *model = (cli_model){CLI_NOT_GIVEN, CLI_NOT_GIVEN, CLI_NOT_GIVEN, 0};
    const cli_flag ours[CLI_MODEL_FLAG_COUNT] = {
        {"model", "NAME", model_help, .choice = &model->model, .choices = CLI_MODEL_NAMES},
        {"samples-per-voxel", "N", "For sampled: how densely (default 2)", .reals = &model->samples_per_voxel,
         .positive = true},
        {"interpolation", "NAME", "For sampled: linear (default) or nearest", .choice = &model->interpolation,
         .choices = CLI_INTERPOLATION_NAMES},
        {"precision", "NAME", "For sampled: exact (default), or texture on a GPU",
         .choice = &model->precision, .choices = CLI_PRECISION_NAMES},
    };
    memcpy(flags, ours, sizeof ours);
}

tl_status cli_model_options(cli_run *run, const cli_model *model, tl_model usual,
                            tl_projector_options *options)
{
    *options = tl_projector_defaults();
    options->model = model->model == CLI_NOT_GIVEN ? usual : (tl_model)model->model;
    const char *needs_sampled = NULL;
    if (model->samples_per_voxel > 0) {
        options->samples_per_voxel = model->samples_per_voxel;
        needs_sampled = "--samples-per-voxel";
    }
    if (model->interpolation != CLI_NOT_GIVEN) {
        options->interpolation = (tl_interpolation)model->interpolation;
        needs_sampled = "--interpolation";
    }
    if (model->precision == TL_PRECISION_TEXTURE) {
        options->precision = TL_PRECISION_TEXTURE;
        needs_sampled = "--precision texture";
    }
    if (needs_sampled && options->model != TL_MODEL_SAMPLED)
        return cli_refuse(run, "%s needs --model sampled", needs_sampled);
    return TL_OK;
}
