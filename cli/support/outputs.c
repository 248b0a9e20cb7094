#include "support/outputs.h"

#include "support/text.h"

tl_status cli_check_output(cli_run *run, const char *path) { return cli_check_output_as(run, path, NULL); }

tl_status cli_check_output_as(cli_run *run, const char *path, const char *extension)
{
    return tl_check_output(run->inputs, path, extension, run->force, &run->error);
}

tl_status cli_open_writer_with(cli_run *run, tl_type type, const int64_t shape[3], tl_writer_options options,
                               tl_writer **writer)
{
    TRY(cli_check_output(run, run->output));
    options.overwrite = run->force;
    options.threads = run->threads;
    TRY(tl_writer_open(run->output, type, shape, &options, writer, &run->error));
    TRY(tl_writer_guard(*writer, run->inputs, &run->error));
    bool is_nifti = cli_ends_with(run->output, ".nii") || cli_ends_with(run->output, ".nii.gz");
    if (is_nifti && options.placement && tl_affine_is_sheared(options.placement))
        cli_warn("the grid of %s is sheared, and ITK's programs refuse such NIfTI files; they read it from "
                 ".nrrd or .mha",
                 run->output);
    return TL_OK;
}

tl_status cli_open_writer(cli_run *run, tl_type type, const int64_t shape[3], const tl_grid *grid,
                          tl_writer **writer)
{
    tl_writer_options options = tl_writer_defaults();
    options.grid = grid;
    return cli_open_writer_with(run, type, shape, options, writer);
}
