#include "commands.h"
#include "phantom_frames.h"
#include "phantom_marks.h"
#include "support/files.h"
#include "support/flags.h"
#include "support/folder.h"
#include "support/progress.h"
#include "support/report.h"
#include "support/values.h"

/* In the order of frame_kind. */
static const char *const KIND_NAMES[] = {"volume", "line-integrals", "counts", NULL};

enum { DEFAULT_SIZE = 128, DEFAULT_PHOTONS = 20000, MOST_PHOTONS = 60000, NOT_GIVEN = -1 };
static const double DEFAULT_WIDTH = 128;

typedef struct phantom_job {
    int name, kind, beam;
    int64_t views;
    const char *scan_file, *saved_scan;
    tl_grid region;
    simulation model;
    cli_folder folder;
} phantom_job;

static tl_status check_combination(cli_run *run, const phantom_job *job)
{
    bool shapes_scan = job->beam != NOT_GIVEN || job->views > 0;
    if (shapes_scan && job->scan_file)
        return cli_refuse(run, "--beam and --views do not go with --scan, whose file sets them");
    if (shapes_scan && job->kind == FRAMES_OF_VOLUME)
        return cli_refuse(run, "--beam and --views need --as line-integrals or --as counts");
    if ((job->model.photons > 0 || job->model.seed != NOT_GIVEN) && job->kind != FRAMES_OF_COUNTS)
        return cli_refuse(run, "--photons and --seed need --as counts");
    if (job->saved_scan && job->kind != FRAMES_OF_LINE_INTEGRALS)
        return cli_refuse(run, "--save-scan needs --as line-integrals");
    if (job->model.photons > MOST_PHOTONS)
        return cli_refuse(run, "--photons is at most %d, so that counts fit in 16 bits", MOST_PHOTONS);
    return TL_OK;
}

static tl_status parse(cli_run *run, phantom_job *job)
{
    tl_grid *grid = &job->region;
    const cli_flag flags[] = {
        {"as", "KIND", "volume (default), line-integrals or counts", .choice = &job->kind,
         .choices = KIND_NAMES},
        {"size", "X,Y,Z", "Voxels along each axis, or one number for a cube (default 128)",
         .integers = grid->size, .count = 3, .least = 1},
        {"voxel", "X,Y,Z", "Voxel size in mm (default: the grid is 128 mm wide)", .reals = grid->voxel,
         .count = 3, .positive = true},
        {"scan", "FILE", "Take the geometry and the grid from this scan file", .text = &job->scan_file},
        {"beam", "NAME", "cone (default) or parallel, without --scan", .choice = &job->beam,
         .choices = CLI_BEAM_NAMES},
        {"views", "N", "The number of views, without --scan", .integers = &job->views, .least = 1},
        {"save-scan", "FILE", "Also write the scan file of the line integrals", .text = &job->saved_scan},
        {"photons", "N", "Mean count of a pixel in air (default 20000)", .reals = &job->model.photons,
         .positive = true},
        {"seed", "N", "Picks the noise (default 0)", .integers = &job->model.seed},
    };
    const cli_usage usage = {
        .operand = "NAME",
        .details = "NAME is shepp-logan or ball. For a volume or line integrals, OUT is one array.\n"
                   "For counts, OUT is a folder of 16-bit TIFF files with noise, flats, darks and a\n"
                   "scan.toml, ready for reconstruct.",
        .example = "tomolith phantom shepp-logan --as counts --size 256 -o scan",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_THREADS | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    TRY(cli_choose(run, "phantom", run->operand, PHANTOM_NAMES, &job->name));
    TRY(check_combination(run, job));
    if (job->beam == NOT_GIVEN) job->beam = TL_BEAM_CONE;
    if (job->model.seed == NOT_GIVEN) job->model.seed = 0;
    if (job->model.photons == 0) job->model.photons = DEFAULT_PHOTONS;
    return TL_OK;
}

static tl_status build_model(cli_run *run, phantom_job *job)
{
    simulation *model = &job->model;
    if (job->scan_file) {
        TRY(cli_load_scan(run, job->scan_file, &run->scan, &model->grid));
    } else {
        int64_t size = job->region.size[0] ? job->region.size[0] : DEFAULT_SIZE;
        double voxel = DEFAULT_WIDTH / (double)size;
        model->grid = (tl_grid){{size, size, size}, {voxel, voxel, voxel}, {0, 0, 0}};
    }
    TRY(tl_grid_select(&model->grid, &job->region, NULL, &run->error));
    TRY(tl_phantom_fit((tl_phantom_name)job->name, &model->grid, &model->object, &run->error));
    if (run->scan || job->kind == FRAMES_OF_VOLUME) return TL_OK;
    return make_default_scan(run, (tl_beam)job->beam, job->views, &model->grid, &run->scan);
}

static tl_status write_array(cli_run *run, phantom_job *job)
{
    const simulation *model = &job->model;
    frame_kind kind = (frame_kind)job->kind;
    int64_t shape[3];
    shape_of_frames(run, model, kind, shape);
    if (job->saved_scan) TRY(cli_check_output(run, job->saved_scan, ".toml"));
    tl_writer_options described = tl_writer_defaults();
    if (kind == FRAMES_OF_VOLUME) described.grid = &model->grid;
    TRY(cli_open_writer(run, TL_FLOAT32, shape, described));
    TRY(write_frames(run, model, kind, run->writer));
    tl_scan_save_options options = tl_scan_save_defaults();
    options.grid = &model->grid;
    options.overwrite = run->force;
    return job->saved_scan ? tl_scan_save(job->saved_scan, run->scan, &options, &run->error) : TL_OK;
}

static tl_status write_series(cli_run *run, const phantom_job *job, frame_kind kind, const char *name)
{
    int64_t shape[3];
    shape_of_frames(run, &job->model, kind, shape);
    tl_writer_options options = tl_writer_defaults();
    options.recipe = PHANTOM_RECIPE;
    tl_writer *writer = NULL;
    TRY(tl_writer_open(cli_folder_file(&job->folder, name).text, TL_UINT16, shape, &options, &writer,
                       &run->error));
    tl_status status = write_frames(run, &job->model, kind, writer);
    tl_writer_free(writer);
    return status;
}

static tl_status write_folder(cli_run *run, phantom_job *job)
{
    TRY(cli_begin_folder(run, is_phantom_file, &job->folder));
    TRY(write_series(run, job, FRAMES_OF_DARKS, "dark_##.tif"));
    TRY(write_series(run, job, FRAMES_OF_FLATS, "flat_##.tif"));
    TRY(write_series(run, job, FRAMES_OF_COUNTS, "proj_#####.tif"));
    tl_scan_save_options options = tl_scan_save_defaults();
    options.grid = &job->model.grid;
    options.projections = "proj_*.tif";
    options.flats = "flat_*.tif";
    options.darks = "dark_*.tif";
    TRY(tl_scan_save(cli_folder_file(&job->folder, "scan.toml").text, run->scan, &options, &run->error));
    TRY(mark_scan_file(run, cli_folder_file(&job->folder, "scan.toml").text));
    return cli_finish_folder(run, &job->folder);
}

static tl_status summarise(cli_run *run, const phantom_job *job)
{
    const simulation *model = &job->model;
    bool scanned = job->kind != FRAMES_OF_VOLUME;
    if (cli_wants_summary(run)) {
        if (scanned) cli_print_scan(stderr, run->scan);
        cli_print_grid(stderr, &model->grid);
        if (job->kind == FRAMES_OF_COUNTS)
            cli_row(stderr, "Counts", "%g photons in air, above a dark of %d", model->photons, DARK_COUNTS);
        cli_row(stderr, "Wrote", "%s%s%s, in %s", run->output, job->saved_scan ? " and " : "",
                job->saved_scan ? job->saved_scan : "", cli_seconds(cli_now() - run->started).text);
    }
    return cli_print_json(run, json_pack("{s:o, s:o, s:o}", "scan",
                                         scanned ? cli_scan_json(run->scan) : json_null(), "grid",
                                         cli_grid_json(&model->grid), "output", cli_string(run->output)));
}

static tl_status simulate(cli_run *run, phantom_job *job)
{
    TRY(parse(run, job));
    TRY(build_model(run, job));
    run->device = "cpu";
    TRY(cli_open_context(run));
    TRY(job->kind == FRAMES_OF_COUNTS ? write_folder(run, job) : write_array(run, job));
    cli_end_stage(run);
    return summarise(run, job);
}

tl_status run_phantom(cli_run *run)
{
    phantom_job job = {.beam = NOT_GIVEN, .region = tl_grid_defaults(), .model = {.seed = NOT_GIVEN}};
    tl_status status = simulate(run, &job);
    cli_discard_folder(&job.folder);
    return status;
}
