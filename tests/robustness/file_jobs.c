#include "backend/backend.h"
#include "io/writer.h"
#include "robustness/jobs.h"

#include <stdlib.h>
#include <sys/random.h>

/* In place of the system's, so that every run of a job gives a DICOM series the same identifiers. */
int getentropy(void *buffer, size_t length)
{
    memset(buffer, 1, length);
    return 0;
}

enum { PLAIN, COMPRESSED, VECTORS, WIDE, LARGE, UPRIGHT };

static const tl_affine PLACEMENT = {{{0, 0.5, 0, 1}, {-0.5, 0, 0, 2}, {0, 0, 2, 3}}};

/* A wide volume has two levels in Zarr and two chunks in HDF5, and a large one is mapped where it can be. */
static tl_status write_file(job_run *run)
{
    const int variant = run->job->variant;
    const int64_t shape[] = {3, variant == LARGE ? 1024 : 4,
                             variant == LARGE  ? 1400
                             : variant == WIDE ? 130
                                               : 5};
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    options.compress = variant == COMPRESSED;
    options.channels = variant == VECTORS ? 2 : 1;
    options.placement = variant == UPRIGHT ? NULL : &PLACEMENT;
    options.recipe = "made by a test";
    options.values = (tl_value_scale){2, -1, "HU"};
    options.threads = 2;
    const tl_type type = strstr(run->job->file, ".png") ? TL_UINT8 : TL_UINT16;
    tl_array frames = job_array(run, variant == LARGE ? type : TL_FLOAT32, shape[0], shape[1], shape[2]);
    if (variant == VECTORS) frames.shape[frames.axes++] = options.channels;
    TL_TRY(tl_writer_open(output_path(run, run->job->file).text, type, shape, &options, &run->held.writer,
                          &run->error));
    TL_TRY(tl_writer_append(run->held.writer, &frames, &run->error));
    return tl_writer_finish(run->held.writer, &run->error);
}

static tl_status write_rows(job_run *run)
{
    const int64_t band = run->job->variant == LARGE ? 512 : 2, shape[] = {3, 2 * band, 700};
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    options.threads = 2;
    const tl_array rows = job_array(run, TL_FLOAT32, shape[0], band, shape[2]);
    TL_TRY(tl_writer_open(output_path(run, run->job->file).text, TL_FLOAT32, shape, &options,
                          &run->held.writer, &run->error));
    for (int64_t first = 0; first < shape[1]; first += band)
        TL_TRY(tl_writer_write_rows(run->held.writer, (int64_t[]){0, first, 0}, &rows, &run->error));
    return tl_writer_finish(run->held.writer, &run->error);
}

static tl_status keep_contents(job_run *run, tl_reader *reader)
{
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    for (int row = 0; row < 3; row++) keep_numbers(run, info.placement.rows[row], 4);
    keep_text(run, info.recipe);
    keep_text(run, info.values.unit);
    const tl_array values = job_array(run, TL_FLOAT32, info.shape[0], info.shape[1], info.shape[2]);
    TRY_TWICE(run, tl_reader_read(reader, (int64_t[]){0, 0, 0}, &values, &run->error));
    return keep_array(run, &values);
}

static tl_status open_reader(job_run *run, const char *file)
{
    tl_reader_options options = tl_reader_defaults();
    options.raw_rows = GRID.size[1];
    options.raw_columns = GRID.size[0];
    options.threads = 2;
    return tl_reader_open(file, &options, &run->held.reader, &run->error);
}

static tl_status read_file(job_run *run)
{
    TL_TRY(open_reader(run, run->job->file));
    return keep_contents(run, run->held.reader);
}

static tl_status read_dataset(job_run *run)
{
    tl_dataset_info data;
    TL_TRY(open_job_dataset(run, &data));
    keep_scan(run, data.scan);
    keep_text(run, data.assumptions);
    TL_TRY(keep_contents(run, data.projections));
    return data.flats ? keep_contents(run, data.flats) : TL_OK;
}

static tl_status save_dataset(job_run *run)
{
    tl_dataset_info data;
    TL_TRY(open_job_dataset(run, &data));
    TL_TRY(tl_dataset_find_centre(run->context, run->held.dataset, NULL, &run->error));
    return tl_dataset_save(output_path(run, "scan.toml").text, run->held.dataset, true, &run->error);
}

static tl_status read_small_files(job_run *run)
{
    tl_grid grid;
    TL_TRY(tl_scan_load("in/geometry.toml", &run->held.scan, &grid, &run->error));
    TL_TRY(
        tl_scan_load_poses(run->held.scan, grid.centre, "in/poses.csv", &run->held.other_scan, &run->error));
    keep_scan(run, run->held.scan);
    keep_scan(run, run->held.other_scan);
    tl_affine affine;
    TL_TRY(tl_affine_load("in/transform.tfm", &affine, &run->error));
    for (int row = 0; row < 3; row++) keep_numbers(run, affine.rows[row], 4);
    tl_array table;
    TL_TRY(tl_table_load("in/points.csv", &table, &run->error));
    keep_numbers(run, table.data, table.shape[1] * table.shape[2]);
    free(table.data);
    return tl_affine_save(output_path(run, "transform.tfm").text, &affine, true, &run->error);
}

enum { PREVIEW, SCAN_PLOT, CONVERGENCE, SWEEP };

static tl_status draw(job_run *run)
{
    const path picture = output_path(run, "picture.png");
    if (run->job->variant == CONVERGENCE)
        return tl_write_convergence_plot(picture.text, (double[]){1, 0.5, 0.4}, 3, 1, true, &run->error);
    if (run->job->variant == PREVIEW) {
        tl_preview_options options = tl_preview_defaults();
        options.overwrite = true;
        options.placement = &PLACEMENT;
        TL_TRY(open_reader(run, run->job->file));
        return tl_write_file_preview(picture.text, run->held.reader, &options, &run->error);
    }
    tl_dataset_info data;
    TL_TRY(open_job_dataset(run, &data));
    if (run->job->variant == SCAN_PLOT)
        return tl_write_scan_plot(picture.text, data.scan, &GRID, true, &run->error);
    tl_sweep_options options = tl_sweep_defaults();
    options.overwrite = true;
    return tl_write_centre_sweep(run->context, picture.text, run->held.dataset, (double[]){15, 16}, 2,
                                 &options, &run->error);
}

static tl_status sweep(job_run *run)
{
    tl_job *swept = NULL;
    TL_TRY(tl_job_create(&swept, &run->error));
    tl_job_data data = tl_job_data_defaults();
    data.input = run->job->file;
    tl_sweep_options options = tl_sweep_defaults();
    options.overwrite = true;
    const tl_trials trials = {"range", (double[]){355, 360}, 2};
    tl_status status = tl_job_set(swept, "bin", "2", &run->error);
    if (status == TL_OK)
        status = tl_job_sweep(swept, run->context, &data, &trials, output_path(run, "sweep.png").text,
                              &options, &run->error);
    tl_job_free(swept);
    return status;
}

static tl_status look_live(job_run *run, tl_live *live, tl_job *options)
{
    tl_live_changes changes = tl_live_changes_defaults();
    changes.options = options;
    TL_TRY(tl_job_set(options, "roll", "1", &run->error));
    TL_TRY(tl_job_set(options, "hardening", "1,0.1", &run->error));
    TL_TRY(tl_live_change(live, &changes, &run->error));
    TL_TRY(tl_live_select(live, (double[]){-3, -3, -3, 3, 3, 3}, &run->error));
    for (int coarse = 0; coarse < 2; coarse++) {
        tl_slice_options asked = tl_slice_defaults();
        asked.coarse = coarse;
        const float *values = NULL;
        TL_TRY(tl_live_slice(live, &asked, &(tl_grid){0}, &values, &run->error));
    }
    return tl_live_save(live, output_path(run, "live.toml").text, true, &run->error);
}

static tl_status live_slices(job_run *run)
{
    tl_job *opened = NULL, *options = NULL;
    tl_live *live = NULL;
    tl_job_data data = tl_job_data_defaults();
    data.input = run->job->file;
    tl_status status = tl_job_create(&opened, &run->error);
    if (status == TL_OK) status = tl_job_create(&options, &run->error);
    if (status == TL_OK) status = tl_live_open(opened, run->context, &data, &live, &run->error);
    if (status == TL_OK) status = look_live(run, live, options);
    tl_live_free(live);
    tl_job_free(options);
    tl_job_free(opened);
    return status;
}

static const char *recipe(void *user, const tl_report *report)
{
    (void)user, (void)report;
    return "made in slabs";
}

enum { FLOATS, GREYS_AND_PREVIEW };

static tl_status reconstruct_to_file(job_run *run)
{
    const path preview = output_path(run, "preview.png");
    tl_dataset_info data = tl_dataset_info_defaults();
    tl_array projections;
    TL_TRY(simulate_scan(run, CONE, &projections));
    TL_TRY(open_reader(run, "in/counts.npy"));
    data.scan = run->held.scan;
    data.projections = run->held.reader;
    tl_volume_file_options file = tl_volume_file_defaults();
    file.overwrite = true;
    file.resume = run->job->resumes;
    file.recipe = recipe;
    if (run->job->variant == GREYS_AND_PREVIEW) {
        file.type = TL_UINT16;
        file.water = 0.02;
        file.preview = preview.text;
    }
    tl_report report = tl_report_defaults();
    TL_TRY(tl_reconstruct_to_file(run->context, &data, run->job->in_slabs ? &WIDE_GRID : &GRID,
                                  output_path(run, run->job->file).text, &file, NULL, &report, &run->error));
    run->resumed_slices = report.resumed_slices;
    return run->job->in_slabs ? expect_slabs(run, report.slabs) : TL_OK;
}

static tl_status solve_to_file(job_run *run)
{
    tl_dataset_info data;
    TL_TRY(open_job_dataset(run, &data));
    const tl_array volume = job_array(run, TL_FLOAT32, GRID.size[2], GRID.size[1], GRID.size[0]);
    tl_solve_options options = tl_solve_defaults();
    options.iterations = 1;
    TL_TRY(tl_solve_dataset(run->context, &data, &GRID, &volume, &options, NULL, &run->error));
    tl_volume_file_options file = tl_volume_file_defaults();
    file.type = TL_UINT8;
    file.overwrite = true;
    return tl_write_volume(run->context, output_path(run, "volume.tif").text, &volume, &GRID, &file, NULL,
                           &run->error);
}

enum { FORWARD, BACK };

static tl_status project_file(job_run *run)
{
    const bool forward = run->job->variant == FORWARD;
    tl_array projections;
    TL_TRY(simulate_scan(run, CONE, &projections));
    TL_TRY(open_reader(run, run->job->file));
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = true;
    const int64_t *shape =
        forward ? projections.shape : (int64_t[]){GRID.size[2], GRID.size[1], GRID.size[0]};
    TL_TRY(tl_writer_open(output_path(run, "result.npy").text, TL_FLOAT32, shape, &options, &run->held.writer,
                          &run->error));
    run->context->memory = 64 << 10;
    TL_TRY((forward ? tl_project_file : tl_backproject_file)(
        run->context, run->held.scan, &GRID, run->held.reader, run->held.writer, NULL, &run->error));
    return tl_writer_finish(run->held.writer, &run->error);
}

static tl_status resample_file(job_run *run)
{
    TL_TRY(open_reader(run, run->job->file));
    const tl_array output = job_array(run, TL_FLOAT32, 4, 5, 6);
    tl_sampler_options options = tl_sampler_defaults();
    options.interpolation = TL_INTERPOLATION_CUBIC;
    const tl_resample_options mapped = {sizeof mapped, .matrix = &PLACEMENT};
    TL_TRY(tl_resample_file(run->context, run->held.reader, &options, &output, &mapped, NULL, &run->error));
    return keep_array(run, &output);
}

static tl_status resample_to_file(job_run *run)
{
    static const tl_affine turn = {{{0.8, 0, 0.6, 0}, {0, 1, 0, 0}, {-0.6, 0, 0.8, 4}}};
    TL_TRY(open_reader(run, "in/volume.nii"));
    tl_writer_options written = tl_writer_defaults();
    written.overwrite = true;
    TL_TRY(tl_writer_open(output_path(run, run->job->file).text, TL_FLOAT32, (int64_t[]){6, 10, 12}, &written,
                          &run->held.writer, &run->error));
    run->context->memory = (run->job->variant ? 16 : 4) << 10;
    if (run->job->variant) TL_TRY(tl_transform_load("in/spline.tfm", &run->held.transform, &run->error));
    const tl_file_resample_options options = {sizeof options, .matrix = &turn,
                                              .transform = run->held.transform};
    TL_TRY(tl_resample_to_file(run->context, run->held.reader, NULL, run->held.writer, &options, NULL,
                               &run->error));
    return tl_writer_finish(run->held.writer, &run->error);
}

static tl_status reconstruct_parts(job_run *run, tl_job *whole)
{
    TL_TRY(tl_job_set(whole, "axis_column", "15.5", &run->error));
    TL_TRY(tl_job_set(whole, "voxel", "4", &run->error));
    tl_job_data data = tl_job_data_defaults();
    data.input = run->job->file;
    TL_TRY(tl_job_plan(whole, run->context, &data, &run->error));
    tl_job_info info = tl_job_info_defaults();
    tl_job_describe(whole, &info);
    const tl_array volume =
        job_array(run, TL_FLOAT32, info.grid.size[2], info.grid.size[1], info.grid.size[0]);
    TL_TRY(tl_job_run(whole, &volume, &run->error));
    return keep_array(run, &volume);
}

static tl_status join_scans(job_run *run)
{
    tl_job *whole = NULL;
    TL_TRY(tl_job_create(&whole, &run->error));
    const tl_status status = reconstruct_parts(run, whole);
    tl_job_free(whole);
    return status;
}

#define JOB(title, function, path, choice)                                                                   \
    {                                                                                                        \
        .name = title " " path, .run = (function), .file = (path), .variant = (choice)                       \
    }
#define SLABS(path, choice, resuming)                                                                        \
    {                                                                                                        \
        "slabs into " path, reconstruct_to_file, path, choice, true, resuming                                \
    }

const job FILE_JOBS[] = {
    JOB("writing", write_file, "image.npy", PLAIN),
    JOB("writing", write_file, "large.npy", LARGE),
    JOB("writing", write_file, "image.raw", PLAIN),
    JOB("writing", write_file, "image.csv", PLAIN),
    JOB("writing", write_file, "image.tif", PLAIN),
    JOB("writing", write_file, "image_##.tif", PLAIN),
    JOB("writing", write_file, "image_##.png", PLAIN),
    JOB("writing", write_file, "image.h5", WIDE),
    JOB("writing", write_file, "image.zarr", WIDE),
    JOB("writing", write_file, "vectors.nii", VECTORS),
    JOB("writing", write_file, "image.nii.gz", PLAIN),
    JOB("writing", write_file, "image.nrrd", COMPRESSED),
    JOB("writing", write_file, "image.nhdr", PLAIN),
    JOB("writing", write_file, "image.mha", COMPRESSED),
    JOB("writing", write_file, "image.mhd", COMPRESSED),
    JOB("writing", write_file, "image.mrc", UPRIGHT),
    JOB("writing", write_file, "image.vgi", UPRIGHT),
    JOB("writing", write_file, "image_##.dcm", PLAIN),
    JOB("reading", read_file, "in/counts.npy", 0),
    JOB("reading", read_file, "in/volume.raw", 0),
    JOB("reading", read_file, "in/volume.tif", 0),
    JOB("reading", read_file, "in/series", 0),
    JOB("reading", read_file, "in/volume.h5", 0),
    JOB("reading", read_file, "in/volume.zarr", 0),
    JOB("reading", read_file, "in/volume.nii", 0),
    JOB("reading", read_file, "in/volume.nii.gz", 0),
    JOB("reading", read_file, "in/volume.nhdr", 0),
    JOB("reading", read_file, "in/volume.mha", 0),
    JOB("reading", read_file, "in/dicom", 0),
    JOB("opening", read_dataset, "in/scan.toml", 0),
    JOB("opening", read_dataset, "in/gaps.toml", 0),
    JOB("opening", read_dataset, "in/exchange.h5", 0),
    JOB("opening", read_dataset, "in/linked.h5", 0),
    JOB("opening", read_dataset, "in/nexus.nxs", 0),
    JOB("opening", read_dataset, "in/nikon", 0),
    JOB("opening", read_dataset, "in/skyscan", 0),
    JOB("opening", read_dataset, "in/waygate", 0),
    JOB("opening", read_dataset, "in/rtk", 0),
    JOB("opening", read_dataset, "in/tescan", 0),
    JOB("opening", read_dataset, "in/tilts.mrc", 0),
    JOB("opening", read_dataset, "in/scan.txrm", 0),
    JOB("opening", read_dataset, "in/run.dcm", 0),
    JOB("saving a scan file for", save_dataset, "in/scan.toml", 0),
    JOB("reading small files in", read_small_files, "in", 0),
    JOB("a preview of", draw, "in/volume.nii", PREVIEW),
    JOB("a plot of", draw, "in/exchange.h5", SCAN_PLOT),
    JOB("a plot of", draw, "residuals", CONVERGENCE),
    JOB("a sweep of", draw, "in/exchange.h5", SWEEP),
    JOB("a sweep of the range of", sweep, "in/shifted.toml", 0),
    JOB("live slices of", live_slices, "in/shifted.toml", 0),
    SLABS("volume.tif", FLOATS, true),
    SLABS("volume.h5", FLOATS, true),
    SLABS("volume.zarr", FLOATS, true),
    SLABS("slice_##.tif", FLOATS, true),
    SLABS("volume.nii.gz", FLOATS, false),
    JOB("greys and a preview in", reconstruct_to_file, "volume.tif", GREYS_AND_PREVIEW),
    JOB("writing rows of", write_rows, "rows.tif", PLAIN),
    JOB("writing rows of", write_rows, "large rows.npy", LARGE),
    JOB("solving", solve_to_file, "in/exchange.h5", 0),
    JOB("projecting", project_file, "in/volume.nii", FORWARD),
    JOB("back projecting", project_file, "in/counts.npy", BACK),
    JOB("resampling", resample_file, "in/volume.nii", 0),
    JOB("resampling into", resample_to_file, "turned.npy", 0),
    JOB("resampling into", resample_to_file, "turned_##.tif", 0),
    JOB("resampling into", resample_to_file, "turned.nii.gz", 0),
    JOB("joining", join_scans, "in/connected", 0),
    JOB("deforming into", resample_to_file, "deformed.npy", 1),
    {0},
};
