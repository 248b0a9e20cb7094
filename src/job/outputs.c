/* Checks of outputs, for before the long work. */
#include "io/output.h"
#include "io/path.h"
#include "io/text.h"
#include "job/job.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static tl_status check_folder(const char *path, tl_error *error)
{
    char folder[PATH_MAX];
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/') length--;
    while (length > 0 && path[length - 1] != '/') length--;
    snprintf(folder, sizeof folder, "%.*s.", length, path);
    if (access(folder, W_OK | X_OK) == 0) return TL_OK;
    if (errno == ENOENT) return TL_FAIL(error, TL_ERROR_OUTPUT, "the folder for %s does not exist", path);
    return TL_FAIL(error, TL_ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

tl_status tl_check_output(const tl_inputs *inputs, const char *path, const char *ending, bool overwrite,
                          tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "an output needs a name");
    if (ending && !tl_has_extension(path, ending + (*ending == '.')))
        return TL_FAIL(error, TL_ERROR_INPUT, "the name %s must end in %s", path, ending);
    TL_TRY(tl_inputs_check_output(inputs, path, error));
    struct stat file;
    if (stat(path, &file) != 0) return check_folder(path, error);
    if (!S_ISREG(file.st_mode) && !(S_ISDIR(file.st_mode) && tl_has_extension(path, "zarr")))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s exists and is not an ordinary file", path);
    return overwrite ? check_folder(path, error) : tl_refuse_existing(path, error);
}

static tl_status name_checkpoint(tl_job *job, tl_error *error)
{
    const tl_volume_file_options *file = &job->settings.file;
    char *path = job->checkpoint = tl_new_text(error, "%s.checkpoint.nrrd", job->given.output);
    if (!path) return TL_ERROR_MEMORY;
    /* A # would make a series of the name. */
    for (char *at = path + tl_folder_length(path); (at = strpbrk(at, "#*?"));) *at = '_';
    if (file->resume || file->overwrite || !tl_path_exists(path)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s holds an interrupted run: go on from it (--resume), or start again (--force)", path);
}

/* The header will hold what only the work can tell, so this writer is a trial. */
static tl_status try_writer(const tl_job *job, tl_error *error)
{
    const int64_t *size = job->grid.size;
    tl_writer_options options = tl_writer_defaults();
    options.grid = &job->grid;
    options.overwrite = job->settings.file.overwrite;
    tl_writer *trial = NULL;
    const tl_status status = tl_writer_open(job->given.output, job->settings.file.type,
                                            (int64_t[]){size[2], size[1], size[0]}, &options, &trial, error);
    tl_writer_free(trial);
    return status;
}

tl_status tl_job_check_outputs(tl_job *job, tl_error *error)
{
    const tl_job_settings *settings = &job->settings;
    const tl_volume_file_options *file = &settings->file;
    const char *output = job->given.output;
    if (settings->convergence)
        TL_TRY(tl_check_output(&job->inputs, settings->convergence, ".png", file->overwrite, error));
    if (output && settings->method && !settings->solver.checkpoint) TL_TRY(name_checkpoint(job, error));
    TL_TRY(tl_inputs_check_output(&job->inputs,
                                  job->checkpoint ? job->checkpoint : settings->solver.checkpoint, error));
    if (!output) return TL_OK;
    if (file->preview) TL_TRY(tl_check_output(&job->inputs, file->preview, ".png", file->overwrite, error));
    const bool is_written_whole = settings->method || job->given.projections || tl_job_is_connected(job);
    /* A kill may have come as the output took its name. Any other that exists is refused as it is opened. */
    if (!is_written_whole && file->resume && !file->overwrite) return TL_OK;
    TL_TRY(tl_check_output(&job->inputs, output, NULL, file->overwrite, error));
    return is_written_whole ? try_writer(job, error) : TL_OK;
}
