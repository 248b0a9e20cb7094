#include "commands.h"
#include "reconstruct_summary.h"
#include "support/arrays.h"
#include "support/flags.h"
#include "support/model.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/region.h"

#include <stdlib.h>

typedef struct reconstruct_job {
    reconstruction work;
    tl_dataset_options input;
    cli_region region;
    tl_dataset *dataset;
    tl_writer *writer;
    tl_array projections, flats, darks, volume;
} reconstruct_job;

static tl_status parse(cli_run *run, reconstruct_job *job)
{
    tl_reconstruct_options *options = &job->work.options;
    tl_grid *grid = &job->region.grid;
    int filter = (int)options->filter, padding = (int)options->padding, precision = (int)options->precision;
    const cli_flag flags[] = {
        {"scan", "FILE", "The scan file, where INPUT is not one", .text = &job->input.scan_file},
        {"axis-column", "C", "The detector column that the axis lands on", .reals = &job->input.axis_column},
        {"method", "NAME", "fbp (default), which is FDK for a cone", .choice = &job->work.method,
         .choices = METHOD_NAMES},
        {"filter", "NAME", "ramp (default), shepp-logan, cosine, hamming, hann or parzen", .choice = &filter,
         .choices = FILTER_NAMES},
        {"cutoff", "SHARE", "Where the filter ends, as a share of the Nyquist frequency (default 1)",
         .reals = &options->cutoff, .positive = true},
        {"padding", "NAME", "edge (default), for objects wider than the detector, or zero",
         .choice = &padding, .choices = PADDING_NAMES},
        {"size", "X,Y,Z", "Voxels along each axis", .integers = grid->size, .count = 3, .least = 1},
        {"voxel", "X,Y,Z", "Voxel size in mm, or one number for cubes; without --size, the extent stays",
         .reals = grid->voxel, .count = 3, .positive = true},
        {"centre", "X,Y,Z", "The volume's centre, in mm", .reals = grid->centre, .count = 3},
        {"slices", "A:B", "Only slices A to B - 1 of the volume", .range = job->region.slices},
        {"preview", "PNG", "Also write a picture of three slices", .text = &job->work.preview},
        {"precision", "NAME", "exact (default), or texture for a GPU's texture unit", .choice = &precision,
         .choices = CLI_PRECISION_NAMES},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is a scan file, a Data Exchange or NeXus file, or projections: an array,\n"
                   "a folder of TIFF files or a quoted pattern. OUT ends in .npy, .tif, .h5 or .raw;\n"
                   "slice_####.tif makes a series. It holds attenuation per mm, as float32.",
        .example = "tomolith reconstruct scan.toml -o volume.tif --filter hann --preview volume.png",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    if (options->cutoff > 1) return cli_refuse(run, "--cutoff is at most 1, not %g", options->cutoff);
    options->filter = (tl_filter)filter;
    options->padding = (tl_padding)padding;
    options->precision = (tl_precision)precision;
    return TL_OK;
}

static double file_bytes(const tl_reader *reader)
{
    if (!reader) return 0;
    tl_file_info info = cli_describe(reader);
    return cli_array_bytes(info.type, info.shape);
}

/* Everything that can be refused in a moment. */
static tl_status prepare(cli_run *run, reconstruct_job *job)
{
    reconstruction *work = &job->work;
    TRY(tl_dataset_open(run->operand, &job->input, &job->dataset, &run->error));
    tl_dataset_describe(job->dataset, &work->data);
    work->grid = work->data.grid;
    TRY(cli_apply_region(run, &job->region, &work->grid));
    const int64_t shape[3] = {work->grid.size[2], work->grid.size[1], work->grid.size[0]};
    double bytes = cli_array_bytes(TL_FLOAT32, shape) + file_bytes(work->data.projections) +
                   file_bytes(work->data.flats) + file_bytes(work->data.darks);
    TRY(cli_check_memory(run, bytes, "the projections and the volume"));
    if (work->preview) TRY(cli_check_output_as(run, work->preview, ".png", job->input.scan_file));
    TRY(cli_open_writer(run, job->input.scan_file, TL_FLOAT32, shape, &work->grid, &job->writer));
    TRY(cli_open_context(run));
    return cli_allocate(run, TL_FLOAT32, shape, &job->volume);
}

static tl_status read_data(cli_run *run, reconstruct_job *job)
{
    const tl_dataset_info *data = &job->work.data;
    double started = cli_now();
    if (data->flats) TRY(cli_read(run, data->flats, "Reading flats", &job->flats));
    if (data->darks) TRY(cli_read(run, data->darks, "Reading darks", &job->darks));
    TRY(cli_read(run, data->projections, "Reading", &job->projections));
    job->work.read_seconds = cli_now() - started;
    return TL_OK;
}

static tl_status compute(cli_run *run, reconstruct_job *job)
{
    reconstruction *work = &job->work;
    work->options.values = work->data.values;
    work->options.air = work->data.air;
    work->options.flats = work->data.flats ? &job->flats : NULL;
    work->options.darks = work->data.darks ? &job->darks : NULL;
    work->options.progress = cli_progress;
    work->options.progress_user = run;
    cli_begin_stage(run, "Reconstructing");
    TRY(tl_reconstruct(run->context, work->data.scan, &work->grid, &job->projections, &job->volume,
                       &work->options, &work->report, &run->error));
    work->reconstruct_seconds = cli_end_stage(run);
    return TL_OK;
}

/* The volume comes first, so that a preview that fails does not lose it. */
static tl_status write_results(cli_run *run, reconstruct_job *job)
{
    reconstruction *work = &job->work;
    TRY(cli_write(run, job->writer, &job->volume));
    tl_preview_options preview = tl_preview_defaults();
    preview.grid = &work->grid;
    preview.overwrite = run->force;
    if (work->preview && tl_write_preview(work->preview, &job->volume, &preview, &run->error) != TL_OK)
        return cli_fail(run, TL_ERROR_OUTPUT, "%s is complete, but its preview failed: %s", run->output,
                        run->error.message);
    work->write_seconds = cli_end_stage(run);
    return TL_OK;
}

static tl_status reconstruct(cli_run *run, reconstruct_job *job)
{
    TRY(parse(run, job));
    TRY(prepare(run, job));
    TRY(read_data(run, job));
    TRY(compute(run, job));
    TRY(write_results(run, job));
    return summarise_reconstruction(run, &job->work);
}

tl_status run_reconstruct(cli_run *run)
{
    reconstruct_job job = {
        .work = {.data = tl_dataset_info_defaults(),
                 .options = tl_reconstruct_defaults(),
                 .report = tl_report_defaults()},
        .input = tl_dataset_defaults(),
        .region = {.grid = tl_grid_defaults()},
    };
    tl_status status = reconstruct(run, &job);
    tl_writer_free(job.writer);
    tl_dataset_free(job.dataset);
    free(job.projections.data);
    free(job.flats.data);
    free(job.darks.data);
    free(job.volume.data);
    return status;
}
