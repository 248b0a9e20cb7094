/* Reconstruction from file to file, in slabs. docs/large-scans.md describes it. */
#ifndef TOMOLITH_VOLUME_FILE_H
#define TOMOLITH_VOLUME_FILE_H

#include "dataset.h"
#include "inputs.h"

typedef struct tl_volume_file_options {
    size_t size;
    tl_type type; /* uint8 and uint16 span a window; other integers hold whole Hounsfield units */
    bool overwrite;
    bool resume;         /* goes on with the same job, if an earlier run left it unfinished */
    double water;        /* its attenuation per millimetre, for Hounsfield units; 0: write attenuation */
    double window[2];    /* in the file's units; an end that is TL_UNSET is found from the volume */
    const char *preview; /* a PNG of three slices, written after the volume; or NULL */

    /* Each function may be NULL, takes `user`, and is called on the caller's thread. */
    void *user;
    /* The text to store with the volume, which must last until the call returns. The report has the values,
     * the air, the weighting and the window so far. NULL fails the call, for want of memory. */
    const char *(*recipe)(void *user, const tl_report *report);
    /* Processes that see the same files share a job by making the same call, each with its own `part`. `meet`
     * returns once all have called it, or false to stop. If one process fails, end the others. */
    bool (*meet)(void *user);
    int32_t part, parts;

    const tl_inputs *inputs; /* what else the job reads, to be spared and watched; or NULL */
    const tl_affine *frame;  /* from tl_scan_orient, for the place that the file states; or NULL */
} tl_volume_file_options;

static inline tl_volume_file_options tl_volume_file_defaults(void)
{
    tl_volume_file_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.type = TL_FLOAT32;
    options.window[0] = options.window[1] = TL_UNSET;
    options.parts = 1;
    return options;
}

/* As tl_reconstruct_dataset, into any file that tl_writer_open takes. Reading, computing and writing overlap,
 * within the context's memory and on all its devices. A call that fails keeps its finished slabs under hidden
 * names, for `resume`. Of several parts, the first completes the file and has the whole job's report. */
TL_API tl_status tl_reconstruct_to_file(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                        const char *path, const tl_volume_file_options *file,
                                        const tl_reconstruct_options *options, tl_report *report,
                                        tl_error *error);

/* As tl_find_window, for a file of `type`: uint16 spans every value, and uint8 leaves out one in 10,000 at
 * each end. */
TL_API tl_status tl_find_usual_window(const tl_array *values, tl_type type, double window[2],
                                      tl_error *error);

/* Writes the same kind of file from a float32 volume on the host, which is left in the file's units. `resume`
 * and the parts do not apply. `report`, which may be NULL, goes to the recipe and gains the window. */
TL_API tl_status tl_write_volume(tl_context *context, const char *path, const tl_array *volume,
                                 const tl_grid *grid, const tl_volume_file_options *file, tl_report *report,
                                 tl_error *error);

#endif
