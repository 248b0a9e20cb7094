#include "commands.h"
#include "interpolation.h"
#include "projection.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <math.h>

static const char *const MODEL_NAMES[] = {
    [TL_TRANSFORM_RIGID] = "rigid", [TL_TRANSFORM_AFFINE] = "affine", NULL};
static const char *const METRIC_NAMES[] = {
    [TL_METRIC_CORRELATION] = "correlation", [TL_METRIC_MUTUAL_INFORMATION] = "mutual-information", NULL};

typedef struct image {
    const char *file, *mask_file;
    tl_reader *reader, *mask_reader;
    tl_file_info info;
    tl_array values, mask;
} image;

typedef struct registering {
    image moving, fixed;
    const char *scan_file, *initial_file, *resampled_file;
    int model, metric;
    tl_affine initial;
    double water; /* 0 unless the volume must become attenuation */
    sampling resampling;
    tl_registration result;
    double seconds;
} registering;

static tl_status parse(cli_run *run, registering *work)
{
    const cli_flag flags[] = {
        {"to", "FIXED", "The image that stays in place", .text = &work->fixed.file},
        {"scan", "FILE", "The camera, if FIXED is radiographs: line integrals, one for each view",
         .text = &work->scan_file},
        {"model", "NAME", "rigid (default) or affine", .choice = &work->model, .choices = MODEL_NAMES},
        {"metric", "NAME", "correlation (default), or mutual-information for another contrast",
         .choice = &work->metric, .choices = METRIC_NAMES},
        {"moving-mask", "FILE", "Leave out the voxels of MOVING where this is zero",
         .text = &work->moving.mask_file},
        {"fixed-mask", "FILE", "The same for FIXED", .text = &work->fixed.mask_file},
        {"initial", "FILE", "A matrix or ITK transform to start from", .text = &work->initial_file},
        {"resampled", "FILE", "Also write MOVING on the grid of FIXED, or with --scan its radiographs",
         .text = &work->resampled_file},
    };
    const cli_usage usage = {
        .operand = "MOVING",
        .details =
            "OUT is an ITK transform file, and ends in .tfm. It takes points of FIXED to points of MOVING,\n"
            "as resample --transform does. A search that finds no match writes nothing, and exits with 1.",
        .example =
            "tomolith register after.nii.gz --to before.nii.gz -o motion.tfm --resampled aligned.nii.gz",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET};
    TRY(cli_parse(run, &usage));
    work->moving.file = run->operand;
    return work->fixed.file ? TL_OK
                            : cli_refuse(run, "register needs --to, with the image that stays in place");
}

static tl_status open_image(cli_run *run, image *self)
{
    TRY(cli_open_reader(run, self->file, &self->reader));
    TRY(cli_expect_one_channel(run, self->file, self->reader));
    self->info = cli_describe(self->reader);
    if (!self->mask_file) return TL_OK;
    TRY(cli_open_reader(run, self->mask_file, &self->mask_reader));
    TRY(cli_expect_one_channel(run, self->mask_file, self->mask_reader));
    tl_file_info mask = cli_describe(self->mask_reader);
    if (!mask.has_grid || !self->info.has_grid) mask.placement = self->info.placement;
    const tl_space ours = space_of(&self->info), its = space_of(&mask);
    if (is_same_space(&ours, &its)) return TL_OK;
    return cli_refuse(run, "%s is not on the grid of %s: tomolith resample --like puts it there",
                      self->mask_file, self->file);
}

static tl_status open_inputs(cli_run *run, registering *work)
{
    TRY(open_image(run, &work->moving));
    TRY(open_image(run, &work->fixed));
    TRY(tl_inputs_add_file(run->inputs, work->initial_file, &run->error));
    if (work->initial_file) TRY(tl_affine_load(work->initial_file, &work->initial, &run->error));
    const bool is_placed = work->moving.info.has_grid;
    if (work->scan_file ? !is_placed : is_placed != work->fixed.info.has_grid)
        return cli_refuse(run, "%s does not state its voxel size: tomolith convert --voxel gives it one",
                          is_placed ? work->fixed.file : work->moving.file);
    if (!work->scan_file) return TL_OK;
    work->water = radiograph_water(run, work->moving.info);
    return cli_load_scan(run, work->scan_file, &run->camera, NULL);
}

static tl_status open_resampled(cli_run *run, registering *work)
{
    const tl_file_info *fixed = &work->fixed.info;
    if (work->scan_file) return cli_open_writer(run, TL_FLOAT32, fixed->shape, tl_writer_defaults());
    sampling *resampling = &work->resampling;
    *resampling = (sampling){
        .options = tl_sampler_defaults(), .reader = work->moving.reader, .info = work->moving.info};
    tl_suit_sampler(&resampling->info, &resampling->options);
    resampling->options.boundary = TL_BOUNDARY_BOX;
    resampling->interpolation = (int)resampling->options.interpolation;
    tl_writer_options described = described_like(&resampling->info);
    described.placement = fixed->has_grid ? &fixed->placement : NULL;
    tl_type type = resampling->info.type;
    return open_sampled_output(run, resampling, &type, fixed->shape, described);
}

static tl_status open_outputs(cli_run *run, registering *work)
{
    const char *transform_file = run->output, *ending = strrchr(transform_file, '.');
    if (!ending || strcmp(ending, ".tfm") != 0)
        return cli_refuse(run, "the name %s must end in .tfm", transform_file);
    TRY(cli_check_output(run, transform_file, NULL));
    if (!work->resampled_file) return TL_OK;
    run->output = work->resampled_file;
    const tl_status status = open_resampled(run, work);
    run->output = transform_file;
    return status;
}

static tl_status read_image(cli_run *run, image *self)
{
    TRY(cli_allocate(run, TL_FLOAT32, self->info.shape, &self->values));
    TRY(cli_read_into(run, self->reader, "Reading", &self->values));
    return self->mask_reader ? cli_read(run, self->mask_reader, "Reading", &self->mask) : TL_OK;
}

static tl_status read_images(cli_run *run, registering *work)
{
    const double copies = 3; /* as read, as masked, and the pyramid */
    TRY(cli_check_memory(run,
                         copies * (cli_array_bytes(TL_FLOAT32, work->moving.info.shape) +
                                   cli_array_bytes(TL_FLOAT32, work->fixed.info.shape)),
                         "the two images"));
    TRY(read_image(run, &work->moving));
    TRY(read_image(run, &work->fixed));
    if (work->water == 0) return TL_OK;
    return cli_blame(run,
                     tl_convert_values(run->context, TL_HOUNSFIELD_TO_ATTENUATION, work->water,
                                       &work->moving.values, &run->error),
                     work->moving.file);
}

static tl_placed_volume placed(const image *self)
{
    return (tl_placed_volume){&self->values, self->mask_reader ? &self->mask : NULL, self->info.placement};
}

static tl_status search(cli_run *run, registering *work)
{
    const tl_placed_volume moving = placed(&work->moving), fixed = placed(&work->fixed);
    tl_register_options options = tl_register_defaults();
    options.model = (tl_transform_model)work->model;
    options.metric = (tl_metric)work->metric;
    options.initial = work->initial_file ? &work->initial : NULL;
    options.progress = cli_progress;
    options.progress_user = run;
    tl_registration *result = &work->result;
    *result = tl_registration_defaults();
    cli_begin_stage(run, "Registering");
    const tl_status status = work->scan_file
                                 ? tl_register_radiographs(run->context, &moving, run->camera, fixed.values,
                                                           fixed.mask, &options, result, &run->error)
                                 : tl_register(run->context, &moving, &fixed, &options, result, &run->error);
    work->seconds = cli_end_stage(run);
    if (status != TL_OK && status != TL_ERROR_INPUT) return status;
    if (status == TL_OK && result->verdict == TL_VERDICT_REGISTERED) return TL_OK;
    /* A search that fails is no bad usage, so its exit status is that of an output that cannot be made. */
    return cli_fail(run, status == TL_OK ? TL_ERROR_OUTPUT : status, "%s cannot be registered to %s: %s",
                    work->moving.file, work->fixed.file,
                    status == TL_OK ? result->reason : run->error.message);
}

static tl_status write_volume(cli_run *run, registering *work)
{
    const tl_space from = space_of(&work->moving.info), onto = space_of(&work->fixed.info);
    tl_regrid_options wanted = tl_regrid_defaults();
    wanted.like = &onto;
    wanted.transform = &work->result.transform;
    tl_regridding grid = tl_regridding_defaults();
    TRY(tl_regrid(&from, &wanted, &grid, &run->error));
    tl_sampler_options *sampler = &work->resampling.options;
    memcpy(sampler->smoothing, grid.smoothing, sizeof grid.smoothing);
    tl_file_resample_options options = tl_file_resample_defaults();
    options.matrix = &grid.matrix;
    options.progress = cli_progress;
    options.progress_user = run;
    return tl_resample_to_file(run->context, work->moving.reader, sampler, run->writer, &options, NULL,
                               &run->error);
}

/* Over the fixed image's values. `on_device` is for the caller to release. */
static tl_status project_volume(cli_run *run, const registering *work, tl_array on_device[3])
{
    /* With the transform as a placement, "indices" are the camera's millimetres. */
    const tl_space camera = {{1, 1, 1}, work->result.transform}, volume = space_of(&work->moving.info);
    tl_regrid_options wanted = tl_regrid_defaults();
    wanted.like = &volume;
    tl_regridding posed = tl_regridding_defaults();
    TRY(tl_regrid(&camera, &wanted, &posed, &run->error));
    double unmoved[6] = {0};
    const tl_array on_host[] = {work->moving.values, tl_host_array(unmoved, TL_FLOAT64, 1, 1, 6),
                                work->fixed.values};
    for (int i = 0; i < 3; i++) {
        tl_array array = on_host[i];
        TRY(tl_context_allocate(run->context, &array, &run->error));
        on_device[i] = array;
        TRY(tl_context_copy(run->context, &array, &on_host[i], &run->error));
    }
    tl_scene scene = tl_scene_defaults();
    scene.camera = run->camera;
    scene.volume = &on_device[0];
    scene.placement = posed.matrix;
    TRY(tl_project_poses(run->context, &scene, &on_device[1], &on_device[2], &run->error));
    return tl_context_copy(run->context, &work->fixed.values, &on_device[2], &run->error);
}

static tl_status write_radiographs(cli_run *run, const registering *work)
{
    tl_array on_device[3] = {{0}};
    const tl_status status = project_volume(run, work, on_device);
    for (int i = 0; i < 3; i++) tl_context_release(run->context, &on_device[i]);
    return status == TL_OK ? tl_writer_append(run->writer, &work->fixed.values, &run->error) : status;
}

static tl_status write_outputs(cli_run *run, registering *work)
{
    if (work->resampled_file) {
        cli_begin_stage(run, "Resampling");
        TRY(work->scan_file ? write_radiographs(run, work) : write_volume(run, work));
        cli_end_stage(run);
        TRY(tl_writer_finish(run->writer, &run->error));
    }
    TRY(tl_inputs_check_unchanged(run->inputs, &run->error));
    return tl_affine_save(run->output, &work->result.transform, run->force, &run->error);
}

static tl_status summarise(cli_run *run, const registering *work)
{
    const tl_registration *result = &work->result;
    const double total = cli_now() - run->started;
    json_t *rows = json_array();
    for (int i = 0; i < 3; i++) {
        const double *row = result->transform.rows[i];
        json_array_append_new(rows, json_pack("[ffff]", row[0], row[1], row[2], row[3]));
        if (cli_wants_summary(run))
            cli_row(stderr, i ? "" : "Transform", "%9.6f %9.6f %9.6f %10.4f", row[0], row[1], row[2], row[3]);
    }
    if (cli_wants_summary(run)) {
        cli_row(stderr, "Similarity", "%s of %.4f, over %.0f%% of %s", METRIC_NAMES[work->metric],
                result->similarity, 100 * result->overlap, work->fixed.file);
        cli_row(stderr, "Uncertainty", "%.2g voxels", result->uncertainty);
        cli_row(stderr, "Device", "%s: %s", run->opened.name, run->opened.description);
        cli_row(stderr, "Time", "%s: registering %s", cli_seconds(total).text,
                cli_seconds(work->seconds).text);
        cli_row(stderr, "Wrote", "%s", run->output);
        if (work->resampled_file) cli_row(stderr, "", "%s", work->resampled_file);
    }
    return cli_print_json(
        run, json_pack("{s:o, s:s, s:s, s:f, s:f, s:f, s:I, s:o, s:{s:f, s:f}, s:o, s:o}", "transform", rows,
                       "model", MODEL_NAMES[work->model], "metric", METRIC_NAMES[work->metric], "similarity",
                       result->similarity, "uncertainty", result->uncertainty, "overlap", result->overlap,
                       "evaluations", (json_int_t)result->evaluations, "device",
                       cli_device_json(&run->opened), "seconds", "total", total, "register", work->seconds,
                       "output", cli_string(run->output), "resampled", cli_string(work->resampled_file)));
}

tl_status run_register(cli_run *run)
{
    registering *work = &(registering){0};
    TRY(parse(run, work));
    TRY(open_inputs(run, work));
    TRY(open_outputs(run, work));
    TRY(cli_open_context(run));
    TRY(read_images(run, work));
    TRY(search(run, work));
    TRY(write_outputs(run, work));
    return summarise(run, work);
}
