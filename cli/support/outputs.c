#include "support/outputs.h"

#include "support/text.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static tl_status check_folder(cli_run *run, const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (access(dirname(copy), W_OK | X_OK) == 0) return TL_OK;
    if (errno == ENOENT) return cli_fail(run, TL_ERROR_OUTPUT, "the folder for %s does not exist", path);
    return cli_fail(run, TL_ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

tl_status cli_check_output(cli_run *run, const char *path)
{
    TRY(tl_inputs_check_output(run->inputs, path, &run->error));
    struct stat file;
    if (stat(path, &file) != 0) return check_folder(run, path);
    if (!S_ISREG(file.st_mode) && !(S_ISDIR(file.st_mode) && cli_ends_with(path, ".zarr")))
        return cli_refuse(run, "%s exists and is not an ordinary file", path);
    if (!run->force) return cli_refuse(run, "%s exists: add --force to replace it", path);
    return check_folder(run, path);
}

tl_status cli_check_output_as(cli_run *run, const char *path, const char *extension)
{
    if (!cli_ends_with(path, extension))
        return cli_refuse(run, "the name %s must end in %s", path, extension);
    return cli_check_output(run, path);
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
