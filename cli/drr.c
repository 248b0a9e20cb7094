#include "commands.h"
#include "projection.h"
#include "support/arrays.h"
#include "support/progress.h"

#include <inttypes.h>

enum { LINE_INTEGRALS, INTENSITIES, MAXIMUM };
static const char *const KIND_NAMES[] = {"line-integrals", "intensities", "maximum", NULL};
static const struct {
    const char *key, *words;
} KINDS[] = {
    [LINE_INTEGRALS] = {"line_integrals", "line integrals"},
    [INTENSITIES] = {"intensities", "intensities, where air is 1"},
    [MAXIMUM] = {"maximum", "the maximum along each ray, in Hounsfield units"},
};

/* Zeros stand for flags that were not given. */
typedef struct camera_flags {
    double source_to_axis, source_to_detector, pixel;
    int64_t detector[2];
} camera_flags;

static const camera_flags USUAL_CAMERA = {1000, 1500, 1, {512, 512}};

typedef struct drr_job {
    projection work;
    const char *poses_file;
    int kind;
    bool pictures;
    double water, voxel[3], window[2];
    camera_flags lens;
    tl_reader *reader;
    tl_array greys;
} drr_job;

static tl_status check_combination(cli_run *run, const drr_job *job)
{
    const camera_flags *lens = &job->lens;
    if (job->work.scan_file && (lens->source_to_axis > 0 || lens->source_to_detector > 0 || lens->pixel > 0 ||
                                lens->detector[0] > 0))
        return cli_refuse(run, "--source-to-axis, --source-to-detector, --detector and --pixel do not go "
                               "with --scan, whose file sets them");
    if (job->kind == MAXIMUM && job->work.options.model != TL_MODEL_SAMPLED)
        return cli_refuse(run, "--as maximum needs --model sampled, which is its default");
    if (job->window[0] == TL_UNSET) return TL_OK;
    if (!job->pictures) return cli_refuse(run, "--window needs an output that ends in .png");
    return job->window[0] == job->window[1] ? cli_refuse(run, "--window needs two different numbers") : TL_OK;
}

static tl_status parse(cli_run *run, drr_job *job)
{
    camera_flags *lens = &job->lens;
    cli_flag flags[] = {
        [CLI_MODEL_FLAG_COUNT] = {"poses", "FILE",
                                  "Text or .npy (default: one radiograph, of the volume unmoved)",
                                  .text = &job->poses_file},
        {"as", "KIND", "line-integrals (default), intensities or maximum", .choice = &job->kind,
         .choices = KIND_NAMES},
        {"water", "PER_MM", "The attenuation of water (default: the volume's, or 0.02)", .reals = &job->water,
         .positive = true},
        {"voxel", "X,Y,Z", "Voxel size in mm, in place of the files'", .reals = job->voxel, .count = 3,
         .positive = true},
        {"scan", "FILE", "The camera; each pose gives a radiograph for each of its views",
         .text = &job->work.scan_file},
        {"source-to-axis", "MM", "Without --scan: to the volume's centre (default 1000)",
         .reals = &lens->source_to_axis, .positive = true},
        {"source-to-detector", "MM", "Without --scan (default 1500)", .reals = &lens->source_to_detector,
         .positive = true},
        {"detector", "COLUMNS,ROWS", "Without --scan (default 512,512)", .integers = lens->detector,
         .count = 2, .least = 1},
        {"pixel", "MM", "Without --scan (default 1)", .reals = &lens->pixel, .positive = true},
        {"window", "BLACK,WHITE", "For PNG: the grey scale (default: the range of all the values)",
         .reals = job->window, .count = 2},
    };
    cli_model model;
    cli_model_flags(&model, "joseph (default), siddon, sampled, distance, warped or auto", flags);
    const cli_usage usage = {
        .operand = "VOLUME",
        .details = "VOLUME is in Hounsfield units. Each pose moves it about its centre, and is a line of\n"
                   "6 numbers (degrees about x, then y, then z; mm along x, y, z) or a rigid 3 x 4 matrix.\n"
                   "The camera looks along +y. OUT ends in .npy, .tif, .h5, .raw or .png; drr_####.png\n"
                   "makes a series.",
        .example = "tomolith drr ct.tif --poses poses.csv -o 'drr_####.png'",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    TRY(cli_model_options(run, &model, job->kind == MAXIMUM ? TL_MODEL_SAMPLED : CLI_RADIOGRAPH_MODEL,
                          &job->work.options));
    job->work.options.maximum = job->kind == MAXIMUM;
    job->pictures = cli_ends_with(run->output, ".png");
    return check_combination(run, job);
}

static tl_status make_camera(cli_run *run, const drr_job *job)
{
    if (job->work.scan_file) return cli_load_scan(run, job->work.scan_file, &run->camera, NULL);
    const camera_flags *lens = &job->lens, *usual = &USUAL_CAMERA;
    const int64_t *detector = lens->detector[0] > 0 ? lens->detector : usual->detector;
    const double front = 0;
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_CONE;
    options.views = 1;
    options.degrees = &front;
    options.columns = detector[0];
    options.rows = detector[1];
    options.source_to_axis = lens->source_to_axis > 0 ? lens->source_to_axis : usual->source_to_axis;
    options.source_to_detector =
        lens->source_to_detector > 0 ? lens->source_to_detector : usual->source_to_detector;
    options.pixel[0] = options.pixel[1] = lens->pixel > 0 ? lens->pixel : usual->pixel;
    return tl_scan_create(&options, &run->camera, &run->error);
}

/* A CT's own centre is where the patient lay in the scanner, which means nothing to this camera. */
static tl_status place_volume(cli_run *run, drr_job *job)
{
    volume_grid *space = &job->work.space;
    const char *scan_file = job->work.scan_file;
    tl_grid stated = tl_grid_defaults();
    if (scan_file) TRY(tl_grid_load(scan_file, &stated, &run->error));
    if (job->voxel[0] > 0) {
        TRY(stated_grid(run, NULL, run->operand, job->reader, space));
        space->source = GRID_FROM_FLAG;
        memcpy(space->grid.voxel, job->voxel, sizeof job->voxel);
    } else {
        TRY(stated_grid(run, scan_file, run->operand, job->reader, space));
    }
    if (space->source == GRID_BY_DEFAULT)
        return cli_refuse(run, "%s does not state its voxel size: give it with --voxel", run->operand);
    for (int axis = 0; axis < 3; axis++)
        space->grid.centre[axis] = stated.centre[axis] == TL_UNSET ? 0 : stated.centre[axis];
    return TL_OK;
}

static tl_status prepare(cli_run *run, drr_job *job)
{
    projection *work = &job->work;
    TRY(tl_inputs_add_file(run->inputs, job->poses_file, &run->error));
    TRY(cli_open_reader(run, run->operand, &job->reader));
    tl_file_info volume = cli_describe(job->reader);
    const bool is_attenuation = radiograph_water(run, volume) == 0;
    volume.values.unit = TL_UNIT_HOUNSFIELD;
    if (job->water == 0) job->water = tl_file_water(&volume);
    work->water = is_attenuation ? 0 : job->water;
    TRY(make_camera(run, job));
    TRY(place_volume(run, job));
    const double *centre = work->space.grid.centre, unmoved[6] = {0};
    TRY(job->poses_file ? tl_scan_load_poses(run->camera, centre, job->poses_file, &run->scan, &run->error)
                        : tl_scan_from_poses(run->camera, centre, unmoved, 1, 6, &run->scan, &run->error));
    work->scan = run->scan;
    TRY(prepare_projection(run, work, job->poses_file ? job->poses_file : work->scan_file,
                           job->pictures ? TL_UINT8 : TL_FLOAT32));
    const tl_array voxels = work->volume, views = work->views;
    TRY(cli_check_memory(run,
                         cli_array_bytes(TL_FLOAT32, voxels.shape) + cli_array_bytes(TL_FLOAT32, views.shape),
                         "the projections and the volume"));
    TRY(cli_allocate(run, TL_FLOAT32, voxels.shape, &work->volume));
    TRY(cli_allocate(run, TL_FLOAT32, views.shape, &work->views));
    return job->pictures ? cli_allocate(run, TL_UINT8, work->views.shape, &job->greys) : TL_OK;
}

static tl_status convert(cli_run *run, const drr_job *job, tl_conversion conversion, const tl_array *values)
{
    return cli_blame(run, tl_convert_values(run->context, conversion, job->water, values, &run->error),
                     run->operand);
}

static tl_status project_volume(cli_run *run, drr_job *job)
{
    projection *work = &job->work;
    TRY(cli_read_into(run, job->reader, "Reading", &work->volume));
    work->read_seconds = cli_end_stage(run);
    if (work->water > 0) TRY(convert(run, job, TL_HOUNSFIELD_TO_ATTENUATION, &work->volume));
    tl_apply_options options = tl_apply_defaults();
    options.progress = cli_progress;
    options.progress_user = run;
    cli_begin_stage(run, "Projecting");
    TRY(tl_project(run->projector, &work->volume, &work->views, &options, &run->error));
    if (run->carried && !work->options.maximum)
        TRY(tl_restore_ray_lengths(run->context, work->scan, &work->space.directions, &work->views,
                                   &run->error));
    work->project_seconds = cli_end_stage(run);
    return TL_OK;
}

static tl_status write_output(cli_run *run, projection *work, const tl_array *output)
{
    TRY(cli_write(run, run->writer, output));
    work->write_seconds = cli_end_stage(run);
    return TL_OK;
}

/* Row 0 is the lowest, and a picture starts at the top. */
static tl_status write_pictures(cli_run *run, drr_job *job)
{
    tl_array upright = job->work.views;
    upright.data = (float *)upright.data + (upright.shape[1] - 1) * upright.strides[1];
    upright.strides[1] = -upright.strides[1];
    TRY(tl_convert_to_greys(&upright, job->window, &job->greys, &run->error));
    return write_output(run, &job->work, &job->greys);
}

static tl_status summarise(cli_run *run, const drr_job *job)
{
    if (cli_wants_summary(run)) {
        const tl_scan_options camera = cli_geometry(run->camera);
        if (job->work.scan_file)
            cli_row(stderr, "Camera", "%" PRId64 " view%s, from %s", camera.views,
                    camera.views == 1 ? "" : "s", job->work.scan_file);
        else
            cli_row(stderr, "Camera",
                    "source %g mm from the centre and %g mm from the detector, pixels of %g mm",
                    camera.source_to_axis, camera.source_to_detector, camera.pixel[0]);
        cli_row(stderr, "Poses", "%" PRId64 ", each of %" PRId64 " columns x %" PRId64 " rows",
                job->work.views.shape[0] / camera.views, camera.columns, camera.rows);
        cli_row(stderr, "Values", "%s", KINDS[job->kind].words);
        if (job->kind != MAXIMUM) cli_row(stderr, "Water", "%g per mm", job->water);
        if (job->pictures)
            cli_row(stderr, "Window", "%g is black, and %g is white", job->window[0], job->window[1]);
    }
    return summarise_projection(
        run, &job->work,
        json_pack("{s:s, s:f, s:o}", "values", KINDS[job->kind].key, "water", job->water, "window",
                  job->pictures ? json_pack("[ff]", job->window[0], job->window[1]) : json_null()));
}

tl_status run_drr(cli_run *run)
{
    drr_job *job = &(drr_job){.work = {.forward = true}, .window = {TL_UNSET, TL_UNSET}};
    projection *work = &job->work;
    TRY(parse(run, job));
    TRY(prepare(run, job));
    TRY(project_volume(run, job));
    if (job->kind == INTENSITIES) TRY(convert(run, job, TL_LINE_INTEGRALS_TO_INTENSITIES, &work->views));
    if (job->kind == MAXIMUM) TRY(convert(run, job, TL_ATTENUATION_TO_HOUNSFIELD, &work->views));
    TRY(job->pictures ? write_pictures(run, job) : write_output(run, work, &work->views));
    return summarise(run, job);
}
