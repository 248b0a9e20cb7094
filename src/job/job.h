/* The state of a tl_job, and the steps that its files share. */
#pragma once

#include "core/options.h"
#include "estimate/hardening.h"
#include "estimate/metal.h"
#include "io/draft.h"
#include "io/inputs.h"
#include "io/scratch.h"
#include "io/text.h"
#include "io/vendor/connected.h"
#include <tomolith/job.h>
#include <tomolith/volume_file.h>

/* The arrays that a job takes from its caller, or else reads whole from the file that an option names. */
enum { TL_JOB_FLATS, TL_JOB_DARKS, TL_JOB_SUPPORT, TL_JOB_WEIGHTS, TL_JOB_START, TL_JOB_ARRAYS };

#define TL_USUAL_WATER 0.02 /* per mm, at about 65 keV */

/* Where every option lies. */
typedef struct tl_job_settings {
    tl_dataset_options scan;
    tl_calibrate_options calibration;
    tl_corrections corrections;
    tl_reconstruct_options fbp;
    tl_solve_options solver;
    tl_volume_file_options file;
    int method; /* 0 for FBP, or else a tl_method plus 1 */
    tl_grid region;
    int64_t slices[2];
    double rotate[3];
    const char *like, *support, *weights, *start, *convergence;
    bool hounsfield, calibrates;
} tl_job_settings;

typedef struct tl_job_slot {
    const tl_option *row;
    const char *group;
    size_t base; /* of the row's struct within the settings */
    char *text;  /* as it was set; or NULL */
    void *list;
    bool is_given; /* by the caller, and not by a file */
} tl_job_slot;

/* Of a job on connected scans. */
typedef struct tl_connected {
    tl_connected_scans scans;
    tl_job **jobs;     /* one for each of their logs */
    tl_stitch *stitch; /* after the run */
    tl_notes assumptions, unapplied;
} tl_connected;

struct tl_job {
    tl_job_settings settings, defaults;
    tl_job_slot *slots; /* for each option, and then one without a row */
    bool spells_flags, is_planned;

    tl_context *context;
    tl_job_data given;
    tl_inputs inputs;
    tl_reader *repeated; /* the volume whose recipe this job follows; or NULL */
    char *repeated_input, *checkpoint, *recipe;
    tl_dataset *dataset; /* the job's own; or NULL */
    tl_dataset_info data;
    tl_scan *placed, *corrected, *oriented; /* with the axis, the crop, and the turn; each may be NULL */
    tl_affine frame;
    tl_grid grid;
    tl_array loaded[TL_JOB_ARRAYS];
    const tl_array *arrays[TL_JOB_ARRAYS];

    tl_connected connected;

    char *slabs_name;
    tl_draft slabs;   /* where a solver's slabs wait for the output; or closed */
    bool keeps_slabs; /* if the job fails */

    tl_found_metal metal;
    tl_hardening_fit hardening;
    bool sought_metal, fitted_hardening;

    tl_centre_report centre;
    tl_calibration calibration;
    tl_report report;
    tl_solve_report solver_report;
    double *residuals; /* of this run's iterations, if they are to be plotted */
    double created, start_seconds, reconstruct_seconds;
};

#define TL_EACH_SLOT(slot, job) for (tl_job_slot * (slot) = (job)->slots; (slot)->row; (slot)++)

typedef struct tl_option_name {
    char text[48];
} tl_option_name;

/* option_tables.c */
extern const char *const tl_start_words[];
tl_job_settings tl_job_default_settings(void);
bool tl_job_slot_at(int32_t index, tl_job_slot *slot);
uint64_t tl_mix_later_fbp_options(uint64_t print, const tl_reconstruct_options *options);

/* option_text.c. `options` is the row's struct. A list is allocated into `*list`, and a path is not copied.
 */
tl_status tl_parse_option(const tl_option *row, const char *name, bool is_flag, const char *text,
                          void *options, void **list, tl_error *error);
char *tl_format_option(const tl_option *row, const void *options); /* for free(); or NULL */
char *tl_format_numbers(const double *numbers, int64_t count);     /* likewise */
bool tl_same_option_word(const char *a, const char *b);
int tl_find_word(const char *const *words, const char *word); /* or -1 */
bool tl_is_number(const char *text);

/* options.c */
tl_job_slot *tl_job_find(const tl_job *job, const char *name); /* or NULL */
tl_option_name tl_job_spell(const tl_job *job, const char *name);
bool tl_job_uses(const tl_job *job, const tl_job_slot *slot);
const char *tl_job_word(const tl_job *job, const char *name); /* of a choice */
/* Sets an option from a file, unless the caller has. Its paths are as seen from the folder of `beside`. */
tl_status tl_job_store(tl_job *job, tl_job_slot *slot, const char *text, const char *beside, tl_error *error);
/* Refuses options that do not go together, and fills in the defaults that depend on others. */
tl_status tl_job_settle_options(tl_job *job, tl_error *error);

/* scan_file.c. As tl_dataset_save, but the recipe has the options of the first job, and the output's of the
 * second. */
tl_status tl_save_scan_file(const char *path, const tl_dataset *dataset, const tl_job *options,
                            const tl_job *outputs, bool overwrite, tl_error *error);

/* Parts of tl_job_plan. */
tl_status tl_job_open_inputs(tl_job *job, tl_error *error);
tl_status tl_job_load_arrays(tl_job *job, tl_error *error);
tl_status tl_job_place_axis(tl_job *job, tl_error *error);
tl_status tl_job_calibrate(tl_job *job, tl_error *error); /* in place of a search for the axis */
tl_status tl_job_settle_grid(tl_job *job, tl_error *error);
tl_status tl_job_check_outputs(tl_job *job, tl_error *error);

/* fit.c. The first ends the plan, and leaves numbers in place of "auto". The second begins the run. */
tl_status tl_job_fit_corrections(tl_job *job, tl_error *error);
tl_status tl_job_keep_metal(tl_job *job, tl_error *error);

/* connected.c. The plan takes the place of the steps for the axis, the grid and the fitted corrections. */
static inline bool tl_job_is_connected(const tl_job *job) { return job->connected.scans.logs.count > 0; }
tl_status tl_job_plan_connected(tl_job *job, tl_error *error);
tl_status tl_job_run_connected(tl_job *job, const tl_array *volume, tl_error *error);
void tl_connected_free(tl_connected *connected);

/* solve_dataset.c. The first settles the values and the air in `source`. The second gives a volume on the
 * host, which lies in a file beside that path if it is large. */
struct tl_solving;
tl_status tl_load_dataset(struct tl_solving *job, tl_dataset_info *source, tl_error *error);
tl_status tl_take_volume(const tl_context *context, const char *beside, const tl_grid *grid,
                         tl_scratch *scratch, tl_array *volume, tl_error *error);

/* solve_slabs.c. For a job with an output, whose first part alone has a volume. It leaves `slabs` to be
 * closed. */
tl_status tl_job_solve_files(tl_job *job, const tl_dataset_info *data, const tl_solve_options *options,
                             const tl_array *volume, tl_error *error);

/* json/. The first gives text for free(), or NULL for want of memory. */
char *tl_job_recipe(const tl_job *job);
/* If `repeated` has a reconstruction's recipe, this stores its options and sets `repeated_input`. */
tl_status tl_job_follow_recipe(tl_job *job, tl_error *error);
/* Warns if the inputs no longer give the geometry that the recipe records. */
tl_status tl_job_compare_with_recipe(tl_job *job, tl_error *error);
