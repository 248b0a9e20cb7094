#include "interpolation.h"

#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

const char *const COORDINATE_NAMES[] = {[TL_COORDINATES_INDEX] = "index",
                                        [TL_COORDINATES_WORLD] = "world",
                                        [TL_COORDINATES_NORMALIZED] = "normalized",
                                        NULL};
const char *const INTERPOLATION_NAMES[] = {[TL_INTERPOLATION_LINEAR] = "linear",
                                           [TL_INTERPOLATION_NEAREST] = "nearest",
                                           [TL_INTERPOLATION_CUBIC] = "cubic",
                                           NULL};
static const char *const RESAMPLING_NAMES[] = {[TL_INTERPOLATION_LINEAR] = "linear",
                                               [TL_INTERPOLATION_NEAREST] = "nearest",
                                               [TL_INTERPOLATION_CUBIC] = "cubic",
                                               [LABEL_LINEAR] = "label-linear",
                                               NULL};

enum { CONSTANT = TL_BOUNDARY_BOX + 1 }; /* a second name for zero, which reads better beside --fill */
static const char *const BOUNDARY_NAMES[] = {
    [TL_BOUNDARY_CONSTANT] = "zero", [TL_BOUNDARY_CLAMP] = "clamp",
    [TL_BOUNDARY_MIRROR] = "mirror", [TL_BOUNDARY_REFLECT] = "reflect",
    [TL_BOUNDARY_WRAP] = "wrap",     [TL_BOUNDARY_BOX] = "box",
    [CONSTANT] = "constant",         NULL};

void sampling_flags(sampling *work, tl_boundary usual, cli_flag *flags)
{
    const bool resamples = usual == TL_BOUNDARY_BOX;
    work->boundary = (int)usual;
    work->interpolation = work->type = CLI_NOT_GIVEN;
    const cli_flag ours[SAMPLING_FLAG_COUNT] = {
        {"interpolation", "NAME",
         resamples ? "linear (default), nearest (default for a label map), cubic or label-linear"
                   : "linear (default), nearest (default for a label map) or cubic",
         .choice = &work->interpolation, .choices = resamples ? RESAMPLING_NAMES : INTERPOLATION_NAMES},
        {"boundary", "NAME",
         resamples ? "box (default), zero, clamp, mirror, reflect or wrap"
                   : "zero (default), box, clamp, mirror, reflect or wrap",
         .choice = &work->boundary, .choices = BOUNDARY_NAMES},
        {"fill", "VALUE", "The value outside the image, or nan (default 0, or -1000 in Hounsfield units)",
         .text = &work->fill},
        {"type", "TYPE", "The output's type, such as float32; integers get a scale if they need one",
         .choice = &work->type, .choices = cli_type_names()},
        {"precision", "NAME", "exact (default), or texture on a GPU", .choice = &work->precision,
         .choices = CLI_PRECISION_NAMES},
        {"layout", "NAME", "How a GPU holds the image (default auto)", .text = &work->layout},
    };
    memcpy(flags, ours, sizeof ours);
}

tl_status open_sampled_image(cli_run *run, sampling *work)
{
    tl_sampler_options *options = &work->options;
    *options = tl_sampler_defaults();
    TRY(cli_open_reader(run, run->operand, &work->reader));
    work->info = cli_describe(work->reader);
    tl_suit_sampler(&work->info, options);
    if (work->interpolation == CLI_NOT_GIVEN) work->interpolation = (int)options->interpolation;
    options->interpolation = work->interpolation == LABEL_LINEAR ? TL_INTERPOLATION_NEAREST
                                                                 : (tl_interpolation)work->interpolation;
    if (options->interpolation != TL_INTERPOLATION_NEAREST) drop_label_unit(&work->info.values);
    options->boundary = work->boundary == CONSTANT ? TL_BOUNDARY_CONSTANT : (tl_boundary)work->boundary;
    options->precision = (tl_precision)work->precision;
    options->layout = work->layout;
    options->channels = true;
    if (work->fill) {
        char *end = NULL;
        options->fill = strtod(work->fill, &end);
        if (*end) return cli_refuse(run, "--fill takes a number or nan, not \"%s\"", work->fill);
    }
    return TL_OK;
}

void drop_label_unit(tl_value_scale *values)
{
    if (values->unit && strcasecmp(values->unit, TL_UNIT_LABEL) == 0) values->unit = NULL;
}

tl_status open_sampled_output(cli_run *run, sampling *work, tl_type *type, const int64_t shape[3],
                              tl_writer_options described)
{
    tl_value_range range = tl_value_range_empty();
    TRY(cli_widen_range(run, work->reader, *type, &range));
    const tl_array fill = tl_host_array(&work->options.fill, TL_FLOAT64, 1, 1, 1);
    if (range.lowest <= range.highest) TRY(tl_widen_range(&fill, &range, &run->error));
    if (work->interpolation == TL_INTERPOLATION_CUBIC) range.overshoot = CUBIC_OVERSHOOT;
    described.range = &range;
    TRY(cli_open_writer(run, *type, shape, described));
    *type = tl_writer_input_type(run->writer, work->info.type);
    return TL_OK;
}

void warn_of_a_lost_fill(cli_run *run, const sampling *work, tl_type type)
{
    double fill = work->options.fill, kept = 0;
    if (!isnan(fill)) type = tl_writer_input_type(run->writer, work->info.type); /* a scale holds it */
    uint64_t stored;
    tl_array as_given = tl_host_array(&fill, TL_FLOAT64, 1, 1, 1),
             as_stored = tl_host_array(&stored, type, 1, 1, 1);
    tl_array as_kept = tl_host_array(&kept, TL_FLOAT64, 1, 1, 1);
    tl_context_copy(run->context, &as_stored, &as_given, NULL);
    tl_context_copy(run->context, &as_kept, &as_stored, NULL);
    if (isnan(fill) != isnan(kept) || fabs(kept - fill) > 1e-3 * fabs(fill))
        cli_warn("%s cannot hold the fill of %g, which becomes %g: --type float32 keeps it",
                 tl_type_name(type), fill, kept);
}

tl_status summarise_sampling(cli_run *run, const sampling *work, json_t *more)
{
    const tl_sampler_info plan = work->used;
    const char *interpolation = RESAMPLING_NAMES[work->interpolation],
               *boundary = BOUNDARY_NAMES[work->boundary];
    const char *precision = CLI_PRECISION_NAMES[work->precision];
    double total = cli_now() - run->started, fill = work->options.fill;
    if (cli_wants_summary(run)) {
        cli_row(stderr, "Sampling", "%s, %s, with the %s boundary and a fill of %g", interpolation, precision,
                boundary, fill);
        cli_row(stderr, "Device", "%s: %s", run->opened.name, run->opened.description);
        cli_row(stderr, "Kernel", "%s, from the %s layout", plan.kernel, plan.layout);
        cli_row(stderr, "Time", "%s: reading %s, sampling %s", cli_seconds(total).text,
                cli_seconds(work->read_seconds).text, cli_seconds(work->sample_seconds).text);
        cli_row(stderr, "Wrote", "%s", run->output);
    }
    json_object_update_new(more, json_pack("{s:s, s:s, s:o, s:s, s:o, s:o, s:o, s:{s:f, s:f, s:f}, s:o}",
                                           "interpolation", interpolation, "boundary", boundary, "fill",
                                           isfinite(fill) ? json_real(fill) : json_null(), "precision",
                                           precision, "device", cli_device_json(&run->opened), "kernel",
                                           cli_string(plan.kernel), "layout", cli_string(plan.layout),
                                           "seconds", "total", total, "read", work->read_seconds, "sample",
                                           work->sample_seconds, "output", cli_string(run->output)));
    return cli_print_json(run, more);
}

tl_status read_numbers(cli_run *run, const char *path, tl_array *numbers)
{
    tl_reader *reader = NULL;
    if (cli_ends_with(path, ".npy")) {
        TRY(cli_open_reader(run, path, &reader));
        return cli_read(run, reader, "Reading", numbers);
    }
    TRY(tl_inputs_add_file(run->inputs, path, &run->error));
    TRY(tl_table_load(path, numbers, &run->error));
    cli_keep(run, numbers->data);
    return TL_OK;
}

tl_writer_options described_like(const tl_file_info *info)
{
    tl_writer_options options = tl_writer_defaults();
    options.placement = info->has_grid ? &info->placement : NULL;
    options.channels = info->channels;
    options.axes = info->axes;
    options.time = info->time;
    options.values.unit = info->values.unit;
    return options;
}

tl_space space_of(const tl_file_info *info)
{
    return (tl_space){{info->shape[2], info->shape[1], info->shape[0] / info->time.volumes}, info->placement};
}

bool is_same_space(const tl_space *a, const tl_space *b)
{
    const double rounding = 1e-2; /* of a voxel, over the whole image: headers hold floats */
    tl_regrid_options onto = tl_regrid_defaults();
    tl_regridding between = tl_regridding_defaults();
    onto.like = b;
    if (memcmp(a->size, b->size, sizeof a->size) != 0 || tl_regrid(a, &onto, &between, NULL) != TL_OK)
        return false;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            if (fabs(between.matrix.rows[i][j] - (i == j)) * (j < 3 ? (double)a->size[j] - 1 : 1) > rounding)
                return false;
    return true;
}
