#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <math.h>

typedef struct resampling {
    sampling common;
    const char *like_file, *transform_file, *displacement_file;
    int coordinates;
    bool no_smoothing;
    tl_regrid_options wanted;
    tl_regridding grid;
    tl_reader *field;
    tl_space field_space;
} resampling;

static tl_status parse(cli_run *run, resampling *work)
{
    static const char *const coordinates[] = {"index", "world", NULL};
    work->wanted = tl_regrid_defaults();
    work->coordinates = TL_COORDINATES_WORLD;
    cli_flag flags[] = {
        {"voxel", "X,Y,Z", "The new voxel size in millimetres, or one number for all",
         .reals = work->wanted.voxel, .count = 3, .positive = true},
        {"size", "X,Y,Z", "The new number of voxels", .integers = work->wanted.counts, .count = 3,
         .least = 1},
        {"like", "FILE", "An image whose grid the output takes", .text = &work->like_file},
        {"rotate", "X,Y,Z", "Degrees to turn the object about its centre: about x, then y, then z",
         .reals = work->wanted.rotate_degrees, .count = 3},
        {"transform", "FILE", "A matrix or ITK transform, from the output's points to the input's",
         .text = &work->transform_file},
        {"displacement", "FILE", "A vector image that moves the output's points, before any transform",
         .text = &work->displacement_file},
        {"coordinates", "NAME", "Of the transform and the displacements: world (default) or index",
         .choice = &work->coordinates, .choices = coordinates},
        {"no-smoothing", NULL, "Do not smooth before shrinking", .set = &work->no_smoothing},
        [7 + SAMPLING_FLAG_COUNT] = {0}};
    sampling_flags(&work->common, TL_BOUNDARY_BOX, flags + COUNT_OF(flags) - SAMPLING_FLAG_COUNT);
    cli_usage usage = {
        .operand = "VOLUME",
        .details = "The output has the input's type, and keeps its place in the world. With "
                   "--voxel or --size alone\n"
                   "it covers the same extent. Use nearest for labels that the file does not mark.",
        .example = "tomolith resample ct.nii.gz --voxel 1 --interpolation cubic -o isotropic.nii.gz",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET};
    return cli_parse(run, &usage);
}

/* Sets `stated` if the output's placement is more than the default. */
static tl_status find_grid(cli_run *run, resampling *work, bool *stated)
{
    const tl_file_info *input = &work->common.info;
    tl_regrid_options wanted = work->wanted;
    tl_file_info like = {0}, field = {0};
    tl_space space = space_of(input), target = space;
    tl_affine transform;
    if (work->displacement_file) TRY(cli_open_reader(run, work->displacement_file, &work->field));
    if (work->field) field = cli_describe(work->field);
    if (field.has_grid) target = space_of(&field);
    if (work->like_file) {
        tl_reader *reader = NULL;
        TRY(cli_open_reader(run, work->like_file, &reader));
        like = cli_describe(reader);
        target = space_of(&like);
        if (like.has_grid != input->has_grid)
            cli_warn("%s states no voxel size, so its voxels are taken as 1 mm, around the origin",
                     like.has_grid ? run->operand : work->like_file);
    }
    TRY(tl_inputs_add_file(run->inputs, work->transform_file, &run->error));
    if (work->transform_file) TRY(tl_transform_load(work->transform_file, &run->transform, &run->error));
    if (run->transform && !tl_transform_matrix(run->transform, &transform) &&
        work->coordinates == TL_COORDINATES_INDEX)
        return cli_refuse(run, "%s is not affine, so its coordinates must be the world's",
                          work->transform_file);
    wanted.like = &target;
    wanted.transform = run->transform ? &transform : NULL;
    wanted.between_indices = work->coordinates == TL_COORDINATES_INDEX;
    work->grid = tl_regridding_defaults();
    TRY(cli_blame(run, tl_regrid(&space, &wanted, &work->grid, &run->error), run->operand));
    work->field_space = field.has_grid ? space_of(&field) : work->grid.output;
    *stated = input->has_grid || like.has_grid || field.has_grid || wanted.voxel[0] > 0;
    return TL_OK;
}

static tl_status resample_between_files(cli_run *run, resampling *work)
{
    sampling *common = &work->common;
    tl_report report = tl_report_defaults();
    tl_file_resample_options options = {sizeof options, &work->grid.matrix,         cli_progress,     run,
                                        work->field,    &work->grid.world_to_index, .report = &report};
    options.transform = run->transform;
    options.placement = &work->grid.output.placement;
    options.label_linear = common->interpolation == LABEL_LINEAR;
    tl_regridding moved = tl_regridding_defaults();
    if (work->field && !is_same_space(&work->field_space, &work->grid.output)) {
        tl_regrid_options onto = tl_regrid_defaults();
        onto.like = &work->grid.output;
        TRY(tl_regrid(&work->field_space, &onto, &moved, &run->error));
        options.to_displacement = &moved.matrix;
    }
    cli_begin_stage(run, "Resampling");
    common->used = tl_sampler_info_defaults();
    TRY(tl_resample_to_file(run->context, common->reader, &common->options, run->writer, &options,
                            &common->used, &run->error));
    common->read_seconds = report.read_seconds;
    common->sample_seconds = cli_end_stage(run);
    return tl_writer_finish(run->writer, &run->error);
}

static tl_status summarise(cli_run *run, const resampling *work, tl_type type)
{
    const tl_space *output = &work->grid.output;
    const double(*rows)[4] = output->placement.rows, *smoothing = work->common.options.smoothing;
    double voxel[3];
    for (int i = 0; i < 3; i++) voxel[i] = hypot(hypot(rows[0][i], rows[1][i]), rows[2][i]);
    if (cli_wants_summary(run)) {
        cli_row(stderr, "Grid", "%s voxels of %g x %g x %g mm, as %s", cli_shape_text(output->size).text,
                voxel[0], voxel[1], voxel[2], tl_type_name(type));
        if (smoothing[0] + smoothing[1] + smoothing[2] > 0)
            cli_row(stderr, "Smoothing", "a Gaussian of %.3g x %.3g x %.3g input voxels", smoothing[0],
                    smoothing[1], smoothing[2]);
    }
    return summarise_sampling(run, &work->common,
                              json_pack("{s:o, s:[fff], s:s, s:[fff]}", "size", cli_shape_json(output->size),
                                        "voxel", voxel[0], voxel[1], voxel[2], "type", tl_type_name(type),
                                        "smoothing", smoothing[0], smoothing[1], smoothing[2]));
}

tl_status run_resample(cli_run *run)
{
    resampling *work = &(resampling){0};
    sampling *common = &work->common;
    TRY(parse(run, work));
    run->raw.time_series = true;
    TRY(open_sampled_image(run, common));
    bool stated = false;
    TRY(find_grid(run, work, &stated));
    if (!work->no_smoothing && common->options.interpolation != TL_INTERPOLATION_NEAREST)
        memcpy(common->options.smoothing, work->grid.smoothing, sizeof work->grid.smoothing);

    const int64_t *size = work->grid.output.size;
    int64_t shape[3] = {common->info.time.volumes * size[2], size[1], size[0]};
    tl_type type = common->type == CLI_NOT_GIVEN ? common->info.type : (tl_type)common->type;
    tl_writer_options described = described_like(&common->info);
    described.placement = stated ? &work->grid.output.placement : NULL;
    if (shape[0] > 1 || (shape[1] > 1 && described.axes == 1)) described.axes = 3;
    tl_type sampled = type;
    TRY(open_sampled_output(run, common, &sampled, shape, described));

    TRY(cli_open_context(run));
    warn_of_a_lost_fill(run, common, type);
    TRY(resample_between_files(run, work));
    return summarise(run, work, type);
}
