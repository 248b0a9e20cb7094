#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <inttypes.h>

typedef struct point_reading {
    sampling common;
    const char *points_file, *gradients_file;
    int coordinates, dimensions;
    int64_t shape[3], count; /* of the points, without their coordinates */
    tl_array points, values, gradients;
} point_reading;

static tl_status parse(cli_run *run, point_reading *work)
{
    cli_flag flags[] = {
        {"points", "FILE", "A row of x y z for each point, as .npy or text", .text = &work->points_file},
        {"coordinates", "NAME", "index (default), world or normalized", .choice = &work->coordinates,
         .choices = COORDINATE_NAMES},
        {"gradients", "FILE", "Also write the gradient at each point", .text = &work->gradients_file},
        [2 + SAMPLING_FLAG_COUNT] = {0}};
    sampling_flags(&work->common, TL_BOUNDARY_CONSTANT, flags + COUNT_OF(flags) - SAMPLING_FLAG_COUNT);
    cli_usage usage = {
        .operand = "VOLUME",
        .details =
            "The output has a value for each point, as .npy or .csv. World coordinates are LPS millimetres.\n"
            "Normalized ones run from -1 to 1 between the image's outer faces.",
        .example = "tomolith sample ct.nii.gz --points landmarks.csv --coordinates world -o values.csv",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET};
    TRY(cli_parse(run, &usage));
    if (!work->points_file) return cli_refuse(run, "sample needs its points: name their file with --points");
    if (work->gradients_file && strcmp(work->gradients_file, run->output) == 0)
        return cli_refuse(run, "%s cannot hold both the values and the gradients", run->output);
    return TL_OK;
}

static tl_status read_points(cli_run *run, point_reading *work)
{
    TRY(read_numbers(run, work->points_file, &work->points));
    const tl_array *points = &work->points;
    const int64_t *image = work->common.info.shape, width = points->shape[points->axes - 1];
    int fewest = image[0] > 1 ? 3 : 1 + (image[1] > 1);
    if (width < fewest || width > 3)
        return cli_refuse(run, "%s: each row has %" PRId64 " numbers, but a point in %s needs %s",
                          work->points_file, width, run->operand,
                          (const char *[]){"x", "x and y", "x, y and z"}[fewest - 1]);
    work->dimensions = (int)width;
    for (int i = 0; i < 3; i++) {
        int axis = i + points->axes - 4;
        work->shape[i] = axis < 0 ? 1 : points->shape[axis];
    }
    work->count = work->shape[0] * work->shape[1] * work->shape[2];
    return TL_OK;
}

/* Values have no place in the world. */
static tl_status open_outputs(cli_run *run, point_reading *work)
{
    sampling *common = &work->common;
    tl_type type = common->interpolation == TL_INTERPOLATION_NEAREST ? common->info.type : TL_FLOAT32;
    if (common->type != CLI_NOT_GIVEN) type = (tl_type)common->type;
    tl_writer_options described = described_like(&common->info);
    described.placement = NULL;
    described.axes = work->shape[0] > 1 ? 3 : 1 + (work->shape[1] > 1);
    common->type = (int)type;
    TRY(open_sampled_output(run, common, &type, work->shape, described));
    TRY(cli_allocate_channels(run, type, work->shape, described.channels, &work->values));
    if (!work->gradients_file) return TL_OK;
    if (described.channels > 1)
        return cli_refuse(run, "--gradients needs an image of one channel, but %s has %d", run->operand,
                          (int)described.channels);
    TRY(cli_check_output(run, work->gradients_file, NULL));
    described.channels = work->dimensions;
    described.values.unit = NULL;
    described.overwrite = run->force;
    TRY(tl_writer_open(work->gradients_file, TL_FLOAT32, work->shape, &described, &run->second_writer,
                       &run->error));
    TRY(tl_writer_guard(run->second_writer, run->inputs, &run->error));
    return cli_allocate_channels(run, TL_FLOAT32, work->shape, work->dimensions, &work->gradients);
}

/* The sampler takes channels first, and then the image's last `dimensions` axes. */
static tl_status plan(cli_run *run, sampling *work, int dimensions)
{
    const tl_file_info *info = &work->info;
    TRY(cli_open_context(run));
    /* A filtered image is held twice as floats, and with its margins. */
    const double copies = work->interpolation == TL_INTERPOLATION_CUBIC && !cli_is_on_gpu(run) ? 2 : 0;
    const double bytes =
        cli_array_bytes(info->type, info->shape) + copies * cli_array_bytes(TL_FLOAT32, info->shape);
    TRY(cli_check_memory(run, info->channels * bytes, run->operand));
    tl_array read;
    TRY(cli_read(run, work->reader, "Reading", &read));
    work->read_seconds = cli_end_stage(run);
    tl_array image = {read.data, read.type, TL_HOST, 1 + dimensions, {info->channels}, {1}};
    memcpy(image.shape + 1, read.shape + 3 - dimensions, (size_t)dimensions * sizeof *image.shape);
    memcpy(image.strides + 1, read.strides + 3 - dimensions, (size_t)dimensions * sizeof *image.strides);
    return tl_sampler_create(run->context, &image, &work->options, &run->sampler, &run->error);
}

static tl_status sample_points(cli_run *run, point_reading *work)
{
    const int64_t count = work->count, width = work->dimensions, channels = work->common.info.channels;
    tl_array points = {work->points.data, work->points.type, TL_HOST, 2, {count, width}, {width, 1}};
    tl_array values = {work->values.data, work->values.type, TL_HOST, 2, {channels, count}, {1, channels}};
    tl_array gradients = tl_host_array(work->gradients.data, TL_FLOAT32, 1, count, width);
    tl_sample_options options = tl_sample_defaults();
    options.coordinates = (tl_coordinates)work->coordinates;
    options.placement = &work->common.info.placement;
    options.gradients = work->gradients_file ? &gradients : NULL;
    TRY(tl_sample(run->sampler, &points, &values, &options, &run->error));
    work->common.sample_seconds = cli_end_stage(run) - work->common.read_seconds;
    work->common.used = tl_sampler_info_defaults();
    tl_sampler_describe(run->sampler, &work->common.used);
    return TL_OK;
}

tl_status run_sample(cli_run *run)
{
    point_reading *work = &(point_reading){0};
    TRY(parse(run, work));
    TRY(open_sampled_image(run, &work->common));
    TRY(read_points(run, work));
    TRY(open_outputs(run, work));
    if (work->coordinates == TL_COORDINATES_WORLD && !work->common.info.has_grid)
        cli_warn("%s states no voxel size, so its voxels are taken as 1 mm, around the origin", run->operand);
    TRY(plan(run, &work->common, work->dimensions));
    warn_of_a_lost_fill(run, &work->common, (tl_type)work->common.type);
    TRY(sample_points(run, work));
    TRY(cli_write(run, run->writer, &work->values));
    if (work->gradients_file) TRY(cli_write(run, run->second_writer, &work->gradients));
    cli_end_stage(run);
    const char *coordinates = COORDINATE_NAMES[work->coordinates];
    if (cli_wants_summary(run))
        cli_row(stderr, "Points", "%" PRId64 ", in %s coordinates", work->count, coordinates);
    return summarise_sampling(run, &work->common,
                              json_pack("{s:I, s:s, s:o}", "points", (json_int_t)work->count, "coordinates",
                                        coordinates, "gradients", cli_string(work->gradients_file)));
}
