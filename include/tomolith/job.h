/* A whole reconstruction: any method, from arrays or files, to an array or a file. The command and the Python
 * package are this interface, so its options are their flags and keywords. */
#ifndef TOMOLITH_JOB_H
#define TOMOLITH_JOB_H

#include "calibrate.h"
#include "centre.h"
#include "inputs.h"
#include "solve.h"
#include "stitch.h"

/* Create it, set its options, plan it, and run it once. */
typedef struct tl_job tl_job;

TL_API tl_status tl_job_create(tl_job **job, tl_error *error);
TL_API void tl_job_free(tl_job *job);

/* Its strings are static. */
typedef struct tl_option_info {
    const char *name;  /* such as "crop_rows" */
    const char *group; /* "scan", "calibration", "volume", "corrections", "fbp", "iterative" or "output" */
    const char *value; /* stands for its value in help, such as "A:B"; NULL for a switch */
    const char *help;  /* NULL for one that the command does not list */
} tl_option_info;

/* False once `index` is past the last option. */
TL_API bool tl_job_option(int32_t index, tl_option_info *info);

/* `value` is as on a command line: "hann", "64,64,8" or "10:20". A switch takes "true", "false", or NULL for
 * true. `name` may be a flag, such as "--crop-rows", and the job's errors then name flags too. */
TL_API tl_status tl_job_set(tl_job *job, const char *name, const char *value, tl_error *error);

/* Sets what the dataset's scan file has under [reconstruct] and the caller has not set, as tl_job_plan does.
 */
TL_API tl_status tl_job_take_recipe(tl_job *job, const tl_dataset *dataset, tl_error *error);

/* What has been set, for the calls that take a struct. They point into the job. */
TL_API const tl_dataset_options *tl_job_dataset_options(const tl_job *job);
TL_API const tl_calibrate_options *tl_job_calibrate_options(const tl_job *job); /* with only `find` */
TL_API const tl_corrections *tl_job_corrections(const tl_job *job);
TL_API const tl_reconstruct_options *tl_job_fbp_options(const tl_job *job);

/* Each pointer may be NULL, and must otherwise last as long as the job is used. */
typedef struct tl_job_data {
    size_t size;
    /* Anything that tl_dataset_open takes, a folder of connected scans, or a volume whose recipe is to be
     * repeated. Beside a dataset or projections it is not opened, and only says where they came from. */
    const char *input;
    tl_dataset *dataset; /* which the search for its axis may change */
    const tl_scan *scan; /* of `projections` */
    /* As for tl_solve. All but the first take the place of the options of their names. */
    const tl_array *projections, *flats, *darks, *support, *weights, *start;

    const char *output;         /* the volume's file; without one, tl_job_run fills an array */
    const char *const *command; /* words that end with NULL, for the recipe */

    tl_progress progress;
    void *progress_user;
    tl_monitor monitor;
    void *monitor_user;
    bool (*meet)(void *user); /* with the parts, as in tl_volume_file_options */
    void *meet_user;
    int32_t part, parts;
    tl_denoiser denoiser; /* these three as in tl_solve_options */
    void *denoiser_user;
    bool denoise_on_host;
} tl_job_data;

static inline tl_job_data tl_job_data_defaults(void)
{
    tl_job_data data;
    memset(&data, 0, sizeof data);
    data.size = sizeof data;
    data.parts = 1;
    return data;
}

/* Opens the inputs, takes the options that a scan file or a recipe holds and the caller has not set, finds
 * the axis or calibrates, settles the grid, and refuses all that can be refused before the long work. It then
 * reads the whole scan, if it is to find metal or to fit the beam hardening. */
TL_API tl_status tl_job_plan(tl_job *job, tl_context *context, const tl_job_data *data, tl_error *error);

/* `volume` is as for tl_reconstruct, on the job's grid. It is NULL for a job with an output. */
TL_API tl_status tl_job_run(tl_job *job, const tl_array *volume, tl_error *error);

/* Of a job that is planned. Every pointer belongs to it, and the run fills in the reports. */
typedef struct tl_job_info {
    size_t size;
    tl_grid grid;
    const tl_dataset_info *data; /* with the axis that was found, and no readers if the job has arrays */
    const tl_centre_report *centre;
    const tl_report *report;
    const tl_solve_report *solver; /* NULL for FBP */
    const char *checkpoint;        /* where a solver that is stopped keeps its iterate; or NULL */
    const tl_stitch *stitch;       /* of connected scans, after the run; or NULL. It can only be described */
    const tl_calibration *calibration; /* NULL without "calibrate" */
} tl_job_info;

static inline tl_job_info tl_job_info_defaults(void)
{
    tl_job_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    return info;
}

TL_API void tl_job_describe(const tl_job *job, tl_job_info *info);

/* The job's options size, voxel and centre, which `asked` holds over tl_grid_defaults: a new voxel size
 * without a new size keeps the extent. Then, unless `slices` is NULL, only those from the first to before the
 * second, where 0 is the grid's end. */
TL_API tl_status tl_grid_select(tl_grid *grid, const tl_grid *asked, const int64_t slices[2],
                                tl_error *error);

/* For before long work: that `path` harms no input, is free or may be replaced, lies in a folder that takes
 * files, and ends in `ending` unless that is NULL. */
TL_API tl_status tl_check_output(const tl_inputs *inputs, const char *path, const char *ending,
                                 bool overwrite, tl_error *error);

#endif
