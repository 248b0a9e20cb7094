#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/inputs.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/report.h"
#include "support/write_behind.h"

#include <math.h>
#include <stdlib.h>

typedef struct resampling {
    sampling common;
    const char *like_file, *transform_file, *displacement_file;
    int coordinates;
    bool no_smoothing;
    tl_regrid_options wanted;
    tl_regridding grid;
    tl_reader *like, *field;
    tl_space field_space;
    tl_sampler *field_sampler; /* where the field lies on another grid than the output */
    tl_affine to_field;
    bool in_slabs, field_is_moved; /* in slabs, neither the image nor the field is held whole */
    tl_array vectors, moved_vectors, slab, other_slab; /* the last is written meanwhile, if it has data */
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

static tl_status open_other(cli_run *run, const char *path, tl_reader **reader, tl_file_info *info)
{
    TRY(cli_open_reader(run, path, &run->raw, reader));
    *info = cli_describe(*reader);
    return TL_OK;
}

/* Sets `stated` if the output's placement is more than the default. */
static tl_status find_grid(cli_run *run, resampling *work, bool *stated)
{
    const tl_file_info *input = &work->common.info;
    tl_regrid_options wanted = work->wanted;
    tl_file_info like = {0}, field = {0};
    tl_space space = space_of(input), target = space;
    tl_affine transform;
    if (work->displacement_file) TRY(open_other(run, work->displacement_file, &work->field, &field));
    if (field.has_grid) target = space_of(&field);
    if (work->like_file) {
        TRY(open_other(run, work->like_file, &work->like, &like));
        target = space_of(&like);
        if (like.has_grid != input->has_grid)
            cli_warn("%s states no voxel size, so its voxels are taken as 1 mm, around the origin",
                     like.has_grid ? run->operand : work->like_file);
    }
    TRY(cli_note_input(run, work->transform_file));
    if (work->transform_file) TRY(tl_affine_load(work->transform_file, &transform, &run->error));
    wanted.like = &target;
    wanted.transform = work->transform_file ? &transform : NULL;
    wanted.between_indices = work->coordinates == TL_COORDINATES_INDEX;
    work->grid = tl_regridding_defaults();
    TRY(cli_blame(run, tl_regrid(&space, &wanted, &work->grid, &run->error), run->operand));
    work->field_space = field.has_grid ? space_of(&field) : work->grid.output;
    *stated = input->has_grid || like.has_grid || field.has_grid || wanted.voxel[0] > 0;
    return TL_OK;
}

/* A picture that stays in its plane needs no third dimension. */
static int count_dimensions(const resampling *work)
{
    const double *depth = work->grid.matrix.rows[2];
    const int64_t *size = work->grid.output.size;
    bool stays = fabs(depth[0]) * (double)size[0] + fabs(depth[1]) * (double)size[1] + fabs(depth[3]) < 1e-6;
    bool leaves = work->field && cli_describe(work->field).channels == 3;
    return work->common.info.shape[0] == 1 && size[2] == 1 && stays && !leaves ? 2 : 3;
}

static tl_sampler_options field_options(void)
{
    tl_sampler_options options = tl_sampler_defaults();
    options.boundary = TL_BOUNDARY_BOX;
    options.channels = true;
    return options;
}

/* As in ITK, a field is linear between its voxels and zero outside them. */
static tl_status read_field(cli_run *run, resampling *work, int dimensions)
{
    const tl_file_info field = cli_describe(work->field);
    const tl_space *output = &work->grid.output, stored = space_of(&field);
    if (field.channels != dimensions)
        return cli_refuse(run, "%s: a displacement needs %d components at each voxel, but this has %d",
                          work->displacement_file, dimensions, (int)field.channels);
    if (!field.has_grid && memcmp(stored.size, output->size, sizeof stored.size) != 0)
        return cli_refuse(run, "%s has %s voxels and states no grid, but the output has %s",
                          work->displacement_file, cli_shape_text(stored.size).text,
                          cli_shape_text(output->size).text);
    work->field_is_moved = !is_same_space(&work->field_space, output);
    if (!work->in_slabs) {
        TRY(cli_check_memory(run, dimensions * cli_array_bytes(field.type, field.shape),
                             work->displacement_file));
        TRY(cli_read(run, work->field, "Reading", &work->vectors));
    }
    if (!work->field_is_moved)
        return work->in_slabs
                   ? cli_allocate_channels(run, field.type, work->slab.shape, dimensions, &work->vectors)
                   : TL_OK;

    tl_regrid_options onto = tl_regrid_defaults();
    tl_regridding moved = tl_regridding_defaults();
    onto.like = output;
    TRY(tl_regrid(&work->field_space, &onto, &moved, &run->error));
    work->to_field = moved.matrix;
    if (!work->in_slabs) {
        const tl_sampler_options options = field_options();
        const tl_array vectors = channels_first(&work->vectors, 3);
        TRY(tl_sampler_create(run->context, &vectors, &options, &work->field_sampler, &run->error));
    }
    return cli_allocate_channels(run, TL_FLOAT32, work->slab.shape, dimensions, &work->moved_vectors);
}

static tl_affine from_slice(tl_affine matrix, int64_t first)
{
    for (int i = 0; i < 3; i++) matrix.rows[i][3] += matrix.rows[i][2] * (double)first;
    return matrix;
}

static tl_status resample_slab(cli_run *run, resampling *work, int64_t first, const tl_array *slab)
{
    tl_resample_options options = tl_resample_defaults();
    tl_affine matrix = from_slice(work->to_field, first);
    tl_array vectors, output = channels_first(slab, 3);
    options.matrix = &matrix;
    if (work->field_is_moved) {
        vectors = cli_frames(&work->moved_vectors, 0, slab->shape[0]);
        tl_array components = channels_first(&vectors, 3);
        const tl_sampler_options sampler = field_options();
        TRY(work->in_slabs ? tl_resample_file(run->context, work->field, &sampler, &components, &options,
                                              NULL, &run->error)
                           : tl_resample(work->field_sampler, &components, &options, &run->error));
    } else if (work->field) {
        vectors = cli_frames(&work->vectors, work->in_slabs ? 0 : first, slab->shape[0]);
        if (work->in_slabs) TRY(tl_reader_read(work->field, (int64_t[]){first, 0, 0}, &vectors, &run->error));
    }
    matrix = from_slice(work->grid.matrix, first);
    options.displacement = work->field ? &vectors : NULL;
    options.displacement_to_index = &work->grid.world_to_index;
    sampling *common = &work->common;
    if (!work->in_slabs) return tl_resample(common->plan, &output, &options, &run->error);
    common->used = tl_sampler_info_defaults();
    return tl_resample_file(run->context, common->reader, &common->options, &output, &options, &common->used,
                            &run->error);
}

static tl_status make_slabs(cli_run *run, resampling *work, cli_write_behind *behind)
{
    int64_t slices = work->grid.output.size[2];
    for (int64_t first = 0; first < slices; first += work->slab.shape[0]) {
        tl_array slab = cli_frames(&work->slab, 0, slices - first);
        double started = cli_now();
        TRY(resample_slab(run, work, first, &slab));
        work->common.sample_seconds += cli_now() - started;
        TRY(cli_append_behind(run, behind, work->common.writer, &slab));
        if (work->other_slab.data) {
            work->slab.data = work->other_slab.data;
            work->other_slab.data = slab.data;
        } else {
            TRY(cli_catch_up(run, behind, TL_OK));
        }
        if (!cli_progress(run, (double)(first + slab.shape[0]) / (double)slices)) return TL_CANCELLED;
    }
    return TL_OK;
}

static bool is_left_to_the_library(const resampling *work) { return work->in_slabs && !work->field; }

static tl_status resample_between_files(cli_run *run, resampling *work)
{
    sampling *common = &work->common;
    const tl_file_resample_options options = {sizeof options, &work->grid.matrix, cli_progress, run};
    const double started = cli_now();
    common->used = tl_sampler_info_defaults();
    TRY(tl_resample_to_file(run->context, common->reader, &common->options, common->writer, &options,
                            &common->used, &run->error));
    common->sample_seconds = cli_now() - started;
    return TL_OK;
}

static tl_status resample_slabs(cli_run *run, resampling *work)
{
    cli_write_behind behind = {0};
    cli_begin_stage(run, "Resampling");
    TRY(is_left_to_the_library(work) ? resample_between_files(run, work)
                                     : cli_catch_up(run, &behind, make_slabs(run, work, &behind)));
    cli_end_stage(run);
    return tl_writer_finish(work->common.writer, &run->error);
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

/* Whether a slab this thick reads more of the image for its slant than for its thickness. */
static bool is_slanted(const resampling *work, double slices)
{
    const double *depth = work->grid.matrix.rows[2];
    const int64_t *size = work->grid.output.size;
    return fabs(depth[0]) * (double)size[0] + fabs(depth[1]) * (double)size[1] > fabs(depth[2]) * slices;
}

/* Half of the memory is for the inputs, and half for two slabs of the output and their vectors. One thick
 * slab is better where that halves the reading. */
static tl_status share_memory(cli_run *run, resampling *work, tl_type type, const int64_t shape[3],
                              int dimensions)
{
    enum { FEWEST_SLICES = 32 }; /* thinner slabs read more of a turned image */
    TRY(cli_open_context(run));
    const double half = cli_budget(run) / 2;
    const int32_t channels = work->common.info.channels;
    const tl_file_info field = work->field ? cli_describe(work->field) : (tl_file_info){.type = TL_FLOAT32};
    const double field_bytes = dimensions * cli_array_bytes(TL_FLOAT64, field.shape);
    work->in_slabs = dimensions == 3 && sampling_bytes(run, &work->common) + field_bytes > half;

    int64_t slab[3] = {1, shape[1], shape[2]};
    const double slice_bytes = channels * cli_array_bytes(type, slab) +
                               (work->field ? dimensions * cli_array_bytes(TL_FLOAT64, slab) : 0);
    const double wanted =
        work->in_slabs ? INFINITY : fmax((double)cli_batch_frames(type, shape), FEWEST_SLICES);
    const double pair = half / 2 / slice_bytes;
    const bool single = pair < 1 || (work->in_slabs && is_slanted(work, pair));
    slab[0] = (int64_t)fmax(fmin(fmin(wanted, single ? 2 * pair : pair), (double)shape[0]), 1);
    TRY(cli_check_memory(run, (double)slab[0] * slice_bytes, "a slab of the output"));
    if (is_left_to_the_library(work)) return TL_OK;
    if (!single && slab[0] < shape[0])
        TRY(cli_allocate_channels(run, type, slab, channels, &work->other_slab));
    return cli_allocate_channels(run, type, slab, channels, &work->slab);
}

static tl_status resample(cli_run *run, resampling *work)
{
    sampling *common = &work->common;
    TRY(parse(run, work));
    TRY(open_sampled_image(run, common));
    bool stated = false;
    TRY(find_grid(run, work, &stated));
    if (!work->no_smoothing && common->interpolation != TL_INTERPOLATION_NEAREST)
        memcpy(common->options.smoothing, work->grid.smoothing, sizeof work->grid.smoothing);

    const int64_t *size = work->grid.output.size;
    int64_t shape[3] = {size[2], size[1], size[0]};
    tl_type type = common->type == CLI_NOT_GIVEN ? common->info.type : (tl_type)common->type;
    tl_writer_options described = described_like(&common->info);
    described.placement = stated ? &work->grid.output.placement : NULL;
    if (shape[0] > 1 || (shape[1] > 1 && described.axes == 1)) described.axes = 3;
    tl_type sampled = type;
    TRY(open_sampled_output(run, common, &sampled, shape, described));

    int dimensions = count_dimensions(work);
    TRY(share_memory(run, work, sampled, shape, dimensions));
    if (!work->in_slabs) TRY(plan_sampling(run, common, dimensions));
    warn_of_a_lost_fill(run, common, type);
    if (work->field) TRY(read_field(run, work, dimensions));
    TRY(resample_slabs(run, work));
    return summarise(run, work, type);
}

tl_status run_resample(cli_run *run)
{
    resampling work = {0};
    tl_status status = resample(run, &work);
    tl_sampler_free(work.field_sampler);
    free_sampling(&work.common);
    tl_reader_free(work.like);
    tl_reader_free(work.field);
    free(work.vectors.data);
    free(work.moved_vectors.data);
    free(work.slab.data);
    free(work.other_slab.data);
    return status;
}
