/* Slices on demand, from a scan that is kept on the device, while its settings change. docs/live.md is the
 * guide. */
#ifndef TOMOLITH_LIVE_H
#define TOMOLITH_LIVE_H

#include "job.h"

typedef struct tl_live tl_live;

/* Takes the place of tl_job_plan, for a scan in files and without an output, and reads the projections. The
 * job and the context must last as long as `live` is used. */
TL_API tl_status tl_live_open(tl_job *job, tl_context *context, const tl_job_data *data, tl_live **live,
                              tl_error *error);
TL_API void tl_live_free(tl_live *live);

/* Each pointer may be NULL. */
typedef struct tl_live_changes {
    size_t size;
    const tl_scan *scan; /* of the same shape, and with angles */
    /* A job whose options are set, but for those of the output. Of the scan's, only axis_column and roll. */
    const tl_job *options;
    tl_progress progress;
    void *progress_user;
} tl_live_changes;

static inline tl_live_changes tl_live_changes_defaults(void)
{
    tl_live_changes changes;
    memset(&changes, 0, sizeof changes);
    changes.size = sizeof changes;
    return changes;
}

/* A failure changes nothing. */
TL_API tl_status tl_live_change(tl_live *live, const tl_live_changes *changes, tl_error *error);

/* Narrows the volume to the voxels whose centres lie in a box: the lowest x, y and z, and then the highest,
 * in millimetres. They may be infinite. NULL returns to the region that it was opened with. */
TL_API tl_status tl_live_select(tl_live *live, const double box[6], tl_error *error);

/* As it is now. The pointers last until the next change. */
typedef struct tl_live_info {
    size_t size;
    tl_grid grid;
    const tl_dataset_info *data;
    const tl_corrections *corrections;
    const tl_reconstruct_options *fbp;
    bool is_resident; /* all the projections are on the device; otherwise sharp slices read files */
} tl_live_info;

static inline tl_live_info tl_live_info_defaults(void)
{
    tl_live_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    return info;
}

TL_API void tl_live_describe(const tl_live *live, tl_live_info *info);

typedef struct tl_slice_options {
    size_t size;
    int32_t axis;    /* that the slice lies across: 0, 1 or 2 for x, y or z */
    double position; /* along it, in millimetres, which picks the nearest slice; TL_UNSET: the middle one */
    bool coarse;     /* from binned pixels and fewer views, and with its metal's streaks */
    tl_progress progress;
    void *progress_user;
} tl_slice_options;

static inline tl_slice_options tl_slice_defaults(void)
{
    tl_slice_options options = {sizeof options, 2, TL_UNSET, false, NULL, NULL};
    return options;
}

/* Filtered back projection, whatever the method. It gives a grid that is one voxel thick, and its values on
 * the host, which last until the next slice. */
TL_API tl_status tl_live_slice(tl_live *live, const tl_slice_options *options, tl_grid *grid,
                               const float **values, tl_error *error);

/* As tl_reader_read on the projections, but from memory where they are kept. */
TL_API tl_status tl_live_read(tl_live *live, const int64_t start[3], const tl_array *into, tl_error *error);

/* Writes a scan file with the present geometry and options, from which a job gives the sharp slices. */
TL_API tl_status tl_live_save(const tl_live *live, const char *path, bool overwrite, tl_error *error);

#endif
