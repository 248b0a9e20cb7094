#include "support/outputs.h"

#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static bool names_file(int folder, const char *path, const struct stat *file)
{
    struct stat other;
    return path && fstatat(folder, path, &other, 0) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

/* This finds the data that a scan file or an HDF5 link names, by whatever path. */
static bool is_open(const struct stat *file)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors) return false;
    bool found = false;
    for (const struct dirent *entry = readdir(descriptors); entry && !found; entry = readdir(descriptors))
        found = names_file(dirfd(descriptors), entry->d_name, file);
    closedir(descriptors);
    return found;
}

static tl_status refuse_input(cli_run *run, const char *path)
{
    return cli_refuse(run, "%s is an input, so it cannot be an output too", path);
}

static tl_status check_folder(cli_run *run, const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (access(dirname(copy), W_OK | X_OK) == 0) return TL_OK;
    if (errno == ENOENT) return cli_fail(run, TL_ERROR_OUTPUT, "the folder for %s does not exist", path);
    return cli_fail(run, TL_ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

tl_status cli_check_output(cli_run *run, const char *path, const char *scan_file)
{
    struct stat file;
    if (stat(path, &file) != 0) return check_folder(run, path);
    if (!S_ISREG(file.st_mode) && !(S_ISDIR(file.st_mode) && cli_ends_with(path, ".zarr")))
        return cli_refuse(run, "%s exists and is not an ordinary file", path);
    if (names_file(AT_FDCWD, run->operand, &file) || names_file(AT_FDCWD, scan_file, &file) || is_open(&file))
        return refuse_input(run, path);
    if (!run->force) return cli_refuse(run, "%s exists: add --force to replace it", path);
    return check_folder(run, path);
}

tl_status cli_check_output_as(cli_run *run, const char *path, const char *extension, const char *scan_file)
{
    if (!cli_ends_with(path, extension))
        return cli_refuse(run, "the name %s must end in %s", path, extension);
    return cli_check_output(run, path, scan_file);
}

/* The reader of a series keeps one of its files open, which is enough to know the series by. */
static tl_status check_series(cli_run *run, const char *pattern, int64_t frames)
{
    const char *slash = strrchr(pattern, '/'), *number = strchr(slash ? slash : pattern, '#');
    if (!number || !run->force) return TL_OK;
    int digits = (int)strspn(number, "#");
    for (int64_t index = 0;; index++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%0*" PRId64 "%s", (int)(number - pattern), pattern, digits, index,
                 number + digits);
        struct stat file;
        bool exists = stat(path, &file) == 0;
        if (exists && is_open(&file)) return refuse_input(run, path);
        if (!exists && index >= frames) return TL_OK;
    }
}

tl_status cli_check_frames_output(cli_run *run, const char *scan_file, int64_t frames)
{
    TRY(cli_check_output(run, run->output, scan_file));
    return check_series(run, run->output, frames);
}

tl_status cli_open_writer_with(cli_run *run, const char *scan_file, tl_type type, const int64_t shape[3],
                               tl_writer_options options, tl_writer **writer)
{
    TRY(cli_check_frames_output(run, scan_file, shape[0]));
    options.overwrite = run->force;
    options.threads = run->threads;
    TRY(tl_writer_open(run->output, type, shape, &options, writer, &run->error));
    bool is_nifti = cli_ends_with(run->output, ".nii") || cli_ends_with(run->output, ".nii.gz");
    if (is_nifti && options.placement && tl_affine_is_sheared(options.placement))
        cli_warn("the grid of %s is sheared, and ITK's programs refuse such NIfTI files; they read it from "
                 ".nrrd or .mha",
                 run->output);
    return TL_OK;
}

tl_status cli_open_writer(cli_run *run, const char *scan_file, tl_type type, const int64_t shape[3],
                          const tl_grid *grid, tl_writer **writer)
{
    tl_writer_options options = tl_writer_defaults();
    options.grid = grid;
    return cli_open_writer_with(run, scan_file, type, shape, options, writer);
}
