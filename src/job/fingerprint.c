#include "job/fingerprint.h"

#include "core/memory.h"
#include "geometry/scan.h"
#include "io/listing.h"
#include "io/path.h"
#include "io/reader.h"
#include "job/job.h"
#include "ops/correct/options.h"

#include <stdlib.h>
#include <sys/stat.h>

static const uint64_t FNV_BASIS = 0xcbf29ce484222325, FNV_PRIME = 0x100000001b3;

static void mix(uint64_t *hash, const void *data, size_t bytes)
{
    /* The analyser cannot follow numbers that are read as bytes. */
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
    for (size_t i = 0; i < bytes; i++) *hash = (*hash ^ ((const unsigned char *)data)[i]) * FNV_PRIME;
}

/* Field by field, since a struct's padding holds anything. */
#define MIX(hash, value) mix(hash, &(value), sizeof(value))

static void mix_file(uint64_t *hash, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0) return;
    mix(hash, tl_base_name(path), strlen(tl_base_name(path)));
    const int64_t stamp[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    MIX(hash, stamp);
}

static tl_status mix_files(uint64_t *hash, const char *path, tl_error *error)
{
    if (!tl_names_series(path)) {
        mix_file(hash, path);
        return TL_OK;
    }
    tl_listing listing;
    const tl_status status = tl_list_files(path, TL_LIST_OPTIONAL, &listing, error);
    for (int64_t i = 0; i < listing.count && status == TL_OK; i++) mix_file(hash, listing.paths[i]);
    tl_listing_free(&listing);
    return status;
}

/* The rows stand for data that a file only links to. */
static tl_status mix_stack(uint64_t *hash, tl_reader *reader, tl_error *error)
{
    const bool present = reader != NULL;
    MIX(hash, present);
    if (!present) return TL_OK;
    const tl_file_info *info = &reader->info;
    TL_TRY(mix_files(hash, reader->name, error));
    MIX(hash, info->shape);
    MIX(hash, info->type);
    tl_array row =
        tl_host_array(tl_allocate(info->shape[2], sizeof(double), error), TL_FLOAT64, 1, 1, info->shape[2]);
    if (!row.data) return TL_ERROR_MEMORY;
    tl_status status = tl_reader_read(reader, (int64_t[]){0, info->shape[1] / 3, 0}, &row, error);
    mix(hash, row.data, (size_t)info->shape[2] * sizeof(double));
    free(row.data);
    return status;
}

/* Journals fix this order. Later corrections join by their table. */
static void mix_corrections(uint64_t *hash, const tl_corrections *steps)
{
    const int64_t whole[] = {
        steps->crop_columns[0], steps->crop_columns[1], steps->crop_rows[0],     steps->crop_rows[1],
        steps->flat_groups,     steps->air_columns[0],  steps->air_columns[1],   steps->bin,
        steps->rings,           steps->ring_width,      steps->large_ring_width, steps->hardening_terms};
    const double real[] = {steps->zingers,         steps->dead_pixels, steps->ring_snr,
                           steps->delta_over_beta, steps->energy_kev,  steps->propagation};
    MIX(hash, whole);
    MIX(hash, real);
    mix(hash, steps->flats_at, (size_t)steps->flat_groups * sizeof *steps->flats_at);
    mix(hash, steps->hardening, (size_t)steps->hardening_terms * sizeof *steps->hardening);
    *hash = tl_mix_later_corrections(*hash, steps);
}

tl_status tl_take_fingerprint(const tl_slab_job *job, const tl_volume_file_options *file,
                              tl_fingerprint *print, tl_error *error)
{
    *print = (tl_fingerprint){FNV_BASIS, FNV_BASIS};
    const tl_dataset_info *data = &job->data;
    const tl_reconstruct_options *options = &job->options;
    const tl_scan_options *scan = &data->scan->options;
    const int64_t whole[] = {scan->beam,   scan->curved,         data->flip_rows,  data->flip_columns,
                             data->values, options->filter,      options->padding, options->precision,
                             file->type,   file->preview != NULL};
    const double real[] = {data->air, options->cutoff, file->water, file->window[0], file->window[1]};
    MIX(&print->options, whole);
    MIX(&print->options, real);
    MIX(&print->options, job->grid);
    print->options = tl_mix_later_fbp_options(print->options, options);
    if (file->frame) mix(&print->options, file->frame, sizeof *file->frame);
    mix(&print->options, data->scan->views, (size_t)scan->views * sizeof *data->scan->views);
    mix_corrections(&print->options, &job->corrections.settings);
    TL_TRY(mix_stack(&print->inputs, data->projections, error));
    TL_TRY(mix_stack(&print->inputs, data->flats, error));
    return mix_stack(&print->inputs, data->darks, error);
}
