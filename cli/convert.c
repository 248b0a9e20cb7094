#include "commands.h"
#include "support/arrays.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/report.h"

typedef struct convert_job {
    int type; /* or -1 for the input's */
    bool stored, compress;
    double voxel[3];
    const char *unit; /* or NULL for the input's */
    tl_reader *reader;
    tl_file_info input;
    tl_array batch;
} convert_job;

static tl_status parse(cli_run *run, convert_job *job)
{
    bool allow_missing = false;
    const cli_flag flags[] = {
        {"allow-missing", NULL, "Go on without the frames that a series lacks", .set = &allow_missing},
        {"type", "TYPE", "Such as int16; integers get a scale if they need one (default: the input's)",
         .choice = &job->type, .choices = cli_type_names()},
        {"stored", NULL, "Keep the stored values and their scale, in place of the real values",
         .set = &job->stored},
        {"compress", NULL, "Compress an NRRD or MetaImage output", .set = &job->compress},
        {"voxel", "X,Y,Z", "Voxel size in mm, for an input that states none", .reals = job->voxel, .count = 3,
         .positive = true},
        {"unit", "UNIT", "What the values are, such as HU or label (default: the input's)",
         .text = &job->unit},
    };
    const cli_usage usage = {
        .operand = "INPUT",
        .details = "INPUT is an array, a folder of images or DICOM files, or a quoted pattern. OUT ends in\n"
                   ".nii, .nii.gz, .nrrd, .nhdr, .mha, .mhd, .tif, .h5, .zarr, .mrc, .vgi, .npy or .raw,\n"
                   "or in ####.dcm for a DICOM series.",
        .example = "tomolith convert dicom_folder -o ct.nrrd",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_RAW | CLI_OUTPUT | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    run->raw.allow_missing = allow_missing;
    return TL_OK;
}

static tl_status open_output(cli_run *run, convert_job *job)
{
    const tl_file_info *input = &job->input;
    tl_writer_options options = tl_writer_defaults();
    options.placement = input->has_grid ? &input->placement : NULL;
    options.recipe = input->recipe;
    options.values.unit = input->values.unit;
    if (job->stored) options.values = input->values;
    if (job->unit) options.values.unit = job->unit;
    options.channels = input->channels;
    if (input->channels == 1) options.axes = input->axes; /* or the channels would read back as columns */
    options.time = input->time;
    options.compress = job->compress;
    tl_grid grid = input->grid;
    if (job->voxel[0] > 0) {
        if (input->has_grid)
            return cli_refuse(run,
                              "%s states its voxel size, so leave out --voxel, or use resample to change it",
                              run->operand);
        memcpy(grid.voxel, job->voxel, sizeof grid.voxel);
        options.grid = &grid;
    }
    tl_value_range range = tl_value_range_empty();
    TRY(cli_widen_range(run, job->reader, (tl_type)job->type, &range));
    options.range = &range;
    return cli_open_writer(run, (tl_type)job->type, input->shape, options);
}

static tl_status copy(cli_run *run, convert_job *job)
{
    const tl_file_info *input = &job->input;
    const int64_t *shape = input->shape;
    const int64_t frames =
        cli_batch_frames(input->type, (int64_t[]){shape[0], shape[1], shape[2] * input->channels});
    const int64_t batch[3] = {frames, shape[1], shape[2]};
    TRY(cli_check_memory(run, cli_array_bytes(input->type, batch) * input->channels, "one frame"));
    TRY(cli_allocate_channels(run, input->type, batch, input->channels, &job->batch));
    cli_begin_stage(run, "Converting");
    for (int64_t first = 0; first < shape[0]; first += frames) {
        const tl_array part = cli_frames(&job->batch, 0, shape[0] - first);
        TRY(tl_reader_read(job->reader, (int64_t[]){first, 0, 0}, &part, &run->error));
        TRY(tl_writer_append(run->writer, &part, &run->error));
        if (!cli_progress(run, (double)(first + part.shape[0]) / (double)shape[0])) return TL_CANCELLED;
    }
    cli_end_stage(run);
    return tl_writer_finish(run->writer, &run->error);
}

static tl_status summarise(cli_run *run, const convert_job *job)
{
    const tl_file_info *input = &job->input;
    const char *type = tl_type_name((tl_type)job->type);
    if (cli_wants_summary(run)) {
        cli_row(stderr, "Array", "%s %s, from %s", cli_shape_text(input->shape).text,
                tl_type_name(input->type), input->format);
        if (input->has_grid) cli_print_grid(stderr, &input->grid);
        cli_print_placement(stderr, input);
        cli_row(stderr, "Wrote", "%s, as %s", run->output, type);
    }
    return cli_print_json(run, json_pack("{s:o, s:s, s:o}", "input", cli_reader_json(job->reader), "type",
                                         type, "output", cli_string(run->output)));
}

tl_status run_convert(cli_run *run)
{
    convert_job *job = &(convert_job){.type = -1};
    TRY(parse(run, job));
    run->raw.stored_values = job->stored;
    run->raw.time_series = true;
    TRY(cli_open_reader(run, run->operand, &job->reader));
    job->input = cli_describe(job->reader);
    if (job->type < 0) job->type = (int)job->input.type;
    TRY(open_output(run, job));
    TRY(copy(run, job));
    return summarise(run, job);
}
