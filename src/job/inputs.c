/* Opens what a job reads, and lists it so that no output replaces it. */
#include "core/array.h"
#include "core/memory.h"
#include "geometry/scan.h"
#include "io/reader.h"
#include "io/scan/dataset.h"
#include "job/job.h"

/* Of connected scans, it opens the first. */
static tl_status open_dataset(tl_job *job, const char *input, tl_error *error)
{
    tl_connected_scans *scans = &job->connected.scans;
    if (!job->settings.scan.scan_file) TL_TRY(tl_find_connected_scans(input, scans, error));
    return tl_dataset_open(scans->logs.count ? scans->logs.paths[0] : input, &job->settings.scan,
                           &job->dataset, error);
}

/* A reconstruction has no geometry of its own, but may have a recipe. `status` is that of opening it. */
static tl_status repeat_if_volume(tl_job *job, tl_status status, tl_error *error)
{
    const tl_dataset *opened = job->dataset;
    const bool may_be_volume =
        opened ? !opened->has_scan_file && opened->data.projections && opened->data.projections->info.recipe
               : status == TL_ERROR_INPUT && job->given.input;
    if (!may_be_volume || job->settings.scan.scan_file ||
        tl_reader_open(job->given.input, NULL, &job->repeated, NULL) != TL_OK)
        return status;
    TL_TRY(tl_job_follow_recipe(job, error));
    if (!job->repeated_input) return status;
    TL_TRY(tl_inputs_add_reader(&job->inputs, job->repeated, error));
    tl_dataset_free(job->dataset);
    job->dataset = NULL;
    status = open_dataset(job, job->repeated_input, error);
    if (status != TL_ERROR_INPUT) return status;
    tl_error subject;
    tl_set_message(&subject, "the recipe of %s cannot be repeated", job->given.input);
    return tl_blame(error, status, subject.message);
}

tl_status tl_job_open_inputs(tl_job *job, tl_error *error)
{
    const tl_job_data *given = &job->given;
    if (!given->projections != !given->scan || (given->projections && given->dataset) ||
        (!given->projections && (given->flats || given->darks)))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a job takes a scan with its projections, flats and darks as arrays, or else files");
    if (given->projections) {
        job->data.scan = given->scan;
        job->data.assumptions = job->data.unapplied = "";
        return tl_inputs_add_file(&job->inputs, given->input, error);
    }
    if (!given->dataset) TL_TRY(repeat_if_volume(job, open_dataset(job, given->input, error), error));
    const tl_dataset *dataset = given->dataset ? given->dataset : job->dataset;
    tl_dataset_describe(dataset, &job->data);
    /* A volume's recipe is complete, whatever the scan file has come to hold. */
    if (!job->repeated_input) TL_TRY(tl_job_take_recipe(job, dataset, error));
    return tl_inputs_add_dataset(&job->inputs, dataset, error);
}

static tl_status allocate(tl_type type, const int64_t shape[3], tl_array *array, tl_error *error)
{
    void *data = tl_allocate_aligned(tl_element_count(shape), tl_type_size(type), error);
    *array = tl_contiguous_array(data, type, TL_HOST, shape);
    return data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status read_whole(tl_job *job, int which, tl_reader *reader, tl_error *error)
{
    const tl_file_info *info = &reader->info;
    tl_array *array = &job->loaded[which];
    if (info->channels != 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has %d channels for each voxel, but reconstruct takes only one", reader->name,
                       (int)info->channels);
    if (which == TL_JOB_START && tl_is_unit(info->values.unit, TL_UNIT_HOUNSFIELD))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is in Hounsfield units, but a start is attenuation per mm",
                       reader->name);
    TL_TRY(tl_inputs_add_reader(&job->inputs, reader, error));
    TL_TRY(allocate(info->type, info->shape, array, error));
    TL_TRY(tl_reader_read(reader, (int64_t[]){0, 0, 0}, array, error));
    /* For a detector of one row, each row of an image is a frame. */
    if (which <= TL_JOB_DARKS && job->data.scan->options.rows == 1 && info->shape[0] == 1)
        *array = tl_host_array(array->data, array->type, info->shape[1], 1, info->shape[2]);
    return TL_OK;
}

static tl_status load(tl_job *job, int which, const char *path, double level, tl_error *error)
{
    if (job->arrays[which] || (!path && level == TL_UNSET)) return TL_OK;
    tl_array *array = &job->loaded[which];
    job->arrays[which] = array;
    if (!path) {
        const tl_scan_options *scan = &job->data.scan->options;
        TL_TRY(allocate(TL_FLOAT32, (int64_t[]){1, scan->rows, scan->columns}, array, error));
        for (int64_t i = 0; i < scan->rows * scan->columns; i++) ((float *)array->data)[i] = (float)level;
        return TL_OK;
    }
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    const tl_status status = read_whole(job, which, reader, error);
    tl_reader_free(reader);
    return status;
}

tl_status tl_job_load_arrays(tl_job *job, tl_error *error)
{
    const tl_job_data *given = &job->given;
    tl_job_settings *settings = &job->settings;
    const tl_array *const arrays[] = {given->flats, given->darks, given->support, given->weights,
                                      given->start};
    memcpy(job->arrays, arrays, sizeof arrays);
    if (given->projections) {
        TL_TRY(load(job, TL_JOB_FLATS, settings->scan.flats, settings->scan.flat_value, error));
        TL_TRY(load(job, TL_JOB_DARKS, settings->scan.darks, settings->scan.dark_value, error));
    }
    if (!settings->method && (given->support || given->weights || given->start))
        return TL_FAIL(error, TL_ERROR_INPUT, "only iterative methods take a support, weights or a start");
    const int start = settings->start ? tl_find_word(tl_start_words, settings->start) : TL_START_AUTO;
    if (start >= 0) settings->solver.start = (tl_start)start;
    TL_TRY(load(job, TL_JOB_SUPPORT, settings->support, TL_UNSET, error));
    TL_TRY(load(job, TL_JOB_WEIGHTS, settings->weights, TL_UNSET, error));
    return load(job, TL_JOB_START, start < 0 ? settings->start : NULL, TL_UNSET, error);
}
