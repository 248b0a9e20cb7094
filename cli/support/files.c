#include "support/files.h"

#include "support/text.h"

#include <stdlib.h>

tl_file_info cli_describe(const tl_reader *reader)
{
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    return info;
}

tl_scan_options cli_geometry(const tl_scan *scan)
{
    tl_scan_options options = tl_scan_defaults();
    tl_scan_describe(scan, &options);
    return options;
}

tl_status cli_open_reader(cli_run *run, const char *path, tl_reader **reader)
{
    if (!run->readers) run->readers = calloc((size_t)run->argc, sizeof(tl_reader *));
    if (!run->readers) return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
    TRY(tl_reader_open(path, &run->raw, reader, &run->error));
    run->readers[run->reader_count++] = *reader;
    return tl_inputs_add_reader(run->inputs, *reader, &run->error);
}

tl_status cli_open_dataset(cli_run *run, const tl_dataset_options *options)
{
    TRY(tl_dataset_open(run->operand, options, &run->dataset, &run->error));
    return run->dataset ? tl_inputs_add_dataset(run->inputs, run->dataset, &run->error) : TL_OK;
}

tl_status cli_load_scan(cli_run *run, const char *path, tl_scan **scan, tl_grid *grid)
{
    TRY(tl_inputs_add_scan_file(run->inputs, path, &run->error));
    return tl_scan_load(path, scan, grid, &run->error);
}

tl_status cli_check_output(cli_run *run, const char *path, const char *ending)
{
    return tl_check_output(run->inputs, path, ending, run->force, &run->error);
}

tl_status cli_open_writer(cli_run *run, tl_type type, const int64_t shape[3], tl_writer_options options)
{
    TRY(cli_check_output(run, run->output, NULL));
    options.overwrite = run->force;
    options.threads = run->threads;
    TRY(tl_writer_open(run->output, type, shape, &options, &run->writer, &run->error));
    TRY(tl_writer_guard(run->writer, run->inputs, &run->error));
    bool is_nifti = cli_ends_with(run->output, ".nii") || cli_ends_with(run->output, ".nii.gz");
    if (is_nifti && options.placement && tl_affine_is_sheared(options.placement))
        cli_warn("the grid of %s is sheared, and ITK's programs refuse such NIfTI files; they read it from "
                 ".nrrd or .mha",
                 run->output);
    return TL_OK;
}
